"""Simulated rigs to calibrate, with cameras small enough to be quick."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from jigcell.app.world import simulated_operator
from jigcell.calibration import Station
from jigcell.calibration.model import TablePoint
from jigcell.calibration.procedure import calibrate
from jigcell.drivers import SafeArm, open_arm
from jigcell.sim.operator import SimulatedOperator
from jigcell.sim.physics import draw_rig_errors
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts
from tests.drivers.bench import changed

SEED = 3
_SMALL_CAMERA = {"resolution_px": (1120, 840), "px_per_mm": 7}
_cuts = cache(lambda: new_cuts([(3, 3)], SEED))


@cache
def rig_of(kind):
    if kind == "fixed":
        rig = build_simulation(_cuts(), SEED, fixed_camera=True).rig
        return changed(rig, camera={"resolution_px": [n * 5 // 8 for n in rig.camera.resolution_px], "px_per_mm": 5})
    if kind == "dobot":
        return changed(kind, camera={"resolution_px": (3000, 2248), "px_per_mm": 4.5})
    if kind == "no-sensor":
        return changed("marlin", camera=_SMALL_CAMERA, vacuum={"sensor": None})
    return changed(kind, camera=_SMALL_CAMERA)


@dataclass
class World:
    sim: Simulation
    arm: SafeArm
    operator: SimulatedOperator

    def calibrate(self, rig=None, camera=None, operator=None, **options):
        """`rig` is the rig file that the controller is given, which may differ from the simulated rig."""
        return calibrate(rig or self.sim.rig, self.arm, camera or self.sim.camera, operator or self.operator, **options)

    def station(self, calibration):
        self.operator.stick_fiducials()
        return Station(self.sim.rig, self.arm, self.sim.camera, calibration)

    def height_misses_mm(self, station):
        """The station's table heights against where the cup truly meets the bare table."""
        bodies, self.sim.table.bodies = self.sim.table.bodies, []
        misses = []
        for area in (*self.sim.rig.table.supply, self.sim.rig.table.assembly):
            for share in (-0.35, 0, 0.35):
                point = TablePoint(*np.add(area.centre_mm, np.multiply(area.size_mm, share)))
                if station.reaches(point):
                    station.hover(point, sum(station.turn_range_deg(point)) / 2)
                    misses.append(station.table_z_mm(point) - self.sim.mechanism.contact_z_mm())
        self.sim.table.bodies = bodies
        return np.abs(misses)


def world(kind="grbl", print_scale=1.0, **rig_errors):
    rig = rig_of(kind) if isinstance(kind, str) else kind
    drawn = replace(draw_rig_errors(np.random.default_rng(SEED), rig.arm.protocol), **rig_errors)
    sim = build_simulation(_cuts(), SEED, rig=rig, rig_errors=drawn)
    return World(sim, open_arm(rig, sim.port, sim.clock), simulated_operator(sim, SEED, print_scale))


@cache
def calibrated(kind="grbl"):
    """The outcome, the draft after each step, and the world as calibration left it. Do not change that world."""
    place, drafts = world(kind), {}
    return place.calibrate(keep=drafts.__setitem__), drafts, place


def homed(kind="grbl"):
    """A new world like the calibrated one, and a station on it."""
    place = world(kind)
    station = place.station(calibrated(kind)[0].calibration)
    place.arm.home()  # Or the first homing would repeat the calibration's own.
    station.home()
    return place, station


class Filtered:
    """A camera whose pictures pass through a function."""

    def __init__(self, camera, change):
        self.capture = lambda: change(camera.capture())
        self.close = camera.close
