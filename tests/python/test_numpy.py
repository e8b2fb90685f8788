import inspect
import json
import random
import re

import numpy as np
import pytest

import kverify
from kverify import _program


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def refused(message):
    return pytest.raises(kverify.ContractError, match=re.escape(message))


def test_a_product_in_any_memory_order(examples):
    matmul = kverify.load(examples / "matmul.kv", TILE=8).matmul
    a, b = floats(19, 37).T, floats(19, 45).astype(">f4")
    np.testing.assert_allclose(matmul(a, B=b), a @ b, atol=1e-4)
    assert matmul(a[:0], b).shape == (0, 45)
    with refused("`B: f32[K, N]` is given the shape (18, 45), and `K` is not 18; K = 19 from `A`"):
        matmul(a, b[1:])


def test_a_program(m):
    assert m.lookup(np.float32([1, 2, 3]), np.int64([2, 0]), a=10).tolist() == [30, 10]


def test_inout_buffers_change_in_place(m):
    x, y = np.float32([1, 2]), np.float32([10, 0, 20])
    assert m.saxpy(x, y[::2], np.float32(2)) is None
    assert (x.tolist(), y.tolist()) == ([1, 2], [12, 0, 24])
    assert (m.drain(x).tolist(), x.tolist()) == ([1, 2], [0, 0])
    with refused("`X` and `Y` overlap"):
        m.saxpy(y[:2], y[1:], 1)
    y.flags.writeable = False
    with refused("`Y` is read-only"):
        m.saxpy(floats(3), y, 1)


def test_strided_views(m):
    a = floats(4, 8)
    column = m.first_column(a[:, 2:5])
    assert (column.tolist(), column.strides) == (a[:, 2].tolist(), (8,))
    assert m.first_column(a[1][None, :]).tolist() == [a[1, 0]]
    with refused("is given the strides (8, 2), and `1` is not 2"):
        m.first_column(a[:, ::2])


def test_a_kernel_without_inputs(m):
    assert m.iota(3, lambda_=2**62).tolist() == [2**62, 2**62 + 1, 2**62 + 2]


def test_a_broken_clause_is_quoted(m):
    with refused("scale: `requires N <= 1000` does not hold"):
        m.scale(floats(1001), 1)
    with refused("gather: `requires forall t in 0..T: 0 <= Ids[t] && Ids[t] < V` does not hold for t = 1"):
        m.gather(floats(3), np.int64([0, 3]))
    with refused("`1 <= N <= 1073741824` does not hold (N = 0)"):
        m.drain(floats(0))
    source = """kernel k(in X: f32[N], out Y: f32[N / n - 2], n: i32) requires n > 0 && N / n >= 2
        grid(N / n - 2) block(1) { Y[blockIdx.x] = 0.0; }"""
    k = kverify.loads(source).k
    with refused("`requires n > 0` does not hold"):
        k(floats(4), 0)
    with refused("`requires N / n >= 2` does not hold (n = 4, N = 4)"):
        k(floats(4), 4)


def test_wrong_arguments(m):
    with refused("`X: f32[N]` is given float64, not float32"):
        m.scale(np.ones(3), 1)
    with refused("`X: f32[N]` is given the shape (2, 2)"):
        m.scale(floats(2, 2), 1)
    with refused("`2 * D` is not 5"):
        m.halves(floats(5))
    with refused("<= lambda <= 9223372036854775807` does not hold"):
        m.iota(1, 2**63)
    for attempt, message in [
        (lambda: m.scale([1.0], 1), "`X` is a list"),
        (lambda: m.scale(floats(1), "1"), "`a` must be a number, not str"),
        (lambda: m.iota(2.0, 1), "`N` must be an integer, not float"),
        (lambda: m.scale(floats(1), b=1), "scale(X, a): `a` is missing, `b` is not expected"),
        (lambda: m.halves(floats(2), 1), "halves(X): 2 arguments are given"),
    ]:
        with pytest.raises(TypeError, match=re.escape(message)):
            attempt()


