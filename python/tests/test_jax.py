"""`truesum.jax`, under jit, grad and vmap."""

import numpy as np
import pytest
import truesum
from conftest import assert_same, require

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402
import truesum.jax as tj  # noqa: E402

MASK = np.arange(5) != 2
# Each takes the module with the functions, and arrays of the shapes beside it.
CASES = {
    "sum": (lambda m, x: m.sum(x), [(3, 4, 5)]),
    "masked sum": (lambda m, x: m.sum(x, (0, 2), keepdims=True, where=MASK), [(3, 4, 5)]),
    "sum from a start": (lambda m, x: m.sum(x, 0, initial=2.0, dtype=jnp.float32), [(3, 5)]),
    "mean": (lambda m, x: m.mean(x, -1, where=MASK), [(3, 5)]),
    "var": (lambda m, x: m.var(x, 0, ddof=1), [(6, 5)]),
    "std": (lambda m, x: m.std(x, 1, where=MASK, correction=1), [(6, 5)]),
    "max": (lambda m, x: m.max(x, 0), [(6, 5)]),
    "min": (lambda m, x: m.min(x, 1, keepdims=True, initial=-0.5, where=MASK), [(6, 5)]),
    "logsumexp": (lambda m, x: (m if m is tj else jax.nn).logsumexp(x, 1), [(6, 5)]),
    "matmul": (lambda m, a, b: m.matmul(a, b), [(2, 1, 4, 5), (3, 5, 6)]),
    "matrix by vector": (lambda m, a, b: m.matmul(a, b, preferred_element_type=jnp.float32), [(4, 5), (5,)]),
}


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    return jax.devices(require(request.param))[0]


def arrays(shapes, dtype, place, seed=0):
    rng = np.random.default_rng(seed)
    return [jax.device_put(rng.normal(size=shape).astype(dtype), place) for shape in shapes]


def with_gradients(function, *inputs):
    result, pull_back = jax.vjp(function, *inputs)
    mix = np.random.default_rng(1).normal(size=result.shape).astype(result.dtype)
    return [result, *pull_back(mix)]


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_are_jaxs_but_for_rounding_with_the_same_bits_everywhere(name, dtype, place):
    (function, shapes), cpu = CASES[name], jax.devices("cpu")[0]
    ours = jax.jit(lambda *x: with_gradients(lambda *x: function(tj, *x), *x))(*arrays(shapes, dtype, place))
    with jax.default_device(cpu):
        eager, own = (
            with_gradients(lambda *x, m=m: function(m, *x), *arrays(shapes, dtype, cpu)) for m in (tj, jnp)
        )
    tolerance = 16 * float(jnp.finfo(dtype).eps)
    for result, on_cpu, expected in zip(ours, eager, own, strict=True):
        assert result.devices() == {place} and result.dtype == expected.dtype
        assert_same(result, on_cpu)
        np.testing.assert_allclose(
            np.float32(result), np.float32(expected), tolerance, tolerance, strict=True
        )


@pytest.mark.parametrize("name", CASES)
def test_vmap_gives_each_sample_its_own_bits_and_gradient(name, place):
    function, (first, *others) = CASES[name]
    stack, *shared = arrays([(*first, 3), *others], jnp.float32, place)

    def sample(x):
        return with_gradients(lambda *x: function(tj, *x), x, *shared)

    together = jax.jit(jax.vmap(sample, -1))(stack)
    for at in range(3):
        for result, own in zip(together, sample(stack[..., at]), strict=True):
            assert_same(result[at], own)


def test_they_are_rounded_once(place, rng):
    x = (rng.normal(size=(40, 3000)) * 10.0 ** rng.integers(-6, 6, (40, 3000))).astype(np.float32)
    for name in "sum", "mean", "var", "std", "max", "min", "logsumexp":
        for axis in 0, 1, None:
            ours = jax.jit(getattr(tj, name), static_argnums=1)(jax.device_put(x, place), axis)
            assert_same(ours, getattr(truesum, name)(x, axis))
    assert_same(tj.matmul(*jax.device_put((x, x.T), place)), truesum.matmul(x, x.T))
    with jax.enable_x64(True):
        assert tj.sum(jax.device_put(np.array([1e308, 1e308, -1e308]), place)) == 1e308


