"""A column's heading, taken apart into its name, its unit and what else it says."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from umat_surrogate.core.errors import InputError

STRESS_UNITS = {
    "pa": 1e-3, "n/m2": 1e-3, "kpa": 1.0, "kn/m2": 1.0, "mpa": 1e3, "n/mm2": 1e3, "mn/m2": 1e3,
    "gpa": 1e6, "bar": 100.0, "psi": 6.894757, "psf": 0.04788026, "kgf/cm2": 98.0665,
    "kg/cm2": 98.0665, "ksf": 47.88026, "tsf": 95.76052,
}  # fmt: skip
STRAIN_UNITS = {
    "%": 0.01, "percent": 0.01, "pct": 0.01, "-": 1.0, "fraction": 1.0, "mm/mm": 1.0, "m/m": 1.0,
    "in/in": 1.0, "‰": 1e-3, "mm/m": 1e-3, "microstrain": 1e-6,
}  # fmt: skip
_KNOWN_UNITS = {*STRESS_UNITS, *STRAIN_UNITS, "mm", "um", "μm", "m/s", "cm/s"}
_PUNCTUATION = str.maketrans("′’´`−–", "''''--")
_GREEK = str.maketrans({"ε": "eps", "σ": "sigma", "τ": "tau", "γ": "gamma", "δ": "delta"})
_BRACKETS = r"[\[({](.*?)[\])}]"
# After a name with no brackets, as in `q_kPa`, `q / MPa` or `strain in %`.
_SUFFIX = re.compile(
    r"[\s,/]+(?:in\s+)?([kmg]?pa|kn/m2|bar|ps[if]|[kt]sf|pct|percent|fraction|mm|[uμ]m)$|\s*(%)$"
)
_MARKS = {
    "effective": r"'|effective|\beff\b",
    "total": r"\btotal\b",
    "logarithmic": r"\b(true|natural|hencky|logarithmic)\b",
    "nominal": r"\b(nominal|engineering)\b",
}
_SHRINKS, _GROWS = r"comp\w*|contract\w*|shorten\w*", r"dilat\w*|expan\w*|(?:ex)?tens\w*|swell\w*"
_SIGN = r"positive|negative|pos\b|neg\b|[-+]ve|[<>] ?0|\+|-(?=\W*$|\s*[=:\])])"
_CONVENTIONS = (
    rf"\b(?P<way>{_SHRINKS}|{_GROWS})[\s:=]*(?:is\s+)?(?P<sign>{_SIGN})",
    rf"(?P<sign>{_SIGN})[\s:=]*(?:(?:in|for|is)\s+)?(?P<way>{_SHRINKS}|{_GROWS})",
)
# Any other short word in brackets is taken for a unit, and so is never passed over.
_SHORT_REMARKS = re.compile(
    r"avg|ave|mean|corr|calc|meas|raw|net|max|min|top|mid|base|ext|int|inf|sup|lvdt|ram|cell|wet|dry"
)
_UNIT_LIKE = re.compile(r".{1,4}|.*([\d/%‰]|pascal|newton|(micro|milli)|mille).*")


@dataclass(frozen=True)
class Heading:
    text: str
    name: str  # lower case with no spaces, and with a prime at its end if it is effective
    units: tuple[str, ...]  # whatever looks like one
    marks: frozenset[str]  # keys of _MARKS
    compression: int | None  # its sign, where the heading gives it

    def unit(self, known: Collection[str]) -> str | None:
        """The one unit that it names. A unit that is not among `known` is refused."""
        found = [unit for unit in self.units if unit in known]
        # A symbol may stand in brackets too, as in `Deviator stress (q) [kPa]`.
        factors = [unit for unit in self.units if re.search(r"10|\de-?\d|^[x×*]\d", unit)]
        if len(found) > 1:
            raise InputError(f"the column '{self.text}' names two units.")
        if factors or (self.units and not found):
            raise InputError(
                f"the column '{self.text}' has no known unit: '{(factors or self.units)[-1]}' is "
                f"none of {', '.join(known)}."
            )
        return found[0] if found else None


def _compression_sign(text: str) -> tuple[int | None, str]:
    """From words such as "dilation positive". Also returns the text without them."""
    for pattern in _CONVENTIONS:
        if found := re.search(pattern, text):
            is_positive, shrinks = found["sign"][0] in "p+>", re.fullmatch(_SHRINKS, found["way"])
            return (1 if is_positive == bool(shrinks) else -1), text.replace(found[0], " ")
    return None, text


def _unit_in(note: str) -> str | None:
    """In what one pair of brackets holds, such as "kPa", "in %" or "MPa area corrected"."""
    note = note.replace("^", "").replace("μeps", "microstrain").strip().removeprefix("in ")
    words, joined = note.split(), note.replace(" ", "")
    if joined in _KNOWN_UNITS:
        return joined
    known = [word for word in words if word in _KNOWN_UNITS and word != "-"]
    if len(known) == 1 and all(w.rstrip(".").isalpha() for w in words if w not in known):
        return known[0]
    is_remark = _SHORT_REMARKS.fullmatch(joined.rstrip(".")) or not _UNIT_LIKE.fullmatch(joined)
    return None if is_remark else joined


@lru_cache(maxsize=4096)
def parse_heading(heading: str) -> Heading:
    text = unicodedata.normalize("NFKD", heading[:300].translate(_PUNCTUATION)).lower()
    compression, text = _compression_sign(
        " ".join(text.translate(_GREEK).split()).replace("_", " ")
    )
    marks = frozenset(mark for mark, pattern in _MARKS.items() if re.search(pattern, text))
    text = re.sub("|".join(_MARKS.values()), "", text)
    notes = [part for note in re.findall(_BRACKETS, text) for part in re.split("[,;]", note)]
    text = re.sub(_BRACKETS, "", text).strip(" ,")
    if suffix := _SUFFIX.search(text):
        notes, text = [suffix[1] or suffix[2], *notes], text[: suffix.start()]
    units = (re.sub("^(pct|percent)$", "%", unit) for unit in map(_unit_in, notes) if unit)
    name = re.sub(r"[^a-z0-9/]", "", text) + "'" * ("effective" in marks)
    return Heading(heading, name, tuple(dict.fromkeys(units)), marks, compression)


def is_unit(cell: str) -> bool:
    """Whether a cell under a heading gives its unit."""
    plain = unicodedata.normalize("NFKD", cell.translate(_PUNCTUATION)).lower().replace("^", "")
    return bool(re.fullmatch(_BRACKETS + "|[cm]?m[23]?|k?n|k?g|s|sec|min|h", plain)) or (
        plain in _KNOWN_UNITS
    )
