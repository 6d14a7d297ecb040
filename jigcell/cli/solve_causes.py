"""Puts the likely causes of an incomplete solution into words, with what to do about each."""

from collections.abc import Iterator, Sequence

from jigcell.matching import match
from jigcell.solver import causes, solve
from jigcell.vision.dataset import Detections

MAX_NAMED = 4
"""Pieces or photos named in one sentence. More would not fit on two lines of a terminal."""


def explain(cause: causes.Cause, detections: Detections, puzzle_count: int) -> dict[str, str]:
    """The cause's entry in solution.json: its `kind`, and the `text` that the summary prints."""
    sightings = detections.pieces

    def named(pieces: Sequence[int]) -> str:
        return _some([f"piece {number} in {sightings[number].image}" for number in pieces])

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


def warnings_before_assembly(detections: Detections) -> Iterator[str]:
    """Solves the puzzle, and says why the pieces will not make a whole one, if a cause shows."""
    matches = match([sighting.piece for sighting in detections.pieces], photos=detections.photo_numbers)
    solution = solve(matches)
    for cause in causes.likely_causes(matches, solution, detections.photo_numbers):
        text = explain(cause, detections, len(solution.layouts))["text"]
        yield f"These pieces may not make a whole puzzle. Likely cause: {text}"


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
    more = f", and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more
