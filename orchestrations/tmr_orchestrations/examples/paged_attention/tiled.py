"""Paged attention wholly in C++, with tile kernels as the device would run them."""

from pathlib import Path

from tmr_actors import CppOrchestration
from tmr_orchestrations.examples.paged_attention.problem import scenario_of

_HERE = Path(__file__).parent
_KERNELS = [_HERE / f"tiles/{name}.cpp" for name in ("qk", "softmax", "pv", "update")]

scenario = scenario_of(CppOrchestration(_HERE / "orchestration.cpp", kernels=_KERNELS))
