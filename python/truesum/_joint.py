"""Statistics that join the sums of several real arrays, such as the two parts of complex numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import is_complex, namespace_of
from ._call import Request
from ._exact import Exact, Number, Quotient, Sums, sums_of
from ._options import axes_of
from ._plain import first_rounded, to_number, to_numpy

_PART_TYPES = {"complex64": "float32", "complex128": "float64"}


def with_whole_nans(z: Any) -> Any:
    """Complex numbers where a NaN in either part is in both, so that both are skipped."""
    return namespace_of(z).where(z == z, z, complex(np.nan, np.nan))


def _parts(request: Request, a: Any) -> list[Any]:
    if not is_complex(a):
        return [a]
    library, a = namespace_of(a), with_whole_nans(a) if request.skip_nan else a
    return [library.real(a), library.imag(a)]


def _sums(request: Request, op: str, a: Any, second: Any = None) -> Sums:
    return sums_of(request._replace(dtype=_PART_TYPES.get(request.dtype, request.dtype)), op, a, second)


def _quotient(
    request: Request, own: Sums, dividends: Sequence[Number], divisor: Number = 1, is_root: bool = False
) -> Quotient:
    """In the type that was asked for, or else in the one whose parts have the type of ``own``."""
    dtype = request.dtype or own.dtype
    if len(dividends) == 2 and dtype not in _PART_TYPES:
        if request.dtype is not None:
            raise TypeError(f"{request.op} of complex numbers gives a complex type, not {dtype}")
        dtype = "complex128" if dtype == "float64" else "complex64"
    if dtype in _PART_TYPES and len(dividends) == 1:
        dividends = [dividends[0], 0]
    return Quotient.of(dividends, divisor, dtype, "root" if is_root else "nearest")


def _product(times: Callable[[int, int], Exact], lengths: tuple[int, int], conjugates: bool) -> list[Exact]:
    """The parts of a product, from those of its factors. It may take the first factor's conjugate."""
    if lengths == (2, 2) and conjugates:
        return [times(0, 0) + times(1, 1), times(0, 1) - times(1, 0)]
    if lengths == (2, 2):
        return [times(0, 0) - times(1, 1), times(0, 1) + times(1, 0)]
    if lengths == (2, 1):
        return [times(0, 0), 0 - times(1, 0) if conjugates else times(1, 0)]
    return [times(0, part) for part in range(lengths[1])]


def _finite(*sums: Sums) -> Exact:
    """Zero, or NaN if an element was not finite."""
    return sum((0 * each.linear for each in sums[1:]), 0 * sums[0].linear)


def _total(request: Request) -> Quotient:
    """``sum`` with any initial value, or ``mean``."""
    parts = [_sums(request, request.op, part) for part in _parts(request, request.a)]
    totals = [part.linear for part in parts]
    initial = None if request.initial is None else to_number("initial", request.initial)
    if initial is not None and (initial == initial or not request.skip_nan):
        if initial.imag and len(parts) == 1:
            raise TypeError(f"the initial value {initial} is complex, and the elements are not")
        if "int" in parts[0].dtype and not float(initial.real).is_integer():
            raise ValueError(f"the initial value {initial} is not an integer, as the result is")
        totals = [total + more for total, more in zip(totals, (initial.real, initial.imag), strict=False)]
    return _quotient(request, parts[0], totals, parts[0].size if request.op == "mean" else 1)


def _squares(request: Request) -> Quotient:
    parts = [_sums(request, request.op, part) for part in _parts(request, request.a)]
    total, divisor = sum(part.quadratic for part in parts), parts[0].size if request.op == "rms" else 1
    return _quotient(request, parts[0], [total], divisor, request.op != "sum_squares")


def _spread(request: Request) -> Quotient:
    """``var``, ``std`` or ``sem``, about the exact mean or a given one."""
    parts = [_sums(request, request.op, part) for part in _parts(request, request.a)]
    n, spread = parts[0].size, _finite(*parts)
    if request.centre is None:
        spread += sum(n * part.quadratic - part.linear * part.linear for part in parts)
    else:
        squares = sum(part.quadratic for part in parts)
        for place, centre in enumerate(_centres(request, parts[0].shape)):
            squares += centre * (n * centre - (2 * parts[place].linear if place < len(parts) else 0))
        spread += n * squares
    ddof = request.freedom_lost()
    divisor = (n * n if request.op == "sem" else n) * (n - ddof).if_positive()
    return _quotient(request, parts[0], [spread], divisor, request.op != "var")


def _centres(request: Request, shape: tuple[int, ...]) -> list[Exact]:
    """The parts of NumPy's ``mean=``, which has the shape that ``keepdims`` gives."""
    rank, centre = len(np.shape(request.a)), to_numpy(request.centre)
    axes = axes_of(request.axis, rank)
    kept = tuple(1 if axis in axes else length for axis, length in enumerate(np.shape(request.a)))
    try:
        centre = np.broadcast_to(centre, kept).reshape(shape)
    except ValueError:
        raise ValueError(f"mean has the shape {centre.shape}, which does not broadcast to {kept}") from None
    each_alone = Request("sum", centre, ())
    return [sums_of(each_alone, "sum", part).linear for part in _parts(each_alone, centre)]


