"""Running a PyTensor graph as straight-line NumPy.

PyTensor's Numba back end can spend far longer compiling a model than NUTS spends on a whitened
posterior, and its Python back end checks every operation at every call. This is ready at once, and
what it adds to the matrix products does not grow with the data.

A tensor that is known to have one element is held as a scalar, whose arithmetic is much cheaper.
"""

import functools
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy
from pytensor import scalar
from pytensor.graph import Apply, Constant, FunctionGraph, rewrite_graph
from pytensor.tensor import TensorType
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum

from bayesreg.support.arrays import Tensor

graph_lock = threading.RLock()
"""Hold this while building graphs. PyTensor keeps global state, which threads would corrupt."""

_SYMBOLS = {scalar.Add: " + ", scalar.Mul: " * ", scalar.Sub: " - ", scalar.TrueDiv: " / "}
_FUNCTIONS: dict[type, Callable[..., Any]] = {
    scalar.Neg: operator.neg,
    scalar.Softplus: functools.partial(np.logaddexp, 0.0),
    scalar.Second: lambda like, value: value + np.zeros(np.shape(like)),
}


def stabilise(graph: Tensor) -> Tensor:
    """Return a log density in PyTensor's numerically stable form, ready to differentiate."""
    rewrites = ("canonicalize", "stabilize", "local_remove_check_parameter")
    return rewrite_graph(graph, include=rewrites, clone=True)


def link(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor], simplify: bool = False
) -> Callable[..., tuple[Any, ...]]:
    """Return a thread-safe function from the values of `inputs` to those of `outputs`.

    `simplify` takes time, and repays it over many thousands of calls.
    """
    graph = FunctionGraph(list(inputs), list(outputs), clone=True)
    rewrites = ["ShapeOpt", "canonicalize", "stabilize"] if simplify else []
    rewrite_graph(graph, include=["merge", "minimum_compile", *rewrites])
    program = _Program(graph)
    exec(program.source(), program.namespace)
    # An overflow is a proposal to reject, which the callers see from the result.
    return np.errstate(all="ignore")(program.namespace["evaluate"])


class _Program:
    """The source of one Python function, and the constants and functions that it names."""

    def __init__(self, graph: FunctionGraph) -> None:
        self.namespace: dict[str, Any] = {"asarray": np.asarray}
        self._graph = graph
        variables = graph.variables | set(graph.inputs)
        self._names = {variable: f"v{i}" for i, variable in enumerate(variables)}
        for variable, name in self._names.items():
            if isinstance(variable, Constant):
                data = variable.data
                self.namespace[name] = data.flat[0] if _is_single(variable) else data

    def source(self) -> str:
        graph, names = self._graph, self._names
        lines = [f"def evaluate({', '.join(names[v] for v in graph.inputs)}):"]
        lines += [f"{names[v]} = {_as_held(v, f'asarray({names[v]})')}" for v in graph.inputs]
        for node in graph.toposort():
            lines += [f"{names[v]} = {self._expression(node, v)}" for v in node.outputs]
        lines.append(f"return ({''.join(f'{self._as_array(v)}, ' for v in graph.outputs)})")
        return "\n    ".join(lines)

    def _expression(self, node: Apply, output: Tensor) -> str:
        op, held = node.op, [self._names[v] for v in node.inputs]
        if isinstance(op, DimShuffle | Sum) and _is_single(node.inputs[0]) and _keeps_type(node):
            return held[0]
        if isinstance(op, Elemwise) and _keeps_type(node):
            if symbol := _SYMBOLS.get(type(op.scalar_op)):
                return symbol.join(held)
            if function := _elementwise(op.scalar_op):
                return self._call(function, held)
        arrays = [self._as_array(v) for v in node.inputs]
        return _as_held(output, self._call(_general(node, output.index), arrays))

    def _call(self, function: Callable[..., Any], operands: list[str]) -> str:
        name = f"f{len(self.namespace)}"
        self.namespace[name] = function
        return f"{name}({', '.join(operands)})"

    def _as_array(self, variable: Tensor) -> str:
        name = self._names[variable]
        return f"asarray({name})[{'None, ' * variable.ndim}...]" if _is_single(variable) else name


def _is_single(variable: Tensor) -> bool:
    return isinstance(variable.type, TensorType) and all(variable.type.broadcastable)


def _as_held(variable: Tensor, array: str) -> str:
    return f"{array}.flat[0]" if _is_single(variable) else array


def _keeps_type(node: Apply) -> bool:
    """Say whether NumPy's promotion is sure to give PyTensor's type."""
    dtype = node.outputs[0].dtype
    return dtype == "bool" or any(operand.dtype == dtype for operand in node.inputs)


def _elementwise(op: Any) -> Callable[..., Any] | None:
    if type(op) in _FUNCTIONS:
        return _FUNCTIONS[type(op)]
    if not getattr(op, "nfunc_spec", None):
        return None
    name = op.nfunc_spec[0]
    library = scipy if name.startswith("scipy.") else np
    return operator.attrgetter(name.removeprefix("scipy."))(library)


def _general(node: Apply, index: int) -> Callable[..., Any]:
    """Return a function from a node's operands, at their full rank, to one of its outputs."""
    op = node.op
    if isinstance(op, Blockwise) and not op.batch_ndim(node):
        return _general(op.core_op.make_node(*node.inputs), index)
    if isinstance(op, DimShuffle):
        order = op.shuffle + op.drop
        key = (*(None if a == "x" else slice(None) for a in op.new_order), *[0] * len(op.drop))
        in_order = order == sorted(order)
        return operator.itemgetter(key) if in_order else lambda x: x.transpose(order)[key]
    if isinstance(op, Sum):
        return functools.partial(np.add.reduce, axis=op.axis)
    if isinstance(op, Dot):
        return operator.matmul

    def perform(*operands: Any) -> Any:
        storage: list[list[Any]] = [[None] for _ in node.outputs]
        op.perform(node, operands, storage)
        return storage[index][0]

    return perform
