"""The options that say which simulated puzzle and rig to make, shared by every command that makes one."""

import math
import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from jigcell.config.errors import InputError

if TYPE_CHECKING:
    from jigcell.sim.scenario import Scenario
    from jigcell.sim.simulation import Simulation

DEFAULT_SIZE = "8x13"
DEFAULT_NOISE_MM = 0.05
MAX_NOISE_MM = 0.5
MAX_SUPPLY_M2 = 500


class Firmware(StrEnum):
    GRBL = "grbl"
    MARLIN = "marlin"
    DOBOT = "dobot"


class Mount(StrEnum):
    HEAD = "head"
    FIXED = "fixed"


_PANEL = "The simulated world"

SizeOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROWSxCOLS",
        help="Cut a new puzzle; repeat it to intermix.",
        show_default=DEFAULT_SIZE,
        rich_help_panel=_PANEL,
    ),
]
CutOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Use a cut file instead; repeat it to intermix.", rich_help_panel=_PANEL),
]
SeedOption = Annotated[
    int,
    typer.Option(
        min=0, metavar="N", help="Fixes the cut, the scatter, the rig's errors and all noise.", rich_help_panel=_PANEL
    ),
]
NoiseOption = Annotated[
    float,
    typer.Option(
        metavar="MM", help="RMS difference between the outline seen and the one that touches.", rich_help_panel=_PANEL
    ),
]
ProtocolOption = Annotated[
    Firmware, typer.Option(help="The arm's firmware, and so the kind of machine.", rich_help_panel=_PANEL)
]
CameraOption = Annotated[
    Mount | None,
    typer.Option(help="Where the camera is mounted.", show_default="the machine's own", rich_help_panel=_PANEL),
]


def make_simulation(
    size: Sequence[str] | None,
    cut: Sequence[Path] | None,
    seed: int,
    outline_noise: float = DEFAULT_NOISE_MM,
    protocol: Firmware = Firmware.GRBL,
    camera: Mount | None = None,
    rig_file: Path | None = None,
    muddle: "Scenario | None" = None,
) -> "Simulation":
    """The world that those options describe. A rig file takes the place of the protocol's machine."""
    from jigcell.config import load_rig
    from jigcell.sim.cut import load_cut
    from jigcell.sim.physics import Physics
    from jigcell.sim.simulation import build_simulation, new_cuts

    if not (math.isfinite(outline_noise) and 0 <= outline_noise <= MAX_NOISE_MM):
        raise InputError(f"--outline-noise {outline_noise:g} is out of range. Give 0 to {MAX_NOISE_MM:g} mm.")
    sizes = [_rows_and_cols(text) for text in size or ([] if cut else [DEFAULT_SIZE])]
    rig = load_rig(rig_file) if rig_file else None
    if rig and sum(math.prod(area.size_mm) for area in rig.table.supply) > MAX_SUPPLY_M2 * 1e6:
        raise InputError(f"table.supply in {rig_file} covers over {MAX_SUPPLY_M2} square metres. Check its unit.")
    cuts = [*new_cuts(sizes, seed), *map(load_cut, cut or [])]
    try:
        simulation = build_simulation(
            cuts,
            seed,
            protocol=protocol.value,
            fixed_camera=camera is Mount.FIXED,
            rig=rig,
            physics=Physics(outline_noise_mm=outline_noise),
            muddle=muddle,
        )
    except ValidationError:  # The gantry is sized to the puzzle, and must keep within a rig file's limits.
        raise InputError("This puzzle needs a larger gantry than a rig file allows. Use a smaller one.") from None
    if camera and simulation.rig.camera.mount != camera:
        raise InputError(f"This machine's camera is {simulation.rig.camera.mount}. Leave out --camera.")
    return simulation


def _rows_and_cols(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*[xX\u00d7]\s*([0-9]{1,6})\s*", text)
    if not found or min(int(found[1]), int(found[2])) < 2:
        raise InputError(f"--size {text} is not a puzzle's size. Give rows x columns, each 2 or more, such as 8x13.")
    return int(found[1]), int(found[2])
