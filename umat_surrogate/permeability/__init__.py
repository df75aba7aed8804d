"""The permeability of sands and gravels, from their gradings (docs/permeability.md)."""

from umat_surrogate.permeability.model import Estimate, estimate, predict
from umat_surrogate.permeability.sieve_curve import NegativeExponential, SieveCurve

__all__ = ["Estimate", "NegativeExponential", "SieveCurve", "estimate", "predict"]
