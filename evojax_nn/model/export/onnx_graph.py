"""An ONNX graph of standard operators, in float64."""

import json
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from evojax_nn.data.coding import Levels
from evojax_nn.model.export.record import Layer, Record

# Old enough for most runtimes: the first set in which `Softmax` acts on one axis, and its file format.
OPSET, IR_VERSION = 13, 7


class _Graph:
    """Calling it adds a node, and gives the name of the result. Operands that are not names are constants."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def _constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def render(record: Record) -> bytes:
    node, schema = _Graph(), record.schema
    centred, is_accepted = _centred_inputs(node, record), _is_accepted(node, record)
    total = node("Sum", *(_network(node, record, layers, centred) for layers in record.layers))
    mean = node("Where", is_accepted, node("Div", total, float(len(record.networks))), np.nan)
    outputs, kind, predictions, width = [], int(TensorProto.DOUBLE), mean, len(record.output_names)
    if schema.classes is not None:
        node("Identity", mean, name="probabilities")
        outputs.append(helper.make_tensor_value_info("probabilities", kind, ["rows", width]))
        position = node("Where", is_accepted, node("ArgMax", mean, axis=1), np.int64(width))
        predictions = node("Gather", _labels(schema.classes), position)
        kind, width = node.constants[-1].data_type, 1
    if schema.target_coding.is_vector:
        predictions = node("Squeeze", predictions, [1])
    node("Identity", predictions, name="y")
    shape: list[str | int] = ["rows"] if schema.target_coding.is_vector else ["rows", width]
    graph = helper.make_graph(
        node.nodes,
        record.name or "model",
        [helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", len(record.schema.input_names)])],
        [helper.make_tensor_value_info("y", kind, shape), *outputs],
        node.constants,
    )
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="evojax_nn",
    )
    helper.set_model_props(model, {key: json.dumps(value) for key, value in _metadata(record).items()})
    return model.SerializeToString()


def _centred_inputs(node: _Graph, record: Record) -> str:
    """Scaling uses `Sum` and `Gemm`: ONNX Runtime drops a `Sub` or `Div` that float32 rounds to nothing."""
    scaling, codes = record.schema.input_scaling, record.indicates
    features = "X"
    if record.categories:
        features = node("Gather", features, record.schema.input_coding.sources, axis=1)
        indicators = node("Cast", node("Equal", features, codes), to=TensorProto.DOUBLE)
        features = node("Where", np.isnan(codes), features, indicators)
    if record.floors:
        floors = np.array([record.floors.get(index, 1.0) for index in range(len(codes))])
        features = node("Where", scaling.logged, _floored_log(node, features, floors), features)
    return node("Sum", features, -scaling.centre)


def _floored_log(node: _Graph, x: str, floors: np.ndarray) -> str:
    logarithm = node("Log", node("Max", x, node("Sum", node("Neg", x), 2 * floors)))
    return node(
        "Where", node("Less", x, floors), node("Sum", node("Neg", logarithm), 2 * np.log(floors)), logarithm
    )


def _is_accepted(node: _Graph, record: Record) -> str:
    """A column of booleans: whether a row is finite, and holds only known categories."""
    # OpenVINO computes in float32, and turns both infinity and this limit into that type's largest number.
    passed = [node("Less", node("Abs", "X"), np.finfo(np.float64).max)]
    passed += [node("Equal", node("Gather", "X", [at], axis=1), codes) for at, codes in record.codes.items()]
    count = node("ReduceSum", node("Cast", node("Concat", *passed, axis=1), to=TensorProto.INT32), [1])
    return node("Equal", count, np.int32(len(record.schema.input_names) + len(record.codes)))


def _labels(classes: Levels) -> np.ndarray:
    """The classes, and last the label of a refused row. Beside NaN, booleans become 0 and 1."""
    kind = np.array(classes).dtype.kind
    return np.array([*classes, "" if kind == "U" else min(*classes, 0) - 1 if kind == "i" else np.nan])


def _network(node: _Graph, record: Record, layers: list[Layer], values: str) -> str:
    first = layers[0]._replace(weights=layers[0].weights / record.schema.input_scaling.spread)
    for layer in (first, *layers[1:]):
        values = node("Gemm", values, layer.weights.T, layer.biases)
        if layer.activation != "linear":
            values = node({"tanh": "Tanh", "logistic": "Sigmoid"}[layer.activation], values)
    classes, scaling = record.schema.classes, record.schema.target_scaling
    if classes is None:
        values = node("Gemm", values, np.diag(scaling.spread), scaling.centre)
        return node("Where", scaling.logged, node("Exp", values), values) if scaling.floors else values
    return node("Softmax", node("Mul", values, [0.0, 1.0]) if len(classes) == 2 else values, axis=1)


def _metadata(record: Record) -> dict[str, Any]:
    categories = {
        record.schema.input_names[column]: dict(zip(map(str, levels), record.codes[column], strict=True))
        for column, levels in record.categories.items()
    }
    return {"inputs": record.schema.input_names, "outputs": record.output_names, "categories": categories}
