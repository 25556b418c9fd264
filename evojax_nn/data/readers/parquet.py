"""Parquet files. A few bytes can stand for gigabytes, so sizes are checked before and as it unpacks."""

from collections import Counter
from collections.abc import Collection
from json import JSONDecodeError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evojax_nn.data.frames import PANDAS_INDEX_PREFIX
from evojax_nn.data.readers.sheet import MAX_BYTES, Format, Sheet, check_size

_BATCH_ROWS = 2**16


def read_parquet(data: bytes, source: str, known: Collection[str], given: Format) -> Sheet:
    """Numbers keep their types, and anything else becomes text or is marked as unreadable."""
    try:
        # In Arrow's default of nanoseconds, Spark's timestamps beyond the year 2262 would wrap around.
        file = pq.ParquetFile(pa.BufferReader(data), coerce_int96_timestamp_unit="us")
        schema = file.schema_arrow
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        table = _unpacked(file, flat, source)
        index = (schema.pandas_metadata or {}).get("index_columns", ())
    except (pa.ArrowException, OSError, UnicodeError, JSONDecodeError) as error:
        raise ValueError(
            f"{source} is a damaged Parquet file, or one of a kind not read here: {error}"
        ) from error
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise ValueError(f"{source} has more than one column named {repeated[0]!r}. Rename them.")
    # As in a CSV file from pandas, an index without a name comes first.
    fields = sorted(schema, key=lambda field: not field.name.startswith(PANDAS_INDEX_PREFIX))
    columns = [_numbers_or_text(table[field.name]) if field.name in flat else None for field in fields]
    empty = pa.chunked_array([pa.repeat("", len(table))])
    return Sheet(
        source,
        tuple("" if field.name.startswith(PANDAS_INDEX_PREFIX) else field.name for field in fields),
        tuple(empty if cells is None else cells for cells in columns),
        1 + np.arange(len(table)),
        decimal=given.decimal,
        unreadable={at: _described(fields[at].type) for at, cells in enumerate(columns) if cells is None},
        index_names=tuple(name for name in index if isinstance(name, str)),
    )


def _unpacked(file: pq.ParquetFile, names: list[str], source: str) -> pa.Table:
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    check_size(source, sum(group.num_rows for group in groups), file.metadata.num_columns)
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    check_size(source, n_bytes=sum(chunk.total_uncompressed_size for chunk in chunks))
    # A text is stored once however many rows repeat it, so a row is at most as long as its texts' chunks.
    texts = sum(chunk.total_uncompressed_size for chunk in chunks if "BYTE_ARRAY" in chunk.physical_type)
    batches, n_bytes = [], 0
    for batch in file.iter_batches(min(max(MAX_BYTES // (1 + texts), 1), _BATCH_ROWS), columns=names):
        batches.append(batch)
        n_bytes += sum(map(_size, batch.columns))
        check_size(source, n_bytes=n_bytes)
    return pa.Table.from_batches(batches) if batches else file.schema_arrow.empty_table()


def _size(cells: pa.Array) -> int:
    """In bytes, once a dictionary's values are written out."""
    return (cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells).nbytes


def _numbers_or_text(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """None if the cells are neither. That must not stop a file whose other columns are all that is needed."""
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return cells
    try:
        if pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType):
            # Arrow would write a duration or a period as a bare count, which would pass for a number.
            cells = pa.chunked_array([pa.array(cells.to_pandas().astype("string"), pa.string())])
        texts = cells.cast(pa.string()).fill_null("")
    except (pa.ArrowException, ValueError, OverflowError):
        return None
    return _without_trailing_zeros(texts) if pa.types.is_temporal(kind) else texts


def _without_trailing_zeros(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """Drop fractions of a second that are zero, and then the time of day if it is midnight in every row."""
    times = pc.replace_substring_regex(times, r"\.0+(\D|$)", r"\1")
    are_dates = pc.all(pc.match_substring_regex(times, r"^$|-\d\d 00:00:00$")).as_py()
    return pc.replace_substring(times, " 00:00:00", "") if are_dates else times


def _described(kind: pa.DataType) -> str:
    if pa.types.is_nested(kind):
        return "lists or records"
    return "times that cannot be written as text" if pa.types.is_temporal(kind) else "binary data"
