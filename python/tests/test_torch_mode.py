"""What `truesum.torch.reproducible` refuses, restores and draws, and the bits that releases must keep."""

import hashlib
import math
import threading
from fractions import Fraction

import pytest
from conftest import require

torch = pytest.importorskip("torch")

import truesum.torch as tt  # noqa: E402
from truesum.torch import _attention, _convolution, _indexing, _pooling  # noqa: E402

F, nn = torch.nn.functional, torch.nn
CANCELLING = [1e8, 1, -1e8]


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    return require(request.param)


def is_exact():
    return torch.tensor(CANCELLING).sum().item() == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: torch.linalg.det(torch.eye(3)),
            r"aten\._linalg_det.* truesum has no form of it.*strict=False",
        ),
        (lambda: torch.ones(3).cummax(0), "aten.cummax"),
        (lambda: torch.ones(3, dtype=torch.complex64).exp(), "aten.exp.*complex numbers"),
        (lambda: torch.ones(3) * 1j, "aten.mul.*complex numbers"),
        (lambda: torch.ones(3, dtype=torch.complex64).sum(), "aten.sum.*complex"),
        (lambda: torch.ones(3).to(torch.float8_e4m3fn) * 2, "aten.mul.*float8"),
        (lambda: torch.mm(SPARSE, torch.eye(3)), "aten.mm.*sparse"),
        (lambda: torch.ones(3).div(2, rounding_mode="floor"), "rounding_mode"),
        (lambda: torch.ones(3).var(correction=0.5), "whole correction"),
        (lambda: torch.func.grad(lambda x: F.rms_norm(x, (3,)).sum())(torch.ones(3)), "rms_norm.*torch.func"),
        (lambda: nn.LSTM(3, 3)(torch.ones(2, 1, 3)), "rnn"),
    ],
)
def test_an_operator_is_refused_by_name(call, words):
    with pytest.raises(tt.NotReproducibleError, match=words), tt.reproducible():
        call()


SPARSE = torch.eye(3).to_sparse()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: F.scaled_dot_product_attention(x, x, x, x.long()), "attn_mask must be bool"),
        (lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=1.5), "from 0 to 1"),
        (lambda x: F.cross_entropy(x, x[0] / 2), "must be int64"),
        (lambda x: torch.bernoulli(x * 2), "from 0 to 1"),
        (lambda x: torch.normal(x, -x), "cannot be negative"),
        (lambda x: torch.randint(1000, (3,), dtype=torch.uint8), "not a range of torch.uint8"),
        (lambda x: F.conv1d(x[None], x[None, :, :1], padding=-1), "cannot be negative"),
        (lambda x: x @ x.double(), "same dtype"),
        (lambda x: torch._foreach_add([x.long(), x], 1), "integers beside floats"),
    ],
)
def test_a_call_that_makes_no_sense_gets_no_answer(call, words):
    with pytest.raises(RuntimeError, match=words), tt.reproducible():
        call(torch.ones(3, 3))


def test_autocast_is_refused(place):
    x = torch.ones(3, 3, device=place)
    with tt.reproducible():
        with pytest.raises(tt.NotReproducibleError, match="autocast"), torch.autocast(place, torch.bfloat16):
            F.linear(x, x, x[0])
        with torch.autocast(place, enabled=False):
            assert x.bfloat16().sum().item() == 9


def test_a_refused_operator_has_changed_nothing():
    x = torch.ones(3)
    with pytest.raises(tt.NotReproducibleError), tt.reproducible():
        x.atan_()
    assert x.tolist() == [1, 1, 1]


def test_a_lenient_block_lists_what_it_let_through():
    with pytest.warns(RuntimeWarning, match="aten.tan.default, aten.atan.default"):
        with tt.reproducible(), tt.reproducible(strict=False) as block:
            assert torch.ones(3).tan().atan().sum().item() > 0 and is_exact()
        assert list(block.unchecked) == ["aten.tan.default", "aten.atan.default"]


def test_pytorchs_own_random_numbers_go_on_from_block_to_block():
    def counts():
        with pytest.warns(RuntimeWarning, match="poisson"), tt.reproducible(strict=False):
            return torch.poisson(torch.full((20,), 50.0)).tolist()

    assert counts() != counts()


