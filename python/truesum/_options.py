"""Checks on the arguments that are not arrays."""

import operator
from collections.abc import Sequence
from typing import Any

from numpy.exceptions import AxisError

Axis = int | Sequence[int] | None


class Usual(float):
    """A default that depends on other arguments, and so must be told from the same number given."""


def whole(name: str, value: Any, bits: int = 32) -> int:
    """``value`` as an unsigned integer of that many bits."""
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if not 0 <= number < 2**bits:
        raise ValueError(f"{name} must be from 0 to 2**{bits} - 1, not {number}")
    return number


def axes_of(axis: Axis, rank: int) -> tuple[int, ...]:
    """The axes from 0, in the order given. None is all of them."""
    given: Any = range(rank) if axis is None else axis if isinstance(axis, tuple | list | range) else [axis]
    if any(isinstance(each, bool) for each in given):
        raise TypeError("an axis must be an integer, not a bool")
    axes = [operator.index(each) for each in given]
    for place, each in enumerate(axes):
        if not -rank <= each < rank:
            raise AxisError(each, rank)
        if each % rank in [earlier % rank for earlier in axes[:place]]:
            raise ValueError(f"axis {each} is given twice")
    return tuple(each % rank for each in axes)


def device_name(device: Any) -> str | None:
    return device if device is None else str(device)
