"""Which starting states a model refuses. It runs on NumPy, and is traced into exported C."""

from typing import Any

from umat_surrogate.materials.model_file import Model
from umat_surrogate.mechanics.scales import REFERENCE_PRESSURE

# How far past the training data a point may start. Nearer than this, its range field tells.
LOOSENESS_MARGIN = 1.0  # about 0.04 of void ratio for the DEM's sand
UNIFORMITY_MARGIN = 1.1  # a factor
PRESSURE_MARGIN = 2.0  # a factor
# In relative density, past e_max and past e_min. Pressure squeezes sand further than e_min.
LOOSE_MARGIN, DENSE_MARGIN, DENSE_MARGIN_PER_OVERLAP = 0.12, 0.08, 0.05
SMALLEST_DETERMINANT = 0.15  # of σ/p, which is principal stresses of about 10 to 1
FAULTS = ("tensile", "beyond the strength", "pressure", "uniformity", "void ratio")


def start_faults(model: Model, given: Any, xp: Any) -> list[Any]:
    """A mask for each of FAULTS. The rows of `given` are the stress, the void ratio and Cu."""
    scales, (lowest, highest) = model.scales, model.range.uniformity
    pressure, (void_ratio, uniformity) = -given[:3].sum(axis=0) / 3, given[6:]
    contact = xp.maximum(pressure, 0) + scales.tension
    (a, b, c), (d, e, f) = -(given[:3] + pressure) / contact, -given[3:6] / contact
    squared = a * a + b * b + c * c + 2 * (d * d + e * e + f * f)
    third = a * b * c + 2 * d * e * f - a * f * f - b * e * e - c * d * d
    bound = scales.strength_bound if scales.strengthening is None else 2
    beyond = (squared > bound**2) | (1 - squared / 2 + third < SMALLEST_DETERMINANT)
    near = (uniformity >= lowest / UNIFORMITY_MARGIN) & (uniformity <= highest * UNIFORMITY_MARGIN)
    grading = xp.where(near, uniformity, lowest)
    densest, loosest = model.void_ratios(grading, LOOSENESS_MARGIN, xp)
    if limits := model.void_ratio_limits(grading, xp):
        span, overlap = limits[1] - limits[0], (contact / REFERENCE_PRESSURE) ** (2 / 3)
        densest = limits[0] - span * (DENSE_MARGIN + DENSE_MARGIN_PER_OVERLAP * overlap)
        loosest = limits[1] + span * LOOSE_MARGIN
    return [
        ~(pressure >= -1e-9),
        beyond,
        pressure > PRESSURE_MARGIN * model.range.pressure[1],
        ~near,
        ~((void_ratio >= densest) & (void_ratio <= loosest)),
    ]


def fault_messages(model: Model, name: str, uniformity: float) -> list[str]:
    """For each of FAULTS, with {} for the value at fault."""
    low, high = model.range.uniformity
    densest, loosest = model.void_ratio_limits(uniformity) or model.void_ratios(uniformity)
    stress, outside = "The starting stress {} kPa", f"is far outside the range of {name}, which is"
    beyond = f"is beyond what {name} can have, which is" if model.density_limits else outside
    return [
        f"{stress} is tensile. Compression is negative",
        f"{stress} is tensile in one direction, or beyond any strength that {name} can have",
        f"{stress} {outside} up to {model.range.pressure[1]:.0f} kPa",
        f"The uniformity Cu = {{}} {outside} {low:.2f} to {high:.2f}",
        f"The void ratio {{}} {beyond} {densest:.2f} to {loosest:.2f} at Cu = {uniformity:.2f}",
    ]
