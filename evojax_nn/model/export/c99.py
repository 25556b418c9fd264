"""One C99 file. Every name in it begins with the model's, so that several models can share a program."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from evojax_nn.model.export import deviation
from evojax_nn.model.export.record import Record
from evojax_nn.model.export.source import filled, numbers

_ACTIVATIONS = {"tanh": "tanh{f}({x})", "logistic": "0.5{f} + 0.5{f} * tanh{f}(0.5{f} * {x})"}
_ADD_TWO_CLASSES = """\
y[0] += 1 / (1 + exp{f}(out[0]));
y[1] += 1 / (1 + exp{f}(-out[0]));"""
_ADD_CLASSES = """\
{real} top = out[0], total = 0;
for (int i = 1; i < {name}_N_OUTPUTS; i++) top = fmax{f}(top, out[i]);
for (int i = 0; i < {name}_N_OUTPUTS; i++) total += exp{f}(out[i] - top);
for (int i = 0; i < {name}_N_OUTPUTS; i++) y[i] += exp{f}(out[i] - top) / total;"""


def render(record: Record) -> bytes:
    return Source(record).file().encode()


class Source:
    """The text of the C file and of its header. `deviation` repeats its arithmetic, so change both alike."""

    def __init__(self, record: Record) -> None:
        self.record, self.name = record, _identifier(record.name)
        # `f` ends the literals and the maths functions of this type.
        self.real, self.f = ("float", "f") if record.dtype == np.float32 else ("double", "")
        n_inputs, n_outputs = len(record.schema.input_names), len(record.output_names)
        self.fields = {
            "name": self.name,
            "real": self.real,
            "f": self.f,
            "n_inputs": n_inputs,
            "n_features": len(record.indicates),
            "n_outputs": n_outputs,
            "checked_predict": f"{self.name}_predict_{self.real}_{n_inputs}_to_{n_outputs}",
            "accuracy": "".join(f" * {line}\n" for line in self._accuracy()),
        }

    def header(self) -> str:
        return self._filled("model.h.in", declarations=self._declarations().rstrip())

    def file(self) -> str:
        return self._filled(
            "model.c.in",
            declarations=self._declarations(),
            inputs=_strings(self.record.schema.input_names),
            outputs=_strings(self.record.output_names),
            arrays="\n".join(self._arrays()),
            helpers=self._filled("floored_log.c.in") if self.record.floors else "",
            add=_indented(self._additions()),
            features=_indented(self._features()),
            definitions="\n".join(function.partition("*/\n")[2] for function in self._functions),
        )

    def _filled(self, template: str, **fields: object) -> str:
        return filled(template, **self.fields, **fields)

    def _literal(self, value: float) -> str:
        """The shortest that reads back as the nearest number of this type."""
        return f"{np.float32(value)!s}f" if self.f else repr(float(value))

    def _accuracy(self) -> Iterator[str]:
        if not self.f:
            yield "It computes in double, as the model does, and differs from it only by rounding."
            return
        yield from textwrap.wrap(
            f"It computes in float. The same arithmetic was run on {deviation.N_ROWS:,} rows that fill the "
            "training range and reach its corners, and compared with the model's own predictions. Other rows "
            "and maths libraries round differently, so allow for the second number.",
            105,
        )
        for index, largest in enumerate(deviation.largest_deviations(self.record)):
            yield f"  y[{index}]: largest deviation {largest:.2e}, allow {deviation.MARGIN * largest:.2e}"

    def _declarations(self) -> str:
        signatures = (function.partition("\n{")[0] + ";\n" for function in self._functions)
        return self._filled("declarations.c.in", signatures="\n".join(signatures))

    @cached_property
    def _functions(self) -> list[str]:
        """The public ones. Each is a comment, a signature and a body."""
        record, schema = self.record, self.record.schema
        functions = [
            self._filled(
                "predict.c.in",
                meaning="the outputs in theirs" if schema.classes is None else "each class's probability",
                widest=max(len(layer.biases) for layers in record.layers for layer in layers),
                logarithms="".join(
                    f"    z[{index}] = {self.name}_floored_log(z[{index}], {self._literal(floor)});\n"
                    for index, floor in record.floors.items()
                ),
                networks=_indented(self._networks()),
                n_networks=len(record.networks),
            )
        ]
        if record.range:
            functions.append(
                self._filled("outside_range.c.in", sources=numbers(schema.input_coding.sources, 8, str))
            )
        if schema.classes is not None:
            functions.append(self._filled("classify.c.in"))
        if record.categories:
            known = (
                f"    {{{column}, {self._literal(code)}, {_string(str(level))}}},"
                for column, codes in record.codes.items()
                for code, level in zip(codes, record.categories[column], strict=True)
            )
            functions.append(self._filled("category.c.in", known=_indented(known)))
        return functions

    def _arrays(self) -> Iterator[str]:
        arrays = {label: values[None] for label, values in (self.record.scaling | self.record.range).items()}
        for member, layers in enumerate(self.record.layers):
            arrays |= {f"weights_{member}_{depth}": layer.matrix for depth, layer in enumerate(layers)}
        for label, rows in arrays.items():
            lines = "\n".join(numbers(row, literal=self._literal) for row in rows)
            yield f"static const {self.real} {self.name}_{label}[] = {{\n{lines}\n}};"

    def _features(self) -> Iterator[str]:
        for column, codes in self.record.codes.items():
            is_unknown = "\n        && ".join(f"x[{column}] != {self._literal(code)}" for code in codes)
            yield f"if ({is_unknown}) return {column + 1};"
        pairs = zip(self.record.schema.input_coding.sources, self.record.indicates, strict=True)
        for index, (column, code) in enumerate(pairs):
            yield f"z[{index}] = x[{column}]" + (";" if np.isnan(code) else f" == {self._literal(code)};")

    def _networks(self) -> Iterator[str]:
        name = self.name
        for member, layers in enumerate(self.record.layers):
            source = "z"
            for depth, layer in enumerate(layers):
                (n_out, n_in), target = layer.weights.shape, f"h[{depth % 2}]"
                yield f"{name}_layer({name}_weights_{member}_{depth}, {n_in}, {source}, {n_out}, {target});"
                if layer.activation != "linear":
                    value = _ACTIVATIONS[layer.activation].format(x=f"{target}[i]", f=self.f)
                    yield f"for (int i = 0; i < {n_out}; i++) {target}[i] = {value};"
                source = target
            yield f"{name}_add({source}, y);"

    def _additions(self) -> Iterator[str]:
        if (classes := self.record.schema.classes) is not None:
            yield from (
                (_ADD_TWO_CLASSES if len(classes) == 2 else _ADD_CLASSES).format(**self.fields).splitlines()
            )
            return
        for i in range(len(self.record.output_names)):
            value = f"out[{i}] * {self.name}_target_spread[{i}] + {self.name}_target_centre[{i}]"
            yield (
                f"y[{i}] += exp{self.f}({value});"
                if i in self.record.logged_targets
                else f"y[{i}] += {value};"
            )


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
