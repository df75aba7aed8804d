import shutil
import subprocess
import unicodedata

import openpyxl
import pytest

from umat_surrogate import InputError
from umat_surrogate.core.files import file_stem, write_table
from umat_surrogate.core.settings import Settings, Text, parse_settings, read_settings

TEXTS = ["Dig to -4 m (north)", "=1+1", "-4 m", "+A1", "@crest", "'t Hoen", 'a, "b"', "../up", "井"]


class Named(Settings):
    name: Text


def named(text):
    return parse_settings(Named, {"name": text}, "the case", None).name


def test_a_name_is_any_one_line_of_text():
    assert list(map(named, TEXTS)) == TEXTS
    assert named(unicodedata.normalize("NFD", "Böschung")) == "Böschung"
    for text, cause in (" ", "empty"), ("two\nlines", "one line"):
        with pytest.raises(InputError, match=cause):
            named(text)


def test_names_give_distinct_files_inside_their_folder(tmp_path):
    texts = [*TEXTS, "a/b", "a:b", "..", "井" * 200]
    for text in texts:
        (tmp_path / f"{file_stem(text)}.csv").touch()
    assert len(list(tmp_path.glob("*.csv"))) == len(texts)
    assert file_stem("stage 1.5") == "stage 1.5"


def test_only_text_that_starts_like_a_formula_is_marked(tmp_path):
    write_table(tmp_path / "a.csv", {"stage": ["Dig to -4 m", "=1+1"], "-x": [-1.5, 2]})
    assert (tmp_path / "a.csv").read_text() == "stage,'-x\nDig to -4 m,-1.5\n'=1+1,2.0\n"


@pytest.mark.skipif(not shutil.which("ssconvert"), reason="needs Gnumeric")
def test_a_spreadsheet_shows_names_as_they_were_typed(tmp_path):
    write_table(tmp_path / "a.csv", {"stage": TEXTS, "step": range(len(TEXTS))})
    subprocess.run(["ssconvert", "a.csv", "a.xlsx"], cwd=tmp_path, check=True, capture_output=True)
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in TEXTS]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_settings_in_another_encoding_are_refused_with_that_cause(tmp_path, encoding):
    (tmp_path / "a.toml").write_text('name = "Böschung"', encoding)
    with pytest.raises(InputError, match="encoding is not UTF-8"):
        read_settings(Named, tmp_path / "a.toml")
