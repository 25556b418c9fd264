"""The sizes that tables and layers are rounded up to, so that similar ones share a compiled program."""

SHORTEST_TABLE = 64


def padded_rows(n_rows: int) -> int:
    """The table length whose programs `n_rows` shares. There are four to each doubling."""
    unit = max(1 << max(n_rows.bit_length() - 3, 0), SHORTEST_TABLE)
    return -(-n_rows // unit) * unit


def padded_width(nodes: int) -> int:
    """The width whose program a layer shares: 4, 8, 16, 24, 32, 48, 64, 96 and so on."""
    power = max(1 << (nodes - 1).bit_length(), 4)
    return power * 3 // 4 if 16 < nodes <= power * 3 // 4 else power
