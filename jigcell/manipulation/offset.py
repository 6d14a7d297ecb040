"""Learns the placing offset as the run goes: a nozzle that is not where the camera thinks errs in step with its turn.

A piece that seats hides the error, because its neighbours pull it home. So when the first piece lands astray, or pieces
begin to need a search, the next is first turned and set down on the bare table, where the error shows.
"""

from collections import deque

from jigcell.geometry import Pose

_RECENT = 4
_PRIOR_WEIGHT = 0.1
_MEMORY = 0.6
"""What each new measurement leaves of the weight of those before it."""
_LEAST_LEVER = 0.7
"""A turn of less than about 40 degrees shows too little."""
_SLIPPED_DEG = 0.7


class PlacingOffset:
    def __init__(self) -> None:
        self._searched: deque[bool] = deque(maxlen=_RECENT)
        self._weight = _PRIOR_WEIGHT
        self._sum = 0j

    @property
    def wary(self) -> bool:
        """Whether a recent piece needed a search, so that the next may have only just reached its seat."""
        return any(self._searched)

    def note(self, searched: bool) -> None:
        self._searched.append(searched)

    def suspect(self) -> None:
        self._searched.extend([True, True])

    @property
    def measured(self) -> bool:
        return self._sum != 0

    def forget(self) -> None:
        """After a homing: what was measured may have been lost steps. If it was real, it is measured again."""
        if self.measured:
            self.suspect()
        self._weight, self._sum = _PRIOR_WEIGHT, 0j

    def worth_measuring(self, swing: complex) -> bool:
        return sum(self._searched) >= 2 and abs(1 - swing) > _LEAST_LEVER

    def learn(self, sent: Pose, landed: Pose, swing: complex) -> None:
        """From an uncorrected move to the bare table, in which the piece was turned by `swing`."""
        if landed.distance_to(sent)[1] < _SLIPPED_DEG:
            self._weight = _MEMORY * self._weight + abs(1 - swing) ** 2
            self._sum = _MEMORY * self._sum + (1 - swing).conjugate() * (landed.position - sent.position)

    def corrected(self, aim: Pose, swing: complex) -> Pose:
        """Where to send a piece that is turned by `swing` on the way, so that it arrives at the aim."""
        return aim.moved(-self._sum / self._weight * (1 - swing))
