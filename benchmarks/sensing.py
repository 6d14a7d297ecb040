"""Each way of sensing a join, against the simulator's truth.

python -m benchmarks.sensing [--seed N]

At every place of a 4x5 puzzle on a calibrated gantry, the cell tests the best-scoring wrong piece, then the right one.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from calibration import Station
from controller.cell.pieces import match_stock
from controller.cell.plan import Plan
from controller.cell.sites import laid_out
from controller.cli.calibrating import calibrate_simulation
from controller.motion import Job, Pose, RobotHands, Stock
from controller.solver import Verdict, solve
from drivers import open_arm
from sim.simulation import Simulation, build_simulation, new_cuts
from tests.drivers.bench import changed

MODES = [("probe", "head"), ("switch", "head"), ("camera", "head"), ("camera", "fixed")]


def world_for(sensing: str, mount: str, seed: int) -> Simulation:
    cuts = new_cuts([(4, 5)], seed)
    rig = build_simulation(cuts, seed, fixed_camera=mount == "fixed").rig
    return build_simulation(cuts, seed, rig=changed(rig, arm={"sensing": sensing}, cell={"search_rings": 1}))


def verdicts(sensing: str, mount: str, seed: int) -> tuple[Counter[Verdict], Counter[Verdict], int]:
    """On right pieces and on wrong ones, and how many wrong ones called correct did lie flat."""
    # One calibration serves every mode, because a rig with no sensor at all needs its operator for the heights.
    probing, world, stock = world_for("probe", mount, seed), world_for(sensing, mount, seed), Stock()
    calibration = calibrate_simulation(probing, open_arm(probing.rig, probing.port, probing.clock), seed)
    if sensing == "camera":
        unfelt = tuple(replace(sticker, touch=None) for sticker in calibration.references.fiducials)
        calibration = replace(calibration, references=replace(calibration.references, fiducials=unfelt))
    world.table.prints[:], world.mechanism.mark = probing.table.prints, probing.mechanism.mark
    station = Station(world.rig, open_arm(world.rig, world.port, world.clock), world.camera, calibration)
    hands = RobotHands(station, stock, lambda kind, **fields: stock.apply({"kind": kind, **fields}), lambda *_: None)
    hands.home()
    hands.take_stock(lambda *_: None)
    bodies = {p: min(world.bodies, key=lambda b: abs(b.position - at.position)) for p, at in stock.poses.items()}
    matches = match_stock(stock)
    plan = Plan(solve(matches).layouts)
    right, wrong, flat = Counter[Verdict](), Counter[Verdict](), 0
    for place, placement in plan.at.items():
        piece = placement.piece
        joins = tuple(join for join in plan.beside[piece] if join[1] // 4 in stock.placed)
        if not joins:
            own = laid_out(matches, plan.layouts[0])[0][piece]
            hands.test(
                Job(piece, (), (), Pose(own.position + complex(*hands.area.centre_mm), own.turn)), matches, lambda: None
            )
            stock.placed.add(piece)
            continue
        for _, theirs in joins:
            one, other = bodies[piece], bodies[theirs // 4]
            assert abs(one.row - other.row) + abs(one.col - other.col) == 1, "the plan is wrong: try another seed"
        others = sorted(stock.poses.keys() - stock.placed - {piece})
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
            window = (rival, *(p for p in plan.around(place, 1) if p.piece in stock.placed))
            verdict = hands.test(Job(rival.piece, its_joins, window), matches, lambda: None).verdict
            wrong[verdict] += 1
            if verdict == Verdict.CORRECT:
                flat += bodies[rival.piece].level == 0
                hands.lift(rival.piece)
        job = Job(piece, joins, tuple(plan.around(place, 2)), sure=True)
        verdict = hands.test(job, matches, lambda: None).verdict
        right[verdict] += 1
        assert all(theirs // 4 in stock.placed for _, theirs in joins), "a neighbour was taken out"
        if (
            verdict != Verdict.CORRECT
            and hands.test(replace(job, vouched=True), matches, lambda: None).verdict != Verdict.CORRECT
        ):
            break
        stock.placed.add(piece)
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
