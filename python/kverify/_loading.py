"""From a file or text to its report, and to its kernels."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kverify import _cache, _program
from kverify._errors import Error, InputError
from kverify._interface import python_names, read_interface
from kverify._kernel import Kernel
from kverify._program import Status
from kverify._proved import Proved
from kverify._report import NotProved, Report, read_report

Setting = bool | int | float | str
Names = str | Sequence[str]
FilePath = str | os.PathLike[str]


class Module:
    """The kernels and programs of a file, as `m.name` or `m["name"]`. It has no other public names to hide them."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.__kernels = {kernel.name: kernel for kernel in kernels}
        vars(self).update(zip(python_names(list(self.__kernels)), kernels, strict=True))

    def __getattr__(self, name: str) -> Kernel:
        known = ", ".join(each for each, value in vars(self).items() if isinstance(value, Kernel))
        raise AttributeError(f"the module has no kernel `{name}`; it has {known}")

    def __getitem__(self, name: str) -> Kernel:
        return self.__kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__kernels)

    def __repr__(self) -> str:
        return f"<kverify.Module: {', '.join(self.__kernels)}>"


def _listed(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _setting_text(value: object) -> str:
    if isinstance(value, list | tuple | range):
        return ",".join(_setting_text(each) for each in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _options(kernel: Names, arch: str | None, timeout: float | None, settings: Mapping[str, object]) -> list[str]:
    options = [f"--kernel={name}" for name in _listed(kernel)]
    options += [f"--set={name}={_setting_text(value)}" for name, value in sorted(settings.items())]
    return options + [
        f"--{name}={value}" for name, value in (("arch", arch), ("timeout", timeout)) if value is not None
    ]


def _verify(path: str, options: list[str], folder: Path | None = None) -> Report:
    with _program.scratch_folder() as scratch:
        document, page = scratch / "report.json", scratch / "report.html"
        reports = [f"--report=json={document}", f"--html={page}"]
        finished = _program.run(["verify", "./" + path if path.startswith("-") else path, *options, *reports], folder)
        if finished.returncode == Status.BAD_INPUT:
            raise InputError(_program.complaint(finished))
        if finished.returncode not in (Status.SUCCESS, Status.REFUTED, Status.UNKNOWN):
            raise Error(_program.complaint(finished))
        return read_report(json.loads(document.read_bytes()), finished.stdout, page)


def _load(path: str, identity: str, options: list[str], check_contents: bool, folder: Path | None = None) -> Module:
    if any(option.startswith("--set=") and "," in option for option in options):
        raise InputError("a setting takes one value here; only verify() takes lists")
    # The certificates are read under the lock: another process may be proving another version of the file.
    with _cache.entry("certificates", _cache.key(identity, options)) as stored:
        report = _verify(path, [*options, "--quiet", f"--cert-dir={stored}"], folder)
        if not report.proved:
            raise NotProved(report)
        certificates = [Path(stored, Path(each["certificate"]).name).read_bytes() for each in report.json["kernels"]]
    interfaces = [read_interface(json.loads(_program.emit(each, ["--emit=launch"]))) for each in certificates]
    return Module([Kernel(Proved(*each, check_contents)) for each in zip(certificates, interfaces, strict=True)])


def verify(
    path: FilePath,
    /,
    *,
    kernel: Names = (),
    arch: str | None = None,
    timeout: float | None = None,
    only: Names = (),
    settings: Mapping[str, Setting | Sequence[Setting]] | None = None,
    **more_settings: Setting | Sequence[Setting],
) -> Report:
    """Verifies a `.kv` or `.cu` file, a certificate or a folder. Only bad input raises, and no verdict."""
    options = _options(kernel, arch, timeout, {**(settings or {}), **more_settings})
    return _verify(os.fspath(path), options + [f"--only={name}" for name in _listed(only)])


def load(
    path: FilePath,
    /,
    *,
    kernel: Names = (),
    arch: str | None = None,
    timeout: float | None = None,
    check_contents: bool = True,
    settings: Mapping[str, Setting] | None = None,
    **more_settings: Setting,
) -> Module:
    """Proves the kernels and programs of a `.kv` file or a certificate, or raises NotProved.

    Other keywords set compile-time parameters, as in `load("matmul.kv", TILE=32)`.
    """
    name = os.fspath(path)
    if os.path.isdir(name):
        raise InputError(f"`{name}` is a folder; load() takes one file")
    if name.lower().endswith((".cu", ".cuh")):
        raise InputError(f"`{name}` is CUDA, which verify() takes; `kverify import` makes a .kv file of it for load()")
    options = _options(kernel, arch, timeout, {**(settings or {}), **more_settings})
    return _load(name, os.path.abspath(name), options, check_contents)


def loads(
    text: str,
    /,
    *,
    kernel: Names = (),
    arch: str | None = None,
    timeout: float | None = None,
    check_contents: bool = True,
    settings: Mapping[str, Setting] | None = None,
    **more_settings: Setting,
) -> Module:
    """As load(), for source text. Having no folder, the text can import only the library."""
    options = _options(kernel, arch, timeout, {**(settings or {}), **more_settings})
    with _program.scratch_folder() as folder:
        (folder / "source.kv").write_bytes(text.encode(errors="surrogatepass"))
        return _load("source.kv", text, options, check_contents, folder)
