"""Runs of every kind that an export must cope with. Each function writes a log to a path."""

import contextlib
import itertools
import json

import numpy as np

from tests.playing import play
from tests.support import (
    alloc,
    arg,
    copy,
    fill,
    increment,
    manual,
    new,
    nothing,
    scope,
    task,
    tensor,
    zeros,
)
from tmr_actors import run
from tmr_orchestrations import Scenario, check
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
from tmr_runtime.base.ids import TaskId
from tmr_runtime.record.token import Hold, Token, Work

CONTROLS = "a\x00\x1b[31m\n\u202eb"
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


def checked(target, **options):
    """As the command does it, with verification and witnesses."""
    return lambda path: check(target, log=path, **options)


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


async def add_one(rt, x):
    await rt.submit_aiv_task(increment, Arg().add_inout(x))


def erratic():
    """A warning makes the check run it again, and it then does something else."""
    turns = itertools.count()

    async def orchestration(rt, x, y):
        await rt.submit_aiv_task(copy, Arg().add_input(x).add_output(y))
        await rt.submit_aiv_task(fill, Arg().add_inout(x).add_scalar(next(turns)))

    return Scenario(orchestration, lambda: (zeros(), zeros()))


async def slow(rt, x):
    """More kernels than there are colours, and 41 s of them."""
    for number in range(12):
        step = kernel(name=f"step_{number}", cost=3_412_345_678 + number)(nothing)
        await rt.submit_aiv_task(step, Arg().add_inout(x))


def _holding(local, until):
    return str(Token("order", (Hold(Work(TaskId(1, local)), "start", Work(TaskId(1, until))),)))


def _runs(kernel, name, *args, **fields):
    return task(name, *args, kernels={"aiv0": kernel}, **fields)


_shared = zeros()
_tight = Config(task_window=8, heap=8192, clusters=1)

RUNS = {
    "signalled": example("circular_wait", "fixed"),
    "circular": example("circular_wait"),
    "chips": example("allreduce", "fixed"),
    "racy chips": checked("allreduce"),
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
    "witnessed": checked("missing_dep"),
    "held": checked("missing_dep", schedule=_holding(1, until=5)),
    "unkept": checked("missing_dep", schedule=_holding(4, until=5)),
    "wrong": checked(Scenario(add_one, lambda: (zeros(),), reference=nothing)),
    "erratic": lambda path: checked(erratic())(path),
    "pooled": checked("paged_attention", dep_pool=4),
    "warned": python(add_one, zeros(dtype=np.float64), config=Config.profile("device")),
    "spilled": program(
        tensor("X"),
        [task(f"t{n}") for n in range(65)],
        task("last", deps=[f"t{n}" for n in range(65)]),
    ),
    "bridged": program(
        task("a"), {"op": "dummy", "name": "d", "args": [], "deps": ["a"]}, task("b", deps=["d"])
    ),
    "long": python(slow, zeros()),
    "controls": program(
        tensor(CONTROLS),
        manual([task(name, arg("inout", CONTROLS), kernels={"aiv0": CONTROLS}) for name in "ab"]),
    ),
    "model": program(  # tiles, a race with a second in its wake, and one that stands alone
        [tensor(name) for name in ("tiles", "X", "Y", "Z")],
        manual(
            [_runs("tile", f"tile{n}", arg("inout", "tiles")) for n in range(14)],
            _runs("make", "m", arg("inout", "X"), arg("inout", "Y")),
            _runs("use", "u", arg("input", "X")),
            _runs("then", "t", arg("input", "Y"), deps=["u"]),
            _runs("one", "o1", arg("inout", "Z")),
            _runs("other", "o2", arg("output_existing", "Z")),
        ),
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
