// Feed-forward layers, as a compiler would emit them: every task names whole tensors, scalars pick
// its tile, and the edges are by hand. Scalar 0 is the number of layers, of 226 tasks each.
#include "pto_orchestration_api.h"
#include "sizes.h"

enum Kernel { CLEAR, PROJECT, ACTIVATE };

struct Step {
    const ChipTensor &from, &weights, &to;
    uint32_t layer;
    PTO2TaskId owner; // of the scratch tensors, which every user must keep from retiring
};

// Clears `to`, and adds a product into it, split by columns and along the depth.
static PTO2TaskId project(const Step &step, PTO2TaskId after) {
    CoreTaskArgsWithDeps<> clear;
    clear.add_output(step.to);
    clear.launch_spec.set_block_num(WIDTH / TILE);
    clear.add_dep(after, step.owner);
    const PTO2TaskId cleared = rt_submit_aiv_task(CLEAR, clear).task_id();
    std::vector<PTO2TaskId> parts;
    for (int column = 0; column < WIDTH; column += TILE) {
        for (int depth = 0; depth < WIDTH; depth += SLAB) {
            CoreTaskArgsWithDeps<> part;
            part.add_input(step.from, step.weights);
            part.add_inout(step.to);
            part.add_scalar(step.layer, column, depth);
            part.add_dep(cleared, step.owner);
            parts.push_back(rt_submit_aic_task(PROJECT, part).task_id());
        }
    }
    CoreTaskArgs join;
    join.set_dependencies(parts.data(), static_cast<uint32_t>(parts.size()));
    return rt_submit_dummy_task(join).task_id();
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &hidden = args.tensor(0).ref();
    const ChipTensor &up = args.tensor(1).ref();
    const ChipTensor &down = args.tensor(2).ref();
    const TensorCreateInfo info(hidden.shapes, 2);
    PTO2TaskId last = rt_submit_dummy_task(CoreTaskArgs()).task_id();
    for (uint32_t layer = 0; layer < args.scalar(0); ++layer) {
        PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
            const TaskOutputTensors made = alloc_tensors(info, info);
            const ChipTensor &wide = made.get_ref(0);
            const ChipTensor &active = made.get_ref(1);
            const PTO2TaskId projected = project({hidden, up, wide, layer, made.task_id()}, last);
            PTO2TaskId tiles[WIDTH / TILE];
            for (int column = 0; column < WIDTH; column += TILE) {
                CoreTaskArgsWithDeps<> activate;
                activate.add_input(wide);
                activate.add_output(active);
                activate.add_scalar(column);
                activate.add_dep(projected, made.task_id());
                tiles[column / TILE] = rt_submit_aiv_task(ACTIVATE, activate).task_id();
            }
            CoreTaskArgs join;
            join.set_dependencies(tiles, WIDTH / TILE);
            last = project({active, down, hidden, layer, made.task_id()},
                           rt_submit_dummy_task(join).task_id());
        }
    }
}
