"""Case files: their schema, meshes and stages, and the run that solves them."""
