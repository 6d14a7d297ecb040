"""Runs the cell on a rig, real or simulated, and leaves its results in the run's folder."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibration import Calibration, Station
from config import InputError, Rig
from config.files import write_json
from controller.cell import Cell, Journal, Ledger, summarise
from controller.cell.journal import JOURNAL, refusal_to_overwrite
from controller.cli.questions import TerminalQuestions
from controller.cli.run_pictures import keep_picture, write_assembled
from controller.cli.terminal import Exit, Report, complain, say
from controller.motion import CheckedCamera, Fault, Record, RobotHands
from drivers import Camera, Clock, SafeArm, obey_signals

_EXITS = {"complete": Exit.DONE, "incomplete": Exit.INCOMPLETE, "stopped": Exit.STOPPED}
_MOST_TO_DO = 12


@dataclass(frozen=True)
class Machine:
    rig: Rig
    arm: SafeArm
    camera: Camera
    clock: Clock
    calibration: Calibration


def require_unused(folder: Path) -> None:
    if (folder / JOURNAL).exists():
        raise InputError(refusal_to_overwrite(folder))


def run_cell(
    folder: Path,
    machine: Machine,
    start: Record | None,
    report: Report,
    listeners: Sequence[Callable[[Record], None]] = (),
) -> dict[str, Any]:
    """Begin a run with those fields in its first record, or with None continue the folder's. Returns the summary."""
    rig = machine.rig
    with closing(Journal(folder, machine.clock.now_s, resume=start is None)) as journal:
        ledger = Ledger.of(journal.records)
        journal.listeners += [ledger.apply, *listeners]
        camera = CheckedCamera(machine.camera)
        camera.on_bad_frame = lambda seen: journal.write(
            "fault", fault=Fault.BAD_FRAME, noticed=seen, remedy="took another"
        )
        station = Station(rig, machine.arm, camera, machine.calibration)
        hands = RobotHands(station, ledger.stock, journal.write, lambda name, image: keep_picture(folder / name, image))
        cell = Cell(hands, journal, ledger, rig.cell, TerminalQuestions(), report)
        with obey_signals(machine.arm):
            cell.run(start)
        summary = summarise(ledger, cell.stopped_by, journal.records[-1]["t"] if journal.records else 0.0)
    try:
        write_json(folder / "summary.json", summary)
    except OSError as error:
        complain(f"Cannot write the summary in {folder}: {error.strerror}.")
    with suppress(OSError):
        write_assembled(folder, ledger, mirrored=machine.calibration.lens.mirrored)
    return summary


def conclude(summary: dict[str, Any], folder: Path) -> Exit:
    """Print the closing summary."""
    verdicts, faults, to_do = summary["verdicts"], summary["faults"], summary["to_do"]
    sizes = " and ".join(f"{puzzle['rows']} x {puzzle['cols']}" for puzzle in summary["puzzles"])
    minutes = summary["machine_time_s"] / 60
    say(
        f"{summary['status'].capitalize()}: {summary['placed']} of {summary['pieces']} pieces placed"
        f"{f' ({sizes})' if sizes else ''}, in {minutes:.1f} minutes of machine time."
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
    say(f"Results are in {folder}" if summary["status"] == "complete" else f"Then go on with: jigcell resume {folder}")
    return _EXITS[summary["status"]]
