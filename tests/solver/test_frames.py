import numpy as np
import pytest

from jigcell.solver import Verdict
from jigcell.solver.costs import ALMOST_INFINITY, JoinVerdict
from jigcell.solver.frames import fill_interior, frame_matrix, propose_frames
from jigcell.solver.layout import joins_of
from tests.boxes import in_place, matched, matched_box, new_box, true_joins, without

ROW, COLUMN = 3, 8


@pytest.fixture
def matches():
    return matched_box()[1]


def after(matches, *verdicts, swapped=False):
    matrix = frame_matrix(matches)
    sides = [int(matrix.right[ROW]), int(matrix.left[COLUMN])][:: -1 if swapped else 1]
    return frame_matrix(matches, [JoinVerdict(*sides, verdict) for verdict in verdicts]).values


def test_m_scores_each_frame_pieces_right_side_against_each_left_side(matches):
    box, matrix = matched_box()[0], frame_matrix(matches)
    assert (len(matrix.pieces), matrix.is_corner.sum()) == (20, 4)
    index = {box[piece].slot[1:]: index for index, piece in enumerate(matrix.pieces)}
    i, j = index[0, 2], index[0, 3]
    assert tuple(sorted((matrix.right[i], matrix.left[j]))) in true_joins(box, matches)
    assert matrix.values[i, j] == matches.table.cost(matrix.right[i], matrix.left[j]) == matrix.values[i].min()


@pytest.mark.parametrize("swapped", [False, True])
def test_correct_zeroes_the_entry_and_bans_the_rest_of_its_row_and_column(matches, swapped):
    expected = after(matches)
    expected[ROW, :] = expected[:, COLUMN] = ALMOST_INFINITY
    expected[ROW, COLUMN] = 0
    assert np.array_equal(after(matches, Verdict.CORRECT, swapped=swapped), expected)


@pytest.mark.parametrize("swapped", [False, True])
def test_incorrect_bans_the_entry_alone(matches, swapped):
    expected = after(matches)
    expected[ROW, COLUMN] = ALMOST_INFINITY
    assert np.array_equal(after(matches, Verdict.INCORRECT, swapped=swapped), expected)


def test_undecidable_changes_nothing(matches):
    assert np.array_equal(after(matches, Verdict.UNDECIDABLE), after(matches))
    assert np.array_equal(after(matches, Verdict.CORRECT, Verdict.UNDECIDABLE), after(matches, Verdict.CORRECT))


def test_a_verdict_can_be_withdrawn_or_overruled(matches):
    untouched = after(matches)
    assert np.array_equal(after(matches, Verdict.CORRECT, Verdict.INCORRECT), after(matches, Verdict.INCORRECT))
    assert np.array_equal(after(matches), untouched)


def test_a_verdict_about_no_such_side_is_refused(matches):
    with pytest.raises(ValueError, match="does not name sides"):
        frame_matrix(matches, [JoinVerdict(0, 4 * 35, Verdict.CORRECT)])


def test_the_frame_runs_clockwise_and_its_size_is_found(matches):
    box = matched_box()[0]
    [frame] = propose_frames(matches)
    assert {frame.rows, frame.cols} == {5, 7}
    assert [(p.row, p.col) for p in (*frame.placements[:2], frame.placements[-1])] == [(0, 0), (0, 1), (1, 0)]
    assert len(set(joins_of(frame.placements)) & set(true_joins(box, matches))) == 20


def test_the_frame_obeys_the_verdicts(matches):
    banned = joins_of(propose_frames(matches)[0].placements)[0]
    [frame] = propose_frames(matches, [JoinVerdict(*banned, Verdict.INCORRECT)])
    assert banned not in joins_of(frame.placements)

    matrix = frame_matrix(matches)
    edges = np.flatnonzero(~matrix.is_corner)
    forced = JoinVerdict(int(matrix.right[edges[0]]), int(matrix.left[edges[5]]), Verdict.CORRECT)
    assert forced.join not in true_joins(*matched_box())
    assert forced.join in joins_of(propose_frames(matches, [forced])[0].placements)


def test_intermixed_frames_come_apart_and_fill_from_one_pool():
    box = new_box(4, 5) + new_box(3, 6, seed=1, puzzle=1)
    matches = matched(box)
    frames = propose_frames(matches)
    assert sorted(sorted((frame.rows, frame.cols)) for frame in frames) == [[3, 6], [4, 5]]
    assert in_place(box, fill_interior(matches, frames)) == len(box)


def test_a_frame_that_lacks_a_piece_does_not_close():
    assert propose_frames(matched(without(matched_box()[0], (0, 2)))) == []
