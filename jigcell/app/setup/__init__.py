"""`setup`: the steps from a plugged-in machine to a verified rig. Each is a function that asks through the page."""

from jigcell.app.setup.steps import Ending, set_up

__all__ = ["Ending", "set_up"]
