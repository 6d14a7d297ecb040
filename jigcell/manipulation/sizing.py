"""The first look at the table, before the survey: it measures the light, and the pieces' size and thickness."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial.distance import pdist

from jigcell.calibration import View
from jigcell.config.table import Area
from jigcell.events import SeatingLearnt
from jigcell.geometry import Pose
from jigcell.geometry.curves import Points, as_curve, as_points, resample, signed_area
from jigcell.manipulation.pick_and_place import ManipulationContext, grip_point
from jigcell.perception.blobs import solidity
from jigcell.perception.pose_refinement import refine_pose
from jigcell.perception.scene import Lighting, PieceKind, looks_plain
from jigcell.vision.left_out import MAX_PIECE_SOLIDITY
from jigcell.vision.outlining import outline_photo
from jigcell.vision.piece import NotAPiece, split_into_sides
from jigcell.vision.piece_size import ALIKE
from jigcell.vision.raster import crop_around
from jigcell.vision.segment import Outline, find_outlines

# These values are assumed, and tested only in the simulator.
_SAMPLE = 3
"""So many pieces are measured. The median of three survives one that lies on another."""
_MIN_AREA_MM2 = 60.0
_LARGEST_OVER_SEEN, _LARGEST_OVER_SIZE = 1.1, 1.8
"""The largest piece is taken to be the greater of these multiples of the longest one seen, and of the typical size."""
_THICKNESS_RATIOS = (0.4, 1.7)
"""Relative to the calibration's. A contact outside them is with the table, or with something on top of a piece."""
_TOUCH_ERROR_MM, _PARALLAX_ERROR_MM = 0.06, 0.3
"""A measured thickness replaces the calibration's only if it differs by more than its own error."""


def measure_pieces_and_light(ctx: ManipulationContext) -> None:
    """Photograph the supply until a few whole pieces have been seen. A resumed run knows its pieces already."""
    localizer, known = ctx.localizer, ctx.inventory.shapes
    supply = ctx.station.rig.table.supply
    tiles = supply if ctx.station.calibration.mount == "fixed" else localizer.scan_tiles(supply, overlap=0.5)
    rings, plain, most = [shape.points for shape in known], all(shape.is_plain for shape in known), -1
    for tile in tiles:
        ctx.station.arm.checkpoint()
        view, lighting = localizer.look_with_own_light(complex(*tile.centre_mm))
        found, plain_here = ([], plain) if known else _pieces_in(view, tile, lighting, ctx)
        rings, plain = rings + found, plain and plain_here
        if len(found) > most:
            localizer.lighting, most = lighting, len(found)
        if known or len(rings) >= _SAMPLE:
            break
    # Anything else may be a box, which must not be touched.
    notched = [ring for ring in rings if solidity(shapely.Polygon(ring)) < MAX_PIECE_SOLIDITY]
    localizer.kind = _kind_of(notched or rings, plain) if rings else replace(localizer.kind, plain=False)
    typical = [ring for ring in notched if abs(signed_area(ring) ** 0.5 / localizer.kind.size_mm - 1) < ALIKE]
    if not known and (thickness_mm := _measure_thickness(ctx, typical[:_SAMPLE])):
        ctx.record(SeatingLearnt(thickness_mm=round(thickness_mm, 3)))
    if thickness_mm := ctx.inventory.learnt.thickness_mm:
        ctx.station.calibration = replace(ctx.station.calibration, thickness_mm=thickness_mm)


