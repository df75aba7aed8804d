"""Gmsh and XDMF files as nodes and blocks of elements, with the names of their groups."""

import importlib.util
import io
import signal
import subprocess
import sys
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import meshio
import numpy as np
from jaxtyping import Float, Int

from umat_surrogate.cases import gmsh_process
from umat_surrogate.core.errors import InputError

MAX_FILE_BYTES = 4 * 2**30


class Block(NamedTuple):
    kind: str  # meshio's name, such as "quad8"
    dim: int
    elements: Int[np.ndarray, "elements nodes_per_element"]
    names: list[str]  # of the groups that all of them are in


class MeshFile(NamedTuple):
    nodes: Float[np.ndarray, "nodes coordinates"]
    blocks: list[Block]  # an element may be in several
    node_order: Literal["gmsh", "vtk"]
    dim: int


def _why_gmsh_stopped(process: subprocess.CompletedProcess) -> str:
    causes = {
        0: "it ends Gmsh before the mesh is read. Remove its `Exit`",
        -signal.SIGSYS: "it runs another program, as `SystemCall` does, which is not allowed",
        -signal.SIGALRM: f"Gmsh took over {gmsh_process.MAX_SECONDS // 60} minutes",
        -signal.SIGKILL: "Gmsh was killed, as it is when memory runs out",
    }
    last_words = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return causes.get(process.returncode, f"Gmsh failed on it. {last_words}".strip(". "))


@contextmanager
def _with_last_line_ended(path: Path) -> Iterator[Path]:
    """Gmsh silently drops statements from a last line that has no line break."""
    if path.suffix.lower() != ".geo" or path.read_bytes().endswith(b"\n"):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for other in set(path.parent.iterdir()) - {path}:  # which the script may include
            Path(folder, other.name).symlink_to(other)
        Path(folder, path.name).write_bytes(path.read_bytes() + b"\n")
        yield Path(folder, path.name)


def _read_gmsh(path: Path, dim: int) -> MeshFile:
    if importlib.util.find_spec("gmsh") is None:
        raise ValueError("that needs Gmsh. Install it with `pip install gmsh`")
    with _with_last_line_ended(path.absolute()) as source:
        command = [sys.executable, "-P", gmsh_process.__file__, str(source), str(dim)]
        process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if process.returncode or not process.stdout:
        raise ValueError(_why_gmsh_stopped(process))
    arrays = np.load(io.BytesIO(process.stdout))
    if "error" in arrays:
        raise ValueError(str(arrays["error"]).replace(f"{source.parent}/", ""))
    blocks = []
    for index in range(arrays["blocks"]):
        kind = meshio.gmsh.gmsh_to_meshio_type[int(arrays[f"type {index}"])]
        cells = meshio.CellBlock(kind, arrays[f"cells {index}"])
        blocks.append(Block(kind, cells.dim, cells.data, arrays[f"names {index}"].tolist()))
    return MeshFile(arrays["nodes"], blocks, "gmsh", int(arrays["dim"]))


def _xdmf_grids(path: Path) -> list[tuple[str, meshio.Mesh]]:
    """meshio reads one grid at a time. DOLFINx writes the mesh, and one for each set of tags."""
    root = ElementTree.parse(path).getroot()
    for item in root.iterfind(".//DataItem[@Format='XML']"):
        item.set("Precision", "8")  # DOLFINx writes every digit, and does not say so
    for topology in root.iterfind(".//Topology[@TopologyType]"):  # meshio minds the letter case
        topology.set("TopologyType", topology.attrib["TopologyType"].capitalize())
    grids = root.findall("Domain/Grid[Topology]")
    if not grids:
        raise ValueError("it has no grid with cells")
    meshes: list[tuple[str, meshio.Mesh]] = []
    reader = meshio.xdmf.main.XdmfReader(path)
    read = reader.read_xdmf2 if root.get("Version", "").startswith("2") else reader.read_xdmf3
    for grid in grids:
        if grid.find("Geometry") is None:  # a set of tags, which includes the mesh's nodes
            grid[:] = [*grids[0].findall("Geometry"), *(e for e in grid if "}" not in e.tag)]
            for item in grid.iterfind("Attribute/DataItem[@Format='XML']"):
                item.attrib.setdefault("NumberType", "Int")
        elif meshes:
            raise ValueError("it holds several meshes")
        alone = ElementTree.Element("Xdmf")
        ElementTree.SubElement(alone, "Domain").append(grid)
        meshes.append((grid.get("Name", ""), read(alone)))
    return meshes


def _read_xdmf(path: Path, dim: int) -> MeshFile:
    """Whole-number cell data names a group by its value, and also as "grid:value"."""
    grids, blocks, tagged = _xdmf_grids(path), [], []
    for title, data in grids:
        names = {(int(d), int(tag)): name for name, (tag, d) in data.field_data.items()}
        keys = [k for k, v in data.cell_data.items() if v[0].dtype.kind in "iu" and ":" not in k]
        key = "gmsh:physical" if "gmsh:physical" in data.cell_data else next(iter(keys), None)
        for index, cells in enumerate(data.cells):
            blocks.append(Block(cells.type, cells.dim, cells.data, []))
            tags = data.cell_data[key][index].ravel() if key else np.zeros(0, int)
            for tag in np.unique(tags).tolist():
                name = names.get((cells.dim, tag), str(tag))
                tagged.append(
                    (title, Block(cells.type, cells.dim, cells.data[tags == tag], [name]))
                )
    # Two sets of tags may use one number for different things.
    uses = Counter((d, name) for _, d, name in {(t, b.dim, b.names[0]) for t, b in tagged})
    for title, block in tagged:
        if uses[block.dim, block.names[0]] > 1:
            block.names[0] = f"{title}:{block.names[0]}"
        blocks.append(block)
    return MeshFile(grids[0][1].points, blocks, "vtk", max(block.dim for block in blocks))


def read_mesh_file(path: Path, dim: int) -> MeshFile:
    readers = {".msh": _read_gmsh, ".geo": _read_gmsh, ".xdmf": _read_xdmf, ".xmf": _read_xdmf}
    if path.suffix.lower() not in readers:
        raise InputError(f"mesh.file: {path} must be a Gmsh .msh or .geo file, or an .xdmf file.")
    if not path.is_file():
        raise InputError(f"mesh.file: there is no file at {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"mesh.file: {path} is over the limit of {MAX_FILE_BYTES // 2**30} GB.")
    try:
        found = readers[path.suffix.lower()](path, dim)
    except Exception as error:  # the readers let through whatever a damaged file provokes
        raise InputError(f"mesh.file: {path} cannot be read as a mesh: {error}.") from None
    for block in found.blocks:
        block.names[:] = [unicodedata.normalize("NFC", name) for name in block.names]
    return found
