"""What a layout costs, given the scores and the findings. Here 0 is no join at all, so a good join is negative."""

from collections.abc import Container, Iterable
from copy import copy

from jigcell.matching import COST_CAP, IMPOSSIBLE, NEUTRAL, ScoreTable
from jigcell.solver.grid import HOLE, STEPS, WALL, Board, cells_of_pieces, side_towards
from jigcell.solver.verdicts import ALMOST_INFINITY, JoinVerdict, Verdict, in_force

PLACING = 8.0
"""What a layout gains by each piece that it uses: a piece in the box probably belongs to the puzzle."""

_FULL_BOX_NEUTRAL = 27.0
_OPTIONS = 10
Facing = tuple[int | None, ...]


class Costs:
    def __init__(self, table: ScoreTable, findings: Iterable[JoinVerdict] = (), absent: Iterable[int] = ()) -> None:
        self.table = table
        self.piece_count = len(table.flat) // 4
        self.absent = frozenset(absent)
        self.present = frozenset(range(self.piece_count)) - self.absent
        self.findings = [f for f in in_force(findings) if self.absent.isdisjoint(side >> 2 for side in f.join)]
        self.confirmed: dict[int, int] = {}
        """Each side's mate by a correct verdict. Where two verdicts claim one side, the later holds."""
        self.mates = list(table.mates)
        """For each side, its candidates and their scores, the cheapest first."""
        self.neutral = NEUTRAL
        self._polarity: list[int] = table.polarity.tolist()
        self._border: list[float] = table.border.tolist()
        self._inside: list[float] = table.inside.tolist()
        self._banned: set[tuple[int, int]] = set()
        for finding in self.findings:
            self._apply(finding)
        for side, mate in self.confirmed.items():
            self.mates[side] = {mate: 0.0}

    def _apply(self, finding: JoinVerdict) -> None:
        a, b = finding.join
        if a < 0 or b >= len(self.mates) or a >> 2 == b >> 2:
            raise ValueError(f"{finding} does not name sides of two of the {self.piece_count} pieces")
        for side, other in ((a, b), (b, a)):
            if finding.verdict == Verdict.INCORRECT:
                self._banned.add((side, other))
                self.mates[side] = {mate: score for mate, score in self.mates[side].items() if mate != other}
            elif side in self.confirmed:
                del self.confirmed[self.confirmed.pop(side)]
        if finding.verdict == Verdict.CORRECT:
            self.confirmed |= {a: b, b: a}

    def of_full_box(self) -> "Costs":
        """For when there is just one piece for each place. A poor join is then far likelier than a hole and a stray."""
        costs = copy(self)
        costs.neutral = _FULL_BOX_NEUTRAL
        return costs

    def join(self, a: int, b: int) -> float:
        """Of side `a` against `b`, which is a side, HOLE or WALL."""
        if a in self.confirmed or b in self.confirmed:
            return -self.neutral if self.confirmed.get(a) == b else ALMOST_INFINITY
        if b < 0:
            return self._border[a] if b == WALL else self._inside[a]
        score = self.mates[a].get(b)
        if score is not None:
            return score - self.neutral
        if (a, b) in self._banned:
            return ALMOST_INFINITY
        alike = self._polarity[a] * self._polarity[b] > 0
        return (IMPOSSIBLE if alike else COST_CAP) - self.neutral + self._inside[a] + self._inside[b]

    def placing(self, top: int, around: Facing) -> float:
        """Of a piece, or a HOLE, in a cell that is faced by `around`."""
        if top < 0:
            return sum([self.join(other, HOLE) for other in around if other is not None and other >= 0])
        cost, first = -PLACING, top & ~3
        for way, other in enumerate(around):
            if other is not None:
                cost += self.join(first | (top + way) & 3, other)
        return cost

    def options(self, around: Facing, free: Container[int]) -> list[tuple[float, int]]:
        """The few best ways to fill a cell from the free pieces, a HOLE among them, as (cost, top), cheapest first."""
        savings: dict[int, float] = {}
        for way, other in enumerate(around):
            if other is not None and other >= 0:
                for mate, score in self.mates[other].items():
                    if mate >> 2 in free:
                        top = mate & ~3 | (mate - way) & 3
                        savings[top] = savings.get(top, 0.0) + score - COST_CAP
        for way, other in enumerate(around):
            if other == WALL:
                for top in savings:
                    savings[top] += self._border[side_towards(top, way)]
        best = sorted(savings, key=savings.__getitem__)[:_OPTIONS]
        return sorted([(self.placing(top, around), top) for top in (*best, HOLE)])

    def of_cells(self, board: Board, cells: Iterable[int]) -> float:
        """The part of a board's cost that depends on these cells. Each join counts once."""
        cost, counted = 0.0, set()
        for cell in cells:
            top = board[cell]
            if top != WALL:
                counted.add(cell)
                around = [
                    None if cell + step in counted else side_towards(board[cell + step], way + 2)
                    for way, step in enumerate(STEPS)
                ]
                cost += self.placing(top, tuple(around))
                if top >= 0 and self.confirmed and any(top & ~3 | side in self.confirmed for side in range(4)):
                    cost -= ALMOST_INFINITY  # Or a confirmed join could be escaped by leaving both pieces out.
        return cost

    def total(self, board: Board) -> float:
        return self.of_cells(board, board)

    def fills(self, board: Board) -> bool:
        """Whether there is just one piece for each of the board's places."""
        return sum(top != WALL for top in board.values()) == len(self.present)

    def free_pieces(self, board: Board) -> set[int]:
        return set(self.present).difference(cells_of_pieces(board))
