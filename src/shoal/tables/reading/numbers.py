"""Numbers as people write them: decimal commas, grouped thousands, percent and currency signs, units, durations."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Array, Indices, Mask

MARKS = (".", ",")
DURATIONS = ("h:mm", "h:mm:ss")
_CURRENCY = r"(?:\b(?:R|US|A|AU|C|CA|NZ|HK)\$|[$€£¥₹₩₽]|\b(?:USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|kr)\b|zł|Kč)"
_SAME_UNIT = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "lbs": "lb", "kgs": "kg"}
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_UNIT = rf"{_SPACE}[^\d\s]{{1,7}}[23]?|°[CF]?|[kmµ]g|[kcmµn]m|m[lLsVA]|lbs?|oz|k?Hz|[kM]?Pa|kWh?"
_NARROW = str.maketrans("−－＋．，％０１２３４５６７８９", "--+.,%0123456789")
_SWAP = bytes.maketrans(b",.", b".,")
_DURATION = r"^(?P<sign>-?)(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?$"
_GAP_CODE = re.compile(r"-9{2,}0*(\.9*|\.0|\.25)?|9{3,}(\.9*|\.0)?")


@dataclass(frozen=True)
class Numbers:
    """Cells read under one decimal mark. Bare numbers need nothing but their `values`."""

    values: Array  # NaN where a cell is null or is no number
    units: Sequence[str] = ()
    unit_of: Indices | None = None  # each cell's place among the units, or −1
    limit_of: Array | None = None  # −1 for a cell such as <0.05, +1 for >200, else 0

    @cached_property
    def is_read(self) -> Mask:
        return ~np.isnan(self.values)


def parse_numbers(cells: Any, mark: str) -> Numbers:
    """With `mark` as the decimal mark."""
    if (values := _bare_numbers(cells, mark)) is not None:
        return Numbers(values)
    coded = pc.dictionary_encode(cells).combine_chunks()
    places = coded.indices.fill_null(-1).to_numpy()
    words = coded.dictionary
    if _matching(words, "[−０-９]").any():
        words = pa.array([word.translate(_NARROW) for word in words.to_pylist()], pa.string())
    words, limits = _without_limits(pc.utf8_trim_whitespace(words))
    bare, units = _without_units(words)
    values = _parse_bare(bare, mark, percent=units == "%")
    _add_durations(words, values, units)
    has_unit = (units != "") & ~np.isnan(values)
    names, codes = np.unique(units[has_unit].astype(str), return_inverse=True)
    unit_of = np.full(len(values) + 1, -1)
    unit_of[:-1][has_unit] = codes
    limit_of = np.append(limits * ~np.isnan(values), 0)
    return Numbers(np.append(values, np.nan)[places], names.tolist(), unit_of[places], limit_of[places])


def both_readings(cells: Any) -> dict[str, Numbers]:
    """Under each decimal mark. Bare numbers that have one of them mean something under the other only as thousands."""
    for mark, other in MARKS, MARKS[::-1]:
        if (values := _bare_numbers(cells, mark)) is not None:
            has_mark = pc.match_substring(cells, mark).fill_null(False).to_numpy(zero_copy_only=False)
            otherwise = np.where(has_mark, np.nan, values)
            if has_mark.any():
                thousands = pc.match_substring_regex(cells, rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
                thousands = thousands.fill_null(False).to_numpy(zero_copy_only=False)
                otherwise[thousands] = np.rint(1000 * values[thousands])
            return {mark: Numbers(values), other: Numbers(otherwise)}
    if not pc.any(pc.match_substring_regex(cells, r"^\s*.{0,7}\pN|(?i:inf)")).as_py():
        return dict.fromkeys(MARKS, Numbers(np.full(len(cells), np.nan)))
    return {mark: parse_numbers(cells, mark) for mark in MARKS}


def _bare_numbers(cells: Any, mark: str) -> Array | None:
    with suppress(pa.ArrowInvalid):
        if mark == ".":
            return _floats(cells)
        return _floats(pa.chunked_array(list(map(_marks_swapped, cells.chunks)), pa.string()))
    return None


def _marks_swapped(cells: Any) -> Any:
    """On all the text's bytes at once, which is many times faster than cell by cell."""
    if not len(cells):
        return cells
    valid, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(_SWAP))
    return pa.Array.from_buffers(pa.string(), len(cells), [valid, offsets, swapped], offset=cells.offset)


def holds(cells: Any, sign: bytes) -> bool:
    """Whether any cell does. The bytes are searched first, for they nearly always show that none can."""
    may = any(len(chunk) and sign in chunk.buffers()[2].to_pybytes() for chunk in cells.chunks)
    return may and bool(pc.any(pc.match_substring(cells, sign.decode())).as_py())


def only_mark(readings: dict[str, Numbers]) -> str | None:
    """The decimal mark under which more of the cells are numbers."""
    point, comma = (readings[mark].is_read.sum() for mark in MARKS)
    return None if point == comma else MARKS[int(comma > point)]


