"""What a witness proves, and what it does not."""

import numpy as np
import pytest

from tests.support import copy, fill, zeros
from tmr_orchestrations import Scenario, check
from tmr_runtime import Arg, ScopeMode, TensorCreateInfo, kernel


def add(total, amount):
    total += np.asarray(amount, np.float32)


async def escaping(rt, out, reuses):
    async with rt.scope():
        made = await rt.submit_aiv_task(fill, Arg().add_output(TensorCreateInfo([8])).add_scalar(1))
    async with rt.scope():
        for _ in range(reuses):
            await rt.submit_aiv_task(fill, Arg().add_output(TensorCreateInfo([8])).add_scalar(2))
    await rt.submit_aiv_task(copy, Arg().add_input(made.outputs[0]).add_output(out))


def test_a_witness_picks_a_heap_that_shows_an_escape():
    (finding,) = check(Scenario(escaping, lambda: (zeros(), 1))).findings
    assert (finding.confirmed, finding.witness_heap) == (True, "1024")
    assert "out[0] is 1.0 if memory is never reused, 2.0 under --heap 1024" in finding.seen


def test_an_escape_whose_bytes_nothing_takes_is_not_confirmed_by_atomics():
    atomic_add = kernel(atomic=[0])(add)

    async def orchestration(rt, total):
        async with rt.scope():
            made = await rt.alloc_tensors(TensorCreateInfo([1], initial_value=0.1))
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(atomic_add, Arg().add_inout(total).add_input(made.outputs[0]))
            for _ in range(3):
                await rt.submit_aiv_task(atomic_add, Arg().add_inout(total).add_scalar(0.2))

    (finding,) = check(Scenario(orchestration, lambda: [zeros(1)])).findings
    assert (finding.kind, finding.confirmed) == ("scope_escape", False)


@pytest.mark.parametrize(("atol", "confirmed"), [(1e-6, True), (3, False)])
def test_a_difference_within_tolerance_confirms_no_race(atol, confirmed):
    async def orchestration(rt, total):
        await rt.submit_aiv_task(add, Arg().add_inout(total).add_scalar(0.5))
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(fill, Arg().add_output(total).add_scalar(3))

    scenario = Scenario(orchestration, lambda: [zeros(1)], verify=lambda total: True, atol=atol)
    (finding,) = check(scenario).findings
    assert finding.confirmed is confirmed


def test_a_reader_that_is_submitted_before_its_writer_is_told_to_swap():
    async def orchestration(rt, x, a, b):
        async with rt.scope(ScopeMode.MANUAL):
            await rt.submit_aiv_task(copy, Arg().add_input(x).add_output(a))
            await rt.submit_aiv_task(copy, Arg().add_input(x[:4]).add_output(b))
            await rt.submit_aiv_task(fill, Arg().add_output(x).add_scalar(2))

    def fixes(a_wants):
        def verify(x, a, b):
            return a[0] == a_wants

        result = check(Scenario(orchestration, lambda: (zeros(), zeros(), zeros(4)), verify=verify))
        return [cause.fix for cause in result.root_causes]

    (usual,) = fixes(0)
    assert usual.startswith("add_dep(r1t0, r1t1)")
    swap, other = sorted(fixes(2), reverse=True)
    assert swap.startswith(
        "the two are submitted in the wrong order: swap them, so that fill (r1t2)"
    )
    assert "r1t0" not in other
