"""Takes a batch of lines apart into templates and parameters, all at once.

This is much as pg_stat_statements does with a query. A line's parameters are its relations' file
numbers and its block numbers. The numbers that decoding ignores (LSNs, transaction ids, offsets,
times) are left out. What remains is the line's template. Spaces and commas go with the numbers, so
damage to those alone, which changes no meaning, can pass unnoticed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
_Bytes = NDArray[np.uint8]
_Flags = NDArray[np.bool_]
# Eight bytes of text each. numpy's stubs take any arithmetic on them for signed.
_Words = NDArray[Any]

# Without these, a list of offsets also looks the same whatever its length.
_LEFT_OUT = b"0123456789, >-"
# A byte with this bit set is no longer one of those.
_KEEP = np.uint8(0x80)
_PARAMETER = 0xFF
# Columns of the header.
_RMGR, _LENGTH, _SLASH, _TOTAL, _LSN = 6, 33, 39, 40, 69
_LENGTH_DIGITS, _LOW_DIGITS, _MOST_DIGITS = 6, 8, 10
_BEFORE_PREV = len(", prev ")
_PADDING = b"\n" + b" " * 127
_EACH_BYTE = 0x0101_0101_0101_0101


class Normalized(NamedTuple):
    """The arrays have an item for each line, and for an empty one that is added at the end."""

    templates: list[bytes]
    starts: Integers
    follows: _Flags
    """The line has the usual columns, and its `prev` names the line before."""
    lsns: NDArray[np.uint64]
    first_parameters: Integers
    """Where each line's own start in the next two, which have an item for each parameter."""
    parameters: Integers
    offsets: Integers


def normalize(batch: bytes, lsn_width: int) -> Normalized:
    text = np.frombuffer(bytearray().join([batch, _PADDING, b" " * (-len(batch) % 64)]), np.uint8)
    if not batch.isascii():
        text[text >= _KEEP] = _KEEP - 1
    ends = np.flatnonzero(text == ord("\n"))
    starts = np.concatenate(([0], ends[:-1] + 1))
    is_long = ends - starts > _LSN + 2 * lsn_width + _BEFORE_PREV
    lsns, follows = _chain(text, starts, is_long, lsn_width)
    _blank_headers(text, starts[is_long], lsn_width)

    offsets, kept = _classify(text)
    parameters, digits = _decimals(text, offsets)
    first_parameters = np.searchsorted(offsets, starts)
    follows[np.searchsorted(ends, offsets[digits > _MOST_DIGITS])] = False

    text |= np.multiply(kept, _KEEP, out=kept)
    _keep_two_bytes(text, offsets + digits)
    text[offsets] = _PARAMETER
    templates = text.tobytes().translate(None, _LEFT_OUT).split(b"\n")
    del templates[-1]
    return Normalized(templates, starts, follows, lsns, first_parameters, parameters, offsets)


def _at_each_byte(text: _Bytes, kind: str) -> NDArray[Any]:
    """A view with a value of this kind starting at every offset."""
    return np.ndarray(len(text) - np.dtype(kind).itemsize, kind, text.data, strides=(1,))


def _chain(
    text: _Bytes, starts: Integers, is_long: _Flags, lsn_width: int
) -> tuple[_Words, _Flags]:
    words, lsn_at = _at_each_byte(text, "<u8"), starts + _LSN
    high_digits = lsn_width - _LOW_DIGITS - 1
    (high, low), (prev_high, prev_low) = (
        (words[at] << 8 * (8 - high_digits), words[at + high_digits + 1])
        for at in (lsn_at, lsn_at + lsn_width + _BEFORE_PREV)
    )
    lsns = _hexadecimals(high) << 32 | _hexadecimals(low)
    # An indented line, or a long name, moves the LSNs out of these columns.
    follows = is_long & (text[lsn_at - 2] == ord(":")) & (text[lsn_at + lsn_width] == ord(","))
    follows &= text[starts + _SLASH] == ord("/")
    follows[1:] &= is_long[:-1] & (lsns[1:] > lsns[:-1])
    follows[1:] &= (prev_high[1:] == high[:-1]) & (prev_low[1:] == low[:-1])
    follows[0] = False
    return lsns, follows


