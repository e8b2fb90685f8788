"""Everything that defines a callable kernel, as plain data."""

from dataclasses import dataclass
from functools import cached_property

from kverify import _cache
from kverify._interface import Interface


@dataclass(frozen=True)
class Proved:
    certificate: bytes
    interface: Interface
    checks_contents: bool
    backward: "Proved | None" = None

    @cached_property
    def operator_name(self) -> str:
        """The same in every process, and another for any other behaviour: torch.compile caches graphs by it."""
        backward = self.backward.operator_name if self.backward else None
        return f"{self.interface.symbol}_{_cache.key(self.interface.digest, self.checks_contents, backward)[:12]}"


# By operator name, because a string is all that torch.compile can pass out of the code that it traces.
KNOWN: dict[str, Proved] = {}


def remember(proved: Proved) -> Proved:
    if proved.backward:
        remember(proved.backward)
    return KNOWN.setdefault(proved.operator_name, proved)
