"""The path of CUDA tensors, with the emitted code running on the CPU shim."""

import re
import signal

import numpy as np
import pytest

import kverify
from launching import launch

pytestmark = pytest.mark.usefixtures("on_shim")

GATHER = """
import resource, sys, numpy as np, kverify, launching
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
gather = kverify.load(sys.argv[1], kernel="gather", check_contents=sys.argv[2] == "True").gather
result = np.memmap("result", np.float32, "w+", shape=2)
launching.launch(gather, [np.float32([5, 6, 7, 8])[:3], np.int64([2, int(sys.argv[3])])], outputs=[result])
"""


def test_a_program_runs_in_its_workspace_and_its_launcher_quotes_clauses(m):
    weights = np.float32([1, 2, 3])
    assert launch(m.lookup, [weights, np.int64([2, 0])], [10.0])[0].tolist() == [30, 10]
    with pytest.raises(kverify.ContractError, match=re.escape("lookup: `requires T <= 1000` does not hold (V = 3")):
        launch(m.lookup, [weights, np.zeros(1001, np.int64)], [1.0])
    with pytest.raises(kverify.ContractError, match="`W` and `Y` overlap"):
        launch(m.lookup, [weights, np.int64([2, 0])], [1.0], outputs=[weights])


@pytest.mark.parametrize(
    ("checks", "index", "status", "result"),
    [(True, 0, 0, [7, 5]), (True, 3, -signal.SIGABRT, [0, 0]), (False, 3, 0, [7, 8])],
)
def test_broken_contents_stop_the_launch(kernels, start_python, tmp_path, checks, index, status, result):
    """On the shim, an assertion of the device ends the process."""
    process = start_python(GATHER, kernels, checks, index)
    error = process.communicate()[1]
    assert process.returncode == status, error
    assert ("`requires forall t in 0..T: 0 <= Ids[t] && Ids[t] < V` does not hold" in error) == (status != 0)
    assert np.fromfile(tmp_path / "result", np.float32).tolist() == result


def test_processes_that_share_a_cache_compile_once(kernels, start_python, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("SHIM_LOG", str(tmp_path / "log"))
    script = """
import sys, numpy as np, kverify, launching
scale = kverify.load(sys.argv[1], kernel="scale").scale
print(launching.launch(scale, [np.float32([3])], [2.0], version=int(sys.argv[2]))[0])
"""
    for process in [start_python(script, kernels, version) for version in (90, 90, 90, 120)]:
        out, err = process.communicate()
        assert out == "[6.]\n", err
    targets = sorted(re.findall(",code=(\\S+)", (tmp_path / "log").read_text()))
    assert targets == ["compute_90", "sm_90a"]


def test_names_of_the_glue_are_free_for_kernels():
    source = """kernel reason(out words: i64[3], bytes: i8, status: u32, stream: bool)
        grid(1) block(1) { words[0] = i64(bytes); words[1] = i64(status); words[2] = i64(stream); }"""
    assert launch(kverify.loads(source).reason, [], [-128, 2**32 - 1, True])[0].tolist() == [-128, 2**32 - 1, 1]


def test_what_stops_a_compilation_is_named(m, monkeypatch):
    with pytest.raises(kverify.CompileError, match="cannot compile for sm_70"):
        launch(m.saxpy, [np.float32([1])] * 2, [1.0], version=70)
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "--use_fast_math")
    k = kverify.loads("kernel k(a: f32) requires a > 0.0 grid(1) block(1) {}").k
    with pytest.raises(kverify.CompileError, match="would flush subnormals"):
        launch(k, [], [1.0])
