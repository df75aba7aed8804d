"""A case, to its results and their summary."""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

from umat_surrogate.cases.run import Report, Run
from umat_surrogate.cases.schema import Case
from umat_surrogate.core.files import write_text
from umat_surrogate.core.launch import reporting_errors, world


class Outcome(NamedTuple):
    history: list[dict[str, Any]]
    collapsed: bool
    summary: str


def _summary(run: Run) -> str:
    case, history, analysis = run.case, run.recorder.history, run.analysis
    last = history[-1]
    lines = [
        f"Solved {analysis.unknowns.global_count:,} unknowns in {last['step']} steps. The "
        f"largest unbalance was {max(row['unbalance'] for row in history):.2g}."
    ]
    if case.stages[-1].until_collapse:
        carried = run.system.now.progress
        lines.append(
            f"The ground collapsed after {carried:.2%} of the stage '{case.stages[-1].name}'."
            if run.collapsed
            else "The ground carried the whole of the last stage, and did not collapse."
        )
    lines += [f"  {name} = {last[name]:.5g} at the end" for name in case.monitors]
    if "range" in analysis.points.fields():
        share = run.recorder.share_outside()
        lines.append(f"{share:.2%} of the mesh went outside the training data.")
    if water := analysis.water:
        nodes = water.nodes.sums((water.settled.vapour > 0).sum())[0]
        lines += [f"The water has cavitated at {nodes:.0f} nodes."] if nodes else []
    return "\n".join(lines)


def solve_case(
    case: Case, folder: Path, comm: Any, report: Report, fresh: bool, is_kept: bool = True
) -> Outcome:
    """Solve or resume a case. Call it on every rank."""
    run = Run(case, folder, comm, report)
    run.solve(fresh, is_kept)
    return Outcome(run.recorder.history, run.collapsed, _summary(run))


def _serve(job_file: Path) -> None:
    """The ranks that `us.solve` starts read their job from a file, and put its outcome there."""
    job, comm = json.loads(job_file.read_text("utf-8")), world()
    case, folder = Case.model_validate(job["case"]), Path(job["folder"])
    outcome = solve_case(case, folder, comm, lambda *_: None, job["fresh"], job["is_kept"])
    if comm.rank == 0:
        write_text(job_file, json.dumps(outcome))


if __name__ == "__main__":
    with reporting_errors():
        _serve(Path(sys.argv[1]))
