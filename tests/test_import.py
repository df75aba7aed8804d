import numpy as np
import pytest
from helpers import SHARED, cli, cli_error, needs_shared

from umat_surrogate import InputError
from umat_surrogate.data import tables
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.importer import import_file
from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.data.yade import FOLDER, yade_triaxial
from umat_surrogate.mechanics.tensors import IDENTITY, pressure

AXIAL = np.linspace(0, 20, 41)
Q, VOLUME = 300 * AXIAL / (AXIAL + 1), 0.6 * AXIAL / (AXIAL + 1) - 0.15 * AXIAL
HEADINGS = ["Axial strain (%)", "Volumetric strain (%)", "q (kPa)", "σ3′ (kPa)"]
ROWS = [[f"{x:.5f}" for x in row] for row in np.c_[AXIAL, VOLUME, Q, 0 * Q + 100]]


def table(headings=HEADINGS, rows=ROWS, separator=",", above=()):
    return "\n".join([*above, *(separator.join(row) for row in [headings, *rows])]) + "\n"


def imported(tmp_path, text, **settings):
    (tmp_path / "test.csv").write_bytes(text.encode())
    (sequence,) = import_file(tmp_path / "test.csv", FileSettings(**settings))
    return sequence


def of_columns(tmp_path, columns, **settings):
    rows = [list(map(repr, row)) for row in np.column_stack(list(columns.values())).tolist()]
    return imported(tmp_path, table(list(columns), rows), **settings)


@pytest.mark.parametrize(
    "text",
    [
        table(),
        table(separator="\t"),
        table(separator="    "),
        table(separator=";").replace(".", ","),
        table(rows=[[f'"{x}"'.replace(".", ",") for x in row] for row in ROWS]),
        "\ufeff" + table().replace("\n", "\r\n"),
        table().replace("\n", "\n\n,,,\n"),
        table([heading.upper() for heading in HEADINGS]),
        table(above=["Test 7, by the north pit", "Height,100,Diameter,50", "100,50", ""]),
        table(["%", "%", "kPa", "kPa"], above=["eps_a,eps_v,q,sigma3'"]),
        table(rows=[[*row, ""] for row in ROWS]) + "End of test\n",
    ],
)
def test_one_test_however_it_was_saved(tmp_path, text):
    sequence = imported(tmp_path, text, void_ratio=0.7)
    np.testing.assert_allclose(sequence.strain[:, 2], np.log(1 - AXIAL / 100), atol=1e-7)
    np.testing.assert_allclose(sequence.void_ratio, 0.7 - 1.7 * VOLUME / 100, atol=1e-7)
    np.testing.assert_allclose(sequence.stress[:, 1:3], -np.c_[0 * Q, Q] - 100, atol=1e-5)


CLEAN = {"eps1 [%]": AXIAL, "epsv [%]": VOLUME, "q [kPa]": Q, "sigma3' [kPa]": 0 * Q + 100}


def changed(old, new, values):
    return {key: value for key, value in CLEAN.items() if key != old} | {new: values}


@pytest.mark.parametrize(
    ("columns", "setting"),
    [
        (changed("eps1 [%]", "eps1", AXIAL / 100), {"strain_unit": "fraction"}),
        (changed("q [kPa]", "q", Q / 1000), {"stress_unit": "MPa"}),
        (changed("sigma3' [kPa]", "sigma3 [kPa]", 0 * Q + 300), {"back_pressure": 200}),
        (changed("", "epsv [%]", -VOLUME), {"contraction": "negative"}),
        (
            changed("", "eps1 [%]", -AXIAL) | {"epsv [%]": -VOLUME},
            {"shortening": "negative"},
        ),
        (changed("sigma3' [kPa]", "note", Q), {"cell_pressure": 100}),
        ({key: values[1:] for key, values in CLEAN.items()}, {"add_zero_row": True}),
    ],
)
def test_what_is_ambiguous_stops_and_names_the_setting_that_settles_it(tmp_path, columns, setting):
    with pytest.raises(InputError, match=f"`{next(iter(setting))}`"):
        of_columns(tmp_path, columns)
    found, clean = of_columns(tmp_path, columns, **setting), of_columns(tmp_path, CLEAN)
    np.testing.assert_allclose(found.strain, clean.strain, atol=1e-12)
    np.testing.assert_allclose(found.stress, clean.stress)


def test_a_void_ratio_must_agree_with_the_volumetric_strain(tmp_path):
    with pytest.raises(InputError, match="disagree"):
        of_columns(tmp_path, CLEAN | {"e": 0.7 + 1.7 * VOLUME / 100})


