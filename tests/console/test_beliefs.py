"""The pages and the summary of a puzzle that is grown from a corner, with its plan revised after most verdicts."""

import json
from contextlib import contextmanager
from itertools import pairwise

import pytest

from jigcell.app.options import WorldOptions
from jigcell.app.world import make_world
from jigcell.cell import RunState, read_journal, summarise
from jigcell.cell.pieces import match_inventory
from jigcell.console.feed import EventFeed
from jigcell.console.leftovers import ending_of
from jigcell.console.report import write_report
from jigcell.console.server import open_listener, serving
from jigcell.console.shared_state import SharedState
from jigcell.solver import Slot
from tests.cell.blind_arm import assemble_blind

expect = pytest.importorskip("playwright.sync_api").expect

PIECES = 20


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """The events of a whole run."""
    folder = tmp_path_factory.mktemp("grown")
    (folder / "blank.yaml").write_text("base: cardboard\npicture: none\n")
    world = make_world(WorldOptions(size=["4x5"], seed=4, outline_noise=0.5, world=str(folder / "blank.yaml")))
    assert assemble_blind(world, folder).summary["status"] == "complete"
    events = read_journal(folder)
    assert {event.by for event in events if event.kind == "plan"} == {"beliefs"}
    return events


class Recording(SharedState):
    """Serves the console's page for events that are already recorded."""

    page = "console.html"

    def status(self):
        return {"mode": "running", "state": "choosing", "doing": "", "stage": ("Placing", 0, 0)}


@contextmanager
def console_of(events):
    recording, address = Recording(), open_listener("127.0.0.1", 0)
    recording.follow(None, events, None)
    with serving(recording, address):
        yield address.url


def up_to(events, wanted, start=0):
    return events[: next(n for n, event in enumerate(events[start:], start + 1) if wanted(event))]


def fed(events):
    feed = EventFeed()
    feed.catch_up(events)
    return feed


def test_an_update_of_the_beliefs_is_small_and_is_logged_only_if_it_undoes_something(grown):
    revisions = [event for event in grown if event.kind == "plan"]
    quiet = {
        new.t
        for old, new in pairwise(revisions)
        if not (new.frame or new.lift or new.withdrawn) and new.sites == old.sites
    }
    updates = [update for update in fed(grown).updates if update["kind"] == "plan"]
    routine = [update for update in updates if update["t"] in quiet]
    assert "grown from a corner" in updates[0]["text"]
    assert len(routine) > 5
    assert not any(update.keys() & {"text", "pieces", "joins"} for update in routine)
    assert sum("plan" in update for update in routine) < len(routine) / 3
    assert [update for update in updates if "plan" in update][-1]["plan"][0]["rows"] == revisions[-1].puzzles[0][0]


def test_the_page_has_odds_only_for_open_slots_and_no_withdrawn_join(grown):
    feed, odds, joins = EventFeed(), {}, {}
    for count in range(1, len(grown) + 1):
        known = len(feed.updates)
        feed.catch_up(grown[:count])
        for update in feed.updates[known:]:
            odds |= update.get("odds", {})
            joins |= update.get("joins", {})
        if grown[count - 1].kind == "chosen":
            run_state = feed.run_state
            filled = {run_state.plan.slot_of[piece] for piece in run_state.inventory.placed}
            assert filled.isdisjoint(Slot(*map(int, name.split("-"))) for name, shown in odds.items() if shown)
            assert sum(number is not None for number in joins.values()) == len(run_state.active_verdicts)
    assert odds
    assert not any(odds.values())


def test_a_plan_with_no_piece_in_it_is_drawn_at_the_puzzle_s_size(grown):
    *before, first = up_to(grown, lambda event: event.kind == "plan")
    (puzzle,) = fed([*before, first.model_copy(update={"changed": []})]).updates[-1]["plan"]
    assert puzzle["size_mm"] == pytest.approx([25 * puzzle["cols"], 25 * puzzle["rows"]], rel=0.2)
    json.dumps(puzzle, allow_nan=False)


def test_the_time_left_counts_the_pieces_that_the_plan_has_not_come_to(grown):
    seats = [n for n, event in enumerate(grown, 1) if event.kind == "verdict" and event.verdict == "correct"]
    events = grown[: seats[2]]
    feed = fed(
        [event.model_copy(update={"t": 10.0 * sum(n >= seat for seat in seats)}) for n, event in enumerate(events, 1)]
    )
    assert len(feed.run_state.plan.slot_of) < PIECES
    assert feed.left_s == pytest.approx(10 * (PIECES - len(feed.run_state.inventory.placed)))


