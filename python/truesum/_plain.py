"""Turns any input into a NumPy array that means the same, or says why it may not.

``np.asarray`` takes nearly anything, but it drops masks and units, and rounds integers that share an array
with floats. So it is trusted only with the kinds that are listed here.
"""

import array
import inspect
import numbers
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _frames, _tensors

_PYTHON_NUMBERS = {int, float}
_SCALARS = (numbers.Number, np.generic, str, bytes, type(None))
_BUFFERS = (memoryview, bytearray, array.array)
_NUMPY_ARRAYS = (np.ndarray, np.memmap, np.matrix, np.recarray)
# Their arrays hold only numbers, or else come out as a MaskedArray.
_PLAIN_LIBRARIES = {"PIL", "ctypes", "_ctypes", "h5py", "jax", "jaxlib", "netCDF4", "zarr"}
_PLAIN_CLASSES = {"astropy.table.column.Column"}


def library_of(a: Any) -> str:
    return type(a).__module__.partition(".")[0]


def kind_of(a: Any) -> str:
    return f"{type(a).__module__}.{type(a).__qualname__}"


def unlabelled(a: Any) -> Any:
    """The array within xarray's labels, which may be of any kind."""
    xarray = sys.modules.get("xarray")
    return a.data if xarray is not None and isinstance(a, xarray.DataArray | xarray.Variable) else a


def is_dask_array(a: Any) -> bool:
    dask = sys.modules.get("dask.array")
    return dask is not None and isinstance(a, dask.Array)


def to_numpy(a: Any) -> NDArray[Any]:
    """As ``np.asarray``, but it drops no mask and rounds no integer, and warns of an unknown kind."""
    if type(a) in _NUMPY_ARRAYS or isinstance(a, _SCALARS + _BUFFERS):
        return np.asarray(a)
    a = unlabelled(a)
    if isinstance(a, Sequence) and not hasattr(a, "__array__"):
        return _from_sequence(a)
    if _frames.is_frame_or_column(a):
        return _from_frame(a)
    if is_dask_array(a):
        return _from_dask(a)
    if library_of(a) in ("dask", "dask_expr") and hasattr(a, "to_dask_array"):
        return to_numpy(a.compute())
    if hasattr(a, "nnz"):
        raise TypeError(f"truesum does not take a sparse matrix, such as this {kind_of(a)}; make it dense")
    if _tensors.is_tensor(a):
        _tensors.refuse_unless_plain(a)
    is_known = _is_known_plain(a)
    if not is_known:
        refuse_masked(a)
    converted = np.asanyarray(a)
    if is_numpy_masked(converted):
        raise _numpy_masked_error()
    # An array of objects is refused by name wherever it is not meant.
    if not is_known and converted.dtype != object:
        warn(
            f"truesum takes only the numbers of this {kind_of(a)}, and not any unit or other meaning that it "
            "gives them; if that is right, pass np.asarray(a)"
        )
    return np.asarray(converted)


def to_number(name: str, value: Any) -> int | float | complex:
    """A single number of any library as Python's, which holds it exactly."""
    array = to_numpy(value.item() if hasattr(value, "item") and np.ndim(value) == 0 else value)
    if array.ndim or array.dtype.char not in "?bBhHiIlLqQefdFD":
        raise TypeError(f"{name} must be a single number of at most 64 bits, not {value!r}")
    number: int | float | complex = array.item()
    return number


def refuse_masked(a: Any) -> None:
    if a is None:
        return
    if is_numpy_masked(a):
        raise _numpy_masked_error()
    masks = (getattr(a, name, None) for name in ("mask", "_mask"))
    if any(mask is not None and not callable(mask) and np.asarray(mask, bool).any() for mask in masks):
        raise TypeError(
            f"truesum would drop the mask of this {kind_of(a)}; fill the masked elements with NaN, "
            "or pass its bare data to a reduction with where="
        )


