"""Numbers as people write them: decimal commas, grouped thousands, percent and currency signs, units."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Array

MARKS = (".", ",")
_CURRENCY = r"(?:R\$|US\$|[$€£¥₹₩₽]|\b(?:USD|EUR|GBP|CHF|JPY|kr)\b|zł|Kč)"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_UNIT = re.compile(r"[^a-zA-Z]*\d( [^\d\s]{1,6}[23]?|°[CF]?)")


def parse_numbers(cells: Any, mark: str) -> Array:
    """With `mark` as the decimal mark. NaN where a cell is null or is no number."""
    try:
        if mark == ".":
            return _floats(cells)
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            return _floats(pc.replace_substring(cells, ",", "."))
    except pa.ArrowInvalid:
        pass
    coded = pc.dictionary_encode(cells).combine_chunks()
    values = np.append(_parse_dressed(coded.dictionary, mark), np.nan)
    return values[coded.indices.fill_null(-1).to_numpy()]


def gap_numbers(missing: Sequence[Any] | None) -> list[float]:
    """The markers of gaps that are numbers, and so also mark −999.0 where they say −999."""
    numbers = []
    for word in missing or ():
        with suppress(TypeError, ValueError):
            numbers.append(float(word))
    return [number for number in numbers if np.isfinite(number)]


def nulled(cells: Any, where: Any) -> Any:
    """`if_else` would do this, but some releases of Arrow garble sliced text in it."""
    mask = where.to_numpy(zero_copy_only=False)
    return cells.take(pa.array(np.arange(len(cells)), mask=mask)) if mask.any() else cells


def plain_numbers(cells: Any) -> Array | None:
    """None unless every cell is a bare number or a common gap."""
    with suppress(pa.ArrowInvalid):
        return _floats(cells)
    with suppress(pa.ArrowInvalid):
        return _floats(nulled(cells, pc.is_in(cells, pa.array(["", "NA"]))))
    return None


def percent_clash(cells: Any, values: Array) -> int | None:
    """The first cell without a percent sign, where others have one: 15 beside 12% could be either size."""
    has_sign = pc.match_substring(cells, "%").fill_null(False).to_numpy()
    bare = ~has_sign & (np.abs(values) > 1)
    return int(bare.argmax()) if has_sign.any() and bare.any() else None


def _floats(cells: Any) -> Array:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)


def _parse_dressed(words: Any, mark: str) -> Array:
    words = pc.utf8_trim_whitespace(pc.replace_substring(words, "−", "-"))
    if len(words) and (unit := _UNIT.fullmatch(words[0].as_py())) and unit[1] != " %":
        has_unit = pc.ends_with(words, unit[1])
        if pc.all(has_unit).as_py():
            words = pc.utf8_slice_codeunits(words, 0, -len(unit[1]))
    percent = pc.ends_with(words, "%")
    words = pc.replace_substring_regex(words, rf"^'|{_SPACE}*(?:{_CURRENCY}|%$){_SPACE}*", "")
    words = pc.replace_substring_regex(words, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+[.,]\d+)-$", r"-\1\2")  # accountants
    point, comma = (r"\.", ",") if mark == "." else (",", r"\.")
    group = rf"(?:{comma}|['’]|{_SPACE})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"  # the last is Indian
    number = rf"(?i)^[-+]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|inf|infinity)$"
    valid = pc.match_substring_regex(words, number)
    plain = pc.replace_substring(pc.replace_substring_regex(words, rf"{group}|^\+", ""), mark, ".")
    # Moving the exponent, unlike dividing by 100, reads 12.3% as exactly the float that 0.123 is.
    percent = pc.and_(percent, pc.match_substring_regex(plain, r"^[-\d.]+$"))
    plain = pc.if_else(percent, pc.binary_join_element_wise(plain, "e-2", ""), plain)
    return _floats(pc.if_else(pc.and_(valid, pc.match_substring_regex(plain, r"^[^.]*\.?[^.]*$")), plain, None))
