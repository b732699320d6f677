"""Advice that names an option of Python or the command.

A message states its finding, and adds one of these as a sentence of its own. The app has other controls, so it swaps
each for `in_the_app`. Notes are saved in model files as plain text, which is why the swap is made in the text.
"""

from enum import StrEnum


class Advice(StrEnum):
    in_the_app: str

    def __new__(cls, words: str, in_the_app: str = "") -> "Advice":
        advice = str.__new__(cls, words)
        advice._value_, advice.in_the_app = words, in_the_app
        return advice

    COUNTS = "In that case, give it as counts (--counts).", "The app cannot use counts, but the command can."
    GROUPS = (
        "Naming it in groups (--groups) may predict them better.",
        "Choosing it as the groups may predict them better.",
    )
    KEEP_OUTLIERS = (
        "If they are missing-value codes, list them in missing (--missing). If they are real, keep them with "
        "set_aside=False (--set set_aside=false).",
        "If they are mistakes, correct the file. If they are real, the command can keep them.",
    )
    LEAVE_OUT = "A formula such as y ~ . - x leaves out x.", ""
    LINEAR = "To use one, give hidden=().", ""
    NO_BOUNDS = "To remove it, set bounds=False (--bounds none).", ""
    NO_GROUPS = (
        "To turn that off, set groups=False (--set groups=false).",
        "Choosing None as the groups turns that off.",
    )
    NOT_WHOLE = "To allow fractions, set whole=False (--whole none).", ""
    PANDAS = "In Python, you can also load it with pandas and pass the frame.", ""
    SUGGEST = "shoal.suggest proposes some.", "“Suggest next runs” proposes some."
    TASK = (
        "If they are classes, set task (--task) to classification or ordinal.",
        "If they are classes, read the column as text.",
    )
    THRESHOLD = "To find more of it, set threshold (--threshold) or costs (--costs).", ""
    UNSUPPORTED = (
        "Or widen bounds, or set supported=False (--anywhere) to search where the model must extrapolate.",
        "Or let more inputs change.",
    )
