"""Tracks a built section as one rigid body that creeps, and the pieces that are pushed about within it."""

import cmath
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jigcell.calibration import View
from jigcell.events import PieceLocated, Recorder, SectionMoved
from jigcell.geometry import Pose
from jigcell.geometry.pose import rigid_fit
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.pose_refinement import PoseEstimate, refine_pose
from jigcell.perception.section_search import candidate_motions

# These values are assumed, and tested only in the simulator.
_MAX_PUSH_MM, _MAX_FLAT_PUSH_MM = 0.35, 0.7
"""A piece that has moved further within its section, at any of its corners, has been knocked out of its seat.

The second holds for one that clearly lies flat: while it was out of view, many small pushes may have added up.
"""
_CORNERS = 0.6 * np.array([1, 1j, -1, -1j])
"""The points that stand for a piece's pose, in its radii."""
_MIN_RECORDED_MM = 0.025
"""A smaller movement is within the camera's error."""
_MIN_SD_MM = 0.015
_MAX_HYPOTHESIS_PIECES = 8
"""When pieces disagree, motions are proposed from about so many of them, singly and in pairs."""
_CREEP_MM, _ANGLE_SD, _SHIFT_SD_MM = 0.1, 0.002, 0.15
"""For the filter: a section's creep at its rim between looks, and the errors of one look's angle and shift."""
_MAX_CREEP_MM, _MAX_CREEP_TURN, _MAX_UNSEEN_TURN = 1.0, 0.012, 0.002
"""The most that creep explains, with angles in radians. The last is the turn that may build up without being seen."""
_MIN_EXPOSED, _SEAM_ERROR_MM = 0.15, 0.15
"""A blank piece with less of its outline beside the mat shows only seams, so a push must exceed their error too."""
_MIN_FOUND_COVERAGE = 0.3
"""A new pose is believed only if this share of the lines agree. An object's edge, or other seams, can mislead a few."""
_RIDING_RISE, _MIN_RIDING_SHIFT_MM = 0.6, 0.25
"""A piece rides if it looks so many thicknesses higher, and has moved too. Its apparent size alone can mislead."""


@dataclass(frozen=True)
class Tracking:
    motion: Pose
    """Takes a point of the section from where it was believed to be to where it is."""
    displaced: list[int]
    """The pieces that have not moved with it."""


UNMOVED = Pose(0j)


