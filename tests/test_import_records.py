"""Faults in a record, workbooks, folders, and the output of DEM codes."""

import shutil
import subprocess

import numpy as np
import openpyxl
import pytest
from lab_files import (
    AXIAL,
    CLEAN,
    ROWS,
    VOLUME,
    Q,
    assert_is_clean,
    imported,
    of_columns,
    table,
)

from umat_surrogate import InputError
from umat_surrogate.data.import_settings import FileSettings, ImportSettings
from umat_surrogate.data.importer import import_file
from umat_surrogate.workflows.importing import import_files, run_import


def with_cell(rows, column, cell):
    return [
        [cell if (r in rows and c == column) else x for c, x in enumerate(row)]
        for r, row in enumerate(ROWS)
    ]


@pytest.mark.parametrize("rows", [[0], [12], [12, 13, 14], range(25, 41), [40]])
@pytest.mark.parametrize("sentinel", ["9999", "-999", "999.9", "-32768", "1e30"])
def test_a_sentinel_in_any_column_is_refused_with_its_line(tmp_path, rows, sentinel):
    for column in range(4):
        with pytest.raises(InputError, match=f"on line {rows[0] + 2}, "):
            imported(tmp_path, table(rows=with_cell(rows, column, sentinel)))


@pytest.mark.parametrize(("column", "cell"), [(0, "0"), (1, "3"), (2, "0"), (2, "640"), (3, "-1")])
def test_a_dropout_or_a_spike_is_refused_with_its_line(tmp_path, column, cell):
    with pytest.raises(InputError, match="on line 32, "):
        imported(tmp_path, table(rows=with_cell([30], column, cell)))


def test_real_records_are_not_taken_for_faults(tmp_path):
    rng = np.random.default_rng(0)
    for count in 4, 5, 8, 20, 200:
        for _ in range(8):
            axial = np.r_[0, np.sort(rng.uniform(0.05, 20, count - 1))]
            q = rng.uniform(100, 3000) * axial / (axial + rng.uniform(0.05, 3))
            q *= rng.normal(1, 0.01, count)
            columns = dict(zip(CLEAN, [axial, np.tanh(axial), q, 0 * q + 999], strict=True))
            assert len(of_columns(tmp_path, columns)) == count
    through = CLEAN | {"q [kPa]": Q * 999 / Q[10]}
    assert of_columns(tmp_path, through).stress[10, 2] == pytest.approx(-1099)
    unloaded = [*ROWS[:20], ["9.2", ROWS[19][1], "0", "100"], *ROWS[20:]]
    assert len(imported(tmp_path, table(rows=unloaded))) == 42
    loads = [1, 10, 100, 1000, 10000, 10, 10000]
    oedometer = {"sigma1 [kPa]": loads, "e": [0.8, 0.79, 0.77, 0.73, 0.62, 0.66, 0.61]}
    assert len(of_columns(tmp_path, oedometer)) == 7


@pytest.mark.parametrize("between", [[], [[""] * 4], [["eps1", "epsv", "q", "sigma3'"]]])
@pytest.mark.parametrize("step", [1, 8])
def test_two_tests_end_to_end_are_refused_with_the_line(tmp_path, between, step):
    first = ROWS[::step] + between
    with pytest.raises(InputError, match=f"on line {len(first) + 2} it starts again"):
        imported(tmp_path, table(rows=first + [[*row[:3], "200"] for row in ROWS[::step]]))


def test_two_oedometer_tests_end_to_end_are_refused(tmp_path):
    load = np.array([10, 25, 50, 100, 200, 400])
    e = -0.01 * np.log(load / 10)
    for second in 0.79, 0.7, 0.9:
        with pytest.raises(InputError, match="on line 8 it starts again"):
            of_columns(tmp_path, {"sigma1 [kPa]": [*load, *load], "e": [*0.8 + e, *second + e]})


def test_a_column_of_names_tells_tests_apart(tmp_path):
    rows = [[name * (k == 0), *row] for name in ("T1", "T2") for k, row in enumerate(ROWS)]
    (tmp_path / "a.csv").write_text(table(["Test", *CLEAN], rows))
    tests = import_file(tmp_path / "a.csv", FileSettings(void_ratio=[0.6, 0.7]))
    assert [(s.name, round(s.void_ratio[0], 9)) for s in tests] == [("a-T1", 0.6), ("a-T2", 0.7)]


@pytest.mark.parametrize("separator", [",", "\t", "  "])
@pytest.mark.parametrize("column", range(4))
def test_a_row_with_an_empty_cell_is_left_out_with_a_note(tmp_path, separator, column):
    rows = [[*row, "7"] for row in with_cell([9], column, "")]
    found = imported(tmp_path, table([*CLEAN, "time"], rows, separator))
    np.testing.assert_allclose(found.stress[:, 2], -100 - np.delete(Q, 9), atol=1e-5)
    assert any(note.endswith("line 11") for note in found.about["notes"])


