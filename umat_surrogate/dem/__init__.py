"""A periodic cell of Hertz–Mindlin spheres, and the tests that run in it."""