@pytest.mark.parametrize("dtype", ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64"])
def test_each_type_travels_unchanged(dtype):
    source = """kernel pair<T: type = f32>(in X: T[1], out Y: T[2], a: T)
        grid(1) block(1) { Y[0] = X[0]; Y[1] = a; }"""
    numpy_type = np.dtype("?" if dtype == "bool" else f"{dtype[0]}{int(dtype[1:]) // 8}")
    limits = None if dtype == "bool" else (np.finfo if dtype[0] == "f" else np.iinfo)(numpy_type)
    ends = np.array([limits.min, limits.max] if limits else [False, True], numpy_type)
    result = kverify.loads(source, T=dtype).pair(ends[:1], ends[1])
    assert (result.dtype, result.tolist()) == (numpy_type, ends.tolist())


def test_a_float_scalar_rounds_to_infinity(m):
    assert m.scale(np.float32([1]), -1e300).tolist() == [-np.inf]


@pytest.mark.parametrize(
    ("parameters", "asked", "arguments"),
    [
        ("in X: f32[N + 1]", [], [6]),
        ("in X: f32[3 * (N + 2) - N]", [], [16]),
        ("in X: f32[N << 2]", [], [20]),
        ("in X: f32[9 - N]", [], [4]),
        ("in X: f32[N * K], in Z: f32[K + 1]", [], [15, 4]),
        ("in X: f32[N + k], k: u8", ["k"], [7, 2]),
        ("in X: f32[N / 2]", ["N"], [2, 5]),
        ("in X: f32[N * K]", ["N", "K"], [15, 5, 3]),
    ],
)
def test_only_what_the_shapes_leave_open_is_asked_for(parameters, asked, arguments):
    k = kverify.loads(f"kernel k({parameters}, out Y: f32[N]) grid(N) block(1) {{ Y[blockIdx.x] = 0.0; }}").k
    count = parameters.count("in ")
    assert list(inspect.signature(k).parameters)[count:] == asked
    assert k(*map(floats, arguments[:count]), *arguments[count:]).shape == (5,)


def test_a_factor_that_may_be_zero_settles_nothing():
    k = kverify.loads("kernel k(in X: f32[N * K], in Z: f32[K]) allow_zero(K) grid(1) block(1) {}").k
    assert list(inspect.signature(k).parameters) == ["X", "Z", "N"]


@pytest.mark.parametrize(
    "extent",
    [
        "a / b + a % b + ceil_div(a, b) + 30",
        "(a >> 1) + (b << 2) + abs(-a) + min(a, b) - max(a, b) + 60",
        "(a & b) + (a | b) + (a ^ ~b) + u8(a) + 50",
        "(a < b || !(a != 3) && b >= 0 ? 1 : 2) + i32(a > 0)",
    ],
)
def test_shapes_are_those_of_the_interpreter(extent):
    """The interpreter refuses a buffer whose length is not what it works out."""
    clauses = "requires -9 <= a && a <= 9 && -9 <= b && b <= 9 && b != 0"
    k = kverify.loads(f"kernel k(in X: f32[{extent}], a: i32, b: i32) {clauses} grid(1) block(1) {{}}").k
    generator = random.Random(1)
    for _ in range(8):
        a, b = generator.randint(-9, 9), generator.choice([-7, -2, -1, 1, 3, 8])
        length = k._proved.interface.inputs[0].shape[0]({"a": a, "b": b})
        assert k(floats(length), a, b) is None
        with refused("is given the shape"):
            k(floats(length + 1), a, b)


def test_a_shape_that_computes_with_floats_is_refused():
    k = kverify.loads("kernel k(in X: f32[u8(2.0 * a)], a: f32) grid(1) block(1) {}").k
    with pytest.raises(kverify.Error, match="computes with floats"):
        k(floats(2), 1.0)


def test_the_launch_document_says_how_a_size_is_found(m):
    (inferred,) = json.loads(_program.emit(m.halves._proved.certificate, ["--emit=launch"]))["inferred"]
    assert (inferred["name"], inferred["buffer"], inferred["factor"]["tree"]) == ("D", "X", 2)


@pytest.mark.parametrize(
    ("forward", "backward", "message"),
    [
        ("saxpy", "square_backward", "changes a buffer in place"),
        ("halves", "square_backward", "needs `a`"),
        ("scale", "square_backward", "differs in type or rank"),
        ("scale", "halves_backward", "matches nothing in `scale`; it may be named dY, grad_Y, X, Y"),
    ],
)
def test_a_backward_must_fit_its_forward(m, forward, backward, message):
    with pytest.raises(kverify.InputError, match=re.escape(message)):
        m[forward].with_backward(m[backward])
