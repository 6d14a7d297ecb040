"""A photo of a partly built puzzle is read as cells, and the loose pieces are put in its gaps."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely

from jigcell.events import PieceFound
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_curve, centroid, signed_area
from jigcell.lid import PieceImage, lid_layouts, places_on_lid, with_lid
from jigcell.matching import built_joins, match, relearn
from jigcell.matching.refit import for_poor_outlines, refit
from jigcell.perception import PieceModel
from jigcell.sim.cut import cut_puzzle, load_cut
from jigcell.sim.photo import USUAL_CONDITIONS, LyingPiece, render
from jigcell.sim.picture import generate_picture
from jigcell.solver import Layout, Placement, Verdict, solve
from jigcell.solver.costs import JoinVerdict
from jigcell.solver.layout import joins_of
from jigcell.vision.built import detect_built
from jigcell.vision.detect import Reason, detect_pieces
from jigcell.vision.piece import SideKind
from tests.half_built import built_places, half_built, in_right_gaps, is_read_exactly
from tests.scenes import save


def puzzle_of(shape, seed=1, size=(4, 5), cut=None, **options):
    rng = np.random.default_rng(seed)
    cut = cut or cut_puzzle(*size, rng)
    picture = generate_picture(rng, 80 * cut.rows, 80 * cut.cols, 80)
    places = built_places(shape, cut.rows, cut.cols, rng) if isinstance(shape, str) else shape
    return half_built(cut, picture, places, rng, **{"built_px": 70, "piece_px": 90} | options), picture


def read(puzzle, folder, image=None):
    photo = detect_built(save(folder / "built.jpg", puzzle.images[0] if image is None else image), "built.jpg")
    return photo, [(d, puzzle.nearest(0, d.x, d.y)) for d in photo.detections]


def with_loose(puzzle, folder):
    found = read(puzzle, folder)[1]
    for number, path in enumerate(puzzle.save(folder)[1:], 1):
        found += [(d, puzzle.nearest(number, d.x, d.y)) for d in detect_pieces(path, path.name).detections]
    return found


def matched(found):
    return match([detection.piece for detection, _ in found], photos=[seen.photo for _, seen in found])


def is_rigid(matches, solution):
    laid = {join for layout in (*solution.layouts, *solution.islands) for join in joins_of(layout.placements)}
    return laid.issuperset(built_joins(matches.pieces))


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    """A 4x6 whose frame is built, seen tilted and at half the scale of its eight loose pieces."""
    puzzle, picture = puzzle_of("frame", size=(4, 6), built_px=55, piece_px=110, turn_deg=110, tilt_deg=15)
    found = with_loose(puzzle, tmp_path_factory.mktemp("frame"))
    return puzzle, picture, found, matched(found)


def test_a_puzzle_with_a_few_holes_is_read_exactly(tmp_path):
    puzzle, _ = puzzle_of("few holes", seed=2, turn_deg=25, tilt_deg=12, margin=0.3, loose_share=0)
    photo, found = read(puzzle, tmp_path)
    assert is_read_exactly(found, puzzle.truth)
    assert not photo.rejects
    # The photo is turned by under 45 degrees, so the rows and columns are the puzzle's own.
    assert all(d.piece.built == (0, seen.row, seen.col) for d, seen in found)
    assert all(shapely.Polygon(d.piece.outline).is_valid and signed_area(d.piece.outline) > 0 for d, _ in found)


def test_a_loose_piece_inside_the_frame_is_an_ordinary_detection(tmp_path):
    puzzle, _ = puzzle_of("frame", size=(5, 5), beside=1, loose_share=0.1)
    found = read(puzzle, tmp_path)[1]
    assert is_read_exactly(found, puzzle.truth)
    assert [seen.built for d, seen in found if not d.piece.built] == [False]


def test_a_loose_piece_that_touches_a_section_is_no_cell_of_it(tmp_path):
    rng, cut = np.random.default_rng(3), cut_puzzle(3, 4, np.random.default_rng(3), 80)
    rings = [as_curve(piece.outline_mm) + 50 + 180j for piece in cut.pieces]
    loose = (rings[9] - rings[9].mean()) * np.exp(0.5j) + 200
    loose += 1j * (180 - loose.imag.max())
    lying = [LyingPiece(ring, (1, 0j)) for ring in (*rings[:8], loose)]
    image = render(lying, generate_picture(rng, 420, 440, 80, sky_share=0), (420, 440), 80, USUAL_CONDITIONS, rng)[0]
    cells = [d.piece.built for d in detect_built(save(tmp_path / "built.jpg", image), "built.jpg").detections]
    assert cells == [(0, *divmod(k, 4)) for k in range(8)] + [None]


def test_a_real_uneven_cut_is_read_exactly(data, tmp_path):
    places = {(row, col) for row in range(4) for col in range(5 - row)}
    puzzle, _ = puzzle_of(places, cut=load_cut(data / "cuts/backs-49b.json"), tilt_deg=10, loose_share=0)
    assert is_read_exactly(read(puzzle, tmp_path)[1], puzzle.truth)


def test_a_section_without_visible_seams_on_a_mat_on_a_table_is_found(tmp_path):
    puzzle, _ = puzzle_of("staircase", loose_share=0, conditions=replace(USUAL_CONDITIONS, seam=0.0))
    image = cv2.copyMakeBorder(puzzle.images[0], 0, 60, 0, 60, cv2.BORDER_CONSTANT, value=(40, 70, 120))
    image[:12] = image[:, :12] = image[-1, -1]
    assert is_read_exactly(read(puzzle, tmp_path, image)[1], puzzle.truth)


def test_a_section_that_the_frame_cuts_off_is_rejected(tmp_path):
    puzzle, _ = puzzle_of("staircase", loose_share=0)
    photo, _ = read(puzzle, tmp_path, puzzle.images[0][:, 80:])
    assert not photo.detections
    assert [reject.reason for reject in photo.rejects] == [Reason.CUT_OFF]


def test_loose_pieces_a_picture_and_an_empty_table_are_no_sections(tmp_path):
    puzzle, picture = puzzle_of("frame", size=(3, 4))
    assert [d.piece.built for d in read(puzzle, tmp_path, puzzle.images[1])[0].detections] == [None] * 2
    lid = cv2.copyMakeBorder(picture, 60, 60, 60, 60, cv2.BORDER_CONSTANT, value=(170, 180, 150))
    for image in (lid[::2, ::2], np.full((90, 120, 3), 120, np.uint8), np.zeros((3, 3), np.uint8)):
        assert not any(d.piece.built for d in read(puzzle, tmp_path, image)[0].detections)


def test_loose_pieces_go_in_the_frame_at_its_scale(frame):
    puzzle, _, found, matches = frame
    assert is_read_exactly(found, puzzle.truth)
    solution = solve(matches)
    assert solution.complete
    assert in_right_gaps(solution, found) == 8
    assert matches.scales[0] / matches.scales[-1] == pytest.approx(2, rel=0.05)


def test_a_made_up_side_joins_only_its_mate(frame):
    matches = frame[3]
    joins = built_joins(matches.pieces)
    assert len(joins) == 16
    for a, b in joins:
        assert list(matches.table.mates[a]) == [b]
        assert matches.table.mates[b][a] < 0.1
        assert matches.pieces[a // 4].kinds[a % 4] != SideKind.FLAT
    edited = matches.with_costs([joins[0], (joins[0][0], len(matches.sides) - 1)], [30, 1])
    assert edited.table.mates[joins[0][0]] == matches.table.mates[joins[0][0]]


def test_made_up_joins_teach_nothing(frame):
    _, _, found, matches = frame
    made_up = np.array(built_joins(matches.pieces))
    measured = np.array([join for join in solve(matches).joins if not matches.sides.made_up[join[0]]])
    assert refit(matches, made_up)[0] is matches
    assert refit(matches, np.vstack([made_up, measured]))[0].scorer.offset == refit(matches, measured)[0].scorer.offset
    assert matches.noise > 0.1
    for again in (for_poor_outlines(matches), relearn(matches, np.vstack([made_up, measured]))):
        assert in_right_gaps(solve(again), found) == 8


def test_a_section_stays_whole_whatever_the_solver_is_told(frame):
    _, _, found, matches = frame
    scrambled = Layout(4, 6, tuple(Placement(k, *divmod(k, 6), 0) for k in range(24)))
    banned = [JoinVerdict(*built_joins(matches.pieces)[0], Verdict.INCORRECT)]
    for options in ({"previous": [scrambled]}, {"verdicts": banned}, {"strategy": "rows"}, {"keep_guesses": False}):
        solution = solve(matches, **options)
        assert is_rigid(matches, solution)
        assert in_right_gaps(solution, found) == 8


@pytest.mark.parametrize("count", [0, 3])
def test_only_some_loose_pieces_need_be_photographed(frame, count):
    found = frame[2][: 16 + count]
    solution = solve(matches := matched(found))
    assert is_rigid(matches, solution)
    assert (in_right_gaps(solution, found), len(solution.holes)) == (count, 8 - count)


def test_separate_sections_are_placed_whole(tmp_path):
    left, right = {(0, 0), (1, 0), (2, 0), (1, 1)}, {(0, 3), (1, 3), (2, 3), (2, 2)}
    puzzle, _ = puzzle_of(left | right, size=(3, 4), tilt_deg=10)
    found = with_loose(puzzle, tmp_path)
    assert {d.piece.built.section for d, _ in found if d.piece.built} == {0, 1}
    solution = solve(matches := matched(found))
    assert solution.complete
    assert is_rigid(matches, solution)
    assert in_right_gaps(solution, found) == 4


def test_the_journal_keeps_the_cells(frame):
    _, _, found, matches = frame
    stored = []
    for piece, scale in zip(matches.pieces, matches.scales, strict=True):
        outline = as_curve(piece.outline - centroid(piece.outline)) * scale / 5
        model = PieceModel(
            outline, piece.colours, inner_colours=piece.inner_colours, reliability=piece.reliability, built=piece.built
        )
        event = PieceFound.model_validate_json(model.to_event(0, Pose(0j)).model_dump_json())
        stored.append(PieceModel.from_event(event).to_piece())
    assert [(p.built, p.corners) for p in stored[:16]] == [(p.built, p.corners) for p in matches.pieces[:16]]
    solution = solve(match(stored, rectified=True))
    assert solution.complete
    assert in_right_gaps(solution, found) == 8


def test_a_lid_places_the_cells_and_undoes_no_built_join(frame):
    puzzle, picture, found, matches = frame
    images = [PieceImage(puzzle.images[seen.photo], d.piece.outline, d.outline_px) for d, seen in found]
    places = places_on_lid(picture, matches, images)
    assert len(lid_layouts(places)[0].placements) > 16
    solution = solve(with_lid(matches, places), previous=lid_layouts(places))
    assert solution.complete
    assert in_right_gaps(solution, found) == 8
