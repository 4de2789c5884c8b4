"""An ONNX graph under construction, whose values take Python's operators."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"
_OPSETS, _IR_VERSION = {"": 21, ML: 5}, 10


@dataclass(frozen=True)
class Value:
    """A tensor in a graph."""

    graph: "Graph"
    name: str

    def then(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        """The result of an operator whose first input is this."""
        return self.graph.apply(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.then("Div", other)

    def __floordiv__(self, other: Any) -> "Value":
        """For whole numbers. The half keeps it exact where a runtime multiplies by 1 / other."""
        return ((self + 0.5) / other).then("Floor")

    def __mod__(self, other: Any) -> "Value":
        return self - self // other * other

    def clipped(self, low: Any, high: Any) -> "Value":
        """Within bounds, but NaN stays NaN, which ONNX's own Clip does not promise."""
        raised = self.then("Less", low).then("Where", low, self)
        return raised.then("Greater", high).then("Where", high, raised)

    def as_double(self) -> "Value":
        """As float64."""
        return self.then("Cast", to=onnx.TensorProto.DOUBLE)


def _declared(name: str, dtype: Any, shape: list[Any]) -> Any:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *shape]
    )


class Graph:
    """Python numbers that are given to an operator become float64 constants."""

    def __init__(self, reserved: list[str]) -> None:
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._constants: list[Any] = []
        self._taken = set(reserved)

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: Any, width: int) -> Value:
        """A (rows, width) input, under one of the reserved names."""
        self._inputs.append(_declared(name, dtype, [width]))
        return Value(self, name)

    def constant(self, value: Any) -> Value:
        """Any number or array."""
        array = np.array(value, float) if isinstance(value, int | float) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, self._fresh(f"c{len(self._taken)}")))
        return Value(self, self._constants[-1].name)

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """An operator's one output. Attributes that are arrays become tensors."""
        names = [(own if isinstance(own, Value) else self.constant(own)).name for own in inputs]
        given = {
            k: numpy_helper.from_array(v) if isinstance(v, np.ndarray) else v
            for k, v in attributes.items()
        }
        output = self._fresh(f"v{len(self._taken)}")
        self._nodes.append(helper.make_node(operator, names, [output], **given))
        return Value(self, output)

    def output(self, name: str, value: Value, dtype: Any, shape: list[Any]) -> None:
        """Give out a value, which has some `shape` after its rows."""
        self._nodes.append(helper.make_node("Identity", [value.name], [name := self._fresh(name)]))
        self._outputs.append(_declared(name, dtype, shape))

    def serialized(self) -> bytes:
        """The contents of the file."""
        graph = helper.make_graph(
            self._nodes, "truewood", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="truewood"
        )
        return model.SerializeToString()
