"""Refusing work that is past a limit, with what it would cost."""

import math

from shoal.common.errors import ParameterError

MOST_CELLS = 10**6  # in the table of one outer function
MOST_DIGITS = 4000  # in an exact number; Python refuses to print much longer ones


def amount(size: float) -> str:
    """'12,500', '3.4e+71'. Whole numbers may be beyond any float."""
    if size < 1e9 or size == math.inf:
        return f"{size:,.0f}"
    exponent = math.log10(size)
    return f"{10 ** (exponent % 1):.1f}e+{int(exponent)}"


def memory(n_numbers: int) -> str:
    size = 8 * n_numbers
    return f"{amount(size // 10**6)} MB" if size < 10**10 else f"{amount(size // 10**9)} GB"


def refuse_above(limit: int, size: float, subject: str, noun: str, remedy: str, *, cost: str = "") -> None:
    if size > limit:
        raise ParameterError(
            f"{subject} would need {amount(size)} {noun}{f' ({cost})' if cost else ''}; "
            f"the limit is {amount(limit)}. {remedy}"
        )
