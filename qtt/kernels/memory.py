"""A hash table that numbers points in the order in which they are first seen."""

import numpy as np

from qtt.kernels.compiler import Array, kernel

MIXER, SHIFT = np.uint64(0xD6E8FEB86659FD93), np.uint64(32)


@kernel
def numbered(bits: Array, table: Array, keys: Array, count: int) -> tuple[Array, Array]:
    """Each row's number, and the rows that were new. `keys` holds the hashes of `count` so far.

    The table's length is a power of 2. Any entry from `count` up marks a free place.
    """
    numbers, fresh, first = np.empty(len(bits), np.int64), np.empty(len(bits), np.int64), count
    for row in range(len(bits)):
        key = np.uint64(1)
        for column in range(bits.shape[1]):
            key ^= bits[row, column]
            for _ in range(2):
                key = (key ^ (key >> SHIFT)) * MIXER
        place = np.int64(key >> SHIFT) & (len(table) - 1)
        while table[place] < count and keys[table[place]] != key:
            place = (place + 1) & (len(table) - 1)
        if table[place] >= count:
            table[place], keys[count], fresh[count - first] = count, key, row
            count += 1
        numbers[row] = table[place]
    return numbers, fresh[: count - first]


@kernel
def refill(table: Array, keys: Array) -> None:
    """Enter distinct keys in an empty table."""
    for number in range(len(keys)):
        place = np.int64(keys[number] >> SHIFT) & (len(table) - 1)
        while table[place] < number:
            place = (place + 1) & (len(table) - 1)
        table[place] = number
