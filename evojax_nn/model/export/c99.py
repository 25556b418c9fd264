"""One C99 file. Every name in it begins with the model's, so that several models can share a program."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from evojax_nn.model.export.record import Record
from evojax_nn.model.export.source import filled, numbers

_ACTIVATIONS = {"tanh": "tanh({})", "logistic": "0.5 + 0.5 * tanh(0.5 * {})"}
_ADD_TWO_CLASSES = """\
y[0] += 1 / (1 + exp(out[0]));
y[1] += 1 / (1 + exp(-out[0]));"""
_ADD_CLASSES = """\
double top = out[0], total = 0;
for (int i = 1; i < {name}_N_OUTPUTS; i++) top = fmax(top, out[i]);
for (int i = 0; i < {name}_N_OUTPUTS; i++) total += exp(out[i] - top);
for (int i = 0; i < {name}_N_OUTPUTS; i++) y[i] += exp(out[i] - top) / total;"""


def render(record: Record) -> bytes:
    name, classes = _identifier(record.name), record.schema.classes
    functions = list(_further_functions(record, name))
    return filled(
        "model.c.in",
        name=name,
        meaning="the outputs in theirs" if classes is None else "each class's probability",
        n_inputs=len(record.schema.input_names),
        n_features=len(record.indicates),
        n_outputs=len(record.output_names),
        n_networks=len(record.networks),
        widest=max(len(layer.biases) for layers in record.layers for layer in layers),
        inputs=_strings(record.schema.input_names),
        outputs=_strings(record.output_names),
        arrays="\n".join(
            f"static const double {name}_{label}[] = {{\n" + "\n".join(map(numbers, rows)) + "\n};"
            for label, rows in _arrays(record)
        ),
        helpers=filled("floored_log.c.in", name=name) if record.floors else "",
        add=_indented(_additions(record, name)),
        features=_indented(_features(record, name)),
        networks=_indented(_networks(record, name)),
        declarations="".join("\n" + function.partition("\n{")[0] + ";\n" for function in functions),
        definitions="".join("\n" + function.partition("*/\n")[2] for function in functions).rstrip(),
    ).encode()


def _arrays(record: Record) -> Iterator[tuple[str, Iterable[np.ndarray]]]:
    yield from ((label, [values]) for label, values in record.scaling.items())
    for member, layers in enumerate(record.layers):
        for depth, layer in enumerate(layers):
            yield f"weights_{member}_{depth}", layer.matrix


def _features(record: Record, name: str) -> Iterator[str]:
    for column, codes in record.codes.items():
        is_unknown = "\n        && ".join(f"x[{column}] != {code!r}" for code in codes)
        yield f"if ({is_unknown}) return {name}_refuse({column}, y);"
    pairs = zip(record.schema.input_coding.sources, record.indicates.tolist(), strict=True)
    for index, (column, code) in enumerate(pairs):
        yield f"z[{index}] = x[{column}]" + (";" if np.isnan(code) else f" == {code!r};")
    for index, floor in record.floors.items():
        yield f"z[{index}] = {name}_floored_log(z[{index}], {floor!r});"


def _additions(record: Record, name: str) -> Iterator[str]:
    if (classes := record.schema.classes) is not None:
        yield from (_ADD_TWO_CLASSES if len(classes) == 2 else _ADD_CLASSES).format(name=name).splitlines()
        return
    for i in range(len(record.output_names)):
        value = f"out[{i}] * {name}_target_spread[{i}] + {name}_target_centre[{i}]"
        yield f"y[{i}] += exp({value});" if i in record.logged_targets else f"y[{i}] += {value};"


def _networks(record: Record, name: str) -> Iterator[str]:
    for member, layers in enumerate(record.layers):
        source = "z"
        for depth, layer in enumerate(layers):
            (n_out, n_in), target = layer.weights.shape, f"h[{depth % 2}]"
            yield f"{name}_layer({name}_weights_{member}_{depth}, {n_in}, {source}, {n_out}, {target});"
            if layer.activation != "linear":
                value = _ACTIVATIONS[layer.activation].format(f"{target}[i]")
                yield f"for (int i = 0; i < {n_out}; i++) {target}[i] = {value};"
            source = target
        yield f"{name}_add({source}, y);"


def _further_functions(record: Record, name: str) -> Iterator[str]:
    """Each is a comment, a signature and a body."""
    if record.schema.classes is not None:
        yield filled("classify.c.in", name=name)
    if record.categories:
        known = (
            f"    {{{column}, {code!r}, {_string(str(level))}}},"
            for column, codes in record.codes.items()
            for code, level in zip(codes, record.categories[column], strict=True)
        )
        yield filled("category.c.in", name=name, known=_indented(known))


def _identifier(name: str) -> str:
    """Letters outside ASCII become their code points, so that different names stay different."""
    spelled = re.sub(r"[^\0-\x7f]", lambda found: f"u{ord(found[0]):04x}", name)
    spelled = re.sub(r"\W", "_", spelled)
    return spelled if spelled[:1].isalpha() else f"model_{spelled}"


def _strings(texts: list[str]) -> str:
    return _indented(f"/* {index} */ {_string(text)}," for index, text in enumerate(texts))


def _string(text: str) -> str:
    """In ASCII. An octal escape ends after three digits, unlike hex, and `?` could start a trigraph."""
    spelled = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    readable = "" if text.isascii() else " /* " + re.sub(r"\W", " ", text) + " */"
    return f'"{"".join(spelled)}"{readable}'


def _indented(lines: Iterable[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)
