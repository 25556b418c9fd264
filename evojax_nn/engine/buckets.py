"""The sizes that tables, layers and batches are rounded up to, so that similar ones share a program."""

SHORTEST_TABLE, SLOTS_APART = 64, 16
COARSE_ROWS, COARSE_INPUTS = (128, 512), (6, 12)


def padded_rows(n_rows: int) -> int:
    """The table length whose programs `n_rows` shares."""
    return _four_to_a_doubling(n_rows, SHORTEST_TABLE)


def padded_slots(n_runs: int) -> int:
    """The slots of a batch for `n_runs` that step together. An empty one costs as much as a full one."""
    return _four_to_a_doubling(n_runs, min(1 << (n_runs - 1).bit_length(), SLOTS_APART))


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


def _four_to_a_doubling(count: int, least_apart: int) -> int:
    unit = max(1 << max(count.bit_length() - 3, 0), least_apart)
    return -(-count // unit) * unit
