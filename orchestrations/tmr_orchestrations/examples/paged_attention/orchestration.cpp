// Paged attention in auto scopes. It submits just what automatic.py does.
#include "pto_orchestration_api.h"

namespace {

enum Kernel { QK, SOFTMAX, PV, UPDATE };
constexpr uint32_t MOST_HEADS = 128; // in one tile

ChipTensor as_rows(const ChipTensor &tensor, uint32_t head_dim) {
    const uint32_t shape[] = {static_cast<uint32_t>(tensor.numel() / head_dim), head_dim};
    return tensor.reshape(shape, 2);
}

ChipTensor box(const ChipTensor &matrix, uint32_t first_row, uint32_t rows, uint32_t columns) {
    const uint32_t shape[] = {rows, columns}, corner[] = {first_row, 0};
    return matrix.view(shape, corner);
}

struct Context {
    ChipTensor keys, values, block_table;
    uint32_t row, length, block_size;
    float scale;
};

// Folds each block of one row's context into the result for one tile of its heads.
void attend(const Context &context, const ChipTensor &q, const ChipTensor &result) {
    const uint32_t heads = q.shapes[0], head_dim = q.shapes[1], size = context.block_size;
    const uint32_t by_token[] = {heads, size}, by_dim[] = {heads, head_dim};
    const TensorCreateInfo scores_info(by_token, 2);
    const TensorCreateInfo weights_info(by_token, 2, DataType::BFLOAT16);
    const TensorCreateInfo partial_info(by_dim, 2);
    const TensorCreateInfo per_head_info(&heads, 1);

    PTO2_SCOPE_GUARD();
    const TaskOutputTensors running = alloc_tensors(partial_info, per_head_info, per_head_info);
    const ChipTensor &oi = running.get_ref(0);
    const ChipTensor &li = running.get_ref(1);
    const ChipTensor &mi = running.get_ref(2);

    const uint32_t blocks = (context.length + size - 1) / size;
    for (uint32_t block = 0; block < blocks; ++block) {
        PTO2_SCOPE_GUARD();
        const uint32_t entry[] = {context.row, block};
        const uint32_t page = get_tensor_data<uint32_t>(context.block_table, 2, entry);
        const ChipTensor k = box(context.keys, page * size, size, head_dim);
        const ChipTensor v = box(context.values, page * size, size, head_dim);

        CoreTaskArgs qk;
        qk.add_input(q, k);
        qk.add_output(scores_info);
        const TaskOutputTensors scored = rt_submit_aic_task(QK, qk);
        const ChipTensor &sij = scored.get_ref(0);

        const ChipTensor valid = box(sij, 0, heads, std::min(size, context.length - block * size));
        CoreTaskArgs softmax;
        softmax.add_input(valid);
        softmax.add_output(weights_info, per_head_info, per_head_info);
        softmax.add_scalar(context.scale);
        const TaskOutputTensors weighted = rt_submit_aiv_task(SOFTMAX, softmax);
        const ChipTensor &pij = weighted.get_ref(0);
        const ChipTensor &mij = weighted.get_ref(1);
        const ChipTensor &lij = weighted.get_ref(2);

        CoreTaskArgs pv;
        pv.add_input(pij, v);
        pv.add_output(partial_info);
        const TaskOutputTensors multiplied = rt_submit_aic_task(PV, pv);
        const ChipTensor &oij = multiplied.get_ref(0);

        CoreTaskArgs update;
        update.add_input(mij, lij, oij);
        update.add_inout(mi, li, oi, result);
        update.add_scalar(block == 0, block + 1 == blocks);
        rt_submit_aiv_task(UPDATE, update);
    }
}

} // namespace

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &query = args.tensor(0).ref();
    const ChipTensor &key_cache = args.tensor(1).ref();
    const ChipTensor &value_cache = args.tensor(2).ref();
    const ChipTensor &block_table = args.tensor(3).ref();
    const ChipTensor &context_lens = args.tensor(4).ref();
    const ChipTensor &out = args.tensor(5).ref();
    const float scale = from_u64<float>(args.scalar(0));

    const uint32_t batch = query.shapes[0], heads = query.shapes[1], head_dim = query.shapes[2];
    const ChipTensor queries = as_rows(query, head_dim), results = as_rows(out, head_dim);
    const ChipTensor keys = as_rows(key_cache, head_dim), values = as_rows(value_cache, head_dim);

    for (uint32_t row = 0; row < batch; ++row) {
        const uint32_t length = get_tensor_data<uint32_t>(context_lens, 1, &row);
        const Context context{keys, values, block_table, row, length, key_cache.shapes[1], scale};
        for (uint32_t head = 0; head < heads; head += MOST_HEADS) {
            const uint32_t first = row * heads + head, count = std::min(MOST_HEADS, heads - head);
            attend(context, box(queries, first, count, head_dim),
                   box(results, first, count, head_dim));
        }
    }
}
