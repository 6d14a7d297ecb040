"""Arms and cameras behind small interfaces, with one layer of safety. Knows nothing of puzzles."""

from drivers.cameras import open_camera
from drivers.errors import NeedsOperator, NoContact, Refused, RigFault, Stopped
from drivers.interfaces import Arm, Camera, Check, Clock, Port
from drivers.link import Link
from drivers.pose import ArmPoint, ArmPose
from drivers.registry import open_arm
from drivers.safety import SafeArm
from drivers.signals import obey_signals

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
    "obey_signals",
    "open_arm",
    "open_camera",
]
