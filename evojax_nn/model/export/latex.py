"""One network as formulas, in a LaTeX document. Pruned weights are left out, and numbers are exact."""

from collections.abc import Iterator

import numpy as np

from evojax_nn.data.coding import indicated, printable
from evojax_nn.model.export.record import Record
from evojax_nn.model.export.source import filled

TERMS_A_LINE = 3
_FUNCTIONS = {"tanh": r"\tanh", "logistic": r"\operatorname{logistic}"}
_FLOORED_LOG = r"\operatorname{flog}"
_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}"}
    | {"'": r"\textquotesingle{}", "`": r"\textasciigrave{}"}
    | {"-": "-{}", ",": ",{}"}  # Two in a row would be set as one dash or quotation mark.
)


def render(record: Record) -> bytes:
    if len(record.networks) > 1:
        raise ValueError(
            f"A formula is for a single network, and this model is the mean of {len(record.networks)}. "
            "Export a single model, such as `model` of a fit, or use .c, .py or .onnx."
        )
    used = np.flatnonzero(record.layers[0][0].weights.any(axis=0))
    legend = "\n".join(rf"\item[{{${symbol}$}}] {meaning}" for symbol, meaning in _legend(record, used))
    return filled(
        "model.tex.in",
        characters="\n".join(
            rf"  \spell{{{each}}}{{{ord(each):04X}}}" for each in sorted(set(legend)) if not each.isascii()
        ),
        legend=legend,
        formulas=" \\\\\n".join(f"{left} &= {right}" for left, right in _formulas(record, used)),
    ).encode()


def _legend(record: Record, used: np.ndarray) -> Iterator[tuple[str, str]]:
    meanings: list[str] = []
    for name, levels in zip(
        map(_text, record.schema.input_names), record.schema.input_coding.levels, strict=True
    ):
        if levels is None:
            meanings.append(name)
            continue
        texts = [_text(str(level)) for level in levels]
        other = texts[0] if len(levels) == 2 else "another category seen in training"
        meanings += [f"1 if {name} is {texts[at]}, and 0 if it is {other}" for at in indicated(levels)]
    yield from ((_symbol("x", index), meanings[index]) for index in used)
    for index, name in enumerate(map(_text, record.output_names)):
        is_target = record.schema.classes is None
        yield (
            (_symbol("y", index), name) if is_target else (_symbol("p", index), f"the probability of {name}")
        )
    if any(layer.activation == "logistic" for layer in record.layers[0]):
        yield _FUNCTIONS["logistic"] + "(s)", "$1 / (1 + e^{-s})$"
    if record.floors.keys() & used.tolist():
        yield _FLOORED_LOG + "(x, a)", r"$\ln x$ if $x \ge a$, and otherwise $2 \ln a - \ln(2a - x)$"


def _formulas(record: Record, used: np.ndarray) -> Iterator[tuple[str, str]]:
    (layers,), schema = record.layers, record.schema
    for index in used:  # Folding the scaling into the weights would cancel the digits of 1e9 plus a fraction.
        value = _symbol("x", index)
        if index in record.floors:
            value = rf"{_FLOORED_LOG}({value}, {_number(record.floors[index])})"
        shifted = _sum([(1, value), (-schema.input_scaling.centre[index], "")])
        yield _symbol("z", index), rf"\frac{{{shifted}}}{{{_number(schema.input_scaling.spread[index])}}}"
    letters = ["z", *(f"h^{{({depth})}}" if len(layers) > 2 else "h" for depth in range(1, len(layers))), "u"]
    for layer, source, target in zip(layers, letters, letters[1:], strict=False):
        for index, (weights, bias) in enumerate(zip(layer.weights, layer.biases, strict=True)):
            total = _sum([*((weight, _symbol(source, at)) for at, weight in enumerate(weights)), (bias, "")])
            function = _FUNCTIONS.get(layer.activation)
            yield _symbol(target, index), rf"{function}({total})" if function else total
    outputs = [_symbol("u", index) for index in range(len(layers[-1].biases))]
    if schema.classes is None:
        for index, output in enumerate(outputs):
            spread, centre = schema.target_scaling.spread[index], schema.target_scaling.centre[index]
            value = _sum([(spread, output), (centre, "")])
            yield _symbol("y", index), rf"\exp({value})" if index in record.logged_targets else value
        return
    odds = ["1"] * (len(outputs) == 1) + [rf"\exp({output})" for output in outputs]
    yield "S", _sum([(1, each) for each in odds])
    yield from ((_symbol("p", index), f"{each} / S") for index, each in enumerate(odds))


def _sum(terms: list[tuple[float, str]]) -> str:
    written = ""
    for position, (factor, symbol) in enumerate(term for term in terms if term[0] != 0):
        if position and position % TERMS_A_LINE == 0:
            written += " \\\\\n  &\\qquad"
        size = _number(abs(factor))
        product = size if not symbol else symbol if size == "1" else rf"{size}\,{symbol}"
        written += f" {'-' if factor < 0 else '+'} {product}"
    return written.removeprefix(" + ").strip() or "0"


def _number(value: float) -> str:
    digits, _, power = repr(float(value)).removesuffix(".0").partition("e")
    return rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits


def _symbol(letter: str, index: int) -> str:
    return f"{letter}_{{{index + 1}}}"


def _text(text: str) -> str:
    return rf"\textsf{{{printable(text).translate(_ESCAPES)}}}"
