"""Moved to `jigcell.sim.body` and `jigcell.geometry.curves`."""

from jigcell.geometry.curves import as_curve, as_points  # noqa: F401
from jigcell.sim.body import outward_normals, with_outline_noise  # noqa: F401
