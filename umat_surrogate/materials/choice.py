"""A material as a settings file names it: a trained model, or a table with a `kind`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from umat_surrogate.core.settings import Settings
from umat_surrogate.materials.classical import Elastic, MohrCoulomb
from umat_surrogate.materials.foreign import Umat
from umat_surrogate.materials.model_file import shipped_models
from umat_surrogate.materials.surrogate import Surrogate, load


class Trained(Settings):
    kind: Literal["trained"] = "trained"
    model: str

    def material(self) -> Surrogate:
        return load(self.model)


def _name_means_a_model(law: Any, info: ValidationInfo) -> Any:
    if not isinstance(law, str):
        return law
    folder = (info.context or {}).get("folder", Path())
    return {"kind": "trained", "model": law if law in shipped_models() else str(folder / law)}


LawChoice = Annotated[
    Trained | Elastic | MohrCoulomb | Umat,
    Field(discriminator="kind"),
    BeforeValidator(_name_means_a_model),
]
