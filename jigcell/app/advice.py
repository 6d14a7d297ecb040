"""Puts the likely causes of an incomplete result into words, each with what to do about it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jigcell.matching import Matches
from jigcell.options import BoxHints
from jigcell.solver import Solution, causes
from jigcell.solver.causes import Cause
from jigcell.solver.missing_lines import MissingLine
from jigcell.vision.dataset import Detections
from jigcell.vision.left_out import lost_pieces, mostly_cornerless, mostly_tiles
from jigcell.vision.likeness import MIN_DETAIL, faces_in
from jigcell.vision.visibility import CARDS, best_card, contrast, is_spoiled

OVERLAP = "overlapping_photos"
"""The one kind that reports a fault which has been mended."""
WRONG_CUTS = frozenset[Cause]({causes.NoGrid(), causes.NoTabs()})
"""With these, whatever seems to fit does so by chance."""
_MAX_NAMED = 4
"""Pieces or photos named in one sentence. More would not fit on two lines of a terminal."""
_MAX_GREY_CHROMA = 1.0
"""In CIELAB units. Even a grey subject exceeds it somewhere in a colour photo."""
ADD_PHOTO = "Add the new photo to the others and solve again"
_FIXED_TEXTS: dict[Cause, tuple[str, str]] = {
    causes.PartOfPuzzle(): (
        "part_of_puzzle",
        "this is part of a larger puzzle, since its border does not close. Add photos of the other pieces. "
        "With --pieces, jigcell says how many are missing.",
    ),
    causes.NoGrid(): (
        "no_grid",
        "the cut is not a grid: most pieces do not have four corners. jigcell solves only puzzles cut in rows and "
        "columns. If this is one, check the outlines in annotated/, and use a surface of another colour.",
    ),
    causes.NoTabs(): (
        "no_tabs",
        "the pieces have no tabs. jigcell matches tabs to blanks, and cannot tell straight or wavy sides apart, "
        "so other photos will not help.",
    ),
    causes.FewPiecesFit(): (
        "few_pieces_fit",
        "few pieces fit, and the corner and border pieces are not those of one whole puzzle. "
        "Check that the photos show all of one puzzle, and no other.",
    ),
}


def cut_fault(detections: Detections) -> Cause | None:
    """Why most of what the photos show was not taken for pieces, if the way that it is cut is the reason."""
    return causes.NoTabs() if mostly_tiles(detections) else causes.NoGrid() if mostly_cornerless(detections) else None


def diagnose(detections: Detections, matches: Matches, solution: Solution, hints: BoxHints) -> list[Cause]:
    if solution.complete:
        return []
    if fault := cut_fault(detections):
        return [fault]
    faults = causes.PhotoFaults(frozenset(_spoiled(detections)), sum(lost_pieces(detections).values()))
    return causes.likely_causes(matches, solution, detections.photo_numbers, hints, faults)


def overruled_hints(solution: Solution, hints: BoxHints) -> str | None:
    """A notice, if a complete solution is clearly not the puzzle that the box describes."""
    if not solution.complete:
        return None
    sizes, wrong = [sorted((layout.rows, layout.cols)) for layout in solution.layouts], []
    if hints.size and sorted(hints.size) not in sizes:
        wrong.append(f"size ({hints.size[0]} x {hints.size[1]})")
    counts = [len(solution.confidence), *(rows * cols for rows, cols in sizes)]
    if hints.pieces and all(abs(count - hints.pieces) > causes.MAX_MISSING_SHARE * hints.pieces for count in counts):
        wrong.append(f"count ({hints.pieces})")
    return (
        f"Ignored the given {' and '.join(wrong)}: the pieces make a whole puzzle of another size." if wrong else None
    )


def _spoiled(detections: Detections) -> list[int]:
    seen = [(detection.piece, photo.surface_lab) for photo in detections.photos for detection in photo.detections]
    return [number for number, (piece, surface) in enumerate(seen) if is_spoiled(piece, surface)]


def overlap_note(detections: Detections) -> dict[str, Any]:
    count = len({view.kept for view in detections.merged})
    names = sorted({each.image for view in detections.merged for each in (view.dropped, view.kept)})
    pieces = "1 piece is" if count == 1 else f"{count} pieces are"
    return _entry(OVERLAP, f"{pieces} in more than one photo ({_some(names)}). The best view of each was used.")


def explain(cause: Cause, detections: Detections, puzzle_count: int) -> dict[str, Any]:
    """The cause's entry in solution.json: its `kind`, the `text` that the summary prints, and any particulars."""
    match cause:
        case causes.RepeatedPieces(pairs):
            twins = _some([" is ".join(_named([piece], detections) for piece in pair) for pair in pairs])
            return _entry(
                "repeated_pieces",
                f"the same pieces seem to be in two photos ({twins}), but their print does not prove it. "
                "Photograph each piece only once.",
            )
        case causes.MirroredPhotos(photos):
            names = _some([detections.photos[number].name for number in photos])
            return _entry(
                "mirrored_photo",
                f"a photo is mirrored, compared with the rest ({names}). "
                "Flip it back, or turn its pieces over, so that all photos show the same face.",
            )
        case causes.MirroredPieces(pieces):
            text = f"a piece is mirrored, as when it lies face down ({_named(pieces, detections)}). Turn it over."
            return _entry("mirrored_piece", text, pieces=list(pieces))
        case MissingLine(line):
            return _entry("missing_row" if line.between_rows else "missing_column", _missing_line(cause, puzzle_count))
        case causes.ForeignPieces(pieces):
            return _entry(
                "foreign_piece",
                "a piece is from a different puzzle, is in two photos, or its outline was seen badly "
                f"({_named(pieces, detections)}). Check it in the photo.",
                pieces=list(pieces),
            )
        case causes.PartOfPuzzle(int(missing)):
            text = f"this is part of a larger puzzle: about {missing} pieces are missing. Add photos of them."
            return _entry("part_of_puzzle", text, missing=missing)
        case causes.PoorOutlines():
            return _poor_outlines(cause, detections)
        case causes.SpoiledPieces(pieces):
            return _photograph_again(pieces, detections)
        case causes.LostPieces():
            return _left_out(detections)
    return _entry(*_FIXED_TEXTS[cause])


