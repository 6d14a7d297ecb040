"""Writes a run's report: one self-contained HTML file, with its text as plain HTML and its replay as a script."""

import base64
import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

import oslex

from jigcell.cell import State
from jigcell.config.files import FORMAT, write_atomically
from jigcell.console.assets import atlas, bundle, data_url, matrix_scores, render_page, static_text
from jigcell.console.feed import PAUSED, EventFeed, PageUpdate
from jigcell.console.guide_report import ending_html
from jigcell.console.summary import STATE_LABELS, summary_of
from jigcell.console.wording import counted, duration, sizes
from jigcell.events import Event, Join, start_of
from jigcell.matching import Matches
from jigcell.solver import Verdict

REPORT = "report.html"

# All assumed.
_ATLAS_PX = 2048  # Keeps the file to a few megabytes.
_MAX_LISTED = 6  # More entries of M than this are only counted.
_MAX_ROUNDS = 10  # Of more frame rounds than this, the first and the last few are listed.
_SIGNS = {"complete": "\u2713", "incomplete": "!", "stopped": "\u25a0"}
_KINDS = {"simulate": "Simulated run", "run": "Run on a rig", "guide": "Guided assembly"}
_ROUND_HEADINGS = "Round", "Proposal", "Fixed in M", "Banned in M", "Withdrawn", "New in the tour"

_Row = tuple[int, float, Sequence[object]]
"""An update's index, its time, and the other columns. The time is a button that moves the replay to that update."""


