"""Model files of earlier versions, brought up to the present one as they are read."""

import hashlib
import json
from typing import Any

import numpy as np

from umat_surrogate.mechanics.density import density_limits
from umat_surrogate.mechanics.scales import radius_for

FORMER_FINGERPRINT = "fingerprint in version 1"  # in a migrated model's `about`
# Version 1 did not record its equations. These are they, with the elastic core that it lacked.
VERSION_1_EQUATIONS = {
    "base_rates": (1.0, 0.04, 0.4, 0.15, 1.0, 0.3, 0.1, 0.2, 0.04, 0.01, 0.05),
    "elastic_clock": (1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0),
    "rate_range": 15.0,
    "compliance_range": 3.0,
    "along": (0.75, 0.72),
    "ratio_pulls": (0.8, 0.3, 0.4),
    "tensor_pull": 0.5,
    "start_share": 2.0,
    "scalar_pressure_rate": 0.4,
    "gate_bias": 1.0,
    "pressure_input": (2.5, 2.2, 1.1),
    "looseness_bound": 2.5,
    "preload_gain": 1.0,
    "grading_gain": 2.5,
    "start_gains": (3.0, 6.0),
    "state_gains": (2.0, 6.0),
    "direction_gains": (2.0, 3.0),
    "gap_width": 0.65,
    "tension": 0.05,
    "core_range": 30.0,
}


def fingerprint(law: dict[str, Any], weights: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(law, default=np.ndarray.tolist, sort_keys=True).encode())
    for name, values in sorted(weights.items()):
        digest.update(name.encode() + values.astype("<f8").tobytes())
    return digest.hexdigest()


def from_version_1(
    law: dict[str, Any], about: dict[str, Any], weights: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """`law` and `about` as version 2 holds them, but for the core, which is fitted to the cell."""
    from umat_surrogate.dem.contact import known_limits

    # Files from before calibration existed lack these two, which their fingerprints included.
    scales, limits = {"strengthening": None} | law["scales"], {"measured": None} | law["range"]
    law = law | {"scales": scales, "range": limits}
    equations = VERSION_1_EQUATIONS | {"core_radius": radius_for(scales["elastic_strain"])}
    added: dict[str, Any] = {"scales": scales | {"equations": equations}, "density_limits": None}
    if rows := known_limits(about.get("dem")):
        added["density_limits"] = density_limits(rows, scales["uniformity"])
    return law | added, about | {FORMER_FINGERPRINT: fingerprint(law, weights)}
