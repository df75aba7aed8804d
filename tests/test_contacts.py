"""Rough contacts: two spheres against closed forms, and the specimens that are made of them."""

import numpy as np
import pytest

from umat_surrogate import InputError
from umat_surrogate.core.settings import parse_settings
from umat_surrogate.data.sequences import write_sequences
from umat_surrogate.dem.contact import QUARTZ, Contact
from umat_surrogate.dem.kernel import contact_forces
from umat_surrogate.dem.neighbours import find_neighbours, pack_block
from umat_surrogate.dem.recipe import Recipe
from umat_surrogate.mechanics.tensors import DEVIATOR_BASIS, pressure

RADII = np.array([0.4, 0.6])
R = RADII.prod() / RADII.sum()


class Pair:
    """Two spheres that just touch along x."""

    def __init__(self, contact):
        self.contact, box = contact, 10 * np.eye(3)
        fractions = np.array([[2, 5, 5], [3, 5, 5]]) / 10
        neighbours = find_neighbours(fractions, RADII, box, 0.1, None)
        self.block = pack_block(neighbours, fractions, RADII, box, 0.1, contact.roughness)
        self.force, self.work, self.gross = np.zeros((2, 6)), 0.0, 0.0

    def move(self, approach=0.0, slide=0.0, roll=0.0, twist=0.0, steps=100):
        """`roll` is a relative rotation with no sliding. Returns Fn, Ft and the rolling moment."""
        velocity = np.zeros((2, 6))
        velocity[1, 0] = -approach
        velocity[:, 5] = np.array([-1, 1]) * (R * roll) - slide / 2
        velocity[1, 3] = RADII[1] * twist
        velocity /= steps
        for _ in range(steps):
            before, law, rough = self.force.copy(), self.contact.kernel_law, self.contact.roughness
            tiles, pairs = self.block.tiles, self.block.pairs
            contact_forces(tiles, pairs, velocity, np.zeros(6), law, self.force, np.zeros(6), rough)
            work = -((before + self.force) / 2 * velocity).sum()
            self.work, self.gross = self.work + work, self.gross + abs(work)
        return -self.force[0, 0], self.force[0, 1], (self.force[0, 5] - self.force[1, 5]) * R


def hertz(contact, overlap):
    return 4 / 3 * contact.shear_modulus / (1 - contact.poisson_ratio) * R**0.5 * overlap**1.5


def test_yielding_spheres_load_softly_and_unload_stiffly():
    contact, deepest = Contact(yielding=0.7), 1e-3
    pair = Pair(contact)
    assert pair.move(deepest)[0] == pytest.approx(hertz(contact, 0.3 * deepest))
    assert pair.move(-0.2 * deepest)[0] == pytest.approx(hertz(contact, 0.1 * deepest))
    assert pair.move(-0.2 * deepest)[0] == 0
    assert pair.move(0.4 * deepest)[0] == pytest.approx(hertz(contact, 0.3 * deepest))
    assert pair.move(deepest)[0] == pytest.approx(hertz(contact, 0.6 * deepest))
    pair.move(-3 * deepest)  # grains that part meet again on fresh asperities
    assert pair.move(1.5 * deepest)[0] == pytest.approx(hertz(contact, 0.15 * deepest))


@pytest.mark.parametrize(("height", "power"), [(0.1, 2.0), (1e-9, 1.5)])
def test_an_asperity_is_a_cone_under_a_small_overlap_and_a_sphere_under_a_large(height, power):
    contact = Contact(asperity_height=height)
    first, second = (Pair(contact).move(overlap)[0] for overlap in (1e-5, 2e-5))
    assert np.log2(second / first) == pytest.approx(power, abs=1e-3)
    assert first == pytest.approx(hertz(contact, 1e-5) * (1e-5 / (1e-5 + height)) ** 0.5)


def test_rolling_is_elastic_up_to_its_limit_and_twisting_is_free():
    contact, overlap = Contact(rolling_stiffness=0.2, rolling_friction=0.7), 1e-4
    mindlin = 4 * contact.shear_modulus / (2 - contact.poisson_ratio) * (R * overlap) ** 0.5
    pair = Pair(contact)
    normal = pair.move(overlap)[0]
    pair.move(twist=0.1)
    np.testing.assert_allclose(pair.force[:, 1:], 0, atol=1e-9)
    _, shear, moment = pair.move(roll=1e-5)
    assert moment == pytest.approx(0.2 * mindlin * R**2 * 1e-5) and shear == pytest.approx(0)
    assert pair.move(roll=0.1)[2] == pytest.approx(0.7 * R * normal)
    assert pair.move(roll=-1e-5)[2] == pytest.approx(0.7 * R * normal - moment)
    assert pair.force[:, 5] @ RADII == pytest.approx(0, abs=1e-9)


