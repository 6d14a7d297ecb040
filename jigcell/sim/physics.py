"""The simulated world's constants, and how its rig differs from the rig file. The controller never sees these."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

REPEATABILITY_MM = {"dobot": 0.1}
"""For machines that are worse than a gantry. The Magician's quoted 0.2 mm is taken as twice the RMS."""


@dataclass(frozen=True)
class Physics:
    """The outline noise matches real scans; all the other values are assumed."""

    thickness_mm: float = 2.0
    clearance_mm: float = 0.03
    """How much smaller a piece is than its cut, all round."""
    nudge_mm: float = 0.3
    nudge_deg: float = 1.0
    """The capture range: how far a pressed piece can slide and turn into its seat."""
    overlap_mm: float = 0.1
    """How far card gives when it is pressed in beside a neighbour."""
    outline_noise_mm: float = 0.05
    height_noise_mm: float = 0.02
    """The scatter of the height at which the contact switch closes."""
    blur_px: float = 0.9
    sensor_noise: float = 2.5
    """RMS, in grey levels."""
    light_falloff: float = 0.3
    """How much darker the picture's corners are than its brightest point."""
    exposure_s: float = 0.15
    """Machine time for one settled frame."""
    self_centring: bool = True
    """Whether a seat pulls a piece to its best fit between fixed neighbours. Otherwise contact only pushes."""
    creep_mm: float = 0.0
    """How far a section moves at each placement: the RMS at the piece that is placed."""
    snug_share: float = 0.0
    cling_share: float = 0.0
    """How often a pick lifts the loose piece beneath, which then falls back. It always shifts that piece a little."""
    vacuum_s: float = 0.0
    """How long the vacuum takes to hold, and to let go."""
    table_high_mm: float = 0.0
    """How far the table is above where the rig file says."""
    rich_lens: bool = False
    """Whether the lens has distortion that calibration does not fit."""


@dataclass(frozen=True)
class RigErrors:
    """The default is a rig built exactly as drawn. Complex numbers are x + iy."""

    lens_radial: tuple[float, float] = (0.0, 0.0)
    """Brown's k1 and k2."""
    lens_k3: float = 0.0
    lens_tangential: complex = 0j
    """Brown's p2 + i p1."""
    lens_centre_px: complex = 0j
    camera_tilt_deg: complex = 0j
    """About the picture's two axes."""
    camera_roll_deg: float = 0.0
    camera_scale: float = 1.0
    camera_offset_mm: complex = 0j
    axis_scale: tuple[float, float] = (1.0, 1.0)
    squareness_deg: float = 0.0
    backlash_mm: tuple[float, float] = (0.0, 0.0)
    backlash_deg: float = 0.0
    runout_mm: complex = 0j
    """From the axis of rotation to the cup's centre, at a turn of zero."""
    homing_mm: float = 0.0
    """The largest error of one homing, sideways and in height."""
    repeatability_mm: float = 0.0
    """RMS distance."""
    table_tilt_mm: complex = 0j
    """The rise from one edge of the table to the other, in x and in y."""
    table_bow_mm: float = 0.0


def draw_rig_errors(rng: np.random.Generator, protocol: str = "grbl", rich_lens: bool = False) -> RigErrors:
    """Draw each error between half and all of its limit, so that no seed gets an easy rig. The limits are assumed."""

    def size(limit: float) -> float:
        return limit * rng.uniform(0.5, 1)

    def signed(limit: float) -> float:
        return size(limit) * (1 if rng.random() < 0.5 else -1)

    def vector(limit: float) -> complex:
        return cmath.rect(size(limit), rng.uniform(0, math.tau))

    return RigErrors(
        lens_radial=(signed(0.08), signed(0.02)),
        lens_centre_px=vector(15),
        camera_tilt_deg=vector(2),
        camera_roll_deg=signed(2),
        camera_scale=1 + signed(0.03),
        camera_offset_mm=vector(3),
        axis_scale=(1 + signed(0.003), 1 + signed(0.003)),
        squareness_deg=signed(0.5),
        backlash_mm=(size(0.1), size(0.1)),
        backlash_deg=size(0.5),
        runout_mm=vector(0.4),
        homing_mm=0.5,
        repeatability_mm=REPEATABILITY_MM.get(protocol, 0.02),
        table_tilt_mm=vector(1),
        table_bow_mm=signed(1),
        lens_k3=signed(0.03) if rich_lens else 0.0,
        lens_tangential=vector(0.001) if rich_lens else 0j,
    )


def random_in_disc(rng: np.random.Generator, radius: float) -> complex:
    return cmath.rect(radius * math.sqrt(rng.random()), rng.uniform(0, math.tau))
