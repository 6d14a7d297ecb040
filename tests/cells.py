"""The whole cell on a small simulated rig that has no hidden errors, so that it needs no calibration."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jigcell.app.assembly import Hardware, run_cell
from jigcell.app.frontend import Frontend
from jigcell.calibration import Calibration
from jigcell.cell import read_journal
from jigcell.drivers import open_arm
from jigcell.events import RunStarted
from jigcell.geometry.curves import as_curve, as_points
from jigcell.sim.body import outward_normals
from jigcell.sim.cut import Cut, CutPiece
from jigcell.sim.faults import FaultyCamera, FaultyPort
from jigcell.sim.physics import RigErrors
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts
from tests.drivers.bench import changed

SMALL_CAMERA = {"resolution_px": (1120, 840), "px_per_mm": 7}
PITCH_MM = 25
SIDE_POINTS = 96
"""Points in a side of a look-alike."""


@dataclass
class Run:
    world: Simulation
    folder: Path
    summary: dict

    @property
    def whole(self):
        """Whether the simulator finds every join made, and no collision."""
        made, joins = self.world.joins()
        return made == joins and self.world.mechanism.collisions == 0

    def records(self, kind):
        return [record for record in records_in(self.folder) if record["kind"] == kind]


def records_in(folder):
    """The journal's events, as its lines have them."""
    return [event.to_json() for event in read_journal(folder)]


def world_of(*sizes, cuts=None, seed=1, rig_errors=None, sections=None, **options):
    cuts = cuts or new_cuts(sizes, seed)
    rig = changed(build_simulation(cuts, seed).rig, **{"camera": SMALL_CAMERA, **(sections or {})})
    return build_simulation(cuts, seed, rig=rig, rig_errors=rig_errors or RigErrors(), **options)


def assemble(world, folder, *, resume=False, listener=None, supply=None, frontend=None, **options):
    head = world.mechanism
    arm = open_arm(world.rig, FaultyPort(world.port, head), world.clock)
    hardware = Hardware(world.rig, arm, FaultyCamera(world.camera, head), world.clock, Calibration.nominal(world.rig))
    start = None if resume else RunStarted(command="run", **options)
    listeners = [lambda event: listener(event.to_json())] if listener else []
    return Run(
        world, folder, run_cell(folder, hardware, start, frontend or Frontend(), listeners, supply=supply).summary
    )


def at_record(kind, number, action):
    """A listener that calls `action` once, at the `number`th event of that kind."""
    seen = []

    def listen(record):
        if record["kind"] == kind:
            seen.append(record)
            if len(seen) == number:
                action(record)

    return listen


def look_alikes(differing, **options):
    """A 3x6 world with two frame pieces that differ only in those sides, and whose seen outlines are swapped.

    Sides count from 0 at the top, clockwise. Only the camera is misled: the pieces touch as they were cut.
    """
    rng, rows, cols, twins = np.random.default_rng(5), 3, 6, (1, 4)
    across = [[_edge(rng, flat=row in (0, rows)) for _ in range(cols)] for row in range(rows + 1)]
    down = [[_edge(rng, flat=col in (0, cols)) for col in range(cols + 1)] for _ in range(rows)]
    ripple = 0.35 * np.sin(np.linspace(0, 8 * np.pi, SIDE_POINTS)) * np.sin(np.linspace(0, np.pi, SIDE_POINTS))
    for side, line, step in ((3, down[0], 0), (1, down[0], 1), (2, across[1], 0)):
        edge = line[twins[0] + step]
        line[twins[1] + step] = edge + (side in differing) * ripple * outward_normals(edge)
    pieces = []
    for row, col in np.ndindex(rows, cols):
        sides = (
            across[row][col],
            PITCH_MM + 1j * down[row][col + 1],
            (1j * PITCH_MM + across[row + 1][col])[::-1],
            (1j * down[row][col])[::-1],
        )
        outline = np.concatenate([side[:-1] for side in sides]) + PITCH_MM * complex(col, row)
        pieces.append(CutPiece(row, col, as_points(outline), tuple(range(0, 4 * SIDE_POINTS - 4, SIDE_POINTS - 1))))
    world = world_of(cuts=[Cut(rows, cols, tuple(pieces))], **options)
    one, other = (world.bodies[col] for col in twins)
    apart = one.corners[0] - other.corners[0]
    one.seen, other.seen = other.seen + apart, one.seen - apart
    return world


def _edge(rng, flat):
    """From 0 to the pitch along the real axis: one side of a piece from the cutter."""
    if flat:
        return np.linspace(0, PITCH_MM, SIDE_POINTS) + 0j
    piece = new_cuts([(2, 2)], int(rng.integers(1e6)))[0].pieces[0]
    side = as_curve(piece.outline_mm[piece.corners[1] : piece.corners[2] + 1])
    side = PITCH_MM * (side - side[0]) / (side[-1] - side[0])
    return np.interp(
        np.linspace(0, 1, SIDE_POINTS), np.linspace(0, 1, len(side)), side if rng.random() < 0.5 else side.conj()
    )
