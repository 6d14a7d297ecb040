"""The steps that find the machine and the camera. Nothing moves."""

import re
import shutil
from collections.abc import Mapping

from jigcell.app.setup.areas import proposed_table
from jigcell.app.setup.rig_file import Progress, Values
from jigcell.app.setup.session import Session, Unready, problem
from jigcell.config import PROFILES, Rig, load_profile
from jigcell.config.camera import CameraSettings
from jigcell.config.editing import flattened
from jigcell.console.setup_page import Prompt
from jigcell.drivers import Check
from jigcell.drivers.cameras import camera_devices
from jigcell.drivers.discovery import Machine, discover, likely_ports

_CONNECTION = ("arm.protocol", "arm.port", "arm.baud")
_TRAVEL = ("arm.workspace.x_mm", "arm.workspace.y_mm", "arm.workspace.z_mm")
_EMULATORS_OWN = ("arm.boot_s", "arm.reply_timeout_s", "vacuum.grip_s", "vacuum.release_s", "calibrating.operator_url")
"""An emulator may run faster than life, so its waits are used."""
_WANTED_PX = {"head": [1920, 1440], "fixed": [4000, 3000]}
"""A device gives the nearest size that it has."""
_PI_CAMERA = ["rpicam-still", "--nopreview", "--immediate", "--width", "2028", "--height", "1520", "--output", "{path}"]


def find_machine(session: Session) -> None:
    file = session.file
    session.close_arm()
    port = _choose_port(session)
    session.page.working("Asking the firmware what it is")
    machine = discover(port)
    if file.exists and file.load().arm.protocol != machine.values["arm.protocol"] and file.progress.owners_keys:
        raise problem(
            f"{file.path} is for a {file.load().arm.protocol} machine, and this is {machine.firmware}. Choose another "
            "port, or leave setup and start it with the name of a new rig file."
        )
    is_new = not file.exists or file.load().arm.protocol != machine.values["arm.protocol"]
    if is_new:
        file.progress = Progress()
    values = _machine_values(session, machine, is_new)
    profile = machine.profile if is_new else None
    if "Table" not in file.progress.done:
        values |= _until_measured(session, machine, values, profile)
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
    while True:
        reply = session.ask(
            Prompt("Which port is the machine on?", text, choices | {"again": "Look again"}, entry=entry)
        )
        if reply.choice == "again":
            return _choose_port(session)
        if port := reply.text if reply.choice == "entry" else names[int(reply.choice)]:
            return port


def _machine_values(session: Session, machine: Machine, is_new: bool) -> dict[str, object]:
    """What the firmware told, except where the owner has chosen otherwise, or setup has since measured."""
    file, values = session.file, dict(machine.values)
    if session.emulated:
        own = flattened(session.emulated.model_dump(mode="json"))
        values |= {key: own[key] for key in _EMULATORS_OWN}
    if not is_new and "Switch" in file.progress.done:
        return {key: value for key, value in values.items() if key in (*_CONNECTION, *_EMULATORS_OWN)}
    return {key: value for key, value in values.items() if key in _CONNECTION or not file.is_owners(key)}


def _until_measured(session: Session, machine: Machine, values: Values, profile: str | None) -> dict[str, object]:
    """Heights and areas that suit the travel. Until the table is found, sideways moves are made at the very top."""
    file = session.file
    old = load_profile(profile) if profile else file.load()
    told = None if file.is_owners("arm.workspace.z_mm") else machine.values.get("arm.workspace.z_mm")
    low, high = told if isinstance(told, list) else old.arm.workspace.z_mm
    file.progress.z_travel_mm = low, high
    if file.is_owners("arm.safe_z_mm") or file.is_owners("table.z_mm"):
        return {}
    heights: dict[str, object] = {"arm.workspace.z_mm": [low, high], "arm.safe_z_mm": high, "table.z_mm": low + 1}
    if file.progress.laid_out:
        return heights
    table = proposed_table(file.preview({**values, **heights}, profile), camera_known=False) or {}
    return heights | {key: value for key, value in table.items() if not file.is_owners(key)}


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
    else:
        session.file.write(values | {"camera.resolution_px": [width, height]})


def _choose_camera(session: Session, old: CameraSettings) -> dict[str, object]:
    cameras = _cameras(session, old)
    labels = list(cameras)
    choices = {str(n): label for n, label in enumerate(labels)} | {"again": "Look again"}
    text = ["Close any other program that uses it." if cameras else "No camera was found. Check its cable."]
    entry = "Or a stream's address, such as http://printer.local/webcam/?action=stream"
    reply = session.ask(Prompt("Which camera looks at the table?", text, choices, entry=entry))
    if reply.choice == "again" or (reply.choice == "entry" and not reply.text):
        return _choose_camera(session, old)
    values = {"camera.source": reply.text} if reply.choice == "entry" else cameras[labels[int(reply.choice)]]
    return {**values, "camera.command": []} if old.command and "camera.source" in values else dict(values)


def _cameras(session: Session, old: CameraSettings) -> Mapping[str, Values]:
    """The values that choose each camera, by its label."""
    if session.emulated:
        own = session.emulated.camera.model_dump(include={"source", "settle_s", "timeout_s"})
        return {"The emulator's camera": {f"camera.{key}": value for key, value in own.items()}}
    cameras: dict[str, Values] = {}
    if old.command or session.file.is_owners("camera.source") or "Camera" in session.file.progress.done:
        cameras[f"{old.command[0] if old.command else _without_password(str(old.source))} (in the rig file)"] = {}
    for device in camera_devices():
        cameras[f"Camera {device}"] = {"camera.source": int(device.split()[0])}
    if shutil.which(_PI_CAMERA[0]):
        cameras["A Raspberry Pi camera module"] = {"camera.command": _PI_CAMERA}
    return cameras


def _without_password(address: str) -> str:
    return re.sub(r"//[^/]*@", "//", address)
