import numpy as np
import pytest
from helpers import solve


@pytest.mark.parametrize("up", "xyz")
def test_a_wet_column_consolidates_alike_whichever_axis_is_upwards(tmp_path, up):
    first, second = (axis for axis in "xyz" if axis != up)
    sides = {"left": [first], "right": [first], "front": [second], "back": [second]}
    soil = {"law": {"kind": "elastic", "young": 1e4, "poisson": 0.25}, "k0": 0.5}
    soil |= {"unit_weight": 18, "saturated_unit_weight": 19.81, "permeability": 1e-5}
    stage = {"name": "lower", "steps": 2, "water_level": 1}
    wait = {"name": "load", "steps": 1, "drainage": "undrained", "pressures": {"top": 50}}
    base = [0.5 * (axis == up) for axis in "xyz"]
    case = {
        "hypothesis": "3d",
        "mesh": {axis: [[0, 1], [4 if axis == up else 1, 1]] for axis in "xyz"} | {"up": up},
        "supports": sides | {"bottom": [up]},
        "materials": {"soil": soil | {"void_ratio": [[0, 0.6], [4, 0.7]]}},
        "start": {"materials": {"all": "soil"}, "water_level": 3},
        "stages": [stage, wait],
        "monitors": {
            "R": {"kind": "force", "boundary": "bottom", "direction": f"+{up}"},
            "side": {"kind": "force", "boundary": "left", "direction": f"+{first}"},
            "u": {"kind": "pore-pressure", "at": base},
        },
    }
    history, _ = solve(case, tmp_path)
    np.testing.assert_allclose(history["R"][[0, 2]], [18 + 3 * 10, 3 * 18 + 10], rtol=1e-3)
    assert history["side"][0] == pytest.approx(0.5 * (18 / 2 + 3 * (18 + 48) / 2), rel=1e-3)
    assert history["u"][-1] == pytest.approx(50, rel=0.02)
