"""Reads a script that drives a ``Worker``, by running it as a program against stand-ins.

Each of its runs is rehearsed, so the script gets real results. Its own verdict on those is its exit
status, and they are the golden for every later run.
"""

import argparse
import contextlib
import io
import runpy
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

import attrs
import numpy as np
from msgspec import structs

from tmr_actors.programs.protocol import Tolerance
from tmr_orchestrations.targets.data import as_array
from tmr_orchestrations.targets.device_python import rehearsal, stand_ins
from tmr_orchestrations.targets.device_python.chip_run import (
    ChipRun,
    Given,
    Golden,
    NotEmulated,
    Unusable,
    chip_run,
)
from tmr_orchestrations.targets.device_python.host import HostStandIn
from tmr_orchestrations.targets.device_python.host_tensors import assign
from tmr_orchestrations.targets.device_python.inputs import Inputs, import_torch_and_seed
from tmr_orchestrations.targets.device_python.stand_ins import ChipCallable, Typed, dtype_from
from tmr_runtime.base.errors import Gap
from tmr_runtime.findings.finding import explain
from tmr_runtime.host.plan import HostPlan
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.regions.region import whole
from tmr_runtime.tensors.dtypes import Array
from tmr_runtime.tensors.tensor import Buffer, Tensor

_ROUNDING = Tolerance(1e-3, 1e-4)  # by which another order of atomic sums may change a result
_LINES_QUOTED = 3
_NOT_FOLLOWED = Gap(
    cause="stopped",
    what="what the script does after its last run here",
    why="that run gave it no results to go on with",
    fix="mend what the check reports, or raise --compare-up-to",
)


class _NoResults(BaseException):
    """The script cannot go on, and must not take that for an error of its own."""


class _HostBuffer:
    """What ``create_buffer`` gives."""

    def __init__(self, nbytes: int) -> None:
        self.live, self.nbytes = np.zeros(nbytes, np.uint8), nbytes
        self.shm = SimpleNamespace(buf=self.live.data)

    def tensor(self, shapes: Sequence[int], dtype: Any) -> Typed:
        return Typed(self.live, tuple(shapes), dtype_from(dtype))


class _Script:
    """Has all that the script's workers have done."""

    def __init__(self, given: Given) -> None:
        self.given, self.settings = given, dict[str, Any]()
        self.host: HostStandIn | None = None
        self.latest: dict[Buffer, TensorSpec] = {}  # what each buffer holds after the last run
        self.results: dict[str, Array] = {}
        self._codes: dict[ChipCallable, ChipRun] = {}

    def new_worker(
        self, level: int, device_ids: Sequence[int] = (), platform: str = "a2a3", **more: Any
    ) -> "_Worker":
        if level != 3 or self.host:
            raise NotEmulated("only a script with one Worker, of level 3, can be followed")
        self.settings = {"platform": platform, "runtime": more.get("runtime")}
        (inputs := Inputs()).is_whole = True
        self.host = HostStandIn({}, inputs, self._code_of, len(device_ids))
        return _Worker(self, self.host)

    def run(self, host: HostStandIn, function: Callable[[], object]) -> None:
        plan, first = host.planner.plan, len(host.planner.plan.launches)
        self._upload_changes(host)
        host.follow(function)
        if plan.launches[first:]:
            self._rehearse(host, first)
        host.planner.end_run()

    def _code_of(self, handle: ChipCallable) -> ChipRun:
        if handle not in self._codes:
            tables = Path(), handle.orchestration, handle.incores
            self._codes[handle] = chip_run("", *tables, arguments={}, **self.settings)
            self._codes[handle].allow_padding()
        return self._codes[handle]

    def _upload_changes(self, host: HostStandIn) -> None:
        """Those that the script has made to its tensors since the last run."""
        for buffer, live in host.tensors.in_use.items():
            old = self.latest.get(buffer) or host.planner.plan.memory[buffer]
            assert isinstance(old, TensorSpec)
            if old.values is not None and old.values.tobytes() != as_array(live).tobytes():
                self.latest[buffer] = host.tensors.spec_of(live, buffer.name)
                host.planner.upload(Tensor(buffer, whole(buffer.shape)), self.latest[buffer])
                self.results.pop(buffer.key, None)

    def _rehearse(self, host: HostStandIn, first: int) -> None:
        """The launches from ``first`` on, from what the earlier ones have left."""
        plan = host.planner.plan
        launches = [
            structs.replace(
                launch,
                number=launch.number - first,
                after=tuple(number - first for number in launch.after),
                group=None if launch.group is None else launch.group - first,
            )
            for launch in plan.launches[first:]
        ]
        part: HostPlan = attrs.evolve(plan, launches=launches, jobs=plan.jobs[first:])
        part.memory = plan.memory | self.latest
        part.returned = [buffer for buffer in plan.addresses if not buffer.window]
        result = rehearsal.rehearse(attrs.evolve(host.as_one(""), plan=part), self.given)
        if not result and self.given.most_compared:
            raise _NoResults
        self.latest |= result.leftovers if result else {}
        for buffer, live in host.tensors.in_use.items():
            if result and (values := result.arrays.get(buffer.key)) is not None:
                assign(live, values)
                self.results[buffer.key] = values
                self.latest[buffer] = TensorSpec(buffer.shape, buffer.dtype, values)


