"""Files from real laboratories and DEM codes, with the settings that each source needs."""

import numpy as np
import pytest
from helpers import SHARED, needs_shared

from umat_surrogate import InputError
from umat_surrogate.data.import_settings import FileSettings, ImportSettings
from umat_surrogate.data.importer import import_file
from umat_surrogate.mechanics.tensors import IDENTITY, pressure
from umat_surrogate.workflows.importing import import_files

GACAL = {"stress_unit": "MPa", "strain_unit": "%"}
CYLINDER = {
    "height": "height", "outer_radius": "rad_outer", "inner_radius": "rad_inner",
    "outer_pressure": "stress_outer", "inner_pressure": "stress_inner", "stress_33": "stress_z",
    "stress_13": "stress_shear", "strain_13": "strain_shear",
}  # fmt: skip
YADE = {"strain": "logarithmic", "cell_pressure": 200, "add_zero_row": True}
# Files, their settings and how many tests they hold. Then the first test's kind, and from its last
# row, as read by eye: the axial and volumetric strain as the file has them (%), q and σr′ (kPa).
REAL = [
    ("karl*sand/TMD-all/*", {"stress_unit": "kPa"}, 19, "drained", (26.641, 0.547, 128.04, 50.88)),
    ("karl*sand/TMU-all/TMU7*", {}, 1, "undrained", (-7.977, 0, -228.85, 305.64)),
    ("karl*sand/TMU*/*", {}, 22, "undrained", None),
    ("karl*sand/OE-all/*", {}, 10, "oedometer", (4.192, 4.192, np.nan, np.nan)),
    ("modena*/*CID/*", {}, 3, "drained", (24.408, 4.133, 697.97, 196.16)),
    ("modena*/*CIU/*", {}, 3, "undrained", (24.308, 0, 257.75, 223.25)),
    (
        "mafra*/cid/cis*",
        {"strain_unit": "fraction", "back_pressure": 0},
        4,
        "drained",
        (20.340, -3.607, 149, 50),
    ),
    (
        "mafra*/ciu/cis*",
        {"strain_unit": "fraction", "back_pressure": 0},
        4,
        "undrained",
        (20.285, 0, 150.75, 46.8),
    ),
    (
        "gds*/*.xlsx",
        {"stress_unit": "kPa", "stage": 3, "test": "undrained"},
        1,
        "undrained",
        (13.213, 0, 41.73, 13.71),
    ),
    (
        "gacal*/TD_data.txt",
        GACAL
        | {
            "columns": {"axial_strain": 1, "volumetric_strain": 2, "q": 3, "test": 4},
            "contraction": "negative",
            "cell_pressure": [100, 200, 300],
        },
        3,
        "drained",
        (10, -2.34, 404, 100),
    ),
    (
        "gacal*/OE_data.txt",
        GACAL | {"columns": {"void_ratio": 1, "axial_stress": 2, "test": 3}},
        2,
        "oedometer",
        (3.353, 3.353, np.nan, np.nan),
    ),
    ("grain*/Tri*/*", YADE | {"strain": "nominal"}, 3, "drained", (8.44, -3.76, 664, 200)),
    ("grain*/triax*", YADE, 1, "drained", (18.127, -6.906, 521.36, 200)),
    (
        "grain*/exp*",
        # Its q is not σ1 − σ3, so the axial stress comes from p and the cell pressure.
        {"stress_unit": "MPa", "strain_unit": "fraction", "cell_pressure": 200, "ignore": ["q"]},
        1,
        "drained",
        (19.9, -7.169, 240.41, 200),
    ),
    ("dobrany/CID*", {}, 3, "drained", (24.135, -7.3645, 191.98, 50)),
    ("dobrany/OED*", {"strain_unit": "fraction"}, 1, "oedometer", (8.958, 8.958, np.nan, np.nan)),
]


@needs_shared
@pytest.mark.parametrize(("pattern", "settings", "count", "kind", "last"), REAL)
def test_real_files(pattern, settings, count, kind, last):
    paths = sorted(SHARED.glob(pattern))
    found = [s for path in paths for s in import_file(path, FileSettings(**settings))]
    assert [s.about["control"] for s in found] == [kind] * count
    if last:
        strain, stress = found[0].strain[-1], found[0].stress[-1]
        nominal = 100 * (1 - np.exp([strain[2], strain @ IDENTITY]))
        np.testing.assert_allclose(
            [*nominal, stress[0] - stress[2], -stress[0]], last, rtol=1e-3, atol=1e-9
        )


