"""The commands that set a rig up, run it, and work on a run's folder."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import oslex
from typer import Argument, Option

from jigcell.app.options import BoxOptions, Firmware, ViewOptions, WorldOptions
from jigcell.cli import options
from jigcell.cli.terminal import exit_with, say
from jigcell.config import PROFILES, InputError, load_rig
from jigcell.config.calibration import Step
from jigcell.options import PolicyName

_MAX_SHOWN = 10
"""Differences that `replay` lists. Chosen to fit on one screen."""
_MACHINES = "; ".join(f"{name}: {about}" for name, about in PROFILES.items())


def setup(
    rig: Annotated[
        Path, Argument(metavar="[RIG.yaml]", help="The rig file to write, or to go on with.", readable=False)
    ] = Path("rig.yaml"),
    emulator: Annotated[
        Path | None, Option(metavar="DIR", help="Rehearse on the jigcell emulate that serves DIR.", readable=False)
    ] = None,
    host: options.Host = None,
    port: options.Port = None,
) -> None:
    """Open a page that leads from a plugged-in machine to a verified rig file and calibration.

    Nothing moves until you say so there. Each step is saved: run the command again to go on.
    Exits 0 once the rig is ready, and 1 if you leave before that.
    """
    from jigcell.app import runs
    from jigcell.app.assembly import listening
    from jigcell.app.setup import set_up
    from jigcell.cli.frontend import Terminal
    from jigcell.cli.summaries import run_and_exit

    view = ViewOptions(True, host, port)
    with listening(view) as address:
        assert address
        ending = set_up(rig, emulator, address, Terminal())
        if ending.run:
            run_and_exit(
                lambda terminal: runs.run(ending.rig_file, None, view, terminal, loads=ending.loads, address=address)
            )
    exit_with(ending.status)


def init(
    rig: Annotated[Path, Argument(metavar="[RIG.yaml]", help="The file to write.")] = Path("rig.yaml"),
    machine: Annotated[str, Option("--machine", "--protocol", metavar="NAME", help=f"{_MACHINES}.")] = "grbl",
) -> None:
    """Write a commented rig file for your kind of machine."""
    from jigcell.app.commissioning import write_rig_file

    rig = write_rig_file(rig, machine.lower())
    others = ", ".join(name for name in PROFILES if name != machine.lower())
    say(f"Wrote {rig} for {PROFILES[machine.lower()]}. (--machine also takes {others}.)")
    say(f"Next: set the lines marked EDIT, then run jigcell doctor {oslex.quote(rig)}")


def doctor(
    rig: Annotated[
        Path | None,
        Argument(metavar="[RIG.yaml]", help="Without one, only list the ports and cameras.", readable=False),
    ] = None,
    notify: Annotated[
        bool, Option("--notify", help="Also send a test message, as the rig file's notify says.")
    ] = False,
) -> None:
    """Check a rig without moving it, and name the next step.

    Connecting resets a Grbl, which switches its vacuum off.
    """
    from jigcell.app.commissioning import (
        check_arm,
        check_calibration,
        check_camera,
        check_layout,
        check_notify,
        send_test_notification,
    )
    from jigcell.drivers.cameras import camera_devices
    from jigcell.drivers.serial_port import serial_ports

    settings = load_rig(rig) if rig else None
    for title, devices in (("Serial ports", serial_ports()), ("Cameras", camera_devices())):
        say(f"{title}:{'' if devices else ' none found'}")
        for device in devices:
            say(f"  {device}")
    if rig is None or settings is None:
        say("Next: run jigcell setup. Or write a rig file with jigcell init, and give it to jigcell doctor.")
        return
    problems = 0
    notifications = ("Notifications", send_test_notification if notify else check_notify)
    for title, checks in (("Table", check_layout), ("Arm", check_arm), ("Camera", check_camera), notifications):
        say(f"{title}:")
        for check in checks(settings):
            say(f"  {check.level:8}{check.text}")
            problems += check.level == "problem"
    calibration = check_calibration(settings, rig)
    say("Calibration:")
    say(f"  {calibration.level:8}{calibration.text}")
    if problems:
        say(f"Next: mend the problem{'s' * (problems > 1)} above, then run jigcell doctor {oslex.quote(rig)}")
        exit_with("incomplete")
    if calibration.level == "ok":
        say(f"Next: spread the pieces out, then run jigcell run {oslex.quote(rig)}")
    else:
        say(f"Next: try the arm with jigcell jog {oslex.quote(rig)}, then run jigcell calibrate {oslex.quote(rig)}")


def jog(rig: options.RigArgument) -> None:
    """Move the arm by hand, one typed line at a time. Ctrl-C stops it at once.

    Lines can also be piped in. The first that fails then ends the command.
    """
    from jigcell.cli.jogging import jog_until_quit
    from jigcell.drivers import Refused

    try:
        jog_until_quit(load_rig(rig))
    except Refused as error:
        raise InputError(str(error)) from None


def calibrate(
    rig: Annotated[Path | None, Argument(metavar="RIG.yaml", help="The rig file.", readable=False)] = None,
    out: options.Out = None,
    step: Annotated[
        list[Step] | None,
        Option(metavar="NAME", help=f"Do only this step; repeatable: {', '.join(Step)}.", show_default="all"),
    ] = None,
    photos: Annotated[
        Path | None, Option(metavar="DIR", help="Fit the lens to saved photos of the target.", readable=False)
    ] = None,
    sim: Annotated[bool, Option("--sim", help="Calibrate a simulated rig: RIG.yaml's, if it is given.")] = False,
    size: options.Size = None,
    cut: options.Cut = None,
    seed: options.Seed = 1,
    protocol: options.Protocol = Firmware.GRBL,
    camera: options.Camera = None,
    world: options.World = "ideal",
    in_place: Annotated[
        bool, Option("--in-place", help="After a bumped camera: measure its new pose, and leave the table as it is.")
    ] = False,
) -> None:
    """Measure where the camera, the table and the arm are relative to each other, and verify it by placing a piece.

    Writes the printable target, calibration.json and residuals.png.
    If verification fails it exits 1, and the earlier calibration stays.
    """
    from jigcell.app.calibrate import calibrate_rig
    from jigcell.cli.frontend import CalibrationTerminal

    chosen = WorldOptions(size, cut, seed, protocol=protocol, camera=camera, rig=rig, world=world)
    result = calibrate_rig(out, set(step or Step), photos, sim, chosen, CalibrationTerminal(), in_place=in_place)
    exit_with(result.status)


def plan(
    rig: options.RigArgument,
    pieces: Annotated[int, Option(metavar="N", help="The box's count of pieces.", show_default=False)],
    puzzle: Annotated[str, Option(metavar="WxH", help="The finished puzzle's size in mm.", show_default=False)],
) -> None:
    """Say whether a puzzle fits a rig, in how many loads and how long it takes, and draw the table. Nothing moves.

    If it does not fit, says what would, and exits 1.
    """
    from jigcell.app import planning

    found = planning.plan(rig, pieces, puzzle)
    for line in found.text.splitlines():
        say(line)
    exit_with("complete" if found.fits else "incomplete")


def run(
    rig: options.RigArgument,
    out: options.Out = None,
    loads: Annotated[
        bool, Option("--loads", help="The table holds only part of the box: stack each load, and ask for the next.")
    ] = False,
    lid: options.Lid = None,
    size: options.BoxSize = None,
    pieces: options.BoxPieces = None,
    policy: options.Policy = PolicyName.BELIEFS,
    console: options.Console = False,
    host: options.Host = None,
    port: options.Port = None,
) -> None:
    """Assemble the pieces that lie in a calibrated rig's supply area.

    One Ctrl-C pauses at a safe point, and a second stops at once. jigcell resume goes on afterwards.
    Writes report.html, summary.json, the journal, and pictures.
    """
    from jigcell.app import runs
    from jigcell.app.box import read_box
    from jigcell.cli.summaries import run_and_exit

    box = read_box(BoxOptions(lid, size, pieces))
    run_and_exit(lambda terminal: runs.run(rig, out, ViewOptions(console, host, port), terminal, box, policy, loads))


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
    from jigcell.cli.summaries import run_and_exit

    run_and_exit(lambda terminal: runs.resume(folder, rig, ViewOptions(console, host, port, speed), terminal))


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
    releases = Counter[str]()
    with Terminal() as terminal:
        for decision in decisions_of(events):
            terminal.progress("Replaying", decision.number, len(events))
            kinds[decision.recorded.kind] += 1
            releases[decision.release] += 1
            if decision.differences:
                differing.append(decision)
    for decision in differing[:_MAX_SHOWN]:
        say(f"Record {decision.number} ({decision.recorded.kind}) differs in: {', '.join(decision.differences)}.")
    say(
        f"{kinds.total() - len(differing)} of {kinds.total()} decisions came out the same "
        f"(matchings {kinds['matched']}, plans {kinds['plan']}, choices of piece {kinds['chosen']})."
    )
    for release, count in releases.items():
        if release != version("jigcell"):
            name = f"release {release[:20]!r}" if release else "an earlier release"
            say(f"{count} of the decisions came from {name} of jigcell, and this one may decide differently.")
    exit_with("incomplete" if differing else "complete")
