"""What a run leaves in its folder, and says as it ends."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from jigcell.cell import RunState
from jigcell.cli.run_pictures import write_assembled
from jigcell.cli.terminal import Exit, complain, say
from jigcell.config.files import write_json
from jigcell.console.report import REPORT, write_report
from jigcell.events import Event, start_of
from jigcell.matching import Matches

_EXITS = {"complete": Exit.DONE, "incomplete": Exit.INCOMPLETE, "stopped": Exit.STOPPED}
_MOST_TO_DO = 12


def leave_results(
    folder: Path, summary: dict[str, Any], events: Sequence[Event], run_state: RunState, matches: Matches | None
) -> None:
    """The journal holds the run, so a file that cannot be written loses nothing."""
    try:
        write_json(folder / "summary.json", summary)
    except OSError as error:
        complain(f"Cannot write the summary in {folder}: {error.strerror}.")
    if not events:
        return
    with suppress(OSError):
        write_assembled(folder, run_state, mirrored=start_of(events).mirrored)
    try:
        write_report(folder, events, matches)
    except Exception as error:  # Whatever it is, it must not change how the run ends.
        complain(f"Cannot write the report: {getattr(error, 'strerror', repr(error))}. Try: jigcell report {folder}")


def conclude(summary: dict[str, Any], folder: Path, clock: str = "machine time") -> Exit:
    """Print the closing summary."""
    verdicts, faults, to_do = summary["verdicts"], summary["faults"], summary["to_do"]
    sizes = " and ".join(f"{puzzle['rows']} x {puzzle['cols']}" for puzzle in summary["puzzles"])
    minutes = summary["machine_time_s"] / 60
    say(
        f"{summary['status'].capitalize()}: {summary['placed']} of {summary['pieces']} pieces placed"
        f"{f' ({sizes})' if sizes else ''}, in {minutes:.1f} minutes of {clock}."
    )
    say(
        f"Verdicts: {', '.join(f'{count} {name}' for name, count in verdicts.items())}; "
        f"{summary['withdrawn']} withdrawn. Frame rounds: {summary['frame_rounds']}."
    )
    if faults:
        say(f"Faults: {', '.join(f'{name} {count}' for name, count in faults.items())}.")
    for line in to_do[:_MOST_TO_DO]:
        say(f"- {line}")
    if len(to_do) > _MOST_TO_DO:
        say(f"- And {len(to_do) - _MOST_TO_DO} more, in summary.json.")
    if summary["status"] == "complete":
        say(f"Results are in {folder}; open {REPORT} there.")
    else:
        say(f"Then go on with: jigcell resume {folder}")
    return _EXITS[summary["status"]]
