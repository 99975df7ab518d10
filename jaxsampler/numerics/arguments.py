"""Let the public functions take NumPy arrays, lists and data frames, and name a wrong shape."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import AbstractArray, Bool, Float, jaxtyped

from ..common.errors import InputError
from .products import full_precision

_P = ParamSpec("_P")
_T = TypeVar("_T")


def public(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Convert each argument to what its annotation asks for, and trace at full precision.

    Annotated shapes are checked against one another. Named tuples, such as a `Model`, have their
    arrays converted.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def converted(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        given = signature.bind(*args, **kwargs).arguments
        shapes: list[str] = []
        with jaxtyped("context"):
            for name, value in given.items():
                hint = signature.parameters[name].annotation
                given[name] = _convert(name, value, get_args(hint) or (hint,), shapes)
        return function(**given)  # type: ignore[call-arg]

    return full_precision(converted)


def _convert(name: str, value: Any, options: tuple[Any, ...], shapes: list[str]) -> Any:
    wanted = [x for x in options if isinstance(x, type) and issubclass(x, AbstractArray)]
    if not wanted:
        if all(hasattr(x, "_fields") for x in options) and not isinstance(value, options):
            raise InputError(f"{name} is a {type(value).__name__}. Give a {options[0].__name__}.")
        return jax.tree.map(lambda x: jnp.asarray(x) if isinstance(x, np.ndarray) else x, value)
    array = jnp.asarray(np.asarray(value, float) if hasattr(value, "to_numpy") else value)
    floating = jnp.issubdtype(array.dtype, jnp.floating)
    if wanted[0].dtype is Float:
        array = array if floating else array.astype(float)
    elif wanted[0].dtype is Bool:
        array = array.astype(bool)
    elif not jnp.issubdtype(array.dtype, jnp.signedinteger):
        array = jnp.nan_to_num(array, nan=-1).astype(jnp.int8)  # Answers, where NaN is missing.
    if not any(isinstance(array, option) for option in wanted):
        forms = " or ".join(f"({', '.join(x.dim_str.replace('#', '').split())})" for x in wanted)
        beside = f", beside {', '.join(shapes)}" if shapes else ""
        raise InputError(f"{name} has shape {array.shape}{beside}. Make it {forms}.")
    shapes.append(f"{name} {array.shape}")
    return array