def test_a_crushed_asperity_sheds_its_shear_force():
    pair = Pair(Contact(yielding=0.5, shear_flow=3))
    pair.move(1e-3)
    before = pair.move(slide=1e-5)[1]
    assert pair.move(1e-3, steps=2000)[1] == pytest.approx(before / 2**3, rel=2e-3)


@pytest.mark.parametrize(
    "contact",
    [QUARTZ, Contact(rolling_stiffness=1, rolling_friction=2), Contact(yielding=0.5)],
    ids=["quartz", "rolling", "yielding"],
)
def test_no_closed_cycle_gives_out_energy(contact):
    rng = np.random.default_rng(0)
    for trial in range(30):
        pair, size = Pair(contact), 10 ** rng.uniform(-5, -3)
        pair.move(1e-3)
        pair.move(-rng.uniform(0, 1e-4))
        legs = size * rng.normal(size=(4, 3)) * [1, 1, 10]
        if trial < 10:  # shear while it is stiff, and take it back while it is soft
            legs = size * np.array([[0, 0.1, 1], [-0.2, 0, 0], [0, -0.1, -1], [0.2, 0, 0]])
        pair.work = pair.gross = 0.0
        for leg in np.tile(legs - legs.mean(axis=0), (3, 1)):
            pair.move(*leg, steps=40)
        assert pair.work > -1e-4 * pair.gross


def specimen(folder, contact="quartz", **settings):
    group = {"name": "a", "grains": 500, "tests": {"a": {"kind": "triaxial"}}} | settings
    table = {"output": "a.h5", "seed": 1, "contact": contact, "specimens": [group]}
    return parse_settings(Recipe, table, "recipe", folder).jobs()[0]


def test_a_deposit_reaches_its_relative_density_and_a_k0_of_its_own(tmp_path):
    tests = {"a": {"kind": "ground", "openings": ["plane-strain"], "records": 20}}
    job = specimen(tmp_path, consolidation="one-dimensional", relative_density=0.6, tests=tests)
    run = job.tests[0].run(job.prepare())
    assert run.void_ratio[0] == pytest.approx(0.807 - 0.6 * (0.807 - 0.524), abs=0.005)
    assert run.stress[0, 2] == pytest.approx(-100, rel=0.01)
    assert 0.3 < run.stress[0, :2].mean() / run.stress[0, 2] < 0.52
    assert len(run) == 21 and not run.strain[:, 1].any()

    # It then serves as a solve's path, which another specimen follows at its own pressure.
    write_sequences(tmp_path / "paths.h5", [run])
    tests = {"a": {"kind": "solved", "file": "paths.h5"}}
    job = specimen(tmp_path, compaction_friction=0.1, pressure=200, tests=tests)
    again = job.tests[0].run(job.prepare())
    shear = [path.strain[-1] @ DEVIATOR_BASIS.T for path in (run, again)]
    np.testing.assert_allclose(*shear, atol=1e-8)
    growth = [pressure(path.stress[-1]) / pressure(path.stress[0]) for path in (run, again)]
    assert growth[0] == pytest.approx(growth[1], rel=0.03)


def test_ageing_stiffens_first_loading(tmp_path):
    def compression(ageing):
        tests = {"a": {"kind": "oedometer", "stresses": [103], "records": 2}}
        contact = QUARTZ.model_dump() | {"ageing": ageing}
        job = specimen(tmp_path, contact, compaction_friction=0.05, tests=tests)
        return -job.tests[0].run(job.prepare()).strain[-1, 2]

    assert compression(0.05) < 0.5 * compression(0.0)


@pytest.mark.parametrize(
    ("contact", "settings", "message"),
    [
        ("granite", {"void_ratio": 0.6}, "spheres, quartz"),
        ({"friction": 0.5}, {"relative_density": 0.5}, "void_ratio_limits"),
        ("quartz", {"relative_density": 60}, "less than or equal to 1"),
        ("quartz", {"relative_density": 0.5, "void_ratio": 0.6}, "give one of"),
    ],
)
def test_bad_recipes_are_refused(tmp_path, contact, settings, message):
    with pytest.raises(InputError, match=message):
        specimen(tmp_path, contact, **settings)
