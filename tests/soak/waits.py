"""Random kernels that count and wait, against brute force, on many cores and on too few.

Counters only rise. So a program that has cores enough hangs under every schedule or under none,
and one without races has one result.
"""

import functools
import random
from pathlib import Path

import numpy as np

from tests.signals import CELLS, DATA, assert_none_is_missed, changed, is_blocked, racing_pairs
from tmr_actors import CppOrchestration, run
from tmr_runtime import Arg, Config, ErrorCode, FatalError, ScopeMode

HERE = Path(__file__).parent
TASKS, BLOCKS, STEPS = 3, 2, 16
LINE = 16  # each number that is stored has a cache line to itself
CODES = ["end", "read", "write", "add", ">="]  # as in scripted_kernel.cpp


def drawn(pick):
    """Most operations are dealt out in an order in which each wait passes."""
    tasks = [
        ([], [[] for _ in range(pick.randint(1, BLOCKS))]) for _ in range(pick.randint(2, TASKS))
    ]
    units, values = [unit for _, own in tasks for unit in own], [0] * CELLS
    for name in pick.choices(CODES[1:], [1, 1, 3, 4], k=pick.randint(6, STEPS - 1)):
        is_touch = name in ("read", "write")
        rest = [pick.choice(DATA)] if is_touch else [pick.randrange(CELLS), pick.choice([1, 1, 2])]
        if not is_blocked(operation := (name, *rest), values) or pick.random() < 0.03:
            values = changed(operation, values)
            pick.choice(units).append(operation)
    if pick.random() < 0.25:
        tasks[-1][0].append(0)
    return tasks


def arguments(tasks):
    """The data, the cells, what each block has read, the blocks' scripts, and the launches."""
    scripts, launches = np.zeros((TASKS, BLOCKS, STEPS, 3), np.int32), []
    for number, (deps, blocks) in enumerate(tasks):
        launches += [len(blocks), len(deps)]
        for block, operations in enumerate(blocks):
            for step, (name, target, *amount) in enumerate(operations):
                place = DATA.index(target) if target in DATA else target
                scripts[number, block, step] = CODES.index(name), place, sum(amount)
    results = [
        np.zeros(shape, np.int32) for shape in ((len(DATA), LINE), CELLS, (TASKS, BLOCKS, LINE))
    ]
    return *results, scripts, *launches


def perform(data, seen, unit, step, code, place):
    if CODES[code] == "read":
        seen[unit][0] = (31 * seen[unit][0] + data[place, 0] + 1) % 9973
    elif CODES[code] == "write":
        data[place, 0] = 1 + step + STEPS * (unit[1] + BLOCKS * unit[0])


def in_turns(tasks):
    """The results with no runtime at all, or ``None`` if some block waits for ever."""
    data, cells, seen, scripts, *_ = arguments(tasks)
    left = {
        (n, b): list(own) for n, (_, blocks) in enumerate(tasks) for b, own in enumerate(blocks)
    }

    def can_step(unit):
        waits_for_task = any(left[other] for other in left if other[0] in tasks[unit[0]][0])
        return left[unit] and not waits_for_task and not is_blocked(left[unit][0], cells)

    while unit := next(filter(can_step, left), None):
        step = len(tasks[unit[0]][1][unit[1]]) - len(left[unit])
        perform(data, seen, unit, step, *scripts[unit][step, :2])
        cells[:] = changed(left[unit].pop(0), cells)
    return None if any(left.values()) else [data.tolist(), cells.tolist(), seen.tolist()]


async def scripted_kernel(data, cells, seen, scripts, number, *, block):
    unit = number, block.index
    for step, (code, place, amount) in enumerate(scripts[unit].tolist()):
        if CODES[code] == "add":
            block.notify(cells, place, amount)
        elif CODES[code] == ">=":
            await block.wait(cells, place, amount)
        else:
            perform(data, seen, unit, step, code, place)


async def scripted(rt, data, cells, seen, scripts, *launches):
    ids = []
    async with rt.scope(ScopeMode.MANUAL):
        for number, (blocks, deps) in enumerate(zip(launches[::2], launches[1::2], strict=True)):
            args = Arg(block_num=blocks).set_require_sync_start(True).add_dep(*ids[:deps])
            args.add_inout(data, cells, seen).add_input(scripts).add_scalar(number)
            ids.append((await rt.submit_aiv_task(scripted_kernel, args)).task_id)


def runs_of(orchestration, tasks, seed):
    """Yield each run that completes. The others must be deadlocks that have a reason."""
    expected, race_free = in_turns(tasks), not racing_pairs(tasks)
    for clusters, schedule in (24, None), (24, seed), (24, "live"), (1, None), (2, seed + 1):
        given, config = arguments(tasks), Config.profile("device", clusters=clusters)
        try:
            result = run(orchestration, *given, config=config, schedule=schedule)
        except FatalError as error:
            assert error.code == ErrorCode.SCHEDULER_TIMEOUT, error
            assert expected is None or clusters < TASKS, error
            continue
        assert expected is not None, f"it should have hung under {schedule}"
        assert [array.tolist() for array in given[:3]] == expected or not race_free, schedule
        yield result


def waits_in_python(seed):
    """Returns how many runs completed, and whether the program was free of races."""
    tasks = drawn(random.Random(seed))
    return len(list(runs_of(scripted, tasks, seed))), not racing_pairs(tasks)


@functools.cache
def scripted_in_cpp():
    return CppOrchestration(HERE / "scripted.cpp", kernels=[HERE / "scripted_kernel.cpp"])


def waits_in_cpp(seed):
    """Likewise. These kernels' reads are seen too, so the findings must be brute force's."""
    tasks = drawn(random.Random(seed))
    racing, runs = racing_pairs(tasks), list(runs_of(scripted_in_cpp(), tasks, seed))
    for result in runs:
        found = set()
        for finding in result.findings:
            pairs = {
                tuple(n.replace("r1t", "T") for n in p) for p in result.report.pairs_in(finding)
            }
            assert pairs & racing or "cannot be told" in finding.why, finding
            found |= pairs
        assert_none_is_missed(racing, found)
    return len(runs), not racing
