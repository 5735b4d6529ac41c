"""The check of a core's pipes agrees with a model that tries every interleaving."""

import collections
import itertools
import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cpp.support import SAMPLES
from tests.support import Log
from tmr_actors import CppOrchestration, run

_, LOAD, STORE, COPY, GET, SET, WAIT, DRAIN = range(8)
S, V, MTE2, MTE3 = PIPES = 0, 1, 4, 5
NAMES = {S: "S", V: "V", MTE2: "MTE2", MTE3: "MTE3"}
KERNELS, LONGEST = 150, 20


def pipe_of(step):
    code, a, b, _ = step
    return {LOAD: MTE2, STORE: MTE3, COPY: V, SET: a, WAIT: b}.get(code, S)


def touches(step):
    """What it reads, and what it writes. Rows of global memory are numbered from 3."""
    code, a, b, _ = step
    ways = {LOAD: ({b + 3}, {a}), STORE: ({a}, {b + 3}), COPY: ({b}, {a}), GET: ({a}, set())}
    return ways.get(code, (set(), set()))


def random_kernel(chance):
    """Flags mostly come in pairs, or nearly every kernel would hang."""
    steps = []
    for _ in range(chance.randint(2, 5)):
        step = chance.choice([LOAD, STORE, COPY, GET]), chance.randrange(3), chance.randrange(2), 0
        for _ in range(chance.randrange(2) + bool(steps)):
            source = pipe_of(chance.choice(steps or [step]))
            flag = source, chance.choice([pipe_of(step)] * 3 + [*PIPES]), chance.randrange(2)
            for code in SET, WAIT:
                place = len(steps) if chance.random() < 0.85 else chance.randint(0, len(steps))
                steps[place:place] = [(code, *flag)] * (chance.random() < 0.98)
        steps += [(DRAIN, 0, 0, 0)] * (chance.random() < 0.05) + [step]
    return steps[: LONGEST - 1]


def outcome_of(kernel):
    """Whether it can hang, and the pairs of pipes that can be about to touch one place at once."""
    steps = [*kernel, (DRAIN, 0, 0, 0)]
    hangs, races, seen, unvisited = False, set(), set(), [frozenset()]
    while unvisited:
        done = unvisited.pop()
        heads, left = {}, [n for n in range(len(steps)) if n not in done]
        for number in left:  # S queues all the steps up to its own next one
            heads.setdefault(pipe_of(steps[number]), number)
            if S in heads:
                break
        counts = collections.Counter(steps[number] for number in done)
        ready = [
            n
            for n in heads.values()
            if steps[n][0] != WAIT or counts[(SET, *steps[n][1:])] > counts[steps[n]]
            if steps[n][0] != DRAIN or n == left[0]
        ]
        hangs |= bool(left) and not ready
        for one, other in itertools.permutations((steps[n] for n in ready), 2):
            if touches(one)[1] & set.union(*touches(other)):
                races.add(frozenset(NAMES[pipe_of(step)] for step in (one, other)))
        unvisited += (new := {done | {number} for number in ready} - seen)
        seen |= new
    return hangs, races


def has_spare_set(kernel):
    balance = collections.Counter()
    for code, *flag in kernel:
        balance[*flag] += (code == SET) - (code == WAIT)
        if balance[*flag] > 1:
            return True
    return 1 in balance.values()


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers())
def test_it_finds_a_fault_just_where_some_interleaving_has_one(seed):
    chance = random.Random(seed)
    kernels = [random_kernel(chance) for _ in range(KERNELS)]
    scripts, log = np.zeros((KERNELS, 4 * LONGEST), np.int32), Log()
    for script, kernel in zip(scripts, kernels, strict=True):
        script[: 4 * len(kernel)] = np.ravel(kernel)
    cpp = CppOrchestration(SAMPLES / "each_case.cpp", kernels=[SAMPLES / "scripted_pipes.cpp"])
    run(cpp, scripts, np.zeros(16, np.int32), log=log.logger, check=False)
    outcomes = collections.Counter()
    for kernel, event in zip(kernels, log.all("task.observe"), strict=True):
        faults = event["seen"].get("faults", ())
        causes = {fault["cause"] for fault in faults}
        found = {
            frozenset(fault[side]["step"]["pipe"] for side in ("first", "second"))
            for fault in faults
            if fault["cause"] == "pipes_unordered"
        }
        hangs, races = outcome_of(kernel)
        if "set_twice" in causes or not hangs:
            assert bool(causes & {"set_twice", "left_set"}) == has_spare_set(kernel), kernel
        if "set_twice" not in causes:  # the model's flags count, where real ones lose a set
            assert ("never_set" in causes) == hangs, kernel
            assert hangs or (found <= races and bool(found) == bool(races)), kernel
            outcomes["hangs" if hangs else "races" if races else "clean"] += 1
    assert min(outcomes[each] for each in ("hangs", "races", "clean")) >= 5
