"""Tamping: a seated piece is picked up and pressed in again, a little further towards its neighbours each time.

A piece that was aimed by poor outlines stops anywhere within its play, and pushes its neighbours apart as it goes in.
Open seams let pieces turn, so the next slot no longer has the shape of its piece. Tamping closes the seams behind it.
"""

from jigcell.geometry import Pose
from jigcell.manipulation.pick_and_place import Grasp, ManipulationContext
from jigcell.manipulation.seat_sensing import NEARLY_SEATED_HEIGHT, SeatSensor
from jigcell.manipulation.seating_search import PlacementTask, side_curve
from jigcell.matching import Matches

_OFFSETS_MM = (0.1, 0.14)
"""Assumed, and checked by benchmarks/assembling.py. The first is within the smallest capture range that is reported."""


def towards_neighbours(task: PlacementTask, matches: Matches) -> complex:
    """The direction in which the piece closes its seams, in its own coordinates. It is 0 if they pull opposite ways."""
    chords = (complex(side[-1] - side[0]) for side in (side_curve(matches, own) for own, _ in task.joins))
    total = sum(-1j * chord / abs(chord) for chord in chords)
    return total / abs(total) if abs(total) > 0.5 else 0j


def tamp(ctx: ManipulationContext, sensor: SeatSensor, grasp: Grasp, direction: complex) -> Pose:
    """Press the piece ever further from where it was picked, until it rides up. Returns the last pose that seated."""
    seated = grasp.taken_from
    for offset_mm in _OFFSETS_MM:
        pose = grasp.taken_from.moved(offset_mm * direction * grasp.taken_from.turn)
        height = sensor.press(grasp, pose)
        ctx.nozzle.rise()
        if height is None or height > NEARLY_SEATED_HEIGHT:
            break
        seated = pose
    return seated