def _pieces_in(view: View, tile: Area, lighting: Lighting, ctx: ManipulationContext) -> tuple[list[Points], bool]:
    """The outlines on the table of the whole pieces that the picture shows, and whether they are plain."""
    calibration, height_mm = view.calibration, ctx.localizer.height_mm()
    px_per_mm, corners = calibration.lens.px_per_mm, np.array([complex(x, y) for x in tile.x_mm for y in tile.y_mm])
    corners_px = as_points(calibration.to_pixels(corners, view.arm, height_mm))
    image, origin = crop_around(view.image, corners_px, ctx.localizer.kind.largest_mm * px_per_mm)

    def in_supply(pixel: Points) -> bool:
        point = complex(calibration.to_table(as_curve((pixel + origin)[None]), view.arm, height_mm)[0])
        return any(area.outside_mm(point) < 0 for area in ctx.station.rig.table.supply)

    def whole(outlines: Sequence[Outline]) -> list[Points]:
        large = (each for each in outlines if not each.cut_off and each.size_px**2 > _MIN_AREA_MM2 * px_per_mm**2)
        return [each.points_px for each in large if in_supply(each.points_px.mean(axis=0))]

    if not (rings_px := whole(find_outlines(image))):
        return [], True
    if not (plain := looks_plain(image, rings_px, lighting.mat, px_per_mm)):
        rings_px = whole(outline_photo(image, np.inf)[0])
    rings = [as_points(calibration.to_table(as_curve(ring + origin), view.arm, height_mm)) for ring in rings_px]
    pieces = [ring if signed_area(ring) > 0 else ring[::-1] for ring in rings if _has_corners(ring)]
    return pieces, plain or not pieces


def _has_corners(ring: Points) -> bool:
    try:
        split_into_sides(ring)
    except NotAPiece:
        return False
    return True


def _kind_of(rings: Sequence[Points], plain: bool) -> PieceKind:
    sizes_mm = np.sqrt([signed_area(ring) for ring in rings])
    size_mm = float(np.percentile(sizes_mm, 50, method="lower"))
    typical = (ring for ring, own_mm in zip(rings, sizes_mm, strict=True) if abs(own_mm / size_mm - 1) < ALIKE)
    longest_mm = max(float(pdist(resample(ring, 64, closed=True)).max()) for ring in typical)
    return PieceKind(size_mm, max(_LARGEST_OVER_SEEN * longest_mm, _LARGEST_OVER_SIZE * size_mm), plain)


def _measure_thickness(ctx: ManipulationContext, rings: Sequence[Points]) -> float | None:
    """By touching the pieces with the empty cup, or without a switch by parallax. None if they cannot be measured."""
    calibrated_mm, by_touch = ctx.station.calibration.thickness_mm, ctx.station.rig.arm.sensing != "camera"
    heights_mm = [(_touched_mm if by_touch else _seen_mm)(ctx, ring) for ring in rings]
    usable = [mm for mm in heights_mm if _THICKNESS_RATIOS[0] < mm / calibrated_mm < _THICKNESS_RATIOS[1]]
    if not usable:
        return None
    measured_mm = float(np.median(usable))
    differs = abs(measured_mm - calibrated_mm) > (_TOUCH_ERROR_MM if by_touch else _PARALLAX_ERROR_MM)
    return measured_mm if differs else calibrated_mm


def _touched_mm(ctx: ManipulationContext, ring: Points) -> float:
    grip = grip_point(ring, ctx.station.rig.nozzle.cup_diameter_mm / 2)
    if grip is None or not ctx.nozzle.reaches(point := complex(*grip)):
        return 0.0
    height = ctx.nozzle.press(point, ctx.nozzle.nearest_turn_deg(point), 3) or 0.0
    ctx.nozzle.rise()
    return height * ctx.station.calibration.thickness_mm


def _seen_mm(ctx: ManipulationContext, ring: Points) -> float:
    if ctx.station.calibration.mount == "fixed":
        return 0.0
    localizer, centre = ctx.localizer, complex(*ring.mean(axis=0))
    view = localizer.look(centre)
    blob = next((each for each in localizer.blobs_round(view, centre) if each.shape), None)
    if blob is None or blob.shape is None:
        return 0.0
    found = refine_pose(view, blob.shape, Pose(blob.centre), localizer.height_mm())
    rise_mm, sd_mm = localizer.rise_by_parallax(blob.shape, found)
    return localizer.height_mm() + rise_mm if sd_mm < _PARALLAX_ERROR_MM else 0.0
