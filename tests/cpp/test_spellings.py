"""The names that PyPTO and simpler have had, month by month, mean what they did."""

import pytest

from tests.cpp.launching import target, task, touched
from tests.cpp.support import SAMPLES, manifest
from tests.support import Log
from tmr_orchestrations import check

pytestmark = pytest.mark.usefixtures("each_compiler")

MATRIX = """using namespace pto;
extern "C" void kernel_entry(int64_t *words) {
    set_atomic_none(), set_mask_count(), set_st_atomic_cfg(ATOMIC_S32, ATOMIC_SUM);
    using Sizes = TileShape2D<int32_t, 2, DYNAMIC>;
    using Steps = BaseShape2D<int32_t, 2, DYNAMIC>;
    Tile<TileType::Vec, int32_t, 2, 8, BLayout::RowMajor, 2, DYNAMIC> tile(3);
    GlobalTensor<int32_t, Sizes, Steps> y(*(int32_t **)words[1], Sizes(2, 3), Steps(2, 16));
    TASSIGN(tile, 0), TRANDOM(tile), pipe_barrier(PIPE_ALL);
    TSTORE(y, tile), pipe_barrier(PIPE_ALL);
}"""


def test_in_an_orchestration(tmp_path):
    log = Log()
    assert check(manifest(tmp_path, SAMPLES / "spellings.cpp"), log=log.logger).ok
    call = log.all("task.submit")[-1]["call"]
    assert (list(call["deps"]), list(call["wait_deps"])) == (["r2t1"], ["r2t0"])
    assert [list(call["args"][0][key]) for key in ("shape", "strides")] == [[4, 2], [1, 4]]


def test_in_a_kernel(tmp_path):
    (tmp_path / "k.cpp").write_text(MATRIX)
    log = Log()
    assert check(target(tmp_path, task("nothing"), source=tmp_path / "k.cpp"), log=log.logger).ok
    assert touched(log, "y", "write") == {0, 1, 2, 16, 17, 18}
