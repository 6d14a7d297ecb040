"""The arm's repeatable moves: approaching a point free of homing error and backlash, and probing a height."""

import cmath
import itertools
import math

import numpy as np

from jigcell.config import Rig
from jigcell.drivers import ArmPoint, SafeArm

# These margins and steps are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
_EXTRA_RUN_UP = (0.2, 0.2, 0.5)  # Beyond the backlash: millimetres in x and y, and degrees.
_ROUNDING = 0.01  # Kept clear of the workspace's limits, in millimetres or degrees.
_MIN_MOVE = 1e-3  # A shorter move counts as none.
_FINE_STEP_MM = 0.1  # The resolution of a height that is probed by the cup's seal.
_COARSE_STEP_SHARE = 0.2  # The first search for a seal steps down by this share of the spring's travel.
_MAX_OPEN_SEAL = 0.25  # On `SafeArm.seal`'s scale: further from 0 than this, the cup is not known to be open.
_MIN_PUMP_EFFECT = 0.01  # On that scale: a working pump changes the open cup's reading by more.

_DIRECTIONS = [cmath.rect(1, math.tau * n / 16) for n in range(16)]
_NOWHERE = (math.nan, math.nan, math.nan)


class Positioner:
    """Corrects for homing error, and takes up backlash by ending each move in every axis's positive direction."""

    def __init__(self, arm: SafeArm, backlash_mm: tuple[float, float], backlash_deg: float, *, jointed: bool) -> None:
        """A `jointed` arm's motors do not follow x and y, and its paths bend, so it always takes the same run-up."""
        self.shift_mm = 0j
        """How far this homing has left the arm from where the calibration's did."""
        self.z_shift_mm = 0.0
        """How much higher the arm's z reads at the table since this homing."""
        self._arm, self._jointed = arm, jointed
        self._taken_up_at: tuple[float, ...] = _NOWHERE
        """For x, y and the turn: where the axis was last left with its backlash taken up."""
        self.allow_for(backlash_mm, backlash_deg)

    def allow_for(self, backlash_mm: tuple[float, float], backlash_deg: float) -> None:
        """Set each axis's run-up: the stretch in the positive direction that ends a move. Without backlash it is 0."""
        play = (*backlash_mm, backlash_deg)
        self._run_up = [(1.5 * each + extra) * any(play) for each, extra in zip(play, _EXTRA_RUN_UP, strict=True)]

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
            elif self._jointed or goal[axis] - now < slack - _MIN_MOVE:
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
        """About the nearest reachable place to a point, by pattern search from a place `inside` the workspace."""
        best, step_mm = inside, abs(point - inside)
        while step_mm > 0.05:
            around = (best + step_mm * way for way in _DIRECTIONS)
            nearer = [place for place in around if abs(place - point) < abs(best - point) - step_mm / 8]
            nearer.sort(key=lambda place: abs(place - point))
            found = next((place for place in nearer if self.reaches(place, margin_mm)), None)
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


def has_switch(rig: Rig) -> bool:
    return rig.arm.sensing != "camera"


def probe_table(rig: Rig, arm: SafeArm, expected_z_mm: float, uncertainty_mm: float) -> float | None:
    """The z at which the empty cup meets what is under it, or None if no sensor shows it. The nozzle rises again.

    The table may be higher than expected, so the whole way down from safe height is slow and sensed.
    """
    z_mm = None
    if has_switch(rig):
        z_mm = arm.press(expected_z_mm, rig.arm.safe_z_mm)
    elif rig.vacuum.sensor:
        spring_mm = rig.nozzle.spring_travel_mm
        floor_mm = max(expected_z_mm - min(uncertainty_mm, spring_mm / 2), rig.arm.workspace.z_mm[0])
        if coarse := _until_sealed(arm, rig.arm.safe_z_mm, floor_mm, _COARSE_STEP_SHARE * spring_mm):
            open_mm, sealed_mm = coarse
            margin_mm = 2 * _FINE_STEP_MM  # The cup does not seal at quite the same height twice.
            top_mm = min(open_mm + margin_mm, rig.arm.safe_z_mm)
            fine = _until_sealed(arm, top_mm, max(sealed_mm - margin_mm, floor_mm), _FINE_STEP_MM)
            z_mm = sum(fine) / 2 if fine else None
    arm.rise()
    return z_mm


def _until_sealed(arm: SafeArm, top_mm: float, floor_mm: float, step_mm: float) -> tuple[float, float] | None:
    """The last height with the cup open, and the first with it sealed. A smooth sticker seals it; a mat may not.

    The sensor alone keeps the nozzle out of the table, so it must first prove that it and the pump work.
    """
    heights = np.linspace(top_mm, floor_mm, math.ceil((top_mm - floor_mm) / step_mm - 1e-6) + 1).tolist()
    found = None
    arm.jog_z(top_mm)
    pump_off = arm.seal()
    arm.grip()
    seal = arm.seal()
    if pump_off is not None and seal is not None and abs(seal - pump_off) > _MIN_PUMP_EFFECT:
        for above_mm, z_mm in itertools.pairwise(heights):
            if seal is None or abs(seal) > _MAX_OPEN_SEAL:
                break
            arm.jog_z(z_mm)
            if (seal := arm.seal()) is not None and seal > _MAX_OPEN_SEAL:
                found = above_mm, z_mm
    arm.release()
    return found
