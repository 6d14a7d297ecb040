from dataclasses import replace

import numpy as np
import pytest

from jigcell.geometry.curves import as_curve
from jigcell.matching import match
from jigcell.options import Strategy
from jigcell.sim.body import outward_normals
from jigcell.sim.cut import load_cut
from jigcell.solver import Layout, Verdict, optimize_poses, solve
from jigcell.solver.costs import JoinVerdict
from jigcell.solver.frames import fill_interior, propose_frames
from tests.boxes import box_of, in_place, matched, matched_box, new_box, reshaped, true_joins, without


def assert_solved(box, solution):
    assert in_place(box, solution.layouts) == len(box)
    assert solution.complete


def number_at(box, row, col):
    return next(number for number, known in enumerate(box) if known.slot[1:] == (row, col))


@pytest.mark.parametrize(
    ("rows", "cols", "noise_mm"), [(2, 2, 0.05), (2, 2, 0.15), (2, 7, 0.05), (3, 3, 0.15), (8, 13, 0.05), (8, 13, 0.15)]
)
def test_a_generated_puzzle_is_solved_without_being_told_its_size(rows, cols, noise_mm):
    box = new_box(rows, cols, noise_mm, seed=1)
    matches = matched(box)
    solution = solve(matches)
    assert_solved(box, solution)
    assert [(layout.rows, layout.cols) for layout in solution.layouts] == [(rows, cols)]
    assert sorted(solution.joins) == true_joins(box, matches)


@pytest.mark.parametrize(
    ("name", "noise_mm"), [("backs-49a", 0.15), ("backs-208", 0.15), ("white-1000", 0.05), ("backs-1008", 0.15)]
)
def test_a_real_cut_is_right_at_the_first_attempt(data, name, noise_mm):
    box = box_of(load_cut(data / "cuts" / f"{name}.json"), noise_mm)
    assert_solved(box, solve(matched(box)))


@pytest.mark.parametrize("strategy", list(Strategy))
def test_every_strategy_solves_clear_puzzles_even_intermixed(strategy):
    box = new_box(4, 6, 0.02) + new_box(3, 3, 0.02, seed=1, puzzle=1)
    assert_solved(box, solve(matched(box), strategy))


def test_two_intermixed_puzzles_of_one_size_come_apart():
    box = new_box(8, 13) + new_box(8, 13, seed=1, puzzle=1)
    assert_solved(box, solve(matched(box)))


def test_a_wide_beam_beats_a_greedy_one():
    box = new_box(8, 13, 0.14, seed=2)
    matches = matched(box)
    frames = propose_frames(matches)
    assert in_place(box, fill_interior(matches, frames)) > in_place(box, fill_interior(matches, frames, width=1)) + 10


@pytest.mark.parametrize(
    "gone",
    [
        [(2, 3)],
        [(0, 3)],
        [(0, 0)],
        [(0, 2), (4, 2)],
        [(0, 0), (0, 6), (4, 0), (4, 6)],
        [(1, 1), (1, 2), (2, 2), (2, 6)],
    ],
    ids=["inner", "edge", "corner", "opposite edges", "all corners", "several"],
)
def test_missing_pieces_leave_holes_in_their_slots(gone):
    box = without(matched_box()[0], *gone)
    solution = solve(matched(box))
    assert in_place(box, solution.layouts) == len(box)
    assert {hole[1:] for hole in solution.holes} in (set(gone), {(4 - row, 6 - col) for row, col in gone})
    assert (solution.complete, solution.strays, solution.doubtful) == (False, (), ())


@pytest.mark.parametrize("slot", [(1, 1), (0, 1), (0, 0)], ids=["inner", "edge", "corner"])
@pytest.mark.parametrize("gone", [[], [(2, 3)]])
def test_a_stray_is_set_aside_even_when_there_is_a_hole(slot, gone):
    other = new_box(3, 3, seed=7, puzzle=1)
    box = [*without(matched_box()[0], *gone), other[number_at(other, *slot)]]
    solution = solve(matched(box))
    assert in_place(box, solution.layouts) == len(box) - 1
    assert (solution.strays, solution.confidence[-1], solution.complete) == ((len(box) - 1,), 0, False)


@pytest.mark.parametrize(("slot", "side"), [((2, 3), 0), ((0, 3), 0), ((0, 3), 1), ((0, 3), 2), ((0, 3), 3)])
def test_a_piece_with_one_spoiled_side_is_still_placed(slot, side):
    box = list(matched_box()[0])
    number = number_at(box, *slot)
    spot = as_curve(box[number].piece.side(side))[30]
    box[number] = reshaped(box[number], lambda z: z + 2 * outward_normals(z) * np.exp(-(np.abs(z - spot) ** 2) / 6))
    assert in_place(box, solve(matched(box)).layouts) == len(box)


def test_twins_are_in_doubt():
    box = matched_box()[0]
    number = number_at(box, 2, 3)
    solution = solve(matched([*box, box[number]]))
    assert [slot[1:] for slot in solution.doubtful] == [(2, 3)]
    assert max(solution.confidence[[number, -1]]) == pytest.approx(0.5, abs=0.1)


