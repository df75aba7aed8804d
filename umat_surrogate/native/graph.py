"""A graph of scalar operations, which simplifies itself as it is built."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

_FOLD: dict[str, Callable[..., Any]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv,
    "neg": operator.neg, "abs": abs, "max": max, "min": min,
    "lt": operator.lt, "le": operator.le, "eq": operator.eq,
    "and": operator.and_, "or": operator.or_, "not": operator.not_,
    "sqrt": math.sqrt, "exp": math.exp, "log": math.log, "pow": math.pow,
}  # fmt: skip
MOST_SHARED = 3  # a scaled slope with more uses than this is worth computing
CONDITIONS = frozenset({"lt", "le", "eq", "and", "or", "not"})


class Node(NamedTuple):
    operation: str
    operands: tuple[int, ...] = ()
    detail: Any = None  # a constant's value, an input's (name, index), a matrix's or row's number
    is_slope: bool = False  # part of the derivative, and so repeated for each direction


class Graph:
    """Nodes are numbers, in an order in which they can be computed. Equal nodes are one node."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.matrices: list[Float[np.ndarray, "outputs inputs"]] = []
        self._numbers: dict[tuple, int] = {}
        self.zero, self.one = self.constant(0.0), self.constant(1.0)

    def _add(self, node: Node) -> int:
        key = (node, type(node.detail))  # True and 1.0 are equal, but not the same constant
        if key not in self._numbers:
            self._numbers[key] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[key]

    def constant(self, value: float | bool) -> int:
        return self._add(Node("constant", detail=value if isinstance(value, bool) else value + 0.0))

    def input(self, name: str, index: int, is_slope: bool) -> int:
        return self._add(Node("input", detail=(name, index), is_slope=is_slope))

    def value(self, number: int) -> Any:
        """The node's value if it is a constant, and None if not."""
        node = self.nodes[number]
        return node.detail if node.operation == "constant" else None

    def _any_slope(self, operands: Iterable[int]) -> bool:
        return any(self.nodes[operand].is_slope for operand in operands)

    def apply(self, operation: str, *operands: int) -> int:
        operands = tuple(map(int, operands))
        values = [self.value(operand) for operand in operands]
        if operation in _FOLD and None not in values:
            return self.constant(_FOLD[operation](*values))
        if operation in ("add", "mul"):
            operands = tuple(sorted(operands))
        simpler = self._simplify(operation, operands)
        if simpler is not None:
            return simpler
        return self._add(Node(operation, operands, is_slope=self._any_slope(operands)))

    def _simplify(self, operation: str, operands: tuple[int, ...]) -> int | None:
        first, last = operands[0], operands[-1]
        match operation:
            case "add" if first == self.zero:
                return last
            case "sub" if last == self.zero:
                return first
            case "mul" | "div" if first == self.zero:
                return self.zero
            case "mul" if self.one in operands:
                return last if first == self.one else first
            # Division is slow: do it once, not once for each direction.
            case "div" if self.nodes[first].is_slope or self.value(last) is not None:
                return self.apply("mul", first, self.apply("div", self.one, last))
            case "select" if self.value(first) is not None:
                return operands[1] if self.value(first) else last
            case "select" if operands[1] == last:
                return last
        return None

    def dense(self, matrix: Float[np.ndarray, "outputs inputs"], vector: list[int]) -> list[int]:
        """matrix·vector, kept whole so that it can be printed as a loop."""
        if all(number == self.zero for number in vector):
            return [self.zero] * len(matrix)
        known = [np.array_equal(matrix, other) for other in self.matrices]
        if not any(known):
            self.matrices.append(matrix)
        index, is_slope = [*known, True].index(True), self._any_slope(vector)
        product = self._add(Node("dense", tuple(vector), index, is_slope))
        return [self._add(Node("row", (product,), row, is_slope)) for row in range(len(matrix))]

    def schedule(self, outputs: Iterable[int]) -> list[int]:
        """All that the outputs need, depth first, so that values are used while in registers."""
        done: dict[int, None] = {}
        stack = [(number, False) for number in reversed(list(outputs))]
        while stack:
            number, is_ready = stack.pop()
            if is_ready:
                done[number] = None
            elif number not in done:
                stack.append((number, True))
                stack += [(operand, False) for operand in reversed(self.nodes[number].operands)]
        return list(done)

    def shorten_slopes(self, outputs: list[int]) -> list[int]:
        """Equal outputs with fewer operations on slopes, which are repeated for each direction.

        Slopes are linear, so a chain of factors on one is multiplied out once, on the values.
        """
        order = self.schedule(outputs)
        uses = Counter([*outputs, *(k for number in order for k in self.nodes[number].operands)])
        scaled: dict[int, tuple[int, int]] = {}  # each slope as a value times another slope

        def whole(number: int) -> int:
            return self.apply("mul", *scaled[number]) if number in scaled else number

        for number in order:
            operation, operands, detail, is_slope = self.nodes[number]
            slopes = [k for k in operands if k in scaled]
            if not is_slope:
                continue
            if operation in ("mul", "neg") and len(slopes) == 1:
                others = [k for k in operands if k not in scaled] or [self.constant(-1.0)]
                factor, slope = scaled[slopes[0]]
                scaled[number] = self.apply("mul", factor, others[0]), slope
            elif operation in ("add", "sub") and len({scaled[k][1] for k in slopes}) < len(slopes):
                (a, slope), (b, _) = (scaled[k] for k in operands)
                scaled[number] = self.apply(operation, a, b), slope
            else:
                node = Node(operation, tuple(map(whole, operands)), detail, True)
                scaled[number] = self.one, self._add(node)
            if uses[number] > MOST_SHARED:
                scaled[number] = self.one, whole(number)
        return list(map(whole, outputs))
