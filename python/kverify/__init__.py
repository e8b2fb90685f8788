"""Proved GPU kernels as Python functions and PyTorch operators. docs/python.md is the reference."""

from kverify._errors import CompileError, ContractError, CudaError, Error, InputError
from kverify._kernel import Kernel
from kverify._loading import Module, load, loads, verify
from kverify._report import Edit, Finding, Fix, Label, NotProved, Place, Report, Result

__all__ = [
    "CompileError",
    "ContractError",
    "CudaError",
    "Edit",
    "Error",
    "Finding",
    "Fix",
    "InputError",
    "Kernel",
    "Label",
    "Module",
    "NotProved",
    "Place",
    "Report",
    "Result",
    "load",
    "loads",
    "verify",
]
