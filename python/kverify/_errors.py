"""What the package raises. NotProved is with the report that it carries."""


class Error(Exception):
    """The base of kverify's own exceptions."""


class InputError(Error):
    """A file or option is bad, so there is no verdict."""


class ContractError(Error, ValueError):
    """The arguments break the contract, and nothing ran."""


class CompileError(Error):
    """The emitted code could not be compiled or loaded."""


class CudaError(Error, RuntimeError):
    """CUDA refused a launch."""
