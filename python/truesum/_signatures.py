"""The types of the public reductions. Each has the positional order of its kin in NumPy."""

from typing import Any, Protocol

from ._options import Axis


class Total(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
        *,
        skip_nan: bool = ...,
        device: Any = None,
        wait: bool = True,
    ) -> Any: ...


class Plain(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = None,
        skip_nan: bool = ...,
        device: Any = None,
        wait: bool = True,
    ) -> Any: ...


class Spread(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        dtype: Any = None,
        out: Any = None,
        ddof: int = ...,
        keepdims: bool = False,
        *,
        where: Any = None,
        mean: Any = None,
        correction: float | None = None,
        skip_nan: bool = ...,
        device: Any = None,
        wait: bool = True,
    ) -> Any: ...


class Extreme(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
        *,
        dtype: Any = None,
        skip_nan: bool = ...,
        device: Any = None,
        wait: bool = True,
    ) -> Any: ...


class Search(Protocol):
    def __call__(
        self,
        a: Any,
        axis: Axis = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = None,
        dtype: Any = None,
        skip_nan: bool = ...,
        device: Any = None,
        wait: bool = True,
    ) -> Any: ...