def test_gradients_do_not_suffer_from_a_rounded_result(place):
    def gradient(function, values, dtype):
        return np.float32(jax.grad(function)(jax.device_put(np.array(values, dtype), place)))

    assert_same(gradient(tj.logsumexp, [-1e9] * 4, np.float32), np.full(4, 0.25, np.float32))
    weights = np.exp([0, 0, -2]) / np.exp([0, 0, -2]).sum()
    np.testing.assert_allclose(gradient(tj.logsumexp, [300, 300, 298], jnp.bfloat16), weights, 2**-8)
    np.testing.assert_allclose(
        gradient(tj.var, [1e7, 1e7 + 1, 1e7 + 1], np.float32), np.array([-4, 2, 2]) / 9, 1e-6
    )


def test_integers_and_empty_arrays_have_jaxs_types():
    whole = jnp.arange(12, dtype=jnp.int16).reshape(3, 4)
    for name in "sum", "mean", "var", "max":
        assert_same(getattr(tj, name)(whole, 1), getattr(jnp, name)(whole, 1))
    assert_same(tj.matmul(whole, whole.T), whole @ whole.T)
    assert_same(tj.sum(jnp.zeros((0, 3)), 0), jnp.zeros(3))
    assert_same(tj.mean(jnp.zeros((0, 3)), 1), jnp.zeros(0))
    assert tj.mean(2.5) == 2.5


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: tj.sum(jnp.ones(3, jnp.complex64)), TypeError, "complex64"),
        (lambda: tj.sum([1.0]), TypeError, "not a list"),
        (lambda: tj.max(jnp.ones(0)), ValueError, "zero-size"),
        (lambda: tj.mean(jnp.ones(3), 1), np.exceptions.AxisError, "out of bounds"),
        (lambda: tj.var(jnp.ones(3), ddof=0.5), ValueError, "whole number"),
        (lambda: tj.matmul(jnp.ones(3), jnp.ones(4)), TypeError, "shape"),
        (lambda: tj.logsumexp(jnp.ones(3), b=2), NotImplementedError, "neither b"),
    ],
)
def test_bad_arguments_are_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def test_an_initial_value_keeps_the_precision_of_the_result():
    for dtype, initial in (jnp.float16, 1e5), (jnp.bfloat16, 1001.0):
        assert tj.sum(jnp.ones(2, dtype), dtype=jnp.float32, initial=initial) == initial + 2


def test_an_initial_value_rounds_neither_itself_nor_the_elements():
    for a, options in [
        (jnp.array([2**24 + 1, -(2**24), 5]), {"dtype": jnp.float32, "initial": 0}),
        (jnp.array([257, -256, 5]), {"dtype": jnp.bfloat16, "initial": 0}),
        (jnp.array([-256, 0, 5], jnp.bfloat16), {"initial": jnp.float32(257)}),
        (jnp.array([-(2**30), 0, 5], jnp.float32), {"initial": jnp.int32(2**30 + 1)}),
    ]:
        total = tj.sum(a, where=jnp.array([True, True, False]), **options)
        assert (total, total.dtype) == (1, options.get("dtype", a.dtype))


def test_an_initial_value_neither_wraps_nor_flushes_the_elements():
    for initial in np.int64(2**40), 2**40:
        assert tj.sum(jnp.zeros(2), initial=initial) == 2.0**40
    with jax.enable_x64():
        tiny = np.float32([1e-40, 1e-40])
        assert_same(tj.sum(jnp.asarray(tiny), initial=jnp.int32(0)), truesum.sum(tiny))


def test_logsumexp_has_a_gradient_beside_a_row_that_is_all_masked():
    x, kept = jnp.array([[3.0, 3.0], [2.0, 5.0]]), jnp.array([[True, True], [False, False]])
    assert jax.grad(lambda x: tj.logsumexp(x, 1, where=kept)[0])(x).tolist() == [[0.5, 0.5], [0, 0]]
