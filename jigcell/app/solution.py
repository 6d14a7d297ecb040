"""The result of `solve`, and its files: solution.json with its likely causes, assembled.png and annotated photos."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jigcell.app.box import Lid
from jigcell.config.files import write_atomically
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_curve, centroid, signed_area
from jigcell.lid import Place, lid_layouts
from jigcell.outputs import annotated_names
from jigcell.ownership import OutputFolder
from jigcell.solver import Slot, Solution, causes
from jigcell.solver.causes import Cause
from jigcell.vision.annotate import annotated, cut_out, preview
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import HARMLESS, Detection
from jigcell.vision.drawing import MAX_PICTURE_PX, Tile, draw_assembly, encoded
from jigcell.vision.piece import Piece

_MAX_NAMED = 4
"""Pieces or photos named in one sentence. More would not fit on two lines of a terminal."""


@dataclass(frozen=True, eq=False)
class Solved:
    detections: Detections
    pieces: Sequence[Piece]
    """The detected pieces, with the corners that matching settled on."""
    solution: Solution
    poses: Sequence[Mapping[int, Pose]]
    """For each layout, the pose that puts each of its pieces in its slot."""
    causes: Sequence[Cause]
    skipped: Sequence[str]
    timings_s: Mapping[str, float]
    lid: Lid | None = None
    lid_places: Sequence[Place] = ()
    """Empty if the lid was ignored."""

    def explanations(self) -> list[dict[str, str]]:
        return [_explain(cause, self.detections, len(self.solution.layouts)) for cause in self.causes]

    def places(self) -> dict[int, Slot]:
        return {
            placement.piece: Slot(puzzle, placement.row, placement.col)
            for puzzle, layout in enumerate(self.solution.layouts)
            for placement in layout.placements
        }

    def to_json(self) -> dict[str, Any]:
        """The content of solution.json."""
        solution, places = self.solution, self.places()
        pieces = []
        for number, detection in enumerate(self.detections.pieces):
            entry = {"id": number, **_spot(detection.image, detection.x, detection.y)}
            entry |= dict.fromkeys(("puzzle", "row", "col", "rotation_deg"))
            if (place := places.get(number)) is not None:
                turn = self.poses[place.puzzle][number].turn
                entry |= _place(place) | {"rotation_deg": _rotation_deg(detection, turn)}
            pieces.append(entry | {"confidence": round(float(solution.confidence[number]), 3)})
        content: dict[str, Any] = {
            "status": "complete" if solution.complete else "incomplete",
            "puzzles": [{"rows": int(layout.rows), "cols": int(layout.cols)} for layout in solution.layouts],
            "timings_s": {stage: round(seconds, 3) for stage, seconds in self.timings_s.items()},
            "pieces": pieces,
            "holes": [_place(place) for place in solution.holes],
            "doubtful": [_place(place) for place in solution.doubtful],
            "strays": [int(number) for number in solution.strays],
            "rejected": [
                _spot(photo.name, *centroid(reject.outline_px)) | {"reason": str(reject.reason)}
                for photo in self.detections.photos
                for reject in photo.rejects
                if reject.reason not in HARMLESS
            ],
            "repeated_photos": [{"image": copy, "same_as": first} for copy, first in self.detections.repeats],
        }
        if self.causes:
            content["causes"] = self.explanations()
        if self.lid:
            located = sum(len(layout.placements) for layout in lid_layouts(self.lid_places))
            content["lid"] = {"image": self.lid.path.name, "used": bool(self.lid_places), "located": located}
        if self.skipped:
            content["skipped"] = self.skipped
        return content


def _explain(cause: Cause, detections: Detections, puzzle_count: int) -> dict[str, str]:
    """The cause's entry in solution.json: its `kind`, and the `text` that the summary prints."""

    def named(pieces: Sequence[int]) -> str:
        return _some([f"piece {number} in {detections.pieces[number].image}" for number in pieces])

    match cause:
        case causes.RepeatedPieces(pairs):
            twins = _some([f"{named([first])} is {named([second])}" for first, second in pairs])
            kind = "repeated_pieces"
            text = f"the same pieces are in two photos ({twins}). Photograph each piece only once."
        case causes.MirroredPhotos(photos):
            names = _some([detections.photos[number].name for number in photos])
            kind = "mirrored_photo"
            text = (
                f"a photo is mirrored, compared with the rest ({names}). "
                "Flip it back, or turn its pieces over, so that all photos show the same face."
            )
        case causes.MirroredPieces(pieces):
            kind = "mirrored_piece"
            text = f"a piece is mirrored, as when it lies face down ({named(pieces)}). Turn it over."
        case causes.MissingLine(line):
            kind = "missing_row" if line.between_rows else "missing_column"
            text = _missing_line(cause, puzzle_count)
        case causes.ForeignPieces(pieces):
            kind = "foreign_piece"
            text = (
                f"a piece is from a different puzzle, or its outline was seen badly ({named(pieces)}). "
                "Check it in the photo."
            )
        case causes.FewPiecesFit():
            kind = "few_pieces_fit"
            text = "the pieces are from different puzzles, or their outlines are too poor to match. Check the photos."
    return {"kind": kind, "text": text}


