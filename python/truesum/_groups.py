"""Groups, segments, and reductions whose elements come in chunks."""

from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import adopt, type_name
from ._options import Axis, device_name, whole
from ._plain import refuse_masked
from ._streams import caller_of, lent

if TYPE_CHECKING:
    from ._native import _Options

# The statistics of one array that go through accumulators on Dask.
ACCUMULATED = (
    "count",
    "max",
    "mean",
    "min",
    "norm1",
    "norm2",
    "rms",
    "sem",
    "std",
    "sum",
    "sum_squares",
    "var",
)


def _options(op: str, dtype: Any, skip_nan: bool, ddof: int | None, device: Any) -> "_Options":
    dtype = dtype if dtype is None else type_name(dtype)
    return op, dtype, bool(skip_nan), ddof if ddof is None else whole("ddof", ddof, 64), device_name(device)


def _grouped(
    options: "_Options",
    arrays: tuple[Any, Any, Any],
    are_offsets: bool,
    size: Any,
    initial: Any,
    wait: bool = True,
) -> Any:
    refuse_masked(initial)
    size = size if size is None else whole("size", size, 63)
    caller = None if size is None else caller_of(arrays, options[-1], bool(wait))
    values, restore = (lent(arrays[0], caller), None) if caller else adopt(arrays[0])
    weights, index = lent(arrays[1], caller), lent(arrays[2], caller)
    delivery = restore is not None, caller
    result = _native.group(options, (values, weights), index, are_offsets, size, initial, delivery)
    return result if restore is None else restore(result)


def group(
    op: str,
    values: Any,
    keys: Any,
    size: int | None = None,
    *,
    weights: Any = None,
    dtype: Any = None,
    skip_nan: bool = False,
    ddof: int | None = None,
    initial: Any = None,
    device: Any = None,
    wait: bool = True,
) -> Any:
    """The exact statistic of each group of rows.

    ``op`` is ``"count"`` or the name of any reduction but ``prod``, ``argmin``, ``argmax`` and
    ``logsumexp``. ``weights`` is the second array of ``"average"`` or ``"dot"``. It has an element for each
    row, or broadcasts with ``values``. A group whose weights sum to zero is NaN.

    Row ``r`` of ``values`` is in group ``keys[r]``, an integer from 0 to ``size - 1``. By default ``size``
    is the greatest key plus one. The result has a row for each group, and is the same kind of array as
    ``values``, on its device. An empty group's ``min`` or ``max`` is ``initial``, or else NaN, or for
    integers an error. The other options are those of `truesum.sum`. Without a ``size``, it always waits.
    """
    return _grouped(
        _options(op, dtype, skip_nan, ddof, device), (values, weights, keys), False, size, initial, wait
    )


def segment(
    op: str,
    values: Any,
    offsets: Any,
    *,
    weights: Any = None,
    dtype: Any = None,
    skip_nan: bool = False,
    ddof: int | None = None,
    initial: Any = None,
    device: Any = None,
) -> Any:
    """As `group`, where group ``g`` is ``values[offsets[g] : offsets[g + 1]]``."""
    return _grouped(
        _options(op, dtype, skip_nan, ddof, device), (values, weights, offsets), True, None, initial
    )


class Accumulator:
    """The exact state of any statistic that `group` has.

    Chunks and other accumulators can be taken in any order, and the result is that of all the elements at
    once. It takes its type from the first. With ``axis``, it keeps the other axes. Chunks may be on a GPU,
    and are read there; the state is on the host, and the result is NumPy's.
    """

    # Pickles name it by this, so it must be the public name.
    __module__ = "truesum"

    def __init__(
        self,
        op: str,
        axis: Axis = None,
        *,
        dtype: Any = None,
        skip_nan: bool = False,
        ddof: int | None = None,
        device: Any = None,
    ) -> None:
        self._core = _native.Accumulator(_options(op, dtype, skip_nan, ddof, device), axis)

    def add(self, chunk: Any, weights: Any = None) -> "Accumulator":
        """Adds an array's elements, and returns this accumulator.

        ``weights`` is the second array of ``"average"`` or ``"dot"``, as in the plain reduction.
        """
        self._core.add(adopt(chunk)[0], lent(weights, None))
        return self

    def merge(self, other: "Accumulator") -> "Accumulator":
        """Adds the elements of another of the same operation, axes and ``skip_nan``, and returns this one."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"merge takes an Accumulator, not {type(other).__name__}; an array goes to add")
        self._core.merge(other._core)
        return self

    def result(self) -> Any:
        """The result so far. More can be added afterwards."""
        return self._core.result()

    def to_bytes(self) -> bytes:
        """Its state and options. They depend on neither the machine, the chunks nor their order."""
        return self._core.to_bytes()

    @classmethod
    def from_bytes(cls, state: bytes | bytearray | memoryview) -> "Accumulator":
        """Reads what `to_bytes` or ``--save-state`` wrote for arrays. Damaged bytes are a ValueError."""
        accumulator = cls.__new__(cls)
        accumulator.__setstate__(bytes(memoryview(state)))
        return accumulator

    def __getstate__(self) -> bytes:
        return self.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._core = _native.Accumulator.from_bytes(state)

    def __sizeof__(self) -> int:
        return self._core.memory()

    def __repr__(self) -> str:
        return repr(self._core)
