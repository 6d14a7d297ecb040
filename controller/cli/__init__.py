"""The `jigcell` command: the only place that wires everything together."""

from controller.cli.app import main

__all__ = ["main"]
