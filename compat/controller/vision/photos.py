"""The first release's `controller.vision.photos`. See compat/README.md."""

from _jigcell_aliases import add_old_members
from jigcell.vision.dataset import find_pieces
from jigcell.vision.detect import Photo

add_old_members(Photo, sightings="detections")

__all__ = ["find_pieces"]
