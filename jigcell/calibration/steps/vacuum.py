"""Part of the step `nozzle`: how long the vacuum takes to hold a piece, and to let it go."""

import math
from collections.abc import Callable
from dataclasses import replace

from jigcell.calibration.evidence import CalibrationRefused
from jigcell.calibration.session import CalibrationSession
from jigcell.geometry import Pose

# These are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
_MARGIN_SHARE, _MIN_MARGIN_S = 0.15, 0.02  # The second allows for the computer's own timing.
_RESOLUTION_SHARE, _RESOLUTION_S = 0.04, 0.005
_AMPLE_RELEASE_S, _MAX_DWELL_S = 0.8, 3.0
_CARRY_MM = 3.0
_MAX_MISS_MM, _MAX_MISS_DEG = 0.8, 1.0  # A piece that lands further from its goal was left behind or dropped.
_CONFIRMATIONS = 2  # One carry can succeed by luck.


def lengthen_dwells(session: CalibrationSession) -> tuple[float, float]:
    """Carry the piece a little way, and double the waits until that works. Returns them, for `shorten_dwells`."""
    carries, shortest = _Trial(session), _shortest_dwells_s(session)
    grip_s, release_s = shortest
    # A piece that is let go too late is dropped, and may land where the uncalibrated cup cannot hold it. So the grip is
    # tried first, and if that is slow, the release is taken to be slow too.
    if not carries(grip_s, ample_s := max(release_s, _AMPLE_RELEASE_S)):
        release_s = ample_s
    while not all(carries(grip_s, release_s) for _ in range(_CONFIRMATIONS)):
        if min(grip_s, release_s) >= _MAX_DWELL_S:
            raise CalibrationRefused(
                f"The cup does not carry the test piece, even with waits of {_MAX_DWELL_S:g} s. Lay the piece squarely "
                "under the cup, and check the vacuum, the cup and table.z_mm."
            )
        grip_s = max(min(2 * grip_s + _MIN_MARGIN_S, _MAX_DWELL_S), grip_s)
        release_s = max(release_s, grip_s)
    if (grip_s, release_s) == shortest:
        _set_dwells(session, 0.0, 0.0)
    else:
        _set_dwells(session, (1 + _MARGIN_SHARE) * grip_s, (1 + _MARGIN_SHARE) * release_s)
    return grip_s, release_s


def shorten_dwells(session: CalibrationSession, grip_s: float, release_s: float) -> None:
    """From waits that work, find the shortest that do by bisection.

    The nozzle must be calibrated first: too short a wait drops the piece, and the cup must then find it again.
    """
    if (shortest := _shortest_dwells_s(session)) != (grip_s, release_s):
        carries = _Trial(session)
        _set_dwells(
            session,
            shortest_dwell_s(shortest[0], grip_s, lambda dwell_s: carries(dwell_s, release_s)),
            shortest_dwell_s(shortest[1], release_s, lambda dwell_s: carries(grip_s, dwell_s)),
        )


def _set_dwells(session: CalibrationSession, grip_s: float, release_s: float) -> None:
    session.calibration = replace(session.calibration, grip_s=grip_s, release_s=release_s)
    session.station.apply_dwells()


def _shortest_dwells_s(session: CalibrationSession) -> tuple[float, float]:
    """The rig file's waits stand if they work with the margin taken off."""
    return _without_margin(session.rig.vacuum.grip_s), _without_margin(session.rig.vacuum.release_s)


def _without_margin(dwell_s: float) -> float:
    return max(min(dwell_s / (1 + _MARGIN_SHARE), dwell_s - _MIN_MARGIN_S), 0.0)


def shortest_dwell_s(shortest_s: float, enough_s: float, works: Callable[[float], bool]) -> float:
    """The shortest wait that works, with its margin. 0 if `shortest_s` does."""
    if enough_s == shortest_s or all(works(shortest_s) for _ in range(_CONFIRMATIONS)):
        return 0.0
    confirmed_s = enough_s
    while True:
        while enough_s - shortest_s > max(_RESOLUTION_SHARE * enough_s, _RESOLUTION_S):
            middle_s = (shortest_s + enough_s) / 2
            shortest_s, enough_s = (shortest_s, middle_s) if works(middle_s) else (middle_s, enough_s)
        if enough_s == confirmed_s or works(enough_s):
            break
        shortest_s, enough_s = enough_s, confirmed_s  # It had worked by luck, so search again above it.
    middle_s = (shortest_s + enough_s) / 2
    return math.ceil(1000 * max(middle_s * (1 + _MARGIN_SHARE), enough_s + _MIN_MARGIN_S)) / 1000


class _Trial:
    def __init__(self, session: CalibrationSession) -> None:
        self._session = session
        self._pose = session.find_piece()
        self._start = self._pose.position

    def __call__(self, grip_s: float, release_s: float) -> bool:
        """Whether the piece follows the cup with these waits. It goes to and fro, so that it stays within reach."""
        session, before = self._session, self._pose
        station, piece, to_arm = session.station, session.piece(), session.calibration.table_to_arm
        back = self._start - before.position
        goal = before.position + _CARRY_MM * (back / abs(back) if back else 1)
        turn_deg = sum(station.positioner.turn_range_deg(to_arm(before.position), _CARRY_MM)) / 2
        station.arm.set_dwells(grip_s, release_s)
        try:
            station.positioner.approach(to_arm(before.position), turn_deg)
            piece.pick()
            station.positioner.approach(to_arm(goal), turn_deg)
            piece.put()
        finally:
            station.apply_dwells()
        self._pose = session.find_piece()
        miss_mm, miss_deg = self._pose.distance_to(Pose(goal, before.turn))
        return miss_mm < _MAX_MISS_MM and miss_deg < _MAX_MISS_DEG
