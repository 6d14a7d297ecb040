"""A whole run on the simulator's table, with no camera or machine, which makes thousands of tests affordable.

The arm knows each piece's noisy outline and its exact pose. The seating search and the contact physics are real.
"""

import time
from contextlib import closing

import numpy as np

from jigcell import events
from jigcell.cell import Cell, Journal, RunState, summarise
from jigcell.geometry.curves import as_points, resample
from jigcell.manipulation import InsertionResult
from jigcell.manipulation.seating_search import SeatingSearch
from jigcell.solver import Verdict
from jigcell.vision.piece import OUTLINE_POINTS
from tests.cells import Run


class BlindArm:
    """Implements `Manipulator`."""

    def __init__(self, world, journal, run_state):
        self.area, self.table, self.record = world.rig.table.assembly, world.table, journal.write
        self.inventory, self.rng = run_state.inventory, np.random.default_rng(world.seed)
        self.bodies = [self.table.bodies[index] for index in self.rng.permutation(len(self.table.bodies))]
        self.table.bodies.clear()  # Loose pieces are never in the way.
        self.homes = [body.pose for body in self.bodies]
        self.search = SeatingSearch(self.inventory, world.rig.cell)
        self.mechanism = world.mechanism

    def checkpoint(self): ...

    def home(self): ...

    def can_hold(self, piece):
        return True

    def take_inventory(self, progress):
        self.record(events.SeatingLearnt(gives_way=not self.table.physics.self_centring))
        for piece, body in enumerate(self.bodies):
            outline_mm = resample(as_points(body.seen), OUTLINE_POINTS, closed=True)
            outline_um = np.rint(1000 * outline_mm).astype(int).ravel().tolist()
            found = {"outline_um": outline_um, "colours": None, "mat": (0,), "contrast": 1, "faint": ()}
            self.record(events.PieceFound(piece=piece, pose=body.pose, **found))

    def test(self, task, matches, on_likely_failure):
        body = self.bodies[task.piece]
        self.locate_near(self.search.rings(task, matches)[0][0].position)
        poses = [pose for ring in self.search.rings(task, matches) for pose in ring]
        self.mechanism.picks += 1
        for presses, pose in enumerate(poses, 1):
            body.place(pose.moved(complex(*self.rng.normal(0, 0.04, 2)), self.rng.normal(0, 0.1)), 0)
            if (landing := self.table.landing(body)).level == 0:
                self.table.lay(body, landing)
                self.locate_near(body.position)
                body.proud = 0.0
                self.search.note_seated(task, matches, min(presses - 1, 1), pose, body.pose)
                self.record(events.PieceLocated(piece=task.piece, pose=body.pose))
                return InsertionResult(Verdict.CORRECT, "it seated", {"presses": presses})
        covered = self.search.cover(task, matches)
        self.search.failures[task.piece, task.joins] += 1
        evidence = {"presses": len(poses)} | ({"coverage": covered.coverage} if covered else {})
        return InsertionResult(Verdict.INCORRECT, "it rode up", evidence)

    def locate_near(self, point):
        for other in self.table.near(point, 30):
            piece = self.bodies.index(other)
            if piece in self.inventory.placed and other.pose != self.inventory.poses[piece]:
                self.record(events.PieceLocated(piece=piece, pose=other.pose))

    def lift(self, piece):
        self.mechanism.picks += 1
        self.table.bodies.remove(self.bodies[piece])
        self.record(events.PieceMoving(piece=piece, to=(self.homes[piece],)))
        self.record(events.PieceLocated(piece=piece, pose=self.homes[piece]))

    def inspect(self, progress):
        return True


def assemble_blind(world, folder, listener=None, matcher=None, arm=BlindArm, **start):
    with closing(Journal(folder, time.monotonic, resume=False)) as journal:
        run_state = RunState()
        journal.listeners += [run_state.apply, *([listener] if listener else [])]
        cell = Cell(arm(world, journal, run_state), journal, run_state, world.rig.cell, matcher=matcher)
        cell.run(events.RunStarted(command="run", **start))
    return Run(world, folder, summarise(run_state, cell.stopped_by, 0))
