"""Paged attention as a C++ orchestration, with the NumPy kernels bound to its ids."""

from pathlib import Path

from tmr_actors import CppOrchestration
from tmr_orchestrations.examples.paged_attention.kernels import pv, qk, softmax, update
from tmr_orchestrations.examples.paged_attention.problem import scenario_of

paged_attention_cpp = CppOrchestration(
    Path(__file__).with_name("orchestration.cpp"), kernels={0: qk, 1: softmax, 2: pv, 3: update}
)

scenario = scenario_of(paged_attention_cpp)
