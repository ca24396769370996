"""The functions of `truesum.torch`, and the values of the formulas behind it."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import truesum
from conftest import require

torch = pytest.importorskip("torch")

import mpmath  # noqa: E402
import truesum.torch as tt  # noqa: E402

F = torch.nn.functional
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INDEX = [3, 0, 3, 3, 1]

# Each takes the module with the functions, and tensors of the shapes beside it.
CASES = {
    "sum": (lambda m, x: m.sum(x), [(3, 4, 5)]),
    "sum over two": (lambda m, x: m.sum(x, (0, -1), keepdim=True), [(3, 4, 5)]),
    "sum to f64": (lambda m, x: m.sum(x, 1, dtype=torch.float64), [(3, 4, 5)]),
    "sum over NumPy's zero": (lambda m, x: m.sum(x, np.int64(0)), [(3, 4)]),
    "mean": (lambda m, x: m.mean(x, dim=1), [(3, 7, 5)]),
    "mean of a scalar": (lambda m, x: m.mean(x, 0), [()]),
    "var": (lambda m, x: m.var(x, 0, correction=0), [(6, 5)]),
    "std": (lambda m, x: m.std(x, dim=-1, keepdim=True), [(6, 5)]),
    "biased std": (lambda m, x: m.std(x, False), [(6, 5)]),
    "prod": (lambda m, x: m.prod(x, 1), [(6, 5)]),
    "cumsum": (lambda m, x: m.cumsum(x, 1), [(3, 6, 5)]),
    "cumsum to f64": (lambda m, x: m.cumsum(x, 0, dtype=torch.float64), [()]),
    "cumprod": (lambda m, x: m.cumprod(x, -2), [(6, 5)]),
    "cumprod with zeros": (lambda m, x: m.cumprod(x.masked_fill(x > 0.8, 0), 1), [(6, 5)]),
    "amax": (lambda m, x: m.amax(x, (0, 1)), [(2, 6, 5)]),
    "amin": (lambda m, x: m.amin(x), [(6, 5)]),
    "logsumexp": (lambda m, x: m.logsumexp(x, 1), [(6, 5)]),
    **{
        f"norm {order}": (lambda m, x, order=order: m.vector_norm(x, order, 1), [(6, 5)])
        for order in (2, 1, 3, -1.5, math.inf, -math.inf)
    },
    "matmul": (lambda m, a, b: m.matmul(a, b), [(4, 5), (5, 3)]),
    "broadcast matmul": (lambda m, a, b: m.matmul(a, b), [(2, 1, 4, 5), (3, 5, 6)]),
    "vector by stack": (lambda m, a, b: m.matmul(a, b), [(5,), (3, 5, 6)]),
    "vector by vector": (lambda m, a, b: m.matmul(a, b), [(5,), (5,)]),
    "linear": (lambda m, *tensors: m.linear(*tensors), [(2, 4, 5), (3, 5), (3,)]),
    "softmax": (lambda m, x: m.softmax(x, 1), [(3, 4, 5)]),
    "log_softmax": (lambda m, x: m.log_softmax(x, -1), [(3, 4, 5)]),
    "layer_norm": (lambda m, x, w, b: m.layer_norm(x, (4, 5), w, b), [(3, 4, 5), (4, 5), (4, 5)]),
    "bare layer_norm": (lambda m, x: m.layer_norm(x, (5,)), [(5,)]),
    "rms_norm": (lambda m, x, w: m.rms_norm(x, (5,), w), [(3, 4, 5), (5,)]),
    "index_add": (
        lambda m, x, rows: m.index_add(x, 1, torch.tensor(INDEX, device=x.device), rows, alpha=0.3),
        [(2, 7), (2, 5)],
    ),
}


class stock:
    vector_norm = torch.linalg.vector_norm
    linear, layer_norm, rms_norm = F.linear, F.layer_norm, F.rms_norm
    sum, mean, var, std, prod = torch.sum, torch.mean, torch.var, torch.std, torch.prod
    cumsum, cumprod = torch.cumsum, torch.cumprod
    amax, amin, logsumexp, matmul = torch.amax, torch.amin, torch.logsumexp, torch.matmul
    softmax, log_softmax, index_add = torch.softmax, torch.log_softmax, torch.index_add


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    return require(request.param)


def tensors(shapes, dtype=torch.float32, place="cpu", seed=0):
    rng = np.random.default_rng(seed)
    return [torch.tensor(rng.normal(size=shape)).to(dtype).to(place).requires_grad_() for shape in shapes]


def with_gradients(function, inputs):
    result = function(*inputs)
    mix = tensors([result.shape], result.dtype, result.device, 1)[0].detach()
    return [x.detach().cpu() for x in (result, *torch.autograd.grad(result, inputs, mix))]


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_device=False)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_have_pytorchs_types_and_values(name, dtype):
    function, shapes = CASES[name]
    inputs = tensors(shapes, dtype)
    ours = with_gradients(lambda *x: function(tt, *x), inputs)
    assert [x.dtype for x in ours] == [
        x.dtype for x in with_gradients(lambda *x: function(stock, *x), inputs)
    ]
    wide = with_gradients(
        lambda *x: function(stock, *x), [x.detach().double().requires_grad_() for x in inputs]
    )
    tolerance = 16 * torch.finfo(dtype).eps
    torch.testing.assert_close(ours, wide, rtol=tolerance, atol=tolerance, check_dtype=False)


@pytest.mark.parametrize("name", CASES)
def test_cuda_gives_the_bits_of_the_cpu_and_in_a_graph_too(name):
    (function, shapes), place = CASES[name], require("cuda")
    for dtype in torch.float64, torch.bfloat16, torch.float32:
        on_cpu, on_cuda = (tensors(shapes, dtype, on) for on in ("cpu", place))
        assert_identical(*(with_gradients(lambda *x: function(tt, *x), each) for each in (on_cuda, on_cpu)))
    if name == "index_add":
        index = torch.tensor(INDEX, device=place)
        function = lambda m, x, rows: m.index_add(x, 1, index.to(x.device), rows)  # noqa: E731
    graph, others = torch.cuda.CUDAGraph(), tensors(shapes, seed=2)
    with torch.no_grad():
        function(tt, *on_cuda)
        with torch.cuda.graph(graph):
            result = function(tt, *on_cuda)
        torch._foreach_copy_(on_cuda, [x.to(place) for x in others])
        graph.replay()
        assert_identical(result, function(tt, *others))


class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "truesum":
            self.calls.append((operator, arguments))
        return operator(*arguments, **options or {})


def attention(module, query, key, value, mask):
    return torch.ops.truesum.attention(query, key, value, mask, False, 0.5, 0.25, 7)


@pytest.mark.parametrize("name", [*CASES, "attention"])
def test_every_operator_passes_opcheck(name):
    function, shapes = CASES.get(name, (attention, [(2, 3, 4), (2, 5, 4), (2, 5, 6), (3, 5)]))
    with Recorder() as recorder:
        with_gradients(lambda *x: function(tt, *x), tensors(shapes))
    assert recorder.calls
    for operator, arguments in recorder.calls[:2]:

        def fresh(x, operator=operator):
            return (
                x.detach().clone().requires_grad_(x.is_floating_point() and "backward" not in operator.name())
            )

        torch.library.opcheck(operator, torch.utils._pytree.tree_map_only(torch.Tensor, fresh, arguments))


@pytest.mark.parametrize("name", CASES)
def test_vmap_gives_each_sample_its_own_bits(name):
    function, shapes = CASES[name]
    for mapped in [range(len(shapes)), *([at] for at in range(len(shapes) if len(shapes) > 1 else 0))]:
        dims = tuple(len(shape) if at in mapped else None for at, shape in enumerate(shapes))
        inputs = tensors(
            [shape if dim is None else (*shape, 3) for shape, dim in zip(shapes, dims, strict=True)]
        )

        def one_by_one(*inputs, dims=dims):
            pairs = list(zip(inputs, dims, strict=True))
            return torch.stack(
                [function(tt, *(x if dim is None else x[..., at] for x, dim in pairs)) for at in range(3)]
            )

        ours, expected = (
            with_gradients(f, inputs) for f in (torch.vmap(lambda *x: function(tt, *x), dims), one_by_one)
        )
        assert_identical(ours[0], expected[0])
        torch.testing.assert_close(ours, expected)


@pytest.mark.parametrize("name", CASES)
def test_torch_func_gives_the_same_gradient_for_each_sample_and_forward_mode_is_refused(name):
    function, (first, *others) = CASES[name]
    stack, *shared = tensors([(3, *first), *others])

    def loss(x):
        return tt.sum(function(tt, x, *shared) ** 2)

    expected = [torch.autograd.grad(loss(x), x)[0] for x in stack]
    assert_identical(torch.vmap(torch.func.grad(loss))(stack), torch.stack(expected))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(loss, (stack[0],), (stack[1],))


class Everything(torch.nn.Module):
    def forward(self, x, weight, bias):
        y = tt.layer_norm(tt.linear(x, weight, bias), (3,), bias, bias)
        rows = tt.log_softmax(tt.rms_norm(y, (3,)), -1)
        return torch.cat([tt.std(rows, 1), tt.mean(tt.softmax(x, 1), 1), tt.sum(tt.matmul(x, weight.T), 1)])


@pytest.fixture
def no_autograd_cache():
    """A cached backward could be that of an earlier version of the operators."""
    with pytest.importorskip("torch._functorch.config").patch(enable_autograd_cache=False):
        yield


@pytest.mark.usefixtures("no_autograd_cache")
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_they_compile_into_one_graph(backend):
    compiled = torch.compile(Everything(), fullgraph=True, backend=backend, dynamic=True)
    for rows in 4, 7:
        inputs = tensors([(rows, 5), (3, 5), (3,)])
        ours, expected = with_gradients(compiled, inputs), with_gradients(Everything(), inputs)
        assert_identical(ours[0], expected[0])
        # The compiler adds a tensor's gradients in an order of its own.
        torch.testing.assert_close(ours, expected)


def test_they_export_with_a_dynamic_batch():
    rows = {0: torch.export.Dim("rows")}
    program = torch.export.export(
        Everything(), tuple(tensors([(4, 5), (3, 5), (3,)])), dynamic_shapes=[rows, None, None]
    )
    inputs = tensors([(9, 5), (3, 5), (3,)])
    assert_identical(program.module()(*inputs), Everything()(*inputs))


def test_sums_and_products_have_second_derivatives():
    inputs = tensors([(2, 3, 4), (5, 4), (5,)], torch.float64)
    assert torch.autograd.gradgradcheck(lambda *x: tt.sum(tt.mean(tt.linear(*x), 1) ** 2), inputs)
    (gradient,) = torch.autograd.grad(tt.std(inputs[0]), inputs[0], create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        gradient.sum().backward()


def test_they_are_rounded_once(place):
    x = torch.tensor([[1e8, 1, -1e8, 2**-30], [2**24, 1, 2**-30, 0]], device=place, requires_grad=True)
    assert tt.sum(x, 1).tolist() == tt.matmul(x, torch.ones(4, device=place)).tolist() == [1, 2**24 + 2]
    assert_identical(tt.var(x, 1).detach(), truesum.var(x.detach(), 1, ddof=1))
    index = torch.zeros(3, dtype=torch.int64, device=place)
    for size in 1, 9:
        total = tt.index_add(x[1, :1].repeat(size), 0, index, x[1, 1:])
        assert total.tolist() == [2**24 + 2] + [2**24] * (size - 1)
    # The gradient of a shared factor is summed over the batch before it is rounded.
    shared = torch.ones(1, 1, device=place, requires_grad=True)
    tt.matmul(x.detach()[0].view(2, 2, 1), shared).backward(torch.ones(2, 2, 1, device=place))
    assert shared.grad.item() == 1


def test_gradients_at_zeros_and_ties_are_pytorchs():
    x = torch.tensor([[2.0, 0, 3], [0, 0, 5], [4, 4, 4], [0, 0, 0]], requires_grad=True)
    for name in "prod", "amax", "amin", "std", "vector_norm":
        ours, own = (with_gradients(partial(getattr(m, name), dim=1), [x]) for m in (tt, stock))
        torch.testing.assert_close(ours, own)


def test_a_result_can_be_changed_in_place():
    (x,) = tensors([(3, 4)])
    tt.index_add(tt.sum(x, 0).add_(1), 0, torch.tensor([1]), x[0, :1]).mul_(2).sum().backward()
    assert x.grad[1].tolist() == [2] * 4


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: tt.sum(torch.ones(3, dtype=torch.int32)), TypeError, "not torch.int32"),
        (lambda: tt.mean(torch.ones(3, 3).to_sparse()), TypeError, "dense tensors"),
        (lambda: tt.sum(torch.ones(3), 1), IndexError, "out of range"),
        (lambda: tt.sum(torch.ones(3), (0, -1)), RuntimeError, "more than once"),
        (lambda: tt.var(torch.ones(3), correction=0.5), ValueError, "whole number"),
        (lambda: tt.matmul(torch.ones(3), torch.ones(4)), ValueError, "3"),
        (lambda: tt.layer_norm(torch.ones(3, 4), (3,)), RuntimeError, "normalized_shape"),
        (
            lambda: tt.index_add(torch.ones(3), 0, torch.tensor([3]), torch.ones(1)),
            RuntimeError,
            "out of bounds",
        ),
        (lambda: tt.softmax(torch.ones(1).expand(2**26 + 1), 0), NotImplementedError, "rows of up to"),
    ],
)
def test_bad_arguments_are_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


EXACT = {
    **{
        name: (getattr(torch, name), getattr(mpmath, name))
        for name in ["exp", "log", "log1p", "expm1", "tanh", "erf"]
    },
    **{
        name: (getattr(torch, name), getattr(mpmath, name))
        for name in ["erfc", "log10", "sin", "cos", "sqrt"]
    },
    "log2": (torch.log2, lambda x: mpmath.log(x, 2)),
    "rsqrt": (torch.rsqrt, lambda x: 1 / mpmath.sqrt(x)),
    "sigmoid": (torch.sigmoid, sigmoid),
    "silu": (F.silu, lambda x: x * sigmoid(x)),
    "power": (lambda x: x**1.375, lambda x: x**1.375),
    "exponent": (lambda x: 1.375**x, lambda x: 1.375**x),
    "gelu": (F.gelu, lambda x: x * mpmath.ncdf(x)),
    "tanh gelu": (
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: x * sigmoid(mpmath.sqrt(8 / mpmath.pi) * (x + mpmath.mpf("0.044715") * x**3)),
    ),
}
# In f64, these magnify the rounding of an argument or of a subnormal on the way.
LOOSER_ULPS = {"gelu": 2000, "tanh gelu": 2000, "silu": 400, "exponent": 20}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", EXACT)
def test_each_function_keeps_its_bound(name, dtype, rng):
    (function, exact), info = EXACT[name], np.finfo(dtype)
    anywhere = rng.choice([-1, 1], 500) * 2.0 ** rng.uniform(
        info.minexp - info.nmant, info.maxexp - 0.01, 500
    )
    # The last is the f64 nearest to a quarter turn.
    turns = [*np.arange(1, 60) * np.pi / 2, 16367173 * 2.0**72, 6381956970095103 * 2.0**797]
    x = np.concatenate([*(rng.uniform(-reach, reach, 300) for reach in (1.5, 6, 30, 750)), anywhere, turns])
    x = x[
        np.abs(x)
        < (info.max if name.startswith("log") or name in ("sin", "cos", "sqrt", "rsqrt", "power") else 800)
    ]
    x = x.astype(dtype)
    with tt.reproducible():
        results = function(torch.from_numpy(x)).numpy()
    worst = 0
    with mpmath.workprec(120):
        for argument, result in zip(x.tolist(), results.tolist(), strict=True):
            value = exact(mpmath.mpf(argument))
            if isinstance(value, mpmath.mpc) or abs(value) > float(info.max):
                assert math.isnan(result) if isinstance(value, mpmath.mpc) else math.isinf(result), argument
                continue
            worst = max(worst, abs(result - value) / float(np.spacing(dtype(abs(float(value))))))
    assert worst <= (0.501 if dtype == np.float32 else LOOSER_ULPS.get(name, 8))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_special_values_are_those_of_c(dtype):
    x = torch.tensor([0.0, 1, 0.5, 2, 3, 1e30, math.inf, math.nan], dtype=dtype)
    x = torch.cat([x, -x])
    functions = [function for name, (function, _) in EXACT.items() if "lu" not in name]
    for function in [*functions, lambda x: x[:, None] ** x]:
        with tt.reproducible():
            ours = function(x)
        torch.testing.assert_close(ours, function(x), equal_nan=True)
        assert (ours.signbit() == function(x).signbit())[~ours.isnan()].all()


def test_a_row_total_is_that_of_its_terms_on_the_stated_grid(rng):
    gradient = rng.normal(size=3000) * 2.0 ** rng.integers(-40, 5, 3000)
    unit = Fraction(2) ** (math.frexp(np.abs(gradient).max())[1] - 53)
    total = float(sum(round(Fraction(term) / unit) for term in gradient) * unit)
    with tt.reproducible():
        ones = torch.ones(3000, dtype=torch.float64)
        result = torch._softmax_backward_data(torch.from_numpy(gradient), ones, 0, torch.float64)
    assert result.tolist() == (gradient - total).tolist()