@pytest.mark.parametrize("name", ["Adagrad", "NAdam", "RAdam", "ASGD", "RMSprop"])
def test_other_optimisers_take_one_form_on_every_device(name, place):
    def trained(device, **form):
        with tt.reproducible(seed=1):
            x = torch.randn(2000, device=device, requires_grad=True)
            optimiser = getattr(torch.optim, name)([x], 0.1, **form)
            for _ in range(8):
                x.grad = torch.randn_like(x)
                optimiser.step(lambda: seen.append(optimiser.param_groups[0]["foreach"]))
                assert optimiser.param_groups[0]["foreach"] is form.get("foreach")
        return x.tolist()

    seen = []
    assert trained(place) == trained("cpu", foreach=False) and set(seen) == {False}


def test_leaving_restores_pytorch_after_an_exception_too():
    def state():
        tables = [torch._C._dispatch_dump(f"aten::{name}") for name in ("linear", "dropout")]
        return torch.get_rng_state().tolist(), torch._C._is_multithreading_enabled(), is_exact(), tables

    before = state()
    with pytest.raises(ZeroDivisionError), tt.reproducible(seed=3):
        with tt.reproducible():
            torch.rand(3)
        assert is_exact()
        raise ZeroDivisionError
    assert state() == before and not is_exact()


def test_another_thread_keeps_pytorchs_own_operators():
    x, seen = torch.randn(2, 3, 5, 8), []
    with tt.reproducible():
        other = threading.Thread(
            target=lambda: seen.extend([is_exact(), F.scaled_dot_product_attention(x, x, x)])
        )
        other.start(), other.join()
    assert not seen[0] and torch.equal(seen[1], F.scaled_dot_product_attention(x, x, x))


def test_it_decorates_and_holds_in_compiled_code_and_on_meta_tensors():
    assert tt.reproducible()(is_exact)()
    with tt.reproducible():
        assert torch.compile(lambda x: x.sum() * 2)(torch.tensor(CANCELLING)).item() == 2
        with torch.device("meta"):
            assert nn.Linear(3, 4)(torch.randn(2, 3)).tan().shape == (2, 4)


def test_every_form_of_an_operator_is_replaced(place):
    x, out = torch.tensor([CANCELLING], device=place), torch.empty(0, device=place)
    ones = torch.ones(3, 1, device=place)
    with tt.reproducible():
        assert torch.sum(x, 1, out=out) is out and out.tolist() == [1]
        assert torch.zeros(1, 1, device=place).addmm_(x, ones).item() == 1
        assert torch.add(x, 2, out=out).shape == (1, 3) and torch.rand(2, out=out).shape == (2,)
        assert torch.sum(x.new_tensor([2**24, 1]), 0, out=x.double()[0, 0]).item() == 2**24 + 1
        overlapping = torch.arange(3000.0, device=place)
        overlapping[1:].add_(overlapping[:-1])
        assert overlapping[1:].tolist() == list(range(1, 5999, 2))
        with pytest.raises(ValueError, match="share their memory"):
            ones.expand(3, 3).mul_(2)


def test_a_result_keeps_the_layout_and_type_that_pytorch_gives():
    x, whole = torch.ones(2, 3, 4, dtype=torch.bfloat16).permute(2, 0, 1), torch.arange(3)
    calls = [x.exp, lambda: x[0] + x, lambda: x * torch.tensor(2.0), lambda: whole / whole, lambda: whole * x]
    with tt.reproducible():
        ours = [call() for call in calls]
    assert [(x.dtype, x.stride()) for x in ours] == [(call().dtype, call().stride()) for call in calls]


def test_the_last_write_wins_and_ties_keep_their_order(place):
    index, values = torch.arange(50_000, device=place) % 3, torch.arange(50_000.0, device=place)
    with tt.reproducible():
        zeros, last = torch.zeros(4, device=place), [49_998, 49_999, 49_997, 0]
        assert zeros.scatter(0, index, values).tolist() == zeros.index_copy(0, index, values).tolist() == last
        zeros[index] = values
        assert zeros.tolist() == last
        assert index.topk(3).indices.tolist() == [2, 5, 8] and index[:9].argsort()[:3].tolist() == [0, 3, 6]


def test_linear_adds_its_bias_before_the_rounding_in_any_layout(place):
    x = torch.tensor([2.0**24, 1], device=place).repeat(2, 3, 1)
    weight, bias = torch.ones(1, 2, device=place), torch.ones(1, device=place)
    for scope in torch.enable_grad, torch.inference_mode:
        with tt.reproducible(), scope():
            for each in x, x.transpose(0, 1), x[0], x[0, 0]:
                assert (F.linear(each, weight, bias) == 2**24 + 2).all()


