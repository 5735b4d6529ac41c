"""Scripts that drive a ``Worker``, and judge its results themselves."""

import pytest

from tests.cpp.support import SAMPLES, cases_of
from tmr_orchestrations import check, find_targets

SCRIPT = """
import sys
import numpy as np
from simpler.task_interface import *
from simpler.worker import Worker
from simpler_setup.kernel_compiler import KernelCompiler

flaw, wanted = map(int, sys.argv[1:] or [0, 1])
compiler, IN, OUT, INOUT = KernelCompiler(), ArgDirection.IN, ArgDirection.OUT, ArgDirection.INOUT
kernel = CoreCallable.build(signature=[], binary=compiler.compile_incore(KERNEL, core_type="aiv"))
program = ChipCallable.build(
    signature=[IN, OUT, INOUT, INOUT],
    func_name="aicpu_orchestration_entry",
    binary=compiler.compile_orchestration(runtime_name="any", source_path=SOURCE),
    children=[(0, kernel)],
)
worker = Worker(level=3, device_ids=[4, 5], runtime="tensormap_and_ringbuffer")
x, y, total = np.repeat(np.int32([[1], [2]]), 16, 1), np.zeros((2, 32), np.int32), np.zeros(1)


def add_up(args):
    total[0] = y[:, 0].sum()


def host(orch, *_):
    buffers = [CommBufferSpec(name=name, dtype="int32", count=16, nbytes=64) for name in "ab"]
    with orch.allocate_domain(name="d", workers=[0, 1], window_size=SIZE, buffers=buffers) as d:
        for rank in 0, 1:
            args = TaskArgs()
            args.add_tensor(x[rank], TensorArgType.INPUT)
            args.add_tensor(y[rank], TensorArgType.OUTPUT_EXISTING)
            for name in "ab":
                window = d[rank].buffers[name].tensor(SHAPE, DataType.INT32)
                args.add_tensor(window, TensorArgType.INOUT)
            for scalar in PUT, d[rank].device_ctx, rank, flaw:
                args.add_scalar(scalar)
            orch.submit_next_level(worker.register(program), args, None, worker=rank)
    args = TaskArgs()
    args.add_tensor(y, TensorArgType.INPUT)
    args.add_tensor(total, TensorArgType.OUTPUT_EXISTING)
    orch.submit_sub(worker.register(add_up), args)


if __name__ == "__main__":
    worker.run(host)
    assert (y[1, 0], total[0]) == (wanted, 3), "not what was sent"
"""


def script(folder, size=128, shape="(16,)"):
    kernel, source = SAMPLES / "rank_kernel.cpp", SAMPLES / "ranks.cpp"
    names = f"KERNEL, SOURCE, PUT = {str(kernel)!r}, {str(source)!r}, {cases_of(kernel)['put']}"
    (folder / "main.py").write_text(
        names + SCRIPT.replace("SIZE", str(size)).replace("SHAPE", shape)
    )
    return folder / "main.py"


def test_a_script_gets_real_results_and_may_ignore_an_outputs_padding(tmp_path):
    result = check(path := script(tmp_path))
    assert (result.status, result.verified, result.tasks) == ("passed", True, 2)
    assert {(f.kind, f.severity) for f in result.findings} == {("unwritten_output", "warning")}
    assert find_targets(tmp_path) == [str(path)]


def test_its_own_verdict_counts_and_a_case_is_its_arguments(tmp_path):
    assert "not what was sent" in str(check(script(tmp_path), case="0 2").mismatch)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"size": 100}, "the window has 100 bytes, and its buffers need 128"),
        ({"shape": "(17,)"}, "needs 68 bytes, and that buffer has only 64"),
        ({"shape": "(16 - rank,)"}, "the ranks disagree about a"),
    ],
)
def test_a_bad_window_is_refused_with_its_line(tmr, tmp_path, changes, problem):
    ran = tmr("check", script(tmp_path, **changes))
    assert (ran.status, problem in ran.err, "main.py:" in ran.err) == (2, True, True)
