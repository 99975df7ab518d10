"""Let the public functions take NumPy arrays, lists and data frames, and name a wrong shape."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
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
        shapes: dict[str, tuple[int, ...]] = {}
        with jaxtyped("context"):
            for name, value in given.items():
                hint = signature.parameters[name].annotation
                options = get_args(hint) or (hint,)
                wanted = [
                    x for x in options if isinstance(x, type) and issubclass(x, AbstractArray)
                ]
                if not wanted:
                    given[name] = _record(name, value, options)
                    continue
                given[name] = array = _array(value, wanted[0].dtype)
                if not any(isinstance(array, option) for option in wanted):
                    raise _misshapen(name, array.shape, wanted, shapes)
                shapes[name] = array.shape
        return function(**given)  # type: ignore[call-arg]

    return full_precision(converted)


def _record(name: str, value: Any, options: tuple[Any, ...]) -> Any:
    if all(hasattr(x, "_fields") for x in options) and not isinstance(value, options):
        raise InputError(f"{name} is a {type(value).__name__}. Give a {options[0].__name__}.")
    return jax.tree.map(lambda x: jnp.asarray(x) if isinstance(x, np.ndarray) else x, value)


def _array(value: Any, kind: type) -> Array:
    array = jnp.asarray(np.asarray(value, float) if hasattr(value, "to_numpy") else value)
    if kind is Float:
        return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(float)
    if kind is Bool:
        return array.astype(bool)
    if jnp.issubdtype(array.dtype, jnp.signedinteger):
        return array
    return jnp.nan_to_num(array, nan=-1).astype(jnp.int8)  # Answers, where NaN is missing.


def _misshapen(name: str, shape: tuple, wanted: list[Any], earlier: dict[str, tuple]) -> InputError:
    forms = " or ".join(f"({', '.join(x.dim_str.replace('#', '').split())})" for x in wanted)
    others = ", ".join(f"{other} {own}" for other, own in earlier.items())
    beside = f", beside {others}" if others else ""
    return InputError(f"{name} has shape {shape}{beside}. Make it {forms}.")
