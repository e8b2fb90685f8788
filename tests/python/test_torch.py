"""Operators, on the interpreter and on the path of CUDA tensors, where the emitted code runs on the CPU shim."""

import re

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import kverify
import stand_ins


@pytest.fixture(params=["interpreter", "launcher"])
def route(request, on_shim, monkeypatch):
    if request.param == "launcher":
        stand_ins.take_cpu_for_gpu(monkeypatch.setattr)
        monkeypatch.setattr("kverify._interpreter.run", None)
    torch.compiler.reset()
    return request.param


def refused(message):
    return pytest.raises(kverify.ContractError, match=re.escape(message))


def ramp(*shape, **options):
    return torch.linspace(1, 2, torch.Size(shape).numel(), **options).reshape(shape)


IDS = torch.tensor([2, 0, 2])
SAMPLES = {
    "scale": lambda: (ramp(5), 2.0),
    "saxpy": lambda: (ramp(5), ramp(5), 2.0),
    "drain": lambda: (ramp(5),),
    "halves": lambda: (ramp(6),),
    "iota": lambda: (4, 7, torch.device("cpu")),
    "first_column": lambda: (ramp(4, 8)[:, 2:5],),
    "lookup": lambda: (ramp(4), IDS, 3.0),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_opcheck(m, route, name):
    assert set(torch.library.opcheck(m[name].op, SAMPLES[name]()).values()) == {"SUCCESS"}


def test_results(m, route):
    x, y = ramp(6), torch.ones(6)
    assert torch.equal(m.scale(x, a=2), 2 * x)
    assert torch.equal(torch.cat(m.halves(x)), x)
    assert torch.equal(m.lookup(x, IDS, 2), 2 * x[IDS])
    assert m.scale(x[:0], 2).shape == (0,)
    assert m.iota(2, 7, device="cpu").tolist() == [7, 8]
    assert m.iota(3, 7, "cpu").tolist() == [7, 8, 9]
    column = m.first_column(ramp(4, 8)[:, 2:5])
    assert torch.equal(column, ramp(4, 8)[:, 2]) and column.stride() == (2,)
    assert m.saxpy(x, y, 1) is None and torch.equal(y, 1 + x)
    assert torch.equal(m.scale(torch._neg_view(x), 1), -x)
    assert m.halves(x.to("meta"))[1].shape == (3,)


def test_refusals_after_a_good_call(m, route):
    x = ramp(8)
    m.saxpy(x[:4], x[4:], 1)
    with refused("`X` and `Y` overlap"):
        m.saxpy(x[:4], x[3:7], 1)
    with refused("`X` is not contiguous"):
        m.saxpy(ramp(8)[::2], x[4:], 1)
    with refused("is given torch.float64, not torch.float32"):
        m.saxpy(x[:4].double(), x[4:], 1)
    with refused("`N` is not 3; N = 4 from `X`"):
        m.saxpy(x[:4], x[5:], 1)
    with refused("`Y` is on meta, but `X` is on cpu"):
        m.saxpy(x[:4], x[4:].to("meta"), 1)
    with refused("scale: `requires N <= 1000` does not hold"):
        m.scale(ramp(1001), 1)
    with pytest.raises(TypeError, match="`a` must be a number, not str"):
        m.saxpy(x[:4], x[4:], "1")
    with pytest.raises(TypeError, match="`Y` is a ndarray"):
        m.saxpy(x[:4], x[4:].numpy(), 1)


@pytest.mark.parametrize(("name", "dtype"), [("e4m3", torch.float8_e4m3fn), ("e5m2", torch.float8_e5m2)])
def test_floats_of_one_byte_on_the_interpreter(name, dtype):
    source = """kernel twice<T: type = e4m3>(in X: T[N], out Y: T[N]) grid(N) block(1) {
      Y[blockIdx.x] = T(2.0 * f32(X[blockIdx.x]));
    }"""
    largest = torch.finfo(dtype).max
    y = kverify.loads(source, T=name).twice(torch.tensor([-1.5, 0.25, largest]).to(dtype))
    assert y.dtype == dtype
    assert y.float().tolist() == [-3, 0.5, largest]


def test_bfloat16_on_the_interpreter(kernels):
    x = ramp(5).bfloat16()
    assert torch.equal(kverify.load(kernels, kernel="scale", T="bf16").scale(x, 3), 3 * x)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_serves_every_size(m, route, backend):
    def model(x, total):
        low, high = m.halves(x)
        m.saxpy(m.lookup(low, IDS, a=2.0), total, 1.0)
        return m.scale(high, 3.0) + m.iota(high.shape[0], 1, device=x.device)

    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    for size in (8, 14):
        x, total = ramp(size), torch.ones(3)
        with torch.compiler.set_stance("default" if size == 8 else "fail_on_recompile"):
            result = compiled(x, total)
        torch.testing.assert_close(result, 3 * x[size // 2 :] + torch.arange(1, size // 2 + 1))
        torch.testing.assert_close(total, 1 + 2 * x[IDS])


def test_the_first_use_of_pytorch_may_be_a_compiled_call(kernels, start_python):
    script = """
import sys, kverify
m = kverify.load(sys.argv[1], kernel="scale")
assert "torch" not in sys.modules
import torch
print(torch.compile(lambda x: m.scale(x, 2.0), fullgraph=True, backend="eager")(torch.ones(2)).tolist())
print(torch.compile(m.scale, fullgraph=True, backend="eager")(torch.ones(1), 3.0).tolist())
"""
    out, err = start_python(script, kernels).communicate()
    assert out == "[2.0, 2.0]\n[3.0]\n", err


def test_modes_and_tracers_see_the_operator(m, route):
    seen = []

    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    x = ramp(3)
    with Watcher():
        m.scale(x, 2.0)
    assert seen == [m.scale.op]

    class Model(torch.nn.Module):
        def forward(self, x):
            return m.scale(x, 2.0)

    for traced in (torch.export.export(Model(), (x,)).module(), torch.fx.symbolic_trace(Model())):
        assert torch.equal(traced(-x), -2 * x)
    assert torch.equal(torch.vmap(Model())(ramp(2, 3)), 2 * ramp(2, 3))


def test_a_backward(m, route):
    square = m.square.with_backward(m.square_backward)
    x = ramp(3, dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(square, (x, 1.5))
    assert set(torch.library.opcheck(square.op, (x, 1.5)).values()) == {"SUCCESS"}
    torch.compile(lambda x: square(x, 1.5).sum(), fullgraph=True, backend="aot_eager")(x).backward()
    torch.testing.assert_close(x.grad, 3 * x.detach())


def test_a_backward_that_accumulates_or_misses_a_gradient(m, route):
    w = ramp(4).requires_grad_()
    m.gather.with_backward(m.gather_backward)(w, IDS).sum().backward()
    assert w.grad.tolist() == [1, 0, 2, 0]
    w.grad = None
    m.halves.with_backward(m.halves_backward)(w)[1].sum().backward()
    assert w.grad.tolist() == [0, 0, 1, 1]


def test_no_gradient_is_lost_in_silence(m, route):
    w, y = ramp(3).requires_grad_(), ramp(3)
    with pytest.raises(RuntimeError, match="`scale` has no gradient"):
        (m.scale(w, 2.0) + w).sum().backward()
    result = torch.compile(lambda w: m.scale(w, 2.0), fullgraph=True, backend="aot_eager")(w)
    with pytest.raises(RuntimeError, match="`scale` has no gradient"):
        result.sum().backward()
    with pytest.raises(RuntimeError, match="no forward mode"):
        torch.func.jvp(lambda x: m.scale(x, 2.0), (y,), (y,))
    with pytest.raises(RuntimeError, match="`X` requires a gradient"):
        m.saxpy(w, y, 1.0)
    loss = (w * y).sum()
    with torch.no_grad():
        m.saxpy(w, y, 1.0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert m.drain(ramp(1)).tolist() == [1]


def test_a_backward_that_leaves_something_out():
    m = kverify.loads("""
      kernel f(in A: f32[1], in B: f32[1], out Y: f32[1], out Z: f32[1])
        grid(1) block(1) { Y[0] = A[0] + B[0]; Z[0] = A[0]; }
      kernel g(in dY: f32[1], out dA: f32[1]) grid(1) block(1) { dA[0] = dY[0]; }""")
    f, w = m.f.with_backward(m.g), ramp(1).requires_grad_()
    with pytest.raises(RuntimeError, match="`g` has no `dB`"):
        f(w, w)[0].backward()
    with pytest.raises(RuntimeError, match="`g` has no `dZ`"):
        f(w, ramp(1))[1].backward()