def _missing_line(cause: causes.MissingLine, puzzle_count: int) -> str:
    line = cause.line
    noun = "row" if line.between_rows else "column"
    puzzle = f" of puzzle {line.puzzle}" if puzzle_count > 1 else ""
    if not cause.closed_up:
        return f"a {noun} is missing ({noun} {line.after + 1}{puzzle}). Look for pieces that are in no photo."
    return (
        f"a {noun} is missing, since {noun}s {line.after} and {line.after + 1}{puzzle} do not fit each other. "
        "Look for pieces that are in no photo. If there are none, the two parts are from different puzzles."
    )


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def _spot(image: str, x: float, y: float) -> dict[str, Any]:
    return {"image": image, "x": round(float(x), 1), "y": round(float(y), 1)}


def _place(place: Slot) -> dict[str, Any]:
    return {"puzzle": int(place.puzzle), "row": int(place.row), "col": int(place.col)}


def _rotation_deg(detection: Detection, turn: complex) -> float:
    """The clockwise turn from the photo as displayed, which differs from the rectified view if the camera tilts."""
    shown, level = as_curve(detection.outline_px), as_curve(detection.piece.outline)
    return round(math.degrees(cmath.phase(turn * ((shown - shown.mean()).conj() @ level))) % 360, 1) % 360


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
        seen = [detection.piece for detection in photo.detections]
        pieces = revised[first : first + len(seen)] if revised else seen
        if not revised or any((a.corners, a.kinds) != (b.corners, b.kinds) for a, b in zip(seen, pieces, strict=True)):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(encoded(annotated(photo, preview(photo), pieces, first), ".jpg"))
        first += len(seen)


def write_assembled(folder: Path, solved: Solved) -> None:
    placed, notes = _arranged(solved)
    places, doubtful = solved.places(), set(solved.solution.doubtful)
    max_px = 2.5 * MAX_PICTURE_PX / np.sqrt(len(placed))
    tiles: list[Tile] = []
    for photo in solved.detections.photos:
        picture = preview(photo)
        for number, detection in enumerate(photo.detections, len(tiles)):
            tile = cut_out(detection, picture, photo.preview_scale, placed[number], max_px)
            tiles.append(replace(tile, doubtful=places.get(number) in doubtful))
    write_atomically(folder / "assembled.png", encoded(draw_assembly(tiles, notes), ".png"))


def _arranged(solved: Solved) -> tuple[dict[int, Curve], list[tuple[complex, str]]]:
    """Where each outline lies in the picture: the puzzles side by side, other pieces below. Also the labels."""
    outlines = [as_curve(piece.outline) for piece in solved.pieces]
    size = float(np.median([np.sqrt(signed_area(piece.outline)) for piece in solved.pieces]))
    placed: dict[int, Curve] = {}
    notes: list[tuple[complex, str]] = []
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
