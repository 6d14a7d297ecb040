"""The report that every run leaves."""

import errno
import json
import shutil

import pytest

from jigcell.cell import RunState, read_journal
from jigcell.console.feed import EventFeed
from tests.cells import records_in

expect = pytest.importorskip("playwright.sync_api").expect


def append(folder, **record):
    with (folder / "journal.jsonl").open("a") as journal:
        journal.write(f"{json.dumps({'t': records_in(folder)[-1]['t'], **record})}\n")


def test_the_command_rebuilds_the_very_report_that_the_run_left(half_done, jigcell):
    left = (half_done / "report.html").read_text()
    original = json.loads((half_done / "summary.json").read_text())
    (half_done / "report.html").unlink()
    assert jigcell("report", half_done)[0] == 0
    rebuilt = (half_done / "report.html").read_text()
    assert rebuilt.partition('<script id="data"')[2] == left.partition('<script id="data"')[2]
    assert f"Stopped: {original['placed']} of {original['pieces']} pieces placed" in rebuilt


def test_a_report_replays_the_run_alone_and_offline(half_done, page, tmp_path):
    page.context.set_offline(True)
    page.goto(shutil.copy(half_done / "report.html", tmp_path / "alone.html").as_uri())
    position = page.locator("#position")
    expect(page.locator(".outcome")).to_contain_text("Stopped by the operator.")
    expect(page.locator(".time")).to_contain_text("Testing the frame")
    expect(position).to_contain_text("3 placed")
    page.wait_for_function("() => document.getElementById('map').width > 300")
    at_the_end = page.locator("#map").screenshot()

    page.locator(".rounds").get_by_role("button").click()
    expect(position).to_contain_text("0 placed")
    expect(page.locator("#matrix-note")).to_have_text("0 fixed, 0 banned")
    assert page.locator("#map").screenshot() != at_the_end
    page.get_by_role("button", name="Play").click()
    expect(position).to_contain_text("3 placed")

    # The tour runs just above M's diagonal, where the two sides of a true join lie close together.
    page.locator("#matrix").press("ArrowRight")
    expect(page.locator("#detail-title")).to_contain_text("Join of pieces")
    true_mm = float(page.locator(".facts dd").first.inner_text().removesuffix(" mm"))
    page.locator("#matrix").press("ArrowRight")
    assert float(page.locator(".facts dd").first.inner_text().removesuffix(" mm")) > true_mm
    assert true_mm < 0.12
    expect(page.get_by_role("button", name="Mark correct")).to_have_count(0)


def test_a_click_on_the_map_selects_the_join_or_the_piece_under_it(half_done, page):
    run_state, start = RunState.of(read_journal(half_done)), records_in(half_done)[0]
    trial = run_state.trials[1]
    mine, theirs = trial.joins[0]
    piece, corners = run_state.inventory.shapes[theirs // 4], run_state.corners[theirs // 4]
    on_seam = run_state.inventory.poses[theirs // 4](
        complex(piece.outline[(corners[theirs % 4] + 25) % len(piece.outline)])
    )
    loose = min(run_state.inventory.poses.keys() - run_state.inventory.placed)
    xs, ys = ([mm for area in (start["area"], *start["supply"]) for mm in area[axis]] for axis in ("x_mm", "y_mm"))
    middle = complex(min(xs) + max(xs), min(ys) + max(ys)) / 2

    page.goto((half_done / "report.html").as_uri())
    page.locator("#map").press("0")
    box = page.locator("#map").bounding_box()
    scale = min(box["width"] / (max(xs) - min(xs) + 28), box["height"] / (max(ys) - min(ys) + 28))
    titles = f"Join of pieces {mine // 4} and {theirs // 4}", f"Piece {loose}"
    for point, title in zip((on_seam, run_state.inventory.poses[loose].position), titles, strict=True):
        at = complex(box["width"], box["height"]) / 2 + scale * (point - middle).conjugate()
        page.locator("#map").click(position={"x": at.real, "y": at.imag})
        expect(page.locator("#detail-title")).to_have_text(title)


def test_names_and_firmware_messages_stay_text(half_done, page, jigcell):
    message = "</script><img src=x onerror='document.title=1'> $views <!-- \ud83d"
    append(half_done, kind="fault", fault="rig fault", noticed=message, remedy="stopped")
    folder = half_done.rename(half_done.with_name("<b>$name"))
    assert jigcell("report", folder)[0] == 0
    page.goto((folder / "report.html").as_uri())
    for part in (".faults", "#log"):
        expect(page.locator(part)).to_contain_text(message[:-1])
    expect(page.locator(".brand span")).to_have_text("<b>$name")
    expect(page.locator("img[src=x]")).to_have_count(0)


@pytest.mark.parametrize("kept", [1, 8, 25])
def test_a_run_that_was_killed_has_a_report_too(half_done, jigcell, kept):
    journal = half_done / "journal.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:kept]) + b'{"kind":"to')
    shutil.rmtree(half_done / "pieces")
    assert jigcell("report", half_done)[0] == 0
    assert "The run was cut off" in (half_done / "report.html").read_text()


def test_a_damaged_journal_or_a_folder_with_no_run_is_refused(half_done, jigcell, tmp_path):
    append(half_done, kind="fault", fault="slip")
    for folder, cause in ((half_done, "is damaged"), (tmp_path, "holds no run")):
        status, _, errors = jigcell("report", folder)
        assert (status, errors.count("\n")) == (2, 1)
        assert cause in errors


def test_a_report_that_cannot_be_written_does_not_fail_the_run(half_done, jigcell, monkeypatch):
    def disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("jigcell.console.report.write_atomically", disk_full)
    status, _, errors = jigcell("resume", half_done)
    assert status == 0
    assert "Cannot write the report: No space left on device" in errors


def test_a_folder_in_the_report_s_place_is_refused_before_the_run_goes_on(half_done, jigcell):
    (half_done / "report.html").unlink()
    (half_done / "report.html").mkdir()
    before = records_in(half_done)
    status, _, errors = jigcell("resume", half_done)
    assert (status, records_in(half_done)) == (2, before)
    assert "report.html has changed" in errors


def test_time_spent_paused_is_no_part_of_the_work_or_of_the_time_left(half_done):
    records = read_journal(half_done)
    last_pause = max(n for n, event in enumerate(records) if event.kind == "went_on")
    slow = [event.model_copy(update={"t": event.t + 1000 * (n >= last_pause)}) for n, event in enumerate(records)]
    prompt, delayed = EventFeed(), EventFeed()
    prompt.catch_up(records)
    delayed.catch_up(slow)
    assert sum(delayed.spent_s.values()) == pytest.approx(slow[-1].t)
    assert delayed.spent_s["paused"] == pytest.approx(prompt.spent_s["paused"] + 1000)
    assert delayed.left_s == pytest.approx(prompt.left_s)
    assert 9 * 1.0 < prompt.left_s < 9 * 6.0
