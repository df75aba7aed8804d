"""How far the solver's settings move the monitors of each example.

./run python benchmarks/sensitivity.py [CASE.toml ...]

Each figure is the largest change of any monitor in any row, in per cent of that monitor's largest
value. It is given up to the first peak of a reaction, and after it.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np

import umat_surrogate as us

EXAMPLES = Path(__file__).parents[1] / "fem_examples"


def more_steps(case):
    stages = [stage | {"steps": 4 * stage.get("steps", 20)} for stage in case["stages"]]
    return us.solve(case | {"stages": stages}).history


VARIATIONS = {
    "Four times the steps": more_steps,
    "A tenth of the tolerance": lambda case: us.solve(
        case | {"solver": {"tolerance": 1e-3}}
    ).history,
    "Two ranks": lambda case: us.solve(case, ranks=2).history,
}


def changes(case, default, varied):
    if case["stages"][-1].get("until_collapse"):
        return 100 * abs(varied["progress"].iloc[-1] / default["progress"].iloc[-1] - 1), np.nan
    tables = [
        table.round({"progress": 9}).set_index(["stage", "progress"]) for table in (default, varied)
    ]
    first, second = (table.loc[tables[0].index, list(case["monitors"])] for table in tables)
    change = (100 * (second - first).abs() / first.abs().max()).max(axis=1).to_numpy()
    has_peaked = np.zeros(len(change), dtype=bool)
    for name, monitor in case["monitors"].items():
        if monitor["kind"] in ("force", "pressure"):
            values = np.array([first[name], second[name]])
            values = abs(values - values[:, :1])
            has_peaked |= np.cumsum((np.diff(values, prepend=0) < 0).any(axis=0)) > 0
    return change[~has_peaked].max(), change[has_peaked].max() if has_peaked.any() else np.nan


def read(path):
    return tomllib.loads(path.read_text("utf-8"))


def cases():
    """Those on the command line; or else the examples, and the strip footing on other sands."""
    for path in map(Path, sys.argv[1:] or sorted(EXAMPLES.glob("*.toml"))):
        yield f"`{path.stem}`", read(path)
    for density in () if sys.argv[1:] else (0.25, 0.95):
        case = read(EXAMPLES / "strip_footing.toml")
        case["materials"]["sand"]["relative_density"] = density
        yield f"`strip_footing` at a relative density of {density}", case


if __name__ == "__main__":
    print("| Case | Passes |", *(f"{name} | Past a peak |" for name in VARIATIONS))
    print("|---" * (2 + 2 * len(VARIATIONS)) + "|")
    for name, case in cases():
        default = us.solve(case).history
        found = [x for vary in VARIATIONS.values() for x in changes(case, default, vary(case))]
        cells = ["" if np.isnan(x) else f"{x:.1f}" for x in found]
        print(
            f"| {name} | {default['iterations'].sum():,} |",
            " | ".join(cells),
            "|",
            flush=True,
        )
