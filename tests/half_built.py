"""Rendered photos of a puzzle that is partly built, and of its loose pieces, with the truth."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from scipy.ndimage import label
from scipy.spatial.transform import Rotation

from jigcell.geometry.curves import as_curve, as_points, centroid
from jigcell.sim.photo import USUAL_CONDITIONS, LyingPiece, render
from tests.scenes import save

SHAPES = ("frame", "ragged", "staircase", "top rows", "few holes", "islands")
THICKNESS = 0.08
"""Of the card, in piece sizes. A tilted camera sees that much more of the near walls."""
PLAY = 0.003
"""The standard deviation of a built piece's position, in piece sizes."""


class Seen(NamedTuple):
    """Where a piece's centre is, and where the piece belongs. Photo 0 shows the built part."""

    photo: int
    x: float
    y: float
    row: int
    col: int
    built: bool


@dataclass
class HalfBuilt:
    images: list
    """The built part, then the loose pieces."""
    truth: list

    def save(self, folder):
        """Write built.jpg, loose-1.jpg and so on, and return their paths in the photos' order."""
        names = ["built.jpg", *(f"loose-{number}.jpg" for number in range(1, len(self.images)))]
        return [save(folder / name, image) for name, image in zip(names, self.images, strict=True)]

    def nearest(self, photo, x, y):
        return nearest(self.truth, photo, x, y)


def nearest(truth, photo, x, y):
    return min((seen for seen in truth if seen.photo == photo), key=lambda seen: np.hypot(seen.x - x, seen.y - y))


def is_read_exactly(found, truth):
    """Whether each built piece is one cell, and lies in its section as it does in the puzzle.

    `found` pairs each detection with the nearest piece of the truth.
    """
    cells = [(detection.piece.built, seen) for detection, seen in found if detection.piece.built]
    if sorted(seen for _, seen in cells) != sorted(seen for seen in truth if seen.built):
        return False
    for section in {cell.section for cell, _ in cells}:
        read, true = np.array([(_place(cell), _place(seen)) for cell, seen in cells if cell.section == section]).T
        if not any(len(set(read * 1j**turn - true)) == 1 for turn in range(4)):
            return False
    return True


def in_right_gaps(solution, found):
    """How many loose pieces lie as they should from the nearest built piece, in a layout or an island."""
    right = set()
    for layout in (*solution.layouts, *solution.islands):
        cells = [p for p in layout.placements if found[p.piece][0].piece.built]
        for loose in set(layout.placements) - set(cells) if cells else ():
            true = _place(found[loose.piece][1])
            first, *others = sorted(cells, key=lambda cell: abs(_place(found[cell.piece][1]) - true))
            origin = _place(found[first.piece][1])
            # Two built pieces side by side show how the layout is turned.
            steps = [(_place(found[p.piece][1]) - origin, _place(p) - _place(first)) for p in others]
            turn = next((step / laid for step, laid in steps if abs(step) == abs(laid) == 1), 0)
            if (_place(loose) - _place(first)) * turn == true - origin and not found[loose.piece][1].built:
                right.add(true)
    return len(right)


def _place(at):
    return complex(at.col, at.row)


