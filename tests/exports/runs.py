"""Runs of every kind that an export must cope with. Each function writes a log to a path."""

import contextlib
import json

import numpy as np

from tests.playing import play
from tests.support import alloc, arg, copy, increment, new, nothing, scope, task, tensor, zeros
from tmr_actors import run
from tmr_orchestrations.scenario import args_of, cases_of, config_of
from tmr_orchestrations.targets.scenarios import find_scenario
from tmr_runtime import (
    Arg,
    Config,
    FatalError,
    KernelError,
    MixedKernels,
    ScopeMode,
    TensorCreateInfo,
    kernel,
)

HOSTILE = "</script><img src=x onerror=alert(1)><!--[bold]$data"


def example(name, case=None, **options):
    def write(path):
        scenario = find_scenario(name)
        chosen = case or next(iter(cases_of(scenario)))
        settings = {"config": config_of(scenario, chosen)} | options
        python(scenario.orchestration, *args_of(scenario, chosen), **settings)(path)

    return write


def python(orchestration, *args, **options):
    def write(path):
        with contextlib.suppress(FatalError, KernelError):
            run(orchestration, *args, log=path, **options)

    return write


def program(*rows, **options):
    class ToFile(str):
        logger = property(str)

    return lambda path: play(*rows, log=ToFile(path), **options)


async def empty(rt):
    pass


async def instant(rt, x):
    """Kernels that take no time, between allocs and dummies that take none either."""
    free = kernel(name="free", cost=0)(lambda *args: None)
    await rt.submit_aiv_task(kernel(name="slow", cost=50_000)(lambda x: None), Arg().add_inout(x))
    await rt.alloc_tensors(TensorCreateInfo((4,)))
    for _ in range(4):
        await rt.submit_dummy_task(Arg().add_inout(x))
        await rt.submit_dummy_task(Arg().add_inout(x))
        await rt.submit_aiv_task(free, Arg().add_inout(x))
    await rt.get_tensor_data(x, (0,))
    await rt.set_tensor_data(x, (0,), 1)


async def predicated(rt, flag, x):
    """Only the task that passes its predicate races."""
    async with rt.scope(ScopeMode.MANUAL):
        await rt.submit_aiv_task(increment, Arg().add_inout(x))
        for wanted in 1, 0:
            await rt.submit_aiv_task(
                increment, Arg().add_inout(x).set_predicate(flag, (0,), "==", wanted)
            )


async def mixed(rt, x):
    lanes = MixedKernels(aic=nothing, aiv1=kernel(name="side", cost=3000)(lambda x: None))
    await rt.submit_task(lanes, Arg(block_num=5).add_inout(x))
    await rt.submit_aiv_task(nothing, Arg(block_num=4, sync_start=True).add_inout(x).add_no_dep(x))


async def crowded(rt, x):
    for _ in range(3):
        await rt.submit_aic_task(kernel(name="long", cost=9000)(lambda x: None), Arg().add_input(x))


async def failing(rt, x):
    await rt.submit_aiv_task(kernel(name="boom")(lambda x: 1 / 0), Arg().add_inout(x))
    await rt.submit_aiv_task(increment, Arg().add_inout(x))


async def hostile(rt, x):
    """Names that look like markup, numbers that JSON lacks, and user events that mimic ours."""
    named = kernel(name=HOSTILE)(lambda *args: None)
    for event in "task.start", "run.end", "fatal", "finding", "task.submit", "mine":
        rt.log.info(event, task="r9t9", stats=np.nan)
    async with rt.scope(ScopeMode.MANUAL):
        info = TensorCreateInfo((2,), name=HOSTILE, initial_value=np.inf)
        await rt.submit_aiv_task(named, Arg().add_inout(x).add_output(info).add_scalar(np.nan))
        rt.log.info("task.complete", task="r1t0")
        await rt.submit_aiv_task(named, Arg().add_inout(x).add_scalar(-np.inf, 1j, 1 << 63))
    await rt.set_tensor_data(x, (0,), np.nan)


async def aliased(rt, whole, part):
    await rt.submit_aiv_task(copy, Arg().add_input(whole[:4]).add_output(part))
    await rt.submit_aiv_task(increment, Arg().add_inout(whole))


_shared = zeros()
_tight = Config(task_window=8, heap=8192, clusters=1)

RUNS = {
    "signalled": example("circular_wait", "fixed"),
    "circular": example("circular_wait"),
    "clean": example("paged_attention"),
    "unchecked": example("missing_dep", check=False),
    "racy": example("missing_dep"),
    "stale": example("stale_read"),
    "escape": example("scope_escape"),
    "deadlock": example("ring_deadlock"),
    "stalled": example("paged_attention", "ragged", config=_tight),
    "seeded": example("paged_attention", "ragged", config=_tight, schedule=3),
    "live": example("paged_attention", schedule="live"),
    "host": example("vector_example", config=Config(runtime="host_build_graph")),
    "accessors": example("scalar_data"),
    "spmd": example("spmd"),
    "empty": python(empty),
    "instant": python(instant, zeros()),
    "predicated": python(predicated, zeros(1, dtype=np.int32), zeros()),
    "mixed": python(mixed, zeros(), config=Config(clusters=2)),
    "crowded": python(crowded, zeros(), config=Config(clusters=1)),
    "failing": python(failing, zeros()),
    "hostile": python(hostile, zeros()),
    "aliased": python(aliased, _shared, _shared[4:]),
    "retired": program(  # a's scope closes, and it retires, while b is on its way to the scheduler
        tensor("X"),
        scope(task("a", arg("inout", "X")), [alloc(f"x{n}", new(f"s{n}")) for n in range(4)]),
        task("b", arg("inout", "X")),
    ),
    "named": program(
        tensor("X"),
        scope(
            task("r0t7", arg("output_existing", "X"), new("s")),
            task("second", arg("output_existing", "X"), arg("input", "s"), deps=["r0t7"]),
            task("third", arg("output_existing", "X")),
        ),
    ),
}


def load(path):
    """Strictly: Python's parser would take NaN."""
    return json.loads(path.read_text(encoding="utf-8"), parse_constant=_refuse)


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def own_events(path, name):
    events = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [event for event in events if event["event"] == name and not event.get("user")]
