"""Materials at the Gauss points of a DOLFINx mesh."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import basix
import basix.ufl
import numpy as np
import ufl
from dolfinx import fem
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.fem import forms, kinematics
from umat_surrogate.fem.length_scale import LOG_VOLUME, Averager, check_length
from umat_surrogate.materials.material import Material, State

Cells = Int[np.ndarray, " cells"]
Points = Int[np.ndarray, " points"]
# A constant, a value for each point, or a function of the points' coordinates, shaped (dim, n).
Spatial = ArrayLike | Callable[[Float[np.ndarray, "dim points"]], ArrayLike]


@dataclass
class Zone:
    """The points of one material on this rank. There may be none."""

    material: Material
    points: Points
    committed: State
    trial: State
    length: float | None = None  # over which its changes of density are averaged

    def __post_init__(self) -> None:
        # A slice spares a copy of every array in the usual case of one material.
        whole = np.array_equal(self.points, np.arange(len(self.points)))
        self.rows = slice(len(self.points)) if whole else self.points
        self.averager: Averager | None = None  # made at the first commit


class GaussPoints:
    """Stress and tangent as UFL coefficients, with the hidden state kept in plain arrays.

    `update` computes a trial from the last committed state, however often it is called. `commit`
    accepts the trial, and `rollback` drops it. Call `fill`, `update` and `commit` on every rank.
    Integrate with `dx`, which is the quadrature rule of the points.
    """

    def __init__(self, space: Any, hypothesis: str, degree: int | None = None) -> None:
        """`degree` is that of the quadrature. The default integrates the stiffness fully."""
        self.space, self.mesh = space, (mesh := space.mesh)
        kinematics.check_hypothesis(hypothesis, mesh)
        self.hypothesis, self.components = hypothesis, kinematics.STRAINED[hypothesis]
        if degree is None:
            order = space.ufl_element().embedded_superdegree
            degree = max(
                2 * (order - mesh.ufl_cell().is_simplex), 1 + (hypothesis == "axisymmetric")
            )
        self.degree = degree
        self.dx = ufl.Measure("dx", domain=mesh, metadata={"quadrature_degree": degree})
        self.thickness = kinematics.thickness(hypothesis, mesh)
        self.reference, self._weights = basix.make_quadrature(mesh.basix_cell(), degree)
        self.per_cell = len(self._weights)
        self.cells = np.arange(
            mesh.topology.index_map(mesh.topology.dim).size_local, dtype=np.int32
        )
        self.count = len(self.cells) * self.per_cell

        size = len(self.components)
        self.stress, self.stress_values = self.coefficient((size,))
        self.tangent, self.tangent_values = self.coefficient((size, size))
        self.x = self.evaluate(ufl.SpatialCoordinate(mesh)).reshape(self.count, mesh.geometry.dim)
        jacobians = self.evaluate(abs(ufl.JacobianDeterminant(mesh)) * self.thickness)
        self.volumes = (jacobians * self._weights).ravel()
        self.zones: list[Zone] = []
        self.total_strain = np.zeros((self.count, 6))
        self.strain_increment = np.zeros((self.count, 6))
        self._strain_of: tuple[Any, Any] = (None, None)

    def coefficient(self, shape: tuple[int, ...]) -> tuple[Any, Float[np.ndarray, "points ..."]]:
        """A function on these points, and a view of its values on this rank's cells."""
        element = basix.ufl.quadrature_element(self.mesh.basix_cell(), shape, degree=self.degree)
        function = fem.Function(fem.functionspace(self.mesh, element))
        numbers = function.function_space.dofmap.list[: len(self.cells)].ravel()
        assert np.array_equal(numbers, np.arange(self.count)), "points are numbered cell by cell"
        return function, function.x.array.reshape(-1, *shape)[: self.count]

    def evaluate(self, expression: Any) -> Float[np.ndarray, "cells per_cell ..."]:
        compiled = forms.expression(self.mesh.comm, expression, self.reference)
        return compiled.eval(self.mesh, self.cells)

    def spacings(self) -> Float[np.ndarray, " points"]:
        """About how far apart the points are, in m."""
        sizes = self.evaluate(abs(ufl.JacobianDeterminant(self.mesh))) * self._weights
        return sizes.ravel() ** (1 / self.mesh.geometry.dim)

    def strain(self, u: Any) -> Any:
        """The strain of `u` in UFL, with the components of `stress`."""
        return kinematics.strain(u, self.hypothesis, self.mesh)

    def strain_of(self, u: Any) -> Float[np.ndarray, "points components"]:
        """The same as numbers, for a function whose ghost values are up to date."""
        if self._strain_of[0] is not u:
            self._strain_of = u, forms.expression(self.mesh.comm, self.strain(u), self.reference)
        return self._strain_of[1].eval(self.mesh, self.cells).reshape(self.stress_values.shape)

    def internal_work(self, v: Any) -> Any:
        """The form ∫σ:ε(v)."""
        return ufl.dot(self.stress, self.strain(v)) * self.thickness * self.dx

    def stiffness(self, u: Any, v: Any) -> Any:
        """The form ∫ε(v):C:ε(u), which is the derivative of `internal_work`."""
        stress_change = ufl.dot(self.tangent, self.strain(u))
        return ufl.dot(stress_change, self.strain(v)) * self.thickness * self.dx

    def points_of(self, cells: Cells | None) -> Points:
        """The points of these cells, in order. Ghost cells have none."""
        owned = self.cells if cells is None else np.intersect1d(cells, self.cells)
        return (self.per_cell * owned[:, None] + np.arange(self.per_cell)).ravel().astype(int)

    def fill(
        self,
        material: Material,
        stress: Spatial,
        cells: Cells | None = None,
        length: float | None = None,
        **start: Spatial,
    ) -> None:
        """Put a material in `cells`, or in all. `start` is the rest of its `initial_state`.

        `length`, in m, gives a learned sand's shear bands a thickness. A material has just one.
        """
        points = self.points_of(cells)
        with failing_together(self.mesh.comm):
            given = {"stress": stress, **start}
            values = {k: v(self.x[points].T) if callable(v) else v for k, v in given.items()}
            if np.shape(values["stress"]) == (6,):
                values["stress"] = np.broadcast_to(values["stress"], (len(points), 6))
            if np.shape(values["stress"]) != (len(points), 6):
                raise InputError(
                    f"stress must have the shape (6,) or (n, 6) for the n = {len(points)} points, "
                    f"but it has {np.shape(values['stress'])}."
                )
            state = material.initial_state(**values)  # type: ignore[arg-type]
        self.place(material, state, cells, length)

    def place(
        self, material: Material, state: State, cells: Cells | None, length: float | None = None
    ) -> None:
        """Like `fill`, from a state that has a row for each of `points_of(cells)`."""
        points = self.points_of(cells)
        with failing_together(self.mesh.comm):
            check_length(material, length)
            for zone in self.zones:
                if (
                    zone.material is material
                    and zone.length != length
                    and np.setdiff1d(zone.points, points).size
                ):
                    raise InputError(f"{material.name} has the length {zone.length} elsewhere.")
        self.empty(cells)
        for zone in [zone for zone in self.zones if zone.material is material]:
            points = np.concatenate([zone.points, points])
            state = State(np.concatenate([zone.committed.variables, state.variables]))
        order = np.argsort(points)
        self.zones = [zone for zone in self.zones if zone.material is not material]
        self.zones.append(Zone(material, points[order], state[order], state[order], length))
        self.rollback()

    def empty(self, cells: Cells | None) -> None:
        """Take the material out of `cells`. They then carry no stress and have no stiffness."""
        points = self.points_of(cells)
        for index, zone in enumerate(self.zones):
            kept = ~np.isin(zone.points, points)
            state = zone.committed[kept]
            self.zones[index] = Zone(zone.material, zone.points[kept], state, state, zone.length)
        self.stress_values[points] = self.tangent_values[points] = self.total_strain[points] = 0

    def update(self, increment: Any, tangent: bool = True) -> None:
        """Set `stress` and `tangent` for a displacement since the last commit.

        The ghost values of `increment` must be up to date.
        """
        self.strain_increment[:, self.components] = self.strain_of(increment)
        with failing_together(self.mesh.comm):
            for zone in self.zones:
                columns = self.components if tangent else False
                step = zone.material.update(
                    zone.committed, self.strain_increment[zone.rows], columns
                )
                zone.trial = step.state
                self.stress_values[zone.rows] = step.stress[:, self.components]
                if step.tangent is not None:
                    self.set_tangent(zone, step.tangent)

    def set_tangent(self, zone: Zone, tangent: Float[np.ndarray, "points 6 6"]) -> None:
        if len(self.components) < 6:
            tangent = tangent[:, np.array(self.components)[:, None], self.components]
        self.tangent_values[zone.rows] = tangent

    def commit(self) -> None:
        for zone in self.zones:
            zone.committed = zone.trial = self._averaged(zone) if zone.length else zone.trial
        self.total_strain += self.strain_increment
        self.strain_increment[:] = 0

    def _averaged(self, zone: Zone) -> State:
        """The trial, with each point's change of ln(1 + e) replaced by that around it."""
        assert zone.length
        zone.averager = zone.averager or Averager(self, zone.points, zone.length)
        variables, before = zone.trial.variables.copy(), zone.committed.variables[:, LOG_VOLUME]
        variables[:, LOG_VOLUME] = before + zone.averager(variables[:, LOG_VOLUME] - before)
        return State(variables)

    def drop_trial(self) -> None:
        """Go back to the committed stress, and leave the tangent as it is."""
        self.strain_increment[:] = 0
        for zone in self.zones:
            zone.trial = zone.committed
            self.stress_values[zone.rows] = zone.committed.stress[:, self.components]

    def rollback(self) -> None:
        """Go back to the committed stress, with the elastic stiffness as the tangent."""
        self.drop_trial()
        for zone in self.zones:
            self.set_tangent(zone, zone.material.elastic_stiffness(zone.committed))

    def fields(self) -> dict[str, np.ndarray]:
        """The committed stress, and the materials' own fields. NaN where a point has none."""
        fields: dict[str, np.ndarray] = {"stress": np.full((self.count, 6), np.nan)}
        for zone in self.zones:
            found = {"stress": zone.committed.stress, **zone.material.fields(zone.committed)}
            for name, values in found.items():
                if name not in fields:
                    fields[name] = np.full((self.count, *values.shape[1:]), np.nan)
                fields[name][zone.rows] = values
        return fields
