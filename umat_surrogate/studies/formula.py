"""An explicit formula for drained triaxial tests: a list of equations, and the file that holds it.

The stresses are p, q and the cell pressure s3 in kPa. eps is the axial strain, as a fraction.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import StringConstraints, ValidationError, model_validator

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import MAX_FILE_BYTES, Settings
from umat_surrogate.learning.network import Network, Scaling

Strategy = Literal["incremental", "total"]
Symbol = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,15}$")]
INPUTS = {"incremental": ("p", "q", "e", "eps", "deps"), "total": ("s3", "e0", "eps")}
OUTPUTS = ("q_new", "e_new")
Term = tuple[float, dict[Symbol, int]]  # a coefficient, and the power of each symbol


class Equation(Settings):
    name: Symbol
    terms: list[Term]
    tanh: bool = False


def evaluate(equations: list[Equation], inputs: dict[str, Any]) -> dict[str, Any]:
    values = dict(inputs)
    for equation in equations:
        total: Any = 0.0
        for term, powers in equation.terms:
            for symbol, power in powers.items():
                term = term * values[symbol] ** power
            total = total + term
        values[equation.name] = np.tanh(total) if equation.tanh else total
    return values


class Formula(Settings):
    format_version: Literal[1] = 1
    learner: Literal["bpnn", "elm", "epr"]
    strategy: Strategy
    equations: list[Equation]
    valid: dict[Symbol, tuple[float, float]]  # the range of each quantity in the tests
    tests: list[str]

    @model_validator(mode="after")
    def _defined_in_order(self) -> "Formula":
        known = set(INPUTS[self.strategy])
        for equation in self.equations:
            if not all(powers.keys() <= known for _, powers in equation.terms):
                raise ValueError(f"{equation.name} uses a symbol that is not defined")
            known.add(equation.name)
        if not (known >= set(OUTPUTS) and self.valid.keys() >= {"s3", "e0", "eps"}):
            raise ValueError("it lacks an output or a range")
        return self


def read_formula(path: Path) -> Formula:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"There is no formula file at {path}.")
    try:
        return Formula.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{path} is not a formula file: {fault['loc']} {fault['msg']}") from None


def _linear(name: str, column: np.ndarray, symbols: list[str], tanh: bool = False) -> Equation:
    powers: list[dict[str, int]] = [*({symbol: 1} for symbol in symbols), {}]
    return Equation(name=name, terms=list(zip(column.tolist(), powers, strict=True)), tanh=tanh)


def scaling_equations(names: tuple[str, ...], scaling: Scaling) -> list[Equation]:
    lines = np.array([1 / scaling.half_width, -scaling.centre / scaling.half_width]).T
    return [_linear(f"x{k + 1}", lines[k], [name]) for k, name in enumerate(names)]


def network_equations(network: Network) -> list[Equation]:
    """From x1, x2, … to y1, y2, …."""
    inputs = [f"x{k}" for k in range(1, len(network.hidden))]
    hidden = [
        _linear(f"h{k + 1}", column, inputs, True) for k, column in enumerate(network.hidden.T)
    ]
    units = [equation.name for equation in hidden]
    return hidden + [
        _linear(f"y{k + 1}", column, units) for k, column in enumerate(network.output.T)
    ]
