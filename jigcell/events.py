"""The events of a run. The journal stores one on each line, and `on_event` callbacks receive the same objects.

A side's id is 4 * its piece + the side, and a join is two side ids. Lengths are millimetres on the table.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from jigcell.config.table import Area, CellSettings
from jigcell.geometry import Pose
from jigcell.options import PolicyName
from jigcell.solver import Verdict

Join = tuple[int, int]
"""The id of a side of the piece being placed, and that of its neighbour's side."""

LoadAnswer = Literal["more", "last", "none"]
"""Pieces have been spread and more will follow; they have been spread and the box is empty; or none were left."""

MAX_TIME_S = 1e12
"""Far beyond any real run. A larger time means that the record is damaged."""


def _read_pose(value: Pose | list[float]) -> Pose:
    try:
        return value if isinstance(value, Pose) else Pose.from_json(value)
    except TypeError as error:
        raise ValueError("a pose is [x_mm, y_mm, turn_deg]") from error


_StoredPose = Annotated[Pose, PlainValidator(_read_pose), PlainSerializer(Pose.to_json)]
_LidIndex = Annotated[int, Field(ge=-1000, le=1000)]


class Event(BaseModel):
    """Fields and kinds that this version does not know are kept, and otherwise ignored."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    kind: str
    """Its name in the journal."""
    t: Annotated[float, Field(gt=-MAX_TIME_S, lt=MAX_TIME_S)] = 0.0
    """Machine time in seconds since the run began. The journal sets it."""

    def to_json(self) -> dict[str, Any]:
        """Its line in the journal, which leaves out the optional fields that were not given."""
        return {"kind": self.kind, "t": self.t, **self.model_dump(mode="json", include=self.model_fields_set)}

    def __str__(self) -> str:
        """One short line for a log, without outlines and other long lists."""
        brief = {name: value for name, value in self.to_json().items() if len(str(value)) <= 120}
        fields = " ".join(f"{name}={value!r}" for name, value in brief.items() if name not in ("kind", "t"))
        return f"{self.t:8.1f} s  {self.kind} {fields}".rstrip()


class PieceEvent(Event):
    piece: int


# The run as a whole


class CellStarted(Event):
    """The cell begins to work, in a new run or a resumed one."""

    when: str = ""
    """The local date and time, in ISO 8601."""
    release: str = ""
    """The version of jigcell that makes the decisions from here on. The first release did not record it."""
    settings: CellSettings = CellSettings()
    area: Area | None = None
    """Where the puzzles are built. None when a person is the arm."""


class RunStarted(CellStarted):
    """Always the first event."""

    kind: Literal["started"] = "started"
    command: str = ""
    """`simulate`, `run` or `guide`."""
    feedback: bool = True
    withdrawal: bool = True
    calibrated: bool = True
    """Each of these three is false in the baseline that does without it."""
    policy: PolicyName | None = None
    """None in a run of the first release, which had only `frame-first`."""
    rig: str | None = None
    """The rig file's path, for `run`."""
    supply: tuple[Area, ...] = ()
    mirrored: bool = False
    """Whether the camera sees the table mirrored."""
    pieces: int | None = None
    """How many pieces a guided run's first photos show."""
    lid: str | None = None
    """The name of the lid's photo. The run's folder has a copy."""
    box_size: tuple[int, int] | None = None
    box_pieces: int | None = None
    """The hints `--size` and `--pieces`."""
    loads: bool = False
    """Whether the pieces come in loads, so that the first is not the whole box."""


class RunResumed(CellStarted):
    kind: Literal["resumed"] = "resumed"


class StateEntered(Event):
    kind: Literal["state"] = "state"
    state: str
    """A `State`."""
    reason: str = ""
    """Why the run stopped, in the state `stopped`."""


class FaultNoticed(Event):
    kind: Literal["fault"] = "fault"
    fault: str
    """A `Fault`."""
    noticed: str
    remedy: str


class SeatingLearnt(Event):
    """The cell has measured something about how the pieces seat. A field that is left out keeps its earlier value."""

    kind: Literal["learnt"] = "learnt"
    thickness_mm: Annotated[float, Field(gt=0, le=50)] | None = None
    capture_mm: Annotated[float, Field(gt=0, le=5)] | None = None
    """The largest error from which a pressed piece was seen to seat."""
    gives_way: bool = False
    """Whether built pieces move when another is pressed in."""


class Warned(Event):
    """Something is likely to make the run fail, but the cell goes on."""

    kind: Literal["warning"] = "warning"
    text: str


