"""Runs that feedback must finish. They have no camera, so that hundreds of tests take seconds."""

from collections import Counter

import numpy as np
import pytest

from jigcell.app.options import WorldOptions
from jigcell.app.world import make_world
from jigcell.cell import RunState, read_journal
from jigcell.cell.beliefs.evidence import Evidence
from jigcell.cell.beliefs.site import Site
from jigcell.cell.replay import replay
from jigcell.cell.run_state import Trial
from jigcell.drivers import Stopped
from jigcell.manipulation import InsertionResult
from jigcell.options import Metric, PolicyName
from jigcell.solver import Verdict
from tests.cell.blind_arm import BlindArm, assemble_blind
from tests.cells import world_of
from tests.guided import assemble_guided, photographed


def blank_cardboard(folder, size, seed, noise_mm):
    (folder / "blank.yaml").write_text("base: cardboard\npicture: none\n")
    return make_world(WorldOptions(size=[size], seed=seed, outline_noise=noise_mm, world=str(folder / "blank.yaml")))


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noisy")
    return assemble_blind(blank_cardboard(folder, "5x6", 3, 0.5), folder)


def test_feedback_finishes_what_vision_cannot(noisy, tmp_path):
    assert noisy.whole
    assert noisy.summary["status"] == "complete"
    assert noisy.world.mechanism.picks < 10 * 30
    assert not assemble_blind(blank_cardboard(tmp_path, "5x6", 3, 0.5), tmp_path, feedback=False).whole


def test_an_unlikely_candidate_is_given_up_in_few_presses(tmp_path):
    presses = []

    class Refusing(BlindArm):
        """Nothing seats against two neighbours, so the candidates become ever less likely."""

        def test(self, task, matches, on_likely_failure):
            if len(presses) > 5:
                raise Stopped("That is enough.")
            if len(task.joins) < 2:
                return super().test(task, matches, on_likely_failure)
            count = sum(map(len, self.search.rings(task, matches)))
            self.search.failures[task.piece, task.joins] += 1
            presses.extend([count] * (task.probability < 0.1))
            return InsertionResult(Verdict.INCORRECT, "it rode up", {"presses": count})

    assemble_blind(blank_cardboard(tmp_path, "5x6", 3, 0.5), tmp_path, arm=Refusing)
    assert len(presses) > 5
    assert max(presses) <= 17  # These outlines are very poor. The rings would take 24 or more.


def test_each_doubtful_choice_has_a_reason_and_odds_that_add_up(noisy):
    odds = [each for event in read_journal(noisy.folder) if event.kind == "plan" for each in event.odds]
    assert max(len(each.leading) for each in odds) == 3
    assert all(each.none_fits + sum(p for _, _, p in each.leading) < 1.01 for each in odds)
    assert any(each.none_fits > 0.5 for each in odds)
    assert any("neighbours would confirm" in record.get("why", "") for record in noisy.records("chosen"))


def test_the_frame_is_solved_again_when_one_of_its_pieces_fails_and_only_then(noisy):
    run_state, rounds = RunState(), Counter()
    for event in read_journal(noisy.folder):
        if event.kind == "plan" and (failure := run_state.pending_failure):
            rounds[failure.piece in run_state.plan.frame, event.frame, bool(event.tour)] += 1
        run_state.apply(event)
    assert set(rounds) == {(True, True, True), (False, False, False)}
    assert noisy.summary["frame_rounds"] == 1 + rounds[True, True, True]


def test_a_run_by_beliefs_replays(noisy):
    assert not any(decision.differences for decision in replay(read_journal(noisy.folder)))


@pytest.mark.parametrize("policy", PolicyName)
def test_a_clean_puzzle_takes_one_pick_a_piece(policy, tmp_path):
    run = assemble_blind(blank_cardboard(tmp_path, "4x5", 1, 0.05), tmp_path, policy=policy)
    assert run.whole
    assert (run.world.mechanism.picks, len(run.records("plan"))) == (20, 1)


