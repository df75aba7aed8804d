"""A material as a settings file names it: a trained model, or a table with a `kind`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from umat_surrogate.core.settings import Settings
from umat_surrogate.materials.classical import Elastic, MohrCoulomb
from umat_surrogate.materials.foreign import Umat
from umat_surrogate.materials.model_file import shipped_models
from umat_surrogate.materials.surrogate import Surrogate, load


def _shipped_or_beside_the_file(model: str, info: ValidationInfo) -> str:
    folder = (info.context or {}).get("folder", Path())
    return model if model in shipped_models() else str(folder / Path(model).expanduser())


ModelSource = Annotated[str, AfterValidator(_shipped_or_beside_the_file)]


class Trained(Settings):
    kind: Literal["trained"] = "trained"
    model: ModelSource

    def material(self) -> Surrogate:
        return load(self.model)


def _name_means_a_model(law: Any) -> Any:
    return {"kind": "trained", "model": law} if isinstance(law, str) else law


LawChoice = Annotated[
    Trained | Elastic | MohrCoulomb | Umat,
    Field(discriminator="kind"),
    BeforeValidator(_name_means_a_model),
]
