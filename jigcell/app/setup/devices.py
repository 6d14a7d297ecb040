"""The steps that find the machine and the camera. Nothing moves."""

import re
import shutil
from collections.abc import Mapping

from jigcell.app.setup.areas import LAYOUT_KEYS, layout_of, layout_values
from jigcell.app.setup.motion import first_safe_z_mm
from jigcell.app.setup.progress import Progress, SetupStep
from jigcell.app.setup.proposal import proposed_table
from jigcell.app.setup.rehearsal import emulators_values
from jigcell.app.setup.rig_file import RigFile, Values
from jigcell.app.setup.session import Session, Unready, problem
from jigcell.config import PROFILES, Rig, load_profile
from jigcell.config.camera import CameraSettings
from jigcell.console.setup_page import Prompt
from jigcell.drivers import Check
from jigcell.drivers.cameras import camera_devices
from jigcell.drivers.discovery import Machine, discover, likely_ports
from jigcell.drivers.klipper.moonraker import NeedsApiKey

_CONNECTION = ("arm.protocol", "arm.port", "arm.baud", "arm.api_key")
_TRAVEL = ("arm.workspace.x_mm", "arm.workspace.y_mm", "arm.workspace.z_mm")
_WANTED_PX = {"head": [1920, 1440], "fixed": [4000, 3000]}
"""A device gives the nearest size that it has."""
_PI_CAMERA = ["rpicam-still", "--nopreview", "--immediate", "--width", "2028", "--height", "1520", "--output", "{path}"]


def find_machine(session: Session) -> None:
    file = session.file
    session.close_arm()
    port = _choose_port(session)
    machine = _discover(session, port)
    file.notice_edits()
    if profile := _profile_to_start_from(file, machine):
        file.progress = Progress()
    values = _machine_values(session, machine)
    if profile and (file.path.stem != "rig" or file.path.with_name(Rig.model_fields["calibration"].default).exists()):
        values["calibration"] = f"{file.path.stem}-calibration.json"  # The usual name may be another rig's.
    if SetupStep.TABLE not in file.progress.done:
        values |= _until_measured(file, machine, values, profile)
    file.write(values, profile)
    rig = file.load()
    checks = [check for check in session.connect(rig).examine() if not check.text.startswith("The firmware is ")]
    if any(check.level == "problem" for check in checks):
        raise Unready(checks)
    if not rig.arm.workspace.ring and any(key not in machine.values and not file.is_owners(key) for key in _TRAVEL):
        text = f"The travel below is a guess. If the machine has less, correct arm.workspace in {file.path} first."
        checks.append(Check("warning", text))
    text = f"jigcell treats it as {PROFILES[machine.profile]}."
    title = f"Found {machine.firmware}"
    session.ask(Prompt(title, [text, *machine.notes], {"next": "Go on"}, checks=checks, rows=_limits(rig)))
    if rig.arm.servo_s:
        _require_no_spindle(session)


def _discover(session: Session, port: str) -> Machine:
    """The rig file's API key is sent only to the rig file's own address."""
    arm = session.file.load().arm if session.file.exists else None
    key = arm.api_key if arm and arm.port == port else None
    while True:
        session.page.working("Asking the firmware what it is")
        try:
            return discover(port, key)
        except NeedsApiKey:
            text = ["Copy it from Fluidd's settings, or add this computer to trusted_clients in moonraker.conf."]
            prompt = Prompt("Moonraker asks for its API key", text, {"again": "Try again without"}, entry="The key")
            key = session.ask(prompt).text or None


def _profile_to_start_from(file: RigFile, machine: Machine) -> str | None:
    """None if the rig file suits this machine. Only a file that nobody has worked on is replaced."""
    if not file.exists:
        return machine.profile
    arm, found = file.load().arm, load_profile(machine.profile).arm
    untouched = not (file.progress.owners_keys or file.progress.done)
    if untouched and (arm.protocol, bool(arm.servo_s)) != (found.protocol, bool(found.servo_s)):
        return machine.profile
    if arm.protocol != found.protocol:
        raise problem(
            f"{file.path} has the protocol {arm.protocol}, and this is {machine.firmware}. Choose another port; or "
            "leave setup, and start it with the name of a new rig file."
        )
    return None


def _require_no_spindle(session: Session) -> None:
    text = ["A servo on that output turns the nozzle, so jigcell switches it on as soon as the machine has homed."]
    choices = {"next": "Only the servo. No spindle or laser is connected", "spindle": "A spindle or a laser"}
    if session.ask(Prompt("What is on the spindle output?", text, choices, primary="")).choice == "spindle":
        raise problem("It would start. Switch the power off, unplug the spindle or laser, and wire the servo there.")


def _choose_port(session: Session) -> str:
    ports = dict(likely_ports())
    if session.file.exists and (port := session.file.load().arm.port):
        ports = {port: "in the rig file"} | ports
    if session.emulated and (port := session.emulated.arm.port):
        ports = {port: "the emulator"}
    names = list(ports)
    choices = {str(n): f"{_without_password(name)} ({ports[name]})" for n, name in enumerate(names)}
    text = [
        "Plug the machine in, switch it on, and close any other program that drives it.",
        "Choose its port. jigcell only asks the firmware questions, though opening a port restarts some boards."
        if ports
        else "No serial port was found. Check the cable, or give a network address.",
    ]
    entry = "Another port, a Moonraker address such as http://printer.local:7125, or socket://HOST:PORT"
    entry = "" if session.emulated else entry
    while True:
        reply = session.ask(
            Prompt("Which port is the machine on?", text, choices | {"again": "Look again"}, entry=entry)
        )
        if reply.choice == "again":
            return _choose_port(session)
        if port := reply.text if reply.choice == "entry" else names[int(reply.choice)]:
            return port