def _pairs(request: Request, op: str) -> list[list[Sums]]:
    """The sums of each part of the values with each part of the second array."""
    seconds = _parts(request, request.second)
    return [[_sums(request, op, part, second) for second in seconds] for part in _parts(request, request.a)]


def _products(pairs: list[list[Sums]], conjugates: bool = False) -> list[Exact]:
    return _product(lambda i, j: pairs[i][j].quadratic, (len(pairs), len(pairs[0])), conjugates)


def _dot(request: Request) -> Quotient:
    pairs = _pairs(request, "dot")
    return _quotient(request, pairs[0][0], _products(pairs, request.op == "vecdot"))


def _average(request: Request, are_zero_weights_refused: bool = True) -> Quotient:
    if request.second is None:
        return _total(request._replace(op="mean"))
    pairs = _pairs(request, "average")
    products, weights = _products(pairs), [each.linear for each in pairs[0]]
    dividends, divisor = products, weights[0]
    if len(weights) == 2:
        dividends = _product(lambda i, j: weights[i] * products[j], (2, 2), True)
        divisor = weights[0] * weights[0] + weights[1] * weights[1]
    divisor = divisor.as_weights(pairs[0][0].size) if are_zero_weights_refused else divisor
    return _quotient(request, pairs[0][0], dividends, divisor)


def _sum_of_weights(request: Request) -> Quotient:
    """What ``average`` divides by, in its type."""
    pairs = _pairs(request, "average")
    totals: list[Number] = [each.size if request.second is None else each.linear for each in pairs[0]]
    return _quotient(request, pairs[0][0], [*totals, 0][: max(len(totals), len(pairs))])


def _comoments(request: Request) -> Quotient:
    """``cov`` or ``corr`` of two NumPy arrays along axes, over the pairs that are not left out."""
    x, y = np.broadcast_arrays(request.a, request.second)
    if is_complex(x) or is_complex(y):
        raise TypeError(f"{request.op} does not take complex numbers")
    if request.skip_nan:
        kept = (x == x) & (y == y)
        request = request._replace(where=kept if request.where is None else kept & request.where)
    ddof, request = request.ddof or 0, request._replace(skip_nan=False, ddof=None)
    pair = _sums(request, "average", x, y)
    alone = [_sums(request, "var" if request.op == "corr" else "mean", each) for each in (x, y)]
    n = pair.size
    comoment = n * pair.quadratic - alone[0].linear * alone[1].linear + _finite(*alone)
    if request.op == "cov":
        return _quotient(request, pair, [comoment], n * (n - ddof).if_positive())
    spreads = [n * each.quadratic - each.linear * each.linear for each in alone]
    square = (comoment * comoment).with_sign_of(comoment)
    return _quotient(request, pair, [square], spreads[0] * spreads[1], True)


def _squared(x: Any) -> list[Any]:
    """Arrays of f64 whose sum is exactly the square of each element."""
    if integer := first_rounded(x, np.dtype(np.float64)):
        raise ValueError(f"a weighted variance takes integers up to 2**53, not {integer}")
    is_short, x = x.itemsize <= 2 or x.dtype == np.float32, x.astype(np.float64)
    with np.errstate(all="ignore"):
        if is_short:
            return [x * x]
        # Within these bounds no square overflows, and none has a bit below 2^-1022.
        if np.any(np.isfinite(x) & (x != 0) & ((abs(x) < 2.0**-450) | (abs(x) > 2.0**500))):
            raise ValueError("a weighted variance takes zero, and magnitudes from 2**-450 to 2**500")
        # The leading 26 bits, rounded in integers, leave at most 26. So each product is exact.
        low = x - ((x.view(np.int64) + 2**26) & -(2**27)).view(np.float64)
        high = x - low
        return [high * high, 2 * high * low, low * low]


def _weighted_spread(request: Request) -> Quotient:
    """The weighted mean of the squared deviations from the weighted mean, or its root, for NumPy arrays."""
    x, weights = request.a, request.second
    if request.ddof or is_complex(x) or is_complex(weights):
        raise TypeError("a weighted variance takes real numbers, and no ddof")
    own = _sums(request, "average", x, weights)
    squares = sum(_sums(request, "dot", part, weights).quadratic for part in _squared(x))
    spread = own.linear * squares - own.quadratic * own.quadratic + 0 * own.quadratic
    is_root = request.op == "weighted_std"
    if is_root:
        # Negative weights can make it negative, and then its root is NaN.
        spread += 0 * (Exact("with_sign", 1, spread) + 1).if_positive()
    return _quotient(request, own, [spread], own.linear * own.linear, is_root)


QUOTIENTS: dict[str, Callable[[Request], Quotient]] = {
    **dict.fromkeys(("sum", "mean"), _total),
    **dict.fromkeys(("sum_squares", "norm2", "rms"), _squares),
    **dict.fromkeys(("var", "std", "sem"), _spread),
    **dict.fromkeys(("dot", "vecdot"), _dot),
    **dict.fromkeys(("cov", "corr"), _comoments),
    **dict.fromkeys(("weighted_var", "weighted_std"), _weighted_spread),
    "average": _average,
    "average_or_nan": lambda request: _average(request, False),
    "sum_of_weights": _sum_of_weights,
}
