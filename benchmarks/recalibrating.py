"""How well `jigcell calibrate --in-place` does after a bump, on a crowded table in the cardboard world.

python benchmarks/recalibrating.py [--seeds FIRST LAST] [--moves N]
"""

import argparse
import cmath
import math
import statistics
import time
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from jigcell.app.world import calibrate_simulation, true_errors
from jigcell.calibration import Calibration, Station
from jigcell.calibration.in_place import recalibrate
from jigcell.calibration.model import table_point
from jigcell.drivers import SafeArm, open_arm
from jigcell.geometry import Pose, rotation
from jigcell.geometry.curves import Curve
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts
from jigcell.sim.world_file import WorldFile

SIZE, PITCH_MM = (4, 6), 25.0
MAX_STACK = 4


@dataclass(frozen=True)
class Bump:
    shift_mm: float
    turn_deg: float
    """Of roll, and of tilt."""
    rise_mm: float
    singles: int = 3
    """How many loose pieces are not in a stack."""


BUMPS = (Bump(1, 0.3, 0.3), Bump(3, 1, 1), Bump(5, 2, 2), Bump(3, 1, 1, singles=0))


@dataclass(frozen=True)
class Result:
    true_mm: float
    drift_mm: float
    disturbed_mm: float
    turned: bool
    collisions: int
    machine_s: float
    cpu_s: float


def bump_camera(world: Simulation, bump: Bump, rng: np.random.Generator) -> None:
    """By exactly that much, in random directions."""
    camera, (shift, tilt) = world.camera, (cmath.rect(1, angle) for angle in rng.uniform(0, math.tau, 2))
    roll, rise = rng.choice([-1, 1], 2)
    turn = Rotation.from_rotvec(bump.turn_deg * np.array([tilt.real, tilt.imag, roll]), degrees=True)
    camera.optics = replace(camera.optics, rotation=camera.optics.rotation @ turn.as_matrix())
    camera.offset_mm += bump.shift_mm * shift
    camera._lens_z_mm += bump.rise_mm * rise


def crowd_table(world: Simulation, singles: int, rng: np.random.Generator) -> None:
    """Build the puzzle's first row, and put all other pieces but `singles` in stacks of two to four."""
    centre, cut = complex(*world.rig.table.assembly.centre_mm), world.cuts[0]
    homes = {(each.row, each.col): complex(*each.outline_mm[each.corners[0]]) for each in cut.pieces}
    loose = [world.bodies[n] for n in rng.permutation(len(world.bodies)) if world.bodies[n].row]
    for body in (body for body in world.bodies if body.row == 0):
        body.place(Pose(centre + homes[0, body.col] - np.mean(list(homes.values())) - body.corners[0]), 0)
    spots = sorted((body.position for body in loose), key=lambda at: abs(at - loose[0].position))
    heights = [1] * singles
    while (left := len(loose) - sum(heights)) > 0:
        heights.append(left if left <= MAX_STACK else min(2 + len(heights) % 3, left - 2))
    for spot, height in zip(spots, rng.permutation(heights), strict=False):
        for level in range(height):
            loose.pop().place(Pose(spot, rotation(rng.uniform(0, 360))), level)


def seen_coordinates(world: Simulation, arm: SafeArm, calibration: Calibration) -> Curve:
    """The table coordinates that the controller gives to the true middle and corners of each area."""
    station, camera, seen = Station(world.rig, arm, world.camera, calibration), world.camera, []
    station.home()
    for area in (*world.rig.table.supply, world.rig.table.assembly):
        for point in (complex(*area.centre_mm), *(complex(x, y) for x in area.x_mm for y in area.y_mm)):
            station.positioner.approach(station.arm_to_see(table_point(point + 30 + 20j)))
            depth_mm = camera._lens_z_mm - world.table.top_mm(point, 0)
            pixel = camera.optics.project(np.array([point - camera.offset_mm - world.mechanism.position]), depth_mm)
            seen.append(calibration.to_table(pixel, station.positioner.position, world.table.physics.thickness_mm)[0])
    return np.array(seen)


