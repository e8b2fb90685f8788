"""Matches the parameters of a backward kernel with those of its forward, by name."""

import enum
from typing import NamedTuple

from kverify._errors import InputError
from kverify._interface import Buffer, Interface, Value

GRADIENT_PREFIXES = ("d", "grad_")


class Role(enum.Enum):
    SAVED = enum.auto()  # an input or output of the forward
    INCOMING = enum.auto()  # the gradient of an output
    OUTGOING = enum.auto()  # the gradient of an input. If it is `inout`, it starts as zeros


class Wire(NamedTuple):
    role: Role
    forward: str  # the forward's buffer


def _wire(forward: Interface, backward: Interface, buffer: Buffer) -> Wire:
    is_read = buffer.direction == "in"
    choices = {
        prefix + each.name: (Role.INCOMING if is_read else Role.OUTGOING, each)
        for each in (forward.outputs if is_read else forward.inputs)
        for prefix in GRADIENT_PREFIXES
    }
    if is_read:
        choices |= {each.name: (Role.SAVED, each) for each in forward.inputs + forward.outputs}
    about = f"`{buffer.direction} {buffer}` of `{backward.name}`"
    if buffer.name not in choices:
        raise InputError(f"{about} matches nothing in `{forward.name}`; it may be named {', '.join(choices)}")
    role, partner = choices[buffer.name]
    if (buffer.dtype, len(buffer.shape)) != (partner.dtype, len(partner.shape)):
        raise InputError(f"{about} differs in type or rank from `{partner}` of `{forward.name}`")
    return Wire(role, partner.name)


def wire(forward: Interface, backward: Interface) -> dict[str, Wire]:
    """For each buffer of the backward. Its sizes and scalars are those of the forward with the same name."""
    if any(each.direction == "inout" for each in forward.inputs):
        raise InputError(f"`{forward.name}` changes a buffer in place, so it can have no backward")
    values = {each.name for each in forward.arguments if isinstance(each, Value)}
    for value in backward.asked:
        if value.name not in values:
            raise InputError(f"`{backward.name}` needs `{value.name}`, which is no size or scalar of `{forward.name}`")
    wires = {each.name: _wire(forward, backward, each) for each in backward.inputs + backward.outputs}
    gradients = [each.forward for each in wires.values() if each.role is Role.OUTGOING]
    if not gradients or len(set(gradients)) < len(gradients):
        raise InputError(f"`{backward.name}` must write a gradient, and each at most once")
    read = {each.forward for each in wires.values() if each.role is Role.INCOMING}
    if not read:
        raise InputError(f"`{backward.name}` reads the gradient of no output of `{forward.name}`")
    return wires