def built_places(shape, rows, cols, rng):
    """The (row, col) of each built piece, for one of SHAPES."""
    row, col = np.indices((rows, cols))
    built = frame = (row % (rows - 1) == 0) | (col % (cols - 1) == 0)
    if shape == "ragged":
        for _ in range((rows - 2) * (cols - 2) * 2 // 5):
            beside = sum(np.roll(built, step, axis) for step in (1, -1) for axis in (0, 1)) * ~built
            odds = beside.ravel() ** 2.0 / (1 + row + col).ravel() ** 2
            built.flat[rng.choice(built.size, p=odds / odds.sum())] = True
    elif shape == "staircase":
        built = (row + 0.5) / rows + (col + 0.5) / cols < 1
    elif shape == "top rows":
        built = row < max(1, round(rows * rng.uniform(0.2, 0.5)))
    elif shape == "few holes":
        apart = np.flatnonzero(~frame & ((row + col) % 2 == 0))
        built = np.ones_like(frame)
        built.flat[rng.choice(apart, min(len(apart), 2 + rows * cols // 100), replace=False)] = False
    elif shape == "islands":
        built = np.zeros_like(frame)
        for rows_of, cols_of in ((np.s_[:], np.s_[: cols // 3]), (np.s_[: rows // 2], np.s_[cols // 3 + 1 : -1])):
            built[rows_of, cols_of] = True
        built[rows // 2 + 1 :, cols // 2 + 1 :] = True
        built[-1, : cols // 3] = False
        rim = built & ~(np.roll(built, 1, 0) & np.roll(built, -1, 0) & np.roll(built, 1, 1) & np.roll(built, -1, 1))
        built &= ~(rim & (rng.random(built.shape) < 0.2))
        parts = label(built)[0]
        built &= np.bincount(parts.ravel())[parts] > 1
    return {(int(r), int(c)) for r, c in np.argwhere(built)}


def half_built(
    cut,
    picture,
    places,
    rng,
    piece_px=110.0,
    built_px=90.0,
    turn_deg=0.0,
    tilt_deg=0.0,
    margin=0.7,
    beside=0,
    loose_share=1.0,
    per_photo=48,
    conditions=USUAL_CONDITIONS,
):
    """Photograph the pieces at `places` as they lie built, and `loose_share` of the others loose.

    `piece_px` and `built_px` are a piece's size in the two kinds of photo, and `margin` is the bare surface round the
    built part, in pieces. Up to `beside` loose pieces lie in the built part's photo, wherever its gaps have room.
    """
    loose = [(piece.row, piece.col) for piece in cut.pieces if (piece.row, piece.col) not in places]
    loose = [loose[k] for k in rng.permutation(len(loose))[: round(loose_share * len(loose))]]
    size_mm = np.sqrt(np.prod(cut.size_mm) / len(cut.pieces))
    origin = np.vstack([piece.outline_mm for piece in cut.pieces]).min(axis=0)
    homes = {(p.row, p.col): as_curve(p.outline_mm - origin) / size_mm for p in cut.pieces}
    poses = section_poses(homes, places, rng)
    poses |= _in_gaps(homes, poses, loose[:beside], rng)
    lying = {at: turn * homes[at] + shift for at, (turn, shift) in poses.items()}
    camera, shape, lean = camera_over(np.concatenate(list(lying.values())), built_px, turn_deg, tilt_deg, margin, rng)

    def printed_at(px):
        return cv2.resize(picture, [round(mm / size_mm * px) for mm in cut.size_mm], interpolation=cv2.INTER_AREA)

    printed, seen = printed_at(built_px), np.zeros((*shape, 3), np.uint8)
    rings = {at: as_curve(cv2.perspectiveTransform(as_points(ring)[None], camera)[0]) for at, ring in lying.items()}
    for at, (turn, shift) in poses.items():
        a = turn / built_px
        _print_on(
            seen, rings[at], printed, camera @ [[a.real, -a.imag, shift.real], [a.imag, a.real, shift.imag], [0, 0, 1]]
        )
    tilted = replace(conditions, lean=conditions.lean + lean)
    images = [render([LyingPiece(ring, (1, 0j)) for ring in rings.values()], seen, shape, built_px, tilted, rng)[0]]
    truth = [Seen(0, *centroid(as_points(ring)).tolist(), *at, at in places) for at, ring in rings.items()]

    rest, printed = [at for at in loose if at not in poses], printed_at(piece_px)
    for batch in (rest[start : start + per_photo] for start in range(0, len(rest), per_photo)):
        image, centres = _loose_photo([homes[at] for at in batch], printed, piece_px, conditions, rng)
        truth += [Seen(len(images), z.real, z.imag, *at, False) for at, z in zip(batch, centres, strict=True)]
        images.append(image)
    return HalfBuilt(images, truth)


def _loose_photo(homes, printed, piece_px, conditions, rng):
    """A photo of these pieces, turned and in loose rows as `photograph` lays a whole cut out, and their centres."""
    rings = [piece_px * (home - complex(*centroid(as_points(home)))) for home in homes]
    pitch_px, across = 2 * np.abs(np.concatenate(rings)).max() + 0.1 * piece_px, int(np.ceil(np.sqrt(1.3 * len(rings))))
    centres = [pitch_px * complex(k % across + 0.7, k // across + 0.7) for k in range(len(rings))]
    lying = []
    for home, ring, centre in zip(homes, rings, centres, strict=True):
        turn = np.exp(2j * np.pi * rng.random())
        lying.append(LyingPiece(ring * turn + centre, (1 / turn, piece_px * home[0] - ring[0] - centre / turn)))
    shape = round((-(-len(rings) // across) + 0.4) * pitch_px), round((across + 0.4) * pitch_px)
    return render(lying, printed, shape, piece_px, conditions, rng)[0], centres


def section_poses(homes, places, rng):
    """Each built piece's turn and shift. Separate sections are moved apart, and each is turned its own way."""
    grid = np.zeros(np.max(list(places), axis=0) + 1, bool)
    grid[tuple(np.transpose(sorted(places)))] = True
    parts, count = label(grid)
    poses, right = {}, 0.0
    for part in range(1, count + 1):
        members = [at for at in sorted(places) if parts[at] == part]
        turn = np.exp(2j * np.pi * rng.random()) if count > 1 else 1 + 0j
        points = turn * np.concatenate([homes[at] for at in members])
        shift = complex(right - points.real.min(), -points.imag.mean())
        poses |= {at: (turn, shift + PLAY * complex(*rng.normal(size=2))) for at in members}
        right += np.ptp(points.real) + 0.5
    return poses


def _in_gaps(homes, built, loose, rng):
    taken = shapely.union_all(
        [shapely.MultiPoint(as_points(t * homes[at] + s)).convex_hull for at, (t, s) in built.items()]
    )
    low, high = np.reshape(taken.bounds, (2, 2))
    poses = {}
    for at in loose:
        for _ in range(100):
            turn = np.exp(2j * np.pi * rng.random())
            shift = complex(*rng.uniform(low, high)) - turn * homes[at].mean()
            hull = shapely.MultiPoint(as_points(turn * homes[at] + shift)).convex_hull
            if taken.distance(hull) > 0.15:
                poses[at], taken = (turn, shift), taken.union(hull)
                break
    return poses


def camera_over(points, piece_px, turn_deg, tilt_deg, margin, rng):
    """The homography from the table to a phone's photo of these points, the photo's shape, and the walls' lean."""
    centre = complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2
    distance = rng.uniform(1.2, 2.2) * (np.abs(points - centre).max() + margin)
    towards = np.exp(2j * np.pi * rng.random())
    tilt = Rotation.from_rotvec(np.radians(tilt_deg) * np.array([towards.imag, -towards.real, 0]))
    axes = (tilt * Rotation.from_euler("z", turn_deg, degrees=True)).as_matrix()
    camera = np.diag([piece_px * distance] * 2 + [1]) @ np.column_stack([axes[:, :2], [0, 0, distance]])
    camera = camera @ [[1, 0, -centre.real], [0, 1, -centre.imag], [0, 0, 1]]
    half = np.abs(cv2.perspectiveTransform(as_points(points)[None], camera)[0]).max(axis=0) + margin * piece_px
    camera = np.array([[1, 0, half[0]], [0, 1, half[1]], [0, 0, 1]]) @ camera
    return camera, (round(2 * half[1]), round(2 * half[0])), THICKNESS * complex(*axes[:2, 2])


def _print_on(image, ring, printed, homography):
    """Warp the picture onto one piece of the image, and a little beyond it."""
    left, top, width, height = cv2.boundingRect(as_points(ring).astype(np.float32))
    left, top = max(left - 3, 0), max(top - 3, 0)
    window = image[top : top + height + 6, left : left + width + 6]
    if window.size:
        shifted = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ homography
        part = cv2.warpPerspective(printed, shifted, window.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
        mask = cv2.fillPoly(np.zeros(window.shape[:2], np.uint8), [(as_points(ring) - (left, top)).astype(np.int32)], 1)
        cv2.copyTo(part, cv2.dilate(mask, np.ones((5, 5), np.uint8)), window)
