"""The pictures in a run's folder."""

from pathlib import Path

from jigcell.cell import RunState
from jigcell.config.files import write_atomically
from jigcell.console.assets import read_portrait
from jigcell.drivers import Stopped
from jigcell.geometry.curves import as_points
from jigcell.perception.mosaic import PORTRAIT_PX_PER_MM, portrait_outline
from jigcell.vision.drawing import Tile, draw_assembly, encoded
from jigcell.vision.raster import Image


def keep_picture(path: Path, image: Image) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encoded(image, path.suffix))
    except OSError as error:
        raise Stopped(f"Cannot write {path}: {error.strerror}. Make room on the disk.") from None


def write_assembled(folder: Path, run_state: RunState, mirrored: bool) -> None:
    """The placed pieces as they were first photographed, each where it was seen to lie."""
    inventory, tiles = run_state.inventory, []
    for piece in sorted(inventory.placed):
        shape, pose = inventory.shapes[piece], inventory.poses[piece]
        image = read_portrait(folder, piece)
        outline = portrait_outline(shape)
        # Pictures have y down, and the table has it up.
        turn = pose.turn.conjugate() / PORTRAIT_PX_PER_MM
        shift = pose(complex(shape.outline[0])).conjugate() - turn * complex(outline[0])
        tiles.append(Tile(image, as_points(outline), turn, shift))
    picture = draw_assembly(tiles)
    write_atomically(folder / "assembled.png", encoded(picture[::-1] if mirrored else picture, ".png"))
