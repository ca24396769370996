"""Checks on the arguments that are not arrays."""

import operator
from collections.abc import Sequence
from typing import Any

Axis = int | Sequence[int] | None


def whole(name: str, value: Any, bits: int = 32) -> int:
    """``value`` as an unsigned integer of that many bits."""
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if not 0 <= number < 2**bits:
        raise ValueError(f"{name} must be from 0 to 2**{bits} - 1, not {number}")
    return number


def device_name(device: Any) -> str | None:
    return device if device is None else str(device)
