"""Refusing an output folder before the work that would fill it."""

import tempfile
from pathlib import Path

from umat_surrogate.core.errors import InputError


def check_folder(folder: Path) -> None:
    """It need not exist, and is not created."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from None
