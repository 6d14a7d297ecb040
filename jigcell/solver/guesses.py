"""Takes the guesswork out of a poor solution, so that what is shown is what is known."""

from collections.abc import Container, Sequence, Set

from jigcell.matching.sides import Floats
from jigcell.solver.confidence import SURE
from jigcell.solver.grid import STEPS, Grid, as_grid, slots_by_piece
from jigcell.solver.layout import Layout, joins_of
from jigcell.solver.weak import connected_components, join_set

_MAX_GUESSED_SHARE = 0.2
"""With fewer guesses than this, most are right by elimination, and all stay. Chosen by trial on the benchmarks."""


def without_guesses(
    layouts: Sequence[Layout], islands: Sequence[Grid], confidence: Floats, built: Set[int] = frozenset()
) -> tuple[list[Layout], list[Grid]]:
    """The layouts and the islands that remain. A guess is a piece in doubt that has none of its island's joins."""
    in_islands = join_set(*islands)
    kept, islands = [], list(islands)
    for layout in layouts:
        pieces = [p.piece for p in layout.placements]
        sure = {piece for piece in pieces if confidence[piece] >= SURE}
        links = [(a >> 2, b >> 2) for a, b in joins_of(layout.placements) if (a, b) in in_islands]
        if len(pieces) - len(sure.union(*links)) <= _MAX_GUESSED_SHARE * len(pieces):
            kept.append(layout)
            continue
        # A piece in doubt stays if it is of one island with a sure piece. Other islands have no sure place.
        known = sure.union(*(part for part in connected_components(pieces, links) if part & sure))
        if 2 * len(known) > layout.rows * layout.cols or not built.isdisjoint(known):
            kept.append(Layout(layout.rows, layout.cols, tuple(p for p in layout.placements if p.piece in known)))
        elif len(known) > max(map(len, islands), default=1):
            islands = [*parts_among([as_grid([layout])], known), *parts_among(islands, _all_but(islands, known))]
    return kept, islands


def _all_but(islands: Sequence[Grid], pieces: set[int]) -> set[int]:
    return {piece for island in islands for piece in slots_by_piece(island)} - pieces


def parts_among(patches: Sequence[Grid], pieces: Container[int]) -> list[Grid]:
    """What is left of the patches with only these pieces: the connected parts of two or more, the largest first."""
    parts = []
    for patch in patches:
        slots = {slot for piece, slot in slots_by_piece(patch).items() if piece in pieces}
        if len(slots) > 1:
            links = ((slot, slot + step) for slot in slots for step in STEPS if slot + step in slots)
            parts += [{slot: patch[slot] for slot in part} for part in connected_components(slots, links)]
    return sorted((part for part in parts if len(part) > 1), key=len, reverse=True)
