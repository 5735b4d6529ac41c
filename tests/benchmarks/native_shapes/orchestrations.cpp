// An entry for each shape in shapes.py. Scalar 0 is its size.
#include "pto_orchestration_api.h"

enum Kernel { INCREMENT, READ, INCREMENT_SLOT, INCREMENT_OWN_ROW, RECTIFY_OWN_ROW };

static void update(Kernel kernel, const ChipTensor &view, uint64_t scalar = 0, int blocks = 1) {
    CoreTaskArgs task;
    task.add_inout(view);
    task.add_scalar(scalar);
    task.launch_spec.set_block_num(blocks);
    rt_submit_aiv_task(kernel, task);
}

extern "C" void paged(const ChipTaskArgs &args) {
    for (uint32_t slot = 0; slot < args.scalar(0); ++slot) {
        PTO2_SCOPE() { update(INCREMENT_SLOT, args.tensor(0), slot); }
    }
}

extern "C" void kv(const ChipTaskArgs &args) {
    const ChipTensor &cache = args.tensor(0);
    for (uint32_t step = 0; step < args.scalar(0); ++step) {
        PTO2_SCOPE() {
            update(INCREMENT, cache.slice(1, step, step + 1));
            const ChipTensor so_far = cache.slice(1, 0, step + 1);
            CoreTaskArgs attend;
            attend.add_input(so_far);
            rt_submit_aic_task(READ, attend);
        }
    }
}

extern "C" void kv_heads(const ChipTaskArgs &args) { kv(args); }

extern "C" void blocks(const ChipTaskArgs &args) {
    update(INCREMENT_OWN_ROW, args.tensor(0), 0, args.tensor(0).shapes[0]);
}

extern "C" void relu(const ChipTaskArgs &args) {
    update(RECTIFY_OWN_ROW, args.tensor(0), 0, args.tensor(0).shapes[0]);
}

extern "C" void columns(const ChipTaskArgs &args) {
    for (uint32_t column = 0; column < args.scalar(0); ++column)
        update(INCREMENT, args.tensor(0).slice(1, column, column + 1));
}

extern "C" void all_race(const ChipTaskArgs &args) {
    for (uint64_t first = 0; first < args.scalar(0); first += 1000) {
        PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
            for (uint64_t task = first; task < std::min(first + 1000, args.scalar(0)); ++task)
                update(INCREMENT, args.tensor(0));
        }
    }
}
