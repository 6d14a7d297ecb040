"""The four motors that an emulated firmware drives. Moves are straight, with a trapezoidal velocity profile."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from jigcell.drivers.interfaces import ArmPose, move_time_s

Counts = tuple[float, ...]
"""x, y, z and the turn, as the firmware believes them."""


class Mechanism(Protocol):
    """The axes, contact switch and vacuum line. Poses are motor positions, which hide the rig's errors."""

    @property
    def pose(self) -> ArmPose: ...

    @property
    def touching(self) -> bool:
        """Whether the nozzle's contact switch is closed."""

    @property
    def sealed(self) -> bool:
        """Whether the vacuum is on with the cup closed by a piece or a sticker."""

    def move_to(self, pose: ArmPose) -> None:
        """Apply the effects of a straight move to `pose`."""

    def home(self, pose: ArmPose) -> None:
        """Apply the effects of a homing cycle that ended at `pose`."""

    def contact_z_mm(self) -> float:
        """The z at which the switch would close going straight down from here."""

    def set_vacuum(self, on: bool) -> None: ...


def interpolate(start: Counts, end: Counts, fraction: float) -> Counts:
    return tuple(a + fraction * (b - a) for a, b in zip(start, end, strict=True))


@dataclass(frozen=True)
class Move:
    """One move from rest to rest. Speed and acceleration are in fractions of the whole move."""

    start: Counts
    end: Counts
    speed: float
    acceleration: float
    start_s: float

    @property
    def end_s(self) -> float:
        return self.start_s + move_time_s(1, self.speed, self.acceleration)

    def progress(self, now_s: float) -> tuple[float, float]:
        """The fraction done, and the speed."""
        elapsed_s, left_s = max(now_s - self.start_s, 0), max(self.end_s - now_s, 0)
        speed = min(self.speed, self.acceleration * elapsed_s, self.acceleration * left_s)
        ramp = speed**2 / (2 * self.acceleration)
        return (speed * elapsed_s - ramp if elapsed_s < left_s else 1 - speed * left_s + ramp), speed

    def at(self, fraction: float) -> Counts:
        return interpolate(self.start, self.end, fraction)

    def cut_at(self, fraction: float) -> "Move":
        """The same motion, shortened to end at that fraction."""
        scale = max(fraction, 1e-9)
        return replace(self, end=self.at(scale), speed=self.speed / scale, acceleration=self.acceleration / scale)


class Motors:
    """A queue of moves. The mechanism is updated only when a move ends or is cut short."""

    def __init__(self, mechanism: Mechanism) -> None:
        self.mechanism = mechanism
        self.counts: Counts = mechanism.pose.values
        """Where the last move ended."""
        self.moves: deque[Move] = deque()
        self._error: Counts = (0.0,) * 4  # The true positions minus the counts. Homing clears it.

    @property
    def target(self) -> Counts:
        return self.moves[-1].end if self.moves else self.counts

    def live(self, now_s: float) -> Counts:
        return self.moves[0].at(self.moves[0].progress(now_s)[0]) if self.moves else self.counts

    def queue(
        self,
        now_s: float,
        end: Counts,
        least_s: float,
        speeds: Sequence[float],
        accelerations: Sequence[float],
        along: float = math.inf,
    ) -> None:
        """Add a move. `least_s` is its duration at the requested feed, which the axes' limits can lengthen.

        `along` limits the acceleration along the linear path.
        """
        spans = [abs(b - a) for a, b in zip(self.target, end, strict=True)]
        if max(spans) > 1e-9:
            speed = 1 / max(least_s, *(span / top for span, top in zip(spans, speeds, strict=True)))
            ramps = (span / top for span, top in zip(spans, accelerations, strict=True))
            acceleration = 1 / max(math.hypot(*spans[:3]) / along, *ramps)
            start_s = self.moves[-1].end_s if self.moves else now_s
            self.moves.append(Move(self.target, end, speed, acceleration, start_s))

    def finish_move(self) -> None:
        self.jump(self.moves.popleft().end)

    def jump(self, counts: Counts) -> None:
        """Go to `counts` at once. An axis that does not move keeps its exact position, free of rounding."""
        axes = zip(counts, self.counts, self._true(counts).values, self.mechanism.pose.values, strict=True)
        self.counts = counts
        self.mechanism.move_to(ArmPose(*(here if to == was else there for to, was, there, here in axes)))

    def halt(self, now_s: float) -> None:
        if self.moves:
            self.jump(self.live(now_s))
            self.moves.clear()

    def brake(self, now_s: float) -> list[Move]:
        """Slow to rest, and return the moves left undone."""
        undone = list(self.moves)
        if undone:
            fraction, speed = undone[0].progress(now_s)
            self.moves = deque([undone[0].cut_at(min(1, fraction + speed**2 / (2 * undone[0].acceleration)))])
        return undone

    def stop_on_contact(self, lag_s: float | None) -> Counts | None:
        """Shorten the only move, a descent, to where the switch closes. Returns that position, or None for a miss.

        The motors run on for `lag_s` after contact and then brake. With None they stop dead.
        """
        move, contact_mm = self.moves[0], self.mechanism.contact_z_mm() - self._error[2]
        if not move.end[2] <= contact_mm < move.start[2]:
            return None
        fraction = (move.start[2] - contact_mm) / (move.start[2] - move.end[2])
        overrun = 1e-7 if lag_s is None else move.speed * lag_s + min(fraction, move.speed**2 / (2 * move.acceleration))
        self.moves[0] = move.cut_at(min(1, fraction + overrun))
        return move.at(fraction)

    def forget(self, counts: Counts) -> None:
        """Take the present position to be `counts`, as at power-up."""
        true = self._true(self.counts).values
        self.counts, self._error = counts, tuple(a - b for a, b in zip(true, counts, strict=True))

    def recount(self, counts: Counts) -> None:
        """Take `counts` for the truth in x and y, as after homing those two."""
        self.counts, self._error = counts, (0.0, 0.0, *self._error[2:])

    def homing_distance_mm(self, home: Counts) -> float:
        x, y, z, _ = self._true(self.counts).values
        return abs(z - home[2]) + max(abs(x - home[0]), abs(y - home[1]))

    def stand_still(self) -> None:
        """Let what has happened meanwhile take effect, such as the vacuum letting go."""
        self.mechanism.move_to(self._true(self.counts))

    def drag_to(self, home: Counts) -> None:
        """Move sideways to `home` without lifting the nozzle."""
        self.mechanism.move_to(replace(self._true(self.counts), x_mm=home[0], y_mm=home[1]))

    def home(self, home: Counts) -> None:
        """Finish homing. If `home` has three values, the rotary axis has no switch and keeps its count."""
        self._error = (0.0, 0.0, 0.0, self._error[3] if len(home) == 3 else 0.0)
        self.counts = (*home, *self.counts[len(home) :])
        self.mechanism.home(self._true(self.counts))

    def _true(self, counts: Counts) -> ArmPose:
        return ArmPose(*(count + error for count, error in zip(counts, self._error, strict=True)))
