"""Which starting states a model refuses. It runs on NumPy, and is traced into exported C."""

from typing import Any

from umat_surrogate.materials.model_file import Model

# How far past the training data a point may start. Nearer than this, its range field tells.
LOOSENESS_MARGIN = 1.0  # about 0.04 of void ratio for the DEM's sand
UNIFORMITY_MARGIN = 1.1  # a factor
PRESSURE_MARGIN = 10.0  # a factor
SMALLEST_DETERMINANT = 0.15  # of σ/p, for a strengthened sand: principal stresses of about 10 to 1
FAULTS = ("tensile", "beyond the strength", "pressure", "uniformity", "void ratio")


def start_faults(model: Model, given: Any, xp: Any) -> list[Any]:
    """A mask for each of FAULTS. The rows of `given` are the stress, the void ratio and Cu."""
    scales, (lowest, highest) = model.scales, model.range.uniformity
    pressure, (void_ratio, uniformity) = -given[:3].sum(axis=0) / 3, given[6:]
    contact = xp.maximum(pressure, 0) + scales.tension
    (a, b, c), (d, e, f) = -(given[:3] + pressure) / contact, -given[3:6] / contact
    squared = a * a + b * b + c * c + 2 * (d * d + e * e + f * f)
    beyond = squared > scales.strength_bound**2
    if scales.strengthening is not None:
        third = a * b * c + 2 * d * e * f - a * f * f - b * e * e - c * d * d
        beyond = (squared > 4) | (1 - squared / 2 + third < SMALLEST_DETERMINANT)
    near = (uniformity >= lowest / UNIFORMITY_MARGIN) & (uniformity <= highest * UNIFORMITY_MARGIN)
    densest, loosest = model.void_ratios(xp.where(near, uniformity, lowest), LOOSENESS_MARGIN, xp)
    return [
        ~(pressure >= -1e-9),
        beyond,
        pressure > PRESSURE_MARGIN * model.range.pressure[1],
        ~near,
        ~((void_ratio >= densest) & (void_ratio <= loosest)),
    ]


def fault_messages(model: Model, name: str, uniformity: float) -> list[str]:
    """For each of FAULTS, with {} for the value at fault."""
    (low, high), (densest, loosest) = model.range.uniformity, model.void_ratios(uniformity)
    stress, outside = "The starting stress {} kPa", f"is far outside the range of {name}, which is"
    return [
        f"{stress} is tensile. Compression is negative",
        f"{stress} is tensile in one direction, or beyond any strength that {name} can have",
        f"{stress} {outside} up to {model.range.pressure[1]:.0f} kPa",
        f"The uniformity Cu = {{}} {outside} {low:.2f} to {high:.2f}",
        f"The void ratio {{}} {outside} {densest:.2f} to {loosest:.2f} at Cu = {uniformity:.2f}",
    ]
