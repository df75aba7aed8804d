"""The gradings of an AGS4 file, from its GRAT group."""

import logging
import re
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.settings import undecodable
from umat_surrogate.data.tables import MAX_SPREADSHEET_BYTES, check_file
from umat_surrogate.permeability.sieve_curve import MILLIMETRES, Curves

Key = tuple[str, ...]


def _group_text(path: Path) -> str:
    """Only that group is read, since real files have faults in others."""
    data = path.read_bytes()
    groups = re.split(rb'"GROUP" *, *', data)
    wanted = b"".join(b'"GROUP",' + lines for lines in groups if lines.startswith(b'"GRAT"'))
    try:
        return (wanted or data).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(("in its GRAT group, " if wanted else "") + undecodable(error)) from None


def _joined(parts: dict[Key, pd.DataFrame]) -> dict[Key, pd.DataFrame]:
    """The parts of one sample, with each sedimentation test joined to the sieving that it ends.

    Laboratories often give those rows another specimen reference, or leave its depth out.
    """
    for key in sorted(parts, key=lambda key: -parts[key]["size"].max()):
        fine = parts[key]
        # The first reading may be a little coarser than the last sieve.
        likeness = {
            other: sum(a == b for a, b in zip(key, other, strict=True))
            for other, coarse in parts.items()
            if coarse["size"].min() > max(0.6 * fine["size"].max(), fine["size"].min())
            and (fine["size"].max() <= 0.15 or fine["passing"].max() < 90)
        }
        best = [other for other, count in likeness.items() if count == max(likeness.values())]
        if len(best) == 1:
            parts[best[0]] = pd.concat([parts[best[0]], parts.pop(key)])
    return parts


def read_gradings(path: Path) -> Curves:
    from python_ags4 import AGS4

    check_file(path, MAX_SPREADSHEET_BYTES)
    text = _group_text(path)
    logging.getLogger("python_ags4").setLevel(logging.CRITICAL)
    try:
        group = AGS4.AGS4_to_dataframe(StringIO(text, newline=None))[0]["GRAT"]
        rows = group[(group.HEADING == "DATA") & (group.GRAT_SIZE != "") & (group.GRAT_PERP != "")]
        unit = MILLIMETRES[group[group.HEADING == "UNIT"].GRAT_SIZE.item().lower()]
        keys = [key for key in group.columns if key.startswith(("LOCA_", "SAMP_", "SPEC_"))]
        rows = rows.assign(
            size=unit * rows.GRAT_SIZE.to_numpy(float),
            passing=rows.GRAT_PERP.to_numpy(float),
            depth=pd.to_numeric(rows.get("SAMP_TOP", np.nan), errors="coerce"),
        )
        samples = rows.groupby(["LOCA_ID", "depth"], sort=False, dropna=False)
    except Exception as error:  # the reader raises whatever a damaged file provokes
        raise InputError(f"it has no GRAT group of gradings that can be read ({error}).") from None
    curves: Curves = {}
    for _, sample in samples:
        for key, part in _joined(dict(iter(sample.groupby(keys, sort=False)))).items():
            name = " ".join(filter(None, key))
            name = "|".join(key) if name in curves else name
            curves[name] = part["size"].to_numpy(), part["passing"].to_numpy()
    return curves
