"""PyTorch's own samples of its operators, within `truesum.torch.reproducible`.

Each operator must be refused, or agree with PyTorch's result and gradient but for rounding. One that is not
refused must also give the same bits on CUDA as on the CPU.
"""

import itertools
import re

import pytest
from conftest import IS_SLOW, require

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest")

import truesum.torch as tt  # noqa: E402
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402
from torch.utils._pytree import tree_leaves, tree_map  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

PARTS = 32
# Their results are not initialised, or are statistics that only the operator's own backward reads.
UNSPECIFIED = ("empty", "native_batch_norm", "resize")
RANDOM = re.compile("rand|dropout|bernoulli|^normal|uniform|multinomial|exponential|multi_head")
# These must not be refused.
PROMISED = """
mm addmm bmm baddbmm mv dot matmul einsum sum mean logsumexp amax amin linalg.vector_norm index_add
scatter_add index_put softmax log_softmax exp log log1p expm1 tanh erf sigmoid sin cos pow sqrt rsqrt lerp
addcmul addcdiv sort topk arange linspace randn bernoulli multinomial linear embedding layer_norm rms_norm
batch_norm group_norm instance_norm scaled_dot_product_attention conv1d conv2d conv3d conv_transpose2d
avg_pool1d avg_pool2d avg_pool3d max_pool2d adaptive_avg_pool2d adaptive_max_pool2d cross_entropy nll_loss
mse_loss gelu silu relu dropout cumsum cumprod prod pairwise_distance linalg.multi_dot
"""


def cases(part, dtype, count):
    for op in op_db[part::PARTS]:
        if dtype in op.dtypes and not any(word in op.name for word in UNSPECIFIED):
            samples = op.sample_inputs(
                "cpu", dtype, requires_grad=op.supports_autograd and dtype.is_floating_point
            )
            yield op, itertools.islice(samples, count)


def run(op, sample, device="cpu"):
    """The results, and the gradients of a fixed mix of them."""

    def moved(x):
        if isinstance(x, torch.Tensor) and device != "cpu":
            return x.detach().to(device).requires_grad_(x.requires_grad)
        return device if isinstance(x, str) and x == "cpu" else x

    arguments, options = tree_map(moved, ((sample.input, *sample.args), sample.kwargs))
    results = [x for x in tree_leaves(op.op(*arguments, **options)) if isinstance(x, torch.Tensor)]
    inputs = [x for x in tree_leaves((arguments, options)) if isinstance(x, torch.Tensor) and x.requires_grad]
    outputs = [x for x in results if x.requires_grad]
    mix = [(torch.arange(x.numel(), device=x.device) % 5 - 1).view(x.shape).to(x.dtype) for x in outputs]
    gradients = torch.autograd.grad(outputs, inputs, mix, allow_unused=True) if inputs and outputs else []
    return [x.detach() for x in (*results, *gradients) if x is not None]


def stock(op, sample, device="cpu"):
    """None if PyTorch itself cannot run the sample."""
    try:
        return run(op, sample, device)
    except (RuntimeError, TypeError, ValueError, AssertionError):
        return None


def reproducibly(op, sample, device="cpu"):
    with tt.reproducible(seed=1):
        return run(op, sample, device)


def is_promised(op):
    return op.name.removeprefix("nn.functional.") in PROMISED.split()


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize("part", range(PARTS))
def test_an_operator_is_refused_or_agrees_with_pytorch(part, dtype):
    compared, tolerance = 0, 1e-7 if dtype == torch.float64 else 1e-3
    for op, samples in cases(part, dtype, 1000 if IS_SLOW or dtype == torch.float64 else 5):
        for sample in samples:
            if (expected := stock(op, sample)) is None:
                continue
            try:
                results = reproducibly(op, sample)
            except tt.NotReproducibleError:
                assert not (is_promised(op) and dtype.is_floating_point), sample
                break
            assert [(x.dtype, x.shape) for x in results] == [(x.dtype, x.shape) for x in expected], op.name
            # Random results are only alike, and PyTorch's own sorts are not stable.
            if RANDOM.search(op.name) or sample.kwargs.get("dropout_p"):
                continue
            if dtype == torch.int64 and op.name in ("sort", "argsort", "topk"):
                continue
            for result, own in zip(results, expected, strict=True):
                allowed = max(tolerance, 1e-3 if result.dtype == torch.float32 else 0)
                torch.testing.assert_close(
                    result,
                    own,
                    rtol=allowed,
                    atol=allowed,
                    equal_nan=True,
                    msg=(op.name + ": {}").format,
                )
            compared += 1
    assert compared > 0


def bits(x):
    x = x.cpu()
    return (
        x.dtype,
        x.shape,
        (x.double().nan_to_num(7.0, 8.0, 9.0).view(torch.int64) if x.is_floating_point() else x).tolist(),
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("part", range(PARTS))
def test_an_operator_that_runs_has_the_same_bits_on_cuda(part, dtype):
    place, differing, compared = require("cuda"), [], 0
    for op, samples in cases(part, dtype, 1000 if IS_SLOW else 4):
        # A copy on CUDA has another storage around it.
        for sample in samples if "as_strided" not in op.name else ():
            if stock(op, sample) is None:
                continue
            try:
                on_cpu = reproducibly(op, sample)
                if stock(op, sample, place) is None:
                    continue
                on_cuda = reproducibly(op, sample, place)
            except tt.NotReproducibleError:
                assert not is_promised(op), sample
                break
            compared += 1
            if list(map(bits, on_cpu)) != list(map(bits, on_cuda)):
                differing.append(f"{op.name} {sample.summary()}")
    assert compared > 0 and differing == []
