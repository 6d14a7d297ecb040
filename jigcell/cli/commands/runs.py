"""`run`, `resume`, `report` and `replay`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

from jigcell.app.options import ViewOptions
from jigcell.cli import options
from jigcell.cli.terminal import exit_with, say

_MAX_SHOWN = 10
"""Differences that `replay` lists. Chosen to fit on one screen."""


def run(
    rig: options.RigArgument,
    out: options.Out = None,
    console: options.Console = False,
    host: options.Host = None,
    port: options.Port = None,
) -> None:
    """Assemble the pieces that lie in a calibrated rig's supply area.

    One Ctrl-C pauses at a safe point, and a second stops at once. jigcell resume goes on afterwards.
    Writes report.html, summary.json, the journal, and pictures.
    """
    from jigcell.app import runs
    from jigcell.cli.frontend import Terminal
    from jigcell.cli.summaries import show_run

    with Terminal() as terminal:
        result = runs.run(rig, out, ViewOptions(console, host, port), terminal)
    show_run(result)
    exit_with(result.status)


def resume(
    folder: options.RunArgument,
    rig: Annotated[
        Path | None,
        Option(metavar="RIG.yaml", help="The rig file, if it has moved.", show_default="the run's", readable=False),
    ] = None,
    console: options.Console = False,
    speed: options.Speed = None,
    host: options.Host = None,
    port: options.Port = None,
) -> None:
    """Go on with a run that was stopped, killed or left incomplete.

    The cell homes, looks at the whole table again, and keeps its verdicts. A guided run opens its page again.
    """
    from jigcell.app import runs
    from jigcell.cli.frontend import Terminal
    from jigcell.cli.summaries import show_run

    with Terminal() as terminal:
        result = runs.resume(folder, rig, ViewOptions(console, host, port, speed), terminal)
    show_run(result)
    exit_with(result.status)


def report(folder: options.RunArgument) -> None:
    """Write a run's report.html again from its journal, even if the run was killed or is still going.

    The report is one file that opens in any browser, with a replay of the assembly.
    """
    from jigcell.app.runs import rewrite_report

    say(f"Wrote {rewrite_report(folder)}")


def replay(folder: options.RunArgument) -> None:
    """Make a run's decisions again from its journal, with no rig, and check that they come out the same.

    Exits 1 if any differs, as it may under another release of jigcell.
    """
    from jigcell.cell import read_journal
    from jigcell.cell.replay import replay as decisions_of
    from jigcell.cli.frontend import Terminal

    events = read_journal(folder)
    kinds, differing = Counter[str](), []
    with Terminal() as terminal:
        for decision in decisions_of(events):
            terminal.progress("Replaying", decision.number, len(events))
            kinds[decision.recorded.kind] += 1
            if decision.differences:
                differing.append(decision)
    for decision in differing[:_MAX_SHOWN]:
        say(f"Record {decision.number} ({decision.recorded.kind}) differs in: {', '.join(decision.differences)}.")
    say(
        f"{kinds.total() - len(differing)} of {kinds.total()} decisions came out the same "
        f"(matchings {kinds['matched']}, plans {kinds['plan']}, choices of piece {kinds['chosen']})."
    )
    exit_with("incomplete" if differing else "complete")
