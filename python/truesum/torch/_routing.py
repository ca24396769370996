"""Decides, once for each operator, whether it is safe, replaced or refused."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

# Importing these fills the table of replacements.
from . import (  # noqa: F401
    _convolution,
    _indexing,
    _losses,
    _norms,
    _optimisers,
    _pointwise,
    _pooling,
    _random,
    _ranges,
    _sums,
)
from ._kernels import FLOATS, REPLACEMENTS, NotReproducibleError
from ._pointwise import POINTWISE
from ._safe import SAFE, SAFE_COLLECTIVES, SAFE_FOR_INTEGERS

# Stands for the route of an operator that is made of others.
DECOMPOSE = object()

# It takes an operator's arguments, and returns NotImplemented if PyTorch's own kernel is safe for them.
Route = Callable[..., Any]

_HINTS = {
    "allreduce_": "use truesum.torch.all_reduce, or register truesum.torch.ddp_hook with the model",
}


def _has_floats(arguments: Iterable[Any]) -> bool:
    for each in arguments:
        kind = each.dtype if isinstance(each, Tensor) else each
        if isinstance(kind, torch.dtype) and (kind.is_floating_point or kind.is_complex):
            return True
        if isinstance(each, float | complex) or (isinstance(each, list) and _has_floats(each)):
            return True
    return False


def _unless_integers(route: Route, *arguments: Any, **options: Any) -> Any:
    if _has_floats(arguments) or _has_floats(options.values()):
        return route(*arguments, **options)
    return NotImplemented


def _refuse(name: str, *_: Any, **__: Any) -> None:
    raise NotReproducibleError(_HINTS.get(name, "truesum has no form of it"))


def _cast(x: Tensor, *_: Any, **options: Any) -> Any:
    """Autocast casts different operators on each device. Every one of its casts comes this way."""
    if options.get("dtype") in FLOATS and (x.is_cpu or x.is_cuda):
        with torch.overrides.enable_reentrant_dispatch():
            if torch.is_autocast_enabled(x.device.type):
                raise NotReproducibleError(
                    "autocast differs between devices; cast the model to bfloat16 instead"
                )
    return NotImplemented


def _in_place(function: Route, x: Tensor, *arguments: Any, **options: Any) -> Any:
    result = function(x, *arguments, **options)
    return result if result is NotImplemented else x.copy_(result)


def _into(function: Route, names: list[str], takes_dtype: bool, *arguments: Any, **options: Any) -> Any:
    outs = [options.pop(name) for name in names]
    if not any(isinstance(each, Tensor) for each in arguments):
        options |= {"dtype": outs[0].dtype, "device": outs[0].device}
    elif takes_dtype and options.get("dtype") is None:
        options["dtype"] = outs[0].dtype
    results = function(*arguments, **options)
    if results is NotImplemented:
        return results
    for out, result in zip(outs, results if len(outs) > 1 else [results], strict=True):
        if out.dtype != result.dtype and not torch.can_cast(result.dtype, out.dtype):
            raise RuntimeError(
                f"result type {result.dtype} can't be cast to the desired output type {out.dtype}"
            )
        (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
    return tuple(outs) if len(outs) > 1 else outs[0]


def _elementwise(name: str, is_in_place: bool) -> Route:
    call, run = POINTWISE[name], _pointwise.run
    # For tensors of integers these give integers, whatever their other arguments. So does a rounded quotient.
    keeps_integers = name in ("hardtanh", "threshold", "addcmul")

    def route(*arguments: Any, **options: Any) -> Any:
        if keeps_integers and not _has_floats(each for each in arguments if isinstance(each, Tensor)):
            return NotImplemented
        if options.get("rounding_mode") and not _has_floats(arguments):
            return NotImplemented
        return run(call(*arguments, **options), arguments[0] if is_in_place else None)

    return route


def _for_each(operator: Any, name: str, is_in_place: bool) -> Route:
    """The same steps as the plain form takes, on one tensor after another."""
    route = _elementwise(name, is_in_place)
    has_scalars_in_tensor = operator._overloadname == "Tensor" and name in ("addcmul", "addcdiv")

    def routes(*arguments: Any, **options: Any) -> Any:
        if has_scalars_in_tensor:
            arguments = *arguments[:-1], arguments[-1].tolist()
        tensors = next(each for each in arguments if isinstance(each, list))
        if not all(x.is_floating_point() for x in tensors):
            raise NotReproducibleError("it has no form for tensors of integers beside floats")
        columns = [each if isinstance(each, list) else [each] * len(tensors) for each in arguments]
        results = [route(*row, **options) for row in zip(*columns, strict=True)]
        if is_in_place:
            torch.autograd.graph.increment_version(arguments[0])
        return None if is_in_place else results

    return routes


def _has_tensors(schema: Any) -> bool:
    """Whether it takes or gives anything but plain numbers and texts."""
    plain = "int", "float", "bool", "str", "NoneType", "List", "Optional", "Dict", "Tuple"
    kinds = " ".join(str(each.type) for each in (*schema.arguments, *schema.returns))
    return any(word not in plain for word in re.findall(r"\w+", kinds))


def _is_composite(operator: Any) -> bool:
    """Whether it is made of other operators. The mode sees one whole only where autograd is skipped."""
    name = operator.name()
    return bool(
        torch._C._dispatch_has_kernel(name)
        and torch._C._dispatch_has_kernel_for_dispatch_key(
            name, torch._C.DispatchKey.CompositeImplicitAutograd
        )
    )


def _replacement(operator: Any, name: str, plain: str) -> Route | None:
    outs = [argument.name for argument in operator._schema.arguments if argument.is_out]
    is_in_place, is_foreach = name.endswith("_"), name.startswith("_foreach_")
    if name in REPLACEMENTS:
        function = REPLACEMENTS[name]
    elif plain in POINTWISE and not (is_foreach and outs):
        function = _for_each(operator, plain, is_in_place) if is_foreach else _elementwise(plain, is_in_place)
    elif plain in REPLACEMENTS and not is_foreach:
        function = partial(_in_place, REPLACEMENTS[plain])
    else:
        return None
    takes_dtype = any(argument.name == "dtype" for argument in operator._schema.arguments)
    return partial(_into, function, outs, takes_dtype) if outs else function


def route_of(operator: Any) -> Route | object | None:
    """None stands for PyTorch's own kernel."""
    namespace, name = operator._schema.name.split("::")
    if namespace in ("truesum", "prim", "profiler") or (namespace == "c10d" and name in SAFE_COLLECTIVES):
        return None
    if namespace == "c10d":
        return partial(_unless_integers, partial(_refuse, name))
    if namespace != "aten":
        # Libraries ask for such things as their versions this way, and may be imported within a block.
        return partial(_refuse, name) if _has_tensors(operator._schema) else None
    if name == "_to_copy":
        return _cast
    plain = name if name.endswith("__") else name.removeprefix("_foreach_").removesuffix("_")
    # Some of these, such as `to`, are called views and yet may do more.
    if _is_composite(operator) and plain not in POINTWISE:
        return DECOMPOSE
    if operator.is_view or torch.Tag.view_copy in operator.tags or plain in SAFE:
        return None
    route = _replacement(operator, name, plain) or partial(_refuse, name)
    return partial(_unless_integers, route) if plain in SAFE_FOR_INTEGERS else route
