"""What `solve_photos` returns. The fields are the keys of solution.json, which docs/photos.md describes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class PuzzleSize:
    rows: int
    cols: int


@dataclass(frozen=True)
class SolvedPiece:
    """`puzzle`, `row`, `col` and `rotation_deg` are None for a piece that has no slot."""

    id: int
    image: str
    x: float
    y: float
    puzzle: int | None
    row: int | None
    col: int | None
    rotation_deg: float | None
    confidence: float


@dataclass(frozen=True)
class SolvedSlot:
    puzzle: int
    row: int
    col: int


@dataclass(frozen=True)
class RejectedObject:
    image: str
    x: float
    y: float
    reason: str


@dataclass(frozen=True)
class RepeatedPhoto:
    image: str
    same_as: str


@dataclass(frozen=True)
class LikelyCause:
    kind: str
    text: str
    pieces: list[int] = field(default_factory=list)
    card: str | None = None
    missing: int | None = None


@dataclass(frozen=True)
class RepeatedPiece:
    image: str
    x: float
    y: float
    same_as: int


@dataclass(frozen=True)
class IslandPiece:
    id: int
    row: int
    col: int
    rotation_deg: float


@dataclass(frozen=True)
class Island:
    rows: int
    cols: int
    pieces: list[IslandPiece] = field(repr=False)


@dataclass(frozen=True)
class LidUse:
    image: str
    used: bool
    located: int
    """How many pieces have a sure place on the lid."""


@dataclass(frozen=True)
class SolveResult:
    status: Literal["complete", "incomplete"]
    puzzles: list[PuzzleSize]
    timings_s: dict[str, float]
    pieces: list[SolvedPiece] = field(repr=False)
    holes: list[SolvedSlot]
    doubtful: list[SolvedSlot]
    strays: list[int]
    rejected: list[RejectedObject]
    repeated_photos: list[RepeatedPhoto]
    causes: list[LikelyCause] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    folder: Path | None = None
    """Where the results were written. None without `out=`."""
    lid: LidUse | None = None
    islands: list[Island] = field(default_factory=list)
    repeated_pieces: list[RepeatedPiece] = field(default_factory=list)