@needs_shared
def test_hollow_cylinder_torsion_with_a_column_map():
    settings = {"columns": CYLINDER, "stress_unit": "Pa", "strain_unit": "fraction"}
    settings = FileSettings(**settings, shear_strain="tensor")
    cyclic, monotonic = (import_file(p, settings)[0] for p in sorted(SHARED.glob("pfc*/*/tors*")))
    assert pressure(cyclic.stress[0]) == pytest.approx(100, abs=0.01) and len(cyclic) == 5058
    assert (monotonic.stress[-1, 4], monotonic.strain[-1, 4]) == pytest.approx(
        (490.456, 0.137968), rel=1e-5
    )
    assert np.abs(monotonic.strain @ IDENTITY).max() < 1e-7
    (compression,) = import_file(next(SHARED.glob("pfc*/*/comp.csv")), settings)
    assert pressure(compression.stress[[0, -1]]) == pytest.approx([10, 100], rel=0.01)


@needs_shared
@pytest.mark.parametrize(("folder", "dilation"), [("erksak", 1), ("nerlerk", -1)])
def test_a_folder_with_a_list_of_its_tests_needs_no_settings(folder, dilation):
    listed = np.genfromtxt(SHARED / folder / "tests.csv", None, delimiter=",", names=True)
    found = {s.name: s for s in import_files([SHARED / folder], ImportSettings())}
    assert found.keys() == set(listed["test"])
    for row in listed:
        test = found[row["test"]]
        assert test.about["control"] == ("drained" if "CID" in test.name else "undrained")
        assert test.void_ratio[0] == pytest.approx(row["e_consolidated"])
        assert -test.stress[0, 0] == pytest.approx(row["sigma_r0_kPa"])
        axial, volume = 100 * np.expm1([test.strain[-1, 2], test.strain[-1] @ IDENTITY])
        assert -axial == pytest.approx(row["eps_a_end_pct"], abs=0.6)  # less the seating
        assert dilation * volume == pytest.approx(row["eps_v_end_pct"], abs=0.04)


@needs_shared
def test_cyclic_tests_keep_their_cycles():
    found = {s.name: s for s in import_files([SHARED / "karlsruhe-cyclic"], ImportSettings())}
    assert [s.about["control"] for s in found.values()] == ["undrained"] * 5
    assert np.ptp(found["TCUE15"].strain[:, 2]) == pytest.approx(0.02, rel=0.05)
    test = found["TCUI1"]
    q = test.stress[:, 0] - test.stress[:, 2]
    assert np.count_nonzero(np.diff(np.sign(q[np.abs(q) > 20])) < 0) == 72
    assert (test.void_ratio[0], pressure(test.stress[0])) == pytest.approx((0.952, 200.723), 1e-4)


@needs_shared
def test_digitised_curves_in_plane_strain_and_triaxial_compression():
    found = import_files([SHARED / "toyoura"], ImportSettings())
    assert [s.about["control"] for s in found] == ["plane-strain"] * 4 + ["drained"] * 4
    plane, triaxial = found[0], found[-1]
    assert np.isnan(plane.stress[:, 1]).all() and not plane.strain[:, 1].any()
    assert (plane.void_ratio[0], *plane.stress[1, [0, 2]]) == pytest.approx((0.714, -4.9, -12.1128))
    assert (triaxial.void_ratio[0], triaxial.stress[:, 2].min()) == pytest.approx((0.831, -340.6))


@needs_shared
def test_raw_files_and_their_processed_copies_are_one_packing():
    settings = ImportSettings(strain_unit="fraction", stress_unit="kPa", back_pressure=0)
    found = import_files([SHARED / "mafra-triaxial-csv"], settings)
    assert (len(found), len({s.packing for s in found})) == (16, 8)


@needs_shared
def test_two_real_oedometer_tests_end_to_end_are_refused():
    with pytest.raises(InputError, match="line 16 it starts again"):
        import_file(SHARED / "gacal-sand" / "OE_data.txt", FileSettings())
