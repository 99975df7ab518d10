"""Exports that load on first use, so that `--help` does not wait for JAX and pandas."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def exporter(
    package: str, exports: Mapping[str, str]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """Return a module's `__all__`, `__getattr__` and `__dir__`.

    `exports` maps each name to `".module:attribute"` or `".module"`.
    """

    def load(name: str) -> Any:
        if name not in exports:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        path, _, attribute = exports[name].partition(":")
        module = import_module(path, package)
        return getattr(module, attribute) if attribute else module

    return list(exports), load, lambda: list(exports)
