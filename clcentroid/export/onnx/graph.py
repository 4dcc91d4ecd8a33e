"""Building a graph by calls that name their results."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

Value = str  # the name of a tensor


class Graph:
    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._prefix, self._count = "_", 0
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"

    def __call__(
        self, operator: str, *inputs: Value | ArrayLike, output: str = "", **attributes: Any
    ) -> Value:
        """An input that is not a name becomes a constant: of doubles, or else of int64."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        output = output or self._new_name()
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, values: ArrayLike) -> Value:
        array = np.asarray(values)
        if array.dtype.kind in "iu":
            array = array.astype(np.int64)
        self.constants.append(numpy_helper.from_array(array, name := self._new_name()))
        is_narrow = array.dtype in (np.float16, np.float32)  # stored so, for a small file
        return self.doubles(name) if is_narrow else name

    def only_if(self, condition: Value, then: Callable[[], Value], otherwise: Value) -> Value:
        """Of integers. The nodes that `then` adds run only where the condition holds."""
        branches, outer = {}, self.nodes
        for name, add in ("then_branch", then), ("else_branch", lambda: otherwise):
            self.nodes = []
            result = helper.make_tensor_value_info(self("Identity", add()), TensorProto.INT64, None)
            branches[name] = helper.make_graph(self.nodes, self._new_name(), [], [result])
        self.nodes = outer
        return self("If", condition, **branches)

    def doubles(self, value: Value) -> Value:
        return self("Cast", value, to=TensorProto.DOUBLE)

    def integers(self, value: Value) -> Value:
        return self("Cast", value, to=TensorProto.INT64)

    def clipped(self, value: Value, least: float, most: float) -> Value:
        return self("Min", self("Max", value, float(least)), float(most))

    def columns(self, value: Value, first: int, count: int) -> Value:
        return self("Slice", value, [first], [first + count], [1])

    def _new_name(self) -> Value:
        self._count += 1
        return f"{self._prefix}{self._count}"
