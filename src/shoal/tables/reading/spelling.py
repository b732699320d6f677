"""How people spell gaps, truth and names."""

import re
import unicodedata

MISSING = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A", "<NA>", "NaT", "\\N"})
# Among numbers, dates and booleans these are gaps too. Among words they may be real levels.
NO_NUMBER = MISSING | {
    *("na", "n.a.", "N.A.", "NAN", "Null", "None", "none", "NONE", "missing", "Missing", "MISSING"),
    *("?", ".", "..", "-", "--", "–", "—", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!", "#REF!", "#NV"),
}
BOOLEANS = {**dict.fromkeys(("true", "t", "yes", "y"), 1.0), **dict.fromkeys(("false", "f", "no", "n"), 0.0)}
FORMULA_START = "=+-@\t\r"  # a spreadsheet may run a cell that starts with one of these
_INVISIBLE = dict.fromkeys((0, 0xAD, 0x200B, 0x200E, 0x200F, 0xFEFF))
_PROTECTED = re.compile(f"^'(?=[{re.escape(FORMULA_START)}])")


def tidy(text: str) -> str:
    """Without stray spaces, and without the apostrophe that keeps a spreadsheet from running it."""
    return _PROTECTED.sub("", " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split()))


def folded(text: str) -> str:
    """What is left of a name or level when spaces, letter case and width, and a full stop do not count."""
    plain = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return plain[:-1] if plain[-1:] == "." and plain[-2:-1].isalpha() else plain


def spelled(value: object) -> str:
    """A value as a cell would show it: 3.0 is '3'."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    return str(value)
