"""When nothing can move, the run is a deadlock, wherever the orchestrator is waiting."""

import pytest

from tests.support import Log, here, increment, nothing, zeros
from tmr_actors import emulate
from tmr_actors.messages import Finished
from tmr_actors.post import Post
from tmr_runtime import Arg, Config, FatalError, TensorCreateInfo

each_schedule = pytest.mark.parametrize("schedule", [None, 3, "1:o:r1t0s-h0:wz7h", "live"])


async def stuck(*_, block):
    await block.pop("aiv1")  # from a lane that no task here has


POP = f"tests/actors/{here(-3)}"


async def deadlock_of(orchestration, **options):
    with pytest.raises(FatalError) as raised:
        await emulate(orchestration, zeros(), **options)
    assert raised.value.code == 100
    return raised.value


@each_schedule
@pytest.mark.parametrize("op", ["get", "set"])
async def test_an_accessor_never_touches_stale_data(op, schedule):
    async def orchestration(rt, x):
        await rt.submit_aiv_task(stuck, Arg().add_inout(x))
        await rt.submit_aiv_task(increment, Arg().add_inout(x))
        await (rt.get_tensor_data(x, [0]) if op == "get" else rt.set_tensor_data(x, [0], 1))

    first, second, accessor = (f"tests/actors/{site}" for site in (here(-4), here(-3), here(-2)))
    log = Log()
    error = await deadlock_of(orchestration, schedule=schedule, log=log.logger)
    assert [" ".join(line.split()) for line in error.message.splitlines()] == [
        f"{accessor}: {op}_tensor_data (h0) would wait for ever, as nothing can move",
        f"waits for increment (r0t1), submitted at {second}: it needs its producer, stuck (r0t0)",
        f"waits for stuck (r0t0), submitted at {first}: its block 0, on aiv0, waits at {POP} for a "
        "tile in the pipe from aiv1 to aiv0; the task lacks a lane that must send it",
        "fix submit stuck as a MIX task, with a kernel for each end of the pipe",
    ]
    assert not log.all("host.read") + log.all("host.write")
    assert log.events[-1].items() >= {"event": "fatal", "code": 100}.items()


@each_schedule
@pytest.mark.parametrize("runtime", ["tensormap_and_ringbuffer", "host_build_graph"])
async def test_the_end_of_a_run(schedule, runtime):
    async def orchestration(rt, x):
        await rt.submit_aiv_task(stuck, Arg())

    error = await deadlock_of(orchestration, schedule=schedule, config=Config(runtime=runtime))
    assert error.message.startswith("the end of the run would wait for ever")


@pytest.mark.parametrize("config", [Config(task_window=4), Config(heap=2048)])
async def test_a_full_ring_blames_the_task_that_does_not_finish_and_not_its_size(config):
    async def orchestration(rt, x):
        for body in stuck, *[nothing] * 8:
            async with rt.scope():
                await rt.submit_aiv_task(body, Arg().add_output(TensorCreateInfo([8])))

    error = await deadlock_of(orchestration, config=config)
    assert ("for stuck (r1t0)" in error.message, "raise" in error.message) == (True, False)


async def test_a_task_with_no_core_is_behind_one_that_has_a_core_of_its_kind():
    async def orchestration(rt, x):
        await rt.submit_aiv_task(stuck, Arg())
        await rt.submit_aic_task(stuck, Arg())
        await rt.submit_aic_task(increment, Arg().add_inout(x))
        await rt.get_tensor_data(x, [0])

    error = await deadlock_of(orchestration, config=Config(clusters=1))
    _, waiter, rival, _ = error.message.splitlines()
    assert waiter.endswith("it needs a core that is taken")
    assert "stuck (r0t1)" in rival


async def test_a_worker_that_never_reports(monkeypatch):
    def send(self, to, message, delay=0, send=Post.send):
        if not isinstance(message, Finished):
            send(self, to, message, delay)

    async def orchestration(rt, x):
        await rt.submit_aiv_task(increment, Arg().add_inout(x))
        return await rt.get_tensor_data(x, [0])

    monkeypatch.setattr(Post, "send", send)
    assert (await deadlock_of(orchestration)).message.endswith("on aiv0, never ends")
