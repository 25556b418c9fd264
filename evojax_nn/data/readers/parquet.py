"""Parquet files. A few bytes can stand for gigabytes, so sizes are checked before and as it unpacks."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evojax_nn.data.readers.sheet import MAX_BYTES, Format, Sheet, check_size, listed

_BATCH_ROWS = 2**16
_PANDAS_INDEX = "__index_level_0__"


def read_parquet(data: bytes, source: str, known: Collection[str], given: Format) -> Sheet:
    """Numbers keep their types, and anything else becomes text."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        nested = [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]
        table = _unpacked(file, [name for name in file.schema_arrow.names if name not in nested], source)
        # As in a CSV file from pandas, the index comes first and has no name.
        order = sorted(range(table.num_columns), key=lambda index: table.field(index).name != _PANDAS_INDEX)
        names = tuple(name.replace(_PANDAS_INDEX, "") for name in table.select(order).column_names)
        columns = tuple(map(_plain, table.select(order).columns))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(
            f"{source} is a damaged Parquet file, or one of a kind not read here: {error}"
        ) from error
    notes = (f"Left out {listed(nested)}, with lists or records in each cell.",) if nested else ()
    return Sheet(source, names, columns, 1 + np.arange(len(table)), decimal=given.decimal, notes=notes)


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


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    if pa.types.is_temporal(cells.type) or isinstance(cells.type, pa.BaseExtensionType):
        # Arrow would write a duration or a period as a bare count, which would pass for a number.
        cells = pa.chunked_array([pa.array(cells.to_pandas().astype("string"), pa.string())])
    return cells.cast(pa.string()).fill_null("")