class _Worker(contextlib.nullcontext[Any]):
    def __init__(self, script: _Script, host: HostStandIn) -> None:
        super().__init__(self)
        self._script, self._host = script, host
        self.alloc_child_tensor, self.create_buffer = host.alloc_child_tensor, _HostBuffer

    def __getattr__(self, name: str) -> NoReturn:
        raise NotEmulated(f"it uses Worker.{name}, which cannot be followed")

    def init(self, *_: object, **__: object) -> None:
        """There is nothing to set up, or to close."""

    close = unregister = init

    def register(self, code: Any) -> Any:
        return code

    def make_tensor_arg(self, tensor: Any, shapes: Any = None, dtype: Any = None) -> Any:
        return tensor if shapes is None else Typed(tensor, tuple(shapes), dtype_from(dtype))

    def run(self, function: Callable[..., object], args: Any = None, config: Any = None) -> None:
        config = config or stand_ins.CallConfig()
        self._script.run(self._host, lambda: function(self._host, args, config))

    def submit(self, *given: Any, **more: Any) -> SimpleNamespace:
        """Runs come one after another anyway."""
        self.run(*given, **more)
        return SimpleNamespace(wait=self.init, result=self.init, done=True)


def read(file: str, words: str, supplied: str) -> list[ChipRun]:
    """``words`` are the script's own arguments."""
    path, script = Path(file).resolve(), _Script(Given.read(supplied))
    sys.path[:0] = [str(path.parent)]
    stand_ins.install(Worker=script.new_worker)
    import_torch_and_seed(path)
    failure, gaps = None, []
    try:
        failure = _verdict(path, shlex.split(words), script)
    except _NoResults:
        gaps = [_NOT_FOLLOWED]
    if not script.host:
        raise Unusable(f"it makes no Worker{f': {failure}' if failure else ''}")
    run = script.host.as_one(words)
    in_function, limits = rehearsal.settle_functions(script.host.planner.plan)
    run.gaps, run.limits = run.gaps + gaps, run.limits + limits
    if not script.given.most_compared:
        run.limits.append("what the script would do with the results of its runs")
    elif not gaps:
        run.golden = Golden(
            script.results, _ROUNDING, (), in_function or failure, is_rehearsed=True
        )
    return [run]


def _verdict(path: Path, words: list[str], script: _Script) -> str | None:
    """Run it, and say how it failed if it did."""
    _default_to(script.given.platform)
    sys.argv, printed = [str(path), *words], io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):  # it speaks of a device's run
            runpy.run_path(str(path), run_name="__main__")
    except SystemExit as end:
        last = "".join(f"\n  {line}" for line in printed.getvalue().splitlines()[-_LINES_QUOTED:])
        return f"{path.name} exits with {end.code!r}{last}" if end.code else None
    except Exception as error:
        has_run = script.host and script.host.planner.run
        if isinstance(error, NotEmulated | TimeoutError) or not has_run:
            raise
        return f"{path.name} fails: {explain(error)}"
    return None


def _default_to(platform: str) -> None:
    """simpler's scripts often demand a platform, which a check has no need to be told."""
    add_argument = argparse.ArgumentParser.add_argument

    def with_default(parser: argparse.ArgumentParser, *names: str, **options: Any) -> Any:
        if "--platform" in names and (options.pop("required", False) or platform):
            choices = options.get("choices") or [platform or "a2a3"]
            options["default"] = min(
                choices, key=lambda n: (not n.startswith(platform), "sim" in n)
            )
        return add_argument(parser, *names, **options)

    setattr(argparse.ArgumentParser, "add_argument", with_default)  # noqa: B010