def as_declared(chunk: Any, dtype: np.dtype[Any]) -> Any:
    """A chunk of a Dask array, in the array's own type if that is the wider."""
    # Readers give a MaskedArray for every chunk of a variable that could have missing values.
    if is_numpy_masked(chunk) and not np.ma.is_masked(chunk):
        chunk = chunk.data
    own = getattr(chunk, "dtype", None)
    if not isinstance(own, np.dtype) or own == dtype or not np.can_cast(own, dtype):
        return chunk
    chunk = to_numpy(chunk)
    if integer := first_rounded(chunk, dtype):
        warn(f"this Dask array is declared {dtype}, which rounds the {integer} in one of its chunks")
    return chunk.astype(dtype)


def warn(message: str) -> None:
    """A warning that points at the line which called truesum."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "truesum":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def _is_known_plain(a: Any) -> bool:
    return (
        type(a) in _NUMPY_ARRAYS
        or library_of(a) in _PLAIN_LIBRARIES
        or kind_of(a) in _PLAIN_CLASSES
        or _tensors.is_tensor(a)
    )


def is_numpy_masked(a: Any) -> bool:
    return "numpy.ma" in sys.modules and isinstance(a, np.ma.MaskedArray)


def _numpy_masked_error() -> TypeError:
    return TypeError(
        "truesum takes a MaskedArray only as an argument of sum and its kin, and not within a list, a file "
        "or a Dask array; here, pass a.filled(np.nan) and skip the NaNs"
    )


def _checked_items(items: Sequence[Any]) -> Sequence[Any]:
    """The same nest of sequences, with every array in it made NumPy's."""
    kinds = set(map(type, items))
    if kinds <= _PYTHON_NUMBERS or all(issubclass(kind, _SCALARS) for kind in kinds):
        return items
    return [_checked_items(item) if type(item) in (list, tuple) else to_numpy(item)[()] for item in items]


def _from_sequence(sequence: Sequence[Any]) -> NDArray[Any]:
    items = _checked_items(sequence)
    converted = np.asarray(items)
    is_double = converted.dtype in (np.float64, np.complex128)
    if is_double and np.fmax.reduce(np.abs(converted.real), None, initial=0) >= 2**53:
        for item in np.asarray(items, object).flat:
            item = item[()] if isinstance(item, np.ndarray) else item
            if isinstance(item, int | np.integer) and int(item) != float(item):
                raise _rounding_error(item, converted.dtype)
    return converted


def _from_frame(frame: Any) -> NDArray[Any]:
    converted = _frames.to_array(frame)
    if converted.dtype.kind in "iufc":
        for column in _frames.present_values(frame):
            if column.size and column.dtype.kind not in "biufc":
                raise TypeError(
                    f"this {kind_of(frame)} has a column of {type(column.flat[0]).__name__}, which would be "
                    f"cast to {converted.dtype}; cast that column yourself, or leave it out"
                )
            if integer := first_rounded(column, converted.dtype):
                raise _rounding_error(integer, converted.dtype)
    return converted


def _from_dask(a: Any) -> NDArray[Any]:
    """Dask's own joining would drop the chunks' masks, and cast them all to the first one's type."""

    def checked(nested: Any) -> Any:
        if isinstance(nested, list):
            return [checked(item) for item in nested]
        return to_numpy(as_declared(nested, a.dtype))

    (chunks,) = sys.modules["dask"].compute(a.to_delayed().tolist())
    return np.block(checked(chunks))


def first_rounded(values: NDArray[Any], dtype: np.dtype[Any]) -> int | None:
    """The first integer that a cast to ``dtype`` would change."""
    if values.dtype.kind not in "iu" or dtype.kind not in "fc":
        return None
    rounded = values.astype(dtype).real
    # The greatest integers round up to a float that their type cannot hold.
    fits = rounded < np.float64(np.iinfo(values.dtype).max + 1)
    changed = values[np.where(fits, rounded, 0).astype(values.dtype) != values]
    return int(changed[0]) if changed.size else None


def _rounding_error(integer: Any, dtype: np.dtype[Any]) -> ValueError:
    return ValueError(
        f"NumPy would round {integer} to {dtype}; pass an array of the type you mean, "
        "or keep the integers apart from floats and missing values"
    )
