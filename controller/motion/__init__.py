"""From a layout to picks, presses and verdicts. Lengths are millimetres on the table, and points are x + iy."""

from controller.motion.aim import Job, Join, guiding, misfit_mm
from controller.motion.camera import CheckedCamera
from controller.motion.faults import Fault, NeedsAttention
from controller.motion.hands import Hands, RobotHands
from controller.motion.pose import Pose
from controller.motion.shape import Shape
from controller.motion.stock import Record, Recorder, Stock
from controller.motion.trial import Outcome

__all__ = [
    "CheckedCamera",
    "Fault",
    "Hands",
    "Job",
    "Join",
    "NeedsAttention",
    "Outcome",
    "Pose",
    "Record",
    "Recorder",
    "RobotHands",
    "Shape",
    "Stock",
    "guiding",
    "misfit_mm",
]
