"""Users' meshes: Gmsh's formats and scripts, DOLFINx's XDMF, and meshes that must be refused."""

import json

import meshio
import numpy as np
import pytest
import ufl
from dolfinx import fem, io, mesh
from helpers import ROOT, as_case, read_columns, run, solve
from mpi4py import MPI

from umat_surrogate import InputError
from umat_surrogate.cases.domain import Domain
from umat_surrogate.core.launch import mpi_command

gmsh = pytest.importorskip("gmsh")
OCC = 'SetFactory("OpenCASCADE"); Mesh.MeshSizeMin = 1; Mesh.MeshSizeMax = 1;\n'
LAYERS = OCC + "Rectangle(1) = {0, 0, 0, 3, 1}; Rectangle(2) = {0, 1, 0, 3, 2};\n"
GROUND = """
Point(1) = {0, 0, 0, 1}; Point(2) = {3, 0, 0, 1}; Point(3) = {3, 2, 0, 1}; Point(4) = {1, 2, 0, 1};
Point(5) = {0, 2, 0, 1};
Line(1) = {1, 2}; Line(2) = {2, 3}; Line(3) = {3, 4}; Line(4) = {4, 5}; Line(5) = {5, 1};
Curve Loop(1) = {1:5}; Plane Surface(1) = {1};
Physical Surface("Sand (dense)") = {1}; Physical Surface("road") = {-1};
Physical Curve(7) = {-4}; Physical Curve(8) = {3, -4}; Physical Curve("road") = {3};
"""
ELASTIC = {"law": {"kind": "elastic", "young": 1e4, "poisson": 0.25}, "unit_weight": 0}


def case_of(path, dim=2, **changes):
    return {
        "hypothesis": "plane-strain" if dim == 2 else "3d",
        "mesh": {"file": str(path)},
        "supports": {"bottom": list("xyz"[:dim])},
        "materials": {"soil": ELASTIC},
        "start": {"materials": {"all": "soil"}, "method": "gravity"},
        "stages": [{"name": "wait", "steps": 1}],
    } | changes


def domain_of(path, dim=2, **changes):
    return Domain(as_case(case_of(path, dim, **changes)), MPI.COMM_SELF)


def script(tmp_path, text):
    (tmp_path / "a.geo").write_text(text, "utf-8")
    return tmp_path / "a.geo"


def meshed(tmp_path, text, dim=2):
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        gmsh.open(str(script(tmp_path, text)))
        gmsh.model.mesh.generate(dim)
        gmsh.write(str(tmp_path / "a.msh"))
    finally:
        gmsh.finalize()
    return tmp_path / "a.msh"


def written(tmp_path, x, kind, cells):
    meshio.write(tmp_path / "a.xdmf", meshio.Mesh(np.array(x, float), [(kind, cells)]))
    return tmp_path / "a.xdmf"


def length(domain, name):
    ends = mesh.entities_to_geometry(domain.mesh, 1, domain.boundaries[name])[:, :2]
    return np.linalg.norm(np.diff(domain.mesh.geometry.x[ends], axis=1), axis=2).sum()


def assert_is_the_ground(domain):
    assert [length(domain, name) for name in ("7", "8", "road")] == pytest.approx([1, 3, 2])
    assert domain.regions["Sand (dense)"].all() and domain.regions["road"].all()
    assert length(domain, "left") == pytest.approx(2)


@pytest.mark.parametrize(
    "options",
    [
        "Mesh.MshFileVersion = 4.2;",
        "Mesh.MshFileVersion = 4.2; Mesh.Binary = 1; Mesh.SaveAll = 1; Mesh.ElementOrder = 2;",
        "Mesh.MshFileVersion = 4.1; Mesh.SaveAll = 1;",
        "Mesh.MshFileVersion = 2.2;",
    ],
)
def test_groups_keep_members_that_they_share_or_that_have_signs(tmp_path, options):
    assert_is_the_ground(domain_of(meshed(tmp_path, GROUND + options)))


def test_an_old_file_with_no_geometric_entities_keeps_its_groups_apart(tmp_path):
    x = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    tags = {"gmsh:physical": [[3, 4], [1, 2]], "gmsh:geometrical": [[1, 1], [1, 1]]}
    cells = [("line", [[0, 1], [2, 3]]), ("triangle", [[0, 1, 2], [0, 2, 3]])]
    data = meshio.Mesh(x, cells, cell_data=tags, field_data={"clay": np.array([2, 2])})
    meshio.write(tmp_path / "a.msh", data, "gmsh22", binary=False)
    domain = domain_of(tmp_path / "a.msh")
    assert domain.regions["1"].sum() == 1 and (domain.regions["clay"] != domain.regions["1"]).all()
    assert length(domain, "3") == length(domain, "4") == 1


