"""Starts the reading process, and makes programs of its answer."""

import functools
import json
import os
import pickle
import sys
import tempfile
from typing import Any

import attrs

from tmr_actors.cpp.build.tether import run_tethered
from tmr_actors.cpp.orchestration.description import CONFIG, ENTRY, TIME_LIMIT, CppOrchestration
from tmr_actors.cpp.orchestration.program import CppProgram
from tmr_actors.programs.protocol import Arguments
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Golden
from tmr_orchestrations.targets.options import (
    Loaded,
    Options,
    UsageError,
    with_options,
    with_own_sizes,
)
from tmr_orchestrations.verification import compare_arrays
from tmr_runtime.base.config import Config
from tmr_runtime.memory.externals import arrays_among

_CLUSTERS = {"a2a3": 24, "a5": 36}
_SIMULATOR_CLUSTERS = 8
_LIMITS_TO_READ = 12  # importing torch and making inputs may take this many time limits


def ask(reader: str, target: str, options: Options, *words: str) -> Any:
    """What ``reader(*words)`` returns. It is a function of this folder, such as ``scene.read``."""
    return _ask(reader, target, options.for_cpp.get("time_limit", TIME_LIMIT), *words)


def _ask(reader: str, target: str, limit: float, *words: str) -> Any:
    seconds = str(min(_LIMITS_TO_READ * limit, 1e6) if limit > 0 else 0)
    module = __name__.rpartition(".")[0]
    answer = run_tethered([sys.executable, "-P", "-m", module, reader, seconds, *words])
    if not answer.stdout:
        raise UsageError(f"{target} ended Python while it was read (status {answer.returncode})")
    if isinstance(value := pickle.loads(answer.stdout), str):
        raise UsageError(f"{target}: {value}")
    return value


def _most_read(options: Options) -> int:
    """Without kernels, nothing would come of the values."""
    return 0 if options.declared else options.most_compared


def given(options: Options) -> str:
    """What the user has supplied, as ``Given.read`` takes it."""
    data = options.data and os.fspath(options.data)
    fields = options.for_cpp.get("assume", {}), data, options.is_one_of_many, _most_read(options)
    return json.dumps(fields, default=float)


def programs_of(runs: list[ChipRun], target: str, options: Options) -> Loaded:
    loaded: Loaded = []
    scalars = {name for run in runs for name in run.assumed}  # and sizes
    for run in runs:
        is_a5 = run.platform.startswith("a5")
        config = _config(run, target, options)
        spelling = "CORE" if is_a5 and not config.variant.graphs else "BLOCK"
        cpp = CppOrchestration(
            run.source,
            entry=run.entry or ENTRY,
            config_entry=run.config_entry or CONFIG,
            kernels=run.kernels,
            platform="a5" if is_a5 else "a2a3",
            lists_every_kernel=run.lists_every_kernel,
            define=[f"TMR_ONLY_{spelling}_NUM"] if run.platform else [],
        )
        cpp = with_options(cpp, options.for_cpp)
        for_tensors = {name: value for name, value in cpp.assume.items() if name not in scalars}
        cpp = attrs.evolve(cpp, assume=for_tensors)
        program = CppProgram(cpp, run.directed_arguments(), options.most_compared)
        if run.golden and program.is_observed:
            program.tolerance = run.golden.tolerance
            program.add_verifier(functools.partial(_verify, run.golden, target, cpp.time_limit))
        program.title = f"{target} ({run.title})" if run.title else target
        program.limits, program.device_graph = run.limits, run.device_graph
        program.gaps = [] if cpp.declared else run.gaps
        program.assumptions = [f"{name} = {value}" for name, value in run.assumed.items()]
        loaded.append((program, config))
    return loaded


def _verify(golden: Golden, target: str, time_limit: float, arguments: Arguments) -> None:
    compare_arrays(golden.expected, golden.tolerance, True, arguments)
    if not golden.own_comparison:
        return
    with tempfile.NamedTemporaryFile(prefix="tmr-results-") as file:
        pickle.dump(arrays_among(arguments), file)
        file.flush()
        if error := _ask("scene.compare", target, time_limit, file.name, *golden.own_comparison):
            raise error


def _config(run: ChipRun, target: str, options: Options) -> Config:
    usual = Config.profile("device")
    fields: dict[str, Any] = {"runtime": run.runtime or usual.runtime}
    if run.platform:
        fields["clusters"] = _CLUSTERS.get(run.platform, _SIMULATOR_CLUSTERS)
    try:
        config = attrs.evolve(usual, **fields)
        functools.reduce(with_own_sizes, run.ring_sizes, config)  # to blame a bad one on the scene
    except ValueError as error:
        raise UsageError(f"{target}: {error}") from None
    return options.configure(config, run.ring_sizes)
