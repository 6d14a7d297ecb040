"""The result of `solve`, and its files: solution.json with its likely causes, assembled.png and annotated photos."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from jigcell.app.advice import explain, overlap_note
from jigcell.app.arrangement import Block, LaidOut, arrange
from jigcell.app.box import Lid
from jigcell.config.files import write_atomically
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_curve, centroid
from jigcell.lid import Place, lid_layouts
from jigcell.outputs import annotated_names
from jigcell.ownership import OutputFolder
from jigcell.solver import Slot, Solution
from jigcell.solver.causes import Cause
from jigcell.solver.confidence import SURE
from jigcell.vision.annotate import annotated, cut_out, preview
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import HARMLESS, Detection
from jigcell.vision.drawing import MAX_PICTURE_PX, Tile, draw_assembly, encoded
from jigcell.vision.piece import Piece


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
    credible: Sequence[int] = ()
    """The layouts that are drawn as they are. Of the others, only the sure groups are drawn joined."""
    islands: Sequence[LaidOut] = ()

    @cached_property
    def explanations(self) -> list[dict[str, Any]]:
        """The `causes` of solution.json."""
        notes = [overlap_note(self.detections)] if self.detections.merged else []
        return notes + [explain(cause, self.detections, len(self.solution.layouts)) for cause in self.causes]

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
        if self.lid:
            located = sum(len(layout.placements) for layout in lid_layouts(self.lid_places))
            content["lid"] = {"image": self.lid.path.name, "used": bool(self.lid_places), "located": located}
        ids = {detection: number for number, detection in enumerate(self.detections.pieces)}
        optional = {
            "islands": [self._island(island) for island in self.islands],
            "repeated_pieces": [
                _spot(view.dropped.image, view.dropped.x, view.dropped.y) | {"same_as": ids[view.kept]}
                for view in self.detections.merged
            ],
            "causes": self.explanations,
            "skipped": self.skipped,
        }
        return content | {key: entries for key, entries in optional.items() if entries}

    def _island(self, island: LaidOut) -> dict[str, Any]:
        seen = self.detections.pieces
        pieces = [
            {"id": int(p.piece), "row": int(p.row), "col": int(p.col)}
            | {"rotation_deg": _rotation_deg(seen[p.piece], island.poses[p.piece].turn)}
            for p in island.layout.placements
        ]
        return {"rows": int(island.layout.rows), "cols": int(island.layout.cols), "pieces": pieces}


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
    detections, solution = solved.detections, solved.solution
    tiles: list[Tile] = []
    arranged = Block()
    if solved.pieces:
        puzzles = [LaidOut(solution.layouts[puzzle], solved.poses[puzzle]) for puzzle in solved.credible]
        doubtful = {
            p.piece for puzzle in puzzles for p in puzzle.layout.placements if solution.confidence[p.piece] < SURE
        }
        images = [detection.image for detection in detections.pieces]
        arranged = arrange(solved.pieces, images, puzzles, solved.islands, doubtful)
        max_px = 2.5 * MAX_PICTURE_PX / np.sqrt(len(solved.pieces))
        for photo in detections.photos:
            picture = preview(photo)
            for number, detection in enumerate(photo.detections, len(tiles)):
                tile = cut_out(detection, picture, photo.preview_scale, arranged.rings[number], max_px)
                tiles.append(replace(tile, doubtful=number in doubtful))
    write_atomically(folder / "assembled.png", encoded(draw_assembly(tiles, arranged.notes), ".png"))