def _entry(kind: str, text: str, **particulars: Any) -> dict[str, Any]:
    return {"kind": kind, "text": text} | {key: value for key, value in particulars.items() if value is not None}


def _missing_line(cause: MissingLine, puzzle_count: int) -> str:
    line = cause.line
    noun = "row" if line.between_rows else "column"
    puzzle = f" of puzzle {line.puzzle}" if puzzle_count > 1 else ""
    if not cause.closed_up:
        beyond = ", and perhaps more of a larger puzzle beyond it" if cause.at_border else ""
        return f"a {noun} is missing ({noun} {line.after + 1}{puzzle}){beyond}. Look for pieces that are in no photo."
    return (
        f"a {noun} is missing, since {noun}s {line.after} and {line.after + 1}{puzzle} do not fit each other. "
        "Look for pieces that are in no photo. If there are none, the two parts are from different puzzles."
    )


def _poor_outlines(cause: causes.PoorOutlines, detections: Detections) -> dict[str, Any]:
    card = _card(_spoiled(detections) or range(len(detections.pieces)), detections)
    whole = "the box seems to be one whole puzzle, but " if cause.box_seems_whole else ""
    return _entry(
        "poor_outlines",
        f"{whole}the outlines are too poor, or too much alike, to match. Photograph the pieces again"
        f"{f' on {card} card' if card else ''}, from straight above and in soft light, "
        f"and solve from the new photos alone.{_colour_tip(detections)}",
        card=card,
    )


def _photograph_again(pieces: Sequence[int], detections: Detections) -> dict[str, Any]:
    seen, photo_of = detections.pieces, detections.photo_numbers
    photos = [detections.photos[number] for number in sorted({photo_of[piece] for piece in pieces})]
    faces = {d: face for photo in photos for d, face in zip(photo.detections, faces_in(photo), strict=True)}
    # A plain piece in an added photo would count twice, so plain ones wait until they are all that is left.
    printed = [piece for piece in pieces if faces[seen[piece]].detail() > MIN_DETAIL]
    pieces = printed or pieces
    card, one = _card(pieces, detections), len(pieces) == 1
    surface = f"on {card} card" if card else "on a surface of another colour"
    if not printed:
        remedy = (
            f"Plain faces are not recognised in a second photo, so replace {_some([photo.name for photo in photos])} "
            f"with new photos of the same pieces {surface}."
        )
    else:
        remedy = f"Photograph {'it' if one else 'them'} again {surface}. {ADD_PHOTO}: the better view is used."
    edges = "the edge of 1 piece was" if one else f"the edges of {len(pieces)} pieces were"
    text = f"{edges} seen badly ({_named(pieces, detections)}). {remedy}{_colour_tip(detections)}"
    return _entry("photograph_again", text, pieces=list(pieces), card=card)


def _left_out(detections: Detections) -> dict[str, Any]:
    lost = lost_pieces(detections)
    where = _some([f"{count} in {detections.photos[photo].name}" for photo, count in lost.items()])
    pieces = [piece for piece, photo in enumerate(detections.photo_numbers) if photo in lost]
    card = _card(pieces or range(len(detections.pieces)), detections)
    return _entry(
        "pieces_left_out",
        f"things that may be the missing pieces were left out ({where}), and are ringed in orange in annotated/. "
        f"Photograph them again, apart and wholly in view{f', on {card} card' if card else ''}. {ADD_PHOTO}."
        f"{_colour_tip(detections)}",
        card=card,
    )


def _card(pieces: Sequence[int], detections: Detections) -> str | None:
    """The colour of card to photograph these pieces on. None for masks, which have no colours."""
    seen, photo_of = detections.pieces, detections.photo_numbers
    colours = [edge[::4] for number in pieces if (edge := seen[number].piece.colours) is not None]
    surfaces = [surface for number in pieces if (surface := detections.photos[photo_of[number]].surface_lab)]
    if not colours:
        return None
    edges = np.concatenate(colours)
    if _is_greyscale(detections):  # Coloured card would come out as one more grey.
        return max(("black", "white"), key=lambda name: float(np.percentile(contrast(edges, CARDS[name]), 10)))
    return best_card(edges, surfaces)


def _is_greyscale(detections: Detections) -> bool:
    colours = [seen.piece.colours for seen in detections.pieces if seen.piece.colours is not None]
    colours += [np.array([photo.surface_lab], np.float32) for photo in detections.photos if photo.surface_lab]
    return bool(colours) and all(np.abs(each[:, 1:]).max() < _MAX_GREY_CHROMA for each in colours)


def _colour_tip(detections: Detections) -> str:
    return " These photos are greyscale, and colour ones show edges better." if _is_greyscale(detections) else ""


def _named(pieces: Sequence[int], detections: Detections) -> str:
    seen = detections.pieces
    return _some([f"piece {number} in {seen[number].image}" for number in pieces])


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more
