import numpy as np
import openpyxl
import pytest

from umat_surrogate import InputError, permeability
from umat_surrogate.permeability import NegativeExponential
from umat_surrogate.permeability.files import read_sieve_curves
from umat_surrogate.workflows.permeability_paper import REAL_SOILS

SIZES, PASSING = [19.05, 4.75, 2, 0.425, 0.15, 0.075], [100, 98.5, 91, 48, 12.5, 3]
NAMES = ['3/4"', "No. 4", "No. 10", "#40", "No 100", "No. 200"]
WITH_UNITS = ["19.05 mm", "4.75mm", "2 mm", "425 µm", "150 um", "75µm"]
SHOWN = [f"{share}%" for share in PASSING]


def rows(*columns):
    return "".join(";".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def assert_is_the_grading(curve):
    np.testing.assert_allclose(curve, [SIZES, PASSING])


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"Size (mm);Passing (%)\n{rows(SIZES, PASSING)}{pan}"
            for pan in ("Pan;0", "PAN;", "0;0")
        ),
        f"Size (mm);% finer\n{rows(SIZES, PASSING)}<0.075;0\nTotal;353",
        f"Sieve;Opening (mm);Passing (%)\n{rows(NAMES, SIZES, PASSING)}Pan;-;0.2",
        f"Sieve;Opening (mm);Passing (%)\n{rows(NAMES, SIZES, PASSING)}".replace(";", "\t"),
        f"Sieve no.;Diameter (mm);Passing\n{rows(range(1, 7), SIZES, PASSING)}",
        f"Sieve;Passing (%)\n{rows(NAMES, PASSING)}Pan;0",
        f"Sieve size;Passing\n{rows(WITH_UNITS, PASSING)}",
        f"Sieve;Size (mm);Passing;By;How\n{rows(NAMES, SIZES, SHOWN, 'aaaaaa', 'bbbbbb')}",
        f"Size (mm);Mass passing (g);Passing (-)\n{rows(SIZES, PASSING, np.divide(PASSING, 100))}",
    ],
)
def test_one_grading_however_its_sheet_is_laid_out(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    assert_is_the_grading(*read_sieve_curves(tmp_path / "a.csv").values())


@pytest.mark.parametrize(
    ("last", "message"),
    [("0.O5;2", "line 8.*'0.O5'"), ("0.05;two", "line 8.*'two'"), (rows(SIZES, PASSING), "repeat")],
)
def test_a_doubtful_row_is_refused(tmp_path, last, message):
    (tmp_path / "a.csv").write_text(f"Size (mm);Passing (%)\n{rows(SIZES, PASSING)}{last}")
    with pytest.raises(InputError, match=message):
        read_sieve_curves(tmp_path / "a.csv")


def test_every_sheet_and_every_sample_gives_a_grading(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Mass (g)", 353, 1])
    for name, samples in ("North", "A"), ("South", "BC"):
        sheet = book.create_sheet(name)
        sheet.append(["Sample", "Size (mm)", "Passing (%)"])
        for sample in samples:
            for size, passing in zip(SIZES, PASSING, strict=True):
                sheet.append([sample, size, passing / 100])
                sheet.cell(sheet.max_row, 3).number_format = "0.0%"
    book.save(tmp_path / "a.xlsx")
    curves = read_sieve_curves(tmp_path / "a.xlsx")
    assert list(curves) == ["North", "South B", "South C"]
    for curve in curves.values():
        assert_is_the_grading(curve)


@pytest.mark.parametrize("pipette", [("1.5", "1", ""), ("1.50", "2", "1.50"), ("1.50", "", "")])
def test_an_ags4_specimen_is_whole_however_its_pipette_rows_are_keyed(tmp_path, pipette):
    sieved = list(zip([0.063, 0.2, 0.6, 2], [30, 60, 90, 100], strict=True))
    lines = [
        ["GROUP", "GRAT"],
        ["HEADING", "LOCA_ID", "SAMP_TOP", "SPEC_REF", "SPEC_DPTH", "GRAT_SIZE", "GRAT_PERP"],
        ["UNIT", "", "m", "", "m", "mm", "%"],
        *(["DATA", "BH1", *pipette, *row] for row in [(0.002, 14), (0.006, 19), (0.02, 25)]),
        *(["DATA", "BH1", "1.50", "1", "1.50", *row] for row in sieved),
        *(["DATA", "BH1", "3.00", specimen, "", *row] for specimen in "12" for row in sieved),
    ]
    text = "".join(",".join(f'"{cell}"' for cell in line) + "\r\n" for line in lines)
    (tmp_path / "a.ags").write_bytes(text.encode())
    whole, *others = read_sieve_curves(tmp_path / "a.ags").values()
    assert [len(sizes) for sizes, _ in (whole, *others)] == [7, 4, 4]
    with pytest.raises(InputError, match="silt"):
        permeability.predict(*whole)
    (tmp_path / "a.ags").write_text(text, "utf-16")
    with pytest.raises(InputError, match="encoding"):
        read_sieve_curves(tmp_path / "a.ags")


@pytest.mark.parametrize("finest", [0.02, 0.063, 0.075, 0.125])
def test_no_k_comes_from_a_d10_below_the_last_sieve(finest):
    sizes = [finest, 0.25, 0.5, 1]
    assert permeability.predict(sizes, [10, 50, 90, 100]) > 0
    with pytest.raises(InputError, match="d10 is unknown"):
        permeability.predict(sizes, [11, 50, 90, 100])


@pytest.mark.parametrize("name", ["DJ-2", "DJ-3", "DJ-4", "DJ-5"])
def test_well_graded_gravels_are_refused(name):
    curve = NegativeExponential(*REAL_SOILS[name][:3]).curve()
    for porosity in REAL_SOILS[name][3], None:
        with pytest.raises(InputError, match="well-graded"):
            permeability.predict(curve.sizes, curve.passing, porosity)
