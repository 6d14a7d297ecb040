"""What the arm found out about joins. Findings are kept apart from the scores, so that any can be withdrawn."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

ALMOST_INFINITY = 1e6
"""The cost of going against a finding. It is finite, so that findings which conflict still leave a best answer."""


class Verdict(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    UNDECIDABLE = "undecidable"


@dataclass(frozen=True)
class JoinVerdict:
    """A verdict on the join of two sides, in either order. A side's id is 4 * piece + side."""

    side_a: int
    side_b: int
    verdict: Verdict

    @property
    def join(self) -> tuple[int, int]:
        return min(self.side_a, self.side_b), max(self.side_a, self.side_b)


def in_force(findings: Iterable[JoinVerdict]) -> list[JoinVerdict]:
    """The last decisive finding on each join, oldest first."""
    latest: dict[tuple[int, int], JoinVerdict] = {}
    for finding in findings:
        if finding.verdict != Verdict.UNDECIDABLE:
            latest.pop(finding.join, None)
            latest[finding.join] = finding
    return list(latest.values())
