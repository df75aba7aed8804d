"""Checkpoints of earlier format versions, as the newest one would have them (docs/formats.md)."""

from typing import Any

import numpy as np

from umat_surrogate.cases import loads
from umat_surrogate.cases.analysis import Analysis
from umat_surrogate.fem.terms.term import CellArrays


def from_version_1(summary: dict[str, Any], arrays: CellArrays, analysis: Analysis) -> None:
    """Fill in what version 1 lacks, in place."""
    site, unknowns = analysis.sites[summary["stage"]], analysis.unknowns
    summary["step_size"] = 1 / site.stage.steps
    arrays["moved"] = arrays["displacement"]
    arrays.setdefault("first_pore_forces", arrays["first_forces"])  # read only if consolidating

    # The props' forces held those of rigid boundaries too, which add up to nothing over each.
    mixed, springs = unknowns.from_cells(arrays["spring_forces"]), loads.springs(site, unknowns)
    forces = mixed * (springs > 0)
    for tie in loads.constraints(analysis.case, site, unknowns).modes != 0:
        total, stiffness = unknowns.sums(mixed[tie].sum(), springs[tie].sum())
        forces = np.where(tie, total * springs / (stiffness or 1), forces)
    arrays["spring_forces"] = unknowns.by_cell(forces)
