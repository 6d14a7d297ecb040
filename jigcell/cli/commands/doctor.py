"""`jigcell doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from jigcell.cli.terminal import Exit, say


def doctor(
    rig: Annotated[
        Path | None,
        typer.Argument(metavar="[RIG.yaml]", help="Without one, only list the ports and cameras.", readable=False),
    ] = None,
) -> None:
    """Check a rig without moving it, and name the next step.

    Connecting resets a Grbl, which switches its vacuum off.
    """
    from jigcell.cli.doctor import check_arm, check_calibration, check_camera, check_layout
    from jigcell.config import load_rig
    from jigcell.drivers.devices import camera_devices, serial_ports

    settings = load_rig(rig) if rig else None
    for title, devices in (("Serial ports", serial_ports()), ("Cameras", camera_devices())):
        say(f"{title}:{'' if devices else ' none found'}")
        for device in devices:
            say(f"  {device}")
    if rig is None or settings is None:
        say("Next: write a rig file with jigcell init, and give it to jigcell doctor.")
        return
    problems = 0
    for title, checks in (("Table", check_layout), ("Arm", check_arm), ("Camera", check_camera)):
        say(f"{title}:")
        for check in checks(settings):
            say(f"  {check.level:8}{check.text}")
            problems += check.level == "problem"
    calibration = check_calibration(settings, rig)
    say("Calibration:")
    say(f"  {calibration.level:8}{calibration.text}")
    if problems:
        say(f"Next: mend the problem{'s' * (problems > 1)} above, then run jigcell doctor {rig}")
        raise typer.Exit(Exit.INCOMPLETE)
    if calibration.level == "ok":
        say(f"Next: spread the pieces out, then run jigcell run {rig}")
    else:
        say(f"Next: try the arm with jigcell jog {rig}, then run jigcell calibrate {rig}")
