"""Microseconds per point of the stress update, on one core."""

import tempfile
from pathlib import Path

import jax
import numpy as np
import peers
from timing import best_time

import umat_surrogate as us
from umat_surrogate.core.settings import read_settings
from umat_surrogate.materials.foreign import Umat
from umat_surrogate.mechanics.tensors import DUAL_BASIS, IDENTITY
from umat_surrogate.workflows.export import export

POINTS, SIZES = 4000, (1e-5, 1e-4, 1e-3)
PLANE = (0, 1, 3)


def prepared(material, start, points=POINTS):
    state = material.initial_state(np.tile(-100 * IDENTITY, (points, 1)), *start)
    for _ in range(5):
        state = material.update(state, np.tile([1e-4, 1e-4, -2e-4, 0, 0, 0], (points, 1))).state
    return state


def strains(points=POINTS, plane=False):
    """In random deviatoric directions, with |Δe| = 1.3."""
    directions = np.random.default_rng(0).normal(size=(points, 5))
    directions *= [0, 1, 1, 0, 0] if plane else 1
    return 1.3 * directions / np.linalg.norm(directions, axis=1, keepdims=True) @ DUAL_BASIS


def times(material, start, tangent=True, points=POINTS, repeats=3):
    state, unit = prepared(material, start, points), strains(points, tangent == PLANE)
    return [
        1e6 / points * best_time(lambda x=size * unit: material.update(state, x, tangent), repeats)
        for size in SIZES
    ]


def jax_mohr_coulomb(demo):
    """With its own soil, from a stress on the yield surface, so that half the points yield."""
    names = {}
    with jax.enable_x64(True):
        exec(peers.external_operator_demo(demo, "dsigma_ddeps_vec = "), names)
        update = names["dsigma_ddeps_vec"]
        sheared = np.array([[-9.0, -11, -10, 0]])  # it gives NaN from an isotropic stress
        start = update(np.array([[2e-3, -2e-3, 0, 0]]), sheared)[1][0]
        assert np.isfinite(start).all()
        stress, unit = np.tile(start, (POINTS, 1)), strains(plane=True)[:, :4] * [1, 1, 1, 0.5**0.5]
        return [
            1e6 / POINTS * best_time(lambda x=size * unit: jax.block_until_ready(update(x, stress)))
            for size in SIZES
        ]


def share_of_peak(sand, microseconds):
    """The dense layers' operations alone, for the value and six slopes, over the rate of DGEMM."""
    matrix = np.ones((1500, 1500))
    peak = 2 * 1500**3 / best_time(lambda: matrix @ matrix)
    weights = sum(w.size for name, w in sand.model.weights.items() if name.endswith("weight"))
    law, state, shares = sand.law(), prepared(sand, [0.58]).variables.T, []
    with jax.enable_x64(True):
        substep = jax.jit(law.substep)
        for size, time in zip(SIZES, microseconds, strict=True):
            carry, substeps = law.begin(state, size * strains().T), 0
            while (active := float((carry[0] > 0).mean())) > 0:
                carry, substeps = substep(carry), substeps + active
            shares.append(100 * 2 * weights * 7 * substeps / (1e-6 * time) / peak)
    return f"`sand-gru`, 3D tangent, in % of DGEMM's {peak / 1e9:.0f} GFLOP/s", *shares


def rows(options):
    yield "µs a point, on one core, at increments of", *(f"{size:.0e}" for size in SIZES)
    sand = us.load("sand-gru")
    yield "`sand-gru`, 3D tangent", *(batched := times(sand, [0.58]))
    yield "`sand-gru`, plane-strain tangent", *times(sand, [0.58], PLANE)
    yield "`sand-gru`, stress alone", *times(sand, [0.58], False)
    yield "`sand-gru`, 3D tangent, 1 point", *times(sand, [0.58], points=1, repeats=50)
    yield "`sand-gru`, 3D tangent, 100,000 points", *times(sand, [0.58], points=100_000, repeats=1)
    yield "`sand-lstm`, 3D tangent", *times(us.load("sand-lstm"), [0.58])
    yield "`sand-gru`, 3D tangent, on JAX", *times(us.load("sand-gru", "jax"), [0.58], points=1000)
    with tempfile.TemporaryDirectory() as folder:
        export(sand.model, "sand-gru", "kPa", "abaqus", False, Path(folder))
        library = Path(folder) / "sand.so"
        ours = Umat(library=library, units="kPa", properties=[0.58], state_variables=39)
        yield "`sand-gru`, one UMAT call", *times(ours.material(), [])
    if options.hypoplastic:
        yield "The hypoplastic UMAT", *times(peers.hypoplastic(options.hypoplastic).material(), [])
    if options.umat:
        yield options.umat.name, *times(read_settings(Umat, options.umat).material(), [])
    if options.external_operator:
        yield "JAX Mohr–Coulomb, plane strain", *jax_mohr_coulomb(options.external_operator)
    yield share_of_peak(sand, batched)
