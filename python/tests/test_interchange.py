"""Other libraries' arrays, through DLPack. The CUDA cases need a GPU and that library."""

import gc
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import truesum
from conftest import assert_same, require


class Foreign:
    """An array of no known library, from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    return require(request.param)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("name", ["sum", "mean", "var", "max", "argmin", "any", "logsumexp"])
@pytest.mark.parametrize("dtype", ["f4", "f2", "i4"])
def test_results_come_back_as_the_same_kind_with_the_cpus_bits(library, name, dtype, rng):
    (there, back), function = library, getattr(truesum, name)
    a = (10 * rng.standard_normal((37, 64, 5))).astype(dtype)
    theirs = there(a)
    for axis in (None, 1, (0, 2)):
        result = function(theirs, axis)
        assert type(result) is type(theirs)
        assert result.__dlpack_device__() == theirs.__dlpack_device__()
        is_jax_index = name == "argmin" and "jax" in type(theirs).__module__
        assert_same(back(result), function(a, axis, dtype="i4" if is_jax_index else None))


def test_views_masks_weights_and_other_devices(library, rng):
    (there, back), a = library, rng.standard_normal((30, 41), dtype="f4")
    theirs, weights = there(a), np.abs(a[0])
    assert_same(back(truesum.sum(theirs.T[1:, ::2], 0)), truesum.sum(a.T[1:, ::2], 0))
    assert_same(back(truesum.mean(theirs, 1, where=theirs > 0)), truesum.mean(a, 1, where=a > 0))
    assert_same(back(truesum.average(theirs, 1, weights)), truesum.average(a, 1, weights))
    for weight in 2.0, 0.1:
        assert_same(back(truesum.average(theirs, weights=weight)), truesum.mean(a))
    assert_same(truesum.dot(a, theirs, 0), truesum.dot(a, a, 0))
    assert_same(back(truesum.std(theirs, 0, device="cpu")), truesum.std(a, 0))
    assert_same(truesum.sum(theirs, 0, out=np.zeros(41)), truesum.sum(a, 0, dtype="f8"))
    assert_same(back(truesum.sum(theirs[:0], 0)), np.zeros(41, "f4"))


def test_results_outlive_later_calls(library):
    (there, back), ones = library, np.ones((2, 1000), "f4")
    results = [truesum.sum(there(ones * k), 0) for k in range(20)][::2]
    gc.collect()
    results += [truesum.sum(there(ones * k), 0) for k in range(20, 40, 2)]
    assert [back(result)[-1] for result in results] == list(range(0, 80, 4))


def test_an_unknown_producer(torch, place):
    result = truesum.sum(Foreign(torch.ones(3, 2, device=place)), 0)
    assert type(result) is (np.ndarray if place == "cpu" else truesum.DeviceArray)
    assert torch.from_dlpack(result).tolist() == [3, 3]


def test_torch_types_and_out(torch, place):
    ones = torch.ones(1000, 2, dtype=torch.bfloat16, device=place)
    result = truesum.sum(ones, 0)
    assert (result.dtype, result.tolist()) == (torch.bfloat16, [1000, 1000])
    assert truesum.sum(ones[1:], dtype=torch.float32).item() == 1998
    assert truesum.sum(torch.tensor([1 + 2j, 3j], device=place).conj()).item() == 1 - 5j
    out = torch.zeros(2, device=place)
    assert truesum.sum(ones[1:], 0, out=out) is out
    assert out.tolist() == [999, 999]


@pytest.mark.filterwarnings("ignore:.*prototype")
def test_tensors_that_carry_more_than_numbers_are_refused(torch):
    learned = torch.nn.Parameter(torch.ones(3))
    with pytest.raises(RuntimeError, match="requires_grad"):
        truesum.sum(learned)
    with torch.no_grad():
        assert truesum.sum(learned) == 3
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(RuntimeError, match="dual"):
        truesum.sum(forward.make_dual(torch.ones(2), torch.ones(2)))
    with pytest.raises(TypeError, match="MaskedTensor"):
        truesum.sum(torch.masked.masked_tensor(torch.ones(2), torch.tensor([True, False])))
    with pytest.raises(TypeError, match="sparse"):
        truesum.sum(torch.eye(2).to_sparse())


def test_tensors_with_no_memory(torch):
    learned = torch.ones(3, requires_grad=True)
    (lazy_zeros,) = torch.autograd.grad(torch.sgn(learned).sum(), learned)
    assert truesum.sum(lazy_zeros) == 0
    freed = torch.ones(3)
    freed.untyped_storage().resize_(0)
    with pytest.raises(BufferError, match="no memory"):
        truesum.sum(freed)


def test_a_traced_jax_array_is_refused():
    jax = pytest.importorskip("jax")
    with pytest.raises(TypeError, match="traced"):
        jax.grad(truesum.sum)(jax.numpy.ones(3))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize(
    "call",
    [
        truesum.sum,
        lambda x: truesum.group("sum", x, [0, 0, 1]),
        lambda x: x * float(truesum.average(np.ones(3), weights=x)),
        lambda x: x * float(truesum.sum([x, x])),
        lambda x: x * float(truesum.Accumulator("sum").add(x).result()),
        lambda x: x * truesum.soil.summarize(x).mean,
    ],
)
def test_a_result_is_never_frozen_into_a_torch_trace(torch, call):
    make_fx, x = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx, torch.ones(3)
    # Recent releases of PyTorch have torch.jit.trace only under this name.
    for trace in (
        partial(torch.jit._trace.trace, lambda x: call(x)),
        *(make_fx(lambda x: call(x), pre_dispatch=early) for early in (False, True)),
    ):
        with pytest.raises(TypeError, match="traced tensor"):
            trace(x)
    assert call(x).sum() > 0


@pytest.mark.filterwarnings("error")
def test_jax_can_index_with_an_argmax():
    jax = pytest.importorskip("jax")
    j = jax.numpy.array([1.0, 5.0, -2.0])
    assert (j[truesum.argmax(j)], j[truesum.nanargmin(j)]) == (5, -2)
    assert truesum.argmax(j, dtype="i8").dtype == np.int64
    with jax.enable_x64(True):
        assert (truesum.argmax(j).dtype, j[truesum.argmax(j)]) == (np.int64, 5)


@pytest.mark.parametrize(("device_type", "name"), [(8, "MPS"), (10, "ROCm"), (14, "oneAPI")])
def test_a_device_that_cannot_be_read_is_named(device_type, name):
    elsewhere = Foreign(np.ones(2))
    elsewhere.__dlpack_device__ = lambda: (device_type, 0)
    with pytest.raises(BufferError, match=name):
        truesum.sum(elsewhere)


def test_a_torch_device_that_cannot_be_read_is_named(torch, monkeypatch):
    with pytest.raises(BufferError, match="META"):
        truesum.sum(torch.ones(2, device="meta"))

    class OnGpu(torch.Tensor):
        is_cpu, is_cuda = False, True

    monkeypatch.setattr(torch.version, "hip", "7.0")
    with pytest.raises(BufferError, match="ROCm"):
        truesum.sum(torch.ones(2).as_subclass(OnGpu))


class KeepsResults(Foreign):
    """Its library takes a result as it is."""

    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=lambda result: result)


# The smallest results are held inline, and the largest are mapped.
@pytest.mark.parametrize("length", [0, 1, 100, 2**20])
def test_results_are_exported_as_the_standard_says(length):
    result = truesum.sum(KeepsResults(np.ones((2, length))), 0)
    for version, name in (
        (None, '"dltensor"'),
        ((0, 8), '"dltensor"'),
        ((1, 0), "versioned"),
        ((2, 1), "versioned"),
    ):
        assert name in repr(result.__dlpack__(max_version=version))
    shared, again = np.from_dlpack(result), np.from_dlpack(result, device="cpu", copy=False)
    shared += 1
    copied = np.from_dlpack(result, copy=True)
    copied += 1
    for copy in None, False:
        with pytest.raises(BufferError):
            result.__dlpack__(dl_device=(2, 0), copy=copy)
    del result, shared
    gc.collect()
    assert_same([again, copied], np.full((length, 2), [3.0, 4.0]).T)


def test_a_result_on_the_gpu_is_copied_when_asked(torch):
    require("cuda")
    result = truesum.sum(Foreign(torch.ones(3, 2, device="cuda")), 0)
    assert torch.from_dlpack(result.__dlpack__(copy=True)).add_(1).tolist() == [4, 4]
    assert_same(np.from_dlpack(result, device="cpu"), np.float32([3, 3]))
    with pytest.raises(BufferError, match="needs a copy"):
        np.from_dlpack(result, device="cpu", copy=False)


def test_negative_strides_on_the_gpu(rng):
    require("cuda")
    cupy, a = pytest.importorskip("cupy"), rng.standard_normal((50, 70))
    assert_same(truesum.argmax(cupy.asarray(a)[::-1, ::-3], 1).get(), a[::-1, ::-3].argmax(1))


def test_work_on_the_callers_torch_stream_is_waited_for(torch):
    require("cuda")
    x = torch.zeros(1 << 20, device="cuda")
    truesum.sum(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        assert truesum.sum(x.add_(1)).item() == 1 << 20


def test_work_on_the_callers_cupy_stream_is_waited_for():
    require("cuda")
    cupy = pytest.importorskip("cupy")
    slowly_one = cupy.ElementwiseKernel(
        "", "float32 y", "for (auto t = clock64(); clock64() - t < 200000000;); y = 1"
    )
    x = cupy.zeros(1024, "f4")
    truesum.sum(x)
    with cupy.cuda.Stream(non_blocking=True):
        assert truesum.sum(slowly_one(x)).item() == 1024