class Inspected(Event):
    kind: Literal["inspected"] = "inspected"
    in_place: bool
    """Whether every placed piece still lies where it was placed."""


# Where the pieces are


class StoredFace(BaseModel):
    """A coarse square picture of a piece, `side` samples wide, row by row. -1 is off the piece."""

    side: int
    samples: list[int]


class PlaceInPhoto(BaseModel):
    """Where a guided run's piece was photographed."""

    photo: int
    name: str
    ring_px: list[tuple[float, float]]
    turn_deg: float


class PieceFound(PieceEvent):
    """A new piece, or in a guided run a new outline of a known one. The fields after `pose` are a `PieceModel`'s."""

    kind: Literal["found"] = "found"
    pose: _StoredPose
    outline_um: list[int]
    """x and y in turn, in micrometres from the centroid."""
    colours: list[int] | None
    mat: tuple[float, ...]
    contrast: float
    faint: tuple[int, ...]
    face: StoredFace | None = None
    inner_colours: list[int] | None = None
    reliability_percent: list[int] | None = None
    print_lines: list[int] | None = None
    built: tuple[int, int, int] | None = None
    """The section, row and column of a piece that was cut out of a photo of a built part."""
    seen: PlaceInPhoto | None = None


class PieceLocated(PieceEvent):
    """The camera has seen the piece lying at that pose."""

    kind: Literal["lies"] = "lies"
    pose: _StoredPose


class PieceStacked(PieceEvent):
    """The piece lies at that pose, on top of another loose piece."""

    kind: Literal["stacked"] = "stacked"
    pose: _StoredPose
    on: int


class SectionMoved(PieceEvent):
    """The built section that holds the piece has moved as one body, so that the piece now lies at that pose."""

    kind: Literal["section"] = "section"
    pose: _StoredPose


class PieceMoving(PieceEvent):
    """The arm is about to carry the piece. This is on the disk before the arm moves."""

    kind: Literal["moving"] = "moving"
    to: tuple[_StoredPose, ...]


class PieceUnlocated(PieceEvent):
    """The piece is not where it was believed to be."""

    kind: Literal["astray"] = "astray"
    to: tuple[_StoredPose, ...]
    """Further places to look for it."""


class PieceLost(PieceEvent):
    """A search of the whole table did not find the piece."""

    kind: Literal["lost"] = "lost"


class PieceSetAside(PieceEvent):
    """The cell goes on without the piece."""

    kind: Literal["aside"] = "aside"
    reason: str


class ObstaclesSeen(Event):
    """Everything on the table that is not a single piece."""

    kind: Literal["obstacles"] = "obstacles"
    outlines_mm: list[list[tuple[float, float]]]


# Proposing and testing


class SidesMatched(Event):
    kind: Literal["matched"] = "matched"
    corners: list[tuple[int, int, int, int]]
    """For each piece, four indices into its outline."""
    noise_mm: float
    lid: list[tuple[int, _LidIndex, _LidIndex, Literal[0, 1, 2, 3], Annotated[float, Field(gt=0, le=1)]]] = []
    """The likely places on the lid, if one is used: piece, row, column, top side and probability."""


class SlotOdds(BaseModel):
    """What is believed about one open slot, given the pieces that lie round it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    slot: tuple[int, int, int]
    """Puzzle, row and column."""
    leading: list[tuple[int, int, float]]
    """The likeliest candidates: piece, top side and probability."""
    none_fits: float
    """The probability that no piece is right there, because a neighbour is wrong or the piece is missing."""


class PlanRevised(Event):
    """The new layout, as changes to the one before."""

    kind: Literal["plan"] = "plan"
    by: Literal["solver", "beliefs"] = "solver"
    """Whether the whole puzzle was solved, or the probabilities were updated near some slots."""
    frame: bool = False
    """Whether this was a round of proposing the frame."""
    waited_s: float = 0.0
    """How long the arm waited for the solver."""
    puzzles: list[tuple[int, int]]
    """Each puzzle's rows and columns."""
    sites: tuple[_StoredPose, ...]
    """Where each puzzle is built."""
    changed: list[tuple[int, int, int, int, int, float]]
    """Piece, puzzle, row, column, top side and confidence."""
    dropped: list[int]
    """The pieces that no longer have a place."""
    cost: float
    absent: list[int]
    """The pieces that the plan was made without."""
    withdrawn: list[Join]
    """The joins whose verdicts no longer count."""
    lift: list[int]
    """The placed pieces that must come out."""
    odds: list[SlotOdds] = []
    """The open slots whose probabilities were updated."""
    tour: list[Join] = []
    """The joins of the frame's tour, if it was solved apart from the layout."""
    restart: bool = False
    """Whether what was built is abandoned, and the puzzle is grown from another corner."""


