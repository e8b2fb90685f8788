"""The path of CUDA tensors, compiled by the real nvcc, with a mock for the launches of CUDA's runtime."""

import numpy as np
import pytest

import kverify
import stand_ins
from launching import launch


@pytest.fixture(scope="session")
def flags(tmp_path_factory):
    return stand_ins.mock_runtime_flags(tmp_path_factory.mktemp("mock"))


@pytest.fixture
def log(flags, tmp_path, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", f"{flags} -Werror=all-warnings")
    monkeypatch.setenv("MOCK_LOG", str(tmp_path / "log"))
    return tmp_path / "log"


@pytest.mark.parametrize("flag", ["", "-DNDEBUG"])
def test_the_check_goes_first_into_the_callers_stream(examples, log, monkeypatch, flag):
    monkeypatch.setenv("NVCC_PREPEND_FLAGS", flag)
    attention = kverify.load(examples / "paged_attention.kv").paged_attention
    q, cache = np.zeros((3, 2, 64), np.float16), np.zeros((5, 2, 16, 64), np.float16)
    launch(attention, [q, cache, cache, np.zeros((3, 4), np.int32), np.ones(3, np.int32)], [0.5])
    check, stop, kernel = log.read_text().splitlines()
    assert check == f"kverify_paged_attention_contents_kernel grid 3 1 stream {stand_ins.STREAM}"
    assert stop.endswith(f"kverify_stopEPKi grid 1 1 stream {stand_ins.STREAM}")
    assert kernel == f"kverify_paged_attention_kernel grid 3 2 stream {stand_ins.STREAM}"


def test_arguments_arrive_uncopied_and_errors_come_back(log, monkeypatch):
    source = """kernel k(inout X: f32[N], a: f16, b: bf16, c: i16, d: f32)
        grid(N) block(1) { X[blockIdx.x] = f32(a) + f32(b) + f32(c) + d; }"""
    k, x = kverify.loads(source).k, np.zeros(7, np.float32)
    monkeypatch.setenv("MOCK_ARGUMENTS", "842224")
    launch(k, [x], [1.0, -2.0, -1, 1.0])
    assert [int(word) for word in log.read_text().split()[-6:]] == [
        x.ctypes.data,
        7,
        0x3C00,
        0xC000,
        0xFFFF,
        0x3F800000,
    ]
    monkeypatch.setenv("MOCK_FAIL", "1")
    with pytest.raises(kverify.CudaError, match=r"k: too many resources .* \(CUDA error 701\)"):
        launch(k, [x], [1.0, 1.0, 1, 1.0])
