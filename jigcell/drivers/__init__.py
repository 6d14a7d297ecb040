"""Arms and cameras behind small interfaces, with one layer of safety. Knows nothing of puzzles."""

from jigcell.drivers.cameras import open_camera
from jigcell.drivers.errors import NeedsOperator, NoContact, Refused, RigFault, Stopped
from jigcell.drivers.interfaces import Arm, ArmPoint, ArmPose, Camera, Check, Clock, Port
from jigcell.drivers.link import Link
from jigcell.drivers.registry import open_arm
from jigcell.drivers.safety import SafeArm

__all__ = [
    "Arm",
    "ArmPoint",
    "ArmPose",
    "Camera",
    "Check",
    "Clock",
    "Link",
    "NeedsOperator",
    "NoContact",
    "Port",
    "Refused",
    "RigFault",
    "SafeArm",
    "Stopped",
    "open_arm",
    "open_camera",
]
