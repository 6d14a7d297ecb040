"""The first release's `controller.cli`. See compat/README.md."""

from jigcell.cli import main

__all__ = ["main"]
