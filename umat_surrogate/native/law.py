"""A constitutive law as pure JAX functions, and the two ways to run it: in JAX, and as C.

Every array is (size, batch). A state starts with its six stresses.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib.resources import files
from itertools import accumulate
from math import prod
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from umat_surrogate.native.printer import Printer

States = Float[Array, "state batch"]
Strains = Float[Array, "6 batch"]
Carry = Float[Array, "carry batch"]
Tree = TypeVar("Tree")


def pack(tree: object) -> Float[Array, "rows batch"]:
    leaves = jax.tree.leaves(tree)
    return jnp.concatenate([x.reshape(prod(x.shape[:-1]), x.shape[-1]) for x in leaves])


def unpack(rows: Float[Array, "rows batch"], like: Tree) -> Tree:
    """The inverse of `pack`. The batch of `like` may be of any size."""
    blanks, structure = jax.tree.flatten(like)
    shapes = [blank.shape[:-1] for blank in blanks]
    parts = jnp.split(rows, list(accumulate(map(prod, shapes)))[:-1])
    leaves = [x.reshape(*shape, rows.shape[-1]) for x, shape in zip(parts, shapes, strict=True)]
    return jax.tree.unflatten(structure, leaves)


class Law(ABC):
    """An update is `begin`, then `substep` for as long as row 0 is positive, then `finish`."""

    start_size: int
    # A law with probes starts rows 1 and 2 of its carry above zero for a zero increment. Before
    # `finish`, they are raised to the largest result of `probe` over these rows.
    probes: Float[np.ndarray, "probes size"] | None = None

    def probe(self, state: States, probe: Float[Array, "size batch"]) -> Float[Array, "2 batch"]:
        raise NotImplementedError

    @abstractmethod
    def start(self, given: Float[Array, "start batch"]) -> States:
        """The first state, from the six stresses and whatever else the law starts from."""

    @abstractmethod
    def begin(self, state: States, strain: Strains) -> Carry: ...

    @abstractmethod
    def substep(self, carry: Carry) -> Carry:
        """Must leave a finished point's result as it is, since points wait for each other."""

    @abstractmethod
    def finish(self, state: States, strain: Strains, carry: Carry) -> States: ...

    @abstractmethod
    def effort(self, state: States, strain: Strains) -> Float[Array, "1 batch"]:
        """Points whose efforts are within a factor of 2 need a like number of substeps."""

    @abstractmethod
    def observe(self, state: States) -> Float[Array, "fields batch"]:
        """What users may want to see of a state."""

    def update(self, state: States, strain: Strains) -> States:
        carry = self.begin(state, strain)
        carry = jax.lax.while_loop(lambda carry: jnp.any(carry[0] > 0), self.substep, carry)
        if self.probes is not None:
            carry = jax.lax.cond(jnp.any(carry[1] > 0), self._probed, lambda _, c: c, state, carry)
        return self.finish(state, strain, carry)

    def _probed(self, state: States, carry: Carry) -> Carry:
        probes = jnp.asarray(self.probes)[:, :, None]
        found = jax.lax.map(lambda probe: self.probe(state, probe), probes).max(axis=0)
        return carry.at[1:3].set(jax.lax.stop_gradient(found))


# `Law.update` again, with the slopes carried along.
_UPDATE = """
static void update(const real *state, const real *strain, real *out,
                   int passes, const slope *d_strain, slope *d_out) {
  real carry[2][CARRY_SIZE];
  slope d_carry[2][MAX_PASSES * CARRY_SIZE];
  int now = 0;
  begin(state, strain, carry[0], passes, d_strain, d_carry[0]);
  for (; any_positive(carry[now][0]); now = !now)
    substep(carry[now], carry[!now], passes, d_carry[now], d_carry[!now]);
#ifdef PROBE_COUNT
  for (int k = 0; k < PROBE_COUNT && passes && any_positive(carry[now][1]); k++) {
    real given[PROBE_SIZE], found[2];
    for (int i = 0; i < PROBE_SIZE; i++) given[i] = as_real(probes[PROBE_SIZE * k + i]);
    probe(state, given, found);
    for (int i = 0; i < 2; i++) carry[now][1 + i] = real_max(found[i], carry[now][1 + i]);
  }
#endif
  finish(state, strain, carry[now], out, passes, d_strain, d_carry[now], d_out);
}
"""


def c_source(law: Law, **more: tuple[Callable[..., Array], dict[str, int]]) -> str:
    """The law as static C functions, for a wrapper such as batch.c to call.

    `more` names what else the wrapper needs, each with the sizes of its arguments. By default
    that is `effort`.
    """

    def rows(function: object, *sizes: int) -> int:
        blanks = [jax.ShapeDtypeStruct((size, 1), "float32") for size in sizes]
        return jax.eval_shape(function, *blanks).shape[0]  # type: ignore[arg-type]

    state = rows(law.start, law.start_size)
    carry, fields = rows(law.begin, state, 6), rows(law.observe, state)
    point = {"state": state, "strain": 6}
    printer = Printer()
    printer.add("start", law.start, {"given": law.start_size})
    printer.add("observe", law.observe, {"state": state})
    printer.add("begin", law.begin, point, ["strain"], carry)
    printer.add("substep", law.substep, {"carry": carry}, ["carry"], carry)
    printer.add("finish", law.finish, point | {"carry": carry}, ["strain", "carry"], 6)
    for name, (function, arguments) in (more or {"effort": (law.effort, point)}).items():
        printer.add(name, function, arguments)
    sizes = {"START": law.start_size, "STATE": state, "CARRY": carry, "FIELD": fields}
    defines = "".join(f"#define {name}_SIZE {size}\n" for name, size in sizes.items())
    if law.probes is not None:
        count, size = law.probes.shape
        printer.add("probe", law.probe, {"state": state, "probe": size})
        table = ", ".join(map(repr, law.probes.ravel().tolist()))
        defines += f"#define PROBE_COUNT {count}\n#define PROBE_SIZE {size}\n"
        defines += f"static const double probes[] = {{{table}}};\n"
    lanes = (files(__package__) / "lanes.h").read_text("utf-8")
    return "\n".join([lanes, defines, printer.source(), _UPDATE])
