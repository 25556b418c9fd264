"""A Python module that needs only NumPy. Names and labels enter it only through `repr`."""

from evojax_nn.model.export.record import Layer, Record
from evojax_nn.model.export.source import filled, numbers


def render(record: Record) -> bytes:
    schema, is_classifier = record.schema, record.schema.classes is not None
    inputs = zip(record.schema.input_names, schema.input_coding.levels, strict=True)
    return filled(
        "model.py.in",
        inputs="\n".join(f"    {pair!r}," for pair in inputs),
        has_names=schema.input_coding.names is not None,
        outputs=repr(list(schema.classes or record.output_names)),
        predict=filled(
            "classify.py.in" if is_classifier else "regress.py.in",
            shape="[:, 0]" if schema.target_coding.is_vector else "",
            logged=record.logged_targets,
        ),
        outside_range=filled("outside_range.py.in") if record.range else "",
        floors=record.floors,
        arrays="\n".join(
            f"_{label.upper()} = np.array([\n{numbers(values)}\n])"
            for label, values in (record.scaling | record.range).items()
        ),
        networks="\n".join(f"    [\n{''.join(map(_layer, layers))}    ]," for layers in record.layers),
    ).encode()


def _layer(layer: Layer) -> str:
    rows = "".join(f"            [{numbers(row, 13).strip(' ,')}],\n" for row in layer.matrix)
    return f"        ({layer.activation!r}, np.array([\n{rows}        ])),\n"
