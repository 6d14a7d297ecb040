"""The command line's arguments and options, with their help."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jigcell.app.options import CONSOLE_SPEED, DEFAULT_SIZE, Firmware, Mount
from jigcell.options import PolicyName

# `readable=False` leaves a bad path to jigcell's own messages, which give a remedy.
RigArgument = Annotated[Path, Argument(metavar="RIG.yaml", help="The rig file.", readable=False)]
RunArgument = Annotated[Path, Argument(metavar="DIR", help="The run's folder.", readable=False)]
Photos = Annotated[list[Path], Argument(metavar="PATH", help="Photos or scans, or folders of them.", readable=False)]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Folder for the results.", show_default="a new one under runs/")
]
Positions = Annotated[
    Path | None,
    Option(metavar="FILE.csv", help="Merge a moving camera's overlapping photos. Columns: image,x_mm,y_mm."),
]
Policy = Annotated[
    PolicyName,
    Option(help="How the next test is chosen: by a probability for each piece in each place, or by the paper's loop."),
]

_box = partial(Option, rich_help_panel="From the box (all optional)")
Lid = Annotated[
    Path | None,
    _box(metavar="FILE", help="A photo of the box's picture. The result is turned the same way.", readable=False),
]
BoxSize = Annotated[str | None, _box(metavar="ROWSxCOLS", help="The puzzle's size in pieces, in either order.")]
BoxPieces = Annotated[int | None, _box(metavar="N", help="The box's count, which may be rounded.")]

_world = partial(Option, rich_help_panel="The simulated world")
Size = Annotated[
    list[str] | None,
    _world(metavar="ROWSxCOLS", help="Cut a new puzzle; repeat it to intermix.", show_default=DEFAULT_SIZE),
]
Cut = Annotated[list[Path] | None, _world(metavar="FILE", help="Use a cut file instead; repeat it to intermix.")]
Seed = Annotated[int, _world(min=0, metavar="N", help="Fixes the cut, the scatter, the rig's errors and all noise.")]
Noise = Annotated[float, _world(metavar="MM", help="RMS difference between the outline seen and the one that touches.")]
Protocol = Annotated[Firmware, _world(help="The arm's firmware, and so the kind of machine.")]
Camera = Annotated[Mount | None, _world(help="Where the camera is mounted.", show_default="the machine's own")]
SimulatedRig = Annotated[Path | None, _world(metavar="RIG.yaml", help="Simulate this rig.", readable=False)]
World = Annotated[
    str, _world(metavar="NAME|FILE.yaml", help="ideal, cardboard (printed pieces that slide and stick), or a file.")
]
Picture = Annotated[Path | None, _world(metavar="FILE", help="Print this picture on the pieces.", readable=False)]
Pitch = Annotated[float, _world(metavar="MM", help="A generated piece's size, from corner to corner.")]
Table = Annotated[
    str | None,
    _world(metavar="WxH", help="What the nozzle can reach, in mm. Pieces then come in loads.", show_default="to suit"),
]

_trouble = partial(Option, rich_help_panel="Trouble")
Faults = Annotated[float, _trouble(metavar="RATE", help="The chance of a fault in each pick-and-place.")]
FaultKinds = Annotated[
    list[str] | None,
    _trouble(metavar="KIND,...", help="Only these kinds of fault, such as drop,missed-pick.", show_default="all"),
]
_count = partial(_trouble, min=0, metavar="N")
Touching = Annotated[
    int | None, _count(help="Pairs of pieces that start out touching.", show_default="in step with --faults")
]
FaceDown = Annotated[int, _count(help="Pieces that lie face down.")]
Missing = Annotated[int, _count(help="Pieces that are not there.")]

_baseline = partial(Option, rich_help_panel="Baselines")
NoFeedback = Annotated[bool, _baseline("--no-feedback", help="Place the first proposal, and never solve again.")]
NoWithdrawal = Annotated[bool, _baseline("--no-withdrawal", help="Trust every verdict for ever.")]
NoCalibration = Annotated[bool, _baseline("--no-calibration", help="Trust the rig file's numbers.")]

_page = partial(Option, rich_help_panel="The web page")
Console = Annotated[bool, _page("--console", help="Serve a page to watch and control the run.")]
_HOST_HELP = "Where the page is served. With 0.0.0.0 a tablet can reach it, by an address that holds a token."
Host = Annotated[str | None, _page(metavar="ADDRESS", help=_HOST_HELP, show_default="this computer only")]
Port = Annotated[
    int | None, _page(min=0, max=65535, metavar="N", help="The page's port.", show_default="8765, if free")
]
_USUAL_SPEED = f"{CONSOLE_SPEED:g} with --console, else no limit"
Speed = Annotated[
    float | None,
    _page(metavar="FACTOR", help="Hold a simulation to this many times real speed.", show_default=_USUAL_SPEED),
]
