"""Other people's models, which you build or download yourself and name by path."""

from umat_surrogate.materials.foreign import Umat

KARLSRUHE = [33.1, 1e-3, 4e6, 0.27, 0.677, 1.054, 1.212, 0.14, 2.5, 2.2, 1.1, 1e-4, 0.1, 5.5, 0]


def hypoplastic(library, void_ratio=0.8):
    """Tamagnini and Mašín's UMAT for Karlsruhe sand. Its last property is 10 + e0."""
    properties = [*KARLSRUHE, 10 + void_ratio]
    return Umat(library=library.resolve(), units="kPa", properties=properties, state_variables=14)


def external_operator_demo(path, last_line):
    """The Mohr–Coulomb demo of dolfinx-external-operator up to a line, with no plotting."""
    source = path.read_text("utf-8")
    source = source[: source.index("\n", source.index(last_line))]
    prelude = (
        "import sys, unittest.mock\n"
        "sys.modules['mpltools'] = sys.modules['gmsh'] = unittest.mock.MagicMock()\n"
        f"sys.path.insert(0, {str(path.resolve().parent)!r})\n"
    )
    return prelude + source
