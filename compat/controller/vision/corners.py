"""The first release's `controller.vision.corners`. See compat/README.md."""

from jigcell.vision.piece import split_into_sides as describe

__all__ = ["describe"]
