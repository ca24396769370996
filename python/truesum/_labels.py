"""The names in a call on xarray's objects: dimensions, arrays that go by them, and keys."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas
import xarray

from ._grouping import Groups, Indices


def title_of(data: Any) -> str:
    if isinstance(data, xarray.Dataset):
        return "this Dataset"
    return "this DataArray" if data.name is None else repr(data.name)


def _listed(names: Iterable[Hashable]) -> str:
    return ", ".join(map(repr, names)) or "none"


def dimensions(data: Any, given: Any, more: Iterable[Hashable] = ()) -> list[Hashable]:
    """One name or several, of those of ``data`` and ``more``. None and ``...`` are all of them."""
    known = list(dict.fromkeys([*data.dims, *more]))
    if given is None or given is ...:
        return known
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if name not in known:
            raise ValueError(f"{title_of(data)} has no dimension {name!r}; it has {_listed(known)}")
    return list(dict.fromkeys(names))


def _named(role: str, given: Any, data: Any) -> Any:
    if isinstance(given, str):
        try:
            return data[given]
        except (KeyError, AttributeError):
            known = data.variables if isinstance(data, xarray.Dataset) else data.coords
            raise ValueError(
                f"{role} is {given!r}, which {title_of(data)} does not have; it has {_listed(known)}"
            ) from None
    if isinstance(given, xarray.DataArray | xarray.Variable) or np.isscalar(given):
        return xarray.DataArray(given) if not isinstance(given, xarray.DataArray) else given
    raise TypeError(
        f"{role} must be a DataArray or a name, since it is matched by its dimensions; "
        f"this is a {type(given).__name__}"
    )


def aligned(role: str, given: Any, data: Any, may_add_dimensions: bool = False) -> Any:
    """A DataArray at the labels of ``data``. It must have them all, so that no element is dropped."""
    other = _named(role, given, data)
    start = f"{role} and {title_of(data)} do not align"
    for name in other.dims:
        if name not in data.dims:
            if may_add_dimensions:
                continue
            raise ValueError(f"{start}: {name!r} is not among the dimensions {_listed(data.dims)}")
        ours, theirs = data.indexes.get(name), other.indexes.get(name)
        if isinstance(ours, pandas.MultiIndex) and isinstance(theirs, pandas.MultiIndex):
            if set(ours.names) != set(theirs.names):
                raise ValueError(
                    f"{start}: they stack {_listed(theirs.names)} and {_listed(ours.names)} as {name!r}"
                )
            theirs = theirs.reorder_levels(ours.names)
        if ours is None or theirs is None or ours.equals(theirs):
            if other.sizes[name] != data.sizes[name]:
                raise ValueError(
                    f"{start}: along {name!r} they have {other.sizes[name]} and {data.sizes[name]} elements"
                )
            continue
        if not theirs.is_unique:
            raise ValueError(f"{start}: along {name!r} their labels differ, and some occur twice")
        places = theirs.get_indexer(ours)
        if len(missing := ours[places < 0]):
            raise ValueError(
                f"{start}: along {name!r}, there is nothing in {role} for {len(missing)} of the "
                f"{len(ours)} labels, such as {missing[0]}"
            )
        other = other.isel({name: places})
    return other


def _numbered(key: Any, grouper: Any) -> tuple[Any, Any]:
    """Each element's place among the labels, or -1, and those labels. ``grouper`` may be one of xarray's."""
    if grouper is None:
        (numbers, labels), name = pandas.factorize(key.values.ravel(), sort=True), key.name
    elif not hasattr(grouper, "factorize"):
        raise TypeError(
            f"by maps a name to a grouper of xarray's, such as TimeResampler(...), not {grouper!r}"
        )
    else:
        encoded = grouper.factorize(key.compute())
        numbers, labels, name = encoded.codes.values, encoded.full_index, encoded.codes.name
        if numbers.shape != key.shape:
            raise ValueError(
                f"by puts an element of {key.name!r} in several groups; take them in several calls"
            )
    name = "group" if name is None else name
    places = xarray.Variable(key.dims, numbers.reshape(key.shape))
    return places, xarray.DataArray(labels, dims=[name], name=name, attrs=key.attrs)


class Keys(NamedTuple):
    """What ``by`` makes of the elements along some dimensions, in C order."""

    dimensions: list[Hashable]
    # The group of each element, from 0, or -1 where a key is missing.
    numbers: Indices
    groups: Groups
    # For each key: its sorted labels, and each group's place among them.
    labels: list[Any]
    places: tuple[Indices, ...]

    @staticmethod
    def of(by: Any, data: Any) -> "Keys":
        given = (
            by.items()
            if isinstance(by, Mapping)
            else [(key, None) for key in (by if isinstance(by, list | tuple) else [by])]
        )
        keys = [_numbered(aligned("by", key, data), grouper) for key, grouper in given]
        sizes = {name: data.sizes[name] for numbers, _ in keys for name in numbers.dims}
        if not sizes:
            raise ValueError("by needs a key that has a dimension")
        codes, labels = (
            [numbers.set_dims(sizes).values.ravel() for numbers, _ in keys],
            [label for _, label in keys],
        )
        if len({label.name for label in labels}) < len(labels):
            raise ValueError(
                f"the keys need different names, and have {_listed(label.name for label in labels)}"
            )
        shape, is_kept = [label.size for label in labels], np.min(codes, axis=0) >= 0
        if not is_kept.any():
            raise ValueError(f"by gives no element of {title_of(data)} a group")
        present, groups = Groups.of(np.where(is_kept, np.ravel_multi_index(codes, shape, "clip"), -1))
        numbers = np.full(len(is_kept), -1)
        numbers[groups.rows] = np.repeat(np.arange(len(present)), groups.sizes)
        return Keys(list(sizes), numbers, groups, labels, np.unravel_index(present, shape))