def _blank_headers(text: _Bytes, starts: Integers, lsn_width: int) -> None:
    lsn_fields = _at_each_byte(text, f"S{lsn_width}")
    for column in (_LSN, _LSN + lsn_width + _BEFORE_PREV):
        lsn_fields[starts + column] = b" " * lsn_width
    words, length_bytes = _at_each_byte(text, "<u8"), (1 << 8 * _LENGTH_DIGITS) - 1
    has_image = (words[starts + _LENGTH] ^ words[starts + _TOTAL]) & length_bytes != 0
    text[starts + _SLASH] = np.where(has_image, ord("*"), ord(" "))
    # The length of a Transaction record can show that its line is cut.
    lengths = starts[text[starts + _RMGR] == ord("T")] + _LENGTH
    words[lengths] |= np.uint64(int(_KEEP) * _EACH_BYTE & length_bytes)


def _classify(text: _Bytes) -> tuple[Integers, _Bytes]:
    """Where the parameters start, and 1 for each other digit that matters.

    This works on words with a bit for each byte of the text.
    """
    digit = _bits(text >= ord("0")) & _bits(text <= ord("9"))
    slash = _bits(text == ord("/"))
    # A directory's numbers end at a slash. Each round doubles the digits that are reached.
    in_directory, digits = digit & _before(slash), digit
    for reach in (1, 2, 4, 8):
        in_directory |= digits & _before(in_directory, reach)
        digits = digits & _before(digits, reach)
    # A parameter ends a path, or comes after `blk`.
    opening = slash | _after(_bits(text == ord("k"))) & _bits(text == ord(" "))
    parameter = digit & ~in_directory & _after(opening)
    # Two digits are part of a word, as in Heap2, 0x20, #1 and PG_18.
    word = _bits(text >= ord("A")) & _bits(text != ord("[")) | _bits(text == ord("#"))
    in_word = digit & _after(word)
    in_word |= digit & _after(in_word)
    return np.flatnonzero(_unpacked(parameter).view(np.bool_)), _unpacked(in_directory | in_word)


def _bits(flags: _Flags) -> _Words:
    return np.packbits(flags, bitorder="little").view("<u8")


def _unpacked(bits: _Words) -> _Bytes:
    return np.unpackbits(bits.view(np.uint8), bitorder="little")


def _before(bits: _Words, distance: int = 1) -> _Words:
    moved = bits >> distance
    moved[:-1] |= bits[1:] << 64 - distance
    return moved


def _after(bits: _Words) -> _Words:
    moved = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def _keep_two_bytes(text: _Bytes, offsets: Integers) -> None:
    """Within the line. After a parameter, they show whether its digits were split."""
    for _ in range(2):
        offsets = offsets[text[offsets] != ord("\n")]
        text[offsets] |= _KEEP
        offsets = offsets + 1


def _decimals(text: _Bytes, offsets: Integers) -> tuple[Integers, Integers]:
    """The values, and how many digits each has."""
    words = _at_each_byte(text, "<u8")
    values, digits = _leading_digits(words[offsets])
    longer = np.flatnonzero(digits == 8)
    rest, more_digits = _leading_digits(words[offsets[longer] + 8])
    values[longer] = values[longer] * 10**more_digits + rest
    digits[longer] += more_digits
    return values, digits


def _leading_digits(words: _Words) -> tuple[Integers, Integers]:
    words = words ^ ord("0") * _EACH_BYTE
    others = (words + (0x80 - 10) * _EACH_BYTE | words) & 0x80 * _EACH_BYTE
    digits = np.bitwise_count(~others & others - 1) >> 3
    values = _value_of(words << 64 - 8 * digits, 10)
    return values.astype(np.int64), digits.astype(np.int64)


def _hexadecimals(words: _Words) -> _Words:
    return _value_of((words & 0x0F * _EACH_BYTE) + 9 * (words >> 6 & _EACH_BYTE), 16)


def _value_of(digits: _Words, base: int) -> _Words:
    """Each byte is a digit, and the first is the highest. Neighbours merge, three times over."""
    digits = digits * base + (digits >> 8) & 0x00FF_00FF_00FF_00FF
    digits = digits * base**2 + (digits >> 16) & 0x0000_FFFF_0000_FFFF
    digits = digits * base**4 + (digits >> 32) & 0xFFFF_FFFF
    return np.asarray(digits)
