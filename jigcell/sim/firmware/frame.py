"""A 3D printer's mechanics, whatever its firmware: x and y home first, and then z homes down to the bed."""

import math
from dataclasses import dataclass

from jigcell.config import Rig
from jigcell.sim.firmware.motors import Motors

# Like an Ender-3's or a CR-10's.
HOMING_MM_S, Z_HOMING_MM_S = 50.0, 5.0
_LOCATING_S = 1.5
"""The duration of the slow second approach to a switch. Assumed."""
_BEYOND_MM, _BELOW_MM, _ABOVE_MM = 2.0, 1.0, 25.0
"""How far the travel goes past the rig file's workspace: sideways, down and up."""
_BOARD_BORDER_MM = 10.0
"""The board under the pieces is cut away at the homing spot only if the areas end further from it than this."""


@dataclass(frozen=True)
class PrinterFrame:
    travel: tuple[tuple[float, float], ...]
    """Of x, y and z. Each axis has its switch at the low end."""
    z_home: tuple[float, float]
    spot_is_bare: bool
    """Whether the nozzle can go all the way down where z homes."""

    @classmethod
    def of(cls, rig: Rig) -> "PrinterFrame":
        space = rig.arm.workspace
        at_x, at_y = rig.arm.z_home_mm or (space.x_mm[0] - _BEYOND_MM, space.y_mm[0] - _BEYOND_MM)
        x, y = (
            (min(low - _BEYOND_MM, at), max(high + _BEYOND_MM, at))
            for (low, high), at in ((space.x_mm, at_x), (space.y_mm, at_y))
        )
        areas = rig.table.assembly, *rig.table.supply
        on_board = any(area.outside_mm(complex(at_x, at_y)) < _BOARD_BORDER_MM for area in areas)
        return cls((x, y, (space.z_mm[0] - _BELOW_MM, space.z_mm[1] + _ABOVE_MM)), (at_x, at_y), not on_board)

    @property
    def corner(self) -> tuple[float, ...]:
        return tuple(low for low, _ in self.travel)

    def touching(self, motors: Motors) -> bool:
        """The simulated table has no cut in it, so that is allowed for here."""
        head = motors.mechanism
        over_cut = self.spot_is_bare and math.dist(head.pose.values[:2], self.z_home) < 1
        return head.touching and not (over_cut and head.pose.z_mm <= head.contact_z_mm())

    def sideways_homing_s(self, motors: Motors, speeds: tuple[float, float]) -> float:
        """One axis after the other, at the homing speed or that axis's limit."""
        axes = zip(motors.mechanism.pose.values, self.corner, speeds, strict=False)
        return sum(abs(at - home) / min(speed, HOMING_MM_S) + _LOCATING_S for at, home, speed in axes)

    def z_homing_s(self, motors: Motors) -> float:
        return (motors.mechanism.pose.z_mm - self.corner[2]) / Z_HOMING_MM_S + _LOCATING_S

    def home_sideways(self, motors: Motors) -> None:
        self._go_over(motors, self.corner[:2])

    def home_z(self, motors: Motors, stops_on_contact: bool) -> bool:
        """Go to the homing spot, and down. False if the contact switch ended the descent, where z now counts from."""
        self._go_over(motors, self.z_home)
        bottom = (*self.z_home, self.corner[2])
        if not self.spot_is_bare:
            z_mm = max(motors.mechanism.contact_z_mm() if stops_on_contact else -math.inf, bottom[2])
            motors.jump((*self.z_home, motors.counts[2] + z_mm - motors.mechanism.pose.z_mm, motors.counts[3]))
            if z_mm > bottom[2]:
                motors.forget((*bottom, motors.counts[3]))
                return False
        motors.home(bottom)
        return True

    def _go_over(self, motors: Motors, point: tuple[float, ...]) -> None:
        """Move to that true position at the present height, and count x and y truly from then on."""
        if motors.mechanism.pose.values[:2] != point:
            motors.drag_to(point)
        motors.recount((*point, *motors.counts[2:]))
