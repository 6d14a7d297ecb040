"""The box's lid and hints, from the user's side."""

import json
import shutil
from contextlib import nullcontext
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from jigcell import InputError, solve_photos, solver
from jigcell.app.advice import explain, overruled_hints
from jigcell.app.box import locate_inventory, read_box
from jigcell.app.frontend import Frontend
from jigcell.app.guide import guide, resume_guide
from jigcell.app.options import BoxOptions, ViewOptions
from jigcell.app.stray_lid import without_lids
from jigcell.cell import RunState, read_journal
from jigcell.cell.pieces import match_inventory
from jigcell.cell.replay import replay
from jigcell.events import PieceChosen, RunStarted, SidesMatched
from jigcell.lid import Place, lid_layouts, read_lid, with_lid
from jigcell.options import BoxHints
from jigcell.outputs import LID_COPY
from jigcell.sim.lid import LidView, photograph_lid
from jigcell.sim.picture import generate_picture
from jigcell.solver.causes import PoorOutlines
from jigcell.vision.dataset import find_pieces
from jigcell.vision.repeats import RepeatedView
from tests.boxes import matched, matched_box, new_box, without
from tests.lids import printed_puzzle

SIDEWAYS = LidView(quarter_turns=1, roll_deg=8, tilt_deg=20, field=1.3, width_px=700)


def save_lid(path, picture, view=SIDEWAYS):
    cv2.imwrite(str(path), photograph_lid(picture, view, np.random.default_rng(0)))
    return path


