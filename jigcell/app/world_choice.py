"""Reads `--world` and `--picture`: how the simulated world behaves, and how it looks."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jigcell.app.options import WORLDS, WorldOptions
from jigcell.config import InputError
from jigcell.config.loading import load_settings
from jigcell.lid.photo import reduced
from jigcell.sim.appearance import Appearance
from jigcell.sim.physics import Physics
from jigcell.sim.world_file import WorldFile
from jigcell.vision.files import read_photo
from jigcell.vision.raster import Image, as_bgr

MIN_PICTURE_PX, _KEPT_PICTURE_PX = 16, 4_000
"""A picture's shortest side at least, and its longest once it has been reduced to more than any print needs."""


def read_world(options: WorldOptions) -> tuple[Physics, Appearance]:
    world = _world_file(options)
    picture = _picture_path(options, world)
    appearance = replace(world.appearance(), picture=_read_picture(picture)) if picture else world.appearance()
    return replace(world.physics(options.seed), outline_noise_mm=options.outline_noise), appearance


def _world_file(options: WorldOptions) -> WorldFile:
    if (path := options.world_file) is None:
        return WorldFile.model_validate({"base": options.world.strip()})
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--world {options.world[:60]!r} is not a world. Give {', '.join(WORLDS)} or a FILE.yaml.")
    return load_settings(path, WorldFile, "world file", "is not a world file. Write lines such as base: cardboard.")


def _picture_path(options: WorldOptions, world: WorldFile) -> Path | None:
    if given := options.picture:
        if (word := str(given).lower()) in ("none", "generated") and not given.exists():
            raise InputError(
                f"--picture takes a file. Write picture: {word} in a world file, and give that to --world."
            )
        return given
    if options.world_file is None or world.picture_kind != "file":
        return None
    with suppress(OSError, RuntimeError):  # The name is too long, or names an unknown user's home.
        if (path := options.world_file.parent / Path(world.picture).expanduser()).exists():
            return path
    raise InputError(
        f"{options.world_file}: picture is {world.picture[:200]!r}, and there is no such file. "
        "Write generated, none, or the path of a picture from the world file's folder."
    )


def _read_picture(path: Path) -> Image:
    picture = read_photo(path)
    if min(picture.shape[:2]) < MIN_PICTURE_PX or max(picture.shape[:2]) > 50 * min(picture.shape[:2]):
        raise InputError(f"The picture {path} is too small or too narrow to print. Give another.")
    return as_bgr(reduced(picture, _KEPT_PICTURE_PX))
