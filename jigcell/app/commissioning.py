"""Setting a rig up: the file that `init` writes, the checks of `doctor`, and `jog`'s photos. Nothing moves the arm."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from jigcell.app.notify_channels import Channel, Message, NotSent, channels_for
from jigcell.config import InputError, Rig, profile_text
from jigcell.config.calibration import FIDUCIALS_APART_MM
from jigcell.config.files import write_atomically
from jigcell.config.table import Area
from jigcell.drivers import ArmPoint, Check, RigFault, open_arm, open_camera
from jigcell.drivers.workspace import reaches
from jigcell.outputs import JOG
from jigcell.ownership import OutputFolder, writing_to

_FIDUCIAL_HALF_MM = 12.0
"""From a fiducial's middle to the edge of its printed pattern."""
_BLANK_SD, _SATURATED_GREY, _MAX_SATURATED_SHARE = 2.0, 253, 0.2
"""A picture is blank below this standard deviation of grey, and overexposed above this share of white. Assumed."""


def write_rig_file(path: Path, machine: str) -> Path:
    text = profile_text(machine)
    if path.is_dir():
        path /= "rig.yaml"
    if path.exists():
        raise InputError(f"{path} exists already. Give another name, or delete it first.")
    with writing_to(path, "Give another path."):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    return path


def save_photo(rig: Rig, path: Path, warn: Callable[[str], None]) -> None:
    import cv2  # It is slow to import, and jogging the arm does not need it.

    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path} is no name for a photo. End it in .png or .jpg.")
    with closing(open_camera(rig, warn)) as camera:
        picture = cv2.imencode(path.suffix, camera.capture())[1]
    with writing_to(path, "Give another path."), OutputFolder(path.parent, JOG).writing([path.name]):
        write_atomically(path, picture.tobytes())


def check_layout(rig: Rig) -> list[Check]:
    problems = [Check("problem", text) for text in _layout_problems(rig)]
    pitch_mm, (width_mm, depth_mm) = rig.pieces.largest_mm, rig.table.assembly.size_mm
    room = sum(int(area.size_mm[0] / pitch_mm) * int(area.size_mm[1] / pitch_mm) for area in rig.table.supply)
    text = (
        f"All areas are in reach, with room for about {room} loose pieces and a {width_mm:g} x {depth_mm:g} mm puzzle."
    )
    return problems or [Check("ok", text)]


def check_arm(rig: Rig) -> list[Check]:
    try:
        with closing(open_arm(rig)) as arm:
            return arm.examine()
    except (InputError, RigFault) as error:
        return [Check("problem", str(error))]


def check_camera(rig: Rig) -> list[Check]:
    checks: list[Check] = []
    try:
        with closing(open_camera(rig, lambda text: checks.append(Check("warning", text)))) as camera:
            frame = camera.capture()
    except (InputError, RigFault) as error:
        return [*checks, Check("problem", str(error))]
    size = f"The camera gives {frame.shape[1]} x {frame.shape[0]} pixels"
    if frame.shape[1::-1] == rig.camera.resolution_px:
        checks.insert(0, Check("ok", f"{size}."))
    else:
        checks.append(Check("problem", f"{size}. Write that in camera.resolution_px, or a size that it offers."))
    if frame[::4, ::4].std() < _BLANK_SD:
        checks.append(Check("warning", "The picture is blank. Take the lens cap off, and switch the light on."))
    elif (frame >= _SATURATED_GREY).mean() > _MAX_SATURATED_SHARE:
        checks.append(Check("warning", "Much of the picture is pure white. Lower the exposure."))
    if "://" in str(rig.camera.source) or rig.camera.command:
        checks.append(
            Check("warning", "jigcell cannot lock this camera's exposure, focus and white balance. Do so yourself.")
        )
    return checks


def check_calibration(rig: Rig, rig_path: Path) -> Check:
    from jigcell.calibration import load_calibration

    path = rig_path.parent / rig.calibration
    if not path.exists():
        return Check("warning", f"There is no {path} yet.")
    try:
        load_calibration(path, rig)
    except InputError as error:
        return Check("warning", str(error))
    return Check("ok", f"{path} suits this rig.")


