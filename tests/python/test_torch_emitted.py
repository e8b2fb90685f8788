"""The operators of `kverify emit --emit torch`, on the CPU shim and so registered for CPU tensors."""

import subprocess

import pytest
import torch
import torch.utils.cpp_extension as extension

import kverify
import stand_ins
from kverify import _program

# What an operator uses of a GPU build of PyTorch.
CUDA_STAND_IN = """#pragma once
namespace c10::cuda {
struct CUDAGuard { explicit CUDAGuard(at::Device) {} };
struct CUDAStream { void* stream() const { return nullptr; } };
inline CUDAStream getCurrentCUDAStream() { return {}; }
}"""

PADDED = """kernel padded(in X: f32[N], out Y: f32[ceil_div(N, k)], k: i32) requires k > 0
    grid(ceil_div(N, k)) block(1) { Y[blockIdx.x] = X[0]; }"""


@pytest.fixture(scope="module")
def library(m, shim_toolkit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    chosen = (m.lookup, m.halves, m.first_column, kverify.loads(PADDED).padded)
    text = "".join(_program.emit(each._proved.certificate, ["--emit=torch", "--check-contents"]) for each in chosen)
    (folder / "all.cpp").write_text(
        text.replace(".is_cuda()", ".is_cpu()").replace("DispatchKey::CUDA", "DispatchKey::CPU")
    )
    (folder / "c10" / "cuda").mkdir(parents=True)
    (folder / "c10" / "cuda" / "CUDAGuard.h").write_text(CUDA_STAND_IN)
    (folder / "c10" / "cuda" / "CUDAStream.h").touch()
    command = [stand_ins.COMPILER, "-std=c++20", "-shared", "-fPIC", "-w", "all.cpp", shim_toolkit / "scheduler.o"]
    command += [f"-I{path}" for path in (folder, shim_toolkit / "include")]
    command += [f"-isystem{path}" for path in extension.include_paths()]
    command += [flag for path in extension.library_paths() for flag in (f"-L{path}", f"-Wl,-rpath,{path}")]
    command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}", "-ltorch_cpu", "-lc10", "-oall.so"]
    subprocess.run(command, cwd=folder, check=True)
    torch.ops.load_library(folder / "all.so")
    return folder / "all.so"


def test_a_program_is_an_operator_and_sizes_are_solved(library):
    x, ops = torch.arange(6.0), torch.ops.kverify
    assert ops.lookup(x, torch.tensor([5, 1]), 2.0).tolist() == [10, 2]
    assert [half.tolist() for half in ops.halves(x)] == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(RuntimeError, match=r"dimension 0 of `X` must be 2 \* D"):
        ops.halves(x[:5])
    with pytest.raises(RuntimeError, match="lookup: `requires T <= 1000` does not hold"):
        ops.lookup(x, torch.zeros(1001, dtype=torch.int64), 2.0)


def test_the_fake_implementations(library):
    x, ops = torch.arange(12.0), torch.ops.kverify
    samples = {
        "lookup": (x, torch.tensor([5, 1]), 2.0),
        "halves": (x,),
        "padded": (x, 5),
        "first_column": (x.view(3, 4),),
    }
    for name, arguments in samples.items():
        assert set(torch.library.opcheck(getattr(ops, name).default, arguments).values()) == {"SUCCESS"}
    compiled = torch.compile(lambda x: ops.halves(x)[1] + 1, fullgraph=True, dynamic=True, backend="aot_eager")
    assert compiled(x).shape == (6,)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert compiled(torch.arange(8.0)).tolist() == [5, 6, 7, 8]


def test_the_operator_checks_contents(library, start_python):
    script = """
import resource, sys, torch
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
torch.ops.load_library(sys.argv[1])
torch.ops.kverify.lookup(torch.ones(2), torch.tensor([2]), 1.0)
"""
    assert "Ids[t] < V` does not hold" in start_python(script, library).communicate()[1]
