"""`truesum.bmode`'s functions for channel data. Units are SI.

x runs along the array from its centre, and z into the body.
"""

import math
import operator
import os
import warnings
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import adopt
from ._options import device_name
from ._plain import to_numpy


@dataclass(frozen=True, kw_only=True)
class Probe:
    """A linear array, or with ``radius`` a convex one, and how it recorded.

    ``pitch`` is the distance between neighbouring elements, ``fc`` and ``fs`` the centre and the sampling
    frequency, ``c`` the speed of sound, and ``t0`` the time of the first sample. `demodulate` needs
    ``bandwidth``, a percentage of ``fc``, and `doppler` needs ``prf``, the frames a second. For recorded
    IQ that was not demodulated by ``fc``, give its ``modulation_frequency``.
    """

    elements: int
    pitch: float
    fc: float
    fs: float
    c: float
    t0: float
    bandwidth: float | None = None
    prf: float | None = None
    radius: float | None = None
    modulation_frequency: float | None = None

    def __post_init__(self) -> None:
        # What comes from a .mat file is an array of one number, often a float where a count is meant.
        for field in fields(self):
            given = getattr(self, field.name)
            if given is None and field.default is None:
                continue
            number = np.asarray(given)
            if number.size != 1 or number.dtype.kind not in "iuf":
                raise TypeError(f"{field.name} must be one real number, not {given!r}")
            object.__setattr__(self, field.name, float(number.item()))
        if not (0 <= self.elements < 2**53 and self.elements % 1 == 0):
            raise ValueError(f"elements must be a count, not {self.elements}")
        object.__setattr__(self, "elements", int(self.elements))
        if self.radius == math.inf:
            object.__setattr__(self, "radius", None)
        _native.bmode_probe(self)

    @property
    def positions(self) -> NDArray[np.float64]:
        """The x and z of each element. For a convex array, z = 0 is the chord through the end elements."""
        return np.array(_native.bmode_probe(self)[0])


@dataclass(frozen=True, kw_only=True)
class Wave:
    """One transmit: exactly one of ``angle``, ``source`` and ``delays``, made ``delay`` seconds later.

    A plane wave is steered by ``angle`` radians, and its first element fires at time zero. A spherical one is
    at its ``source`` (x, z) at time zero, which is behind the array or a focus before it. With ``delays``,
    each element fires at its own time, or not at all if that is NaN.
    """

    angle: float | None = None
    source: tuple[float, float] | None = None
    delays: tuple[float, ...] | None = None
    delay: float = 0.0

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.angle, self.source, self.delays)) != 1:
            raise TypeError("a wave has exactly one of angle, source and delays")
        for name in ("source", "delays"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(map(float, given)))
        if self.source is not None and len(self.source) != 2:
            raise ValueError(f"a source is (x, z), not {self.source}")


def read_probe(path: str | os.PathLike[str], *, group: str | None = None, **values: Any) -> Probe:
    """The probe in a MAT file's ``param``, in UFF or in TOML. ``values`` overrule the file, or complete it.

    ``group`` chooses among the recordings of a UFF file. A recording's PRF is taken as ``prf`` only if it
    has one transmit in a frame.
    """
    values = dict(_native.bmode_read_probe(os.fsdecode(path), group)) | values
    if missing := [
        field.name for field in fields(Probe) if field.default is MISSING and field.name not in values
    ]:
        raise ValueError(f"{os.fsdecode(path)} lacks {', '.join(missing)}; give each as a keyword")
    return Probe(**values)


def read_waves(path: str | os.PathLike[str], probe: Probe, *, group: str | None = None) -> list[Wave]:
    """The transmits in such a file, as `beamform`'s ``waves``."""
    found = _native.bmode_read_waves(os.fsdecode(path), group, _checked(probe))
    return [
        Wave(angle=angle, source=source, delays=delays, delay=delay) for angle, source, delays, delay in found
    ]


class Flow(NamedTuple):
    """The mean of ``|x|^2``, and the velocity toward the probe in m/s. Each is float32 (depth, lateral)."""

    power: Any
    velocity: Any


def demodulate(rf: Any, probe: Probe, *, device: Any = None) -> Any:
    """Real RF (frame, sample, element) as complex64 IQ, in the same kind of array and on its device.

    There may be no axis of frames, or one of transmits after it.
    """
    data, restore = adopt(rf)
    iq = _native.bmode_demodulate(data, _checked(probe), device_name(device), restore is not None)
    if aliasing := _native.bmode_probe(probe)[1]:
        warnings.warn(aliasing, RuntimeWarning, stacklevel=2)
    return iq if restore is None else restore(iq)


