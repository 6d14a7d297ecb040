"""Reads `--world` and `--picture`: how the simulated world behaves, and how it looks."""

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
    world, picture = _world_file(options), options.picture
    if picture is None and options.world_file and world.picture_kind == "file":
        picture = options.world_file.parent / world.picture
    appearance = replace(world.appearance(), picture=_read_picture(picture)) if picture else world.appearance()
    return replace(world.physics(options.seed), outline_noise_mm=options.outline_noise), appearance


def _world_file(options: WorldOptions) -> WorldFile:
    if (path := options.world_file) is None:
        return WorldFile.model_validate({"base": options.world.strip()})
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--world {options.world[:60]!r} is not a world. Give {', '.join(WORLDS)} or a FILE.yaml.")
    return load_settings(path, WorldFile, "world file", "is not a world file. Write lines such as base: cardboard.")


def _read_picture(path: Path) -> Image:
    picture = read_photo(path)
    if min(picture.shape[:2]) < MIN_PICTURE_PX or max(picture.shape[:2]) > 50 * min(picture.shape[:2]):
        raise InputError(f"The picture {path} is too small or too narrow to print. Give another.")
    return as_bgr(reduced(picture, _KEPT_PICTURE_PX))
