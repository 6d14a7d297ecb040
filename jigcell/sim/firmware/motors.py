"""Four motors on a mechanism: straight moves from rest to rest, within limits of speed and acceleration."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jigcell.drivers.pose import ArmPose, move_time_s
from jigcell.sim.mechanism import Mechanism

Counts = tuple[float, ...]
"""x, y, z and the turn, as the firmware believes them."""


@dataclass(frozen=True)
class Move:
    """Speed and acceleration are in parts of the whole move."""

    start: Counts
    end: Counts
    speed: float
    acceleration: float
    start_s: float

    @property
    def end_s(self) -> float:
        return self.start_s + move_time_s(1, self.speed, self.acceleration)

    def progress(self, now_s: float) -> tuple[float, float]:
        """The part done, and the speed."""
        gone_s, left_s = max(now_s - self.start_s, 0), max(self.end_s - now_s, 0)
        speed = min(self.speed, self.acceleration * gone_s, self.acceleration * left_s)
        ramp = speed**2 / (2 * self.acceleration)
        return (speed * gone_s - ramp if gone_s < left_s else 1 - speed * left_s + ramp), speed

    def at(self, part: float) -> Counts:
        return tuple(a + part * (b - a) for a, b in zip(self.start, self.end, strict=True))

    def cut_at(self, part: float) -> "Move":
        """The same motion, braking so as to end there."""
        part = max(part, 1e-9)
        return replace(self, end=self.at(part), speed=self.speed / part, acceleration=self.acceleration / part)


class Motors:
    """The mechanism learns of a move when it ends or is cut short."""

    def __init__(self, mechanism: Mechanism) -> None:
        self.mechanism = mechanism
        self.counts: Counts = mechanism.pose.values
        """Where the last move ended."""
        self.moves: deque[Move] = deque()
        self._error: Counts = (0.0,) * 4

    @property
    def target(self) -> Counts:
        return self.moves[-1].end if self.moves else self.counts

    @property
    def next_s(self) -> float:
        return self.moves[0].end_s if self.moves else math.inf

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
        """`least_s` is the move's time at the asked feed; each axis's limits can lengthen it.

        `along` limits the acceleration along the linear path.
        """
        spans = [abs(b - a) for a, b in zip(self.target, end, strict=True)]
        if max(spans) > 1e-9:
            speed = 1 / max(least_s, *(span / top for span, top in zip(spans, speeds, strict=True)))
            ramps = (span / top for span, top in zip(spans, accelerations, strict=True))
            acceleration = 1 / max(math.hypot(*spans[:3]) / along, *ramps)
            self.moves.append(
                Move(self.target, end, speed, acceleration, self.moves[-1].end_s if self.moves else now_s)
            )

    def finish_move(self) -> None:
        self.jump(self.moves.popleft().end)

    def jump(self, counts: Counts) -> None:
        """An axis that does not move keeps its exact place, which adding its error again might round."""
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
            part, speed = undone[0].progress(now_s)
            self.moves = deque([undone[0].cut_at(min(1, part + speed**2 / (2 * undone[0].acceleration)))])
        return undone

    def stop_on_contact(self, lag_s: float | None) -> Counts | None:
        """Shorten the only move, a descent, to where the switch closes. Returns that place, if it is on the way.

        It runs on for `lag_s` and then brakes; with None it stops dead.
        """
        move, contact_mm = self.moves[0], self.mechanism.contact_z_mm() - self._error[2]
        if not move.end[2] <= contact_mm < move.start[2]:
            return None
        part = (move.start[2] - contact_mm) / (move.start[2] - move.end[2])
        overrun = 1e-7 if lag_s is None else move.speed * lag_s + min(part, move.speed**2 / (2 * move.acceleration))
        self.moves[0] = move.cut_at(min(1, part + overrun))
        return move.at(part)

    def forget(self, counts: Counts) -> None:
        """Start counting afresh from wherever the axes are, as at power-up."""
        true = self._true(self.counts).values
        self.counts, self._error = counts, tuple(a - b for a, b in zip(true, counts, strict=True))

    def homing_distance_mm(self, home: Counts) -> float:
        x, y, z, _ = self._true(self.counts).values
        return abs(z - home[2]) + max(abs(x - home[0]), abs(y - home[1]))

    def drag_to(self, home: Counts) -> None:
        """Go there sideways, without lifting."""
        self.mechanism.move_to(replace(self._true(self.counts), x_mm=home[0], y_mm=home[1]))

    def home(self, home: Counts) -> None:
        """With three values the turn has no switch, and keeps its count."""
        self._error = (0.0, 0.0, 0.0, self._error[3] if len(home) == 3 else 0.0)
        self.counts = (*home, *self.counts[len(home) :])
        self.mechanism.home(self._true(self.counts))

    def _true(self, counts: Counts) -> ArmPose:
        return ArmPose(*(count + error for count, error in zip(counts, self._error, strict=True)))
