"""Gmsh in a process of its own: `python gmsh_process.py FILE DIMENSIONS` prints an .npz file.

A .geo file is a script, which can run programs and write files. So can the files that it
includes. The kernel is told to allow this process neither. It imports nothing of the package.
"""

import ctypes
import errno
import io
import os
import platform
import resource
import signal
import struct
import sys
import zipfile  # noqa: F401  (np.savez imports it late)
from pathlib import Path
from typing import Any

import numpy as np

MAX_SECONDS, MAX_CELLS = 1800, 200_000_000
# The numbers of Linux's system calls, and the code of each architecture.
_CALLS: dict[str, dict[str, Any]] = {
    "x86_64": {
        "architecture": 0xC000003E, "start a program": (57, 58, 59, 322), "clone": 56,
        "open": ((2, 1), (257, 2)),  # with the place of their flags
        "change a file or connect": (
            41, 76, 82, 83, 84, 85, 86, 87, 88, 90, 133, 258, 259, 263, 264, 265, 266, 268, 316,
        ),
    },
    "aarch64": {
        "architecture": 0xC00000B7, "start a program": (221, 281), "clone": 220,
        "open": ((56, 2),), "change a file or connect": (33, 34, 35, 36, 37, 38, 45, 53, 198, 276),
    },
}  # fmt: skip
_CLONE3, _OPENAT2, _CLONE_THREAD = 435, 437, 0x10000


def _filter(calls: dict[str, Any]) -> list[tuple[int, int, int, int]]:
    """A seccomp program. Each step is an operation, its jumps if true and if false, and a value."""
    load, equals, has_bits, answer = 0x20, 0x15, 0x45, 0x06
    allow, kill, refuse = 0x7FFF0000, 0x80000000, 0x50000
    steps = [(load, 0, 0, 4), (equals, 1, 0, calls["architecture"]), (answer, 0, 0, kill)]
    steps.append((load, 0, 0, 0))
    answers = dict.fromkeys(calls["start a program"], kill)
    answers |= dict.fromkeys(calls["change a file or connect"], refuse | errno.EACCES)
    # A filter cannot see these two's flags. The C library then uses the older calls.
    answers |= dict.fromkeys((_CLONE3, _OPENAT2), refuse | errno.ENOSYS)
    for call, verdict in answers.items():
        steps += [(equals, 0, 1, call), (answer, 0, 0, verdict)]
    writing = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
    by_flags = [(*call, writing, refuse | errno.EACCES, allow) for call in calls["open"]]
    for call, place, bits, if_set, if_not in [
        *by_flags,
        (calls["clone"], 0, _CLONE_THREAD, allow, kill),
    ]:
        steps += [(equals, 0, 4, call), (load, 0, 0, 16 + 8 * place), (has_bits, 0, 1, bits)]
        steps += [(answer, 0, 0, if_set), (answer, 0, 0, if_not)]
    return [*steps, (answer, 0, 0, allow)]


