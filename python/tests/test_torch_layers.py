"""Layers as models use them within `truesum.torch.reproducible`, beyond PyTorch's samples of operators."""

import pytest
from conftest import require

torch = pytest.importorskip("torch")

import truesum.torch as tt  # noqa: E402

F, nn = torch.nn.functional, torch.nn


@pytest.fixture(params=["cpu", "cuda"], autouse=True)
def place(request):
    with torch.device(require(request.param)):
        yield


def test_pytorch_does_not_swallow_a_refusal():
    class Unit(nn.Module):
        def forward(self, x):
            return x.sigmoid()

        def right_inverse(self, y):
            return y.logit()

    with pytest.raises(tt.NotReproducibleError, match="logit"), tt.reproducible():
        nn.utils.parametrize.register_parametrization(nn.Linear(1, 1), "weight", Unit())


@pytest.mark.parametrize("dim", [0, 1, 2, None])
def test_weight_norm_agrees_with_pytorch(dim):
    def results():
        y = layer(x)
        return y, *torch.autograd.grad(y.square().sum(), list(layer.parameters()))

    x = torch.randn(2, 3, 9, dtype=torch.float64)
    with tt.reproducible():
        layer = nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 4, 2, dtype=x.dtype), dim=dim)
        ours = results()
    # PyTorch's own kernel for CUDA is only as precise as f32.
    layer, x = layer.cpu(), x.cpu()
    torch.testing.assert_close(ours, results(), check_device=False)


@pytest.mark.parametrize(
    "chain", [lambda *abc: torch.einsum("bi,ij,jk->bk", *abc), lambda *abc: torch.linalg.multi_dot(abc)]
)
def test_a_chain_of_products_does_not_depend_on_the_batch(chain):
    was_enabled = torch.backends.opt_einsum.enabled
    with tt.reproducible(seed=0):
        a, b, c = torch.randn(40, 9), torch.randn(9, 9), torch.randn(9, 2)
        assert torch.equal(chain(a, b, c), torch.cat([chain(row, b, c) for row in a.split(1)]))
    assert torch.backends.opt_einsum.enabled == was_enabled


def test_no_class_in_bytes_is_taken_for_the_ignored_one():
    def results(dtype):
        loss = F.cross_entropy(x, torch.tensor([0, 156], dtype=dtype))
        return loss, *torch.autograd.grad(loss, x)

    x = torch.randn(2, 200, requires_grad=True)
    with tt.reproducible():
        assert all(map(torch.equal, results(torch.uint8), results(torch.int64)))


def channels_last(*shape):
    return torch.randn(shape).contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("call", "strides"),
    [
        (lambda: nn.BatchNorm1d(4)(torch.randn(2, 3, 4).transpose(1, 2)), (12, 3, 1)),
        (lambda: nn.GroupNorm(2, 4)(torch.randn(2, 3, 4).transpose(1, 2)), (12, 3, 1)),
        (lambda: nn.BatchNorm2d(4)(channels_last(2, 4, 3, 3)), (36, 1, 12, 4)),
        (lambda: F.avg_pool2d(channels_last(2, 4, 6, 6), 2), (36, 1, 12, 4)),
        (lambda: F.conv2d(torch.randn(2, 2, 4, 4), channels_last(4, 2, 2, 2)), (36, 1, 12, 4)),
        (
            lambda: F.scaled_dot_product_attention(*[torch.randn(2, 5, 3, 4).transpose(1, 2)] * 3),
            (60, 4, 12, 1),
        ),
    ],
)
def test_results_are_laid_out_as_pytorchs_are_on_the_cpu(call, strides):
    with torch.device("cpu"):
        assert call().stride() == strides
    with tt.reproducible():
        assert call().stride() == strides


def test_uniform_numbers_stay_below_the_end_of_their_range():
    with tt.reproducible():
        draws = torch.empty(10_000, dtype=torch.bfloat16).uniform_(1, 2)
        assert (draws.min().item(), draws.max().item()) == (1, 2 - 2**-7)
        assert torch.empty(2).uniform_(3, 3).tolist() == [3, 3]


def test_a_product_that_is_scaled_by_zero_is_left_out():
    nans = torch.full((2, 2), torch.nan)
    with tt.reproducible():
        assert torch.addmm(torch.ones(2), nans, nans, alpha=0).tolist() == [[1, 1], [1, 1]]


def test_batch_norms_backward_follows_a_forward_from_outside():
    x = torch.randn(4, 3, requires_grad=True)
    total = nn.BatchNorm1d(3).eval()(x).sum()
    (expected,) = torch.autograd.grad(total, x, retain_graph=True)
    with tt.reproducible():
        (found,) = torch.autograd.grad(total, x)
    torch.testing.assert_close(found, expected)
