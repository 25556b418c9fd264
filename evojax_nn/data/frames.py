"""Labelled data from any library. narwhals opens other libraries' frames, and pandas holds their columns."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from evojax_nn.data.coding import Names

PANDAS_INDEX_PREFIX = "__index_level_"  # What Arrow calls the levels of an index that have no name.
_FEW_ROWS = 1000


def unpack(data: Any, label: str, wanted: Names = None) -> tuple[Names, Any]:
    """The column names, if there are any, and the data as a pandas object or as something array-like.

    If the data has names, only the `wanted` columns are converted, and they come in that order.
    """
    if type(data) is np.ndarray and data.dtype.names is None:
        return None, data
    if wanted and hasattr(data, "iloc") and data.ndim == 1 and all(name in data.index for name in wanted):
        data = [data]  # A Series that is labelled with the columns' names is one row.
    data = records_as_frame(data)
    if hasattr(data, "iloc"):
        if data.ndim == 1:
            return None, data
        names = _unique_names(data.columns, label)
        if wanted is None or wanted == names:
            return names, data
        return wanted, data.iloc[:, _positions(wanted, names, label)]
    return _unpack_with_narwhals(data, label, wanted) if hasattr(data, "to_pandas") else (None, data)


def records_as_frame(data: Any) -> Any:
    """Rows that carry their own labels (Series, dicts or a structured array) become a pandas frame."""
    if isinstance(data, list | tuple):
        if not data or not all(hasattr(row, "keys") for row in data):
            return data
        data = list(data)
    elif not isinstance(data, np.ndarray) or data.dtype.names is None:
        return data
    import pandas as pd

    return pd.DataFrame(data)


def _unpack_with_narwhals(data: Any, label: str, wanted: Names) -> tuple[Names, Any]:
    import narwhals.stable.v2 as nw

    if hasattr(data, "__arrow_c_array__"):  # narwhals takes Arrow's tables and columns, but not their chunks.
        import pyarrow as pa

        data = pa.table(data) if hasattr(data, "schema") else pa.chunked_array([data])
    frame = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return None, _pandas_column(frame)
    if not isinstance(frame, nw.DataFrame):
        return None, data
    present = _unique_names(frame.columns, label)
    names = wanted or tuple(name for name in present if not name.startswith(PANDAS_INDEX_PREFIX))
    if names != present:
        frame = frame[:, _positions(names, present, label)]
    # Going straight to NumPy is many times as fast as pandas, unless text makes objects of many numbers.
    others = {dtype for dtype in frame.schema.values() if not (dtype.is_float() or dtype.is_integer())}
    if names and (not others or (others == {nw.String()} and len(frame) <= _FEW_ROWS)):
        return names, frame.to_numpy()
    import pandas as pd

    # Converted as a whole, an Arrow table that came from pandas would turn some columns back into an index.
    return names, pd.DataFrame({column.name: _pandas_column(column) for column in frame.iter_columns()})


def _pandas_column(column: Any) -> Any:
    """The column's own `to_pandas` would lose an Arrow dictionary's type, and fill in its nulls."""
    return column.to_frame().to_pandas().iloc[:, 0]


def _unique_names(columns: Iterable[Any], label: str) -> tuple[str, ...]:
    names = tuple(map(str, columns))
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"{label} has more than one column named {repeated!r}. Rename them.")
    return names


def _positions(wanted: tuple[str, ...], names: tuple[str, ...], label: str) -> list[int]:
    if missing := [name for name in wanted if name not in names]:
        raise ValueError(f"{label} lacks the columns {missing}. It has {list(names)}.")
    return list(map(names.index, wanted))
