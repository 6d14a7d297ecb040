"""How the work on the table is progressing, since the cell last began afresh."""

from dataclasses import dataclass, field


@dataclass
class Build:
    number: int = 0
    """How many builds were abandoned before this one."""
    first_trial: int = 0
    braced: int = 0
    """The most pieces that have lain on the table at once after seating against several neighbours."""
    failures_since_braced: int = 0
    """Since `braced` last grew."""
    tests_since_grown: int = 0
    """Since the number of placed pieces last reached a new high."""
    _most_placed: int = 0
    _neighbours: dict[int, int] = field(default_factory=dict)
    """How many each piece had in its last test."""

    def note_test(self, piece: int, neighbours: int, failed: bool, placed: set[int]) -> None:
        self._neighbours[piece] = neighbours
        braced = sum(self._neighbours.get(each, 0) > 1 for each in placed)
        self.failures_since_braced = 0 if braced > self.braced else self.failures_since_braced + failed
        self.tests_since_grown = 0 if len(placed) > self._most_placed else self.tests_since_grown + 1
        self.braced, self._most_placed = max(self.braced, braced), max(self._most_placed, len(placed))

    def renew_patience(self) -> None:
        """Call this when the operator may have fixed something."""
        self.failures_since_braced = self.tests_since_grown = 0
