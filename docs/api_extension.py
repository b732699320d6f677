"""Fits what griffe reads from the source to the API reference."""

from importlib import import_module

import griffe


class WholeDocstrings(griffe.Extension):
    """`documented` completes a docstring at import, which griffe cannot see in the source."""

    def on_instance(self, *, obj, **_):
        if any(each.callable_path.endswith(".documented") for each in getattr(obj, "decorators", ())):
            obj.docstring.value = getattr(import_module(obj.module.path), obj.name).__doc__
