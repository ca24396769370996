"""Crystals to start from."""

from collections.abc import Sequence

from .. import _native
from .._options import Usual
from ._system import System, integers

Cells = int | Sequence[int]

# The melt benchmark's, and in physical units room temperature.
_DENSITY, _TEMPERATURE, _ROOM_TEMPERATURE = Usual(0.8442), Usual(1.44), 300.0


def _crystal(
    lattice: tuple[str, float | None],
    cells: Cells,
    size: tuple[float | None, float],
    heat: tuple[float, int],
    element: str | None,
    units: str | None,
) -> System:
    (constant, density), (temperature, seed) = size, heat
    if constant is not None and not isinstance(density, Usual):
        raise ValueError("give density or lattice_constant, not both")
    core = _native.MdSystem.crystal(lattice, integers("cells", cells, (3,), 1, 2**32 - 1).tolist(), size)
    core = core.in_units(units or ("lj" if element is None else "metal"))
    core = core if element is None else core.of_elements([element])
    if core.units() != "lj":
        if constant is None or element is None:
            raise ValueError(
                f"a crystal in {core.units()} units needs an element, and a lattice_constant in Å"
            )
        temperature = _ROOM_TEMPERATURE if isinstance(temperature, Usual) else temperature
    return System._of(core).thermalized(temperature, seed)


def fcc(
    cells: Cells = 20,
    density: float = _DENSITY,
    temperature: float = _TEMPERATURE,
    seed: int = 0,
    *,
    lattice_constant: float | None = None,
    element: str | None = None,
    units: str | None = None,
) -> System:
    """A face-centred cubic crystal, with four atoms to a cell. ``cells`` is one number or three.

    With an ``element``, it needs a ``lattice_constant`` in Å, its ``units`` are by default ``"metal"``, and
    its temperature is by default 300 K.
    """
    return _crystal(("fcc", None), cells, (lattice_constant, density), (temperature, seed), element, units)


def bcc(
    cells: Cells = 20,
    density: float = _DENSITY,
    temperature: float = _TEMPERATURE,
    seed: int = 0,
    *,
    lattice_constant: float | None = None,
    element: str | None = None,
    units: str | None = None,
) -> System:
    """As `fcc`, but body-centred, with two atoms to a cell."""
    return _crystal(("bcc", None), cells, (lattice_constant, density), (temperature, seed), element, units)


def hcp(
    cells: Cells = 20,
    density: float = _DENSITY,
    temperature: float = _TEMPERATURE,
    seed: int = 0,
    *,
    lattice_constant: float | None = None,
    c_over_a: float | None = None,
    element: str | None = None,
    units: str | None = None,
) -> System:
    """As `fcc`, but hexagonal. A cell is a by sqrt(3) a by c, and ``c_over_a`` is by default 1.633."""
    return _crystal(
        ("hcp", c_over_a), cells, (lattice_constant, density), (temperature, seed), element, units
    )