def in_place(puzzle, result, quarter_turns=None):
    spots = [(piece.image, piece.x, piece.y) for piece in result.pieces]
    return puzzle.in_place(spots, [(p.id, p.row, p.col) for p in result.pieces if p.row is not None], quarter_turns)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A folder with `photos/` and `lid.jpg`, and the puzzle."""
    folder = tmp_path_factory.mktemp("small")
    puzzle = printed_puzzle(folder / "photos", 3, 4, seed=7, sky_share=0)
    save_lid(folder / "lid.jpg", puzzle.picture)
    return folder, puzzle


def test_a_lid_places_pieces_that_are_too_few_and_worn_to_solve_by_themselves(tmp_path):
    puzzle = printed_puzzle(tmp_path / "photos", 6, 8, seed=1, piece_px=40, wear_mm=0.6, sky_share=0, missing=0.35)
    unaided = in_place(puzzle, solve_photos(tmp_path / "photos"))
    result = solve_photos(tmp_path / "photos", lid=save_lid(tmp_path / "lid.jpg", puzzle.picture))
    assert result.lid.used
    assert in_place(puzzle, result, SIDEWAYS.quarter_turns) >= 0.9 * len(result.pieces) > unaided


def test_a_wrong_lid_is_ignored_with_a_notice(small, tmp_path):
    photos, notices = small[0] / "photos", []
    lid = save_lid(tmp_path / "other.jpg", generate_picture(np.random.default_rng(9), 240, 320, 80))
    result = solve_photos(photos, lid=lid, on_event=lambda event: notices.append(getattr(event, "text", "")))
    assert sum(text.startswith("Ignored the lid other.jpg") for text in notices) == 1
    assert not result.lid.used
    assert result.pieces == solve_photos(photos).pieces


@pytest.mark.parametrize("named", [False, True])
def test_a_lid_among_the_photos_adds_no_pieces_and_is_used(named, small, jigcell, tmp_path):
    photos = shutil.copytree(small[0] / "photos", tmp_path / "photos")
    lid = shutil.copy(small[0] / "lid.jpg", photos)
    _, _, errors = jigcell("solve", photos, *["--lid", lid] * named, "--out", tmp_path / "out")
    solution = json.loads((tmp_path / "out" / "solution.json").read_text())
    assert ("used as the lid" in errors) != named
    assert (len(solution["pieces"]), solution["lid"]["used"]) == (12, True)
    assert solution["puzzles"] == [{"rows": 4, "cols": 3}]


def test_pieces_that_two_shots_of_a_lid_share_are_left_out_with_it(small):
    found = find_pieces([small[0] / "photos", small[0] / "lid.jpg"])
    shared = [replace(found.pieces[0], image=name) for name in ("other shot.jpg", "lid.jpg")]
    rest, used = without_lids(replace(found, merged=[RepeatedView(*shared)]), None, lambda line: None)
    assert (used.path.name, len(rest.pieces), rest.merged) == ("lid.jpg", 12, [])


@pytest.mark.parametrize(
    ("hints", "words"),
    [
        (BoxHints((20, 25), 500), "size (20 x 25) and count (500)"),
        (BoxHints((2, 6), 12), "size (2 x 6):"),
        (BoxHints((4, 3), 13), None),
    ],
)
def test_a_complete_puzzle_that_overrules_the_hints_says_so(hints, words):
    notice = overruled_hints(solver.solve(matched(new_box(3, 4)), hints=hints), hints)
    assert words in notice if words else notice is None


def test_greyscale_photos_are_not_sent_to_coloured_card(small, tmp_path):
    photo = min((small[0] / "photos").glob("*.jpg"))
    cv2.imwrite(str(tmp_path / "grey.png"), cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE))
    grey, colour = (explain(PoorOutlines(True), find_pieces([path]), 1) for path in (tmp_path / "grey.png", photo))
    assert grey["card"] in {"black", "white"}
    assert ("greyscale" in grey["text"], "greyscale" in colour["text"]) == (True, False)


class StoppingAtOnce(Frontend):
    def stopping_with(self, stop):
        self._stop = stop
        return nullcontext()

    def event(self, event):
        if isinstance(event, PieceChosen):
            self._stop()


def test_a_guided_run_keeps_its_lid_and_hints(small, tmp_path):
    lid, out, view = (
        shutil.copy(small[0] / "lid.jpg", tmp_path / "box.jpg"),
        tmp_path / "run",
        ViewOptions(True, port=0),
    )
    guide([small[0] / "photos"], None, out, view, StoppingAtOnce(), read_box(BoxOptions(lid, "3x4", 12)))
    lid.unlink()
    resume_guide(out, view, StoppingAtOnce())
    events = read_journal(out)
    state = RunState.of(events)
    first, second = (event.lid for event in events if isinstance(event, SidesMatched))
    assert first == second != []
    assert state.hints == BoxHints((3, 4), 12)
    assert not any(decision.differences for decision in replay(events))
    spots = [(event.seen.name, *np.mean(event.seen.ring_px, axis=0)) for event in events if event.kind == "found"]
    slots = [(p.piece, p.row, p.col) for p in state.plan.layouts[0].placements]
    assert small[1].in_place(spots, slots, SIDEWAYS.quarter_turns) == 12

    # On a rig's table, y points up. These same pieces are then those of the lid's mirror image, with the same slots.
    cv2.imwrite(str(out / LID_COPY), read_lid(out / LID_COPY)[::-1])
    start, matches = RunStarted(lid="box.jpg", mirrored=False), match_inventory(state.inventory)
    [layout] = lid_layouts(locate_inventory(out, start, Frontend(), state.inventory, matches))
    assert small[1].in_place(spots, [(p.piece, p.row, p.col) for p in layout.placements], 1) >= 10


def test_pieces_that_are_not_on_the_lid_get_no_evidence():
    matches = matched_box()[1]
    [layout] = solver.solve(matches).layouts
    places = [Place(p.piece, p.row, p.col, p.top, 1.0) for p in layout.placements if p.col < 4]
    pairs, before = matches.candidate_pairs()
    after = with_lid(matches, places).table.cost(*pairs.T)
    both = np.isin(pairs // 4, [place.piece for place in places]).all(axis=1)
    assert after[~both] == pytest.approx(before[~both])
    assert (after[both] != before[both]).mean() > 0.5


def test_even_a_lid_that_vouches_for_every_join_cannot_hide_a_missing_row():
    box = without(new_box(5, 6), *((2, col) for col in range(6)))
    matches, places = matched(box), []
    for number, (known, piece) in enumerate(zip(box, matches.pieces, strict=True)):
        corners = known.home(piece.outline[list(piece.corners)] @ [1, 1j])
        top = int(np.abs(np.angle(np.roll(corners, -1) - corners)).argmin())
        places.append(Place(number, known.slot.row - (known.slot.row > 2), known.slot.col, top, 1.0))
    assert not solver.solve(with_lid(matches, places), previous=lid_layouts(places)).complete


def test_the_hints_reach_the_solver(small, monkeypatch):
    given, solve = [], solver.solve
    monkeypatch.setattr(solver, "solve", lambda *args, **named: given.append(named["hints"]) or solve(*args, **named))
    solve_photos(small[0] / "photos", size=(4, 3), pieces=12)
    assert given == [BoxHints((4, 3), 12)]


def test_a_lid_is_read_as_displayed_and_reduced(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("L", (3200, 800), 90).save(tmp_path / "lid.jpg", exif=exif)
    assert read_lid(tmp_path / "lid.jpg").shape == (1600, 400)


@pytest.mark.parametrize("command", ["solve", "guide", "run"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--lid", "absent.jpg"], "does not exist"),
        (["--lid", "."], "is a folder"),
        (["--lid", "text.jpg"], "not a readable image"),
        (["--lid", "tiny.png"], "at least 100 pixels"),
        (["--size", "500"], "rows x columns"),
        (["--size", "490x360"], "Count pieces"),
        (["--pieces", "0"], "out of range"),
    ],
)
def test_a_bad_lid_or_hint_is_refused_before_anything_else(command, flags, message, jigcell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.jpg").write_text("a lid")
    Image.new("RGB", (40, 30)).save("tiny.png")
    status, _, errors = jigcell(command, "never-read", *flags)
    assert status == 2
    assert message in errors
    assert not (tmp_path / "runs").exists()


def test_the_api_takes_one_size():
    with pytest.raises(InputError, match="Give one size"):
        solve_photos("photos", size=["3x4", "5x6"])
