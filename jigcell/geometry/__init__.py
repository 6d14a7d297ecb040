"""Plane geometry for every other package: curves, the rigid transform and ICP. Points are x + iy."""

from jigcell.geometry.pose import Pose, degrees, rotation

__all__ = ["Pose", "degrees", "rotation"]
