"""A guided walk: stops in the picture, each with a caption."""
