"""Connects the application to a Python caller's callbacks, and brings errors back to the caller."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar, cast, get_args

from threadpoolctl import threadpool_limits

from jigcell.api.arguments import Arguments
from jigcell.app.frontend import Extensions, Frontend
from jigcell.calibration.session import OperatorCallback
from jigcell.config import InputError, Rig
from jigcell.config.calibration import TaskReply
from jigcell.events import Event, LoadAnswer, LoadRequested
from jigcell.matching import Matches
from jigcell.solver import Verdict

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class StageProgress(Event):
    """How far `solve_photos`, `calibrate` or a sweep has got. It is in no journal."""

    kind: Literal["progress"] = "progress"
    stage: str
    done: int
    total: int
    """0 when it is unknown."""


class Notice(Event):
    """A line that the command would print as it works, such as the console's address. It is in no journal."""

    kind: Literal["notice"] = "notice"
    level: Literal["info", "warning"]
    text: str

    def __str__(self) -> str:
        return f"{self.level}: {self.text}"


class _CallbackFailed(BaseException):
    """Carries a callback's exception to the caller, past the handlers that would take it for one of jigcell's own."""

    def __repr__(self) -> str:
        return repr(self.args[0])


def _guarded(callback: Callable[[_In], object], check: Callable[[object], _Out]) -> Callable[[_In], _Out]:
    def call(argument: _In) -> _Out:
        try:
            return check(callback(argument))
        except Exception as error:
            raise _CallbackFailed(error) from error

    return call


def _as_matches(returned: object) -> Matches:
    if not isinstance(returned, Matches):
        raise InputError(f"The matcher returned {returned!r:.40}. Return the Matches, or matches.with_costs(...).")
    return returned


def _as_verdict(returned: object) -> Verdict:
    if not isinstance(returned, str) or returned not in set(Verdict):
        raise InputError(f"The verdict rule returned {returned!r:.40}. Return a jigcell.Verdict.")
    return Verdict(returned)


def _as_reply(returned: object) -> TaskReply:
    if not isinstance(returned, TaskReply | None):
        raise InputError(f"The operator returned {returned!r:.40}. Return None, or a jigcell.TaskReply.")
    return returned or TaskReply()


def _as_load_answer(returned: object) -> LoadAnswer:
    if returned not in get_args(LoadAnswer):
        raise InputError(f'The supply returned {returned!r:.40}. Return "more", "last" or "none".')
    return cast(LoadAnswer, returned)


class _CallbackSupply:
    def __init__(self, callback: Callable[[LoadRequested], LoadAnswer]) -> None:
        self._callback = callback

    def next_load(self, request: LoadRequested) -> LoadAnswer:
        return self._callback(request)


class _CallbackFrontend(Frontend):
    def __init__(self, arguments: Arguments, with_progress: bool) -> None:
        matcher = _guarded(arguments.matcher, _as_matches) if arguments.matcher else None
        rule = _guarded(arguments.verdict_rule, _as_verdict) if arguments.verdict_rule else None
        supply = _CallbackSupply(_guarded(arguments.supply, _as_load_answer)) if arguments.supply else None
        super().__init__(Extensions(matcher, rule, arguments.driver, supply))
        self._on_event = _guarded(arguments.on_event, id) if arguments.on_event else None
        self._operator = _guarded(arguments.operator, _as_reply) if arguments.operator else None
        self._with_progress = with_progress

    def say(self, line: str) -> None:
        self.event(Notice(level="info", text=line))

    def warn(self, line: str) -> None:
        self.event(Notice(level="warning", text=line))

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self._with_progress:
            self.event(StageProgress(stage=stage, done=done, total=total))

    def event(self, event: Event) -> None:
        if on_event := self._on_event:
            self._on_event = None  # If it raises, it is not called again while the run is being stopped.
            on_event(event)
            self._on_event = on_event

    def calibration_operator(self, rig: Rig, folder: Path) -> OperatorCallback | None:
        return self._operator


@contextmanager
def calling_back(arguments: Arguments, *, with_progress: bool) -> Iterator[Frontend]:
    """Wrap the work of each API function in this."""
    try:
        # The command runs with one BLAS thread. More would be slower, and could change the rounding.
        with threadpool_limits(1, "blas"), _CallbackFrontend(arguments, with_progress) as frontend:
            yield frontend
    except _CallbackFailed as failed:
        raise failed.args[0] from failed.args[0].__cause__
    except InputError as error:
        error.args = (_for_python(str(error), arguments.lid),)
        raise
    except OSError as error:
        if not error.filename:
            raise
        raise InputError(f"Cannot use {error.filename}: {error.strerror}. Check the path.") from error


_FLAGS = "|".join(name.replace("_", "-") for name in Arguments.model_fields)


def _for_python(message: str, lid: Path | None) -> str:
    """Messages are worded for the command line. This turns `--size 4x6` into `size="4x6"`, and so on."""

    def keyword(found: re.Match[str]) -> str:
        name, value = found[1].replace("-", "_"), found[2] or ""
        if Arguments.model_fields[name].annotation is bool:
            return f"{name}=True"
        return f'{name}="{value}"' if value and name in ("size", "step") else f"{name}={value}"

    message = message.replace(f"--lid {lid} ", f'lid="{lid}" ')
    message = re.sub(rf"(?<!\S)--({_FLAGS})(?![\w-])(?: (-?\d(?:[\w.+-]*\w)?|-?inf|nan|lens))?", keyword, message)
    return message.replace("with jigcell resume", "with jigcell.resume()")
