import re
import tomllib

import pytest
from helpers import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for code in blocks(page, "python"):
        exec(code, {})
    assert all(tomllib.loads(settings) for settings in blocks(page, "toml"))
    for link in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_every_command_in_the_docs_exists():
    shell = "".join(code for page in PAGES for code in blocks(page, "sh"))
    listed = set(re.findall(r"^  (\S+)  ", cli("--help"), re.MULTILINE)) | {"python", "test"}
    assert set(re.findall(r"\./run (\S+)", shell)) <= listed
