"""How other finite-element codes order and measure stress."""

from typing import Literal

Host = Literal["abaqus", "kratos", "plaxis"]
Unit = Literal["Pa", "kPa", "MPa"]

KPA_PER_UNIT = {"Pa": 1e-3, "kPa": 1.0, "MPa": 1e3}
# Each host's components as places in ours. Both are their own inverses.
ORDERS = {"abaqus": (0, 1, 2, 3, 4, 5), "kratos": (0, 1, 2, 3, 5, 4), "plaxis": (0, 1, 2, 3, 5, 4)}
