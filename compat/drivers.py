"""The first release's `drivers`. See compat/README.md."""

from jigcell.cli.signals import obey_signals
from jigcell.drivers import (
    Arm,
    ArmPoint,
    ArmPose,
    Camera,
    Check,
    Clock,
    Link,
    NeedsOperator,
    NoContact,
    Port,
    Refused,
    RigFault,
    SafeArm,
    Stopped,
    open_arm,
    open_camera,
)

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
