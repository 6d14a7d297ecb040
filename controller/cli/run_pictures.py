"""The pictures in a run's folder."""

from pathlib import Path

from config.files import write_atomically
from controller.cell import Ledger
from controller.console.exhibits import read_portrait
from controller.motion.mosaic import PORTRAIT_PX_PER_MM, portrait_outline
from controller.vision.curves import as_points
from controller.vision.pictures import Tile, draw_assembly, encoded
from controller.vision.raster import Image
from drivers import Stopped


def keep_picture(path: Path, image: Image) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encoded(image, path.suffix))
    except OSError as error:
        raise Stopped(f"Cannot write {path}: {error.strerror}. Make room on the disk.") from None


def write_assembled(folder: Path, ledger: Ledger, mirrored: bool) -> None:
    """The placed pieces as they were first photographed, each where it was seen to lie."""
    stock, tiles = ledger.stock, []
    for piece in sorted(stock.placed):
        shape, pose = stock.shapes[piece], stock.poses[piece]
        image = read_portrait(folder, piece)
        outline = portrait_outline(shape)
        # Pictures have y down, and the table has it up.
        turn = pose.turn.conjugate() / PORTRAIT_PX_PER_MM
        shift = pose(complex(shape.outline[0])).conjugate() - turn * complex(outline[0])
        tiles.append(Tile(image, as_points(outline), turn, shift))
    picture = draw_assembly(tiles)
    write_atomically(folder / "assembled.png", encoded(picture[::-1] if mirrored else picture, ".png"))
