"""The case file (docs/cases.md). Lengths are in m, forces in kN and stresses in kPa."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from umat_surrogate.cases.mesh_settings import AXES, Axis, Box, Mesh
from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import Settings, Text
from umat_surrogate.materials.choice import LawChoice
from umat_surrogate.solvers.settings import SolverSettings

Point = Annotated[list[float], Field(min_length=2, max_length=3)]
# Rows of [height, value]; or rows of [x, y, (z), value], of which the nearest counts.
Rows = Annotated[list[list[float]], Field(min_length=1)]
OWN_COLUMNS = ("step", "stage", "progress", "time", "unbalance", "method", "iterations")


def _added(default: Any = None, **limits: Any) -> Any:
    """A key that release 0.1.0 lacks. Unused, it leaves the identity of a checkpoint as it was."""
    return Field(default, exclude_if=lambda value: value == default, **limits)


class SieveCurve(Settings):
    sizes_mm: list[PositiveFloat]
    percent_passing: list[float]
    temperature_c: float = 10


class Soil(Settings):
    law: LawChoice
    unit_weight: NonNegativeFloat  # kN/m³
    saturated_unit_weight: NonNegativeFloat | None = None
    void_ratio: PositiveFloat | Rows | None = None
    relative_density: float | Rows | None = _added()  # a fraction
    length: PositiveFloat | None = _added()  # m, for a learned sand that softens
    uniformity: PositiveFloat | None = None
    k0: NonNegativeFloat | None = None
    permeability: NonNegativeFloat | SieveCurve | None = None  # m/s at the start; 0 for a solid


class Start(Settings):
    materials: dict[Text, Text] = Field(min_length=1)  # by region; a later entry wins
    method: Literal["k0", "gravity"] = "k0"
    surcharge: NonNegativeFloat = 0  # on the boundary `top`
    pressures: dict[Text, float] = Field(default_factory=dict)
    hold: dict[Text, list[Axis]] = Field(default_factory=dict)  # supports that a stage may move
    water_level: float | None = None
    overconsolidation: float = Field(1, ge=1)


class Prop(Settings):
    at: Point
    pushes: Literal["+x", "-x", "+y", "-y", "+z", "-z"]
    stiffness: PositiveFloat  # kN/m, and per metre run in plane strain
    prestress: NonNegativeFloat = 0


class Stage(Settings):
    name: Text
    steps: int = Field(20, ge=1, le=100_000)
    displace: dict[Text, dict[Axis, float]] = Field(default_factory=dict)
    release: list[Text] = Field(default_factory=list)
    pressures: dict[Text, float] = Field(default_factory=dict)
    excavate: list[Text] = Field(default_factory=list)
    place: dict[Text, Text] = Field(default_factory=dict)
    props: dict[Text, Prop] = Field(default_factory=dict)
    remove_props: list[Text] = Field(default_factory=list)
    water_level: float | None = None
    weight_factor: NonNegativeFloat | None = None
    zero_displacements: bool = False
    until_collapse: bool = False
    rigid: dict[Text, list[Axis]] = Field(default_factory=dict)  # from this stage on
    drainage: Literal["drained", "undrained", "consolidating"] = "drained"
    duration: PositiveFloat | None = None  # s
    drains: list[Text] = Field(default_factory=list)

    @model_validator(mode="after")
    def _timed_if_consolidating(self) -> Self:
        if self.drainage == "consolidating" and not self.duration:
            raise ValueError("a consolidating stage needs a duration")
        if self.drainage != "consolidating" and (self.duration or self.drains):
            raise ValueError('duration and drains need drainage = "consolidating"')
        return self


class Displacement(Settings):
    kind: Literal["displacement"]
    at: Point
    direction: Literal["+x", "-x", "+y", "-y", "+z", "-z"]


class Reaction(Settings):
    """What a held boundary adds to the loads on it: as a force, or as its mean pressure."""

    kind: Literal["force", "pressure"]
    boundary: Text
    direction: Literal["+x", "-x", "+y", "-y", "+z", "-z"]


class PropForce(Settings):
    kind: Literal["prop-force"]
    prop: Text


class PorePressure(Settings):
    kind: Literal["pore-pressure"]
    at: Point


class Outflow(Settings):
    kind: Literal["outflow"]


class BendingMoment(Settings):
    kind: Literal["bending-moment"]
    region: Text


Monitor = Annotated[
    Displacement | Reaction | PropForce | BendingMoment | PorePressure | Outflow,
    Field(discriminator="kind"),
]


class WaterSettings(Settings):
    bulk_modulus: float = Field(2.2e6, gt=0, le=1e12)
    cavitation: float = Field(-100, lt=0)  # the lowest pore pressure, hydrostatic and excess


class Output(Settings):
    frames: int = Field(10, ge=0)  # of fields, in each stage
    checkpoint_seconds: NonNegativeFloat = 60


class Case(Settings):
    hypothesis: Literal["plane-strain", "axisymmetric", "3d"]
    mesh: Mesh
    regions: dict[Text, Box] = Field(default_factory=dict)
    boundaries: dict[Text, Box] = Field(default_factory=dict)
    supports: dict[Text, list[Axis]]
    materials: dict[Text, Soil]
    start: Start
    stages: list[Stage] = Field(min_length=1)
    monitors: dict[Text, Monitor] = Field(default_factory=dict)
    water: WaterSettings = Field(default_factory=WaterSettings)
    solver: SolverSettings = Field(default_factory=SolverSettings)
    output: Output = Field(default_factory=Output)

    @property
    def has_water(self) -> bool:
        return any(stage.drainage != "drained" for stage in self.stages)

    @property
    def dim(self) -> int:
        return 3 if self.hypothesis == "3d" else 2


def _among(key: str, names: Iterable[str], choices: Collection[str], what: str) -> None:
    for name in names:
        if name not in choices:
            known = ", ".join(choices) or "none"
            raise InputError(f"{key}: there is no {what} '{name}'. The choices are: {known}.")


def check_case(case: Case, regions: Collection[str], boundaries: Collection[str]) -> None:
    """Every name and axis, against the mesh's groups and the stages before."""
    axes = AXES[: case.dim]

    def check_place(key: str, point: list[float], direction: str) -> None:
        _among(key, direction[1], axes, "axis")
        if len(point) != case.dim:
            raise InputError(f"{key}.at: needs {case.dim} coordinates.")

    def check_materials(key: str, placed: dict[str, str]) -> None:
        _among(key, placed, regions, "region")
        _among(key, placed.values(), case.materials, "material")

    _among("supports", case.supports, boundaries, "boundary")
    _among("supports", [axis for held in case.supports.values() for axis in held], axes, "axis")
    _among("start.hold", case.start.hold, boundaries, "boundary")
    _among("start.hold", [axis for held in case.start.hold.values() for axis in held], axes, "axis")
    check_materials("start.materials", case.start.materials)
    _among("start.pressures", case.start.pressures, boundaries, "boundary")
    if case.start.surcharge and "top" in case.start.pressures:
        raise InputError("start: surcharge and pressures.top are the same load. Give one.")
    if case.start.method == "gravity" and case.start.overconsolidation > 1:
        raise InputError("start.overconsolidation: needs the method 'k0'.")

    if case.solver.linear == "multigrid" and case.has_water:
        raise InputError("solver.linear: pore water needs the direct solver.")

    held = set(case.start.hold)
    props: set[str] = set()
    for number, stage in enumerate(case.stages, 1):
        key = f"stages[{number}]"
        _among(f"{key}.release", stage.release, sorted(held), "displaced boundary")
        _among(f"{key}.displace", stage.displace, boundaries, "boundary")
        _among(
            f"{key}.displace", [a for move in stage.displace.values() for a in move], axes, "axis"
        )
        _among(f"{key}.drains", stage.drains, boundaries, "boundary")
        _among(f"{key}.rigid", stage.rigid, boundaries, "boundary")
        _among(
            f"{key}.rigid", [axis for tied in stage.rigid.values() for axis in tied], axes, "axis"
        )
        _among(f"{key}.pressures", stage.pressures, boundaries, "boundary")
        _among(f"{key}.excavate", stage.excavate, regions, "region")
        _among(f"{key}.remove_props", stage.remove_props, sorted(props), "installed prop")
        check_materials(f"{key}.place", stage.place)
        held = held - set(stage.release) | set(stage.displace)
        props -= set(stage.remove_props)
        for name, prop in stage.props.items():
            check_place(f"{key}.props.{name}", prop.at, prop.pushes)
            if name in props:
                raise InputError(f"{key}.props.{name}: that prop is already installed.")
        props |= set(stage.props)
        if stage.until_collapse and number < len(case.stages):
            raise InputError(f"{key}.until_collapse: only the last stage can run until collapse.")

    ever_held = [
        *case.supports,
        *case.start.hold,
        *(name for stage in case.stages for name in stage.displace),
    ]
    for name, monitor in case.monitors.items():
        key = f"monitors.{name}"
        if name in OWN_COLUMNS:
            raise InputError(f"{key}: history.csv has a column of that name already.")
        match monitor:
            case Displacement():
                check_place(key, monitor.at, monitor.direction)
            case Reaction():
                _among(key, [monitor.boundary], dict.fromkeys(ever_held), "held boundary")
                _among(key, monitor.direction[1], axes, "axis")
            case PropForce():
                _among(key, [monitor.prop], [p for s in case.stages for p in s.props], "prop")
            case PorePressure() | Outflow() if not case.has_water:
                raise InputError(f"{key}: every stage is drained, so there is nothing to read.")
            case PorePressure():
                check_place(key, monitor.at, "+x")
            case BendingMoment():
                _among(key, [monitor.region], regions, "region")
                if case.dim == 3:
                    raise InputError(f"{key}: bending moments are for upright walls in 2D.")


def signed_axis(direction: str) -> tuple[int, float]:
    return AXES.index(direction[1]), 1.0 if direction[0] == "+" else -1.0