class PieceChosen(PieceEvent):
    kind: Literal["chosen"] = "chosen"
    joins: tuple[Join, ...]
    """The joins that placing it will test."""
    why: str = ""
    """Why this test comes next, if there was any doubt."""


class VerdictEvent(PieceEvent):
    joins: tuple[Join, ...]
    verdict: Verdict


class VerdictGiven(VerdictEvent):
    """The result of one physical test, with what was measured in it."""

    kind: Literal["verdict"] = "verdict"
    reason: str = ""
    presses: int | None = None
    coverage: float | None = None
    """The chance that those presses would have seated a right piece, if the search was fitted to the aim's error."""
    gap_mm: float | None = None
    """The widest gap along the new seams."""
    seam_mm: float | None = None
    """The RMS gap along the worst of them."""
    misfit_mm: float | None = None
    """How much worse the piece fits its neighbours together, as they lie, than each alone."""


# The operator


class VerdictOverruled(VerdictEvent):
    """The operator's verdict on an earlier trial. With no joins, it asks for the piece to be tried again."""

    kind: Literal["overruled"] = "overruled"
    trial: int | None = None


class MarkUndone(PieceEvent):
    """The operator takes a `VerdictOverruled` back, so that the cell's own tests count again."""

    kind: Literal["unmarked"] = "unmarked"
    trial: Annotated[int, Field(ge=0)]
    """The mark's own number. Tests and marks are counted together, from 0."""


class QuestionAsked(PieceEvent):
    kind: Literal["asked"] = "asked"
    trial: int
    text: str


class LoadRequested(Event):
    """The arm is parked, and the cell waits for more pieces."""

    kind: Literal["load"] = "load"
    area: Area
    """Where they are to be spread."""
    room: Annotated[int, Field(ge=0)]
    """The most pieces that the cell can still store."""
    text: str
    """The request in words, for the owner."""


class LoadAnswered(Event):
    kind: Literal["loaded"] = "loaded"
    answer: LoadAnswer


class Paused(Event):
    kind: Literal["paused"] = "paused"


class Unpaused(Event):
    kind: Literal["went_on"] = "went_on"


class Jogged(Event):
    kind: Literal["jogged"] = "jogged"
    axis: str
    by: float
    """Millimetres, or degrees."""


# Guided assembly


class StoredPhoto(BaseModel):
    """A photo of which the run's folder has a copy."""

    number: int
    name: str
    summary: str = ""
    """What was found in it, in words."""
    advice: list[str] = []
    """What to photograph again, and how."""
    missed_px: list[list[tuple[float, float]]] = []
    """Rings round what may be pieces, but was left out."""


class PhotosTaken(Event):
    """Follows the `PieceFound` records of a set of photos. Its fields describe all the run's photos so far."""

    kind: Literal["photos"] = "photos"
    photos: list[StoredPhoto]
    lid: str | None = None
    box_pieces: int | None = None
    warnings: list[str] = []
    """Why these pieces may not make a whole puzzle."""
    size_known: bool = True
    """Whether enough of the puzzle is there to tell its rows and columns."""
    part_of_box: bool = False
    """Whether many of its pieces are in no photo."""


class PictureTurned(Event):
    """The picture is shown this many quarter turns clockwise from the plan."""

    kind: Literal["turned"] = "turned"
    quarter_turns: Literal[0, 1, 2, 3]


class StepAnswered(Event):
    """A person's reply to a step of guided assembly."""

    kind: Literal["answered"] = "answered"
    reply: str


class AnswerUndone(Event):
    """Everything since the last `StepAnswered` is taken back."""

    kind: Literal["undone"] = "undone"


Recorder = Callable[[Event], None]
"""Writes an event to the journal, which passes it on to the run's state."""


def _subclasses(base: type[Event]) -> list[type[Event]]:
    return [each for child in base.__subclasses__() for each in (child, *_subclasses(child))]


_BY_KIND = {each.model_fields["kind"].default: each for each in _subclasses(Event)}


def event_from_json(fields: Mapping[str, Any]) -> Event:
    """Raises `ValueError` if the fields do not suit their kind."""
    return _BY_KIND.get(fields.get("kind"), Event).model_validate(fields)


def start_of(events: Sequence[Event]) -> RunStarted:
    """The first of a journal's events. `read_journal` refuses a journal that begins otherwise."""
    assert isinstance(events[0], RunStarted)
    return events[0]
