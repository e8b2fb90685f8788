import os
import subprocess
import sys

import pytest

import kverify
import stand_ins

ROOT = stand_ins.HERE.parent.parent


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache é")))
        patch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "python"), str(stand_ins.HERE)]))
        yield


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def kernels():
    return stand_ins.HERE / "kernels.kv"


@pytest.fixture(scope="session")
def m(kernels):
    return kverify.load(kernels)


@pytest.fixture(scope="session")
def shim_toolkit(tmp_path_factory):
    return stand_ins.shim_toolkit(tmp_path_factory.mktemp("toolkit"))


@pytest.fixture
def on_shim(shim_toolkit, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(shim_toolkit))


@pytest.fixture
def start_python(tmp_path):
    def start(script, *arguments):
        command = [sys.executable, "-B", "-c", script, *map(str, arguments)]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start