def test_a_wrong_layout_is_never_complete():
    wrong = 0
    for rows, cols, seed in [(5, 6, 1), (4, 5, 57), *((4, 6, seed) for seed in range(6))]:
        box = new_box(rows, cols, 0.3, seed)
        matches = matched(box)
        for strategy in Strategy:
            solution = solve(matches, strategy)
            if in_place(box, solution.layouts) < len(box):
                wrong += 1
                assert not solution.complete
    assert wrong > 8


@pytest.mark.parametrize(("rows", "cols", "seed"), [(2, 3, 18), (3, 5, 0), (3, 5, 1)])
def test_a_puzzle_that_lacks_a_whole_column_does_not_pass_for_a_narrower_one(rows, cols, seed):
    box = without(new_box(rows, cols, seed=seed), *((row, 1) for row in range(rows)))
    assert not solve(matched(box)).complete


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("strategy", list(Strategy))
def test_a_few_pieces_are_no_puzzle(count, strategy):
    assert not solve(match([known.piece for known in matched_box()[0][:count]]), strategy).complete


def test_absent_pieces_leave_holes_and_are_not_strays():
    box, matches = matched_box()
    absent = [number_at(box, 0, 0), number_at(box, 2, 2)]
    for previous in ((), solve(matches).layouts):
        solution = solve(matches, previous=previous, absent=absent)
        assert (in_place(box, solution.layouts), len(solution.holes), solution.strays) == (33, 2, ())


@pytest.mark.parametrize("index", range(0, 58, 4))
def test_a_ban_on_a_true_join_is_reported_as_broken(index):
    box, matches = matched_box()
    ban = JoinVerdict(*true_joins(box, matches)[index], Verdict.INCORRECT)
    solution = solve(matches, verdicts=[ban])
    assert in_place(box, solution.layouts) == len(box)
    assert (solution.broken, solution.complete) == ((ban,), False)


@pytest.mark.parametrize("index", range(0, 58, 4))
def test_a_wrong_correct_verdict_is_obeyed_and_shows_in_the_cost(index):
    box, matches = matched_box()
    side, mate = true_joins(box, matches)[index]
    verdict = JoinVerdict(side, next(other for other in matches.table.mates[side] if other != mate), Verdict.CORRECT)
    plain = solve(matches)
    solution = solve(matches, verdicts=[verdict], previous=plain.layouts)
    assert verdict.join in solution.joins
    assert solution.cost > plain.cost + 20


def test_conflicting_verdicts_are_reported_and_the_later_holds():
    box, matches = matched_box()
    side, mate = true_joins(box, matches)[0]
    verdicts = [JoinVerdict(side, other, Verdict.CORRECT) for other in (list(matches.table.mates[side])[-1], mate)]
    assert solve(matches, verdicts=verdicts).broken == (verdicts[0],)


def test_verdicts_lead_from_a_wrong_layout_to_the_right_one():
    box = new_box(6, 8, 0.3, seed=3)
    matches = matched(box)
    true, verdicts, solution = set(true_joins(box, matches)), [], solve(matches)
    assert not true.issuperset(solution.joins)
    for _ in range(15):
        verdicts += [JoinVerdict(*j, Verdict.CORRECT if j in true else Verdict.INCORRECT) for j in solution.joins]
        solution = solve(matches, verdicts=verdicts, previous=solution.layouts)
    assert_solved(box, solution)


def test_lns_undoes_a_shuffle_and_keeps_the_orientation():
    matches = matched_box()[1]
    layout = solve(matches).layouts[0].turned()
    placements = list(layout.placements)
    for here, there in ((1, 2), (7, 22), (12, 13)):
        a, b = placements[here], placements[there]
        placements[here], placements[there] = replace(a, piece=b.piece), replace(b, piece=a.piece)
    assert solve(matches, previous=[Layout(layout.rows, layout.cols, tuple(placements))]).layouts == (layout,)


def test_solving_twice_gives_one_answer():
    box = new_box(5, 6, 0.3)
    first, second = solve(matched(box)), solve(matched(box))
    assert (first.layouts, first.cost) == (second.layouts, second.cost)


@pytest.mark.parametrize("count", [1, 2, 9, 35])
def test_pieces_are_laid_out_upright_and_to_within_the_outline_noise(count):
    box, matches = matched_box()
    poses = optimize_poses(matches, solve(matches).layouts[0].placements[:count])
    laid = np.concatenate([pose(as_curve(box[n].piece.outline)) for n, pose in poses.items()])
    true = np.concatenate([box[n].home(as_curve(box[n].piece.outline)) for n in poses])
    laid, true = laid - laid.mean(), true - true.mean()
    turn = np.angle(np.vdot(laid, true))
    assert abs(np.sin(turn)) < 0.04
    assert np.abs(laid * np.exp(1j * turn) - true).mean() < 0.15
