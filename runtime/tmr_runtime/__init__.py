"""The rules of the ``tensormap_and_ringbuffer`` runtime: synchronous, with no global state.

The names below are the public ones. Every module is private.
"""

from tmr_runtime.advice.advice import Advice
from tmr_runtime.advice.manual_plan import ManualPlan
from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import (
    BuildError,
    CrashError,
    ErrorCode,
    FatalError,
    FormatError,
    Gap,
    IncompleteError,
    KernelError,
)
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.args import Arg
from tmr_runtime.calls.call import ScopeMode
from tmr_runtime.calls.kernels import Block, MixedKernels, kernel
from tmr_runtime.edges.dependencies import Edge
from tmr_runtime.exports.export import Exported, export
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.groups import RootCause
from tmr_runtime.findings.report import FindingWarning
from tmr_runtime.record.stats import RingStats, Stats, TensorMapStats
from tmr_runtime.rings.sizing import Sizes
from tmr_runtime.tensors.tensor import Tensor, TensorCreateInfo

# To describe a machine, and to write an orchestration and its kernels.
__all__ = ["Arg", "Config", "ScopeMode", "TaskId", "Tensor", "TensorCreateInfo"]
__all__ += ["Block", "MixedKernels", "kernel"]
# What a run gives back or raises.
__all__ += ["Edge", "Finding", "RingStats", "RootCause", "Side", "Sizes", "Stats"]
__all__ += ["Advice", "Gap", "ManualPlan", "TensorMapStats"]
__all__ += ["ErrorCode", "FatalError", "FindingWarning", "FormatError", "KernelError"]
__all__ += ["BuildError", "CrashError", "IncompleteError"]
# To convert a log.
__all__ += ["Exported", "export"]
