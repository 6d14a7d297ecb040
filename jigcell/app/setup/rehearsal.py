"""Setup on an emulator. It takes only the emulator's addresses and waits, and must never reach a real machine."""

from pathlib import Path

from jigcell.app.setup.rig_file import RigFile
from jigcell.config import InputError, Rig, load_rig
from jigcell.config.editing import flattened

_ADDRESSES = ("arm.port", "camera.source", "calibrating.operator_url")
_WAITS = (
    *("arm.boot_s", "arm.reply_timeout_s"),
    *("vacuum.grip_s", "vacuum.release_s"),
    *("camera.settle_s", "camera.timeout_s"),
)
"""An emulator may run faster than life."""


def emulated_rig(file: RigFile, emulator: Path | None) -> Rig | None:
    """The emulator's rig file, in a rehearsal. A rig file that names an emulator's operator is a rehearsal's too."""
    own = file.load() if file.exists else None
    if emulator is None:
        return own if own and own.calibrating.operator_url else None
    rig = load_rig(emulator / "rig.yaml")
    if not rig.calibrating.operator_url:
        raise InputError(f"{emulator} is not an emulator's folder. Give the one that jigcell emulate --out names.")
    if own and not own.calibrating.operator_url:
        raise InputError(f"{file.path} is for a real machine. To rehearse, name a new file, such as rehearsal.yaml.")
    if own:  # The emulator may have been started again.
        file.write(emulators_values(rig))
    return rig


def emulators_values(rig: Rig) -> dict[str, object]:
    values = flattened(rig.model_dump(mode="json"))
    return {key: values[key] for key in (*_ADDRESSES, *_WAITS)}
