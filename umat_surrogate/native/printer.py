"""Prints a JAX function, and its JVP, as one C function on the types of lanes.h."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

import jax
import numpy as np

from umat_surrogate.native.graph import CONDITIONS, Graph
from umat_surrogate.native.tracing import Tracer

_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|"}
_INFIX |= {"lt": "<", "le": "<=", "eq": "=="}
BLOCK = 8  # outputs of a dense layer that are summed together; lanes.h assumes it


class Printer:
    """Prints functions that share one table of weights."""

    def __init__(self) -> None:
        self.graph = Graph()
        self._functions: list[str] = []

    def add(
        self,
        name: str,
        function: Callable[..., jax.Array],
        sizes: Mapping[str, int],
        varying: Collection[str] = (),
        slopes: int = 0,
    ) -> None:
        """Print `function`, which maps (size, batch) arrays to one such array.

        The C function takes a pointer for each argument, and then `out`. If any are `varying`, it
        also takes a number of passes, their slopes `d_NAME[pass][size]`, and `d_out[pass][slopes]`
        for the slopes of its first `slopes` outputs.
        """

        def with_slopes(values: list[jax.Array], seeds: list[jax.Array]) -> tuple:
            arguments = dict(zip(sizes, values, strict=True))

            def of_varying(*changed: jax.Array) -> jax.Array:
                return function(*(arguments | dict(zip(varying, changed, strict=True))).values())

            return jax.jvp(of_varying, [arguments[key] for key in varying], seeds)

        def inputs(key: str, is_slope: bool) -> np.ndarray:
            return np.array([[self.graph.input(key, row, is_slope)] for row in range(sizes[key])])

        values, seeds = [inputs(k, False) for k in sizes], [inputs(k, True) for k in varying]
        with jax.enable_x64(True):
            blanks = jax.tree.map(lambda nodes: np.zeros(nodes.shape), (values, seeds))
            jaxpr = jax.make_jaxpr(with_slopes)(*blanks)
        out, d_out = (x[:, 0].tolist() for x in Tracer(self.graph).run(jaxpr, *values, *seeds))
        self._functions.append(self._function(name, sizes, varying, out, d_out[:slopes]))

    def _function(
        self,
        name: str,
        sizes: Mapping[str, int],
        varying: Collection[str],
        out: list[int],
        d_out: list[int],
    ) -> str:
        parameters = [f"const real *RESTRICT {key}" for key in sizes] + ["real *RESTRICT out"]
        for_values = self.graph.schedule(out)
        lines = self._statements(for_values, out, "out", "real")
        if varying:
            parameters += [
                "int passes",
                *(f"const slope *RESTRICT d_{k}" for k in varying),
                "slope *RESTRICT d_out",
            ]
            d_out, known = self.graph.shorten_slopes(d_out), set(for_values)
            rest = [number for number in self.graph.schedule(d_out) if number not in known]
            lines.append("if (passes == 0) return;")
            lines += [self._statement(n) for n in rest if not self.graph.nodes[n].is_slope]
            lines.append("for (int pass = 0; pass < passes; pass++) {")
            slopes = [number for number in rest if self.graph.nodes[number].is_slope]
            lines += self._statements(slopes, d_out, "d_out", "slope")
            lines += [f"d_{key} += {sizes[key]};" for key in varying]
            lines += [f"d_out += {len(d_out)};", "}"]
        body = "".join(f"  {line}\n" for line in lines if line)
        return f"STAGE void {name}({', '.join(parameters)}) {{\n{body}}}\n"

    def _statements(self, order: list[int], results: list[int], array: str, kind: str) -> list[str]:
        """Each result is stored as soon as it is known."""
        stores = defaultdict(list)
        for row, number in enumerate(results):
            stores[number].append(f"{array}[{row}] = {self._as(kind, number)};")
        lines = [line for n in order for line in (self._statement(n), *stores.pop(n, []))]
        return lines + [line for rest in stores.values() for line in rest]

    def _name(self, number: int) -> str:
        node = self.graph.nodes[number]
        match node.operation:
            case "constant" if isinstance(node.detail, bool):
                return f"(as_real(0.0) < {node.detail:d}.0)"
            case "constant":
                return f"({node.detail!r})".replace("inf", "HUGE_VAL").replace("nan", "NAN")
            case "input":
                return f"{'d_' * node.is_slope}{node.detail[0]}[{node.detail[1]}]"
            case "row":
                return f"v{node.operands[0]}[{node.detail}]"
        return f"v{number}"

    def _as(self, kind: str, number: int) -> str:
        is_constant = self.graph.value(number) is not None
        return f"as_{kind}{self._name(number)}" if is_constant else self._name(number)

    def _statement(self, number: int) -> str:
        operation, operands, detail, is_slope = self.graph.nodes[number]
        kind = "slope" if is_slope else "real"
        if operation in ("constant", "input", "row"):
            return ""
        if operation in _INFIX:
            expression = f" {_INFIX[operation]} ".join(map(self._name, operands))
        elif operation == "neg":
            expression = f"-{self._name(operands[0])}"
        elif operation == "not":
            expression = f"{self._name(operands[0])} == 0"
        elif operation == "select":
            options = ", ".join(self._as(kind, operand) for operand in operands[1:])
            expression = f"choose_{kind}({self._name(operands[0])}, {options})"
        else:
            arguments = ", ".join(self._as(kind, operand) for operand in operands)
            if operation == "dense":
                rows = _padded(len(self.graph.matrices[detail]))
                return (
                    f"const {kind} x{number}[] = {{{arguments}}}; {kind} v{number}[{rows}]; "
                    f"dense_{kind}(weights{detail}, {len(operands)}, {rows}, x{number}, v{number});"
                )
            expression = f"real_{operation}({arguments})"
        return f"const {'mask' if operation in CONDITIONS else kind} v{number} = {expression};"

    def source(self) -> str:
        tables = []
        for index, matrix in enumerate(self.graph.matrices):
            by_input = np.pad(matrix.T, [(0, 0), (0, _padded(len(matrix)) - len(matrix))])
            rows = ",\n".join(", ".join(map(repr, row)) for row in by_input.tolist())
            tables.append(f"static const double weights{index}[] ALIGNED = {{\n{rows}}};\n")
        return "\n".join(tables + self._functions)


def _padded(rows: int) -> int:
    return -(-rows // BLOCK) * BLOCK
