"""From the inputs' shapes and strides to every size, and to the outputs' layouts.

No launcher can see how large a buffer is, so that is checked here. The rest of the contract is the launcher's.
"""

import numbers
import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from kverify._dtypes import FLOATS
from kverify._errors import ContractError
from kverify._expressions import Expression, Unsupported
from kverify._interface import Buffer, Inference, Interface, Value


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements; none for a buffer that is declared row-major


class Launch(NamedTuple):
    values: dict[str, Any]  # every size and scalar
    outputs: list[Layout]


def refuse(interface: Interface, reason: str) -> NoReturn:
    raise ContractError(f"{interface.name}: {reason}")


def with_sizes(reason: str, values: dict[str, Any]) -> str:
    sizes = ", ".join(f"{name} = {value}" for name, value in values.items() if not isinstance(value, float))
    return f"{reason} ({sizes})" if sizes else reason


def _check_range(interface: Interface, value: Value, number: Any) -> None:
    # A symbolic number is checked when the real one arrives.
    if value.limits and isinstance(number, int) and not value.limits[0] <= number <= value.limits[1]:
        refuse(
            interface,
            f"`{value.limits[0]} <= {value.name} <= {value.limits[1]}` does not hold ({value.name} = {number})",
        )


def plain_scalars(interface: Interface, scalars: Sequence[Any]) -> list[Any]:
    """As Python's own bool, int or float. Raises TypeError or ContractError for one that its parameter cannot hold."""
    plain: list[Any] = []
    for value, given in zip(interface.asked, scalars, strict=True):
        is_float = value.dtype in FLOATS
        if value.dtype == "bool":
            plain.append(bool(given))
        elif issubclass(type(given), numbers.Real if is_float else numbers.Integral):
            plain.append(float(given) if is_float else operator.index(given))
            _check_range(interface, value, plain[-1])
        else:
            wanted = "a number" if is_float else "an integer"
            raise TypeError(f"{interface.name}: `{value.name}` must be {wanted}, not {type(given).__name__}")
    return plain


def _stride(buffer: Buffer, layout: Layout, dimension: int) -> int:
    """The stride of a single row is never used, so libraries give it any value. A contract may want a dense one."""
    if layout.shape[dimension] > 1:
        return layout.strides[dimension]
    is_column_major = buffer.strides[0].tree == 1
    inner = range(dimension) if is_column_major else range(dimension + 1, len(layout.shape))
    spans = [layout.shape[each] * _stride(buffer, layout, each) for each in inner]
    return max(layout.strides[dimension], 1, *spans)


class _Solver:
    def __init__(self, interface: Interface, layouts: Sequence[Layout], scalars: Sequence[Any]) -> None:
        self.interface = interface
        self.layouts = layouts
        self.values = {value.name: given for value, given in zip(interface.asked, scalars, strict=True)}

    def solve(self) -> Launch:
        given = list(zip(self.interface.inputs, self.layouts, strict=True))
        for buffer, layout in given:
            if len(layout.shape) != len(buffer.shape):
                refuse(self.interface, f"`{buffer}` is given the shape {tuple(layout.shape)}")
        for inference in self.interface.inferred:
            self.infer(inference)
        for buffer, layout in given:
            self.compare(buffer, layout)
        for inference in self.interface.inferred:
            _check_range(self.interface, inference.value, self.values[inference.value.name])
        outputs = [
            Layout(self.dimensions(each, each.shape), self.dimensions(each, each.strides))
            for each in self.interface.outputs
        ]
        return Launch(self.values, outputs)

    def infer(self, inference: Inference) -> None:
        buffer, layout = self.interface.inputs[inference.source], self.layouts[inference.source]
        dimension = inference.dimension
        found = _stride(buffer, layout, dimension) if inference.from_stride else layout.shape[dimension]
        if (inference.offset.tree, inference.factor.tree) != (0, 1):
            # A factor is 0 only if an earlier size is out of its range, which is reported below.
            found = (found - self.evaluate(buffer, inference.offset)) // (self.evaluate(buffer, inference.factor) or 1)
        self.values[inference.value.name] = found

    def compare(self, buffer: Buffer, layout: Layout) -> None:
        for extent, found in zip(buffer.shape, layout.shape, strict=True):
            if self.evaluate(buffer, extent) != found:
                self.mismatch(buffer, f"shape {tuple(layout.shape)}", extent, found)
        if not buffer.strides or 0 in layout.shape:
            return
        for stride, count, found in zip(buffer.strides, layout.shape, layout.strides, strict=True):
            if count > 1 and self.evaluate(buffer, stride) != found:
                self.mismatch(buffer, f"strides {tuple(layout.strides)}", stride, found)

    def mismatch(self, buffer: Buffer, given: str, declared: Expression, found: int) -> NoReturn:
        origins = []
        for inference in self.interface.inferred:
            name, source = inference.value.name, self.interface.inputs[inference.source]
            dimensions = source.strides if inference.from_stride else source.shape
            if name in declared.names() and dimensions[inference.dimension] is not declared:
                origins.append(f"; {name} = {self.values[name]} from `{source.name}`")
        refuse(
            self.interface, f"`{buffer}` is given the {given}, and `{declared.text}` is not {found}{''.join(origins)}"
        )

    def dimensions(self, buffer: Buffer, declared: Sequence[Expression]) -> tuple[int, ...]:
        found = tuple(self.evaluate(buffer, each) for each in declared)
        for each, number in zip(declared, found, strict=True):
            if isinstance(number, int) and not 0 <= number <= 1 << 48:
                self.blame(f"`{each.text}` in the layout of `{buffer.name}` is not in 0..2^48")
        return found

    def evaluate(self, buffer: Buffer, expression: Expression) -> Any:
        try:
            return expression(self.values)
        except ArithmeticError:
            self.blame(f"`{expression.text}` in the layout of `{buffer.name}` is undefined")

    def blame(self, fault: str) -> NoReturn:
        """The launcher is not reached, so the clause that was meant to prevent the fault is looked for here."""
        for clause in self.interface.clauses:
            with suppress(ArithmeticError, KeyError, Unsupported):
                if not clause(self.values):
                    fault = f"`requires {clause.text}` does not hold"
                    break
        refuse(self.interface, with_sizes(fault, self.values))


def solve(interface: Interface, layouts: Sequence[Layout], scalars: Sequence[Any]) -> Launch:
    """Raises ContractError unless each input has exactly the layout that the values give it."""
    return _Solver(interface, layouts, scalars).solve()
