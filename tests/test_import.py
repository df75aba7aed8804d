import numpy as np
import pytest
from helpers import cli, cli_error
from lab_files import (
    AXIAL,
    CLEAN,
    HEADINGS,
    ROWS,
    VOLUME,
    Q,
    assert_is_clean,
    changed,
    imported,
    of_columns,
    table,
    text_of,
)

from umat_surrogate import InputError
from umat_surrogate.data import tables
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.importer import import_file
from umat_surrogate.data.sequences import read_sequences
from umat_surrogate.data.yade import FOLDER, yade_triaxial
from umat_surrogate.mechanics.tensors import pressure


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
        table(rows=[[f"{a}%", f"{v} %", q, cell] for a, v, q, cell in ROWS]),
        table([f'"{heading}"'.replace(" (", "\n(") for heading in HEADINGS]),
        table(
            ["strain", "strain", "stress", "stress"],
            [["%", "%", "kPa", "kPa"], *ROWS],
            above=["Axial,Volumetric,Deviator,Effective radial"],
        ),
        table(["", *HEADINGS, "e"], [[str(k), *row, ""] for k, row in enumerate(ROWS)]),
        table(["Time", *HEADINGS], [*(["10:00", *row] for row in ROWS), ["Mean", *ROWS[20]]]),
    ],
)
def test_one_test_however_it_was_saved(tmp_path, text):
    sequence = imported(tmp_path, text, void_ratio=0.7)
    np.testing.assert_allclose(sequence.strain[:, 2], np.log(1 - AXIAL / 100), atol=1e-7)
    np.testing.assert_allclose(sequence.void_ratio, 0.7 - 1.7 * VOLUME / 100, atol=1e-7)
    np.testing.assert_allclose(sequence.stress[:, 1:3], -np.c_[0 * Q, Q] - 100, atol=1e-5)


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


@pytest.mark.parametrize("cell", ["NaN", "n/a", "1.234,5", "12 kPa"])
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


@pytest.mark.parametrize(
    ("old", "new", "values"),
    [
        ("q [kPa]", "q [MPa] (area corrected)", Q / 1000),
        ("q [kPa]", "Deviator stress (q) in MPa", Q / 1000),
        ("q [kPa]", "q (MPa; corrected)", Q / 1000),
        ("q [kPa]", "q_psi", Q / 6.894757),
        ("q [kPa]", "q (corrected)", Q),
        ("q [kPa]", "q [kPa] (compression negative)", -Q),
        ("eps1 [%]", "Axial strain ε1 (-) (avg.)", AXIAL / 100),
        ("eps1 [%]", "eps1 [mm/m]", 10 * AXIAL),
        ("epsv [%]", "eps_v_pct_dilation_positive", -VOLUME),
        ("epsv [%]", "epsv (%) (+ve for dilation)", -VOLUME),
        ("sigma3' [kPa]", "σ3´ (bar)", 0 * Q + 1),
        ("sigma3' [kPa]", "Cell pressure (effective) [MPa]", 0 * Q + 0.1),
    ],
)
def test_what_a_heading_says_comes_before_the_default_units(tmp_path, old, new, values):
    columns = changed(old, f'"{new}"', values)
    assert_is_clean(of_columns(tmp_path, columns, stress_unit="kPa", strain_unit="%"))


@pytest.mark.parametrize("heading", ["q [kN]", "q (t/m2)", "q [10 kPa]", "q (kPa) [MPa]"])
def test_an_unknown_unit_is_not_replaced_by_the_default(tmp_path, heading):
    with pytest.raises(InputError, match=r"no known unit|two units"):
        of_columns(tmp_path, changed("q [kPa]", heading, Q), stress_unit="kPa")


E = 0.7 - 1.7 * VOLUME / 100
NO_CELL = changed("sigma3' [kPa]", "u [kPa]", 0 * Q + 200)
EXCESS = 60 * AXIAL / (AXIAL + 2)
UNDRAINED = {"eps1 [%]": AXIAL, "q [kPa]": Q / 3, "u [kPa]": 200 + EXCESS}


