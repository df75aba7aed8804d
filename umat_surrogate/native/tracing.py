"""Runs a jaxpr on arrays of graph nodes, which settles all data movement before C is printed."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from jax.extend.core import ClosedJaxpr, Literal
from jaxtyping import Int

from umat_surrogate.native.graph import Graph

Nodes = Int[np.ndarray, "..."]
SMALLEST_LOOPED_MATRIX = 64  # entries; smaller ones are unrolled, which drops their zeros

_ELEMENTWISE = {"add", "sub", "mul", "div", "neg", "abs", "max", "min", "lt", "le", "eq"}
_ELEMENTWISE |= {"and", "or", "not", "sqrt", "exp", "log", "pow"}


def _broadcast(x: Nodes, shape: tuple, broadcast_dimensions: tuple, **_: Any) -> Nodes:
    added = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, tuple(added)), shape)


def _slice(x: Nodes, start_indices: tuple, limit_indices: tuple, strides: tuple | None) -> Nodes:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


_MOVES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "split": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "reshape": lambda x, new_sizes, **_: x.reshape(new_sizes),
    "squeeze": lambda x, dimensions: x.squeeze(dimensions),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "stop_gradient": lambda x: x,
    "copy": lambda x: x,
}


class Tracer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def constants(self, values: Any) -> Nodes:
        array = np.asarray(values)
        numbers = [self.graph.constant(value) for value in array.ravel().tolist()]
        return np.array(numbers, dtype=int).reshape(array.shape)

    def each(self, operation: str, *operands: Nodes | int) -> Nodes:
        return np.vectorize(partial(self.graph.apply, operation), otypes=[int])(*operands)

    def run(self, closed: ClosedJaxpr, *inputs: Nodes) -> list[Nodes]:
        jaxpr = closed.jaxpr
        known = dict(zip(jaxpr.constvars, map(self.constants, closed.consts), strict=True))
        known.update(zip(jaxpr.invars, inputs, strict=True))

        def read(atom: Any) -> Nodes:
            return self.constants(atom.val) if isinstance(atom, Literal) else known[atom]

        for equation in jaxpr.eqns:
            result = self._primitive(equation, *map(read, equation.invars))
            results = result if equation.primitive.multiple_results else [result]
            known.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def _primitive(self, equation: Any, *x: Nodes) -> Any:
        name, settings, each = equation.primitive.name, equation.params, self.each
        if name in _ELEMENTWISE:
            return each(name, *x)
        if name in _MOVES:
            return _MOVES[name](*x, **settings)
        match name:
            case "jit" | "custom_jvp_call":
                return self.run(settings.get("jaxpr") or settings["call_jaxpr"], *x)
            case "gather" if None not in (places := [self.graph.value(n) for n in x[1].ravel()]):
                indices = np.reshape(places, x[1].shape).astype(np.int32)
                return np.asarray(
                    equation.primitive.bind(x[0].astype(np.int32), indices, **settings)
                )
            case "add_any":
                return each("add", *x)
            case "gt" | "ge":
                return each({"gt": "lt", "ge": "le"}[name], x[1], x[0])
            case "ne":
                return each("not", each("eq", *x))
            case "select_n":
                return each("select", x[0], x[2], x[1])
            case "rsqrt":
                return each("div", self.graph.one, each("sqrt", *x))
            case "square":
                return each("mul", x[0], x[0])
            case "integer_pow":
                ones = np.full_like(x[0], self.graph.one)
                power = reduce(partial(each, "mul"), [x[0]] * abs(settings["y"]), ones)
                return power if settings["y"] >= 0 else each("div", ones, power)
            case "convert_element_type":
                was_bool = equation.invars[0].aval.dtype.kind == "b" != settings["new_dtype"].kind
                return each("select", x[0], self.graph.one, self.graph.zero) if was_bool else x[0]
            case "reduce_sum" | "reduce_max" | "reduce_min" | "reduce_and" | "reduce_or":
                operation = name.removeprefix("reduce_").replace("sum", "add")
                return self._reduce(operation, x[0], settings["axes"])
            case "dot_general" if settings["dimension_numbers"] == (((1,), (0,)), ((), ())):
                return self._product(*x)
        raise NotImplementedError(f"The JAX primitive '{name}' cannot be printed as C.")

    def _reduce(self, operation: str, x: Nodes, axes: tuple[int, ...]) -> Nodes:
        for axis in sorted(axes, reverse=True):
            x = np.asarray(reduce(partial(self.each, operation), np.moveaxis(x, axis, 0)))
        return x

    def _product(self, matrix: Nodes, columns: Nodes) -> Nodes:
        values = [self.graph.value(number) for number in matrix.ravel()]
        if matrix.size < SMALLEST_LOOPED_MATRIX or None in values:
            return self._reduce("add", self.each("mul", matrix[:, :, None], columns), (1,))
        weights = np.reshape(values, matrix.shape)
        return np.array([self.graph.dense(weights, column.tolist()) for column in columns.T]).T
