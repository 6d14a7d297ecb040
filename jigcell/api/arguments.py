"""Checks and converts the arguments of the API's functions. Keywords of one name mean the same in all of them."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Self, TypeGuard

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, NonNegativeInt, ValidationError

from jigcell.app.box import Box, read_box
from jigcell.app.options import (
    DEFAULT_NOISE_MM,
    DEFAULT_PITCH_MM,
    BoxOptions,
    Firmware,
    Mount,
    TrialOptions,
    ViewOptions,
    WorldOptions,
)
from jigcell.app.sweep import MAX_SEEDS, parse_seeds
from jigcell.config import InputError
from jigcell.config.calibration import Step
from jigcell.options import Metric, PolicyName, Strategy


def _as_list(value: object) -> object:
    """One value stands for a list of one."""
    return [value] if isinstance(value, str | os.PathLike) else value


_LENGTHS = 'two lengths in millimetres, as (490, 360) or "490x360"'


def _as_lengths(value: object) -> object:
    return "x".join(map(str, value)) if isinstance(value, tuple | list) else value


def _as_sizes(value: object) -> object:
    def is_pair(item: object) -> TypeGuard[Sequence[int]]:
        return isinstance(item, tuple | list) and len(item) == 2 and all(isinstance(n, Integral) for n in item)

    items = value if isinstance(value, tuple | list) and not is_pair(value) else [value]
    return [f"{item[0]}x{item[1]}" if is_pair(item) else item for item in items]


def _as_seeds(value: object) -> object:
    try:
        value = parse_seeds(value) if isinstance(value, str) else value
    except InputError as error:
        raise ValueError(error) from None
    return list(itertools.islice(value, MAX_SEEDS + 1)) if isinstance(value, Iterable) else value


def _usable(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    return path


def _one_of(choices: Iterable[str]) -> str:
    return f"one of {', '.join(repr(str(choice)) for choice in choices)}"


_Path = Annotated[Path, AfterValidator(_usable)]
_Paths = Annotated[list[_Path], BeforeValidator(_as_list)]
_Function = Annotated[Callable[..., Any] | None, Field(description="a function")]
_OptionalPath = Annotated[_Path | None, Field(description="a path, as a str or a Path")]
_Count = Annotated[NonNegativeInt, Field(description="a whole number, 0 or more")]
_Number = Annotated[float, Field(description="a number")]
_Flag = Annotated[bool, Field(description="True or False")]


class Arguments(BaseModel):
    """Each field's description completes the remedy "Give ..."."""

    paths: _Paths = Field([], min_length=1, description="a photo or a folder, or a list of them")
    folder: _Path = Field(Path(), description="the run's folder, as a str or a Path")
    rig: _Path | None = Field(None, description="the path of a rig file")
    out: _OptionalPath = None
    junit: _OptionalPath = None
    positions: _OptionalPath = None
    photos: _OptionalPath = None
    lid: _OptionalPath = None
    pieces: int | None = Field(None, description="the box's count, as a whole number")

    size: Annotated[list[str], BeforeValidator(_as_sizes)] | None = Field(
        None, description='rows and columns, as (4, 6) or "4x6", or a list of such sizes'
    )
    cut: _Paths | None = Field(None, description="the path of a cut file, or a list of them")
    seed: _Count = 1
    seeds: (
        Annotated[list[NonNegativeInt], BeforeValidator(_as_seeds), Field(min_length=1, max_length=MAX_SEEDS)] | None
    ) = Field(None, description=f'1 to {MAX_SEEDS:,} seeds, as range(1, 21), "1-20" or a list')
    outline_noise: _Number = DEFAULT_NOISE_MM
    protocol: Firmware = Field(Firmware.GRBL, description=_one_of(Firmware))
    camera: Mount | None = Field(None, description=_one_of(Mount))
    world: _Path = Field(Path("ideal"), description='"ideal", "cardboard", or the path of a world file')
    picture: _OptionalPath = None
    pitch: _Number = DEFAULT_PITCH_MM
    table: Annotated[str, BeforeValidator(_as_lengths)] | None = Field(None, description=_LENGTHS)
    puzzle: Annotated[str, BeforeValidator(_as_lengths)] | None = Field(None, description=_LENGTHS)
    loads: _Flag = False
    faults: _Number = 0.0
    fault_kinds: Annotated[list[str], BeforeValidator(_as_list)] | None = Field(
        None, description='names such as ["drop", "missed pick"]'
    )
    touching: NonNegativeInt | None = Field(None, description="a number of pairs, 0 or more")
    face_down: _Count = 0
    missing: _Count = 0
    policy: PolicyName = Field(PolicyName.BELIEFS, description=_one_of(PolicyName))
    no_feedback: _Flag = False
    no_withdrawal: _Flag = False
    no_calibration: _Flag = False

    console: _Flag = False
    speed: float | None = Field(None, description="a number")
    host: str | None = Field(None, description="one of this computer's addresses")
    port: int | None = Field(None, ge=0, le=65535, description="a whole number from 0 to 65535")

    metric: Metric = Field(Metric.AUTO, description=_one_of(Metric))
    strategy: Strategy = Field(Strategy.BEAM, description=_one_of(Strategy))
    step: Annotated[list[Step], BeforeValidator(_as_list)] | None = Field(
        None, description=f"{_one_of(Step)}, or a list of them"
    )
    sim: _Flag = False
    in_place: _Flag = False

    on_event: _Function = None
    matcher: _Function = None
    verdict_rule: _Function = None
    driver: _Function = None
    operator: _Function = None
    supply: _Function = None

    @classmethod
    def checked(cls, given: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            remedy = cls.model_fields[name].description
            raise InputError(f"{name}={given[name]!r:.60} cannot be used. Give {remedy}.") from None

    def world_options(self) -> WorldOptions:
        machine = self.protocol, self.camera, self.rig
        return WorldOptions(
            self.size,
            self.cut,
            self.seed,
            self.outline_noise,
            *machine,
            str(self.world),
            self.picture,
            self.pitch,
            self.table,
        )

    def trial(self) -> TrialOptions:
        baselines = not self.no_feedback, not self.no_withdrawal, not self.no_calibration
        return TrialOptions(
            self.faults, self.fault_kinds, self.touching, self.face_down, self.missing, *baselines, self.policy
        )

    def view(self) -> ViewOptions:
        return ViewOptions(self.console, self.host, self.port, self.speed)


class BoxArguments(Arguments):
    """For the functions in which `size` is what the box says."""

    size: Annotated[list[str], BeforeValidator(_as_sizes), Field(min_length=1, max_length=1)] | None = Field(
        None, description='one size, as (4, 6) or "4x6"'
    )

    def box(self) -> Box:
        return read_box(BoxOptions(self.lid, self.size[0] if self.size else None, self.pieces))
