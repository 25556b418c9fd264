"""The sizes that tables and layers are rounded up to, so that similar ones share a compiled program."""

SHORTEST_TABLE = 64
COARSE_ROWS, COARSE_INPUTS = (128, 512), (6, 12)


def padded_rows(n_rows: int) -> int:
    """The table length whose programs `n_rows` shares. There are four to each doubling."""
    unit = max(1 << max(n_rows.bit_length() - 3, 0), SHORTEST_TABLE)
    return -(-n_rows // unit) * unit


def coarse_shape(n_rows: int, n_inputs: int, most_rows: int) -> tuple[int, int]:
    """The rows and inputs whose programs a table shares, in a job that is short up to `most_rows` rows.

    Such a job takes far longer to compile than to run, so it gains more from sharing than padding costs it.
    """
    if n_rows > most_rows or n_inputs > COARSE_INPUTS[-1]:
        return padded_rows(n_rows), n_inputs
    rows = next(each for each in COARSE_ROWS if each >= n_rows)
    return rows, next(each for each in COARSE_INPUTS if each >= n_inputs)


def padded_width(nodes: int) -> int:
    """The width whose program a layer shares: 4, 8, 16, 24, 32, 48, 64, 96 and so on."""
    power = max(1 << (nodes - 1).bit_length(), 4)
    return power * 3 // 4 if 16 < nodes <= power * 3 // 4 else power
