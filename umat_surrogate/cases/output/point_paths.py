"""The histories of a sample of Gauss points, which `audit` replays."""

from pathlib import Path

import numpy as np

from umat_surrogate.cases.analysis import Analysis
from umat_surrogate.cases.output.checkpoint import Table
from umat_surrogate.cases.site import Site
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.data.sequences import Sequence, write_sequences
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, DUAL_BASIS

MOST_CELLS = 2000  # that are followed, at one point each
MOST_RECORDS = 1_000_000  # over all of those
KEPT = 64
STRAIN, STRESS, VOID_RATIO, SOIL = slice(0, 6), slice(6, 12), 12, 13


class PointPaths:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.points, domain = analysis, analysis.points, analysis.domain
        steps = sum(stage.steps for stage in analysis.case.stages)
        share = min(MOST_CELLS, MOST_RECORDS / steps) / domain.global_cell_count
        # The golden ratio spreads the sample evenly, and the same way on any number of ranks.
        self.cells = np.flatnonzero(domain.cell_numbers * 0.6180339887498949 % 1 < share)
        self.numbers = domain.cell_numbers[self.cells]
        self.rows = self.cells * self.points.per_cell
        self.records: list[np.ndarray] = []
        self.begin_stage()

    def begin_stage(self) -> None:
        """A stage may zero the total strain, so only its changes are recorded."""
        self.strain = self.points.total_strain[self.rows]

    def record(self, site: Site, fields: dict[str, np.ndarray]) -> None:
        change = self.points.total_strain[self.rows] - self.strain
        self.strain = self.points.total_strain[self.rows]
        state = (
            fields["stress"][self.rows],
            fields.get("void_ratio", fields["stress"][:, 0] * np.nan)[self.rows],
        )
        self.records.append(np.column_stack([change, *state, site.soils[self.cells]]))

    def _stacked(self) -> np.ndarray:
        return np.reshape(self.records, (len(self.records), len(self.cells), 14)).swapaxes(0, 1)

    def table(self) -> Table:
        return Table(self.numbers, {"records": self._stacked(), "strain": self.strain})

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.records, self.strain = list(arrays["records"].swapaxes(0, 1)), arrays["strain"]

    def _sequence(self, index: int, records: np.ndarray) -> Sequence | None:
        """The stretch in which the point held its first trained material."""
        materials, soils = self.analysis.ground.materials, records[:, SOIL].astype(int)
        trained = [k for k, material in enumerate(materials) if isinstance(material, Surrogate)]
        if not (is_trained := np.isin(soils, trained)).any():
            return None
        first = is_trained.argmax()
        records = records[first : first + np.cumprod(soils[first:] == soils[first]).sum()]
        soil, material = (
            list(self.analysis.case.materials.values())[soils[first]],
            materials[soils[first]],
        )
        assert isinstance(material, Surrogate)
        shears = records[1:, STRAIN] @ DEVIATOR_BASIS.T
        work = np.abs((records[1:, STRESS] @ DUAL_BASIS.T * shears).sum(axis=1)).sum()
        row, name = self.rows[index], f"cell-{self.numbers[index]}"
        return Sequence(
            name=name,
            packing=name,
            strain=np.cumsum(records[:, STRAIN], axis=0) - records[0, STRAIN],
            stress=records[:, STRESS],
            void_ratio=records[:, VOID_RATIO],
            fabric=np.full((len(records), 6), np.nan),
            coordination=np.full(len(records), np.nan),
            uniformity=soil.uniformity or material.model.scales.uniformity,
            about={
                "model": material.source,
                "fingerprint": material.identity,
                "position": self.points.x[row].tolist(),
                "shear work": float(
                    work * self.points.volumes[row : row + self.points.per_cell].sum()
                ),
            },
        )

    def write(self, path: Path) -> None:
        """Keep points in proportion to their shear work. Any first few are a fair sample."""
        comm = self.analysis.domain.comm
        found = (self._sequence(k, records) for k, records in enumerate(self._stacked()))
        own = {s.name: s for s in found if s and s.about["shear work"] > 0}
        ranked = sorted(comm.allreduce([(-s.about["shear work"], s.name) for s in own.values()]))
        if not ranked:
            return
        shares = np.cumsum([work for work, _ in ranked]) / sum(work for work, _ in ranked)
        quantiles = (0.05 + 0.6180339887498949 * np.arange(4 * KEPT)) % 1
        names = list(dict.fromkeys(ranked[k][1] for k in np.searchsorted(shares, quantiles)))[:KEPT]
        kept = comm.reduce([own[name] for name in names if name in own])
        with failing_together(comm):
            if comm.rank == 0:
                write_sequences(path, sorted(kept, key=lambda s: names.index(s.name)))
