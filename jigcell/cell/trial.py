"""A test of a placement, or the operator's mark on one, and what taking such a mark back restores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from jigcell.events import Join
from jigcell.solver import Verdict


@dataclass(frozen=True)
class Trial:
    """One placement, and the verdict on the joins that it made or failed to make."""

    number: int
    piece: int
    joins: tuple[Join, ...]
    verdict: Verdict
    by_operator: bool = False
    misfit_mm: float = field(default=0.0, compare=False)
    """How badly the piece fitted its neighbours together, as they lay."""
    entry: tuple[int, int, int, int] | None = field(default=None, compare=False)
    """The puzzle, row, column and top side that the plan gave the piece."""
    presses: int | None = field(default=None, compare=False)
    coverage: float | None = field(default=None, compare=False)
    seam_mm: float | None = field(default=None, compare=False)
    """These three are as in `VerdictGiven`."""

    @property
    def keys(self) -> list[Join]:
        """The joins in canonical order, as `RunState` indexes them."""
        return [canonical_join(join) for join in self.joins]


def canonical_join(join: Join) -> Join:
    return min(join), max(join)


def without_mark(
    mark: Trial,
    trials: Sequence[Trial],
    evidence: Sequence[Trial],
    verdicts: dict[Join, Trial],
    is_made: Callable[[Join], bool],
) -> tuple[list[Trial], dict[Join, Trial]]:
    """The evidence and the active verdicts, with the cell's own tests back in the place of a mark.

    A seat comes back into force only while its join is on the table. If not, the cell will test it again.
    """
    own = {t for t in trials if t.joins == mark.joins and not t.by_operator and t.verdict != Verdict.UNDECIDABLE}
    counted = sorted({*evidence, *own} - {mark}, key=lambda trial: trial.number)
    sides = {side for join in mark.joins for side in join}
    latest = {join: trial for trial in counted for join in trial.keys if sides.intersection(join)}
    restored = {
        join: trial
        for join, trial in latest.items()
        if (is_made(join) if trial.verdict == Verdict.CORRECT else trial in own)
    }
    in_force = restored | {join: trial for join, trial in verdicts.items() if trial != mark}
    return counted, dict(sorted(in_force.items(), key=lambda item: item[1].number))
