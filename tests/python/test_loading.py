import html
import inspect
import pickle
import re
import shutil

import numpy as np
import pytest

import kverify

COPY = "kernel copy(in X: f32[N], out Y: f32[N]) grid(N) block(1) { Y[blockIdx.x] = X[blockIdx.x]; }"
ONES = np.ones(3, np.float32)


def test_the_example_of_the_readme_runs(examples, start_python, tmp_path):
    shutil.copytree(examples, tmp_path / "examples")
    example = re.search(r"```python\n(.*?)```", (examples.parent / "README.md").read_text(), re.DOTALL)[1]
    out, err = start_python(example).communicate()
    assert out.split() == ["True", "race"], err


def test_the_package_has_the_version_of_the_program(examples, start_python):
    version = re.search(r'^version = "(.*)"', (examples.parent / "pyproject.toml").read_text(), re.MULTILINE)[1]
    out, err = start_python("import runpy; runpy.run_module('kverify')", "--version").communicate()
    assert version in out.split(), err


def test_a_refuted_kernel_raises_with_its_report(examples):
    with pytest.raises(kverify.NotProved, match=r"(?s)`matmul` is refuted.*error\[race\].*add `sync;`") as raised:
        kverify.load(examples / "faulty" / "missing_barrier.kv")
    assert [finding.property for finding in raised.value.report.findings] == ["race"]
    assert pickle.loads(pickle.dumps(raised.value)).report == raised.value.report


def test_an_unknown_kernel_does_not_load(examples):
    with pytest.raises(kverify.NotProved, match="`gemm_mma` is unknown"):
        kverify.load(examples / "gemm_mma.kv", timeout=0.001)


def test_findings_are_objects(examples):
    path = examples / "faulty" / "missing_barrier.kv"
    report = kverify.verify(path)
    assert not report and not report.proved
    (finding,) = report.findings
    assert (finding.kernel, finding.verdict, finding.sizes) == ("matmul", "refuted", {"M": 1, "K": 17, "N": 1})
    assert finding.place == kverify.Place(str(path), 14, 5, 7)
    assert [label.place.line for label in finding.labels] == [14, 17]
    assert finding.fixes[0].edits[0].text.strip() == "sync;"
    assert report.results[0].properties["race"] == "refuted"
    assert "error[race]" in str(report)
    assert kverify.verify(path, only="bounds").results[0].properties["race"] == "assumed"


def test_a_notebook_gets_the_page_in_a_frame(examples):
    report = kverify.verify(examples / "faulty" / "missing_barrier.kv")
    frame = re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>', report._repr_html_())
    assert html.unescape(frame[1]) == report.html
    assert "no barrier between them" in report.html


def test_settings_reach_the_kernel(kernels):
    m = kverify.load(kernels, kernel="scale", NEGATE=True, settings={"T": "f64"})
    assert list(m) == ["scale"]
    assert m.scale(np.ones(2), 0.1).tolist() == [-0.1, -0.1]
    report = kverify.verify(kernels, kernel="scale", THREADS=[64, 2048], arch="sm_90")
    assert [(each.settings["THREADS"], each.arch, each.verdict) for each in report.results] == [
        ("64", "sm_90", "proved"),
        ("2048", "sm_90", "refuted"),
    ]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: kverify.load("absent.kv"), "absent.kv"),
        (lambda: kverify.load("."), "is a folder"),
        (lambda: kverify.load("kernel.cu"), "kverify import"),
        (lambda: kverify.loads("kernel k( {"), "source.kv:1"),
        (lambda: kverify.loads(""), "no kernel"),
        (lambda: kverify.loads(COPY, TILE=8), "TILE"),
        (lambda: kverify.loads(COPY, TILE=[8, 16]), "one value"),
        (lambda: kverify.loads(COPY, arch="sm_1"), "sm_1"),
    ],
)
def test_bad_input_names_its_cause(attempt, message):
    with pytest.raises(kverify.InputError, match=message):
        attempt()


def test_files_as_users_save_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-mon noyau é.kv").write_bytes(f"\ufeff// é\r\n{COPY}\r\n".encode())
    assert kverify.load("-mon noyau é.kv").copy(ONES).tolist() == [1, 1, 1]


def test_an_edit_is_noticed_and_leaves_loaded_kernels_alone(tmp_path):
    path = tmp_path / "k.kv"
    path.write_text(COPY)
    before = kverify.load(path)
    path.write_text(COPY.replace("= X", "= -X"))
    assert (kverify.load(path).copy(ONES)[0], before.copy(ONES)[0]) == (-1, 1)
    path.write_text(COPY.replace("X[blockIdx.x]", "X[blockIdx.x + 1]"))
    with pytest.raises(kverify.NotProved, match="bounds"):
        kverify.load(path)


def test_a_damaged_certificate_in_the_cache_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    kverify.loads(COPY)
    (certificate,) = tmp_path.rglob("*.kcert")
    whole = certificate.read_bytes()
    certificate.write_bytes(whole[: len(whole) // 2])
    assert kverify.loads(COPY).copy(ONES).tolist() == [1, 1, 1]
    assert certificate.read_bytes() == whole
    assert list(kverify.load(certificate)) == ["copy"]


def test_a_missing_program_or_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(kverify.Error, match="none on the PATH"):
        kverify.loads(COPY)
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(kverify.Error, match="XDG_CACHE_HOME"):
        kverify.loads(COPY)


def test_a_module_shows_what_it_has(m):
    assert m["halves"] is m.halves
    assert repr(m.halves) == "<kverify.Kernel halves(X: f32[2 * D]) -> Low: f32[D], High: f32[D]>"
    assert str(inspect.signature(m.iota)) == "(N, lambda_, device=None)"
    with pytest.raises(AttributeError, match=r"no kernel `halfs`; it has .*halves"):
        _ = m.halfs
    assert list(vars(kverify.loads(COPY.replace("copy", "pass"))))[-1] == "pass_"
    assert pickle.loads(pickle.dumps(m)).scale(ONES, 2).tolist() == [2, 2, 2]


def test_the_library_loads_by_name():
    product = kverify.load("linalg", kernel="outer").outer(ONES, 2 * ONES[:2])
    assert product.tolist() == [[2, 2]] * 3
