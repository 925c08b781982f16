"""An ONNX graph under construction, and the symbolic values that torch modules run on to build it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from .precision import Precision
from .session import BORROWED

WEIGHTS_FILE = "weights.bin"
CONTRIB = "com.microsoft"

# Each torch function that a stage may call on a symbolic value, and the function that writes its nodes.
LOWERINGS: dict[Callable[..., Any], Callable[..., Any]] = {}

_FLOAT_TYPES = {
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float32: TensorProto.FLOAT,
    torch.float64: TensorProto.DOUBLE,
}
_INLINE_BYTES = 1024
_PAGE = 65536  # Aligned weights can be mapped rather than read, on every system.


@dataclass(eq=False)
class Value:
    """Stands for a tensor that is known only at run time. Whatever depends on weights alone is simply computed."""

    graph: Graph
    name: str
    # How it was made, where a later lowering can skip that work.
    rectifies: Value | None = None  # It is the ReLU of this.
    factors: tuple[Value, Value] | None = None  # It is the first times a positive number for each row.
    _made: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function not in LOWERINGS:
            raise NotImplementedError(f"The engine has no lowering for {function.__name__}.")
        return LOWERINGS[function](*args, **kwargs or {})

    def then(self, operation: str, *inputs: Any, **attributes: Any) -> Value:
        """A node whose first input is this value."""
        return self.graph.node(operation, self, *inputs, **attributes)

    def once[Result](self, make: Callable[..., Result], *arguments: Any) -> Result:
        """What `make` first gave for this value, so that several lowerings share its nodes."""
        if make not in self._made:
            self._made[make] = make(self, *arguments)
        return self._made[make]

    def __add__(self, other: Any) -> Value:
        return self.then("Add", other)

    def __sub__(self, other: Any) -> Value:
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> Value:
        return self if isinstance(other, float) and other == 1 else self.then("Mul", other)

    def __truediv__(self, other: Any) -> Value:
        return self.then("Div", other)

    __radd__, __rmul__ = __add__, __mul__


class Graph:
    """Large constants go straight to `weights`, so that building holds one matrix at a time."""

    def __init__(
        self, precision: Precision, weights: BinaryIO, module: torch.nn.Module, output_balance: Callable[[], np.ndarray]
    ) -> None:
        self.precision = precision
        self.output_balance = output_balance
        self._weights = weights
        self._parameters: dict[torch.Tensor, str] = {weight: name for name, weight in module.named_parameters()}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._borrowed: dict[str, onnx.ValueInfoProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, example: np.ndarray) -> Value:
        name, kind = f"input{len(self._inputs)}", helper.np_dtype_to_tensor_dtype(example.dtype)
        self._inputs.append(helper.make_tensor_value_info(name, kind, [None] * example.ndim))
        return Value(self, name)

    def borrow(self, weight: torch.Tensor) -> Value:
        """A parameter that the session is lent by the model, so that no graph holds a copy of it."""
        name = BORROWED + self._parameters[weight]
        self._borrowed[name] = helper.make_tensor_value_info(name, _FLOAT_TYPES[weight.dtype], weight.shape)
        return Value(self, name)

    def node(self, operation: str, *inputs: Any, **attributes: Any) -> Value:
        return self.nodes(operation, 1, *inputs, **attributes)[0]

    def nodes(self, operation: str, outputs: int, *inputs: Any, **attributes: Any) -> list[Value]:
        """Adds a node. An input is a value, a constant, or None for an optional one that is left out."""
        names = [f"{operation}{len(self._nodes)}_{i}" for i in range(outputs)]
        self._nodes.append(helper.make_node(operation, [*map(self._name, inputs)], names, names[0], **attributes))
        return [Value(self, name) for name in names]

    def _name(self, given: Any) -> str:
        if given is None:
            return ""
        if isinstance(given, Value):
            return given.name
        name = f"constant{len(self._constants)}"
        self._constants.append(self._store(as_array(given), name))
        return name

    def _store(self, array: np.ndarray, name: str) -> onnx.TensorProto:
        if array.nbytes <= _INLINE_BYTES:
            return numpy_helper.from_array(array, name)
        self._weights.write(bytes(-self._weights.tell() % (_PAGE if array.nbytes > _PAGE else 64)))
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": WEIGHTS_FILE, "offset": self._weights.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.write(np.ascontiguousarray(array).data)
        return tensor

    def finish(self, outputs: Sequence[Value]) -> onnx.ModelProto:
        """Leaves out the nodes that no output needs."""
        needed, nodes = {value.name for value in outputs}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self._constants if constant.name in needed]
        results = [onnx.ValueInfoProto(name=value.name) for value in outputs]
        graph = helper.make_graph(nodes[::-1], "stage", [*self._inputs, *self._borrowed.values()], results, constants)
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=10)


def as_array(constant: Any) -> np.ndarray:
    if isinstance(constant, torch.Tensor):
        return (constant.float() if constant.is_floating_point() else constant).detach().cpu().numpy()
    return np.asarray(constant, np.float32 if type(constant) is float else None)