def measure(seed: int, moves: int) -> tuple[float, list[Result]]:
    """The true p95 before any bump, and the result of each bump from that same calibration."""
    file, rng = WorldFile(), np.random.default_rng(seed)
    cuts = new_cuts([SIZE], seed, PITCH_MM)
    world = build_simulation(cuts, seed, physics=file.physics(seed), appearance=file.appearance())
    arm, camera = open_arm(world.rig, world.port, world.clock), world.camera
    old = calibrate_simulation(world, arm, seed)
    before_mm, coordinates = true_p95_mm(world, arm, old, seed, moves), seen_coordinates(world, arm, old)
    mounted, scattered, results = (camera.offset_mm, camera.optics, camera._lens_z_mm), poses(world), []
    for bump in BUMPS:
        camera.offset_mm, camera.optics, camera._lens_z_mm = mounted
        for body, pose in zip(world.bodies, scattered, strict=True):
            body.place(pose, 0)
        crowd_table(world, bump.singles, rng)
        bump_camera(world, bump, rng)
        corners = [body.on_table(body.corners) for body in world.bodies]
        collisions, started_s, cpu_s = world.mechanism.collisions, world.clock.now_s(), time.process_time()
        outcome = recalibrate(world.rig, arm, camera, old)
        machine_s, cpu_s = world.clock.now_s() - started_s, time.process_time() - cpu_s
        disturbed_mm = np.abs(np.subtract(corners, [body.on_table(body.corners) for body in world.bodies])).max()
        collisions = world.mechanism.collisions - collisions
        drift_mm = np.abs(seen_coordinates(world, arm, outcome.calibration) - coordinates).max()
        true_mm = true_p95_mm(world, arm, outcome.calibration, seed, moves)
        turned = outcome.piece_at is not None
        results.append(Result(true_mm, drift_mm, disturbed_mm, turned, collisions, machine_s, cpu_s))
    return before_mm, results


def poses(world: Simulation) -> list[Pose]:
    return [body.pose for body in world.bodies]


def true_p95_mm(world: Simulation, arm: SafeArm, calibration: Calibration, seed: int, moves: int) -> float:
    return float(true_errors(world, arm, calibration, seed, moves)["placement_error_mm"]["p95"])


def row(bump: Bump, results: list[Result]) -> str:
    columns = [
        f"{bump.shift_mm:g} mm, {bump.turn_deg:g}°, {bump.rise_mm:g} mm",
        bump.singles,
        f"{sum(r.turned for r in results)}/{len(results)}",
        f"{min(r.true_mm for r in results):.3f} to {max(r.true_mm for r in results):.3f}",
        f"{max(r.drift_mm for r in results):.2f}",
        f"{max(r.disturbed_mm for r in results):.2f}",
        sum(r.collisions for r in results),
        f"{statistics.median(r.machine_s for r in results) / 60:.1f}",
        f"{statistics.median(r.cpu_s for r in results):.0f}",
    ]
    return f"| {' | '.join(map(str, columns))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(101, 103), metavar=("FIRST", "LAST"))
    parser.add_argument("--moves", type=int, default=20, help="for each true error")
    options = parser.parse_args()
    before_mm, results = zip(
        *(measure(seed, options.moves) for seed in range(options.seeds[0], options.seeds[1] + 1)), strict=True
    )
    print(f"Before any bump, the true p95 is {min(before_mm):.3f} to {max(before_mm):.3f} mm.")
    print(
        "| Shift, roll and tilt, height | Single pieces | A piece turned | True p95, mm | Coordinates moved, mm "
        f"| Pieces moved, mm | Collisions | Machine, min | CPU, s |\n{'|---' * 9}|"
    )
    for bump, of_bump in zip(BUMPS, zip(*results, strict=True), strict=True):
        print(row(bump, list(of_bump)))


if __name__ == "__main__":
    main()
