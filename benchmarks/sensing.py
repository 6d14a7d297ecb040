"""Compares the verdicts from each way of sensing a join with the simulator's truth.

python -m benchmarks.sensing [--seed N]

In every slot of a 4x5 puzzle on a calibrated gantry, the cell tests the best-scoring wrong piece, then the right one.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from jigcell.app.world import calibrate_simulation
from jigcell.calibration import Station
from jigcell.cell.packing import upright_poses
from jigcell.cell.pieces import match_inventory
from jigcell.cell.plan import Plan
from jigcell.drivers import open_arm
from jigcell.events import VerdictGiven
from jigcell.geometry import Pose
from jigcell.manipulation import PlacementTask, RobotManipulator
from jigcell.perception import PieceInventory
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts
from jigcell.solver import Verdict, solve
from tests.drivers.bench import changed

MODES = [("probe", "head"), ("switch", "head"), ("camera", "head"), ("camera", "fixed")]


def world_for(sensing: str, mount: str, seed: int) -> Simulation:
    cuts = new_cuts([(4, 5)], seed)
    rig = build_simulation(cuts, seed, fixed_camera=mount == "fixed").rig
    return build_simulation(cuts, seed, rig=changed(rig, arm={"sensing": sensing}, cell={"search_rings": 1}))


def verdicts(sensing: str, mount: str, seed: int) -> tuple[Counter[Verdict], Counter[Verdict], int]:
    """The verdicts on right pieces and on wrong ones, and how many wrong pieces that were called correct lay flat."""
    # One calibration serves every mode, because a rig with no sensor at all needs its operator for the heights.
    probing, world, inventory = world_for("probe", mount, seed), world_for(sensing, mount, seed), PieceInventory()
    calibration = calibrate_simulation(probing, open_arm(probing.rig, probing.port, probing.clock), seed)
    if sensing == "camera":
        untouched = tuple(replace(sticker, touch=None) for sticker in calibration.references.fiducials)
        calibration = replace(calibration, references=replace(calibration.references, fiducials=untouched))
    world.table.prints[:], world.mechanism.mark = probing.table.prints, probing.mechanism.mark
    station = Station(world.rig, open_arm(world.rig, world.port, world.clock), world.camera, calibration)
    manipulator = RobotManipulator(station, inventory, inventory.apply, lambda *_: None)
    manipulator.home()
    manipulator.take_inventory(lambda *_: None)
    bodies = {p: min(world.bodies, key=lambda b: abs(b.position - at.position)) for p, at in inventory.poses.items()}
    matches = match_inventory(inventory)
    plan = Plan(solve(matches).layouts)

    def verdict_on(task: PlacementTask) -> Verdict:
        return manipulator.test(task, matches, lambda: None).verdict

    right, wrong, flat = Counter[Verdict](), Counter[Verdict](), 0
    for slot, placement in plan.at.items():
        piece = placement.piece
        joins = tuple(join for join in plan.joins_of[piece] if join[1] // 4 in inventory.placed)
        if not joins:
            own = upright_poses(matches, plan.layouts[0])[0][piece]
            verdict_on(
                PlacementTask(piece, (), (), Pose(own.position + complex(*manipulator.area.centre_mm), own.turn))
            )
            inventory.apply(VerdictGiven(piece=piece, joins=joins, verdict=Verdict.CORRECT))
            continue
        for _, theirs in joins:
            one, other = bodies[piece], bodies[theirs // 4]
            assert abs(one.row - other.row) + abs(one.col - other.col) == 1, "the plan is wrong: try another seed"
        others = sorted(inventory.poses.keys() - inventory.placed - {piece})
        rivals = [
            (
                replace(placement, piece=rival, top=top),
                tuple((4 * rival + (a - placement.top + top) % 4, b) for a, b in joins),
            )
            for rival in others
            for top in range(4)
        ]
        if rivals:
            rival, its_joins = min(rivals, key=lambda option: matches.table.cost(*np.array(option[1]).T).sum())
            window = (rival, *(p for p in plan.around(slot, 1) if p.piece in inventory.placed))
            verdict = verdict_on(PlacementTask(rival.piece, its_joins, window))
            wrong[verdict] += 1
            if verdict == Verdict.CORRECT:
                flat += bodies[rival.piece].level == 0
                manipulator.lift(rival.piece)
        task = PlacementTask(piece, joins, tuple(plan.around(slot, 2)), sure=True)
        verdict = verdict_on(task)
        right[verdict] += 1
        assert all(theirs // 4 in inventory.placed for _, theirs in joins), "a neighbour was taken out"
        if verdict != Verdict.CORRECT and verdict_on(replace(task, operator_confirmed=True)) != Verdict.CORRECT:
            break
        inventory.apply(VerdictGiven(piece=piece, joins=joins, verdict=Verdict.CORRECT))
    return right, wrong, flat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    print("Verdicts as correct / incorrect / undecidable")
    for sensing, mount in MODES:
        right, wrong, flat = verdicts(sensing, mount, seed)
        shown = [" / ".join(str(counts[verdict]) for verdict in Verdict) for counts in (right, wrong)]
        print(
            f"{sensing}, {mount} camera: right pieces {shown[0]}; wrong pieces {shown[1]}, of which {flat} lay flat",
            flush=True,
        )


if __name__ == "__main__":
    main()
