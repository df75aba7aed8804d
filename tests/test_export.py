import ctypes
import shutil
import sys

import numpy as np
import pytest
from helpers import ISOTROPIC, ROOT, cli, footing_on_spheres, run, solve
from scipy.spatial.transform import Rotation

import umat_surrogate as us
from umat_surrogate.element.laws import random_path, run_path, specimens
from umat_surrogate.materials.foreign import Umat
from umat_surrogate.mechanics.tensors import TENSOR_STRAIN, to_matrix, to_voigt

pytestmark = pytest.mark.xdist_group("export")
SWAPPED = [0, 1, 2, 3, 5, 4]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    printed = cli("export", "sand-gru", "--units", "kPa", "--out", folder)
    assert "UNSYMM" in printed and "*DEPVAR\n48" in printed
    return folder


def call(library, routine, *arguments):
    """By reference, as Fortran does. None is a null pointer."""
    kinds = {int: np.int32, float: float}
    arrays = [np.array(a, kinds[type(a)]) if type(a) in kinds else a for a in arguments]
    pointers = (None if a is None else ctypes.c_void_p(a.ctypes.data) for a in arrays)
    ctypes.CDLL(str(library))[routine](*pointers)


def umat(folder, stress, strain, state=None, properties=(0.58,), ndi=3, pnewdt=None):
    stress, count = np.array(stress, float), len(stress)
    state, tangent = np.zeros(200) if state is None else state, np.zeros((count, count))
    call(
        folder / "sand.so", "umat_", stress, state, tangent, *[None] * 8, np.array(strain, float),
        *[None] * 7, ndi, count - ndi, count, len(state), np.array(properties), len(properties),
        None, None, pnewdt, *[None] * 9,
    )  # fmt: skip
    return stress, tangent.T, state


def check_from_fortran(material, folder, *link):
    """In fixed axes for the first points, and under rigid rotations for the rest."""
    rng = np.random.default_rng(0)
    (stress, e), path = specimens(material, rng), random_path(rng, 6)
    turns = Rotation.random(path[..., 0].size, rng=rng).as_matrix().reshape(*path.shape[:2], 3, 3)
    turns[:, :50] = np.eye(3)
    axes = np.array(
        [np.linalg.multi_dot([np.eye(3), *turns[k::-1, n]]) for k, n in np.ndindex(6, 200)]
    )
    axes = axes.reshape(turns.shape)

    def turned(tensors):
        return to_voigt(axes @ to_matrix(tensors) @ axes.swapaxes(2, 3))

    strain = turned(path * TENSOR_STRAIN) / TENSOR_STRAIN
    parts = np.int32([200, 6]), np.c_[stress, e], strain.swapaxes(0, 1), turns.transpose(1, 0, 3, 2)
    (folder / "paths.bin").write_bytes(b"".join(part.tobytes() for part in parts))
    built = run(["gfortran", "-fopenmp", ROOT / "tests" / "umat_driver.f90", *link], cwd=folder)
    assert built.returncode == 0, built.stderr
    result = run([folder / "a.out"], cwd=folder)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("takes stresses in kPa") == 1

    found, tangents = np.split(np.fromfile(folder / "results.bin"), [path.size])
    start = material.initial_state(stress, e)
    wanted = turned(run_path(material, start, path)[0])
    np.testing.assert_allclose(
        found.reshape(200, 6, 6).swapaxes(0, 1), wanted, rtol=1e-9, atol=1e-9
    )
    tangent = material.update(start, path[0]).tangent[:50]
    found = tangents.reshape(200, 6, 6, 6)[:50, 0].swapaxes(1, 2)
    assert np.abs(found - tangent).max() < 1e-9 * np.abs(tangent).max()


def test_fortran_gets_the_python_material_from_two_threads(sand, exported):
    check_from_fortran(sand, exported, exported / "sand.so")