def check_notify(rig: Rig) -> list[Check]:
    """Sends nothing. A run can do without notifications, so whatever is wrong is only a warning."""
    unset = Check("ok", "Not set up. To be called when the cell needs you, add a notify section to the rig file.")
    return _try_channels(rig, lambda channel: channel.check(), "looks usable. Nothing was sent.") or [unset]


def send_test_notification(rig: Rig) -> list[Check]:
    """Send one message on each channel, and wait for the results. Any failure is a problem."""
    message = Message("test", "jigcell: A test", "This is how the cell will call you.")
    checks = _try_channels(rig, lambda channel: channel.send(message, threading.Event()), "took the test message.")
    unset = Check("problem", "There is nobody to notify. Add notify.urls or notify.command to the rig file.")
    return [check if check.level == "ok" else Check("problem", check.text) for check in checks] or [unset]


def _try_channels(rig: Rig, attempt: Callable[[Channel], None], success: str) -> list[Check]:
    channels, left_out = channels_for(rig.notify)
    checks = [Check("warning", left_out)] if left_out else []
    for channel in channels:
        try:
            attempt(channel)
            checks.append(Check("ok", f"{channel.name} {success}"))
        except NotSent as failure:
            checks.append(Check("warning", f"{channel.name} {failure}"))
    return checks


def _layout_problems(rig: Rig) -> Iterator[str]:
    table, camera = rig.table, rig.camera
    areas = {"table.assembly": table.assembly, **{f"table.supply[{n}]": area for n, area in enumerate(table.supply)}}
    spots = {name: _extreme_points(area) for name, area in areas.items()}
    spots |= {f"table.fiducials_mm[{n}]": [spot] for n, spot in enumerate(table.fiducials_mm)}
    spots |= {"camera.park_mm": [camera.park_mm]} if camera.park_mm else {}
    for name, points in spots.items():
        if beyond := [point for point in points if not reaches(rig.arm.workspace, ArmPoint(*point))]:
            yield f"The nozzle cannot reach {name} at x {beyond[0][0]:g}, y {beyond[0][1]:g}. Check arm.workspace."
    for (name, area), (other_name, other) in itertools.combinations(areas.items(), 2):
        if area.overlaps(other):
            yield f"{name} overlaps {other_name}. Move them apart."
    yield from _fiducial_problems(table.fiducials_mm, areas)
    if camera.mount == "fixed" and camera.park_mm is None:
        yield "The arm would be in a fixed camera's way. Give camera.park_mm."
    if (field_mm := min(camera.resolution_px) / camera.px_per_mm) < rig.pieces.largest_mm:
        yield f"The picture spans {field_mm:.0f} mm, less than a piece. Raise the camera, or fit a wider lens."


def _fiducial_problems(spots: Sequence[tuple[float, float]], areas: Mapping[str, Area]) -> Iterator[str]:
    if len(spots) < 3:
        yield "Calibration needs three fiducials. List where they go in table.fiducials_mm."
    if (apart_mm := min(itertools.starmap(math.dist, itertools.combinations(spots, 2)), default=math.inf)) < (
        FIDUCIALS_APART_MM
    ):
        yield (
            f"Two fiducials are only {apart_mm:.0f} mm apart. In table.fiducials_mm, put them {FIDUCIALS_APART_MM:.0f} "
            "mm or more apart, towards the table's corners."
        )
    for (n, spot), (name, area) in itertools.product(enumerate(spots), areas.items()):
        if area.outside_mm(complex(*spot)) < _FIDUCIAL_HALF_MM:
            yield f"table.fiducials_mm[{n}] lies in {name}, where pieces would hide it. Move it 20 mm outside."


def _extreme_points(area: Area) -> list[tuple[float, float]]:
    """An area's corners, and its points nearest the origin, which a ring-shaped workspace may not reach."""
    xs, ys = ((low, min(max(0, low), high), high) for low, high in (area.x_mm, area.y_mm))
    return list(itertools.product(xs, ys))
