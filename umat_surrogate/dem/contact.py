"""The grains' contact law as settings: smooth spheres by default, and quartz sand by name."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveFloat

from umat_surrogate.core.settings import Settings
from umat_surrogate.dem.kernel import Roughness
from umat_surrogate.mechanics.density import VoidRatioLimits

ROUGH_KEYS = {*Roughness._fields, "ageing"}


class Contact(Settings):
    """The grains' contact law, and how they are driven. Only the grading's shape matters.

    δ is the overlap, δmax the deepest since the grains met, and R = r₁r₂/(r₁ + r₂).
    """

    shear_modulus: PositiveFloat = 28e6  # kPa
    poisson_ratio: float = Field(0.25, gt=-1, lt=0.5)
    friction: float = Field(0.3, ge=0)
    damping: float = Field(0.12, gt=0, lt=1)
    inertial_number: float = Field(1e-3, gt=0, le=1e-2)
    # In mean diameters. Under a smaller overlap the force grows as δ², like a cone's.
    asperity_height: float = Field(0.0, ge=0, le=0.1)
    yielding: float = Field(0.0, ge=0, le=0.9)  # the share of δmax that is permanent
    shear_flow: float = Field(0.0, ge=0, le=20)  # shear and moment fall as δmax to this power
    ageing: float = Field(0.0, ge=0, le=0.2)  # the growth of δmax after consolidation, as a share
    rolling_stiffness: float = Field(0.0, ge=0, le=2)  # the moment per radian, over kt·R²
    rolling_friction: float = Field(0.0, ge=0, le=2)  # the largest moment, over R·Fn

    @property
    def hertz_modulus(self) -> float:
        """E*, in kn = 2·E*·a, where a is the contact's radius."""
        return self.shear_modulus / (1 - self.poisson_ratio)

    @property
    def kernel_law(self) -> tuple[float, float, float]:
        mindlin = 4 * self.shear_modulus / (2 - self.poisson_ratio)  # kt = mindlin·a
        return 4 / 3 * self.hertz_modulus, mindlin, self.friction

    @property
    def roughness(self) -> Roughness | None:
        """None for smooth spheres, whose kernel is compiled without any of it."""
        constants = Roughness(*(float(getattr(self, key)) for key in Roughness._fields))
        return constants if any(constants) else None

    def recorded(self) -> dict[str, float]:
        """As data files and models hold it. Smooth spheres leave out what is switched off."""
        return self.model_dump(exclude=None if self.roughness else ROUGH_KEYS)

    def typical_stiffness(self, mean_stress: float) -> float:
        """kn of two grains of unit diameter that carry the force p·d²."""
        sphere = (1.5 * self.hertz_modulus**2 * mean_stress) ** (1 / 3)
        if not self.asperity_height:
            return sphere
        cone = math.sqrt(8 / 3 * self.hertz_modulus * mean_stress / self.asperity_height**0.5)
        return (sphere**-4 + cone**-4) ** -0.25

    def while_compacting(self, friction: float) -> "Contact":
        """Slippery grains pack densely, if they also roll freely."""
        rolling = self.rolling_friction * min(friction / (self.friction or 1), 1) ** 2
        return self.model_copy(update={"friction": friction, "rolling_friction": rolling})


# Chosen against Karlsruhe fine sand at equal relative density (docs/training.md).
QUARTZ = Contact(
    shear_modulus=10.5e6,
    poisson_ratio=0.1,
    friction=0.44,
    asperity_height=1e-3,
    yielding=0.74,
    shear_flow=16.0,
    ageing=0.05,
    rolling_stiffness=0.125,
    rolling_friction=1.2,
)
NAMED = {"spheres": Contact(), "quartz": QUARTZ}
# Cu, e_min and e_max. The spheres' are those of compaction with no friction and with all of it, at
# 100 kPa. The quartz's are those at which it follows Karlsruhe fine sand, and vary with Cu as its
# packings do.
LIMITS = {
    "spheres": [
        (1.17, 0.572, 0.722),
        (1.54, 0.522, 0.661),
        (2, 0.467, 0.596),
        (2.55, 0.409, 0.528),
    ],
    "quartz": [(1.17, 0.568, 0.853), (1.54, 0.524, 0.807), (2, 0.469, 0.749), (2.55, 0.406, 0.684)],
}


def known_limits(dem: dict[str, Any] | None) -> list[VoidRatioLimits]:
    """e_min and e_max, if dem["contact"] is one of the named ones."""
    return [
        VoidRatioLimits(uniformity=uniformity, e_min=e_min, e_max=e_max)
        for name, contact in NAMED.items()
        if dem and dem["contact"] == contact.recorded()
        for uniformity, e_min, e_max in LIMITS[name]
    ]


def _by_name(contact: Any) -> Any:
    if isinstance(contact, str) and contact not in NAMED:
        raise ValueError(f"give a table of constants, or one of the names: {', '.join(NAMED)}")
    return NAMED[contact] if isinstance(contact, str) else contact


ContactChoice = Annotated[Contact, BeforeValidator(_by_name)]