@pytest.mark.parametrize(("name", "options"), [("sand-gru", []), ("sand-lstm", ["-DPLAIN_C"])])
def test_strict_c99_is_clean_under_the_sanitisers(tmp_path, name, options):
    cli("export", name, "--units", "kPa", "--out", tmp_path, env={"CC": "none"})
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", *options]
    built = run(["cc", *checks, *strict, "-c", "sand.c"], cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    check_from_fortran(us.load(name), tmp_path, "sand.o", *checks)


@pytest.mark.skipif(not shutil.which("x86_64-w64-mingw32-gcc"), reason="needs MinGW")
def test_it_cross_compiles_for_windows_with_no_extensions(exported, tmp_path):
    options = ["-std=c99", "-pedantic-errors", "-DPLAIN_C", "-shared", "-Wl,--output-def,sand.def"]
    built = run(["x86_64-w64-mingw32-gcc", *options, exported / "sand.c"], cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    names = set((tmp_path / "sand.def").read_text().split())
    assert names >= {"umat", "vumat", "user_mod", "getparamcount", "sand_update"}


def test_four_components_and_null_arguments(sand, exported):
    strain = np.array([1e-4, -3e-4, 0, 2e-4, 0, 0])
    stress, tangent, state = umat(exported, ISOTROPIC[0, :4], strain[:4], None, (0.5, 2.0))
    step = sand.update(sand.initial_state(ISOTROPIC, 0.5, 2.0), [strain])
    np.testing.assert_allclose(stress, step.stress[0, :4], rtol=1e-10)
    np.testing.assert_allclose(tangent, step.tangent[0, :4, :4], rtol=1e-8)
    fields = sand.fields(step.state)
    np.testing.assert_allclose(state[:2], [fields["void_ratio"][0], fields["range"][0]], atol=1e-12)


def test_a_stress_that_the_host_resets_is_taken_over(exported):
    _, _, state = umat(exported, ISOTROPIC[0], [0, 0, -1e-4, 0, 0, 0])
    reset = [-140, -140, -200, 5, 0, 0]
    np.testing.assert_allclose(umat(exported, reset, [1e-12] * 6, state)[0], reset, atol=1e-4)


def test_a_bad_increment_asks_for_a_cutback(exported):
    pnewdt = np.array(1e36)
    stress, _, state = umat(exported, ISOTROPIC[0], [np.nan] * 6, pnewdt=pnewdt)
    assert pnewdt < 1 and (stress == ISOTROPIC[0]).all() and not state.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": np.zeros(10)}, "needs 48"),
        ({"stress": [-100, -100, 0], "ndi": 2}, "plane stress"),
        ({"properties": (0.95,)}, "void ratio is beyond what"),
        ({"properties": ()}, "first property"),
        ({"stress": -ISOTROPIC[0]}, "is tensile"),
        ({"stress": 1000 * ISOTROPIC[0]}, "stress is far outside"),
    ],
)
def test_misuse_gets_a_message_and_no_stress(exported, capfd, change, message):
    stress, _, _ = umat(exported, **{"stress": ISOTROPIC[0], "strain": [1e-5] * 6} | change)
    assert np.isnan(stress).all() and message in capfd.readouterr().err


def test_vumat_has_its_own_order_and_an_elastic_data_check(sand, exported):
    rng = np.random.default_rng(1)
    (stress, _), path = specimens(sand, rng), random_path(rng, 3)
    start = sand.initial_state(stress, 0.58)

    def vumat(time, stress, state, strain):
        old, new, new_state = stress[:, SWAPPED].T.copy(), np.zeros((6, 200)), np.zeros((50, 200))
        tensorial = (strain * TENSOR_STRAIN)[:, SWAPPED].T.copy()
        call(
            exported / "sand.so", "vumat_", 200, 3, 3, 50, 0, 1, 0, time, time, *[None] * 4, 0.58,
            None, tensorial, *[None] * 5, old, state, *[None] * 6, new, new_state, None, None,
        )  # fmt: skip
        return new.T[:, SWAPPED], new_state

    checked, state = vumat(0.0, stress, np.zeros((50, 200)), path[0])
    elastic = np.einsum("nij,nj->ni", sand.elastic_stiffness(start), path[0])
    np.testing.assert_allclose(checked, stress + elastic, atol=1e-9)
    for strain in path:
        stress, state = vumat(1.0, stress, state, strain)
    np.testing.assert_allclose(stress, run_path(sand, start, path)[0][-1], atol=1e-9)


