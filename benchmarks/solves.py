"""Whole `solve` commands, with a warm cache."""

import csv
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peers
from timing import ENVIRONMENT, ROOT, all_cores, command_time

import umat_surrogate as us
from umat_surrogate.element.mohr_coulomb_fit import fit_mohr_coulomb

FOOTING = (ROOT / "benchmarks" / "strip_footing.toml").read_text("utf-8")
LIMIT = 180  # seconds


def inline(settings):
    pairs = settings.model_dump(mode="json", exclude_none=True).items()
    return "{" + ", ".join(f"{key} = {json.dumps(value)}" for key, value in pairs) + "}"


def footing(law, refinement):
    case = FOOTING.replace("\n[boundaries]", f"refinement = {refinement}\n\n[boundaries]")
    return re.sub(r'"sand-gru"\nvoid_ratio = \S+', inline(law), case) if law else case


def solved(case, ranks):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "case.toml").write_text(case, "utf-8")
        seconds = command_time(f"solve case.toml --out . --ranks {ranks}", folder, LIMIT)
        with (Path(folder) / "history.csv").open() as file:
            history = list(csv.DictReader(file))
    ended = seconds or f"unfinished, at step {history[-1]['step']}"
    return ended, sum(int(row["iterations"]) for row in history)


def rows(options):
    yield "A whole solve", "seconds", "passes"
    laws = {
        "`sand-gru`": None,
        "Mohr–Coulomb": fit_mohr_coulomb(us.load("sand-gru"), 0.58, 100, None),
    }
    if options.hypoplastic:
        laws["the hypoplastic UMAT"] = peers.hypoplastic(options.hypoplastic)
    with all_cores():
        for law in list(laws.values())[:2]:
            solved(footing(law, 0.2).replace("y = -0.1 }", "y = -1e-3 }"), 1)  # fills the cache
        yield "Strip footing, 2,600 unknowns, two ranks, `sand-gru`", *solved(footing(None, 1), 2)
        for name, law in laws.items():
            yield f"Strip footing, 10,000 unknowns, two ranks, {name}", *solved(footing(law, 2), 2)
    cut = (ROOT / "benchmarks" / "vertical_cut.toml").read_text("utf-8")
    yield "Vertical cut, one core", *min(solved(cut, 1) for _ in range(2))
    if options.external_operator:
        source = peers.external_operator_demo(options.external_operator, "Slope stability factor:")
        for _ in range(2):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", source], env=ENVIRONMENT, capture_output=True, check=True
            )
        yield "The same in dolfinx-external-operator's demo", time.perf_counter() - start, ""
