"""The top of a guided run's report: the picture, and what is left, for the person who built it."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import oslex

from jigcell.cell import RunState
from jigcell.console.assets import assembled_picture, data_url, read_portrait, render_page
from jigcell.console.leftovers import Leftover, ending_of
from jigcell.console.wording import counted, sizes
from jigcell.vision.drawing import encoded

# Both assumed, to keep the file to a few megabytes.
_MAX_PICTURED = 200
_PORTRAIT_PX = 160

_FOR_A_PHONE = "For a phone, add --host 0.0.0.0."


def ending_html(folder: Path, run_state: RunState, summary: dict[str, Any]) -> str:
    ending, stopped = ending_of(run_state), summary["status"] == "stopped"
    lines = ending.lines[:1] if stopped else ending.lines
    if summary["status"] != "complete":
        lines = [*lines, f"To go on, or to add photos: jigcell resume {oslex.quote(folder)}", _FOR_A_PHONE]
    size = sizes(puzzle.values() for puzzle in summary["puzzles"])
    facts = [
        *([f"{size} pieces"] if size else []),
        f"{counted(max(1, round(summary['machine_time_s'] / 60)), 'minute')} with the guide open",
        f"{counted(summary['verdicts']['incorrect'], 'offer')} that did not fit",
    ]
    picture = data_url("image/jpeg", encoded(assembled_picture(folder, run_state, mirrored=True), ".jpg"))
    return render_page(
        "guide_report.html",
        title="Stopped for now" if stopped else ending.title,
        lines="".join(f"<p>{escape(line)}</p>" for line in lines),
        facts=" &middot; ".join(facts),
        picture=f'<img id="picture" src="{picture}" alt="The puzzle as it was built">' if summary["placed"] else "",
        leftovers="" if stopped else _leftovers(folder, ending.leftovers),
    )


def _leftovers(folder: Path, leftovers: Sequence[Leftover]) -> str:
    items = [
        f"<li>{_portrait(folder, each.piece)}"
        f"<p><b>Piece {each.piece}, in {escape(each.photo)}</b>{escape(each.reason)}</p></li>"
        for each in leftovers[:_MAX_PICTURED]
    ]
    more = f"<p>And {len(leftovers) - len(items):,} more.</p>" if len(items) < len(leftovers) else ""
    return f'<h3>Left over</h3><ul class="leftovers">{"".join(items)}</ul>{more}' if items else ""


def _portrait(folder: Path, piece: int) -> str:
    if (portrait := read_portrait(folder, piece)) is None:
        return ""
    # A portrait is stored upside down, as the table's y axis is.
    small = np.asarray(cv2.resize(portrait[::-1], (_PORTRAIT_PX,) * 2, interpolation=cv2.INTER_AREA), np.uint8)
    return f'<img src="{data_url("image/jpeg", encoded(small, ".jpg"))}" alt="">'
