"""Starts the reading process, and makes programs of its answer."""

import functools
import json
import os
import pickle
import sys
import tempfile
from collections.abc import Collection
from typing import Any

import attrs
from msgspec import structs

from tmr_actors.cpp.build.tether import run_tethered
from tmr_actors.cpp.orchestration.description import CONFIG, ENTRY, TIME_LIMIT, CppOrchestration
from tmr_actors.cpp.orchestration.program import CppProgram
from tmr_actors.programs.protocol import Arguments
from tmr_orchestrations.targets.device_python.chip_run import ChipRun, Golden
from tmr_orchestrations.targets.device_python.keeping import Kept
from tmr_orchestrations.targets.options import (
    Loaded,
    Options,
    UsageError,
    with_options,
    with_own_sizes,
)
from tmr_orchestrations.verification import compare_arrays
from tmr_runtime.base.config import RING_SETTINGS, Config
from tmr_runtime.base.wording import at
from tmr_runtime.calls.launch import Launch
from tmr_runtime.memory.externals import arrays_among

_CLUSTERS = {"a2a3": 24, "a5": 36}
_SIMULATOR_CLUSTERS = 8
_LIMITS_TO_READ = 12  # importing torch and making inputs may take this many time limits


def ask(reader: str, target: str, options: Options, *words: str) -> Any:
    """What ``reader(*words)`` returns. It is a function of this folder, such as ``scene.read``."""
    return _ask(reader, target, options.for_cpp.get("time_limit", TIME_LIMIT), *words)


def _ask(reader: str, target: str, limit: float, *words: str) -> Any:
    if kept := Kept([reader, *words]).answer():
        return pickle.loads(kept)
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
    limit = options.for_cpp.get("time_limit", TIME_LIMIT)
    return json.dumps([*fields, limit, options.platform or ""], default=float)


def programs_of(runs: list[ChipRun], target: str, options: Options) -> Loaded:
    for run in runs:
        options.require_platform(target, run.platform)
        run.platform = run.platform or options.platform or ""
    scalars = {name for run in runs for name in run.assumed}  # and sizes
    return [program_of(run, target, options, scalars) for run in runs]


def program_of(
    run: ChipRun, target: str, options: Options, scalars: Collection[str] = ()
) -> tuple[CppProgram, Config]:
    """``scalars`` are the assumed names that are no tensors'."""
    config = _config(run, target, options)
    spelling = "CORE" if run.platform.startswith("a5") and not config.variant.graphs else "BLOCK"

    @functools.cache
    def orchestration(code: ChipRun) -> CppOrchestration:
        cpp = CppOrchestration(
            code.source,
            entry=code.entry or ENTRY,
            config_entry=code.config_entry or CONFIG,
            kernels=code.kernels,
            platform="a5" if run.platform.startswith("a5") else "a2a3",
            lists_every_kernel=code.lists_every_kernel,
            define=[f"TMR_ONLY_{spelling}_NUM"] if run.platform else [],
        )
        cpp = with_options(cpp, options.for_cpp)
        for_tensors = {name: value for name, value in cpp.assume.items() if name not in scalars}
        return attrs.evolve(cpp, assume=for_tensors)

    plan, cpp = run.plan, orchestration(run)
    if plan:
        jobs = [
            job._replace(code=orchestration(job.code)) if isinstance(job.code, ChipRun) else job
            for job in plan.jobs
        ]
        launches = [_with_whole_sizes(launch, config, target) for launch in plan.launches]
        plan = attrs.evolve(plan, jobs=jobs, launches=launches)
    program = CppProgram(cpp, plan or run.directed_arguments(), options.most_compared)
    if run.golden and program.is_observed:
        program.tolerance = run.golden.tolerance
        program.add_verifier(functools.partial(_verify, run.golden, target, cpp.time_limit))
    program.title = f"{target} ({run.title})" if run.title else target
    program.limits, program.device_graph = run.limits, run.device_graph
    program.gaps = [] if cpp.declared else run.gaps
    program.assumptions = [f"{name} = {value}" for name, value in run.assumed.items()]
    return program, config


def _with_whole_sizes(launch: Launch, config: Config, target: str) -> Launch:
    """With a size for each ring where it has any of its own, and only where that is unusual."""
    try:
        own = with_own_sizes(config, launch.sizes)
    except ValueError as error:
        raise UsageError(f"{target}: {error}{at(launch.site)}") from None
    differ = (name for name in RING_SETTINGS if own.sizes(name) != config.sizes(name))
    return structs.replace(launch, sizes={name: getattr(own, name) for name in differ})


def _verify(golden: Golden, target: str, time_limit: float, arguments: Arguments) -> None:
    if golden.failure:
        raise AssertionError(golden.failure)
    compare_arrays(golden.expected, golden.tolerance, not golden.is_rehearsed, arguments)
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
