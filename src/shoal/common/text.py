"""Plain text for people."""

import textwrap


class Text(str):
    """A string that shows as itself at a prompt or in a notebook."""

    __repr__ = str.__str__


def paragraph(text: str) -> str:
    return textwrap.fill(text, 92, break_long_words=False, break_on_hyphens=False)
