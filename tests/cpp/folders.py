"""Writes small folders in the layouts that PyPTO builds."""

import json
import textwrap

# It fills ``count[0] + extra`` rows of ``out``, each a task. With ``step`` 0 they race.
ORCHESTRATION = """// Orchestration Function: fill_rows
#include "pto_orchestration_api.h"
extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &orch_args) {
    const ChipTensor &ext_count = orch_args.tensor(0).ref();
    const ChipTensor &ext_table = orch_args.tensor(1).ref();
    const ChipTensor &ext_out = orch_args.tensor(2).ref();
    int32_t folded = from_u64<int32_t>(orch_args.scalar(0));
    float step = from_u64<float>(orch_args.scalar(1));
    LOG_INFO("%d %u", rt_available_cluster_count(), ext_out.shapes[0]);
    for (int32_t row = 0; row < get_tensor_data<int32_t>(ext_count, 0, nullptr); row += 1) {
        // Task 0: fill
        CoreTaskArgs params_t0;
        params_t0.add_input(ext_table);
        params_t0.add_output(ext_out);
        params_t0.add_scalar(static_cast<int64_t>(row * step));
        rt_submit_aiv_task(0, params_t0);
    }
}
"""
KERNEL = """#include "tensor.h"
using namespace pto;
using Row = GlobalTensor<float, Shape<1, 1, 1, 1, 16>, Stride<16, 16, 16, 16, 1>>;
extern "C" void kernel_entry(int64_t *args) {
    auto *table = reinterpret_cast<int32_t *>(reinterpret_cast<Tensor *>(args[0])->buffer.addr);
    auto *out = reinterpret_cast<float *>(reinterpret_cast<Tensor *>(args[1])->buffer.addr);
    Tile<TileType::Vec, float, 1, 16> tile;
    TASSIGN(tile, 0), TEXPANDS(tile, 3.0f), pipe_barrier(PIPE_ALL);
    if (args[2] < 0) TSTORE(Row(out), tile);
    TSTORE(Row(out + 16 * (table[0] + args[2])), tile);
    pipe_barrier(PIPE_ALL);
}
"""
CONFIG = """from pathlib import Path
from simpler.task_interface import ArgDirection
_ROOT = Path(__file__).parent
RUNTIME_CONFIG = {"runtime": "tensormap_and_ringbuffer"}
ORCHESTRATION = {"source": str(_ROOT / "orchestration/fill_rows.cpp")}
KERNELS = [
    {"func_id": 0, "source": str(_ROOT / "kernels/aiv/fill.cpp"), "core_type": "aiv"}
]
"""
# Each of these lists the parameters in another order than the C++ does.
PARAMS = [
    {"name": "out__ssa_v0", "direction": "InOut", "shape": [8, 16], "dtype": "fp32"},
    {"name": "step__ssa_v0", "direction": "In", "shape": None, "dtype": "fp32"},
    {"name": "table__ssa_v2", "direction": "In", "shape": [2], "dtype": "int32"},
    {"name": "folded", "direction": "In", "shape": None, "dtype": "index"},
    {"name": "count__ssa_v0", "direction": "In", "shape": [1], "dtype": "int32"},
]
FRONT_END = """import pypto.language as pl

@pl.program
class Rows:
    @pl.function(type=pl.FunctionType.InCore)
    def fill(self, out: pl.Tensor[[1, 1], pl.BF16]): ...

    @pl.function(type=pl.FunctionType.Orchestration)
    def fill_rows(
        self,
        out: pl.Out[pl.Tensor[[8, 16], pl.FP32]],
        step: pl.Scalar[pl.FP32],
        table: pl.InOut[pl.Tensor[[2], pl.INT32, pl.ND]],
        folded: pl.Scalar[pl.INDEX],
        count: pl.Tensor[[1], pl.INT32],
    ): ...
"""
REPLAY = """import torch
from pypto.runtime.debug.replay import _main

def _inline_inputs():
    out__ssa_v0 = torch.zeros((8, 16), dtype=torch.float32)
    step = None
    table = torch.randint(0, 8, (2,), dtype=torch.int32)
    folded = None
    count = torch.randint(0, 8, (1,), dtype=torch.int32)
    return [out__ssa_v0, step, table, folded, count]

_main(inline_inputs=_inline_inputs, default_platform="a5sim")
"""
GOLDEN = """import ctypes, numpy as np
def generate_inputs(params):
    out, table, count = np.zeros((8, 16), "f4"), np.zeros(2, "i4"), np.full(1, 2, "i4")
    return [("out", out), ("table", table), ("count", count), ("step", ctypes.c_float(1))]
"""
SOURCES = {
    "kernel_config.py": CONFIG,
    "orchestration/fill_rows.cpp": ORCHESTRATION,
    "kernels/aiv/fill.cpp": KERNEL,
}
GOOD = {"count": 2, "table": 0, "step": 1}


def meta(schema=1, params=PARAMS, **more):
    return json.dumps({"schema": schema, "platform": "a5", "params": params, **more})


def written(folder, *layers, under=""):
    """Each layer has texts by path. ``None`` leaves a file out."""
    for name, text in {name: text for layer in layers for name, text in layer.items()}.items():
        if text is not None:
            (path := folder / under / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return folder


def host(imports, signature, submit, window, before=""):
    """Rank r gets ``step`` 1 - r, so that only rank 1 races."""
    body = f"""spec = CommBufferSpec(name="inbox", dtype="opaque", count=8, nbytes=32)
with orch.allocate_domain(name="d", workers=[*range(world_size)], buffers=[spec]) as domain:
    for rank in range(world_size):
        given = TaskArgs()
        given.add_tensor(tensors["count__ssa_v0"][rank], TensorArgType.INOUT)
        given.add_tensor(tensors["table__ssa_v0"], TensorArgType.INPUT)
        given.add_tensor(tensors["out__ssa_v0"][rank], TensorArgType.OUTPUT_EXISTING)
        given.add_tensor({window}, TensorArgType.INOUT)
        given.add_scalar(domain[rank].device_ctx)
        given.add_scalar(1.0 - rank)
        {submit}
"""
    names = "CommBufferSpec, DataType, TaskArgs, TensorArgType"
    head = f"import torch\nfrom simpler.task_interface import {names}\n{imports}\n{before}"
    entry = f"def run_all(orch, _args, config, *, {signature}):"
    return "\n".join([head, entry, textwrap.indent(body, "    ")])