def without_mark(number: "float | np.floating[Any] | Decimal") -> str:
    """A typed number as text that means the same under either decimal mark: 2.125 is 2125e-3."""
    digits, _, exponent = str(number).lower().partition("e")
    whole, _, fraction = digits.partition(".")
    return f"{whole}{fraction}e{int(exponent or 0) - len(fraction)}" if fraction else str(number)


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def gap_numbers(missing: Sequence[Any] | None) -> list[float]:
    """The markers of gaps that are numbers, and so also mark −999.0 where they say −999."""
    numbers = []
    for word in missing or ():
        with suppress(TypeError, ValueError):
            numbers.append(float(word))
    return [number for number in numbers if np.isfinite(number)]


def likely_gap_code(values: Array) -> float | None:
    """A value of nines, such as −999, that is further from all the others than they are from each other."""
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)) if len(values) > 5 else ():
        if _GAP_CODE.fullmatch(str(end)):
            others = values[np.isfinite(values) & (values != end)]
            if len(others) > 3 and np.abs(others - end).min() > np.ptp(others):
                return float(end)
    return None


def nulled(cells: Any, where: Any) -> Any:
    """`if_else` would do this, but some releases of Arrow garble sliced text in it."""
    mask = where.to_numpy(zero_copy_only=False)
    return cells.take(pa.array(np.arange(len(cells)), mask=mask)) if mask.any() else cells


def plain_numbers(cells: Any, mark: str) -> Array | None:
    """None unless every cell is a bare number or a common gap."""
    values = _bare_numbers(cells, mark)
    return _bare_numbers(nulled(cells, pc.is_in(cells, pa.array(["", "NA"]))), mark) if values is None else values


def _floats(cells: Any) -> Array:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)


def _matching(words: Any, pattern: str) -> Mask:
    return pc.match_substring_regex(words, pattern).to_numpy(zero_copy_only=False)


def _without_limits(words: Any) -> tuple[Any, Array]:
    limits = 1.0 * _matching(words, "^[>≥]") - _matching(words, "^[<≤]")
    return pc.replace_substring_regex(words, rf"^[<>≤≥]=?{_SPACE}*", "") if limits.any() else words, limits


def _without_units(words: Any) -> tuple[Any, Array]:
    """And each word's currency, percent sign or unit, or else an empty string."""
    units = np.full(len(words), "", object)
    sign = rf"{_SPACE}*(?P<unit>{_CURRENCY}|%$){_SPACE}*"
    for pattern, rest in (sign, ""), (rf"^(?P<number>[^a-zA-Z]*\d)(?P<unit>{_UNIT})$", r"\1"):
        if (found := _matching(words, pattern)).any():
            own = pc.extract_regex(words.filter(pa.array(found)), pattern).field("unit").dictionary_encode()
            names = [_SAME_UNIT.get(name.strip(), name.strip()) for name in own.dictionary.to_pylist()]
            units[found] += np.array(names, object)[own.indices.to_numpy()]
            words = pc.replace_substring_regex(words, pattern, rest)
    return words, units


def _parse_bare(words: Any, mark: str, percent: Mask) -> Array:
    words = pc.replace_substring_regex(words, "^'", "")
    words = pc.replace_substring_regex(words, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+[.,]\d+)-$", r"-\1\2")  # accountants
    point, comma = (r"\.", ",") if mark == "." else (",", r"\.")
    group = rf"(?:{comma}|['’]|{_SPACE})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"  # the last is Indian
    exponent = r"(?:e[-+]?\d+|d[-+]\d+)"  # the second is Fortran's
    number = rf"(?i)^[-+]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+){exponent}?|inf|infinity)$"
    valid = pc.match_substring_regex(words, number)
    plain = pc.replace_substring(pc.replace_substring_regex(words, rf"{group}|^\+", ""), mark, ".")
    plain = pc.replace_substring_regex(plain, "[dD]", "e")
    # Moving the exponent, unlike dividing by 100, reads 12.3% as exactly the float that 0.123 is.
    moved = percent & _matching(plain, r"^[-\d.]+$")
    plain = pc.if_else(pa.array(moved), pc.binary_join_element_wise(plain, "e-2", ""), plain)
    values = _floats(pc.if_else(pc.and_(valid, pc.match_substring_regex(plain, r"^[^.]*\.?[^.]*$")), plain, None))
    return np.where(percent & ~moved, values / 100, values)


def _add_durations(words: Any, values: Array, units: Array) -> None:
    """In seconds, as a typed duration is."""
    if (found := _matching(words, _DURATION)).any():
        sign, hours, minutes, seconds = pc.extract_regex(words.filter(pa.array(found)), _DURATION).flatten()
        rest = _floats(pc.binary_join_element_wise("0", pc.replace_substring(seconds, ",", "."), ""))
        values[found] = (3600 * _floats(hours) + 60 * _floats(minutes) + rest) * (1 - 2 * _matching(sign, "-"))
        units[found] = np.array(DURATIONS, object)[1 * _matching(seconds, ".")]
