"""Kratos against our own results. It has its own process, since it brings its own C++ library."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from helpers import EXAMPLES, ISOTROPIC, as_case, solve
from test_export import SWAPPED, small_footing

import umat_surrogate as us
from umat_surrogate.element.laws import random_path, run_path
from umat_surrogate.mechanics.tensors import TENSOR_STRAIN, to_matrix
from umat_surrogate.solvers import stepping

sys.path.insert(0, str(EXAMPLES))
from kratos_footing import Host, footing

# Kratos takes each step whole, so for the same numbers we must too.
stepping.BEND = stepping.REJECTED_BEND = stepping.ITERATIONS = 1e9
sand, library = us.load("sand-gru"), sys.argv[1]
path = random_path(np.random.default_rng(0), 8, 1e-4, 5e-4)[:, :1]
wanted, _ = run_path(sand, sand.initial_state(ISOTROPIC, 0.58), path)
with tempfile.TemporaryDirectory() as folder:
    history, _ = solve(small_footing(), Path(folder))

# Eight bricks, with every node but the middle one moved as the strain says.
nodes = np.array(list(np.ndindex(3, 3, 3)), dtype=float)
corners = np.array([0, 9, 12, 3, 1, 10, 13, 4])
bricks, outer = corners[:, None] + corners, np.repeat(np.arange(27)[:, None] != 13, 3, axis=1)
for form in ("UMAT", "UDSM"):
    host = Host(library, form, nodes, bricks, [0.58, 0, 0])
    host.start(lambda _: ISOTROPIC[0])
    for strain, stress in zip(np.cumsum(path[:, 0], axis=0), wanted[:, 0], strict=True):
        assert host.step(outer, nodes @ to_matrix(strain * TENSOR_STRAIN))
        np.testing.assert_allclose(host.stress()[:, SWAPPED] - stress, 0, atol=1e-6)
    print(form, "matches in 3D")
    _, pressures = np.transpose(list(footing(as_case(small_footing()), library, form)))
    np.testing.assert_allclose(pressures, history["pressure"][1:], rtol=1e-6)
    print(form, "matches in plane strain")