def test_a_script_is_meshed_and_a_load_on_a_shared_group_is_whole(tmp_path):
    (tmp_path / "shape.geo").write_text(GROUND)
    path = script(tmp_path, 'h = 1; Include "shape.geo"; Mesh 2; Save "out.msh";')
    assert_is_the_ground(domain_of(path))
    stages = [{"name": "load", "steps": 1, "pressures": {"8": 50}}]
    monitors = {"R": {"kind": "force", "boundary": "bottom", "direction": "+y"}}
    history, _ = solve(case_of(path, stages=stages, monitors=monitors), tmp_path)
    assert history["R"][-1] == pytest.approx(150) and not (tmp_path / "out.msh").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('SystemCall "touch {}/made";', "runs another program"),
        ('Include "other.geo";', "runs another program"),
        ('Printf("0") > "{}/kept";', "Unable to open"),
        ('Include "absent.geo";', "absent.geo"),
        ("Line(9) = 1, 2;", "line 8"),
        ("General.Verbosity = 0; Line(9) = 1, 2;", "line 8"),
        ("Exit;", "Exit"),
        ("Mesh.MeshSizeMax = 1e-4;", "over the limit"),
    ],
)
def test_a_script_runs_no_program_and_writes_no_file(tmp_path, line, message):
    (tmp_path / "kept").write_text("kept")
    (tmp_path / "other.geo").write_text(f'NonBlockingSystemCall "touch {tmp_path}/made";\n')
    with pytest.raises(InputError, match=message):
        domain_of(script(tmp_path, GROUND + line.format(tmp_path) + "\n"))
    assert (tmp_path / "kept").read_text() == "kept" and not (tmp_path / "made").exists()


