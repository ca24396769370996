"""Arithmetic on the sums of several reductions, with one rounding at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from . import _native
from ._arrays import adopt
from ._call import Request
from ._streams import lent


class Exact:
    """An exact number for each output: an operator's name and its operands. Nothing is computed yet."""

    def __init__(self, name: str, *operands: Any) -> None:
        self.name, self.operands = name, operands

    def __add__(self, other: "Number") -> "Exact":
        return Exact("plus", self, other)

    def __sub__(self, other: "Number") -> "Exact":
        return Exact("minus", self, other)

    def __rsub__(self, other: "Number") -> "Exact":
        return Exact("minus", other, self)

    def __mul__(self, other: "Number") -> "Exact":
        return Exact("times", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def if_positive(self) -> "Exact":
        """NaN where it is not."""
        return Exact("above", self, 0)

    def with_sign_of(self, other: "Exact") -> "Exact":
        return Exact("with_sign", self, other)

    def as_weights(self, count: "Exact") -> "Exact":
        """A ZeroDivisionError where it is zero, unless ``count`` is."""
        return Exact("weights", self, count)


Number = Exact | int | float


class Sums(NamedTuple):
    """What a reduction keeps of each output, and the type that it would round to."""

    size: Exact
    linear: Exact
    quadratic: Exact
    dtype: str
    shape: tuple[int, ...]


def sums_of(request: Request, op: str, a: Any, second: Any = None) -> Sums:
    """Those of another operation on real arrays, with the request's options.

    For ``"average"`` the linear sum is of ``second``, and the quadratic one is of the products.
    """
    if request.grid is not None:
        if request.initial is not None:
            raise ValueError(f"coarsen takes an initial value for min and max, not {request.op}")
        raise TypeError(f"coarsen has no {request.op} of complex numbers, dates or durations")
    arrays = adopt(a)[0], lent(second, None), lent(request.where, None)
    options = bool(request.keepdims), bool(request.skip_nan), request.ddof, request.dtype, request.device
    sums = _native.ExactSums.of(op, arrays, request.axis, options)
    return Sums(
        Exact("count", sums), Exact("linear", sums), Exact("quadratic", sums), sums.dtype, tuple(sums.shape)
    )


@dataclass(frozen=True)
class Quotient:
    """A result that is not yet rounded. Like an accumulator, it can be pickled and merged."""

    sums: Sequence[_native.ExactSums]
    # A dividend and a divisor for each part, in the native module's form.
    parts: Sequence[Sequence[Any]]
    rounding: str
    dtype: str

    @staticmethod
    def of(dividends: Sequence[Number], divisor: Number, dtype: str, rounding: str = "nearest") -> "Quotient":
        """A complex type takes two dividends. The other roundings are ``"root"`` and ``"ticks"``."""
        places: dict[_native.ExactSums, int] = {}

        def native(x: Any) -> Any:
            if isinstance(x, _native.ExactSums):
                return places.setdefault(x, len(places))
            return (x.name, *map(native, x.operands)) if isinstance(x, Exact) else x

        parts = [(native(dividend), native(divisor)) for dividend in dividends]
        return Quotient(list(places), parts, rounding, dtype)

    def merged(self, others: Sequence["Quotient"]) -> "Quotient":
        """The same quotient of its elements and theirs."""
        sums = [own.merged([other.sums[at] for other in others]) for at, own in enumerate(self.sums)]
        return replace(self, sums=sums)

    def result(self, export: bool = False) -> Any:
        return _native.round_quotients(self.sums, self.parts, self.rounding, self.dtype, export)
