"""Classical, small neural networks for tables and signals."""

from importlib import import_module
from typing import Any

from shoal.common import registry as _registry

__version__ = "0.1.0"
_PACKAGES = "explain", "plot", "superposition"


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command starts quickly and each feature pays only for itself."""
    if name in _PACKAGES:
        return import_module(f"shoal.{name}")
    if name not in _registry.PUBLIC:
        raise AttributeError(f"module 'shoal' has no attribute {name!r}")
    globals()[name] = value = _registry.resolve(name)
    return value


def __dir__() -> list[str]:
    return sorted([*_registry.PUBLIC, *_PACKAGES])
