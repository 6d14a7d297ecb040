"""The nozzle's moves. Heights are in pieces' thicknesses above the table: 1 is the top of a piece that lies flat."""

from jigcell.calibration import Station
from jigcell.calibration.points import table_point
from jigcell.drivers import NoContact

ABOVE_ANY_PIECE = 3.5
"""No piece explains a higher contact: one that rides gives 2, and a switch that is a whole thickness out gives 3."""
_HEADROOM_MM = 0.7
"""Fast descents end this far above the highest thing that should be there."""
_SEARCH_DEG = 6.0
"""What is kept of the wrist's range, for the offsets that are tried."""


class Nozzle:
    def __init__(self, station: Station) -> None:
        self.turn_deg = 0.0
        self._station = station

    def hover(self, point: complex, turn_deg: float) -> None:
        self._station.hover(table_point(point), turn_deg)
        self.turn_deg = turn_deg

    def press(self, point: complex, turn_deg: float, expected: int, highest: int) -> float | None:
        """Press there and stay down. Returns the height of the contact, or None on a rig without a switch."""
        station, where = self._station, table_point(point)
        self.hover(point, turn_deg)
        table_mm, thickness_mm = station.table_z_mm(where), station.calibration.thickness_mm
        if station.rig.arm.sensing != "camera":
            expected = 1  # A switch finds anything higher, and from here the press reaches the bare table too.
        try:
            contact_mm = station.arm.press(
                table_mm + expected * thickness_mm,
                table_mm + highest * thickness_mm + _HEADROOM_MM,
                stray_mm=thickness_mm,  # A dropped piece may lie on top, and the cell can clear that up.
            )
        except NoContact as fault:
            if fault.floor_mm < table_mm - _HEADROOM_MM:
                raise  # Not even the table was felt: the switch has failed, or z has lost steps.
            return 0.0
        return None if contact_mm is None else (contact_mm - table_mm) / thickness_mm

    def grip(self) -> bool:
        """Suck and rise. False if the vacuum sensor says that nothing came along."""
        self._station.arm.grip()
        self._station.arm.rise()
        return self.may_hold()

    def may_hold(self) -> bool:
        return self._station.arm.holding() is not False

    def let_go(self) -> None:
        self._station.arm.release()
        self._station.arm.rise()

    def rise(self) -> None:
        self._station.arm.rise()

    def reaches(self, point: complex) -> bool:
        return self._station.reaches(table_point(point))

    def any_turn(self, point: complex) -> float:
        low, high = self._range_deg(point)
        return min(max(self.turn_deg, low), high)

    def turns(self, source: complex, target: complex, by_deg: float) -> tuple[float, float]:
        """The nozzle's turn at the pick and at the place, to turn a piece by that angle, or as near to it as may be."""
        (low, high), (end_low, end_high) = self._range_deg(source), self._range_deg(target)
        least, most = end_low - high, end_high - low
        choices = [by_deg + 360 * laps for laps in (-1, 0, 1)]
        best = min(choices, key=lambda turn: (max(least - turn, turn - most, 0), abs(turn)))
        swing = min(max(best, least), most)
        start = min(max(self.turn_deg, low, end_low - swing), high, end_high - swing)
        return start, start + swing

    def _range_deg(self, point: complex) -> tuple[float, float]:
        low, high = self._station.turn_range_deg(table_point(point))
        return low + _SEARCH_DEG, high - _SEARCH_DEG
