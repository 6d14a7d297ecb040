"""What 3D printers have in common, whatever their firmware: z homes down to the bed, and the bed may move."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from jigcell.config import Rig
from jigcell.config.table import Area
from jigcell.drivers.errors import NeedsOperator
from jigcell.drivers.gcode import NUMBER
from jigcell.drivers.interfaces import Check
from jigcell.drivers.lift import note_key
from jigcell.drivers.link import Link
from jigcell.drivers.machine import MARGINS_MM, inside, known, slowest, travel_notes

Point = tuple[float, float]

# Card on a mat is assumed to have a coefficient of friction of 0.3, and so to slide from about 3000 mm/s2.
MAX_BED_ACCELERATION_MM_S2 = 1000.0
BED_HOMING_MM_S = 20.0
"""Homing stops dead at the switch. From this speed a loose piece slides 0.07 mm, and from the usual 50, 0.4 mm."""
HOMING_SPOT_MM = 15.0
"""How far round the point where z homes no piece may lie."""
HEATER_WARNING = Check("warning", "A heater is on. Homing switches it off; let it cool before you lay pieces out.")
_MAX_BOARD_MM = 10.0
"""The thickest board beside the homing spot that the lift allows for."""
_HEADROOM_MM = 25.0
"""Kept free above the workspace, for the lift before homing and the firmware's own, which are both made blind."""


@dataclass(frozen=True)
class PrinterLimits:
    """What the firmware tells of its machine. A limit that it does not tell is None, or left out of `travel`."""

    travel: dict[str, tuple[float, float]]
    """By the workspace's key."""
    speed_mm_s: float | None
    z_speed_mm_s: float | None
    acceleration_mm_s2: float | None
    homes_down: bool
    z_home_mm: Point | None
    """Where z homes, if it homes down."""
    hops_mm: float = 0.0
    """How far the firmware itself is known to raise z while it homes."""

    def headroom_mm(self, rig: Rig) -> float:
        return lift_clearance_mm(rig) + self.hops_mm if self.homes_down else 0.0


def lift_clearance_mm(rig: Rig) -> float:
    """Enough to leave a press, or the homing spot beside the board, and pass over two stacked pieces."""
    board_mm = min(rig.table.z_mm - rig.arm.workspace.z_mm[0] + MARGINS_MM["z_mm"], _MAX_BOARD_MM)
    return max(rig.nozzle.spring_travel_mm, board_mm) + 2 * rig.pieces.thickness_mm


def area_at_homing_spot(rig: Rig, spot: Point) -> str | None:
    """The key of an area whose pieces the nozzle could come down on when z homes there."""

    def distance_mm(area: Area) -> float:
        spans = zip(spot, (area.x_mm, area.y_mm), strict=True)
        return math.hypot(*(max(low - at, at - high, 0) for at, (low, high) in spans))

    areas = [("table.assembly", rig.table.assembly), *(("table.supply", area) for area in rig.table.supply)]
    return next((key for key, area in areas if distance_mm(area) < HOMING_SPOT_MM), None)


def review_homing_spot(rig: Rig, spot: Point | None, remedy: str) -> Check:
    """`remedy` is this firmware's way to move the spot."""
    if spot is None:
        text = "Homing lowers the nozzle to the bed, and the firmware does not tell where."
        return Check("warning", f"{text} Watch it home on an empty bed, and write the place in arm.z_home_mm.")
    text = f"Homing lowers the nozzle to the bed at x {spot[0]:g}, y {spot[1]:g}"
    if area := area_at_homing_spot(rig, spot):
        return Check("problem", f"{text}, onto {area}. Keep the areas {HOMING_SPOT_MM:g} mm from there, or {remedy}.")
    return Check("ok", f"{text}. Keep the board and the pieces away from there.")


def review_limits(rig: Rig, limits: PrinterLimits) -> Iterator[Check]:
    arm = rig.arm
    for key in MARGINS_MM:
        low, high = arm.workspace.spans[key]
        if key not in limits.travel:
            yield Check("warning", f"The firmware does not tell the travel of {key[0]}. Check arm.workspace.{key}.")
        elif not limits.travel[key][0] <= low < high <= limits.travel[key][1]:
            text = "The printer's {} runs from {:g} to {:g}.".format(key[0], *limits.travel[key])
            yield Check("problem", f"{text} Make arm.workspace.{key} fit.")
    highest_mm = limits.travel.get("z_mm", (0, math.inf))[1] - limits.headroom_mm(rig)
    if arm.safe_z_mm > highest_mm:
        text = "After a restart, the lift before homing could drive z into the top of its travel."
        yield Check("problem", f"{text} Lower arm.safe_z_mm to {math.floor(highest_mm)} or less.")
    for key in ("speed_mm_s", "z_speed_mm_s", "acceleration_mm_s2"):
        if (limit := getattr(limits, key)) and getattr(arm, key) > limit + 0.1:
            yield Check("warning", f"The firmware's limit is below arm.{key}. Lower that to {limit:g}.")
    if arm.moving_bed and arm.acceleration_mm_s2 > MAX_BED_ACCELERATION_MM_S2:
        remedy = f"Lower arm.acceleration_mm_s2 to {MAX_BED_ACCELERATION_MM_S2:g}; or write arm.moving_bed: false"
        yield Check("problem", f"A moving bed would slide the pieces. {remedy}, if the bed only goes up and down.")