def test_a_void_ratio_on_the_first_row_alone_is_the_initial_one(tmp_path):
    rows = [[*row, "0.7" * (k == 0)] for k, row in enumerate(ROWS)]
    found = imported(tmp_path, table([*CLEAN, "Void ratio"], rows))
    np.testing.assert_allclose(found.void_ratio, 0.7 - 1.7 * VOLUME / 100, atol=1e-7)


def test_a_gauge_that_was_not_zeroed_changes_nothing(tmp_path):
    travelling = [["-0.4", "0", "0", "100"], ["-0.2", "0", "0", "100"], *ROWS[1:]]
    assert_is_clean(imported(tmp_path, table(rows=travelling)))


def test_the_stresses_are_kept_where_a_strain_gauge_wanders(tmp_path):
    q, axial = np.r_[0:200:20, 200 + Q / 10], np.r_[0, -0.01 * (np.arange(9) % 3), 0.1 + AXIAL]
    columns = dict(zip(CLEAN, [axial, np.tanh(axial), q, 100 + 0 * q], strict=True))
    found = of_columns(tmp_path, columns, contraction="positive")
    np.testing.assert_allclose(found.stress[:, 2], -100 - q)
    np.testing.assert_allclose(found.strain[:11, 2], np.linspace(0, np.log(0.999), 11))


def workbook(path, sheets, strain_format="General"):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, columns in sheets.items():
        sheet = book.create_sheet(name)
        for place, (heading, values) in enumerate(columns.items(), 2):
            sheet.cell(3, place, heading)
            for row, value in enumerate(values, 4):
                sheet.cell(row, place, value).number_format = (
                    strain_format if "eps" in heading else "0.0"
                )
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("unit", "shown", "scale", "suffix"),
    [
        (" [%]", "0.00%", 0.01, ".xlsx"),
        ("", "0%", 0.01, ".xlsx"),
        (" [-]", "0.000 %;[Red]-0.000 %", 0.01, ".xlsx"),
        (" [%]", '0.00"%"', 1, ".xlsx"),
        ("", r"0.00\%", 1, ".xlsx"),
        (" [%]", "0.00%", 0.01, ".xls"),
        (" [%]", "0.00%", 0.01, ".ods"),
    ],
)
def test_a_percentage_is_read_for_what_it_shows(tmp_path, unit, shown, scale, suffix):
    strains = {f"eps1{unit}": scale * AXIAL, f"epsv{unit}": scale * VOLUME}
    path = workbook(tmp_path / "a.xlsx", {"Data": strains | dict(list(CLEAN.items())[2:])}, shown)
    if suffix != ".xlsx":
        if not shutil.which("ssconvert"):
            pytest.skip("needs Gnumeric")
        subprocess.run(
            ["ssconvert", path, path.with_suffix(suffix)], check=True, capture_output=True
        )
    assert_is_clean(*import_file(path.with_suffix(suffix), FileSettings(strain_unit="%")))


def test_every_sheet_that_holds_a_test_is_imported(tmp_path):
    consolidation = dict(zip(CLEAN, [AXIAL / 30, AXIAL / 10, 0 * Q, 10 + 4.5 * AXIAL], strict=True))
    sheets = {
        "List": {"Test": ["B", "A"], "e0": [0.8, 0.7]},
        "Notes": {"Operator": ["Lee"], "Mass (g)": [164.2]},
        "Consolidation": consolidation,
        "A": CLEAN,
        "B": {key: 2 * values if "kPa" in key else values for key, values in CLEAN.items()},
    }
    path = workbook(tmp_path / "a.xlsx", sheets)
    a, b = import_file(path, FileSettings())
    assert_is_clean(a)
    assert (a.name, b.name, b.stress[0, 0]) == ("a-A", "a-B", -200)
    assert (a.void_ratio[0], b.void_ratio[0]) == pytest.approx((0.7, 0.8))
    assert any("'Consolidation'" in note for note in a.about["notes"])
    assert [s.name for s in import_file(path, FileSettings(sheet=["b", "a"]))] == ["a-B", "a-A"]
    sheets["B"]["q [kPa]"][7] = -9999
    with pytest.raises(InputError, match="sheet 'B': on row 11"):
        import_file(workbook(path, sheets), FileSettings())


