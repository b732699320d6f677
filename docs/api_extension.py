"""Fits what griffe reads from the source to the API reference."""

import re
from functools import reduce
from importlib import import_module

import griffe


class WholeDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if not obj.docstring:
            return
        # `documented` completes a docstring at import, which griffe cannot see in the source.
        if any(each.callable_path.endswith(".documented") for each in getattr(obj, "decorators", ())):
            names = obj.path.removeprefix(f"{obj.module.path}.").split(".")
            obj.docstring.value = reduce(getattr, names, import_module(obj.module.path)).__doc__
        # A type such as "int, list or None" would be shown as a tuple. With a no-break space it stays text.
        obj.docstring.value = re.sub(r"(?m)^(\w+ : [^,\n]+,) (?!default|optional)", "\\1\u00a0", obj.docstring.value)