def confine() -> bool:
    """From now on, starting a program ends this process, and opening a file to write fails."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(MAX_SECONDS)
    if sys.platform != "linux" or platform.machine() not in _CALLS:
        return False
    steps, prctl = _filter(_CALLS[platform.machine()]), ctypes.CDLL(None).prctl
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    parent_death_signal, seccomp, no_new_privileges = 1, 22, 38
    prctl(parent_death_signal, signal.SIGKILL, 0, 0, 0)
    prctl(no_new_privileges, 1, 0, 0, 0)
    return prctl(seccomp, 2, ctypes.addressof(program), 0, 0) == 0


def _check_log(logger: Any) -> None:
    """Scripts often end by saving their mesh. That fails here, and does not matter."""
    log, last = logger.get(), logger.getLastError()
    if last and f"Error: {last}" not in log:  # the script turned the log off
        raise ValueError(last)
    for before, line in zip(["", *log], log, strict=False):
        if line.startswith("Error") and not before.startswith("Info: Writing"):
            raise ValueError(line.removeprefix("Error: "))


def _format_version(path: Path) -> float:
    """Gmsh would run a file with no such header as a script."""
    with path.open("rb") as file:
        words = file.read(200).split()
    if words[:1] not in ([b"$MeshFormat"], [b"$NOD"]):
        raise ValueError("it does not begin with $MeshFormat")
    return float(words[1]) if words[0] == b"$MeshFormat" else 1.0


def _check_size(model: Any, dim: int) -> None:
    """From the mesh of the curves alone, which is quick. Sizes in m on a shape in mm do this."""
    model.mesh.generate(1)
    edges = np.concatenate(
        [np.zeros(0, int), *model.mesh.getElements(1)[1]], dtype=int, casting="unsafe"
    )
    if not len(edges):
        return
    longest = model.mesh.getElementQualities(edges, "volume").max()
    low, high = np.reshape(model.getBoundingBox(-1, -1), (2, 3))[:, :dim]
    if (count := np.prod((high - low) / longest)) > MAX_CELLS:
        raise ValueError(
            f"its cells would number about {count:.0e}, over the limit of {MAX_CELLS:,}"
        )


def read(gmsh: Any, path: Path, dim: int) -> dict[str, Any]:
    """The nodes, and blocks of elements of one type that are all in the same groups."""
    model, is_script = gmsh.model, path.suffix.lower() == ".geo"
    # Old formats give each element its own group, where Gmsh keeps groups by geometric entity.
    by_element = not is_script and _format_version(path) < 3
    gmsh.option.setNumber("Mesh.SwitchElementTags", by_element)
    gmsh.logger.start()
    gmsh.open(str(path))
    _check_log(gmsh.logger)
    if is_script and model.getDimension() == dim and not len(model.mesh.getElementTypes(dim)):
        _check_size(model, dim)
        model.mesh.generate(dim)
        _check_log(gmsh.logger)

    # Gmsh itself would save only the cells that are in groups, if there are any such.
    only_grouped = is_script and model.getPhysicalGroups(dim)
    only_grouped = only_grouped and not gmsh.option.getNumber("Mesh.SaveAll")
    tags, x, _ = model.mesh.getNodes(returnParametricCoord=False)
    order = np.argsort(tags)
    scale = gmsh.option.getNumber("Mesh.ScalingFactor") if is_script else 1
    arrays = {"nodes": scale * x.reshape(-1, 3)[order], "dim": max(model.getDimension(), 0)}
    tags, count = tags[order], 0
    for entity in model.getEntities():
        groups = [entity[1]] if by_element else model.getPhysicalGroupsForEntity(*entity)
        names = [model.getPhysicalName(entity[0], abs(k)) or str(abs(k)) for k in groups if k]
        if entity[0] < dim - 1 or (entity[0] == dim and only_grouped and not names):
            continue
        for kind, elements, nodes in zip(*model.mesh.getElements(*entity), strict=True):
            arrays[f"cells {count}"] = np.searchsorted(tags, nodes).reshape(len(elements), -1)
            arrays[f"type {count}"], arrays[f"names {count}"] = kind, np.array(names, dtype=str)
            count += 1
    return arrays | {"blocks": count}


def main(path: Path, dim: int) -> None:
    result = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever Gmsh prints stays out of the result
    try:
        import gmsh

        gmsh.initialize(readConfigFiles=False, interruptible=False)
        gmsh.option.setNumber("General.Terminal", 0)
        gmsh.option.setNumber("General.AbortOnError", 1)
        if not confine() and path.suffix.lower() == ".geo":
            raise ValueError("this system cannot run a script safely. Mesh it with Gmsh first")
        arrays = read(gmsh, path, dim)
    except UnicodeDecodeError:
        arrays = {"error": "the encoding of a name in it is not UTF-8"}
    except Exception as error:  # Gmsh raises the plain kind
        arrays = {"error": str(error)}
    image = io.BytesIO()
    np.savez(image, **arrays)
    result.write(image.getbuffer())
    result.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
