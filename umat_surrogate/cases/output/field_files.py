"""Fields for ParaView: one VTU piece per rank and frame, listed in fields.pvd."""

from pathlib import Path
from xml.etree import ElementTree

import basix
import meshio
import numpy as np
from dolfinx import cpp
from jaxtyping import Bool

from umat_surrogate.cases.analysis import Analysis
from umat_surrogate.cases.output.folder import Folder
from umat_surrogate.core.files import atomic_path, write_text
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.fem import forms
from umat_surrogate.mechanics.tensors import deviator_stress, pressure, shear_strain

_MESHIO_CELLS = {"quadrilateral": "quad", "tetrahedron": "tetra"}
_VTK_TENSOR_ORDER = [0, 1, 2, 3, 5, 4]  # xx, yy, zz, xy, yz, xz


def _write_xml(path: Path, kind: str, children: list[ElementTree.Element]) -> None:
    root = ElementTree.Element("VTKFile", type=kind, version="0.1")
    ElementTree.SubElement(root, kind).extend(children)
    ElementTree.indent(root)
    write_text(path, ElementTree.tostring(root, encoding="unicode", xml_declaration=True))


def _declaration(tag: str, arrays: dict[str, np.ndarray]) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    for name, values in arrays.items():
        components = str(values.shape[1] if values.ndim > 1 else 1)
        kind = values.dtype.name.title()
        ElementTree.SubElement(
            element, "PDataArray", type=kind, Name=name, NumberOfComponents=components
        )
    return element


class FieldFiles:
    def __init__(self, folder: Folder, analysis: Analysis) -> None:
        self.folder, self.analysis, self.comm = folder, analysis, analysis.unknowns.comm
        self.times: list[float] = []  # stages done, with the start at 0
        corners = basix.geometry(analysis.points.mesh.basix_cell())
        self._at_corners = forms.expression(self.comm, analysis.unknowns.function, corners)
        self._corner_order = np.argsort(
            cpp.io.perm_vtk(analysis.points.mesh.topology.cell_type, len(corners))
        )

    def frame_path(self, number: int) -> Path:
        return self.folder.path / "fields" / f"{number:04d}.pvtu"

    def _cell_fields(self, present: Bool[np.ndarray, " cells"]) -> dict[str, np.ndarray]:
        points = self.analysis.points
        fields = points.fields()
        fields["p"], fields["q"] = pressure(fields["stress"]), deviator_stress(fields["stress"])
        fields["shear_strain"] = shear_strain(points.total_strain)
        volumes = points.volumes.reshape(-1, points.per_cell)[present]
        shares, means = volumes / volumes.sum(axis=1, keepdims=True), {}
        for name, values in sorted(fields.items()):
            cells = values.reshape(-1, points.per_cell, *values.shape[1:])[present]
            # One point outside the training data is enough to flag its cell.
            mean = (
                cells.max(axis=1)
                if name in ("range", "inherited")
                else np.einsum("cp,cp...->c...", shares, cells)
            )
            means[name] = (mean[:, _VTK_TENSOR_ORDER] if mean.ndim > 1 else mean).astype(np.float32)
        if self.analysis.water:
            means |= {
                k: v[present].astype(np.float32)
                for k, v in self.analysis.water.cell_fields().items()
            }
        return means

    def write(self, time: float, present: Bool[np.ndarray, " cells"]) -> None:
        points, mesh = self.analysis.points, self.analysis.points.mesh
        self.analysis.unknowns.as_function(self.analysis.system.displacement)
        at_corners = self._at_corners.eval(mesh, points.cells)[present]
        corners = mesh.geometry.dofmaps[0][points.cells[present], : len(self._corner_order)]
        nodes, cells = np.unique(corners, return_inverse=True)
        displacement = np.zeros((len(nodes), 3), dtype=np.float32)
        displacement[cells, : mesh.geometry.dim] = at_corners
        fields, name = self._cell_fields(present), mesh.topology.cell_name()

        frame = self.frame_path(len(self.times))
        pieces = [f"{frame.stem}-{r}.vtu" for r in np.flatnonzero(self.comm.allgather(len(cells)))]
        self.folder.claim("fields.pvd", *(f"fields/{name}" for name in (frame.name, *pieces)))
        with failing_together(self.comm):
            if len(cells):
                piece = meshio.Mesh(
                    mesh.geometry.x[nodes],
                    [(_MESHIO_CELLS.get(name, name), cells[:, self._corner_order])],
                    {"displacement": displacement},
                    {key: [values] for key, values in fields.items()},
                )
                with atomic_path(frame.with_name(f"{frame.stem}-{self.comm.rank}.vtu")) as scratch:
                    meshio.vtu.write(scratch, piece)
        self.times.append(time)
        with failing_together(self.comm):
            if self.comm.rank == 0:
                _write_xml(frame, "PUnstructuredGrid", [
                    _declaration("PPoints", {"Points": mesh.geometry.x}),
                    _declaration("PPointData", {"displacement": displacement}),
                    _declaration("PCellData", fields),
                    *(ElementTree.Element("Piece", Source=piece_name) for piece_name in pieces),
                ])  # fmt: skip
                _write_xml(self.folder.path / "fields.pvd", "Collection", [
                    ElementTree.Element("DataSet", timestep=str(t), file=f"fields/{k:04d}.pvtu")
                    for k, t in enumerate(self.times)
                ])  # fmt: skip
