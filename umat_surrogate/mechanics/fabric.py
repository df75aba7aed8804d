"""Contact directions, counted on 320 patches of the unit sphere that all have the same area."""

import numpy as np
from jaxtyping import Float, Int

BANDS, SECTORS = 16, 20  # equal steps in cos θ, and in the angle about the vertical
Rose = Int[np.ndarray, "bands sectors"]


def rose(normals: Float[np.ndarray, "contacts 3"]) -> Rose:
    """A contact has no sense, so each is counted at n and at −n."""
    x, y, z = np.concatenate([normals, -normals]).T
    band = np.minimum(((z + 1) / 2 * BANDS).astype(int), BANDS - 1)
    sector = ((np.arctan2(y, x) / np.pi + 1) / 2 * SECTORS).astype(int) % SECTORS
    return np.bincount(band * SECTORS + sector, minlength=BANDS * SECTORS).reshape(BANDS, SECTORS)


def anisotropy(counts: Rose) -> float:
    """σc: the standard deviation over the patches of their share of all contacts, in per cent."""
    return float(np.std(100 * counts / counts.sum()))


def patch_corners() -> Float[np.ndarray, "patches 4 3"]:
    """In the order of a flattened rose."""
    band, sector = np.divmod(np.arange(BANDS * SECTORS)[:, None], SECTORS)
    z = 2 * (band + np.array([0, 0, 1, 1])) / BANDS - 1
    angle = np.pi * (2 * (sector + np.array([0, 1, 1, 0])) / SECTORS - 1)
    return np.dstack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])
