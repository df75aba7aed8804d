"""TOML settings files, checked whole before any work starts."""

import difflib
import tomllib
import unicodedata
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


def _one_line(text: str) -> str:
    """Accents get one spelling, so that a name typed on a Mac matches the same one from a mesh."""
    if not text.strip():
        raise ValueError("a name cannot be empty")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text):
        raise ValueError("a name must be one line, with no tab or other control character")
    return unicodedata.normalize("NFC", text)


RelativePath = Annotated[Path, AfterValidator(_beside_the_file)]
# A name that is safe as part of a file's name.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w .-]*$", max_length=80)]
# A name in the user's own words. To name a file by one, use `files.file_stem`.
Text = Annotated[str, StringConstraints(max_length=200), AfterValidator(_one_line)]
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


def undecodable(error: UnicodeDecodeError) -> str:
    line, encoding = error.object.count(b"\n", 0, error.start) + 1, error.encoding.upper()
    return f"its encoding is not {encoding}, as line {line} shows. Save it as UTF-8."


def read_settings(kind: type[S], path: Path) -> S:
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MB for settings.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {undecodable(error)}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    return parse_settings(kind, table, str(path), path.parent)