def test_a_folder_may_hold_notes_and_a_list_of_its_tests(tmp_path):
    (tmp_path / "a.csv").write_text(table())
    (tmp_path / "list.csv").write_text("Test,Preparation,e0,e consolidated\na,moist,0.75,0.7\n")
    (tmp_path / "read me.txt").write_text("Tested in May.\n")
    printed = run_import([tmp_path], ImportSettings(), tmp_path / "tests.h5")
    assert "Passed over" in printed and "read me.txt" in printed
    (test,) = import_files([tmp_path], ImportSettings())
    assert test.void_ratio[0] == pytest.approx(0.7)
    with pytest.raises(InputError, match="disagree"):
        import_files([tmp_path], ImportSettings(void_ratio=0.6))

    (tmp_path / "b.csv").write_text(table(["Weg", "Volumen", "Kraft", "Druck"]))
    with pytest.raises(InputError, match=r"b\.csv.*`columns`"):
        import_files([tmp_path], ImportSettings())
    assert len(import_files([tmp_path], ImportSettings(files={"b.csv": {"skip": True}}))) == 1


def test_a_slip_in_a_pattern_does_not_drop_its_settings(tmp_path):
    (tmp_path / "loose-1.csv").write_text(table())
    settings = ImportSettings(void_ratio=0.6, files={"lose-*.csv": {"void_ratio": 0.9}})
    with pytest.raises(InputError, match="matches no file"):
        import_files([tmp_path], settings)


def box(axis, kind, names=("stress_{}", "length_{}")):
    """Columns of a DEM code, in Pa and m, for a triaxial test along one of its axes."""
    volume, radial = (VOLUME, 100 + 0 * Q) if kind == "drained" else (0 * Q, 100 - Q / 6)
    height = 1 - AXIAL / 100
    width = np.sqrt((1 - volume / 100) / height)
    stresses = np.roll([radial + Q, radial, radial], axis, 0)
    lengths = np.roll([height, width, width], axis, 0) * [[0.1], [0.3], [0.2]]
    columns = {names[0].format(x): 1000 * v for x, v in zip("xyz", stresses, strict=True)}
    return columns | {names[1].format(x): v for x, v in zip("xyz", lengths, strict=True)}


@pytest.mark.parametrize("axis", range(3))
def test_the_lengths_of_a_box_stand_in_for_strains(tmp_path, axis):
    for names in ("stress_{}", "length_{}"), ("s{0}{0}", "L{} (m)"):
        columns = box(axis, "drained", names)
        found = of_columns(tmp_path, columns, stress_unit="Pa")
        assert_is_clean(found)
        assert found.about["control"] == "drained"
    tensile = {key: -values if key[0] == "s" else values for key, values in columns.items()}
    assert_is_clean(of_columns(tmp_path, tensile, stress_unit="Pa"))
    invariants = dict(list(columns.items())[3:]) | {"q [kPa]": Q, "p [kPa]": 100 + Q / 3}
    assert_is_clean(of_columns(tmp_path, invariants))

    found = of_columns(tmp_path, box(axis, "undrained"), stress_unit="Pa")
    assert found.about["control"] == "undrained"
    np.testing.assert_allclose(found.strain[-1, :3], np.log(0.8) * np.array([-0.5, -0.5, 1]))
    np.testing.assert_allclose(found.stress[:, 2], -100 - 5 * Q / 6)
    with pytest.raises(InputError, match="disagree"):
        of_columns(tmp_path, box(axis, "undrained"), stress_unit="Pa", test="drained")


def test_two_boxes_end_to_end_are_refused(tmp_path):
    first = box(2, "drained")
    both = {key: np.r_[v, v * (1.1 if "length" in key else 1)] for key, v in first.items()}
    with pytest.raises(InputError, match="on line 43 it starts again"):
        of_columns(tmp_path, both, stress_unit="Pa")


def test_a_true_triaxial_test_keeps_its_middle_stress(tmp_path):
    strains = {"eps1 [%]": AXIAL, "eps2 [%]": 0 * AXIAL, "eps3 [%]": VOLUME - AXIAL}
    stresses = {"sigma1 [kPa]": 150 + Q, "sigma2 [kPa]": 150 + 0.3 * Q, "sigma3 [kPa]": 150 + 0 * Q}
    found = of_columns(tmp_path, strains | stresses | {"u [kPa]": 50 + 0 * Q}, strain="nominal")
    assert found.about["control"] == "path"
    np.testing.assert_allclose(found.stress[:, :3], -100 - np.outer(Q, [0, 0.3, 1]))


def test_digitised_curves_are_brought_to_common_strains(tmp_path):
    points = [("q (kPa)", AXIAL, Q), ("epsv (%)", AXIAL[:21:2], VOLUME[:21:2])]
    rows = [
        ["A", "100", name, str(x), str(y)] for name, *xy in points for x, y in zip(*xy, strict=True)
    ]
    found = imported(tmp_path, table(["test", "σ3′ (kPa)", "quantity", "εa (%)", "value"], rows))
    np.testing.assert_allclose(found.stress[:, 2], -100 - Q[:21])
    np.testing.assert_allclose(found.strain[::2].sum(axis=1), np.log(1 - VOLUME[:21:2] / 100))
