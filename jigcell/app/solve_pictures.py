"""The pictures that `solve` writes: assembled.png, and an annotated copy of each photo."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jigcell.app.solve_report import Solved
from jigcell.config.files import write_atomically
from jigcell.geometry.curves import Curve, as_curve, signed_area
from jigcell.outputs import annotated_names
from jigcell.ownership import OutputFolder
from jigcell.vision.annotate import annotated, cut_out, preview
from jigcell.vision.dataset import Detections
from jigcell.vision.drawing import LARGEST_PX, Tile, draw_assembly, encoded
from jigcell.vision.piece import Piece

Note = tuple[complex, str]


def annotated_paths(detections: Detections, results: OutputFolder) -> list[str]:
    """Where each photo's annotated copy goes in the folder. A name that a user's file has is not used."""
    taken: set[str] = set()
    paths = []
    for photo in detections.photos:
        free = (name for name in annotated_names(photo.name) if name.casefold() not in taken)
        paths.append(next(name for name in free if results.may_write(name)))
        taken.add(paths[-1].casefold())
    return paths


def write_annotated(paths: Sequence[Path], detections: Detections, revised: Sequence[Piece] = ()) -> None:
    """Given the `revised` pieces, redraw only the photos in which matching changed a corner or a side's kind."""
    first = 0
    for photo, path in zip(detections.photos, paths, strict=True):
        seen = [detection.piece for detection in photo.sightings]
        pieces = revised[first : first + len(seen)] if revised else seen
        if not revised or any((a.corners, a.kinds) != (b.corners, b.kinds) for a, b in zip(seen, pieces, strict=True)):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(encoded(annotated(photo, preview(photo), pieces, first), ".jpg"))
        first += len(seen)


def write_assembled(folder: Path, solved: Solved) -> None:
    placed, notes = _arranged(solved)
    places, doubtful = solved.places(), set(solved.solution.doubtful)
    max_px = 2.5 * LARGEST_PX / np.sqrt(len(placed))
    tiles: list[Tile] = []
    for photo in solved.detections.photos:
        picture = preview(photo)
        for number, detection in enumerate(photo.sightings, len(tiles)):
            tile = cut_out(detection, picture, photo.preview_scale, placed[number], max_px)
            tiles.append(replace(tile, doubtful=places.get(number) in doubtful))
    write_atomically(folder / "assembled.png", encoded(draw_assembly(tiles, notes), ".png"))


def _arranged(solved: Solved) -> tuple[dict[int, Curve], list[Note]]:
    """Where each outline lies in the picture: the puzzles side by side, and the other pieces in rows below."""
    outlines = [as_curve(piece.outline) for piece in solved.pieces]
    size = float(np.median([np.sqrt(signed_area(piece.outline)) for piece in solved.pieces]))
    placed: dict[int, Curve] = {}
    notes: list[Note] = []
    left = top = 0.0
    for puzzle, poses in enumerate(solved.poses):
        rings = {number: pose(outlines[number]) for number, pose in poses.items()}
        holes = _hole_centres(solved, puzzle, rings)
        points = np.concatenate([*rings.values(), holes - (0.5 + 0.5j) * size, holes + (0.5 + 0.5j) * size])
        shift = complex(left - points.real.min(), -points.imag.min())
        placed |= {number: ring + shift for number, ring in rings.items()}
        notes += [(centre + shift, "missing") for centre in holes]
        left += np.ptp(points.real) + size
        top = max(top, np.ptp(points.imag) + size / 2)
    loose = [number for number in range(len(outlines)) if number not in placed]
    pitch = 1.9 * size
    across = max(int(left / pitch), int(np.ceil(1.2 * np.sqrt(len(loose)))))
    for index, number in enumerate(loose):
        centre = complex(index % across + 0.5, index // across + 0.5) * pitch + 1j * top
        placed[number] = outlines[number] - outlines[number].mean() + centre
        notes.append((centre, str(number)))
    return placed, notes


def _hole_centres(solved: Solved, puzzle: int, rings: dict[int, Curve]) -> Curve:
    """Fit an affine grid to the centres of the placed pieces, and return the centres of its empty slots."""
    placements = solved.solution.layouts[puzzle].placements
    slots = [(1, placement.row, placement.col) for placement in placements]
    centres = [rings[p.piece][list(solved.pieces[p.piece].corners)].mean() for p in placements]
    holes = [(1, hole.row, hole.col) for hole in solved.solution.holes if hole.puzzle == puzzle]
    grid = np.linalg.lstsq(np.array(slots, np.float64), np.array(centres))[0]
    return np.asarray(np.reshape(holes, (-1, 3)) @ grid, np.complex128)
