"""The simulated world's constants. The outline noise matches real scans; all the others are assumed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Physics:
    thickness_mm: float = 2.0
    clearance_mm: float = 0.03
    """How much smaller a piece is than its cut, all round."""
    nudge_mm: float = 0.3
    nudge_deg: float = 1.0
    """How far a pressed piece can slide and turn into its seat."""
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