def test_a_puzzle_that_stalls_has_a_short_to_do_list_that_names_the_suspect(grown):
    *before, failure = up_to(grown, lambda event: event.kind == "verdict" and event.verdict == "incorrect")
    run_state = RunState.of([*before, failure, failure, failure])
    loose, suspect = PIECES - len(run_state.inventory.placed), failure.joins[0][1] // 4
    for to_do in (summarise(run_state, "", 0)["to_do"], ending_of(run_state).to_do):
        assert len(to_do) <= 4
        assert to_do[0].startswith(f"{loose} pieces are still loose")
        assert f"piece {suspect}" in to_do[1]


def test_the_report_lists_only_the_first_and_the_last_of_many_frame_rounds(grown, tmp_path):
    events = up_to(grown, lambda event: event.kind == "plan")
    report = write_report(tmp_path, events + events[-1:] * 99, match_inventory(RunState.of(events).inventory))
    rounds = report.read_text().partition("<h2>Frame rounds")[2].partition("</section>")[0]
    rows = [row.removesuffix("</td>").split("</td><td>") for row in rounds.split("</tr>")[1:-1]]
    assert [int(row[1]) for row in rows] == [*range(1, 6), *range(96, 101)]
    assert "of 100 rounds" in rounds
    assert [row[-1] for row in rows[:2]] == [f"{len(events[-1].tour)} joins", "0 joins"]


def test_the_console_shows_the_candidates_for_a_place_and_none_where_there_is_no_doubt(grown, page):
    events = up_to(grown, lambda event: event.kind == "matched")
    page.set_viewport_size({"width": 360, "height": 740})
    panel, candidates = page.locator("#odds"), page.locator("#odds-leading button")

    def go_on_to(wanted):
        events[:] = up_to(grown, wanted, len(events))
        return events[-1]

    with console_of(events) as url:
        page.goto(url)
        expect(page.locator("#log")).to_contain_text("Matched")
        expect(panel).to_be_hidden()

        first = go_on_to(lambda event: event.kind == "chosen")
        expect(panel).to_contain_text(f"Trying piece {first.piece} as the first piece")
        expect(panel).not_to_contain_text("%")

        chosen = go_on_to(lambda event: event.kind == "chosen" and event.why and event.joins)
        run_state = RunState.of(events)
        odds = run_state.odds[run_state.plan.slot_of[chosen.piece]][1]
        expect(panel).to_contain_text(f"Why this one: {chosen.why}.")
        expect(candidates).to_contain_text([f"Piece {piece}" for piece, _, _ in odds.leading])
        expect(candidates.first).to_contain_text(f"{min(round(100 * odds.leading[0][2]), 99)}%")
        expect(panel.locator("[aria-current=true]")).to_contain_text(f"Piece {chosen.piece}trying")
        expect(panel).to_contain_text("None of these: a neighbour may be wrong")
        expect(page.locator("#count")).to_contain_text(f"of {PIECES} placed")
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        # The map shows the assembly area with a margin of 14 mm.
        area, box = events[0].area, page.locator("#map").bounding_box()
        scale = min(box["width"] / (area.size_mm[0] + 28), box["height"] / (area.size_mm[1] + 28))
        puzzle = [update["plan"][0] for update in fed(events).updates if "plan" in update][-1]
        _, row, col = run_state.plan.slot_of[chosen.piece]
        width, height = puzzle["size_mm"]
        middle = complex(((col + 0.5) / puzzle["cols"] - 0.5) * width, ((row + 0.5) / puzzle["rows"] - 0.5) * height)
        offset = run_state.plan.sites[0](middle) - complex(sum(area.x_mm), sum(area.y_mm)) / 2
        at = complex(box["width"], box["height"]) / 2 + scale * offset.conjugate()
        page.locator("#map").click(position={"x": at.real, "y": at.imag})
        expect(panel).to_contain_text("Candidates for the marked place")
        page.get_by_role("button", name="Latest test").click()

        verdict = go_on_to(lambda event: event.kind == "verdict").verdict
        expect(page.locator("#odds-title")).to_contain_text(f": {verdict}")
        go_on_to(lambda event: event.kind == "chosen" and not event.why)
        expect(panel).to_contain_text("no doubt")
        expect(panel).not_to_contain_text("%")
