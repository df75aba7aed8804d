"""TOML settings files, checked whole before any work starts."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from umat_surrogate.core.errors import InputError

MAX_FILE_BYTES = 16 * 2**20


class Settings(BaseModel):
    """A table of a settings file. An unknown key is refused, with the keys that are allowed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = list(cls.model_fields)
        for key in table if isinstance(table, Mapping) else ():
            if key not in known:
                close = difflib.get_close_matches(key.lower(), known, n=1)
                hint = f" Did you mean '{close[0]}'?" if close else ""
                raise ValueError(f"unknown key '{key}'.{hint} The keys are: {', '.join(known)}")
        return table


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / path.expanduser()


RelativePath = Annotated[Path, AfterValidator(_beside_the_file)]
# Names become file names and CSV headers, so they cannot hold a path or start a formula.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w .-]*$", max_length=80)]
S = TypeVar("S", bound=Settings)


def parse_settings(kind: type[S], table: Mapping[str, Any], source: str, folder: Path) -> S:
    try:
        return kind.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = "".join(f"[{k + 1}]" if isinstance(k, int) else f".{k}" for k in fault["loc"])
            message = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{key[1:]}: {message}" if key else message)
        raise InputError(f"{source}: " + "\n  ".join(faults)) from None


def read_settings(kind: type[S], path: Path) -> S:
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MB for settings.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None
    return parse_settings(kind, table, str(path), path.parent)
