from collections.abc import Sequence
from os import PathLike
from typing import Any, final

VERSION: str

@final
class DeviceArray:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def reduce(
    op: str,
    a: object,
    axis: object,
    keepdims: object,
    skip_nan: object,
    device: str | None,
    ddof: int = 0,
    initial: object = None,
    second: object = None,
    mask: object = None,
    dtype: str | None = None,
    grid: Sequence[int] | None = None,
    export: bool = False,
) -> Any: ...
def devices() -> list[str]: ...
def get_threads() -> int: ...
def set_threads(n: int) -> None: ...
def search_nvrtc_in(folder: str | PathLike[str]) -> None: ...
def run_command(args: Sequence[str]) -> int: ...
def bmode_compress(
    frames: object,
    numbers: tuple[float, float, float, float],
    names: tuple[str, str, str],
    rf: bool,
    device: str | None,
    export: bool,
    /,
) -> tuple[Any, int]: ...
def bmode_scan_convert(
    grey: object,
    spacing: tuple[float, float],
    sector: tuple[float, float] | None,
    pixel: float | None,
    export: bool,
    /,
) -> Any: ...
def bmode_phantom() -> Any: ...

_Chains = tuple[int, int, int, int, str | None]

@final
class Lattice:
    def __new__(
        cls,
        shape: Sequence[int],
        mirrors: Sequence[str],
        numbers: Sequence[float],
        periodic: bool,
        field: object,
        pins: object,
        /,
    ) -> Lattice: ...
    def energy(self, boards: object, device: str | None, /) -> tuple[Any, bool]: ...
    def gradient(self, boards: object, device: str | None, export: bool, /) -> Any: ...
    def random_boards(self, count: int, seed: int, /) -> Any: ...
    def relax(
        self,
        start: object,
        settings: tuple[int, str, float | None, float, int, int],
        device: str | None,
        export: bool,
        /,
    ) -> tuple[Any, Any, Any]: ...
    def sample(self, temperature: float, chains: _Chains, /) -> Any: ...
    def solve(self, chains: _Chains, /) -> tuple[Any, list[bool], str | None, Any]: ...

@final
class Soil:
    def __new__(
        cls, seed: int, parameters: Sequence[tuple[str, float]], colonies: object, deposits: object, /
    ) -> Soil: ...
    def agents(self, number: int, /) -> list[Any]: ...
    def run(self, max_steps: int | None, device: str | None, /) -> list[Any]: ...
    def outcomes(
        self,
        first: int,
        worlds: int,
        varied: Sequence[tuple[str, object]],
        max_steps: int | None,
        device: str | None,
        /,
    ) -> Any: ...

def soil_parameters() -> list[tuple[str, float]]: ...
def soil_summary(values: object, /) -> list[float]: ...
