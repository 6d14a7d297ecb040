"""What the pages load: the files in `static`, the frame matrix's scores, and pictures of the pieces."""

import base64
import math
import re
from pathlib import Path
from string import Template
from typing import Any

import cv2
import numpy as np

from jigcell.cell import RunState
from jigcell.geometry.curves import as_points
from jigcell.matching import COST_CAP, Matches
from jigcell.perception.mosaic import PORTRAIT_PX_PER_MM, portrait_outline
from jigcell.solver.frames import frame_matrix
from jigcell.vision.drawing import CARD, Tile, draw_assembly, encoded
from jigcell.vision.raster import Image

STATIC = Path(__file__).with_name("static")

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_MAX_TILE_PX = 256  # The largest portrait in the atlas. Assumed to be sharp enough.


def static_text(name: str) -> str:
    return (STATIC / name).read_text("utf-8")


def render_page(page: str, /, **html: str) -> str:
    """Fill a page's template with that HTML, and with the shared views at `$views`."""
    return Template(static_text(page)).substitute(html, views=static_text("views.html"))


def bundle(module: str) -> str:
    """Join a JavaScript module and all that it imports into one script. Their top-level names must differ."""
    parts: dict[str, str] = {}

    def add(name: str) -> None:
        text = static_text(name)
        for other in _IMPORT.findall(text):
            if other not in parts:
                add(other)
        parts[name] = re.sub(r"^export ", "", _IMPORT.sub("", text), flags=re.MULTILINE)

    add(module)
    return "".join(parts.values())


def matrix_scores(matches: Matches | None) -> dict[str, Any]:
    """The frame matrix M before any verdict, in tenths of a nat, row by row. The page applies the verdicts."""
    if matches is None:
        return {"pieces": [], "right": [], "left": [], "tenths": []}
    matrix = frame_matrix(matches)
    return {
        "pieces": matrix.pieces.tolist(),
        "right": matrix.right.tolist(),
        "left": matrix.left.tolist(),
        "tenths": np.rint(10 * np.minimum(matrix.values, COST_CAP)).astype(int).ravel().tolist(),
    }


def read_portrait(folder: Path, piece: int) -> Image | None:
    return read_picture(folder / "pieces" / f"{piece}.jpg")


def read_picture(path: Path) -> Image | None:
    """One of a run's own pictures, or None if it is missing or damaged."""
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, cv2.error):
        return None
    return None if image is None else np.asarray(image, np.uint8)


def atlas(folder: Path, pieces: int, max_px: int) -> bytes:
    """A texture atlas: one square JPEG of all the portraits, with ceil(sqrt(pieces)) in each row."""
    across = max(1, math.ceil(math.sqrt(pieces)))
    tile_px = min(_MAX_TILE_PX, max_px // across)
    sheet = np.empty((across, tile_px, across, tile_px, 3), np.uint8)
    sheet[:] = np.full((tile_px, 3), CARD, np.uint8)
    for piece in range(pieces):
        if (portrait := read_portrait(folder, piece)) is not None:
            while len(portrait) >= 2 * tile_px:  # Several times quicker than INTER_AREA at an odd ratio.
                portrait = np.asarray(cv2.resize(portrait, None, fx=0.5, fy=0.5), np.uint8)
            sheet[piece // across, :, piece % across] = cv2.resize(portrait, (tile_px, tile_px))
    return encoded(sheet.reshape(across * tile_px, across * tile_px, 3), ".jpg")


def assembled_picture(folder: Path, run_state: RunState, mirrored: bool) -> Image:
    """Draw each placed piece's first photo where the piece was last seen."""
    inventory, tiles = run_state.inventory, []
    for piece in sorted(inventory.placed):
        model, pose = inventory.shapes[piece], inventory.poses[piece]
        outline = portrait_outline(model)
        # Pictures have y down, and the table has it up.
        turn = pose.turn.conjugate() / PORTRAIT_PX_PER_MM
        shift = pose(complex(model.outline[0])).conjugate() - turn * complex(outline[0])
        tiles.append(Tile(read_portrait(folder, piece), as_points(outline), turn, shift))
    picture = draw_assembly(tiles)[:: -1 if mirrored else 1]
    return np.ascontiguousarray(np.rot90(picture, -(run_state.guided.quarter_turns or 0)))


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