def test_a_damaged_mesh_is_refused(tmp_path):
    whole = meshed(tmp_path, GROUND).read_text()
    for text in GROUND, whole[: len(whole) * 9 // 10]:
        (tmp_path / "a.msh").write_text(text)
        with pytest.raises(InputError, match="cannot be read as a mesh"):
            domain_of(tmp_path / "a.msh")


@pytest.mark.parametrize("dim", [2, 3])
def test_curved_cells_of_8_and_20_nodes_keep_their_shape(tmp_path, dim):
    ring = """
    Point(1) = {0, 0, 0}; Point(2) = {1, 0, 0}; Point(3) = {2, 0, 0}; Point(4) = {0, 2, 0};
    Point(5) = {0, 1, 0}; Line(1) = {2, 3}; Circle(2) = {3, 1, 4}; Line(3) = {4, 5};
    Circle(4) = {5, 1, 2}; Curve Loop(1) = {1:4}; Plane Surface(1) = {1};
    Transfinite Curve{1:4} = 4; Transfinite Surface{1}; Recombine Surface{1};
    Mesh.ElementOrder = 2; Mesh.SecondOrderIncomplete = 1;
    """
    ring += "Extrude{0, 0, 1}{Surface{1}; Layers{2}; Recombine;}\n" * (dim == 3)
    grid = domain_of(script(tmp_path, ring), dim).mesh
    radii = np.linalg.norm(grid.geometry.x[:, :2], axis=1)
    assert np.isclose(radii, 2).sum() == (7 if dim == 2 else 35)  # with the faces' new middles
    volume = fem.assemble_scalar(fem.form(1 * ufl.dx(grid)))
    assert volume == pytest.approx(3 * np.pi / 4, rel=3e-4)  # straight sides are 4.5 % short


@pytest.mark.parametrize("encoding", [io.XDMFFile.Encoding.HDF5, io.XDMFFile.Encoding.ASCII])
def test_the_tags_that_dolfinx_writes_are_names(tmp_path, encoding):
    grid = mesh.create_rectangle(
        MPI.COMM_SELF, [[0, 0], [3, 2]], [9, 2], mesh.CellType.quadrilateral
    )
    grid.topology.create_connectivity(1, 2)
    grid.topology.create_connectivity(2, 2)
    chosen = {
        "cells": (2, mesh.locate_entities(grid, 2, lambda x: x[1] < 1.01), 5),
        "facets": (1, mesh.locate_entities(grid, 1, lambda x: (x[1] > 1.99) & (x[0] < 0.7)), 5),
    }
    with io.XDMFFile(MPI.COMM_SELF, tmp_path / "a.xdmf", "w", encoding) as file:
        file.write_mesh(grid)
        for name, (dim, entities, value) in chosen.items():
            tags = mesh.meshtags(grid, dim, entities, np.full(len(entities), value, np.int32))
            tags.name = name
            file.write_meshtags(tags, grid.geometry)
    domain = domain_of(tmp_path / "a.xdmf")
    assert domain.regions["5"].sum() == 9 and domain.bounds(domain.regions["5"])[1][1] == 1
    assert length(domain, "5") == pytest.approx(2 / 3, rel=1e-12)


SQUARE = [[x, y] for y in range(3) for x in range(3)]
QUADS = [[0, 1, 4, 3], [1, 2, 5, 4], [3, 4, 7, 6], [4, 5, 8, 7]]
TRIANGLES = [t for a, b, c, d in QUADS for t in ([a, b, c], [a, c, d])]


def moved(point):
    return [*SQUARE[:4], point, *SQUARE[5:]]


@pytest.mark.parametrize(
    ("x", "kind", "cells", "message"),
    [
        (SQUARE, "quad", [*QUADS[:3], [4, 5, 7, 8]], r"at \(1.5, 1.5\) is tangled"),
        (moved([1.8, 1.8]), "quad", QUADS, r"at \(1.7, 1.7\) is tangled"),
        (moved([1, 0]), "triangle", TRIANGLES, r"at \(0.666667, 0\) is flat"),
        (moved([2.3, 1]), "triangle", TRIANGLES, "overlaps its neighbour"),
        (SQUARE, "triangle", [*TRIANGLES, [0, 1, 3]], "overlap"),
        (
            [*SQUARE, [0.6, 0.6], [0.8, 0.6], [0.8, 0.8], [0.6, 0.8]],
            "quad",
            [*QUADS, [9, 10, 11, 12]],
            r"overlap.* between \(0.6, 0.6\) and \(0.8, 0.8\)",
        ),
        (
            SQUARE,
            "quad",
            [[0, 2, 5, 3], *QUADS[2:]],
            r"share no nodes between \(0, 1\) and \(2, 1\)",
        ),
        ([*SQUARE, [1, 2]], "quad", [*QUADS[:3], [4, 5, 8, 9]], r"between \(1, 1\) and \(1, 2\)"),
        (SQUARE, "quad", [QUADS[0], QUADS[3]], r"between \(1, 1\) and \(2, 2\) has no support"),
        (SQUARE, "quad", [[0, 1, 4, 9]], "nodes that it does not have"),
    ],
)
def test_a_faulty_mesh_is_refused_with_the_place(tmp_path, x, kind, cells, message):
    with pytest.raises(InputError, match=message):
        domain_of(written(tmp_path, x, kind, cells))


@pytest.mark.parametrize(
    ("text", "dim", "message"),
    [
        (LAYERS, 2, r"touch but share no nodes between \(0, 1\) and \(3, 1\)"),
        (OCC + "Box(1) = {0, 0, 0, 3, 3, 1}; Box(2) = {1, 1, 1, 0.3, 0.3, 1};", 3, "touch but"),
        (OCC + "Box(1) = {0, 0, 0, 2, 2, 1}; Box(2) = {1, 1, 0.5, 2, 2, 1};", 3, "overlap"),
        (
            OCC + "Disk(1) = {2, 2, 0, 1}; Rectangle(2) = {0, 0, 0, 4, 4}; Mesh.ElementOrder = 2;"
            "BooleanDifference{Surface{2}; Delete;}{Surface{1}; Delete;} Disk(3) = {2, 2, 0, 1};",
            2,
            "share no nodes",
        ),
    ],
)
def test_parts_that_gmsh_did_not_join_are_refused_until_it_does(tmp_path, text, dim, message):
    with pytest.raises(InputError, match=message):
        domain_of(script(tmp_path, text + "\n"), dim)
    assert domain_of(script(tmp_path, text + "Coherence;\n"), dim).cell_count > 10


@pytest.mark.parametrize("cell", ["triangle", "quadrilateral", "tetrahedron", "hexahedron"])
def test_sound_meshes_pass_however_they_are_distorted_and_numbered(tmp_path, cell):
    rng, shape = np.random.default_rng(0), mesh.to_type(cell)
    dim = 2 if cell in ("triangle", "quadrilateral") else 3
    create = mesh.create_unit_square if dim == 2 else mesh.create_unit_cube
    for thickness in 1, 1e-3:
        grid = create(MPI.COMM_SELF, *[4] * dim, shape)
        x = grid.geometry.x[:, :dim]
        x += rng.uniform(-0.04, 0.04, x.shape) * (x[:, -1:] > 0)
        x[:] = x * [-1, *[1] * (dim - 2), thickness] + [5e5, 4e6, 10][:dim]  # map coordinates
        with io.XDMFFile(MPI.COMM_SELF, tmp_path / "a.xdmf", "w") as file:
            file.write_mesh(grid)
        assert domain_of(tmp_path / "a.xdmf", dim).cell_count == len(grid.geometry.dofmaps[0])


def test_a_boundary_that_could_carry_nothing_is_refused_when_it_is_used(tmp_path):
    text = (
        LAYERS
        + """Coherence; Point(20) = {0.5, 3, 0}; Point(21) = {1.2, 3, 0};
    Line(20) = {20, 21}; Physical Curve("strip") = {20}; Physical Surface(1) = {1, 2};
    Physical Curve("seam") = Curve In BoundingBox{-1, 0.9, -1, 4, 1.1, 1};
    """
    )
    path = meshed(tmp_path, text)
    assert length(domain_of(path), "seam") == pytest.approx(3)
    for name, message in ("strip", "not on the sides of the cells at"), ("seam", "inside the mesh"):
        with pytest.raises(InputError, match=message):
            domain_of(path, stages=[{"name": "load", "pressures": {name: 10}}])


BOX = {axis: [[0, 1], [2, 1]] for axis in "xyz"}
ROLLERS = {"left": ["x"], "right": ["x"]}


@pytest.mark.parametrize(
    ("supports", "is_sideways"),
    [
        (ROLLERS | {"front": ["y"], "bottom": ["z"], "top": ["z"]}, True),
        ({"front": ["x", "y", "z"]}, True),
        ({"front": ["x", "y", "z"], "left": ["x"], "bottom": ["z"]}, True),
        ({"left": ["x", "y", "z"], "bottom": ["z"], "top": ["z"]}, True),
        (ROLLERS | {"front": ["y"], "back": ["y"], "bottom": ["x", "y", "z"]}, False),
        ({"left": ["x"], "front": ["y"], "bottom": ["z"]}, False),  # a quarter of a specimen
        ({"left": ["x", "y", "z"]}, False),  # a cantilever
    ],
)
def test_a_weight_that_acts_sideways_is_refused(supports, is_sideways):
    case = {"supports": supports, "materials": {"soil": ELASTIC | {"unit_weight": 18}}}
    assert domain_of("", 3, mesh=BOX, supports=supports).up == 2
    assert domain_of("", 3, mesh=BOX | {"up": "z"}, **case).up == 2
    if is_sideways:
        with pytest.raises(InputError, match=r"sideways.*mesh\.up"):
            domain_of("", 3, mesh=BOX, **case)
    else:
        assert domain_of("", 3, mesh=BOX, **case).up == 2


ON_THREE_RANKS = """
import json, sys, pathlib, umat_surrogate.core.launch
sys.path.insert(0, sys.argv[1])
from helpers import as_case
from mpi4py import MPI
from umat_surrogate import InputError
from umat_surrogate.cases.run import Run
for number, case in enumerate(json.loads(sys.argv[3])):
    try:
        folder = pathlib.Path(sys.argv[2], str(number))
        Run(as_case(case), folder, MPI.COMM_WORLD, lambda *_: None).solve(fresh=True)
    except InputError as error:
        print(error, flush=True)
"""


def test_more_ranks_than_cells_give_the_same_answer_and_the_same_refusal(tmp_path):
    load = {
        "supports": ROLLERS | {"bottom": ["y"]},
        "stages": [{"name": "load", "steps": 1, "pressures": {"top": 60}}],
        "monitors": {"s": {"kind": "displacement", "at": [0, 2], "direction": "-y"}},
    }
    one_cell = {"x": [[0, 2], [2, 2]], "y": [[0, 2], [2, 2]], "cell": "quadrilateral"}
    cases = [
        case_of("", mesh=one_cell, **load),
        case_of(written(tmp_path, SQUARE, "quad", [[0, 1, 7, 6], [1, 2, 8, 7]]), **load),
        case_of(script(tmp_path, LAYERS), **load),
    ]
    line, environment = mpi_command(3, "-c", ON_THREE_RANKS)
    result = run([*line, ROOT / "tests", tmp_path, json.dumps(cases)], env=environment)
    assert result.returncode == 0 and result.stdout.count("share no nodes") == 3, result.stderr
    for number in "01":
        settlement = read_columns(tmp_path / number / "history.csv")["s"][-1]
        assert settlement == pytest.approx(60 * 2 / 12000)
