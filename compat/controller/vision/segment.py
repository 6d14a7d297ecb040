"""The first release's `controller.vision.segment`. See compat/README.md."""

from jigcell.vision.segment import find_outlines

__all__ = ["find_outlines"]
