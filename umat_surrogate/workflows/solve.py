"""A case file, to its history, fields and plots."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import meshio
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import PowerNorm

from umat_surrogate.cases.run import Report, Run
from umat_surrogate.cases.schema import Case
from umat_surrogate.core.errors import ConvergenceError
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.workflows.figures import panels, save

MAX_DRAWN_CELLS = 300_000  # larger meshes are for ParaView
_UNITS = {
    "displacement": "m",
    "pressure": "kPa",
    "bending-moment": "kNm/m",
    "pore-pressure": "kPa",
    "outflow": "m³",
}


def _plot_history(case: Case, history: list[dict[str, Any]], path: Path) -> None:
    """Each monitor against the first displacement, or against the step in a staged case."""
    force = "kN/m" if case.hypothesis == "plane-strain" else "kN"
    labels = {k: f"{k} ({_UNITS.get(m.kind, force)})" for k, m in case.monitors.items()}
    displacements = [k for k, m in case.monitors.items() if m.kind == "displacement"]
    along = displacements[0] if displacements and len(labels) > 1 == len(case.stages) else "step"
    if along == "step" and len(case.stages) <= 2 and case.stages[-1].duration:
        along, labels["time"] = "time", "time (s)"
    shown = [name for name in labels if name != along] + ["unbalance"]
    figure, (axes,) = panels(1, len(shown))
    for axis, name in zip(axes, shown, strict=True):
        axis.plot([row[along] for row in history], [row[name] for row in history], ".-", ms=3)
        axis.set(xlabel=labels.get(along, along), ylabel=labels.get(name, name))
    axes[-1].axhline(case.solver.tolerance, color="grey", linestyle="--")
    save(figure, path)


def _faces(piece: meshio.Mesh, dim: int, front: float) -> tuple[np.ndarray, np.ndarray]:
    """Polygons to draw and their cells: all cells in 2D, and their faces on the front in 3D."""
    corners = piece.points[piece.cells[0].data]
    if dim == 2:
        return corners[..., :2], np.arange(len(corners))
    on_front = np.isclose(corners[..., 1], front)
    sides = 4 if corners.shape[1] == 8 else 3
    cells = np.flatnonzero(on_front.sum(axis=1) == sides)
    faces = corners[cells][on_front[cells]].reshape(-1, sides, 3)[..., ::2]
    offsets = faces - faces.mean(axis=1, keepdims=True)
    order = np.argsort(np.arctan2(offsets[..., 1], offsets[..., 0]), axis=1)
    return np.take_along_axis(faces, order[..., None], axis=1), cells


def _plot_shear_strain(frame: Path, dim: int, front: float, path: Path) -> None:
    polygons, strains = [], []
    for source in ElementTree.parse(frame).iter("Piece"):
        piece = meshio.vtu.read(frame.with_name(source.attrib["Source"]))
        faces, cells = _faces(piece, dim, front)
        polygons += list(faces)
        strains += list(100 * piece.cell_data["shear_strain"][0][cells])
    if not polygons:
        return
    figure, ((axis,),) = panels(1, 1, 6.4, 4.6)
    scale = PowerNorm(0.5, 0, max(strains) or 1)
    drawn = PolyCollection(polygons, array=strains, cmap="magma_r", norm=scale, edgecolors="face")
    axis.add_collection(drawn)
    axis.set(aspect="equal", xlabel="x (m)", ylabel="y (m)" if dim == 2 else "z (m)")
    axis.margins(0)
    figure.colorbar(drawn, label="shear strain εq (%)", shrink=0.8)
    save(figure, path)


def _draw(run: Run) -> None:
    domain = run.analysis.domain
    with failing_together(run.comm):
        if run.comm.rank == 0 and run.history:
            _plot_history(run.case, run.history, run.folder / "history.png")
            if domain.global_cell_count <= MAX_DRAWN_CELLS:
                frame = run.files.frame_path(len(run.files.times) - 1)
                _plot_shear_strain(
                    frame, domain.dim, domain.low[1], run.folder / "shear_strain.png"
                )


def solve(case: Case, folder: Path, comm: Any, report: Report, fresh: bool = False) -> str:
    """Solve or resume a case, and return a summary."""
    run = Run(case, folder, comm, report)
    try:
        run.solve(fresh)
    except ConvergenceError:
        _draw(run)
        raise
    _draw(run)
    last = run.history[-1]
    lines = [
        f"Solved {run.analysis.unknowns.global_count:,} unknowns in {last['step']} steps. The "
        f"largest unbalance was {max(row['unbalance'] for row in run.history):.2g}."
    ]
    if case.stages[-1].until_collapse:
        lines.append(
            f"The ground collapsed after {last['progress']:.2%} of the stage '{last['stage']}'."
            if run.collapsed
            else "The ground carried the whole of the last stage, and did not collapse."
        )
    lines += [f"  {name} = {last[name]:.5g} at the end" for name in case.monitors]
    if "range" in run.analysis.points.fields():
        lines.append(f"{run.share_outside():.2%} of the mesh went outside the training data.")
    if water := run.system.water:
        nodes = water.nodes.sums(np.count_nonzero(water.settled.vapour))[0]
        lines += [f"The water has cavitated at {nodes:.0f} nodes."] if nodes else []
    lines.append(f"The results are in {folder}: history.csv, plots, and fields.pvd for ParaView.")
    return "\n".join(lines)
