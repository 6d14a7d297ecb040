"""A program written against the first release, which must keep working unchanged. Its argument is a scratch folder.

It runs in a process of its own, because importing the aliases adds the old member names to today's classes.
"""

import ast
import dataclasses
import importlib
import inspect
import re
import sys
import textwrap
from pathlib import Path

import numpy as np

from calibration import Calibration, Station
from controller import cell, matching, motion, solver
from controller.vision.corners import describe
from drivers import open_arm

HERE = Path(__file__).parent


def attributes(cls):
    """Its members, its fields, and what its constructors assign to `self`."""
    names = set(dir(cls))
    for base in cls.__mro__:
        names |= set(vars(base).get("__annotations__", ()))
        if inspect.isfunction(init := inspect.unwrap(vars(base).get("__init__", len))) and "<" not in (
            init.__code__.co_filename
        ):
            nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(init))))
            names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return names


def missing_names():
    for line in (HERE / "names-0.1.txt").read_text().splitlines():
        if found := re.fullmatch(r"([\w.]+):(\w+)(?:\.(\w+))?(?:\((\w+)\))?", line):
            module, name, member, parameter = found.groups()
            thing = getattr(importlib.import_module(module), name, None)
            if thing is None or (member and member not in attributes(thing)):
                yield line
            elif parameter:
                yield from [line] * (parameter not in inspect.signature(getattr(thing, member or "", thing)).parameters)


def solve_by_hand(world):
    """From outlines to poses, through the matcher's and the solver's released functions."""
    outlines = [np.column_stack([body.seen.real, body.seen.imag]) for body in world.bodies]
    matches = matching.match(pieces=[describe(outline=outline, colours=None) for outline in outlines])
    solution = solver.solve(matches=matches, findings=[], strategy=solver.Strategy.BEAM)
    assert solution.complete
    layout = solution.layouts[0]
    motions = solver.lay_out(matches=matches, layout=layout)
    a, b = solver.joins_of(placements=layout.placements)[0]
    sides = [matches.pieces[side // 4].side(side % 4) for side in (a, b)]
    laid = [motions[side // 4](points) for side, points in zip((a, b), sides, strict=True)]
    assert np.abs(laid[0][0] - laid[1][-1]).max() < 1.5
    fit = matching.fit_against(piece_sides=[sides[0]], neighbour_sides=[laid[1]])
    assert isinstance(fit, matching.Motion)
    assert abs(fit.shift - motions[a // 4].shift) < 1.5
    assert fit.rms < 0.3
    finding = solver.Finding(side_a=a, side_b=b, verdict=solver.Verdict.INCORRECT)
    refuted = solver.solve(matches, findings=[finding])
    assert (refuted.broken, refuted.complete) == ((finding,), False)
    assert abs(refuted.cost - solution.cost) < 1e-6  # No other layout fits, and the cost ignores findings.
    first = layout.placements[0]
    assert solver.Placement(piece=first.piece, row=first.row, col=first.col, top=first.top) == first


class CountingHands(motion.RobotHands):
    surveys = 0

    def take_stock(self, progress):
        self.surveys += 1
        super().take_stock(progress)

    def test(self, job, matches, on_doubt):
        assert isinstance(job, motion.Job)
        return super().test(dataclasses.replace(job, vouched=job.vouched), matches, on_doubt)


class Unattended:
    def ask(self, question):
        return None

    def orders(self):
        return ()


def assemble(world, folder):
    arm = open_arm(rig=world.rig, port=world.port, clock=world.clock)
    station = Station(world.rig, arm, motion.CheckedCamera(world.camera), Calibration.nominal(world.rig))
    journal, ledger, kinds = cell.Journal(folder=folder, now_s=world.clock.now_s), cell.Ledger(), []
    journal.listeners += [ledger.apply, lambda record: kinds.append(record["kind"])]
    hands = CountingHands(
        station=station,
        stock=ledger.stock,
        record=lambda kind, **fields: journal.write(kind, **fields),
        keep=lambda name, image: None,
    )
    machine = cell.Cell(hands=hands, journal=journal, ledger=ledger, settings=world.rig.cell, operator=Unattended())
    machine.run({"command": "run", "feedback": True, "withdrawal": True})
    journal.write("note", text="mine")
    journal.close()
    assert (machine.state, hands.surveys, world.joins()) == (cell.State.FINISHED, 1, (7, 7))
    assert cell.summarise(ledger=ledger, stopped_by="", machine_time_s=1)["status"] == "complete"
    records = cell.read_journal(folder=folder)
    assert records == journal.records
    assert [record["kind"] for record in records] == kinds
    again = cell.Ledger.of(records)
    assert (len(again.standing), again.stock.placed, again.stock.astray) == (7, set(range(6)), {})
    shape, pose = again.stock.shapes[0], again.stock.poses[0]
    assert motion.Shape.read(shape.written()).faint == shape.faint
    assert motion.Pose.read(pose.nudged(shift_mm=3j).written()).apart(pose)[0] > 2.99


if __name__ == "__main__":
    assert not (missing := list(missing_names())), missing
    from tests.cells import world_of

    solve_by_hand(world_of((2, 3)))
    assemble(world_of((2, 3)), Path(sys.argv[1]))
    print("It works.")