def write_report(folder: Path, events: Sequence[Event], matches: Matches | None) -> Path:
    feed, start = EventFeed(), start_of(events)
    feed.catch_up(events)
    summary, matrix = summary_of(events, feed.run_state), matrix_scores(matches)
    pieces = len(feed.run_state.inventory.shapes)
    portraits = data_url("image/jpeg", atlas(folder, pieces, _ATLAS_PX))
    data = {"format": FORMAT, "events": feed.updates, "matrix": matrix, "atlas": portraits}
    data["to_do_at_mm"] = summary["to_do_at_mm"]
    script, guided = bundle("report.js"), feed.run_state.guided.active
    placed = f"{summary['placed']:,} of {counted(summary['pieces'], 'piece')}"
    size = sizes(puzzle.values() for puzzle in summary["puzzles"])
    page = render_page(
        "report.html",
        name=escape(folder.resolve().name),
        kind=escape(_KINDS.get(start.command, "Run")),
        when=escape(start.when[:16].replace("T", " at ")),
        status=summary["status"],
        ending=ending_html(folder, feed.run_state, summary) if guided else "",
        open="" if guided else "open",
        sign=_SIGNS[summary["status"]],
        headline=f"{summary['status'].capitalize()}: {placed} placed",
        figures=_figures(summary, size),
        to_do=_to_do(summary, folder),
        rounds=_rounds(feed.updates, matrix),
        faults=_faults(feed.updates),
        orders=_orders(feed.updates),
        time=_time(feed),
        style=static_text("style.css") + static_text("report.css"),
        icon=data_url("image/svg+xml", static_text("icon.svg").encode()),
        # In a script element, only "<" could end the text.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_atomically(folder / REPORT, page.encode(errors="replace"))
    return folder / REPORT


def _figures(summary: dict[str, Any], size: str) -> str:
    figures = {
        "Puzzle": size or "None",
        "Time": duration(summary["machine_time_s"]),
        **{verdict.capitalize(): f"{count:,}" for verdict, count in summary["verdicts"].items()},
        "Withdrawn": summary["withdrawn"],
        "Frame rounds": summary["frame_rounds"],
        "Faults": sum(summary["faults"].values()),
        "Operator's marks": summary["orders"]["marks"],
        "Operator's skips": summary["orders"]["skips"],
    }
    return "".join(f"<div><dt>{name}</dt><dd>{escape(str(value))}</dd></div>" for name, value in figures.items())


def _to_do(summary: dict[str, Any], folder: Path) -> str:
    if summary["status"] == "complete":
        return '<p class="quiet">Nothing.</p>'
    items = "".join(f"<li>{escape(line)}</li>" for line in summary["to_do"])
    console = " --console" if summary["orders"]["marks"] + summary["orders"]["skips"] else ""
    command = f"jigcell resume {escape(oslex.quote(folder))}{console}"
    return f'<ol id="to-do">{items}</ol><p>Then go on with <code>{command}</code></p>'


def _table(headings: Sequence[str], rows: Iterable[_Row], otherwise: str) -> str:
    body = "".join(
        f'<tr><td><button class="link" data-event="{event}">{duration(time_s)}</button></td>'
        f"{''.join(f'<td>{escape(str(value))}</td>' for value in columns)}</tr>"
        for event, time_s, columns in rows
    )
    head = "".join(f"<th>{heading}</th>" for heading in ("Time", *headings))
    table = f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    return table if body else f'<p class="quiet">{otherwise}</p>'


def _rounds(updates: Sequence[PageUpdate], matrix: dict[str, Any]) -> str:
    rows, note, half = list(_frame_rounds(updates, matrix)), "", _MAX_ROUNDS // 2
    if len(rows) > _MAX_ROUNDS:
        note = f'<p class="quiet">These are the first {half} and the last {half} of {len(rows):,} rounds.</p>'
        del rows[half:-half]
    return note + _table(_ROUND_HEADINGS, rows, "The frame was never solved.")


def _frame_rounds(updates: Sequence[PageUpdate], matrix: dict[str, Any]) -> Iterator[_Row]:
    """A row for each solution of the frame, with the entries of M that changed since the previous one."""
    right, left, numbers = set(matrix["right"]), set(matrix["left"]), itertools.count(1)
    verdicts: dict[int, str] = {}
    entries: dict[Join, str | None] = {}  # The verdict on each (row piece, column piece).
    before: dict[Join, str | None] = {}
    toured: set[Join] = set()

    def entries_of(a: int, b: int) -> list[Join]:
        return [(row // 4, column // 4) for row, column in ((a, b), (b, a)) if row in right and column in left]

    for index, update in enumerate(updates):
        if trial := update.get("trial"):
            verdicts[trial["number"]] = trial["verdict"]
        for name, number in update.get("joins", {}).items():
            verdict = verdicts.get(number)
            for entry in entries_of(*map(int, name.split("-"))):
                entries[entry] = None if verdict == Verdict.UNDECIDABLE else verdict
        if update.get("frame"):
            changed = [entry for entry, verdict in entries.items() if verdict != before.get(entry)]
            changes = [
                _listed([entry for entry in changed if entries[entry] == verdict])
                for verdict in (Verdict.CORRECT, Verdict.INCORRECT, None)
            ]
            tours = [puzzle["tour"] for puzzle in update["plan"]]
            steps = {step for tour in tours for step in zip(tour, tour[1:] + tour[:1], strict=True) if None not in step}
            if update["tour"]:  # It was solved apart from the layout, and leaves out the joins that are made.
                steps = {entry for join in update["tour"] for entry in entries_of(*join)}
                steps |= {entry for entry, verdict in entries.items() if verdict == Verdict.CORRECT}
            proposal = sizes((puzzle["rows"], puzzle["cols"]) for puzzle in update["plan"])
            yield index, update["t"], [next(numbers), proposal, *changes, counted(len(steps - toured), "join")]
            before, toured = dict(entries), steps


def _listed(entries: Sequence[Join]) -> str:
    if len(entries) > _MAX_LISTED:
        return f"{len(entries)} entries"
    return ", ".join(f"{row}\u2192{column}" for row, column in entries) or "\u2013"


def _faults(updates: Sequence[PageUpdate]) -> str:
    rows = ((index, update["t"], update["fault"]) for index, update in enumerate(updates) if "fault" in update)
    return _table(("Fault", "What was noticed", "What the cell did"), rows, "None.")


def _orders(updates: Sequence[PageUpdate]) -> str:
    """Each mark and skip, and when it ceased to count."""
    given: list[tuple[int, float, list[str]]] = []
    in_force: dict[tuple[object, ...], list[str]] = {}
    for index, update in enumerate(updates):
        if "orders" not in update:
            continue
        now = {tuple(order["undo"].values()): order["text"] for order in update["orders"]}
        for ended in in_force.keys() - now.keys():
            in_force.pop(ended)[1] = f"Undone or replaced at {duration(update['t'])}"
        for new in [key for key in now if key not in in_force]:
            in_force[new] = [now[new], "In force"]
            given.append((index, update["t"], in_force[new]))
    return _table(("Order", "State"), given, "None.")


def _time(feed: EventFeed) -> str:
    names = {state.value: doing for state, doing in STATE_LABELS.items()} | {PAUSED: "Paused"}
    spent = [
        (state, seconds)
        for state, seconds in sorted(feed.spent_s.items(), key=lambda item: -item[1])
        if state != State.STOPPED
    ]
    total_s = sum(seconds for _, seconds in spent)
    return "".join(
        f"<tr><th>{escape(names.get(state, state))}</th>"
        f'<td><progress max="{spent[0][1]:.1f}" value="{seconds:.1f}"></progress></td>'
        f"<td>{duration(seconds)}</td><td>{seconds / total_s:.0%}</td></tr>"
        for state, seconds in spent
        if seconds >= 0.5
    )
