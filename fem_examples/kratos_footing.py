"""The strip footing in Kratos GeoMechanics, on the exported library and on our own mesh.

./run export quartz-sand --units kPa --host kratos --out results/kratos
./run python fem_examples/kratos_footing.py results/kratos/sand.so
"""

import argparse
from pathlib import Path

from mpi4py import MPI

from umat_surrogate.cases.analysis import Analysis
from umat_surrogate.cases.schema import Case
from umat_surrogate.core.settings import read_settings

# isort: split
# After DOLFINx, which needs a newer C++ library than the one that Kratos would load.
import KratosMultiphysics as Kratos
import KratosMultiphysics.GeoMechanicsApplication as Geo
import KratosMultiphysics.StructuralMechanicsApplication as Structural
import numpy as np
from KratosMultiphysics.LinearSolversApplication import SparseLUSolver

AXES = [Kratos.DISPLACEMENT_X, Kratos.DISPLACEMENT_Y, Kratos.DISPLACEMENT_Z]
REACTIONS = [Kratos.REACTION_X, Kratos.REACTION_Y, Kratos.REACTION_Z]
NODAL = [
    Kratos.DISPLACEMENT, Kratos.REACTION, Kratos.VELOCITY, Kratos.ACCELERATION,
    Kratos.VOLUME_ACCELERATION, Kratos.WATER_PRESSURE, Kratos.REACTION_WATER_PRESSURE,
    Geo.DT_WATER_PRESSURE, Geo.HYDRAULIC_DISCHARGE, Structural.POINT_LOAD,
]  # fmt: skip
DRY_GROUND = {
    "DENSITY_SOLID": 0, "DENSITY_WATER": 0, "POROSITY": 0.3, "BULK_MODULUS_SOLID": 1e9,
    "BULK_MODULUS_FLUID": 1, "DYNAMIC_VISCOSITY": 1, "BIOT_COEFFICIENT": 1,
    **{f"PERMEABILITY_{k}": float(k[0] == k[1]) for k in ("XX", "YY", "ZZ", "XY", "YZ", "ZX")},
}  # fmt: skip


class Host:
    """Six-node triangles or eight-node bricks of the sand, with no water."""

    def __init__(self, library, form, nodes, cells, properties, iterations=30, tolerance=1e-8):
        """`form` is UMAT, or UDSM for PLAXIS's. `tolerance` is on the residual's norm, in kN."""
        Kratos.Logger.GetDefaultOutput().SetSeverity(Kratos.Logger.Severity.WARNING)
        self.model, self.dim = Kratos.Model(), nodes.shape[1]
        self.part = part = self.model.CreateModelPart("ground", 2)
        part.ProcessInfo[Kratos.DOMAIN_SIZE] = self.dim
        for variable in NODAL:
            part.AddNodalSolutionStepVariable(variable)
        self.nodes = [part.CreateNewNode(k + 1, *[*x, 0][:3]) for k, x in enumerate(nodes)]
        for node in self.nodes:
            for axis, reaction in zip(AXES, REACTIONS, strict=True):
                node.AddDof(axis, reaction)
            node.AddDof(Kratos.WATER_PRESSURE, Kratos.REACTION_WATER_PRESSURE)
            node.Fix(Kratos.WATER_PRESSURE)

        named, self.sand = Kratos.KratosGlobals.GetVariable, part.CreateNewProperties(1)
        law = f"SmallStrain{form}{'3D' if self.dim == 3 else '2DPlaneStrain'}Law"
        settings = {key: float(value) for key, value in DRY_GROUND.items()} | {
            "GEO_DRAINAGE_TYPE": "CONSTANT_PW_FIELD",
            "UDSM_NAME": str(Path(library).resolve()),
            "UDSM_NUMBER": 1,
            "IS_FORTRAN_UDSM": True,
            "UMAT_PARAMETERS": Kratos.Vector(properties),
            "STATE_VARIABLES": Kratos.Vector([0.0] * 100),
        }
        self.sand.SetValue(
            Kratos.CONSTITUTIVE_LAW, Kratos.KratosGlobals.GetConstitutiveLaw(law).Clone()
        )
        for key, value in settings.items():
            self.sand.SetValue(named(key), value)
        element = f"UPwSmallStrainElement{self.dim}D{cells.shape[1]}N"
        for number, cell in enumerate(cells, 1):
            part.CreateNewElement(element, number, (cell + 1).tolist(), self.sand)

        # Not relative: the first residual of a step is so large that any state would pass.
        criterion = Kratos.ResidualCriteria(0.0, tolerance / nodes.size)
        criterion.SetEchoLevel(0)
        builder = Kratos.ResidualBasedBlockBuilderAndSolver(SparseLUSolver())
        self.solver = Kratos.ResidualBasedNewtonRaphsonStrategy(
            part, Geo.GeoStaticScheme(), criterion, builder, iterations, True, False, False
        )
        self.solver.SetEchoLevel(0)
        # Otherwise the first iteration strains only the cells at the footing, and diverges.
        self.solver.SetUseOldStiffnessInFirstIterationFlag(True)

    def start(self, stress_at):
        """`stress_at(x)` is in Kratos's order: xx, yy, zz, xy, and in 3D yz and xz.

        The laws take their first stress when the solver is initialised, and never again.
        """
        info = self.part.ProcessInfo
        for element in self.part.Elements:
            geometry = element.GetGeometry()
            points = np.array(geometry.ShapeFunctionsValues()) @ np.array(
                [[n.X, n.Y, n.Z] for n in geometry]
            )
            stresses = [Kratos.Vector(list(stress_at(x))) for x in points]
            element.SetValuesOnIntegrationPoints(
                Kratos.CAUCHY_STRESS_VECTOR, stresses, len(stresses[0]), info
            )
        self.solver.Initialize()

    def set_loads(self, loads):
        for node, load in zip(self.nodes, loads, strict=True):
            kind = f"PointLoadCondition{self.dim}D1N"
            self.part.CreateNewCondition(kind, node.Id, [node.Id], self.sand)
            node.SetSolutionStepValue(Structural.POINT_LOAD, [*load, 0][:3])

    def step(self, fixed, displacement):
        """Move the fixed unknowns to `displacement`. Returns whether Kratos converged."""
        self.part.ProcessInfo[Kratos.STEP] += 1
        self.part.CloneTimeStep(float(self.part.ProcessInfo[Kratos.STEP]))
        for node, axis in np.ndindex(fixed.shape):
            self.nodes[node].Free(AXES[axis])
            if fixed[node, axis]:
                self.nodes[node].Fix(AXES[axis])
                self.nodes[node].SetSolutionStepValue(AXES[axis], displacement[node, axis])
        self.solver.InitializeSolutionStep()
        converged = self.solver.SolveSolutionStep()
        self.solver.FinalizeSolutionStep()
        return converged

    def nodal(self, variable):
        return np.array([list(n.GetSolutionStepValue(variable))[: self.dim] for n in self.nodes])

    def stress(self):
        info, variable = self.part.ProcessInfo, Kratos.CAUCHY_STRESS_VECTOR
        found = [e.CalculateOnIntegrationPoints(variable, info) for e in self.part.Elements]
        return np.array([list(point) for element in found for point in element])


