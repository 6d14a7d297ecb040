from jigcell.vision.blobs import holds_more_than as holds_more_than