@pytest.mark.parametrize("cell", ["", "n/a", "1.234,5", "12 kPa"])
def test_a_cell_that_is_no_number_is_named(tmp_path, cell):
    rows = [*ROWS[:9], [*ROWS[9][:2], cell, "100"], *ROWS[10:]]
    with pytest.raises(InputError, match=r"line 11, 'q \(kPa\)'"):
        imported(tmp_path, table(rows=rows, separator=";"))


def test_jitter_is_no_reversal_but_a_small_unloading_is(tmp_path):
    rng = np.random.default_rng(0)
    legs = np.linspace(0, 5, 3000), np.linspace(5, 4.8, 200), np.linspace(4.8, 10, 3000)
    axial = np.concatenate(legs)
    furthest = np.maximum.accumulate(axial)
    q = 300 * furthest / (furthest + 1) - 600 * (furthest - axial)
    columns = [
        axial + rng.normal(0, 0.005, len(q)),
        0.1 * np.tanh(axial),
        q + rng.normal(0, 1, len(q)),
    ]
    columns[0][0] = 0
    sequence = of_columns(tmp_path, dict(zip(CLEAN, [*columns, 0 * q + 100], strict=True)))
    assert (
        np.count_nonzero(np.diff(np.sign(np.diff(sequence.strain[:, 2] - sequence.strain[:, 0]))))
        == 2
    )


def test_a_full_tensor_history_keeps_its_values(tmp_path):
    from helpers import ROOT

    run = read_sequences(ROOT / "training" / "data" / "random-1.h5")[0]
    names = ["xx", "yy", "zz", "xy", "xz", "yz"]
    columns = {f"s{n} (Pa)": -1000 * run.stress[:, k] for k, n in enumerate(names)}
    columns |= {f"e{n} (-)": -run.strain[:, k] / (1 + (k > 2)) for k, n in enumerate(names)}
    settings = {"strain": "logarithmic", "shears_flip_too": True, "shear_strain": "tensor"}
    for missing in ("shears_flip_too", "shear_strain"):
        with pytest.raises(InputError, match=f"`{missing}`"):
            of_columns(tmp_path, columns, **settings | {missing: None})
    found = of_columns(tmp_path, columns, **settings)
    np.testing.assert_allclose(found.stress, run.stress)
    np.testing.assert_allclose(found.strain, run.strain, atol=1e-15)


def test_damaged_files_are_refused_and_never_crash(tmp_path):
    rng, whole = np.random.default_rng(0), bytearray(table().encode())
    for length in (0, 10, 70):
        with pytest.raises(InputError):
            imported(tmp_path, whole[:length].decode(errors="ignore"))
    for _ in range(150):
        damaged = whole.copy()
        damaged[rng.integers(len(whole))] = rng.choice(list(b'\0\n\r",;.-e9 \xff'))
        (tmp_path / "a.csv").write_bytes(damaged)
        try:
            assert np.isfinite(import_file(tmp_path / "a.csv", FileSettings())[0].stress).all()
        except InputError:
            continue


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(tables.MAX_TEXT_BYTES + 1)
    assert "over the limit" in cli_error("import", tmp_path, "--out", tmp_path / "a.h5")


def test_the_command_imports_a_folder_of_yade_tables(tmp_path):
    (tmp_path / "yade.toml").write_text('strain = "logarithmic"')
    printed = cli(
        "import", FOLDER, "--settings", tmp_path / "yade.toml", "--out", tmp_path / "a.h5"
    )
    assert "by the void ratio, strains are fractions" in printed and (tmp_path / "a.png").exists()
    found, wanted = read_sequences(tmp_path / "a.h5")[0], yade_triaxial("dense")[0]
    for column in ("strain", "stress", "void_ratio", "fabric"):
        np.testing.assert_allclose(getattr(found, column), getattr(wanted, column), atol=1e-4)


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
    ("karl*/TMD-all/*", {"stress_unit": "kPa"}, 19, "drained", (26.641, 0.547, 128.04, 50.88)),
    ("karl*/TMU-all/TMU7*", {}, 1, "undrained", (-7.977, 0, -228.85, 305.64)),
    ("karl*/TMU*/*", {}, 22, "undrained", None),
    ("karl*/OE-all/*", {}, 10, "oedometer", (4.192, 4.192, np.nan, np.nan)),
    ("modena*/*CID/*", {"sheet": "data"}, 3, "drained", (24.408, 4.133, 697.97, 196.16)),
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
        {"stress_unit": "MPa", "strain_unit": "fraction"},
        1,
        "drained",
        (19.9, -7.169, 350.27, 163.38),
    ),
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