def rig_values(rig: Rig, limits: PrinterLimits, moving_bed: bool) -> tuple[dict[str, object], list[str]]:
    """Discovery's values and notes. `rig` is the profile, whose speeds are kept where the firmware allows more."""
    arm, travel = rig.arm, dict(limits.travel)
    if "z_mm" in travel and limits.homes_down:
        low, high = travel["z_mm"]
        travel["z_mm"] = low, high + MARGINS_MM["z_mm"] - max(_HEADROOM_MM, limits.headroom_mm(rig) + _MAX_BOARD_MM)
    if limits.z_home_mm and {"x_mm", "y_mm"} <= set(travel):
        travel |= _without_homing_spot(travel, limits.z_home_mm)
    values: dict[str, object] = {f"arm.workspace.{key}": inside(span, MARGINS_MM[key]) for key, span in travel.items()}
    values |= {
        "arm.workspace.turn_deg": list(arm.workspace.turn_deg),
        "arm.speed_mm_s": slowest(limits.speed_mm_s, arm.speed_mm_s),
        "arm.acceleration_mm_s2": slowest(limits.acceleration_mm_s2, arm.acceleration_mm_s2),
        "arm.z_speed_mm_s": slowest(limits.z_speed_mm_s or arm.z_speed_mm_s, arm.speed_mm_s),
        "arm.press_speed_mm_s": slowest(limits.z_speed_mm_s, arm.press_speed_mm_s),
        "arm.moving_bed": moving_bed,
        "arm.z_home_mm": limits.z_home_mm and list(limits.z_home_mm),
    }
    notes = travel_notes(values)
    if limits.homes_down:
        where = (
            "at x {:g}, y {:g}".format(*limits.z_home_mm) if limits.z_home_mm else "at a place that it does not tell"
        )
        notes.append(
            f"Homing first raises z by about {limits.headroom_mm(rig):.0f} mm, and then lowers the nozzle to the bed "
            f"{where}. Leave room above, and keep the board and the pieces {HOMING_SPOT_MM:g} mm from that place."
        )
    if moving_bed:
        notes.append("The bed may be what moves, so the acceleration is kept low. Clip the board to the bed.")
    return known(values), notes


def _without_homing_spot(travel: dict[str, tuple[float, float]], spot: Point) -> dict[str, tuple[float, float]]:
    """One axis's travel, less a strip that holds the spot, so that no area can be laid there. Only near an edge."""
    cuts = []
    for key, at in zip(("x_mm", "y_mm"), spot, strict=True):
        (low, high), reach_mm = travel[key], HOMING_SPOT_MM - MARGINS_MM[key]
        cuts += [(at - low, key, (at + reach_mm, high)), (high - at, key, (low, at - reach_mm))]
    from_edge_mm, key, span = min(cuts)
    return {key: span} if from_edge_mm <= 2 * HOMING_SPOT_MM else {}


def was_heating() -> NeedsOperator:
    return NeedsOperator(
        "A heater was on, and has been switched off. Stop whatever heats, such as a homing or probing routine."
    )


class TurnCount:
    """Carries the turn over a restart, which zeroes it wherever it is. The cup's runout is calibrated against it."""

    def __init__(self, link: Link, rig: Rig) -> None:
        self.reported_deg: float | None = None
        """The firmware's latest, once it has been set."""
        self._notes, self._key = link.notes, note_key("The printer's turn", rig.arm)
        self._range_deg = rig.arm.workspace.turn_deg

    def resume(self, firmware_deg: float) -> float:
        """What to set the firmware's count to. One far out of range is left from printing, and must not be unwound."""
        note = self._notes.read(self._key) or ""
        self._notes.remove(self._key)
        turn_deg = float(note) if not firmware_deg and re.fullmatch(NUMBER, note) else firmware_deg
        low, high = self._range_deg
        self.reported_deg = turn_deg if low - 1 <= turn_deg <= high + 1 else (low + high) / 2
        return self.reported_deg

    def follow(self, turn_deg: float) -> None:
        if self.reported_deg is not None:
            self.reported_deg = turn_deg

    def keep(self) -> None:
        turn_deg, self.reported_deg = self.reported_deg, None
        if turn_deg is not None:
            self._notes.write(self._key, f"{turn_deg:.3f}")
