"""Solving a case stage by stage, with its history, fields and checkpoints."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from umat_surrogate.cases.analysis import Analysis
from umat_surrogate.cases.output.checkpoint import Checkpoint, Table
from umat_surrogate.cases.output.field_files import FieldFiles
from umat_surrogate.cases.output.monitors import moment_profile
from umat_surrogate.cases.output.point_paths import PointPaths
from umat_surrogate.cases.schema import BendingMoment, Case
from umat_surrogate.core.errors import ConvergenceError, Interrupted
from umat_surrogate.core.files import write_table
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.solvers.stepping import Pace, Stepper

COLLAPSE_PRECISION = 2e-3  # relative, of the progress at collapse
RESULTS = (
    "history.csv",
    "history.png",
    "shear_strain.png",
    "fields.pvd",
    "paths.h5",
    "fields/[0-9][0-9][0-9][0-9][-.]*",
)
Report = Callable[[int, int, str], None]


@contextmanager
def _signals_noted() -> Iterator[list[int]]:
    """Signals to stop are put off until the run is at a point where it can be saved."""
    noted: list[int] = []
    kinds = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)

    def note(number: int, _: Any) -> None:
        noted.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait

    handlers = [signal.signal(kind, note) for kind in kinds]
    try:
        yield noted
    finally:
        for kind, handler in zip(kinds, handlers, strict=True):
            signal.signal(kind, handler)


class Run:
    def __init__(self, case: Case, folder: Path, comm: Any, report: Report) -> None:
        self.case, self.folder, self.comm, self.report = case, folder, comm, report
        self.analysis = analysis = Analysis(case, comm)
        self.system, self.sites = analysis.system, analysis.sites
        self.files = FieldFiles(folder, self.system)
        self.checkpoint = Checkpoint(folder / "checkpoint", comm, analysis.identity())
        self.history: list[dict[str, Any]] = []
        self.stage, self.steps_done = 0, 0
        self.farthest = np.zeros(analysis.points.count)  # from the training data, so far
        self.collapsed = False
        self.paths = PointPaths(analysis)
        self._saved_at = time.monotonic()

    def solve(self, fresh: bool) -> None:
        """Resume if the folder holds an unfinished run, unless `fresh`."""
        if not fresh and self.checkpoint.exists():
            self._resume()
        else:
            self._begin_stage(0)
            self.checkpoint.discard()
            self._clear_results()
        with _signals_noted() as self._signals:
            try:
                self._finish_stage()
                while self.stage + 1 < len(self.sites):
                    self._begin_stage(self.stage + 1)
                    self._finish_stage()
            except ConvergenceError as error:
                self.checkpoint.discard()
                stage = self.sites[self.stage].stage
                raise ConvergenceError(
                    f"No equilibrium in the stage '{stage.name}' past step {self.steps_done} of "
                    f"{stage.steps}: {error}. The results up to there are in {self.folder}."
                ) from None
        self.paths.write(self.folder / "paths.h5")
        self.checkpoint.discard()

    def _clear_results(self) -> None:
        """An earlier run's files must not pass for this one's."""
        with failing_together(self.comm):
            for pattern in RESULTS if self.comm.rank == 0 else ():
                for path in self.folder.glob(pattern):
                    path.unlink()

    def _begin_stage(self, number: int) -> None:
        self.analysis.begin_stage(number)
        self.paths.begin_stage()
        self.stage, self.steps_done = number, 0
        self._start_stepping()

    def _start_stepping(self) -> None:
        self.stepper = Stepper(self.system, self.case.solver, self.sites[self.stage].stage.steps)

    def _finish_stage(self) -> None:
        stage = self.sites[self.stage].stage
        if self.steps_done == 0 and self.analysis.is_idle():
            self.steps_done = stage.steps
            self._record("none", 0)
        while self.steps_done < stage.steps:
            goal = (self.steps_done + 1) / stage.steps
            if not stage.until_collapse:
                outcome = self.stepper.advance(goal, self._pause)
            elif (attempt := self._attempt(goal)) is None:
                self._close_in_on_collapse(goal)
                return
            else:
                outcome = attempt
            self.steps_done += 1
            self._record(*outcome)
            self._pause()

    def _attempt(self, goal: float) -> tuple[str, int] | None:
        """Advance, or else go back to the last equilibrium."""
        progress, snapshot = self.system.now.progress, self.analysis.snapshot()
        try:
            # No pauses, since a collapsing state must not be saved.
            return self.stepper.advance(goal, lambda: None)
        except ConvergenceError:
            self.analysis.restore(self.stage, progress, snapshot)
            self._start_stepping()
            return None

    def _close_in_on_collapse(self, too_far: float) -> None:
        while too_far - (carried := self.system.now.progress) > COLLAPSE_PRECISION * max(
            too_far, 0.01
        ):
            goal = (carried + too_far) / 2
            if outcome := self._attempt(goal):
                self._record(*outcome, with_frame=False)
            else:
                too_far = goal
            self._pause()
        self.collapsed = True
        if self.files.times[-1] < self.stage - 1 + carried:
            self._write_fields(self.stage - 1 + carried)

    def _record(self, method: str, iterations: int, with_frame: bool = True) -> None:
        site, now = self.sites[self.stage], self.system.now
        steps, frames = site.stage.steps, self.case.output.frames
        is_last = self.steps_done == steps
        fields = self.analysis.points.fields()
        self.farthest = np.fmax(self.farthest, fields.get("range", 0))
        if (
            self.stage == 0
        ):  # the ground's past is no result, and its displacement counts for nothing
            if not is_last:
                return
            self.system.displacement[:], self.analysis.points.total_strain[:] = 0, 0
        # A stage that changes nothing has no measure of its own.
        idle_unbalance = self.history[-1]["unbalance"] if self.history else 0.0
        self.history.append(
            {
                "step": len(self.history),
                "stage": site.stage.name,
                "progress": 1.0 if method == "none" else now.progress,
                **({"time": self._time()} if self.case.has_water else {}),
                **{name: float(read(site)) + 0.0 for name, read in self.analysis.monitors.items()},
                "unbalance": idle_unbalance if method == "none" else now.unbalance,
                "method": method,
                "iterations": iterations,
            }
        )
        self._write("history.csv", {k: [row[k] for row in self.history] for k in self.history[0]})
        frame_due = self.steps_done * frames // steps > (self.steps_done - 1) * frames // steps
        if with_frame and (is_last or frame_due):
            self._write_fields(self.stage - 1 + self.history[-1]["progress"])
        self.paths.record(site, fields)
        done = sum(site.stage.steps for site in self.sites[1 : self.stage]) + self.steps_done
        total = sum(stage.steps for stage in self.case.stages)
        note = f"{site.stage.name}, by {method}, unbalance {self.history[-1]['unbalance']:.1e}"
        self.report(done if self.stage else 0, total, note)

    def _time(self) -> float:
        *past, present = (site.stage.duration or 0.0 for site in self.sites[: self.stage + 1])
        return sum(past) + present * self.system.now.progress

    def _write_fields(self, time: float) -> None:
        self.files.write(time, self.sites[self.stage].present)
        for name, monitor in self.case.monitors.items():
            if isinstance(monitor, BendingMoment):
                heights, moments = moment_profile(monitor.region, self.system)
                frame = len(self.files.times) - 1
                self._write(f"fields/{frame:04d}-{name}.csv", {"y": heights, "moment": moments})

    def _write(self, name: str, columns: dict[str, Any]) -> None:
        with failing_together(self.comm):
            if self.comm.rank == 0:
                write_table(self.folder / name, columns)

    def share_outside(self) -> float:
        """The share of the volume that was outside the training data at any recorded step."""
        volumes = self.analysis.points.volumes
        outside, total = self.analysis.unknowns.sums(volumes @ (self.farthest > 0), volumes.sum())
        return float(outside / total)

    def _pause(self) -> None:
        """Save if it is time, and stop if a signal came."""
        due = time.monotonic() - self._saved_at > self.case.output.checkpoint_seconds
        signals, due = self.analysis.unknowns.sums(len(self._signals), due)
        if signals or due:
            self._save()
        if signals:
            raise Interrupted(f"Stopped and saved in {self.folder}. Run it again to resume.")

    def _save(self) -> None:
        arrays = self.analysis.snapshot()
        arrays["farthest"] = self.farthest.reshape(-1, self.analysis.points.per_cell)
        if self.stepper.trend is not None:
            arrays["trend"] = self.analysis.unknowns.by_cell(self.stepper.trend)
        summary = {
            "stage": self.stage,
            "steps_done": self.steps_done,
            "progress": self.system.now.progress,
            "pace": asdict(self.stepper.pace),
            "history": self.history,
            "times": self.files.times,
        }
        cells = Table(self.analysis.domain.cell_numbers, arrays)
        self.checkpoint.save(summary, {"all": cells, "paths": self.paths.table()})
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        cells, paths = Table(self.analysis.domain.cell_numbers, {}), Table(self.paths.numbers, {})
        summary, arrays = self.checkpoint.load({"all": cells, "paths": paths}), cells.arrays
        self.paths.restore(paths.arrays)
        self.stage, self.steps_done = summary["stage"], summary["steps_done"]
        self.history, self.files.times = summary["history"], summary["times"]
        self.analysis.restore(self.stage, summary["progress"], arrays)
        self.farthest = arrays["farthest"].ravel()
        self._start_stepping()
        self.stepper.pace = Pace(**summary["pace"])
        if "trend" in arrays:
            self.stepper.trend = self.analysis.unknowns.from_cells(arrays["trend"])
