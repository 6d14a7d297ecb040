"""Reads a photo of a partly built puzzle as a grid of cells. docs/partly-built.md has the method."""

from jigcell.vision.built.detect import detect_built

__all__ = ["detect_built"]
