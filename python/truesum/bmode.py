"""Ultrasound: from channel data to images and flow, from those to grey levels, and from those to a picture.

>>> from truesum import bmode
>>> grey = bmode.compress(bmode.phantom(), dynamic_range=50)
>>> grey.shape, int(grey.max())
((450, 400), 255)
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import adopt, type_name
from ._channels import Flow, Probe, Wave, beamform, demodulate, doppler, read_probe, read_waves, simulate
from ._options import device_name
from ._plain import to_numpy

__all__ = [
    "Flow",
    "Probe",
    "Wave",
    "beamform",
    "compress",
    "demodulate",
    "doppler",
    "pack_rgba",
    "phantom",
    "read_probe",
    "read_waves",
    "scan_convert",
    "simulate",
    "unpack_rgba",
]


def compress(
    frames: Any,
    *,
    dynamic_range: float = 60,
    gain: float = 0,
    mode: str = "log",
    reference: str | float = "frame",
    dtype: Any = np.uint8,
    device: Any = None,
    rf: bool = False,
    tgc: float = 0,
    spacing: float | Sequence[float] = 1,
) -> Any:
    """Grey levels from 0 to 255, as the same kind of array as ``frames`` and on its device.

    ``frames`` is (depth, lateral) or (frame, depth, lateral), of envelope, complex IQ, or with ``rf`` RF.
    ``reference``, which is white, is the maximum of each ``"frame"`` or of the ``"loop"``, a percentile
    such as ``"p99.5"``, or a number. Black is ``dynamic_range`` dB below it, and ``gain`` dB is added after
    that floor. ``tgc`` amplifies by that many dB for each unit of depth, where rows are ``spacing`` apart.
    ``mode`` is ``"log"``, ``"linear"``, or ``"power"`` for squared amplitudes, such as Doppler's power.
    A float ``dtype`` is not rounded. NaN gives 0 and infinity 255.
    """
    echoes, restore = adopt(frames)
    numbers = (dynamic_range, gain, tgc, _lengths(spacing)[0])
    names = (mode, reference if isinstance(reference, str) else repr(float(reference)), type_name(dtype))
    grey, negative = _native.bmode_compress(
        echoes, numbers, names, bool(rf), device_name(device), restore is not None
    )
    if negative:
        message = f"{negative} values are negative, and count by magnitude; if the data is RF, pass rf=True"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return grey if restore is None else restore(grey)


def scan_convert(
    grey: Any,
    spacing: float | Sequence[float] = 1,
    *,
    sector: float | None = None,
    radius: float = 0,
    pixel: float | None = None,
) -> Any:
    """Grey levels resampled, on the host, to square pixels of side ``pixel``: by default the finer spacing.

    For parallel lines, ``spacing`` is that of the rows and of the columns. For lines that fan out over
    ``sector`` degrees it is that of the rows, and the first row is ``radius`` from the apex.
    """
    if sector is None and radius:
        raise ValueError("radius is that of a sector; give its angle too")
    if sector is not None and np.size(spacing) != 1:
        raise ValueError("a sector's lines are an angle apart, so spacing is only that of the rows")
    levels, restore = adopt(grey)
    fan = None if sector is None else (sector, radius)
    picture = _native.bmode_scan_convert(levels, _lengths(spacing), fan, pixel, restore is not None)
    return picture if restore is None else restore(picture)


def phantom() -> NDArray[np.complex64]:
    """A synthetic frame of IQ with speckle, cysts and point targets. Its pixels are 0.1 mm apart."""
    frame: NDArray[np.complex64] = _native.bmode_phantom()
    return frame


def unpack_rgba(frames: ArrayLike) -> NDArray[Any]:
    """The f32 or f64 in the four 8-bit or 16-bit channels of the last axis, the least significant first."""
    channels = to_numpy(frames)
    if channels.shape[-1:] != (4,) or channels.dtype.kind != "u" or channels.itemsize > 2:
        raise TypeError(
            f"packed frames are uint8 or uint16 with a last axis of 4, not {channels.dtype} {channels.shape}"
        )
    return np.ascontiguousarray(channels, f"<u{channels.itemsize}").view(f"<f{4 * channels.itemsize}")[..., 0]


def pack_rgba(grey: ArrayLike) -> NDArray[Any]:
    """The reverse of `unpack_rgba`."""
    levels = to_numpy(grey)
    if levels.dtype.kind != "f" or levels.itemsize not in (4, 8):
        raise TypeError(f"only float32 and float64 can be packed, not {levels.dtype}")
    return np.ascontiguousarray(levels[..., None], f"<f{levels.itemsize}").view(f"<u{levels.itemsize // 4}")


def _lengths(spacing: Any) -> tuple[float, float]:
    lengths = [float(length) for length in (spacing if np.ndim(spacing) else [spacing])]
    if len(lengths) not in (1, 2) or not all(length > 0 for length in lengths):
        raise ValueError(f"spacing is one or two positive lengths, not {spacing}")
    return lengths[0], lengths[-1]