def _machine_values(session: Session, machine: Machine) -> dict[str, object]:
    """What the firmware told, except where the owner has chosen otherwise, or setup has since checked."""
    checked = SetupStep.SWITCH in session.file.progress.done
    values = {
        key: value
        for key, value in machine.values.items()
        if key in _CONNECTION or not (checked or session.file.is_owners(key))
    }
    return values | (emulators_values(session.emulated) if session.emulated else {})


def _until_measured(file: RigFile, machine: Machine, values: Values, profile: str | None) -> dict[str, object]:
    """Heights and areas that suit the travel, to stand in the rig file until the later steps have measured them."""
    old = load_profile(profile) if profile else file.load()
    told = None if file.is_owners("arm.workspace.z_mm") else machine.values.get("arm.workspace.z_mm")
    low, high = file.progress.z_travel_mm = (told[0], told[1]) if isinstance(told, list) else old.arm.workspace.z_mm
    guesses: dict[str, object] = {}
    if not file.is_owners("arm.safe_z_mm", "table.z_mm"):
        safe_z_mm = first_safe_z_mm(low, high, homes_down=bool(machine.values.get("arm.z_home_mm")))
        guesses = {"arm.safe_z_mm": safe_z_mm, "table.z_mm": low + 1}
        guesses |= {"arm.workspace.z_mm": told} if told else {}
    rig = file.preview({**values, **guesses}, profile)
    if file.progress.laid_out or file.is_owners(*LAYOUT_KEYS) or rig.arm.workspace.ring:
        return guesses
    if (proposal := proposed_table(rig, camera_known=False)) is None:
        width, depth = (high - low for low, high in (rig.arm.workspace.x_mm, rig.arm.workspace.y_mm))
        raise problem(
            f"The nozzle reaches only {width:.0f} x {depth:.0f} mm. The smallest puzzle, its loose pieces and the "
            "fiducials need about 170 x 130 mm. If the machine is larger, correct its travel in the firmware."
        )
    return {**guesses, **layout_values(layout_of(proposal))}


def _limits(rig: Rig) -> list[tuple[str, ...]]:
    arm, space = rig.arm, rig.arm.workspace
    axes = (
        ("x", space.x_mm, arm.speed_mm_s, "mm"),
        ("y", space.y_mm, arm.speed_mm_s, "mm"),
        ("z", space.z_mm, arm.z_speed_mm_s, "mm"),
        ("turn", space.turn_deg, arm.turn_speed_deg_s, "degrees"),
    )
    rows = [(name, f"{low:g} to {high:g} {unit}", f"{speed:g} {unit}/s") for name, (low, high), speed, unit in axes]
    return [("Axis", "Travel", "Top speed"), *rows]


def find_camera(session: Session) -> None:
    session.camera.close()
    old = session.file.load().camera
    values = _choose_camera(session, old)
    text = ["A camera on the head sees more detail. A fixed one must see the whole table, and needs many more pixels."]
    choices = {"head": "On the head, beside the nozzle", "fixed": "Fixed above the table"}
    mount = session.ask(Prompt("Where is the camera mounted?", text, choices, old.mount)).choice
    values |= {"camera.mount": mount}
    if not session.file.is_owners("camera.resolution_px") and mount != old.mount:
        values |= {"camera.resolution_px": _WANTED_PX[mount]}
    session.camera.open(session.file.preview(values))
    height, width = session.camera.capture().shape[:2]
    text = [f"It gives {width} x {height} pixels. It should look straight down at the table. Focus comes later."]
    choices = {"next": "Yes, that is the one", "other": "Choose another"}
    prompt = Prompt("Is this the right camera?", text, choices, checks=session.camera.warnings, show=["light"])
    if session.ask(prompt).choice == "other":
        find_camera(session)
        return
    session.file.write({key: value for key, value in values.items() if key != "camera.resolution_px"})
    if not session.record({"camera.resolution_px": [width, height]}):
        raise problem("The camera does not give the size in camera.resolution_px. Choose the camera that does.")


def _choose_camera(session: Session, old: CameraSettings) -> dict[str, object]:
    cameras = _cameras(session, old)
    labels = list(cameras)
    choices = {str(n): label for n, label in enumerate(labels)} | {"again": "Look again"}
    text = ["Close any other program that uses it." if cameras else "No camera was found. Check its cable."]
    entry = "Or a stream's address, such as http://printer.local/webcam/?action=stream"
    prompt = Prompt("Which camera looks at the table?", text, choices, entry="" if session.emulated else entry)
    reply = session.ask(prompt)
    if reply.choice == "again" or (reply.choice == "entry" and not reply.text):
        return _choose_camera(session, old)
    values = {"camera.source": reply.text} if reply.choice == "entry" else cameras[labels[int(reply.choice)]]
    return {**values, "camera.command": []} if old.command and "camera.source" in values else dict(values)


def _cameras(session: Session, old: CameraSettings) -> Mapping[str, Values]:
    """The values that choose each camera, by its label."""
    if session.emulated:
        return {"The emulator's camera": {}}
    cameras: dict[str, Values] = {}
    if old.command or session.file.is_owners("camera.source") or SetupStep.CAMERA in session.file.progress.done:
        cameras[f"{old.command[0] if old.command else _without_password(str(old.source))} (in the rig file)"] = {}
    for device in camera_devices():
        cameras[f"Camera {device}"] = {"camera.source": int(device.split()[0])}
    if shutil.which(_PI_CAMERA[0]):
        cameras["A Raspberry Pi camera module"] = {"camera.command": _PI_CAMERA}
    return cameras


def _without_password(address: str) -> str:
    return re.sub(r"//[^/]*@", "//", address)
