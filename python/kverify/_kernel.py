"""A proved kernel or program as a function."""

import dataclasses
import inspect
import sys
from typing import Any

from numpy import ndarray

from kverify import _numpy
from kverify._backward import wire
from kverify._proved import Proved, remember


class Kernel:
    """Takes the `in` and `inout` buffers, then the sizes and scalars that those do not settle.

    It returns the `out` buffers: None, one, or a tuple. If it has no buffer to read, `device=` says where to run.
    """

    def __init__(self, proved: Proved) -> None:
        interface = proved.interface
        self._proved = remember(proved)
        self._operator_name = proved.operator_name
        self._parameters = interface.parameters
        self._has_inputs = bool(interface.inputs)
        self.name = interface.name

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        # torch.compile traces this, so it changes no state.
        if named or len(arguments) != len(self._parameters):
            arguments = self._bind(arguments, named)
        leader = arguments[0 if self._has_inputs else -1]
        if leader is None or isinstance(leader, ndarray) or (self._has_inputs and "torch" not in sys.modules):
            return _numpy.call(self._proved, arguments)
        import kverify._torch as with_torch

        return with_torch.call(self._operator_name, arguments)

    @property
    def op(self) -> Any:
        """The operator in `torch.ops.kverify`."""
        import kverify._torch as with_torch

        return with_torch.overload(self._operator_name)

    def with_backward(self, backward: "Kernel") -> "Kernel":
        """This kernel as a new operator whose gradients `backward` computes. Their parameters are matched by name."""
        if not isinstance(backward, Kernel):
            raise TypeError(f"a backward must be a kverify.Kernel, not {type(backward).__name__}")
        wire(self._proved.interface, backward._proved.interface)
        return Kernel(dataclasses.replace(self._proved, backward=backward._proved))

    @property
    def __signature__(self) -> inspect.Signature:
        parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in self._parameters]
        if not self._has_inputs:
            parameters[-1] = parameters[-1].replace(default=None)
        return inspect.Signature(parameters)

    def __repr__(self) -> str:
        interface = self._proved.interface
        taken = [*map(str, interface.inputs), *(f"{each.name}: {each.dtype}" for each in interface.asked)]
        results = f" -> {', '.join(map(str, interface.outputs))}" if interface.outputs else ""
        return f"<kverify.Kernel {self.name}({', '.join(taken)}){results}>"

    def __reduce__(self) -> tuple[type["Kernel"], tuple[Proved]]:
        return Kernel, (self._proved,)

    def _bind(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._parameters[len(arguments) :]
        if rest and not self._has_inputs:
            named = {rest[-1]: None, **named}
        problems = [f"`{name}` is missing" for name in rest if name not in named]
        problems += [f"`{name}` is not expected" for name in named if name not in rest]
        if len(arguments) > len(self._parameters):
            problems.append(f"{len(arguments)} arguments are given")
        if problems:
            raise TypeError(f"{self.name}({', '.join(self._parameters)}): {', '.join(problems)}")
        return (*arguments, *[named[name] for name in rest])
