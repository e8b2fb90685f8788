"""Calls the emitted launcher, which enforces the contract and enqueues the kernels."""

import ctypes
import struct
from typing import Any, NoReturn

from kverify import _nvcc, _program
from kverify._dtypes import FLOATS
from kverify._errors import CudaError
from kverify._interface import Buffer, Interface, Value
from kverify._layout import Launch, refuse, with_sizes
from kverify._proved import Proved

# Each argument travels in a word of 8 bytes. Packing refuses an integer that its type cannot hold.
_FORMATS = {
    "bool": "?7x",
    "i8": "b7x",
    "u8": "B7x",
    "i16": "h6x",
    "u16": "H6x",
    "i32": "i4x",
    "u32": "I4x",
    "i64": "q",
    "u64": "Q",
} | dict.fromkeys(FLOATS, "d")
_FROM_DOUBLE = {"f16": "__double2half", "bf16": "__double2bfloat16", "f32": "float", "f64": "double"}

# One argument is all that ctypes converts: it takes about as long over each as the launcher does over its checks.
_ENTRY_POINTS = """
namespace {{
union Word {{
  unsigned long long integer;
  double real;
  void* pointer;
  template <typename T>
  operator T*() const {{ return static_cast<T*>(pointer); }}
}};
template <int Count>
struct Words {{
  explicit Words(const void* bytes) {{ memcpy(at, bytes, sizeof(at)); }}
  Word at[Count];
}};
thread_local const char* reason;
}}  // namespace

#define KVERIFY_EXPORT extern "C" __attribute__((visibility("default")))

KVERIFY_EXPORT const char* kverify_reason() {{ return reason; }}

KVERIFY_EXPORT long long kverify_workspace(const void* bytes) {{
  [[maybe_unused]] const Words<{count}> words(bytes);
  const long long size = {workspace};
  if (size < 0) reason = {launcher}_error(int(size));
  return size;
}}

KVERIFY_EXPORT int kverify_launch(const void* bytes) {{
  const Words<{count}> words(bytes);
  int status = 0;
{calls}
  return status;
}}
"""


def _word_order(interface: Interface) -> list[Buffer | Value | str]:
    inferred = [each.value for each in interface.inferred]
    return [*interface.inputs, *interface.outputs, "workspace", "stream", *interface.asked, *inferred, "bytes"]


def _entry_points(interface: Interface, checks_contents: bool) -> str:
    order = _word_order(interface)

    def argument(which: Buffer | Value | str) -> str:
        word = f"words.at[{order.index(which)}]"
        if isinstance(which, Value) and which.dtype in FLOATS:
            return f"{_FROM_DOUBLE[which.dtype]}({word}.real)"
        return f"{word}.integer" if isinstance(which, Value) or which == "bytes" else word

    def call(function: str, extra: list[str]) -> str:
        arguments = ", ".join(argument(each) for each in (*interface.arguments, *extra, "stream"))
        return f"  if (status == 0 && (status = {function}({arguments})) != 0)\n    reason = {function}_error(status);"

    launcher = f"kverify_{interface.symbol}_code::{interface.symbol}"
    is_program = interface.workspace_alignment is not None
    values = ", ".join(argument(each) for each in interface.arguments if isinstance(each, Value))
    calls = [call(f"{launcher}_check", [])] if checks_contents else []
    calls.append(call(launcher, ["workspace", "bytes"] if is_program else []))
    workspace = f"{launcher}_workspace({values})" if is_program else "0"
    # In a namespace of its own, as a launcher may have any of these names.
    body = _ENTRY_POINTS.format(count=len(order), launcher=launcher, workspace=workspace, calls="\n".join(calls))
    return f"\nnamespace kverify_python {{\n{body}\n}}  // namespace kverify_python\n"


class Launcher:
    """`launch(pack(*inputs, *outputs, workspace, stream, *scalars, *constants))` gives 0, or a status for fail()."""

    def __init__(self, proved: Proved, version: int) -> None:
        self._interface = interface = proved.interface
        checks_contents = proved.checks_contents and interface.reads_contents
        source = _program.emit(proved.certificate, ["--emit=cuda", *(["--check-contents"] if checks_contents else [])])
        self._library = _nvcc.load_library(interface, source + _entry_points(interface, checks_contents), version)
        self._library.kverify_reason.restype = ctypes.c_char_p
        self._library.kverify_workspace.restype = ctypes.c_longlong
        formats = (_FORMATS[each.dtype] if isinstance(each, Value) else "Q" for each in _word_order(interface))
        self.pack = struct.Struct("=" + "".join(formats)).pack
        self.launch = self._library.kverify_launch

    def constants(self, launch: Launch) -> tuple[int, ...]:
        """What stays the same while the layouts do: the inferred values, and last the bytes of the workspace."""
        interface = self._interface
        inferred = [launch.values[each.value.name] for each in interface.inferred]
        no_pointers = [0] * (len(interface.inputs) + len(interface.outputs) + 2)
        words = self.pack(*no_pointers, *(launch.values[each.name] for each in interface.asked), *inferred, 0)
        size: int = self._library.kverify_workspace(words)
        if size < 0:
            self.fail(size, launch.values)
        return (*inferred, size)

    def fail(self, status: int, values: dict[str, Any]) -> NoReturn:
        reason = self._library.kverify_reason().decode(errors="replace")
        if status < 0:
            refuse(self._interface, with_sizes(reason, values))
        raise CudaError(f"{self._interface.name}: {reason} (CUDA error {status})")