def footing(case, library, form, elastic_matrix=False, **solver):
    """Yields the settlement and the pressure at each step, for as long as Kratos converges."""
    ours, sand = Analysis(case, MPI.COMM_SELF), case.materials["sand"]
    ours.begin_stage(0)
    ours.begin_stage(1)
    x, loading = ours.unknowns.x, ours.system.loading
    # Corners and then mid-sides, anticlockwise.
    cells = ours.unknowns.space.dofmap.list[:, [0, 1, 2, 5, 3, 4]]
    clockwise = np.linalg.det(x[cells[:, 1:3]] - x[cells[:, :1]]) < 0
    cells[clockwise] = cells[clockwise][:, [0, 2, 1, 5, 4, 3]]

    fields = ours.points.fields()
    void_ratio, (lateral, vertical) = fields["void_ratio"][0], fields["stress"][0, :2]
    host = Host(library, form, x, cells, [void_ratio, 0, int(elastic_matrix)], **solver)
    ratios = np.array([lateral, vertical, lateral, 0]) / vertical
    host.set_loads(loading.first_load.reshape(-1, 2))
    host.start(lambda at: (sand.unit_weight * at[1] - case.start.surcharge) * ratios)
    fixed, motion = (
        v.reshape(-1, 2) for v in (loading.constraints.fixed, loading.constraints.motion)
    )
    under, steps = motion[:, 1] != 0, case.stages[0].steps
    for share in np.arange(1, steps + 1) / steps:
        if not host.step(fixed, share * motion):
            return
        force = -host.nodal(Kratos.REACTION)[under, 1].sum()
        yield -share * motion.min(), force / x[under, 0].max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("--form", choices=["UMAT", "UDSM"], default="UMAT")
    parser.add_argument("--elastic-matrix", action="store_true")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--tolerance", type=float, default=0.1)
    options = vars(parser.parse_args())
    case = read_settings(Case, Path(__file__).with_name("strip_footing.toml"))
    stage = case.stages[0].model_copy(update={"steps": options.pop("steps")})
    for settlement, pressure in footing(case.model_copy(update={"stages": [stage]}), **options):
        print(f"{settlement:.4f} m  {pressure:.1f} kPa", flush=True)
