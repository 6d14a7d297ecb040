"""Learns from the first placements how these pieces seat: the capture range, and whether built pieces give way."""

from collections import deque
from collections.abc import Callable
from statistics import mean, median

from jigcell.events import Recorder, SeatingLearnt
from jigcell.perception.inventory import PieceInventory

# These values are assumed, and tested only in the simulator.
_OFFSETS_MM = (0.58, 0.5, 0.43, 0.37, 0.31, 0.26, 0.21, 0.16, 0.11, 0.05, -0.02, -0.09, -0.16)
"""The errors that are tried on purpose, until one seats. They go past zero, because the aim itself may be out."""
_MIN_CAPTURE_MM = 0.17
"""No smaller range is believed. This one is assumed after a failed trial, which suggests that the range is small."""
_MAX_TRIALS = 3
"""A trial fails if the piece is the wrong one."""
_MIN_PUSH_MM, _MIN_CREEP_MM = 0.045, 0.06
"""A neighbour gives way if the trial pushes it further than the first, or most placements move it by the second."""
_CREEP_HISTORY = 3


class SeatingLearner:
    def __init__(self, inventory: PieceInventory, record: Recorder) -> None:
        self._inventory, self._record = inventory, record
        self._trials_left = _MAX_TRIALS if inventory.learnt.capture_mm is None else 0
        self._creeps_mm: deque[float] = deque(maxlen=_CREEP_HISTORY)

    @property
    def wants_trial(self) -> bool:
        return self._trials_left > 0

    def try_capture(self, along: complex, seats: Callable[[complex], bool], push_mm: Callable[[], complex]) -> None:
        """Press a held piece ever nearer to its place, from each side in turn, so that an error of aim cancels.

        `seats` presses at an offset and lifts the piece again. `push_mm` looks at how far the neighbour has moved.
        """
        self._trials_left -= 1
        ranges_mm, pushes_mm = [], []
        for way in (along, -along):
            step = next((step for step, offset_mm in enumerate(_OFFSETS_MM) if seats(way * offset_mm)), None)
            if step is None:
                self._record(SeatingLearnt(capture_mm=_MIN_CAPTURE_MM))
                return
            ranges_mm.append((_OFFSETS_MM[step] + _OFFSETS_MM[max(step - 1, 0)]) / 2)
            pushes_mm.append((push_mm() / way).real)
        self._trials_left = 0
        self._record(SeatingLearnt(capture_mm=round(max(mean(ranges_mm), _MIN_CAPTURE_MM), 3)))
        if mean(pushes_mm) > _MIN_PUSH_MM:
            self._note_giving_way()

    def note_creep(self, moved_mm: float) -> None:
        """Take account of how far a neighbour moved during one placement."""
        self._creeps_mm.append(moved_mm)
        if len(self._creeps_mm) == _CREEP_HISTORY and median(self._creeps_mm) > _MIN_CREEP_MM:
            self._note_giving_way()

    def _note_giving_way(self) -> None:
        if not self._inventory.learnt.gives_way:
            self._record(SeatingLearnt(gives_way=True))
