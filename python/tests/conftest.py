import os

import numpy as np
import pytest
import truesum

REQUIRED = [name.strip() for name in os.environ.get("TRUESUM_REQUIRE_DEVICES", "").split(",")]


def require(name):
    if not any(found.startswith(name) for found in truesum.devices()):
        assert name not in REQUIRED, f"TRUESUM_REQUIRE_DEVICES names {name}, which was not found"
        pytest.skip(f"no {name} device")
    return name


@pytest.fixture(params=["cpu", "cuda", "opencl", "webgpu"])
def device(request):
    return require(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same(actual, expected):
    """The same type, shape and bits."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes(), f"{actual!r} is not {expected!r}"
