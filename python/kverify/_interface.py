"""What a caller must know of a kernel or program, read from its launch document."""

import keyword
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from kverify._dtypes import DTYPE_NAMES, FLOATS, integer_limits
from kverify._errors import Error
from kverify._expressions import Expression


@dataclass(frozen=True)
class Buffer:
    name: str
    dtype: str
    direction: Literal["in", "inout", "out"]
    shape: tuple[Expression, ...]
    strides: tuple[Expression, ...]  # none if it is row-major

    def __str__(self) -> str:
        strides = f" stride({', '.join(each.text for each in self.strides)})" if self.strides else ""
        return f"{self.name}: {self.dtype}[{', '.join(each.text for each in self.shape)}]{strides}"


@dataclass(frozen=True)
class Value:
    """A size or scalar."""

    name: str
    dtype: str
    limits: tuple[int, int] | None  # of an integer


@dataclass(frozen=True)
class Inference:
    value: Value
    source: int  # among the inputs
    from_stride: bool
    dimension: int
    offset: Expression
    factor: Expression


@dataclass(frozen=True)
class Interface:
    name: str
    symbol: str
    digest: str  # of the certificate
    arguments: tuple[Buffer | Value, ...]  # in the launcher's order
    inputs: tuple[Buffer, ...]
    asked: tuple[Value, ...]
    outputs: tuple[Buffer, ...]
    inferred: tuple[Inference, ...]
    parameters: tuple[str, ...]  # of a call: the inputs, what is asked for, and without inputs the device
    layout_names: frozenset[str]  # what shapes and strides read, those of temporaries too
    clauses: tuple[Expression, ...]  # those that read no buffer
    reads_contents: bool
    duties: tuple[str, ...]
    workspace_alignment: int | None  # of a program


def result(outputs: Sequence[Any]) -> Any:
    """What a call returns."""
    return outputs[0] if len(outputs) == 1 else tuple(outputs) or None


def python_names(names: Sequence[str]) -> list[str]:
    """A name that Python or PyTorch's schemas have taken, or that is there twice, gains underscores."""
    chosen: list[str] = []
    for name in names:
        free = name
        while (
            keyword.iskeyword(free)
            or free in ("Ellipsis", "NoneType", *chosen)
            or (free != name and free in names)
            or (hasattr(type, free) and free.startswith("__"))
        ):
            free += "_"
        chosen.append(free)
    return chosen


def _limits(entry: dict[str, Any]) -> tuple[int, int] | None:
    dtype = entry["dtype"]
    if entry["kind"] == "size":
        return entry["min"], entry["max"]
    return None if dtype == "bool" or dtype in FLOATS else integer_limits(dtype)


def read_interface(document: dict[str, Any]) -> Interface:
    if "inferred" not in document:
        raise Error("the `kverify` program is older than this package")
    entries = document["arguments"]
    types = {each["name"]: each["dtype"] for each in entries}

    def expression(entry: dict[str, Any]) -> Expression:
        return Expression(entry["text"], entry["tree"], types)

    def argument(entry: dict[str, Any]) -> Buffer | Value:
        if entry["dtype"] not in DTYPE_NAMES:
            raise Error(f"`{entry['name']}` has the type {entry['dtype']}, which this package does not know")
        if entry["kind"] != "buffer":
            return Value(entry["name"], entry["dtype"], _limits(entry))
        shape, strides = (tuple(map(expression, entry.get(part, ()))) for part in ("shape", "strides"))
        return Buffer(entry["name"], entry["dtype"], entry["direction"], shape, strides)

    arguments = tuple(map(argument, entries))
    buffers = [each for each in arguments if isinstance(each, Buffer)]
    inputs = tuple(each for each in buffers if each.direction != "out")
    values = {each.name: each for each in arguments if isinstance(each, Value)}
    inferred = tuple(
        Inference(
            value=values.pop(each["name"]),
            source=[buffer.name for buffer in inputs].index(each["buffer"]),
            from_stride=each["from"] == "strides",
            dimension=each["dimension"],
            offset=expression(each["offset"]),
            factor=expression(each["factor"]),
        )
        for each in document["inferred"]
    )
    workspace = document.get("workspace", {})
    layouts = [dimension for each in buffers for dimension in each.shape + each.strides]
    layouts += [expression(d) for region in workspace.get("regions", ()) for each in region for d in each["shape"]]
    parameters = [*(each.name for each in inputs), *values, *([] if inputs else ["device"])]
    return Interface(
        name=document["name"],
        symbol=document["symbol"],
        digest=document["certificate"].removeprefix("sha256:"),
        arguments=arguments,
        inputs=inputs,
        asked=tuple(values.values()),
        outputs=tuple(each for each in buffers if each.direction == "out"),
        inferred=inferred,
        parameters=tuple(python_names(parameters)),
        layout_names=frozenset(name for each in layouts for name in each.names()),
        clauses=tuple(expression(each) for each in document["requires"] if each["checked"]),
        reads_contents=not all(each["checked"] for each in document["requires"]),
        duties=tuple(document["duties"]),
        workspace_alignment=workspace.get("alignment"),
    )