def test_blocks_of_heads_and_samples_change_no_bit(place, monkeypatch):
    def results():
        with tt.reproducible(seed=1):
            inputs = [torch.randn(3, 4, 5, 6, device=place, requires_grad=True) for _ in range(3)]
            mask, weight = (
                torch.randn(4, 5, 5, device=place, requires_grad=True),
                torch.randn(2, 4, 3, 3, device=place),
            )
            y = F.conv2d(F.scaled_dot_product_attention(*inputs, mask, 0.3), weight)
            y = F.max_pool2d(y, 2, 1).index_select(0, torch.tensor([2, 0, 2, 2], device=place))
            return [x.tolist() for x in (y, *torch.autograd.grad(y, [*inputs, mask], torch.randn_like(y)))]

    whole = results()
    monkeypatch.setattr(_convolution, "_MOST_WINDOW_ELEMENTS", 1)
    for most in 1, 25, 75, 200:
        monkeypatch.setattr(_indexing, "MOST_SUMS", most)
        monkeypatch.setattr(_pooling, "MOST_SUMS", most)
        monkeypatch.setattr(_attention, "_MOST_SCORES", most)
        assert results() == whole


def test_attention_with_dropout_has_the_gradient_of_its_own_draws():
    def attend(*inputs):
        torch.manual_seed(1)
        return F.scaled_dot_product_attention(*inputs, dropout_p=0.4, is_causal=True, enable_gqa=True)

    inputs = [torch.randn(heads, 4, 3, dtype=torch.float64, requires_grad=True) for heads in (4, 2, 2)]
    assert torch.autograd.gradcheck(tt.reproducible()(attend), inputs)


@pytest.mark.parametrize(("start", "end", "steps"), [(0, 49, 50), (4.3, -2.7, 50), (2**60, 3, 7), (5, 9, 1)])
def test_whole_points_of_a_range_are_exact(start, end, steps, place):
    with tt.reproducible():
        points = torch.linspace(start, end, steps, dtype=torch.int64, device=place)
    step = Fraction(int(end) - int(start), max(steps - 1, 1))
    assert points.tolist() == [int(int(start) + step * nth) for nth in range(steps)]


def test_a_query_with_no_keys_to_see_gives_zeros():
    x = torch.ones(1, 2, 3)
    with tt.reproducible():
        y = F.scaled_dot_product_attention(x, x, x, torch.tensor([[False, False], [True, False]]))
    assert y.tolist() == [[[0] * 3, [1] * 3]]


def drawn(place="cpu", **options):
    with tt.reproducible(**options):
        ones = torch.ones(7, 9, device=place)
        floats = [torch.rand_like(ones.T), torch.randn_like(ones, dtype=torch.bfloat16), F.dropout(ones)]
        floats += [torch.bernoulli(ones / 3), ones.clone().exponential_(), torch.normal(ones, 2.0)]
        whole = [
            torch.randint(-5, 99, (20,), device=place),
            torch.randperm(20, device=place),
            ones.multinomial(3),
        ]
        return [x.tolist() for x in floats + whole]


def test_random_numbers_follow_from_the_seed_and_go_on_without_one(place):
    first, second = drawn(place, seed=1), drawn(place)
    assert [first, second] == [drawn(seed=1), drawn()]
    assert all(a != b != c != a for a, b, c in zip(first, second, drawn(seed=2), strict=True))


def test_random_numbers_have_their_distributions():
    count = 400_000
    with tt.reproducible(seed=0):
        ones, weights = torch.ones(count, dtype=torch.float64), torch.tensor([1.0, 0, 3])
        samples = [
            (torch.rand(count), 0.5, 1 / 12),
            (torch.randn(count), 0, 1),
            (torch.randn(count) ** 2, 1, 2),
            (torch.randn(count) * torch.randn(count), 0, 1),
            (ones.clone().uniform_(-3, 5), 1, 64 / 12),
            (ones.clone().exponential_(4), 1 / 4, 1 / 16),
            (F.dropout(ones, 0.2), 1, 0.25),
            (torch.randint(3, 9, (count,)), 5.5, 35 / 12),
            (weights.multinomial(count, True), 1.5, 0.75),
            (weights.expand(count, 3).multinomial(2)[:, 1], 0.5, 0.75),
        ]
        assert torch.rand(count, dtype=torch.bfloat16).max() < 1
        assert sorted(torch.randperm(99).tolist()) == list(range(99))
    for x, mean, variance in samples:
        assert abs(x.double().mean() - mean) < 4 * math.sqrt(variance / count)
        assert abs(x.double().var() / variance - 1) < 0.03


