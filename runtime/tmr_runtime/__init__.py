"""The rules of the ``tensormap_and_ringbuffer`` runtime: synchronous, with no global state.

The names below are the public ones. Every module is private.
"""

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import ErrorCode, FatalError, FormatError, KernelError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.args import Arg
from tmr_runtime.calls.call import ScopeMode
from tmr_runtime.calls.kernels import Block, MixedKernels, kernel
from tmr_runtime.exports.export import export
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.report import FindingWarning
from tmr_runtime.tensors.tensor import Tensor, TensorCreateInfo

__all__ = [
    "Arg",
    "Block",
    "Config",
    "ErrorCode",
    "FatalError",
    "Finding",
    "FindingWarning",
    "FormatError",
    "KernelError",
    "MixedKernels",
    "ScopeMode",
    "TaskId",
    "Tensor",
    "TensorCreateInfo",
    "export",
    "kernel",
]
