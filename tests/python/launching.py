"""Calls a kernel's launcher with NumPy arrays for device memory, as the package does with CUDA tensors."""

import numpy as np

from kverify._dtypes import DTYPE_NAMES
from kverify._launcher import Launcher
from kverify._layout import Layout, solve
from stand_ins import STREAM


def launch(kernel, inputs, scalars=(), outputs=None, version=90):
    interface = kernel._proved.interface
    launcher = Launcher(kernel._proved, version)
    solved = solve(interface, [Layout(each.shape, ()) for each in inputs], scalars)
    if outputs is None:
        pairs = zip(interface.outputs, solved.outputs, strict=True)
        outputs = [np.zeros(layout.shape, DTYPE_NAMES[buffer.dtype]) for buffer, layout in pairs]
    constants = launcher.constants(solved)
    workspace = np.zeros(constants[-1] + 256, np.uint8)
    pointers = [each.ctypes.data for each in (*inputs, *outputs)]
    status = launcher.launch(
        launcher.pack(*pointers, -(-workspace.ctypes.data // 256) * 256, STREAM, *scalars, *constants)
    )
    if status:
        launcher.fail(status, solved.values)
    return outputs
