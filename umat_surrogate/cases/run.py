"""Solving a case stage by stage, so that it can be stopped at any moment and resumed."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from umat_surrogate.cases.analysis import Analysis
from umat_surrogate.cases.output.checkpoint import Checkpoint, Table
from umat_surrogate.cases.output.folder import Folder
from umat_surrogate.cases.output.migrations import from_version_1
from umat_surrogate.cases.output.plots import draw
from umat_surrogate.cases.output.recorder import Recorder
from umat_surrogate.cases.schema import Case
from umat_surrogate.core.errors import CollapseError, ConvergenceError, Interrupted
from umat_surrogate.core.signals import signals_noted
from umat_surrogate.fem.terms.term import CellArrays
from umat_surrogate.solvers.collapse import approach
from umat_surrogate.solvers.stepping import Reached, Stepper

Report = Callable[[int, int, str], None]


class Moment(NamedTuple):
    progress: float
    state: CellArrays


class Run:
    """One call of `solve` takes a case to its end, from its start or from its checkpoint."""

    def __init__(self, case: Case, path: Path, comm: Any, report: Report) -> None:
        self.case, self.report = case, report
        self.analysis = analysis = Analysis(case, comm)
        self.system, self.sites = analysis.system, analysis.sites
        self.checkpoint = Checkpoint(path / "checkpoint", comm, analysis.identity)
        self.folder = Folder(path, comm, self.checkpoint.identity)
        self.recorder = Recorder(analysis, self.folder)
        self.stage, self.steps_done, self.collapsed = 0, 0, False
        self._saved_at = time.monotonic()

    def solve(self, fresh: bool, is_kept: bool = True) -> None:
        """Resume if the folder holds an unfinished run, unless `fresh`.

        If the folder is not to be kept, no pictures are drawn and no message points to it.
        """
        self._is_kept = is_kept
        self._begin_stage(0)  # it may still refuse the case, so it comes before any writing
        with self.folder.held(), signals_noted() as self._signals:
            if self.checkpoint.exists() and not fresh:
                self._resume()
            else:
                self.checkpoint.discard()
                self.folder.start(fresh)
            failure = self._finish_stages()
            self.recorder.write_history()
            if failure:
                self.stepper.forget()
                self._save(self._last_good)
            else:
                self.recorder.write_paths()
            if is_kept:
                draw(self.recorder)
            if failure:
                raise failure
            self.checkpoint.discard()

    def _finish_stages(self) -> ConvergenceError | None:
        try:
            self._finish_stage()
            while self.stage + 1 < len(self.sites):
                self._begin_stage(self.stage + 1)
                self._finish_stage()
        except ConvergenceError as error:
            stage = self.sites[self.stage].stage
            where = f"in the stage '{stage.name}' past step {self.steps_done} of {stage.steps}"
            kept = self._is_kept * f" The results up to there are in {self.folder.path}."
            if isinstance(error, CollapseError):
                return CollapseError(f"No equilibrium {where}: {error}.{kept}")
            kept += self._is_kept * " Run it again to go on, with other solver settings if need be."
            return ConvergenceError(f"The solver failed {where}: {error}.{kept}")
        return None

    def _begin_stage(self, number: int) -> None:
        self.analysis.begin_stage(number)
        self.recorder.paths.begin_stage()
        self.stage, self.steps_done = number, 0
        self.stepper, self._last_good = Stepper(self.system, self.case.solver), self._now()

    def _now(self) -> Moment:
        return Moment(self.system.now.progress, self.system.state())

    def _finish_stage(self) -> None:
        stage = self.sites[self.stage].stage
        if self.steps_done == 0 and not stage.duration and self.system.is_idle():
            self.steps_done = stage.steps
            self._record(None)
        while self.steps_done < stage.steps and not self.collapsed:
            goal = (self.steps_done + 1) / stage.steps
            if not stage.until_collapse:
                reached = self.stepper.advance(goal, self._pause)
                self.steps_done += 1
                self._record(reached)
                continue
            # It pauses only in equilibrium, since a collapsing state must not be saved.
            for reached in approach(self.stepper, goal):
                self.steps_done += int(self.system.now.progress == goal)
                self._record(reached)
            self.collapsed = bool(self.system.now.progress < goal)
        if self.collapsed and self.system.now.progress > 0:
            self.recorder.add_frame(self.stage)

    def _record(self, reached: Reached | None) -> None:
        stage, frames = self.sites[self.stage].stage, self.case.output.frames
        is_last = self.steps_done == stage.steps
        if self.stage == 0 and not is_last:  # the ground's past is no result
            self.recorder.note_range()
        else:
            if self.stage == 0:
                self.analysis.zero_displacements()
            self.recorder.add_row(self.stage, reached)
            on_step = self.system.now.progress == self.steps_done / stage.steps
            if is_last or (on_step and self.steps_done * frames % stage.steps < frames):
                self.recorder.add_frame(self.stage)
            done = sum(site.stage.steps for site in self.sites[1 : self.stage]) + self.steps_done
            total = sum(stage.steps for stage in self.case.stages)
            note = f"{stage.name}, unbalance {self.recorder.history[-1]['unbalance']:.1e}"
            self.report(done if self.stage else 0, total, note)
        self._last_good = self._now()
        self._pause()

    def _pause(self) -> None:
        """Save if it is time, and stop if a signal came."""
        due = time.monotonic() - self._saved_at > self.case.output.checkpoint_seconds
        signals, due = self.analysis.unknowns.sums(len(self._signals), due)
        if signals or due:
            self._save(self._now())
        if signals:
            self.recorder.write_history()
            saved = self._is_kept * f" and saved in {self.folder.path}. Run it again to resume"
            raise Interrupted(f"Stopped{saved}.")

    def _save(self, moment: Moment) -> None:
        recorder, analysis = self.recorder, self.analysis
        arrays = moment.state | {
            "farthest": recorder.farthest.reshape(-1, analysis.points.per_cell)
        }
        if self.stepper.trend is not None:
            arrays["trend"] = analysis.unknowns.by_cell(self.stepper.trend)
        summary = {
            "stage": self.stage,
            "steps_done": self.steps_done,
            "progress": moment.progress,
            "step_size": self.stepper.size,
            "history": recorder.history,
            "times": recorder.frames.times,
        }
        cells = Table(analysis.domain.cell_numbers, arrays)
        self.checkpoint.save(summary, {"all": cells, "paths": recorder.paths.table()})
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        recorder, analysis = self.recorder, self.analysis
        cells, paths = Table(analysis.domain.cell_numbers, {}), Table(recorder.paths.numbers, {})
        (version, summary), arrays = (
            self.checkpoint.load({"all": cells, "paths": paths}),
            cells.arrays,
        )
        if version == 1:
            from_version_1(summary, arrays, analysis)
        self.folder.resume()
        self.stage, self.steps_done = summary["stage"], summary["steps_done"]
        analysis.resume_stage(self.stage, summary["progress"], arrays)
        recorder.history, recorder.frames.times = summary["history"], summary["times"]
        recorder.farthest = arrays["farthest"].ravel()
        recorder.paths.restore(paths.arrays)
        self.stepper, self._last_good = Stepper(self.system, self.case.solver), self._now()
        self.stepper.size = summary["step_size"]
        if "trend" in arrays:
            self.stepper.trend = analysis.unknowns.from_cells(arrays["trend"])
