"""A formula as plain text, LaTeX, Python and a workbook, all at full precision."""

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter

from umat_surrogate.core.files import atomic_path
from umat_surrogate.studies.formula import INPUTS, OUTPUTS, Equation, Formula
from umat_surrogate.studies.formula_fitting import strain_steps

MEANING = (
    "Drained triaxial compression, compression positive. s3 is the cell pressure, p = s3 + q/3, "
    "and stresses are in kPa. e is the void ratio and e0 its first value. eps is the logarithmic "
    "axial strain as a fraction, and deps its next step."
)
_LATEX = {"eps": r"\varepsilon_1", "deps": r"\Delta\varepsilon_1", "s3": r"\sigma_3"}


def _right_side(
    equation: Equation, symbol: Callable[[str], str], times: str, power: str, tanh: str
) -> str:
    terms = []
    for coefficient, powers in equation.terms:
        factors = [symbol(k) if n == 1 else power.format(symbol(k), n) for k, n in powers.items()]
        number = [] if coefficient == 1 and factors else [repr(abs(coefficient))]
        terms.append(("- " if coefficient < 0 else "+ ") + times.join(number + factors))
    total = " ".join(terms).removeprefix("+ ")
    return tanh.format(total) if equation.tanh else total


def _ranges(formula: Formula) -> list[str]:
    return [f"{low:.4g} <= {name} <= {high:.4g}" for name, (low, high) in formula.valid.items()]


def as_text(formula: Formula) -> str:
    lines = [
        f"{e.name} = {_right_side(e, str, '*', '{}^({})', 'tanh({})')}" for e in formula.equations
    ]
    return "\n".join([MEANING, "", *lines, "", "Valid for:", *_ranges(formula), ""])


def as_latex(formula: Formula) -> str:
    def symbol(name: str) -> str:
        return _LATEX.get(name) or re.sub(r"^([a-z])_?(\w+)$", r"\1_{\\mathrm{\2}}", name)

    def line(equation: Equation) -> str:
        right = _right_side(equation, symbol, r" \, ", "{}^{{{}}}", r"\tanh({})")
        right = re.sub(r"(\d)e([-+]\d+)", r"\1 \\times 10^{\2}", right)
        # Three terms to a line.
        parts = re.split(r" (?=[-+] )", right)
        rows = [" ".join(parts[k : k + 3]) for k in range(0, len(parts), 3)]
        return f"{symbol(equation.name)} &= " + " \\\\\n  &\\quad ".join(rows)

    notes = "".join(f"% {note}\n" for note in (MEANING, "Valid for:", *_ranges(formula)))
    return (
        f"{notes}\\begin{{align*}}\n"
        + " \\\\\n".join(map(line, formula.equations))
        + "\n\\end{align*}\n"
    )


def as_python(formula: Formula) -> str:
    notes = "".join(f"    {note}\n" for note in (MEANING, "", "Valid for:", *_ranges(formula)))
    body = "".join(
        f"    {e.name} = {_right_side(e, str, ' * ', '{}**({})', 'tanh({})')}\n"
        for e in formula.equations
    )
    return (
        f"from math import tanh\n\n\ndef soil({', '.join(INPUTS[formula.strategy])}):\n"
        f'    """\n{notes}    """\n{body}    return {", ".join(OUTPUTS)}\n'
    )


def write_workbook(formula: Formula, path: Path) -> None:
    """One test, with a row for each step. Its cell pressure and void ratio can be changed."""
    book, valid = Workbook(), formula.valid
    test, about = book.worksheets[0], book.create_sheet("about")
    test.title = "test"
    for row, name in enumerate(("s3", "e0"), 1):
        low, high = valid[name]
        test.append(
            [
                name,
                (low + high) / 2,
                f'=IF(AND(B{row}>={low!r},B{row}<={high!r}),"","outside the tests")',
            ]
        )
    names = [*INPUTS[formula.strategy], *(equation.name for equation in formula.equations)]
    letters = {name: get_column_letter(k + 1) for k, name in enumerate(names)}
    test.append([])
    test.append(names)
    strains = strain_steps(valid["eps"][1]).tolist()
    for row, (before, after) in enumerate(pairwise(strains), 5):
        cells = {name: f"{letter}{row}" for name, letter in letters.items()}
        inputs: list[object] = ["=$B$1", "=$B$2", after]
        if formula.strategy == "incremental":
            q, e = (0, "=$B$2") if row == 5 else (f"={letters[name]}{row - 1}" for name in OUTPUTS)
            inputs = [f"=$B$1+{cells['q']}/3", q, e, before, after - before]
        test.append(
            inputs
            + [
                "=" + _right_side(e, cells.__getitem__, "*", "{}^({})", "TANH({})")
                for e in formula.equations
            ]
        )
    for row, note in enumerate(
        [MEANING, "Valid for:", *_ranges(formula), "Fitted to:", *formula.tests], 1
    ):
        # A test's name is the user's, and must never be taken for a formula.
        about.cell(row, 1, ILLEGAL_CHARACTERS_RE.sub(" ", note)).data_type = "s"
    with atomic_path(path) as scratch:
        book.save(scratch)