def test_plaxis_tasks_keep_the_state_and_build_pore_pressure(sand, exported):
    strain = np.array([1e-5, 1e-5, -1e-4, 1e-5, 3e-5, -6e-5])
    stress, state, water = ISOTROPIC[0].copy(), np.zeros(48), np.array(0.0)
    matrix, bulk, abort = np.zeros((6, 6)), np.array(0.0), np.array(0, np.int32)
    for task in (1, 2, 1, 2, 6):
        call(
            exported / "sand.so", "user_mod", task, 1, 1, 1, 1, 1, 1, *[0.0] * 5,
            np.r_[0.58, np.zeros(49)], stress.copy(), water.copy(), state.copy(),
            strain[SWAPPED], matrix, bulk, stress, water, state, 0, 48, 0, 0, 0, 0, 0, 0, abort,
        )  # fmt: skip
    wanted, last = run_path(sand, sand.initial_state(ISOTROPIC, 0.58), np.tile(strain, (2, 1, 1)))
    np.testing.assert_allclose(stress[SWAPPED], wanted[-1, 0], atol=1e-9)
    np.testing.assert_allclose(matrix, sand.elastic_stiffness(last)[0], atol=1e-5)
    assert not abort and water == pytest.approx(-2 * 8e-5 * 2.2e6 * 1.58 / 0.58, rel=1e-3)


@pytest.fixture(scope="module")
def for_kratos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kratos")
    cli("export", "sand-gru", "--units", "kPa", "--host", "kratos", "--out", folder)
    return folder / "sand.so"


def small_footing():
    case = footing_on_spheres() | {"solver": {"method": "newton"}}
    case["mesh"]["refinement"] = 0.3
    case["stages"][0] |= {"steps": 4, "displace": {"footing": {"x": 0, "y": -0.002}}}
    return case


def test_kratos_matches_our_results_through_both_forms(for_kratos):
    result = run([sys.executable, ROOT / "tests" / "kratos_check.py", for_kratos])
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("matches") == 4


def test_a_foreign_umat_is_a_material_in_any_unit_and_order(sand, tmp_path):
    cli("export", "sand-gru", "--units", "mpa", "--host", "kratos", "--portable", "--out", tmp_path)
    law = {"library": str(tmp_path / "sand.so"), "units": "MPa", "host": "kratos"}
    law |= {"kind": "umat", "properties": [0.58], "state_variables": 48}
    rng, foreign = np.random.default_rng(2), Umat(**law).material()
    (stress, _), (strain,) = specimens(sand, rng), random_path(rng, 1)
    ours = sand.update(sand.initial_state(stress, 0.58), strain)
    theirs = foreign.update(foreign.initial_state(stress), strain)
    np.testing.assert_allclose(theirs.stress, ours.stress, atol=1e-9)
    np.testing.assert_allclose(theirs.tangent, ours.tangent, atol=1e-4)

    case = small_footing()
    wanted = solve(case, tmp_path)[0]["pressure"]
    case["materials"]["sand"] = {"law": law, "unit_weight": 16, "k0": 0.7}
    np.testing.assert_allclose(solve(case, tmp_path)[0]["pressure"], wanted, rtol=1e-7, atol=1e-7)


def test_a_models_name_stays_text_in_the_source(sand):
    from umat_surrogate.workflows.export import export_sources

    header, _, _ = export_sources(sand.model, '"*/ %s\\\n', "kPa", "abaqus")
    assert '#define SAND_MODEL "_____s__"' in header