def beamform(
    iq: Any,
    probe: Probe,
    x: Any,
    z: Any,
    *,
    angles: ArrayLike | None = None,
    delays: ArrayLike | None = None,
    waves: Wave | Iterable[Wave] | None = None,
    f_number: float = 1.5,
    device: Any = None,
) -> Any:
    """Complex64 images (frame, depth, lateral) by delay-and-sum, in the kind of array that ``iq`` is.

    ``iq`` is (frame, sample, element), or with several transmits (frame, transmit, sample, element), whose
    images are added. The transmits are plane waves at ``angles``, in radians, by default one at 0. Or they
    are ``delays`` (transmit, element), in seconds, with NaN for a silent element, or any ``waves``.
    One-dimensional ``x`` and ``z`` are axes, and two-dimensional ones of one shape are any points. With an
    ``f_number`` of 0 the whole array listens.
    """
    (data, restore), grid = adopt(iq), (adopt(x)[0], adopt(z)[0])
    images, doubt = _native.bmode_beamform(
        data,
        _checked(probe),
        grid,
        _waves(angles, delays, waves),
        f_number,
        device_name(device),
        restore is not None,
    )
    if doubt:
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    return images if restore is None else restore(images)


def doppler(images: Any, probe: Probe, *, wall: int | None = None, device: Any = None) -> Flow:
    """The flow along the frames of complex ``images`` (frame, depth, lateral), in their kind of array.

    With ``wall``, each pixel's polynomial of that degree is removed first.
    """
    if wall is not None and (isinstance(wall, bool) or not 0 <= operator.index(wall) < 2**53):
        raise ValueError(f"wall is None or a polynomial's degree, not {wall}")
    data, restore = adopt(images)
    maps = _native.bmode_doppler(data, _checked(probe), wall, device_name(device), restore is not None)
    return Flow(*(maps if restore is None else map(restore, maps)))


def simulate(
    probe: Probe,
    targets: ArrayLike,
    samples: int,
    *,
    frames: int = 1,
    angles: ArrayLike | None = None,
    delays: ArrayLike | None = None,
    waves: Wave | Iterable[Wave] | None = None,
) -> NDArray[np.float32]:
    """The RF of point targets, each (x, z), or (x, z, vx, vz) if they move, in the shape `beamform` takes."""
    rows = np.atleast_2d(to_numpy(targets))
    if rows.ndim != 2 or rows.shape[1] not in (2, 4):
        raise ValueError(f"targets are rows of (x, z) or of (x, z, vx, vz), not the shape {rows.shape}")
    if min(frames, samples) < 0:
        raise ValueError(f"frames and samples are counts, not {frames} and {samples}")
    moving = np.pad(rows, [(0, 0), (0, 4 - rows.shape[1])]).tolist()
    each = _native.bmode_simulate(_checked(probe), _waves(angles, delays, waves), moving, frames, samples)
    rf: NDArray[np.float32] = each[0] if len(each) == 1 else np.stack(each, axis=1)
    return rf


def _checked(probe: Probe) -> Probe:
    if not isinstance(probe, Probe):
        raise TypeError(f"the probe must be a bmode.Probe, not {type(probe).__name__}")
    return probe


def _waves(
    angles: ArrayLike | None, delays: ArrayLike | None, waves: Wave | Iterable[Wave] | None
) -> list[tuple[float | None, Any, Any, float]]:
    if sum(given is not None for given in (angles, delays, waves)) > 1:
        raise ValueError("angles, delays and waves each describe the transmits; give one of them")
    if waves is not None:
        each = [waves] if isinstance(waves, Wave) else list(waves)
        if not each or not all(isinstance(wave, Wave) for wave in each):
            raise TypeError("waves must be one or more of bmode.Wave")
        return [(wave.angle, wave.source, wave.delays, wave.delay) for wave in each]
    if delays is not None:
        given = np.atleast_2d(to_numpy(delays))
    else:
        given = np.atleast_1d(to_numpy(0.0 if angles is None else angles))
    if given.ndim != (1 if delays is None else 2) or not given.size:
        raise ValueError(
            f"angles are (transmit,) and delays (transmit, element), not the shape {given.shape}"
        )
    return [(own, None, None, 0.0) if delays is None else (None, None, own, 0.0) for own in given.tolist()]
