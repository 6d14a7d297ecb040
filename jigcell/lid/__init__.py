"""Uses a photo of the box's lid: finds where each piece lies in the picture, and makes that evidence about joins."""

from jigcell.lid.evidence import MAX_LID_PIECES, Place, count_sure, lid_layouts, places_on_lid, with_lid
from jigcell.lid.faces import PieceImage
from jigcell.lid.photo import piece_images, read_lid

__all__ = [
    "MAX_LID_PIECES",
    "PieceImage",
    "Place",
    "count_sure",
    "lid_layouts",
    "piece_images",
    "places_on_lid",
    "read_lid",
    "with_lid",
]
