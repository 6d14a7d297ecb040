"""Arm moves that end in the same place every time: homing error taken off, backlash taken up."""

import numpy as np

from calibration.points import Floats
from drivers import SafeArm
from drivers.pose import ArmPoint

_SPARE_MM = 0.2
_SPARE_DEG = 0.5
_ROUNDING = 0.01


class Positioner:
    """Positions are as the calibration counts them. Every move ends with each axis driven upwards."""

    def __init__(self, arm: SafeArm, backlash_mm: tuple[float, float], backlash_deg: float) -> None:
        self.shift_mm = 0j
        """How far this homing has left the arm from where the calibration's did."""
        self.z_shift_mm = 0.0
        """How much higher the arm's z reads at the table since this homing."""
        self._arm = arm
        # For x, y and the turn: the last goal, and what the arm read there; NaN unless its slack was taken up.
        self._wanted: Floats = np.zeros(3)
        self._left_at: Floats = np.full(3, np.nan)
        self.allow_for(backlash_mm, backlash_deg)

    def allow_for(self, backlash_mm: tuple[float, float], backlash_deg: float) -> None:
        slack = np.array([*backlash_mm, backlash_deg])
        self._run_up = 1.5 * slack + (_SPARE_MM, _SPARE_MM, _SPARE_DEG) if slack.any() else slack

    @property
    def position(self) -> complex:
        x, y, _ = np.where(self._pose() == self._left_at, self._wanted, self._pose())
        return complex(x, y) + self.shift_mm

    def home(self) -> None:
        self.shift_mm, self.z_shift_mm, self._left_at = 0j, 0.0, np.full(3, np.nan)
        self._arm.home()

    def approach(self, point: complex, turn_deg: float | None = None, *, from_above: bool = False) -> None:
        """Go there, with a run-up only in the axes that need one. `from_above` is for measuring the backlash."""
        end = ArmPoint((point - self.shift_mm).real, (point - self.shift_mm).imag)
        taken_up = self._pose() == self._left_at
        now = np.where(taken_up, self._wanted, self._pose())
        goal = np.array([end.x_mm, end.y_mm, now[2] if turn_deg is None else turn_deg])
        driven = np.array([True, True, turn_deg is not None])
        run_up = driven & (from_above | (goal - now < np.where(taken_up, 0, self._run_up)))
        x, y, turn = (goal + run_up * self._run_up * (1 if from_above else -1)).tolist()
        # A goal outside the workspace is refused without a move.
        if (run_up * self._run_up).any() and self._arm.reaches(end):
            self._arm.travel(ArmPoint(x, y), None if turn_deg is None else turn)
        self._arm.travel(end, turn_deg)
        self._wanted = goal
        self._left_at = np.where(np.where(driven, not from_above, taken_up), self._pose(), np.nan)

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
        return max(lows) + float(self._run_up[2]) + _ROUNDING, min(highs) - _ROUNDING

    def nearest(self, point: complex, inside: complex, margin_mm: float) -> complex:
        """About the nearest place to a point out of reach, in a workspace of any shape."""
        best, step_mm = inside, abs(point - inside)
        while step_mm > 0.05:
            around = (best + step_mm * way for way in np.exp(2j * np.pi * np.arange(16) / 16).tolist())
            nearer = [spot for spot in around if abs(spot - point) < abs(best - point) - step_mm / 8]
            nearer.sort(key=lambda spot: abs(spot - point))
            found = next((spot for spot in nearer if self.reaches(spot, margin_mm)), None)
            best, step_mm = (best, step_mm / 2) if found is None else (found, step_mm)
        return best

    def _box(self, point: complex, margin_mm: float) -> list[ArmPoint]:
        goal, (back_x, back_y, _), margin = point - self.shift_mm, self._run_up.tolist(), margin_mm + _ROUNDING
        return [
            ArmPoint(goal.real + x, goal.imag + y)
            for x in (-back_x - margin, margin)
            for y in (-back_y - margin, margin)
        ]

    def _pose(self) -> Floats:
        pose = self._arm.pose
        return np.array([pose.x_mm, pose.y_mm, pose.turn_deg])
