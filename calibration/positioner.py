"""Arm moves that end in the same place every time: homing error taken off, backlash taken up."""

import numpy as np

from calibration.points import Floats
from drivers import SafeArm
from drivers.pose import ArmPoint

_SPARE_MM = 0.2
_SPARE_DEG = 0.5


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
        self._arm.home()
        self.shift_mm, self.z_shift_mm, self._left_at = 0j, 0.0, np.full(3, np.nan)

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

    def reaches(self, point: complex) -> bool:
        return all(self._arm.reaches(corner) for corner in self._run_up_box(point))

    def turn_range_deg(self, point: complex) -> tuple[float, float]:
        lows, highs = zip(*(self._arm.turn_range_deg(corner) for corner in self._run_up_box(point)), strict=True)
        return max(lows) + float(self._run_up[2]), min(highs)

    def nearest(self, point: complex, inside: complex) -> complex:
        """The point, or else about the nearest one that the arm reaches, in a workspace of any shape."""
        best, step_mm = (point, 0.0) if self.reaches(point) else (inside, abs(point - inside))
        while step_mm > 0.05:
            around = (best + step_mm * way for way in np.exp(2j * np.pi * np.arange(16) / 16).tolist())
            nearer = [spot for spot in around if abs(spot - point) < abs(best - point) - 1e-6 and self.reaches(spot)]
            best, step_mm = (
                (min(nearer, key=lambda spot: abs(spot - point)), step_mm) if nearer else (best, step_mm / 2)
            )
        return best

    def _run_up_box(self, point: complex) -> list[ArmPoint]:
        goal, (back_x, back_y, _) = point - self.shift_mm, self._run_up.tolist()
        return [ArmPoint(goal.real - x, goal.imag - y) for x in (0, back_x) for y in (0, back_y)]

    def _pose(self) -> Floats:
        pose = self._arm.pose
        return np.array([pose.x_mm, pose.y_mm, pose.turn_deg])