class SectionTracker:
    def __init__(self, inventory: PieceInventory, record: Recorder) -> None:
        self._inventory, self._record = inventory, record
        self.largest_jump_mm = 0.0
        """The furthest that a section has seemed to move in one look, since the caller last reset this."""
        self._last_look: complex | None = None
        self._turn_variance = _ANGLE_SD**2

    def follow(
        self,
        view: View,
        pieces: Sequence[int],
        height_mm: float,
        *,
        creep_only: bool = False,
        cleared: Collection[int] = (),
    ) -> Tracking:
        """Measure some pieces of one section, and record how it and they have moved.

        With `creep_only`, pieces that have moved further are displaced, even if they all agree. Those that are
        `cleared` are known to be seated, and are recorded wherever they are seen.
        """
        poses = self._inventory.poses
        found = self._measure(view, pieces, UNMOVED, height_mm)
        if 2 * len(found) <= len(pieces) and not creep_only:
            found = self._search(view, pieces, found, height_mm)
        if not found:
            return Tracking(UNMOVED, list(pieces))
        motion, agreeing = self._consensus(found)
        if max(found[piece].coverage for piece in agreeing) < _MIN_FOUND_COVERAGE:  # Something may hide them.
            return Tracking(UNMOVED, [piece for piece in pieces if piece not in agreeing])
        anchor, middle = agreeing[0], complex(np.mean([poses[piece].position for piece in agreeing]))
        if creep_only and not self._is_creep(motion, middle):
            return Tracking(UNMOVED, list(pieces))
        expected_mm = _MAX_UNSEEN_TURN * abs(middle - (self._last_look or middle))
        jump_mm = self._apart_mm(anchor, motion.after(poses[anchor]), poses[anchor]) - expected_mm
        self.largest_jump_mm = max(self.largest_jump_mm, jump_mm)
        thickness_mm, others = view.calibration.thickness_mm, sorted(found.keys() - agreeing)
        agreeing += [
            piece
            for piece in others
            if piece in cleared or self._only_pushed(piece, motion, found[piece], thickness_mm)
        ]
        whole = self._whole_motion(motion, middle, self._inventory.section(anchor))
        if max(self._apart_mm(piece, whole.after(poses[piece]), poses[piece]) for piece in agreeing) > _MIN_RECORDED_MM:
            self._record(SectionMoved(piece=anchor, pose=whole.after(poses[anchor])))
        for piece in agreeing:
            estimate, printed = found[piece], self._inventory.shapes[piece].print_lines is not None
            error_mm = _MIN_RECORDED_MM if printed or estimate.exposed_fraction > _MIN_EXPOSED else _SEAM_ERROR_MM
            pushed = self._apart_mm(piece, estimate.pose, poses[piece]) > error_mm + 2 * estimate.sd_mm
            if pushed and estimate.coverage >= _MIN_FOUND_COVERAGE:
                self._record(PieceLocated(piece=piece, pose=estimate.pose))
        return Tracking(motion, [piece for piece in pieces if piece not in agreeing])

    def _only_pushed(self, piece: int, motion: Pose, estimate: PoseEstimate, thickness_mm: float) -> bool:
        flat = estimate.rise_mm + 2 * estimate.rise_sd_mm < _RIDING_RISE * thickness_mm
        expected = motion.after(self._inventory.poses[piece])
        return flat and self._apart_mm(piece, expected, estimate.pose) < _MAX_FLAT_PUSH_MM

    def _is_creep(self, motion: Pose, middle: complex) -> bool:
        limit_mm = _MAX_CREEP_MM + _MAX_UNSEEN_TURN * abs(middle - (self._last_look or middle))
        return abs(motion(middle) - middle) < limit_mm and abs(cmath.phase(motion.turn)) < _MAX_CREEP_TURN

    def _whole_motion(self, motion: Pose, middle: complex, section: set[int]) -> Pose:
        """The motion of a whole section, given that of its pieces round `middle`.

        A few pieces give a rough angle, whose error would throw the far end of a large section by millimetres. So a
        Kalman filter estimates the turn, from that angle and from the shift relative to the place of the last look.
        """
        shift, angle, creep = motion(middle) - middle, cmath.phase(motion.turn), self._is_creep(motion, middle)
        baseline, self._last_look = middle - (self._last_look or middle), middle
        if not creep:
            self._turn_variance = _ANGLE_SD**2
            return motion  # Somebody has moved it.
        radius_mm = math.sqrt(len(section) * self._inventory.shapes[next(iter(section))].area_mm2 / math.pi)
        prior = self._turn_variance + (_CREEP_MM / radius_mm) ** 2
        self._turn_variance = 1 / (1 / prior + _ANGLE_SD**-2 + abs(baseline / _SHIFT_SD_MM) ** 2)
        evidence = angle / _ANGLE_SD**2 + (shift * baseline.conjugate()).imag / _SHIFT_SD_MM**2
        turn = cmath.rect(1, self._turn_variance * evidence)
        return Pose(middle + shift - turn * middle, turn)

    def _measure(self, view: View, pieces: Sequence[int], motion: Pose, height_mm: float) -> dict[int, PoseEstimate]:
        """Those of the pieces that are seen lying flat, near where that motion takes them."""
        shapes, poses = self._inventory.shapes, self._inventory.poses
        found = {piece: refine_pose(view, shapes[piece], motion.after(poses[piece]), height_mm) for piece in pieces}

        def rides(piece: int, estimate: PoseEstimate) -> bool:
            raised = estimate.rise_mm - 2 * estimate.rise_sd_mm > _RIDING_RISE * view.calibration.thickness_mm
            return raised and self._apart_mm(piece, motion.after(poses[piece]), estimate.pose) > _MIN_RIDING_SHIFT_MM

        return {piece: each for piece, each in found.items() if each.seen and not rides(piece, each)}

    def _search(
        self, view: View, pieces: Sequence[int], found: dict[int, PoseEstimate], height_mm: float
    ) -> dict[int, PoseEstimate]:
        """Look further afield. The result replaces what was `found` only if it explains clearly more."""
        inventory = self._inventory
        middle = complex(np.mean([inventory.poses[piece].position for piece in pieces]))
        best, best_coverage = found, max(_MIN_FOUND_COVERAGE * len(pieces), 1.2 * _coverage(found))
        for motion in candidate_motions(view, inventory, inventory.section(pieces[0]), middle, height_mm):
            if not (again := self._measure(view, pieces, motion, height_mm)):
                continue
            again = self._measure(view, pieces, self._consensus(again)[0], height_mm)
            if again and 2 * len(self._consensus(again)[1]) > len(pieces) and _coverage(again) > best_coverage:
                best, best_coverage = again, _coverage(again)
        return best

    def _consensus(self, found: dict[int, PoseEstimate]) -> tuple[Pose, list[int]]:
        """The rigid motion that the most pieces agree with, and those pieces. A tie goes to the smaller motion."""
        poses = self._inventory.poses

        def agreeing(motion: Pose) -> list[int]:
            apart_mm = {piece: self._apart_mm(piece, motion.after(poses[piece]), found[piece].pose) for piece in found}
            return [piece for piece in found if apart_mm[piece] < _MAX_PUSH_MM + 2 * found[piece].sd_mm]

        if len(group := agreeing(self._fitted(found, list(found)))) < len(found):
            sample = list(found)[:: len(found) // _MAX_HYPOTHESIS_PIECES + 1]
            own = [self._fitted(found, [piece]) for piece in sample]
            pairs = [self._fitted(found, pair) for pair in combinations(sample, 2)]
            group = max(map(agreeing, [UNMOVED, *own, *pairs]), key=len)
        motion = self._fitted(found, group)
        return motion, agreeing(motion) or group

    def _fitted(self, found: dict[int, PoseEstimate], pieces: Sequence[int]) -> Pose:
        corners = [_CORNERS * self._inventory.shapes[piece].radius_mm for piece in pieces]
        was = np.concatenate([self._inventory.poses[p](own) for p, own in zip(pieces, corners, strict=True)])
        now = np.concatenate([found[p].pose(own) for p, own in zip(pieces, corners, strict=True)])
        weights = [math.hypot(found[piece].sd_mm, _MIN_SD_MM) ** -2 for piece in pieces]
        return rigid_fit(was, now, np.repeat(weights, len(_CORNERS)))

    def _apart_mm(self, piece: int, one: Pose, other: Pose) -> float:
        corners = _CORNERS * self._inventory.shapes[piece].radius_mm
        return float(np.abs(one(corners) - other(corners)).max())


def _coverage(found: dict[int, PoseEstimate]) -> float:
    return sum(estimate.coverage for estimate in found.values())
