"""What autograd does with an operator. It never passes over one in silence."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from kverify import _tensors
from kverify._backward import Role, wire
from kverify._interface import Interface


def without_backward(interface: Interface) -> Callable[..., Any]:
    def backward(context: Any, *gradients: Any) -> Any:
        raise RuntimeError(f"`{interface.name}` has no gradient; with_backward() gives it one")

    return backward


def refusing_gradients(interface: Interface, overload: Any) -> Callable[..., Any]:
    """The autograd kernel of an operator that changes a tensor in place."""

    def kernel(*arguments: Any) -> Any:
        for buffer, tensor in zip(interface.inputs, arguments, strict=False):
            if tensor.requires_grad and torch.is_grad_enabled():
                raise RuntimeError(
                    f"{interface.name}: `{buffer.name}` requires a gradient, but a kernel that changes a buffer in "
                    "place has none; call it under torch.no_grad()"
                )
        with torch._C._AutoDispatchBelowAutograd():
            return overload(*arguments)

    return kernel


class Gradient:
    def __init__(self, forward: Interface, backward: Interface, run: Callable[[Sequence[Any]], Any]) -> None:
        self._forward, self._backward, self._run = forward, backward, run
        self._wires = wire(forward, backward)
        self._saved = [each.forward for each in self._wires.values() if each.role is Role.SAVED]

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        forward = self._forward
        tensors, scalars, _ = _tensors.split(forward, inputs)
        outputs = output if isinstance(output, tuple) else (output,)
        named = dict(zip((each.name for each in forward.inputs + forward.outputs), (*tensors, *outputs), strict=True))
        ctx.save_for_backward(*(named[name] for name in self._saved))
        ctx.shapes = {name: tensor.shape for name, tensor in named.items()}
        ctx.values = _tensors.admit(forward, tensors, scalars).values if self._backward.asked else {}
        # An output whose gradient is not read must not have one, or that would be lost.
        ctx.set_materialize_grads(False)

    def backward(self, ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        forward, backward = self._forward, self._backward
        incoming = dict(zip((each.name for each in forward.outputs), gradients, strict=True))
        if all(each is None for each in gradients):
            return (None,) * len(ctx.needs_input_grad)
        for name, gradient in incoming.items():
            if gradient is not None and (Role.INCOMING, name) not in self._wires.values():
                raise RuntimeError(
                    f"`{name}` of `{forward.name}` has a gradient, but `{backward.name}` has no `d{name}`"
                )
        device = next(each for each in gradients if each is not None).device
        saved = dict(zip(self._saved, ctx.saved_tensors, strict=True))

        tensors = []
        for buffer in backward.inputs:
            role, name = self._wires[buffer.name]
            tensor = saved[name] if role is Role.SAVED else incoming[name] if role is Role.INCOMING else None
            if tensor is None:
                tensor = torch.zeros(ctx.shapes[name], dtype=_tensors.dtype_of(buffer), device=device)
            # A gradient may have any strides: that of a sum is one element, expanded.
            tensors.append(tensor if role is Role.SAVED and buffer.strides else tensor.contiguous())
        returned = self._run((*tensors, *(ctx.values[each.name] for each in backward.asked)))
        tensors += [returned] if len(backward.outputs) == 1 else returned or ()

        wires = (self._wires[each.name] for each in backward.inputs + backward.outputs)
        outgoing = {name: tensor for (role, name), tensor in zip(wires, tensors, strict=True) if role is Role.OUTGOING}
        for buffer, is_needed in zip(forward.inputs, ctx.needs_input_grad, strict=False):
            if is_needed and buffer.name not in outgoing:
                raise RuntimeError(
                    f"`{buffer.name}` of `{forward.name}` requires a gradient, "
                    f"but `{backward.name}` has no `d{buffer.name}`"
                )
        return (*(outgoing.get(each.name) for each in forward.inputs), *[None] * len(forward.asked))
