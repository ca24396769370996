"""Inputs on which other libraries go wrong."""

import numpy as np
import pytest
import truesum
from conftest import IS_SLOW, assert_same

f16, f32 = np.float16, np.float32

CASES = {
    "tall mean": ("mean", lambda: np.ones((20_000_000, 2), f32), 0, f32([1, 1])),
    "tall std": ("std", lambda: np.tile(f32([100, -100]), (1_000_000, 1)), 0, f32([0, 0])),
    "half var": ("var", lambda: np.tile(f16([1, -1]), 50_000), None, f16(1)),
    "half pooling": ("mean", lambda: np.ones((1, 512, 512, 4), f16), (1, 2), f16([[1, 1, 1, 1]])),
    "half sum": ("sum", lambda: np.ones((4096, 2), f16), 0, f16([4096, 4096])),
    "huge mean": ("mean", lambda: f32([3e38] * 3), None, f32(3e38)),
    "huge var": ("var", lambda: f32([3e38] * 3), None, f32(0)),
    "overflow on the way": ("sum", lambda: [1e308, 1e308, -1e308], None, 1e308),
    "above a tie": ("sum", lambda: f32([1, 2**-24, 2**-60]), None, f32(1.0000001)),
    "three tenths": ("mean", lambda: [0.1] * 3, None, 0.1),
    "twelve tenths": ("sum", lambda: [0.1] * 12, None, 1.2000000000000002),
    "max of -inf": ("max", lambda: f32([-np.inf] * 2), None, f32(-np.inf)),
    "nan last": ("max", lambda: f32([1, np.nan]), None, f32(np.nan)),
    "nan first": ("max", lambda: f32([np.nan, 1]), None, f32(np.nan)),
    "argmax of nan": ("argmax", lambda: f32([0, np.nan]), None, np.int64(1)),
}


@pytest.mark.parametrize("case", CASES)
def test_hard_input(case, device):
    if case.startswith("tall") and device in ("opencl", "webgpu") and not IS_SLOW:
        pytest.skip("this is in the slow suite, and in Rust's quick one")
    name, make, axis, expected = CASES[case]
    assert_same(getattr(truesum, name)(make(), axis, device=device), expected)


def test_argmax_past_32_bits():
    a = np.zeros(2**32, np.uint8)
    a[-1] = 1
    assert truesum.argmax(a) == 4294967295


def test_flush_to_zero_changes_nothing():
    torch = pytest.importorskip("torch")
    subnormals = np.full(2**19, 3, np.uint32).view(f32)
    assert torch.set_flush_denormal(True)
    try:
        results = [truesum.sum(subnormals[:5]), truesum.mean(subnormals)]
    finally:
        torch.set_flush_denormal(False)
    assert [result.view(np.uint32) for result in results] == [15, 3]