def test_a_generator_of_ones_own_and_a_shuffled_loader_work():
    def own(seed):
        with tt.reproducible():
            return torch.randn(3, generator=torch.Generator().manual_seed(seed)).tolist()

    def order():
        with tt.reproducible(seed=1):
            return [int(x) for x in torch.utils.data.DataLoader(range(20), shuffle=True)]

    assert own(1) == own(1) != own(2) and order() == order() != sorted(order())


def test_random_numbers_are_refused_in_a_cuda_graph():
    x = torch.ones(3, device=require("cuda"))
    with tt.reproducible(), torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.clone()
        with pytest.raises(tt.NotReproducibleError, match="replay the same"):
            F.dropout(x)


class Network(nn.Module):
    """It has every kind of layer, and uses no library whose own code could change its bits."""

    def __init__(self):
        super().__init__()
        self.pictures = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
            *(
                nn.ConvTranspose2d(8, 8, 3, 2),
                nn.GroupNorm(2, 8),
                nn.SiLU(),
                nn.AvgPool2d(3, 2),
                nn.Flatten(2),
            ),
        )
        self.words, self.norms = nn.Embedding(50, 16), nn.ModuleList([nn.LayerNorm(16), nn.RMSNorm(16)])
        self.head = nn.Sequential(nn.Linear(16, 24), nn.GELU(), nn.Dropout(), nn.Linear(24, 50), nn.Tanh())

    def forward(self, pictures, ids):
        keys, queries = self.norms[0](self.pictures(pictures)), self.norms[1](self.words(ids).sin())
        logits = self.head(F.scaled_dot_product_attention(queries, keys, keys, dropout_p=0.1))
        return F.cross_entropy(logits.flatten(0, 1), ids.flatten()) + F.mse_loss(
            logits.softmax(1), logits.exp()
        )


@pytest.mark.parametrize(
    ("dtype", "optimiser", "options", "digest"),
    [
        (torch.float32, "AdamW", {}, "83e0a6b1f0bb8d52"),
        (torch.float32, "Adam", {"fused": True}, "99c6ad166641d575"),
        (torch.bfloat16, "SGD", {"momentum": 0.9}, "7f4f3fa8dbe5767e"),
        (torch.float16, "SGD", {"momentum": 0.9, "fused": True}, "3c46e01fe3caaa15"),
        (torch.float64, "SGD", {}, "93cd0df6724b2996"),
    ],
)
def test_a_seed_gives_the_weights_that_it_always_has(dtype, optimiser, options, digest, place):
    with tt.reproducible(seed=2026):
        model = Network().to(place, dtype)
        optimiser = getattr(torch.optim, optimiser)(model.parameters(), 0.02, **options)
        for _ in range(4):
            inputs = (
                torch.randn(4, 3, 16, 16, dtype=dtype, device=place),
                torch.randint(50, (4, 6), device=place),
            )
            optimiser.zero_grad()
            model(*inputs).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimiser.step()
    weights = torch.cat([x.flatten().double() for x in model.state_dict().values()]).cpu()
    assert weights.isfinite().all() and hashlib.sha256(weights.numpy()).hexdigest()[:16] == digest


def test_another_librarys_operator_is_refused_only_if_it_has_tensors():
    """torchaudio asks for its version in this way while transformers imports a model."""
    with torch.library._scoped_library("elsewhere", "DEF") as library:
        library.define("version() -> int?")
        library.impl("version", lambda: 13, "CompositeExplicitAutograd")
        library.define("noise(int count) -> Tensor[]")
        library.impl("noise", lambda count: [torch.rand(count)], "CompositeExplicitAutograd")
        with tt.reproducible():
            assert torch.ops.elsewhere.version() == 13
            with pytest.raises(tt.NotReproducibleError, match=r"elsewhere\.noise"):
                torch.ops.elsewhere.noise(3)
