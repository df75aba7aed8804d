"""What a run keeps of each step: a row of the history, the points' paths, and perhaps a frame."""

from typing import Any

import numpy as np

from umat_surrogate.cases.analysis import Analysis
from umat_surrogate.cases.output.field_files import FieldFiles
from umat_surrogate.cases.output.folder import Folder
from umat_surrogate.cases.output.monitors import make_monitor, moment_profile
from umat_surrogate.cases.output.point_paths import PointPaths
from umat_surrogate.cases.schema import BendingMoment
from umat_surrogate.core.files import file_stem, write_table
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.solvers.stepping import Reached

# A long history is written again only when it has grown by this factor, to keep the cost linear.
REWRITE_GROWTH = 1.005


class Recorder:
    def __init__(self, analysis: Analysis, folder: Folder) -> None:
        self.analysis, self.folder, self.case = analysis, folder, analysis.case
        self.monitors = {k: make_monitor(k, m, analysis) for k, m in self.case.monitors.items()}
        self.frames, self.paths = FieldFiles(folder, analysis), PointPaths(analysis)
        self.history: list[dict[str, Any]] = []
        self.farthest = np.zeros(analysis.points.count)  # from the training data, so far
        self._rows_written = 0

    def note_range(self) -> dict[str, np.ndarray]:
        """Returns the points' fields."""
        fields = self.analysis.points.fields()
        self.farthest = np.fmax(self.farthest, fields.get("range", 0))
        return fields

    def add_row(self, stage: int, reached: Reached | None) -> None:
        """`reached` is None for a stage that changes nothing, which has no measure of its own."""
        site, now = self.analysis.sites[stage], self.analysis.system.now
        idle_unbalance = self.history[-1]["unbalance"] if self.history else 0.0
        self.history.append(
            {
                "step": len(self.history),
                "stage": site.stage.name,
                "progress": now.progress if reached else 1.0,
                **({"time": self._time(stage)} if self.case.has_water else {}),
                **{name: float(read(site)) + 0.0 for name, read in self.monitors.items()},
                "unbalance": now.unbalance if reached else idle_unbalance,
                "method": reached.method if reached else "none",
                "iterations": reached.iterations if reached else 0,
            }
        )
        self.paths.record(site, self.note_range())
        if len(self.history) >= REWRITE_GROWTH * self._rows_written:
            self.write_history()

    def _time(self, stage: int) -> float:
        *past, present = (site.stage.duration or 0.0 for site in self.analysis.sites[: stage + 1])
        return sum(past) + present * self.analysis.system.now.progress

    def write_history(self) -> None:
        if self.history:
            columns = {key: [row[key] for row in self.history] for key in self.history[0]}
            self._write("history.csv", columns)
        self._rows_written = len(self.history)

    def add_frame(self, stage: int) -> None:
        """Of the last row, unless it has one."""
        time = stage - 1 + self.history[-1]["progress"]
        if time in self.frames.times[-1:]:
            return
        frame = len(self.frames.times)
        self.frames.write(time, self.analysis.sites[stage].present)
        for name, monitor in self.case.monitors.items():
            if isinstance(monitor, BendingMoment):
                heights, moments = moment_profile(monitor.region, self.analysis)
                self._write(
                    f"fields/{frame:04d}-{file_stem(name)}.csv", {"y": heights, "moment": moments}
                )

    def write_paths(self) -> None:
        self.folder.claim("paths.h5")
        self.paths.write(self.folder.path / "paths.h5")

    def _write(self, name: str, columns: dict[str, Any]) -> None:
        self.folder.claim(name)
        with failing_together(self.folder.comm):
            if self.folder.comm.rank == 0:
                write_table(self.folder.path / name, columns)

    def share_outside(self) -> float:
        """The share of the volume that was outside the training data at any recorded step."""
        volumes = self.analysis.points.volumes
        outside, total = self.analysis.unknowns.sums(volumes @ (self.farthest > 0), volumes.sum())
        return float(outside / total)