@pytest.mark.parametrize(
    ("columns", "key", "right", "wrong"),
    [
        (CLEAN, "cell_pressure", 100, 150),
        (CLEAN, "effective_cell_pressure", 100, 150),
        (changed("sigma3' [kPa]", "p' [kPa]", 100 + Q / 3), "cell_pressure", 100, 200),
        (NO_CELL | {"sigma3 [kPa]": 0 * Q + 300}, "back_pressure", 200, 100),
        (NO_CELL | {"sigma3 [kPa]": 0 * Q + 300}, "back_pressure", 200, 0),
        (CLEAN | {"e": E}, "void_ratio", 0.7, 0.75),
        (CLEAN | {"e": 0 * E + 0.7}, "void_ratio", 0.7, 0.75),
        (CLEAN | {"e": E}, "strain", "nominal", "logarithmic"),
        (
            changed("eps1 [%]", "Nominal axial strain [%]", AXIAL),
            "strain",
            "nominal",
            "logarithmic",
        ),
        (CLEAN, "test", "drained", "undrained"),
        (CLEAN, "test", "drained", "oedometer"),
        (
            changed("epsv [%]", "epsv [%] (dilation +)", -VOLUME),
            "contraction",
            "negative",
            "positive",
        ),
    ],
)
def test_a_setting_and_a_column_must_agree(tmp_path, columns, key, right, wrong):
    assert_is_clean(of_columns(tmp_path, columns, **{key: right}))
    with pytest.raises(InputError, match=f"(?s)(?=.*disagree).*`{key}`"):
        of_columns(tmp_path, columns, **{key: wrong})


def test_the_cell_pressure_must_agree_all_along(tmp_path):
    drifting = changed("sigma3' [kPa]", "p' [kPa]", 100 + Q / 2)
    with pytest.raises(InputError, match=r"`cell_pressure` = 100 and 'p' \[kPa\]' disagree"):
        of_columns(tmp_path, drifting, cell_pressure=100)
    assert_is_clean(of_columns(tmp_path, drifting, cell_pressure=100, ignore=["p'"]))


def test_the_cell_pressure_is_total_and_a_doubtful_one_is_refused(tmp_path):
    assert_is_clean(of_columns(tmp_path, NO_CELL, cell_pressure=300, back_pressure=200))
    assert_is_clean(of_columns(tmp_path, NO_CELL, effective_cell_pressure=100))
    assert_is_clean(of_columns(tmp_path, NO_CELL, cell_pressure=100))  # it cannot be total
    undrained = of_columns(tmp_path, UNDRAINED, cell_pressure=300, back_pressure=200)
    np.testing.assert_allclose(-undrained.stress[:, 0], 100 - EXCESS)
    for columns in NO_CELL, UNDRAINED:
        with pytest.raises(InputError, match="could be total or effective"):
            of_columns(tmp_path, columns, cell_pressure=300)


def test_the_record_shows_whether_stresses_with_no_prime_are_effective(tmp_path):
    assert_is_clean(of_columns(tmp_path, changed("sigma3' [kPa]", "sigma_r_kPa", 0 * Q + 100)))
    gauges = {"Cell pressure [kPa]": 0 * Q + 120, "Back pressure [kPa]": 0 * Q + 20}
    assert_is_clean(of_columns(tmp_path, changed("sigma3' [kPa]", "note", Q) | gauges))
    effective_p = 100 - EXCESS + Q / 9
    no_water = {"eps1 [%]": AXIAL, "epsv [%]": 0 * Q, "q [kPa]": Q / 3}
    for columns in (
        UNDRAINED | {"p [kPa]": effective_p},
        UNDRAINED | {"p [kPa]": effective_p + UNDRAINED["u [kPa]"]},
        no_water | {"sigma3 [kPa]": 100 - EXCESS},
    ):
        np.testing.assert_allclose(pressure(of_columns(tmp_path, columns).stress), effective_p)
    for columns in (
        NO_CELL | {"p [kPa]": 300 + Q / 3},
        no_water | {"sigma3 [kPa]": 0 * Q + 100},
        changed("sigma3' [kPa]", "Cell pressure [kPa]", 0 * Q + 120),
    ):
        with pytest.raises(InputError, match="could be total or effective"):
            of_columns(tmp_path, columns)


def test_another_encoding_is_refused_with_that_cause_until_it_is_named(tmp_path):
    text = text_of(changed("sigma3' [kPa]", "sigma3´ [kN/m²]", 0 * Q + 100))
    for encoding in "cp1252", "utf-16", "utf-16-le":
        (tmp_path / "a.csv").write_text(text, encoding)
        with pytest.raises(InputError, match="encoding"):
            import_file(tmp_path / "a.csv", FileSettings())
        assert_is_clean(*import_file(tmp_path / "a.csv", FileSettings(encoding=encoding)))
