"""The rig file's `arm` and `nozzle` sections."""

from typing import Literal

from config.section import Positive, Section, Span


class Workspace(Section):
    """Where the nozzle may go, in the arm's coordinates."""

    x_mm: Span
    y_mm: Span
    z_mm: Span
    turn_deg: Span = (-360.0, 360.0)


class ArmSettings(Section):
    protocol: str = "grbl"
    port: str
    baud: int = 115200
    workspace: Workspace
    safe_z_mm: float
    speed_mm_s: Positive = 500.0
    acceleration_mm_s2: Positive = 3000.0
    z_speed_mm_s: Positive = 100.0
    turn_speed_deg_s: Positive = 720.0
    press_speed_mm_s: Positive = 20.0
    sensing: Literal["probe", "switch", "camera"] = "probe"


class NozzleSettings(Section):
    cup_diameter_mm: Positive = 6.0
    spring_travel_mm: Positive = 4.0