def test_a_spare_piece_is_tried_in_the_hole_however_badly_it_matches(tmp_path):
    world, spoiled = world_of((4, 4)), []

    class Spoiling(BlindArm):
        def take_inventory(self, progress):
            spoiled.append(self.bodies.index(world.bodies[5]))
            super().take_inventory(progress)

    def matcher(matches):
        pairs, _ = matches.candidate_pairs()
        own = pairs[(pairs // 4 == spoiled[0]).any(axis=1)]
        return matches.with_costs(own, np.full(len(own), 30.0))

    run = assemble_blind(world, tmp_path, matcher=matcher, arm=Spoiling)
    assert spoiled[0] not in [change[0] for change in run.records("plan")[0]["changed"]]
    assert run.whole
    assert run.summary["status"] == "complete"


def without(world, missing):
    world.table.bodies[:] = [body for body in world.table.bodies if not missing(body.row, body.col)]
    return world


def test_the_edge_pieces_alone_make_a_frame(tmp_path):
    world = without(blank_cardboard(tmp_path, "5x6", 1, 0.05), lambda row, col: 0 < row < 4 and 0 < col < 5)
    run = assemble_blind(world, tmp_path)
    assert (run.summary["placed"], world.mechanism.picks, world.joins()[0]) == (18, 18, 18)


def test_a_grown_puzzle_goes_on_round_a_missing_piece(tmp_path):
    world = without(blank_cardboard(tmp_path, "3x4", 3, 0.45), lambda *slot: slot == (1, 1))
    run = assemble_blind(world, tmp_path)
    assert run.records("plan")[0]["by"] == "beliefs"
    assert run.summary["placed"] >= 10  # Until the size is known, only the missing piece's slot is open to all sizes.


def test_pieces_that_are_set_aside_still_count_towards_the_size(tmp_path):
    class Clumsy(BlindArm):
        def test(self, task, matches, on_likely_failure):
            raise Stopped("Only the first plan matters here.")

        def can_hold(self, piece):
            return (self.bodies[piece].row, self.bodies[piece].col) not in {(2, 1), (2, 2), (2, 3)}

    run = assemble_blind(blank_cardboard(tmp_path, "4x5", 2, 0.4), tmp_path, arm=Clumsy)
    assert run.records("plan")[0]["by"] == "beliefs"
    assert sorted(run.records("plan")[0]["puzzles"][0]) == [4, 5]


def test_a_piece_that_never_seats_is_named_with_its_place(tmp_path):
    class Bent(BlindArm):
        def test(self, task, matches, on_likely_failure):
            if self.bodies[task.piece].row == self.bodies[task.piece].col == 1:
                return InsertionResult(Verdict.INCORRECT, "it rode up", {"presses": 24})
            return super().test(task, matches, on_likely_failure)

    run = assemble_blind(world_of((3, 3)), tmp_path, arm=Bent)
    assert (run.summary["status"], run.summary["placed"]) == ("incomplete", 8)
    assert "could not be placed at row 2, column 2" in run.summary["to_do"][0]


def test_a_build_that_stalls_is_begun_again_at_another_corner(tmp_path):
    class Jinxed(BlindArm):
        """Nothing seats until the first piece has been lifted."""

        first, lifted = None, False

        def test(self, task, matches, on_likely_failure):
            self.first = task.piece if self.first is None else self.first
            if task.joins and not self.lifted:
                return InsertionResult(Verdict.INCORRECT, "it rode up", {"presses": 10})
            return super().test(task, matches, on_likely_failure)

        def lift(self, piece):
            self.lifted |= piece == self.first
            super().lift(piece)

    run = assemble_blind(blank_cardboard(tmp_path, "4x5", 2, 0.4), tmp_path, arm=Jinxed)
    assert run.whole
    assert any(record.get("restart") for record in run.records("plan"))
    first, second, *_ = (record["piece"] for record in run.records("verdict") if not record["joins"])
    assert first != second


def test_a_confirmed_join_that_is_seated_again_and_again_comes_into_doubt():
    joins = ((0, 4), (1, 8))

    def factor(seats):
        trials = [Trial(number, 0, joins, Verdict.CORRECT, presses=1) for number in range(seats)]
        return Evidence(trials, joins).join_factors()[0, 4]

    assert factor(3) == pytest.approx(factor(1), rel=0.01)
    assert factor(1) / 100 < factor(20) < factor(1) / 10


def test_the_front_stays_convex_where_pieces_give_way(noisy):
    run_state, leads = RunState(), []
    for event in read_journal(noisy.folder):
        if event.kind == "chosen" and event.joins and not run_state.proposal.layouts:
            site = Site(run_state, run_state.plan, dict.fromkeys(run_state.plan.sizes, 1))
            leads.append(site.lead(run_state.plan.slot_of[event.piece]))
        run_state.apply(event)
    assert len(leads) > 20
    assert np.median(leads) <= 1


def test_a_seat_against_two_neighbours_is_strong_and_a_failure_against_two_bans_neither_join():
    one = Trial(0, 1, ((4, 0),), Verdict.CORRECT, presses=1)
    two = Trial(1, 2, ((8, 1), (9, 5)), Verdict.CORRECT, presses=1)
    failed = Trial(2, 3, ((12, 2), (13, 6)), Verdict.INCORRECT, presses=20)
    evidence = Evidence([one, two, failed], [*one.keys, *two.keys])
    factors = evidence.join_factors()
    assert 1 < factors[0, 4] < 3
    assert min(factors[1, 8], factors[5, 9]) > 10
    assert factors.keys().isdisjoint(failed.keys)
    assert evidence.failures[frozenset(failed.joins)].ratio < 0.2


def test_the_rate_at_which_wrong_pieces_seat_is_learnt():
    confirmed = Trial(0, 2, ((8, 1), (9, 5)), Verdict.CORRECT, presses=1)
    rivals = [Trial(n, n, ((4 * n, 1),), Verdict.INCORRECT, presses=10) for n in range(3, 30)]
    before, after = (Evidence([*each, confirmed], confirmed.keys).wrong_seat_rates[0] for each in ([], rivals))
    assert after < before / 4


@pytest.fixture(scope="module")
def touching(data):
    return photographed(data / "puzzles" / "touching-48")


@pytest.mark.parametrize(("wrong_share", "seed"), [(0, 0), (0.02, 5), (0.1, 1)])
def test_the_guide_finishes_real_photos_from_shape_alone_despite_wrong_answers(touching, wrong_share, seed, tmp_path):
    outcome = assemble_guided(touching, tmp_path, Metric.SHAPE, wrong_share, seed)
    assert outcome.whole
    assert outcome.summary["status"] == "complete"
    assert bool(outcome.puzzler.wrong_answers) == bool(wrong_share)
    assert outcome.puzzler.offers <= 48 + 3 * outcome.puzzler.wrong_answers


@pytest.mark.parametrize("how", ["beliefs", "grown", "frame-first"])
def test_the_guide_places_all_the_rest_when_the_first_pieces_cannot_be_found(touching, how, tmp_path, monkeypatch):
    monkeypatch.setattr("jigcell.cell.beliefs.policy._MIN_SURE_SHARE", 2 if how == "grown" else 0)
    policy = "frame-first" if how == "frame-first" else "beliefs"
    summary = assemble_guided(touching, tmp_path, skips=(2, 3), policy=policy).summary
    assert summary["placed"] >= 45
    assert summary["verdicts"]["incorrect"] < 10
