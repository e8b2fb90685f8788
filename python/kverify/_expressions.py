"""Evaluates the integer expressions of a launch document. A number may also be a symbolic one of PyTorch."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kverify._dtypes import FLOATS, integer_limits
from kverify._errors import Error

Tree = int | str | dict[str, Any]
Values = Mapping[str, Any]


class Unsupported(Error):
    """It computes with floats or functions, whose results are for the launcher and the interpreter to say."""


def _divide(a: Any, b: Any) -> Any:
    return a // b if (a >= 0) == (b > 0) else -(-a // b)


def _power(places: Any) -> int:
    if not 0 <= places <= 64:
        raise ArithmeticError("a shift is out of range")
    return 1 << int(places)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "negate": operator.neg,
    "abs": abs,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "remainder": lambda a, b: a - b * _divide(a, b),
    "ceil_div": lambda a, b: (a + b - 1) // b if b > 0 else -(-a // b),
    "min": min,
    "max": max,
    "bit_not": lambda a: -a - 1,
    "bit_and": lambda a, b: int(a) & int(b),
    "bit_or": lambda a, b: int(a) | int(b),
    "bit_xor": lambda a, b: int(a) ^ int(b),
    "shift_left": lambda a, places: a * _power(places),
    "shift_right": lambda a, places: a // _power(places),
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "not": operator.not_,
}


def _converted(value: Any, dtype: str) -> Any:
    if dtype == "bool":
        return value != 0
    if dtype == "exact":
        return int(value)  # of a bool: the document leaves out the conversions of integers
    low, high = integer_limits(dtype)
    return (int(value) - low) % (high - low + 1) + low


def _names(tree: Tree) -> Iterator[str]:
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, dict):
        for operand in tree.get("args", ()):
            yield from _names(operand)


@dataclass(frozen=True)
class Expression:
    text: str
    tree: Tree
    types: Mapping[str, str]  # of the launch arguments

    def names(self) -> set[str]:
        return {name for name in _names(self.tree) if name in self.types}

    def __call__(self, values: Values) -> Any:
        """Raises ArithmeticError if it is undefined."""
        return self._evaluate(self.tree, values)

    def _type(self, tree: Tree) -> str:
        return tree["type"] if isinstance(tree, dict) else self.types.get(str(tree), "exact")

    def _evaluate(self, tree: Tree, values: Values) -> Any:
        if isinstance(tree, int):
            return tree
        if isinstance(tree, str):
            return values[tree]
        op, operands = tree["op"], tree.get("args", ())
        if any(self._type(each) in FLOATS for each in (tree, *operands)):
            raise Unsupported(f"`{self.text}` computes with floats, which Python cannot do for a shape")

        def operand(index: int) -> Any:
            return self._evaluate(operands[index], values)

        if op in _OPERATIONS:
            return _OPERATIONS[op](*map(operand, range(len(operands))))
        match op:
            case "constant":
                return tree["value"] == "true" if tree["type"] == "bool" else int(tree["value"])
            case "and":
                return operand(0) and operand(1)
            case "or":
                return operand(0) or operand(1)
            case "select":
                return operand(1 if operand(0) else 2)
            case "convert" | "bitcast":
                return _converted(operand(0), tree["type"])
            case "forall":
                rounds = range(operand(0), operand(1))
                return all(self._evaluate(operands[2], {**values, tree["name"]: each}) for each in rounds)
        raise Unsupported(f"`{self.text}` uses `{tree.get('name', op)}`, which Python cannot do for a shape")
