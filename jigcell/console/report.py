"""A run's report: one HTML file that needs nothing else. Its words are in the page, and its replay in a script."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from jigcell.cell import State
from jigcell.config.files import FORMAT, write_atomically
from jigcell.console.assets import atlas, scores
from jigcell.console.feed import PAUSED, EventFeed, PageUpdate
from jigcell.console.messages import DOING, counted, duration, sizes
from jigcell.console.pages import bundle, filled, source
from jigcell.console.summary import Round, frame_rounds, summary_of
from jigcell.events import Event, Join, start_of
from jigcell.matching import Matches

REPORT = "report.html"

_ATLAS_PX = 2048
_MOST_NAMED = 6
_SIGNS = {"complete": "\u2713", "incomplete": "!", "stopped": "\u25a0"}
_KINDS = {"simulate": "Simulated run", "run": "Run on a rig", "guide": "Guided assembly"}


def write_report(folder: Path, events: Sequence[Event], matches: Matches | None) -> Path:
    feed, start = EventFeed(), start_of(events)
    feed.catch_up(events)
    summary, matrix = summary_of(events, feed.run_state), scores(matches)
    pieces = len(feed.run_state.inventory.shapes)
    portraits = _data_url("image/jpeg", atlas(folder, pieces, _ATLAS_PX))
    data = {"format": FORMAT, "events": feed.updates, "matrix": matrix, "atlas": portraits}
    script = bundle("report.js")
    placed = f"{summary['placed']:,} of {counted(summary['pieces'], 'piece')}"
    size = sizes(puzzle.values() for puzzle in summary["puzzles"])
    page = filled(
        "report.html",
        name=escape(folder.resolve().name),
        kind=escape(_KINDS.get(start.command, "Run")),
        when=escape(start.when[:16].replace("T", " at ")),
        status=summary["status"],
        sign=_SIGNS[summary["status"]],
        headline=f"{summary['status'].capitalize()}: {placed} placed",
        figures=_figures(summary, size),
        to_do=_to_do(summary, folder),
        rounds=_rounds(list(frame_rounds(feed.updates, matrix))),
        faults=_faults(feed.updates),
        time=_time(feed),
        style=source("style.css") + source("report.css"),
        icon=_data_url("image/svg+xml", source("icon.svg").encode()),
        # In a script element, only "<" could end the text.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_atomically(folder / REPORT, page.encode(errors="replace"))
    return folder / REPORT


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _figures(summary: dict[str, Any], size: str) -> str:
    figures = {
        "Puzzle": size or "None",
        "Time": duration(summary["machine_time_s"]),
        **{verdict.capitalize(): f"{count:,}" for verdict, count in summary["verdicts"].items()},
        "Withdrawn": summary["withdrawn"],
        "Frame rounds": summary["frame_rounds"],
        "Faults": sum(summary["faults"].values()),
    }
    return "".join(f"<div><dt>{name}</dt><dd>{escape(str(value))}</dd></div>" for name, value in figures.items())


def _to_do(summary: dict[str, Any], folder: Path) -> str:
    if summary["status"] == "complete":
        return '<p class="quiet">Nothing.</p>'
    items = "".join(f"<li>{escape(line)}</li>" for line in summary["to_do"])
    return f"<ul>{items}</ul><p>Then go on with <code>jigcell resume {escape(str(folder))}</code></p>"


def _table(headings: Sequence[str], rows: Iterable[tuple[int, float, Sequence[object]]], otherwise: str) -> str:
    """Each row starts with a time, which takes the replay to the event of that index."""
    body = "".join(
        f'<tr><td><button class="link" data-event="{event}">{duration(time_s)}</button></td>'
        f"{''.join(f'<td>{escape(str(cell))}</td>' for cell in cells)}</tr>"
        for event, time_s, cells in rows
    )
    head = "".join(f"<th>{heading}</th>" for heading in ("Time", *headings))
    table = f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    return table if body else f'<p class="quiet">{otherwise}</p>'


def _rounds(rounds: Sequence[Round]) -> str:
    def named(entries: Sequence[Join]) -> str:
        if len(entries) > _MOST_NAMED:
            return f"{len(entries)} entries"
        return ", ".join(f"{row}\u2192{column}" for row, column in entries) or "\u2013"

    def cells(number: int, each: Round) -> list[object]:
        changes = map(named, (each.fixed, each.banned, each.freed))
        return [number, sizes(each.puzzles), *changes, counted(each.new_in_tour, "join")]

    rows = ((each.event, each.time_s, cells(number, each)) for number, each in enumerate(rounds, 1))
    headings = "Round", "Proposal", "Fixed in M", "Banned in M", "Withdrawn", "New in the tour"
    return _table(headings, rows, "The frame was never solved.")


def _faults(events: Sequence[PageUpdate]) -> str:
    rows = ((index, event["t"], event["fault"]) for index, event in enumerate(events) if "fault" in event)
    return _table(("Fault", "What was noticed", "What the cell did"), rows, "None.")


def _time(feed: EventFeed) -> str:
    names = {state.value: doing for state, doing in DOING.items()} | {PAUSED: "Paused"}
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
