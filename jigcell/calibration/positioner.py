"""Arm moves that end in the same place every time: homing error taken off, backlash taken up."""

import cmath
import math

from jigcell.drivers import ArmPoint, SafeArm

_SPARE = (0.2, 0.2, 0.5)
"""Run-up beyond the measured backlash: millimetres in x and y, and degrees."""
_ROUNDING = 0.01
_STILL = 1e-3
_WAYS = [cmath.rect(1, math.tau * n / 16) for n in range(16)]
_NOWHERE = (math.nan, math.nan, math.nan)


class Positioner:
    """Positions are as the calibration counts them. Every move ends with each axis driven upwards."""

    def __init__(self, arm: SafeArm, backlash_mm: tuple[float, float], backlash_deg: float, *, jointed: bool) -> None:
        """A `jointed` arm's motors do not follow x and y, and its paths bend, so it always takes the same run-up."""
        self.shift_mm = 0j
        """How far this homing has left the arm from where the calibration's did."""
        self.z_shift_mm = 0.0
        """How much higher the arm's z reads at the table since this homing."""
        self._arm, self._jointed = arm, jointed
        self._taken_up_at: tuple[float, ...] = _NOWHERE
        """For x, y and the turn: where the axis was last left with its slack taken up."""
        self.allow_for(backlash_mm, backlash_deg)

    def allow_for(self, backlash_mm: tuple[float, float], backlash_deg: float) -> None:
        slack = (*backlash_mm, backlash_deg)
        self._run_up = [(1.5 * each + spare) * any(slack) for each, spare in zip(slack, _SPARE, strict=True)]

    @property
    def position(self) -> complex:
        return complex(self._arm.pose.x_mm, self._arm.pose.y_mm) + self.shift_mm

    def home(self) -> None:
        self.shift_mm, self.z_shift_mm, self._taken_up_at = 0j, 0.0, _NOWHERE
        self._arm.home()

    def approach(self, point: complex, turn_deg: float | None = None, *, from_above: bool = False) -> None:
        """Go there, with a run-up only in the axes that need one. `from_above` is for measuring the backlash."""
        end = ArmPoint((point - self.shift_mm).real, (point - self.shift_mm).imag)
        goal = [end.x_mm, end.y_mm, *([] if turn_deg is None else [turn_deg])]
        start = list(goal)
        for axis, now in enumerate(self._axes()[: len(goal)]):
            slack = 0.0 if now == self._taken_up_at[axis] else self._run_up[axis]
            if from_above:
                start[axis] += self._run_up[axis]
            elif self._jointed or goal[axis] - now < slack - _STILL:
                start[axis] -= self._run_up[axis]
        # A goal outside the workspace is refused without a move.
        if start != goal and self._arm.reaches(end):
            self._arm.travel(ArmPoint(*start[:2]), *start[2:])
        self._arm.travel(end, turn_deg)
        self._taken_up_at = _NOWHERE if from_above else (*self._axes()[: len(goal)], *self._taken_up_at[len(goal) :])

    def park(self, point_mm: tuple[float, float] | None) -> None:
        if point_mm is None:
            self._arm.rise()
        else:
            self._arm.travel(ArmPoint(*point_mm))

    def reaches(self, point: complex, margin_mm: float = 0.0) -> bool:
        """Whether `approach` can go anywhere within the margin of the point."""
        return all(self._arm.reaches(corner) for corner in self._box(point, margin_mm))

    def turn_range_deg(self, point: complex, margin_mm: float = 0.0) -> tuple[float, float]:
        lows, highs = zip(*(self._arm.turn_range_deg(corner) for corner in self._box(point, margin_mm)), strict=True)
        return max(lows) + self._run_up[2] + _ROUNDING, min(highs) - _ROUNDING

    def nearest(self, point: complex, inside: complex, margin_mm: float) -> complex:
        """About the nearest place to a point out of reach, in a workspace of any shape."""
        best, step_mm = inside, abs(point - inside)
        while step_mm > 0.05:
            around = (best + step_mm * way for way in _WAYS)
            nearer = [spot for spot in around if abs(spot - point) < abs(best - point) - step_mm / 8]
            nearer.sort(key=lambda spot: abs(spot - point))
            found = next((spot for spot in nearer if self.reaches(spot, margin_mm)), None)
            best, step_mm = (best, step_mm / 2) if found is None else (found, step_mm)
        return best

    def _box(self, point: complex, margin_mm: float) -> list[ArmPoint]:
        goal, (back_x, back_y, _), margin = point - self.shift_mm, self._run_up, margin_mm + _ROUNDING
        return [
            ArmPoint(goal.real + x, goal.imag + y)
            for x in (-back_x - margin, margin)
            for y in (-back_y - margin, margin)
        ]

    def _axes(self) -> tuple[float, float, float]:
        pose = self._arm.pose
        return pose.x_mm, pose.y_mm, pose.turn_deg
