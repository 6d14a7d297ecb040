"""Choosing places spread over the table's areas."""

from collections.abc import Sequence

import numpy as np

from jigcell.calibration.errors import CalibrationRefused
from jigcell.calibration.points import spread
from jigcell.calibration.station import Station
from jigcell.config import Rig

_CANDIDATES = 21
"""Along each side of each area."""
_SLACK_MM = 2.0
"""A spot must stay within reach when the calibration changes a little."""


def spread_spots(station: Station, count: int, inset_mm: float, avoiding: Sequence[complex] = ()) -> list[complex]:
    """Reachable points, each as far as can be from the others and from those to avoid, in an order quick to visit."""
    grid: list[complex] = []
    for area in (*station.rig.table.supply, station.rig.table.assembly):
        xs, ys = (np.linspace(-1, 1, _CANDIDATES) * max(size / 2 - inset_mm, 0) for size in area.size_mm)
        grid += np.unique(complex(*area.centre_mm) + xs + 1j * ys[:, None]).tolist()
    arms = map(station.calibration.table_to_arm, grid)
    free = np.array([at for at, arm in zip(grid, arms, strict=True) if station.positioner.reaches(arm, _SLACK_MM)])
    if spread(free) < 5:
        raise CalibrationRefused(
            "What the arm reaches of the table's areas is too small, or lies on one line. Correct table.supply, "
            "table.assembly or arm.workspace in the rig file."
        )
    room = np.abs(free[:, None] - np.array(avoiding or [free.mean()])).min(axis=1)
    chosen = []
    for _ in range(count):
        chosen.append(complex(free[room.argmax()]))
        room = np.minimum(room, np.abs(free - chosen[-1]))
    route = [station.positioner.position]
    while chosen:
        route.append(chosen.pop(int(np.abs(np.subtract(chosen, route[-1])).argmin())))
    return route[1:]


def target_spot(rig: Rig) -> complex:
    return complex(*(rig.calibrating.target_mm or rig.table.assembly.centre_mm))
