"""What the columns of a soil test are called."""

import re
from typing import Literal, get_args

from umat_surrogate.data.headings import parse_heading
from umat_surrogate.mechanics.tensors import COMPONENTS

Quantity = Literal[
    "axial_strain", "radial_strain", "volumetric_strain", "void_ratio", "initial_void_ratio",
    "q", "p", "effective_p", "axial_stress", "radial_stress", "effective_axial_stress",
    "effective_radial_stress", "stress_ratio", "pore_pressure", "excess_pore_pressure",
    "back_pressure", "stage", "test", "kind", "coordination", "axial_fabric", "anisotropy",
    "height", "outer_radius", "inner_radius", "outer_pressure", "inner_pressure",
    "stress_11", "stress_22", "stress_33", "stress_12", "stress_13", "stress_23",
    "strain_11", "strain_22", "strain_33", "strain_12", "strain_13", "strain_23",
    "length_1", "length_2", "length_3",
]  # fmt: skip
LABELS = ("stage", "test", "kind")  # these may hold words

_STRAIN, _STRESS = "(e|eps|epsilon|strain|deform)", "(s|sig|sigma|stress)"
_AXIAL, _RADIAL = "(1|a|ax|axial|vertical|z)", "(3|r|h|rad|radial|lateral|horizontal)"
_AXIAL_STRESS = f"{_STRESS}({_AXIAL}|v)|(axial|vertical)stress"
_RADIAL_STRESS = (
    f"{_STRESS}({_RADIAL}|c)|(radial|lateral|horizontal|cell|confining)(stress|pressure)"
)
_MEAN = "p|cambridgep|mean(stress|pressure)"
_NAMES = {
    "axial_strain": f"{_STRAIN}{_AXIAL}|(axial|vertical)strain",
    "radial_strain": f"{_STRAIN}{_RADIAL}|(radial|lateral)strain",
    "volumetric_strain": f"{_STRAIN}(v|vol|volume|volumetric)|(vol|volume|volumetric)strain",
    "void_ratio": "e|voids?ratio|porenzahl|indicedevazios|indicedeivuoti",
    "initial_void_ratio": "e[0c]|initialvoidratio|consolidatedvoidratio"
    "|(e|voidratio)(initial|consolidated|afterconsolidation)",
    "q": f"q|{_STRESS}d|deviator(ic)?(stress)?",
    "p": _MEAN,
    "axial_stress": _AXIAL_STRESS,
    "radial_stress": _RADIAL_STRESS,
    "stress_ratio": "s33overs11|sigma1/sigma3|stressratio",
    "pore_pressure": "u|pp|pwp|pore(water)?pressure",
    "excess_pore_pressure": "(d|delta)u|excess(pwp|pore(water)?pressure)",
    "back_pressure": "backpressure",
    "stage": "stage(number|no)?",
    "test": "test(id|number|no|name)?",
    "kind": "kind|testtype",
    "coordination": "coordination(number)?",
    "axial_fabric": "fabric(zz|33)",
    "anisotropy": "(fabric)?anisotropy",
}
# With one index, z is the axial direction. It becomes a tensor's 33 once x and y are there too.
_ONE_INDEX = {"11": "|x", "22": "|y|2"}
for _component in COMPONENTS:
    _letters = _component.translate(str.maketrans("123", "xyz"))
    _indices = f"{_component}|{_component[::-1]}|{_letters}|{_letters[::-1]}"
    _indices = f"({_indices}{_ONE_INDEX.get(_component, '')})"
    _NAMES[f"stress_{_component}"] = f"({_STRESS}|tau){_indices}"
    _NAMES[f"strain_{_component}"] = f"({_STRAIN}|gamma){_indices}"
for _number, _letter in enumerate("xyz", 1):
    _NAMES[f"length_{_number}"] = f"(box|cell|(box|cell)?(l|len|length|size))({_letter}|{_number})"
assert set(_NAMES) <= set(get_args(Quantity))
# A name may be followed by its symbol, as in "Pore pressure u".
_PATTERNS = [
    (quantity, re.compile(f"({pattern}){{{count}}}"))
    for count in (1, 2)
    for quantity, pattern in _NAMES.items()
]


def as_marked(quantity: str, heading: str) -> str:
    """The effective form of a stress, if its heading has a prime or says so."""
    effective = f"effective_{quantity}"
    is_marked = "effective" in parse_heading(heading).marks
    return effective if is_marked and effective in get_args(Quantity) else quantity


def recognise(heading: str) -> str | None:
    name = parse_heading(heading).name.rstrip("'")
    found = next((quantity for quantity, pattern in _PATTERNS if pattern.fullmatch(name)), None)
    return found and as_marked(found, heading)


def kind_of(quantity: str) -> Literal["strain", "stress", "other"]:
    if "strain" in quantity:
        return "strain"
    is_stress = re.search("stress(?!_ratio)|pressure|^(q|p|effective_p)$", quantity)
    return "stress" if is_stress else "other"
