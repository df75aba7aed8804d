"""A run's pictures: its monitors, and the shear strain of its last frame."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import meshio
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import PowerNorm

from umat_surrogate.cases.output.recorder import Recorder
from umat_surrogate.cases.schema import Case
from umat_surrogate.core.figures import panels, save
from umat_surrogate.core.parallel import failing_together

MOST_COLUMNS = 3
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
    rows = -(-len(shown) // MOST_COLUMNS)
    figure, grid = panels(rows, -(-len(shown) // rows))
    axes = grid.ravel()
    for axis, name in zip(axes, shown, strict=False):
        axis.plot([row[along] for row in history], [row[name] for row in history], ".-", ms=3)
        axis.locator_params(axis="x", nbins=5)
        axis.set_xlabel(labels.get(along, along), parse_math=False)
        axis.set_ylabel(labels.get(name, name), parse_math=False)
    axes[len(shown) - 1].axhline(case.solver.tolerance, color="grey", linestyle="--")
    for spare in axes[len(shown) :]:
        spare.remove()
    save(figure, path)


def _faces(piece: meshio.Mesh, axes: list[int], front: float) -> tuple[np.ndarray, np.ndarray]:
    """Polygons to draw and their cells: all cells in 2D, and their faces on the front in 3D."""
    corners = piece.points[:, axes][piece.cells[0].data]
    if len(axes) == 2:
        return corners, np.arange(len(corners))
    on_front = np.isclose(corners[..., 1], front)
    sides = 4 if corners.shape[1] == 8 else 3
    cells = np.flatnonzero(on_front.sum(axis=1) == sides)
    faces = corners[cells][on_front[cells]].reshape(-1, sides, 3)[..., ::2]
    offsets = faces - faces.mean(axis=1, keepdims=True)
    order = np.argsort(np.arctan2(offsets[..., 1], offsets[..., 0]), axis=1)
    return np.take_along_axis(faces, order[..., None], axis=1), cells


def _plot_shear_strain(frame: Path, axes: list[int], front: float, path: Path) -> None:
    polygons, strains = [], []
    for source in ElementTree.parse(frame).iter("Piece"):
        piece = meshio.vtu.read(frame.with_name(source.attrib["Source"]))
        faces, cells = _faces(piece, axes, front)
        polygons += list(faces)
        strains += list(100 * piece.cell_data["shear_strain"][0][cells])
    if not polygons:
        return
    figure, ((axis,),) = panels(1, 1, 6.4, 4.6)
    scale = PowerNorm(0.5, 0, max(strains) or 1)
    drawn = PolyCollection(polygons, array=strains, cmap="magma_r", norm=scale, edgecolors="face")
    axis.add_collection(drawn)
    axis.set(aspect="equal", xlabel=f"{'xyz'[axes[0]]} (m)", ylabel=f"{'xyz'[axes[-1]]} (m)")
    axis.margins(0)
    figure.colorbar(drawn, label="shear strain εq (%)", shrink=0.8)
    save(figure, path)


def draw(recorder: Recorder) -> None:
    folder, frames, domain = recorder.folder, recorder.frames, recorder.analysis.domain
    folder.claim("history.png", "shear_strain.png")
    with failing_together(folder.comm):
        if folder.comm.rank == 0 and recorder.history:
            _plot_history(recorder.case, recorder.history, folder.path / "history.png")
            if domain.global_cell_count <= MAX_DRAWN_CELLS:
                frame, picture = frames.frame_path(len(frames.times) - 1), "shear_strain.png"
                axes = sorted(range(domain.dim), key=lambda axis: axis == domain.up)  # up is last
                _plot_shear_strain(frame, axes, domain.low[axes[1]], folder.path / picture)
