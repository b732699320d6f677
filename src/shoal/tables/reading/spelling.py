"""How people spell gaps, truth and names. An exported Python file holds copies of `tidy`, `folded` and `level_key`."""

import datetime
import re
import unicodedata

MISSING = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A", "<NA>", "NaT", "\\N"})
# Among numbers, dates and booleans these are gaps too. Among words they may be real levels.
NO_NUMBER = MISSING | {
    *("na", "n.a.", "N.A.", "NAN", "Null", "None", "none", "NONE", "missing", "Missing", "MISSING"),
    *("?", ".", "..", "...", "-", "--", "---", "–", "—", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!", "#REF!", "#NV"),
}
NO_ANSWER = re.compile(
    r"(?i)\W*(missing|refus(ed|al)|(do ?n.?t|do not) know|dk|no (answer|response)"
    r"|not (applicable|asked|answered|stated)|n/?a|inap(plicable)?|iap|unknown|prefer not to (say|answer))\W*"
)
BOOLEANS = {**dict.fromkeys(("true", "t", "yes", "y"), 1.0), **dict.fromkeys(("false", "f", "no", "n"), 0.0)}
FORMULA_START = "=+-@\t\r"  # a spreadsheet may run a cell that starts with one of these


def tidy(text: str) -> str:
    """Without stray spaces, and without the apostrophe that keeps a spreadsheet from running it."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", re.sub("[\\0\\xad\\u200b\\u200e\\u200f\\ufeff]", "", text))
    text = " ".join(text.split())
    return text[1:] if text[:2] in ("'=", "'+", "'-", "'@") else text


def folded(text: str) -> str:
    """What is left of a name or level when spaces, letter case and width, and a full stop do not count."""
    plain = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return plain[:-1] if plain[-1:] == "." and plain[-2:-1].isalpha() else plain


def level_key(text: str) -> str:
    """Folded, and for a whole number its digits, however it is written: 7, 7.0 or 007."""
    whole = re.fullmatch(r"(?:(-)|\+?)0*([1-9][0-9]*|0)(?:\.0*)?", tidy(text))
    return (whole[1] or "") + whole[2] if whole else folded(text)


def spelled(value: object) -> str:
    """A value as a cell would show it: 3.0 is '3', and a duration is hours, minutes and seconds."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")
        return f"-{clock}" if value.total_seconds() < 0 else clock
    return str(value)
