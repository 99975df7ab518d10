"""The error that users can fix themselves."""

from numbers import Integral


class InputError(ValueError):
    """Bad input. The message names the column, the value and the remedy."""


def check_whole(name: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse a `value` that is not a whole number from `least` to `most`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and least <= value and (most is None or value <= most)):  # type: ignore[operator]
        span = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"{name} is {value!r}. Make it a whole number {span}.")
