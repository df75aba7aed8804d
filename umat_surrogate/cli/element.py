from pathlib import Path
from typing import Annotated, Any

import typer

from umat_surrogate.cli.options import Out, say

_TESTS = (
    "triaxial, oedometer, simple-shear, cyclic, modulus-reduction or liquefaction; or a .toml "
    "file for any other path"
)


def _option(summary: str) -> Any:
    return typer.Option(help=summary, show_default=False)


def element(
    test: Annotated[str, typer.Argument(help=_TESTS)],
    model: Annotated[str | None, _option("A name or a file. Default: quartz-sand.")] = None,
    void_ratio: Annotated[float | None, _option("Default: the model's middling one.")] = None,
    relative_density: Annotated[float | None, _option("A fraction, in its place.")] = None,
    pressure: Annotated[float | None, _option("Lateral stress in kPa. Default: 100.")] = None,
    stress_ratio: Annotated[
        str | None, _option("Starting lateral over axial stress, or k0.")
    ] = None,
    uniformity: Annotated[float | None, _option("Cu by mass.")] = None,
    undrained: Annotated[bool, typer.Option("--undrained", help="Constant volume.")] = False,
    axial_strain: Annotated[float | None, _option("Triaxial; negative for extension.")] = None,
    shear_strain: Annotated[float | None, _option("Simple shear.")] = None,
    stress: Annotated[list[float] | None, _option("Oedometer; repeat it to unload.")] = None,
    apparatus: Annotated[str | None, _option("Cyclic: simple-shear or triaxial.")] = None,
    amplitude: Annotated[float | None, _option("Cyclic: of strain.")] = None,
    stress_amplitude: Annotated[float | None, _option("Cyclic: of q or τ, in kPa.")] = None,
    cycles: Annotated[int | None, _option("Cyclic, and the two series.")] = None,
    csr: Annotated[list[float] | None, _option("Liquefaction: τ/σ′v; repeat it.")] = None,
    out: Out = Path("results"),
) -> None:
    """Run a laboratory test at one point, to a CSV file and a plot. Strains are fractions."""
    from umat_surrogate.core.errors import InputError
    from umat_surrogate.core.settings import parse_settings, read_settings
    from umat_surrogate.element.laboratory import ElementTest
    from umat_surrogate.workflows.element import run_element_test

    def given(**values: Any) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value is not None}

    specimen = given(
        law=model, void_ratio=void_ratio, pressure=pressure, uniformity=uniformity,
        stress_ratio=stress_ratio, relative_density=relative_density,
    )  # fmt: skip
    loading = given(
        drained=False if undrained else None, axial_strain=axial_strain, shear_strain=shear_strain,
        stresses=stress, apparatus=apparatus, amplitude=amplitude,
        stress_amplitude=stress_amplitude, cycles=cycles, cyclic_stress_ratios=csr,
    )  # fmt: skip
    if not test.lower().endswith(".toml"):
        table = {"law": "quartz-sand", **specimen, "test": {"kind": test, **loading}}
        settings = parse_settings(ElementTest, table, "element", Path())
    elif specimen or loading:
        raise InputError(f"{test} sets the whole test, so --out is the only option that it takes.")
    else:
        settings = read_settings(ElementTest, Path(test))
    say(run_element_test(settings, Path(test).stem, out))
