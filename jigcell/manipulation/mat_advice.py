"""Judges whether the mat hides too much of the print, and which colour would do better."""

from collections.abc import Sequence

import cv2
import numpy as np

from jigcell.perception.blobs import Blob
from jigcell.vision.raster import Float32Array
from jigcell.vision.visibility import MIN_CONTRAST, best_card, contrast

# These shares are assumed, and tried in the simulator.
_SOME_CAMOUFLAGED, _MAX_CAMOUFLAGED = 0.125, 0.25
"""Of all edges, those that have the mat's colour."""
_MAX_UNCLEAR, _MAX_UNCLEAR_IF_CAMOUFLAGED = 0.5, 0.15
"""Of all pieces, those whose outlines stay doubtful."""
_UNCLEAR_OUTLINE = 0.05
_NO_OUTLINES = "No outline is that of a piece. If the pieces have about the mat's colour, use a mat of another colour."


def mat_advice(blobs: Sequence[Blob], mat: Float32Array) -> str | None:
    """What to tell the operator, if anything. The blobs are those that have about a piece's size."""
    colours = [blob.shape.inner_colours for blob in blobs if blob.shape and blob.shape.inner_colours is not None]
    if not colours:
        return _NO_OUTLINES if blobs and not any(blob.shape for blob in blobs) else None
    bgr = np.broadcast_to(mat, (1, 1, 3)).astype(np.float32) / 255
    lightness, a, b = cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab)[0, 0].tolist()
    edges = np.vstack([each[::8] for each in colours])
    camouflaged = float(np.mean(contrast(edges, (lightness, a, b)) < MIN_CONTRAST))
    unclear = sum(blob.shape is None or blob.doubtful_share > _UNCLEAR_OUTLINE for blob in blobs)
    # With little camouflage, a few unclear outlines have another cause, such as a distant camera.
    allowed = _MAX_UNCLEAR_IF_CAMOUFLAGED if camouflaged > _SOME_CAMOUFLAGED else _MAX_UNCLEAR
    if camouflaged < _MAX_CAMOUFLAGED and unclear <= max(allowed * len(blobs), 1):
        return None
    return (
        f"The mat hides much of the print: {camouflaged:.0%} of the pieces' edges have about its colour, and "
        f"{unclear} of {len(blobs)} outlines are unclear. If pieces fail to seat, lay them out again on a "
        f"mat that is {best_card(edges, [(lightness, a, b)])}, and start a new run."
    )
