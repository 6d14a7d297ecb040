"""Which loose pieces lie on which."""

from jigcell import events

SQUARELY_MM = 4.0
"""A piece is part of a stack if its centre is this near to that of the one beneath. Assumed: a sixth of a piece."""


class Stacks:
    """A piece is `in` this if it lies on another, or under one."""

    def __init__(self) -> None:
        self._under: dict[int, int] = {}
        self._over: dict[int, int] = {}
        self._unchecked: set[int] = set()

    def __contains__(self, piece: int) -> bool:
        return piece in self._under or piece in self._over

    def apply(self, event: events.Event) -> None:
        """Raises `ValueError` for a piece that is stacked where it cannot be."""
        match event:
            case events.PieceStacked(piece=piece, on=on):
                if piece in self or on in self._over or piece == on:
                    raise ValueError(f"piece {piece} cannot lie on piece {on}")
                self._under[piece], self._over[on] = on, piece
                self._unchecked = self._unchecked - {piece} | {on}
            case events.PieceLocated(piece=piece):
                self._unchecked.discard(piece)
            case events.PieceMoving(piece=piece) | events.PieceUnlocated(piece=piece):
                if (under := self._under.pop(piece, None)) is not None:
                    del self._over[under]
                if (over := self._over.pop(piece, None)) is not None:
                    del self._under[over]
            case events.RunResumed() | events.LoadAnswered():  # Somebody may have knocked a stack.
                self._unchecked |= self._under.keys()

    def level(self, piece: int) -> int:
        """How many pieces lie under it."""
        return self.level(self._under[piece]) + 1 if piece in self._under else 0

    def above(self, piece: int) -> list[int]:
        """The pieces that lie on it, from the lowest up."""
        return [self._over[piece], *self.above(self._over[piece])] if piece in self._over else []

    def of(self, piece: int) -> list[int]:
        """Its whole stack, from the table up. A piece that lies alone is a stack of one."""
        return self.of(self._under[piece]) if piece in self._under else [piece, *self.above(piece)]

    def is_ready(self, piece: int) -> bool:
        """Whether it is uncovered, and has been seen since. Picking a piece can move the one beneath."""
        return piece not in self._over and piece not in self._unchecked
