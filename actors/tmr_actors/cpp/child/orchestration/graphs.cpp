// A replay sends the recorded calls again, with three things renewed: views of the boundary's
// tensors, the body's own outputs and task ids, and scalars that were forwarded as they came.
// Whatever else the body worked out keeps its first value, as it does on the device.
#include "graphs.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "calls.h"
#include "tmr/graphs.h"

namespace tmr {
namespace {

constexpr size_t MOST_DEFINITIONS = 16;
constexpr size_t MOST_INNER_TASKS = 1024;

struct Definition {
    std::vector<Argument> boundary;
    const ScalarSlot *scalars; // where the boundary's scalars were; compared, and never read
    size_t outer_frames;       // how deep the stack was outside the body
    std::vector<Step> steps;
    size_t tasks = 0;
};

std::map<std::vector<uint64_t>, Definition> definitions;
std::optional<Submission> open_graph;
Definition *recording = nullptr;

// One past the last element of a view.
uint64_t end_of(const ChipTensor &view) {
    uint64_t end = view.start_offset + 1;
    for (uint32_t axis = 0; axis < view.ndims && axis < MAX_TENSOR_DIMS; ++axis)
        end += uint64_t{view.shapes[axis] ? view.shapes[axis] - 1 : 0} * view.strides[axis];
    return end;
}

class Replay {
public:
    Replay(const Definition &recorded, const Submission &graph)
        : recorded_(recorded), graph_(graph) {
        for (size_t place = 0; place < graph.arguments.size(); ++place) {
            const PTO2TaskId owner = graph.arguments[place].tensor.owner_task_id;
            if (owner.is_valid())
                ids_[recorded.boundary[place].tensor.owner_task_id.raw] = owner;
        }
    }

    void operator()(const ScopeBegin &step) { send_scope_begin(step.mode, step.site); }
    void operator()(const ScopeEnd &step) { send_scope_end(step.site); }

    void operator()(const Submission &first) {
        Submission task = first;
        for (Argument &argument : task.arguments)
            renew(argument.tensor);
        renew(task.operand);
        renew(task.stack);
        for (ScalarSlot &scalar : task.scalars)
            renew(scalar);
        for (Dependency &dependency : task.dependencies)
            renew(dependency.task);
        send_submission(task);

        ids_[first.id.raw] = task.id;
        for (size_t place = 0; place < task.arguments.size(); ++place) {
            if (task.arguments[place].use == Use::OUTPUT)
                outputs_[first.arguments[place].tensor.buffer.addr] = task.arguments[place].tensor;
        }
    }

private:
    void renew(PTO2TaskId &task) const {
        if (const auto inner = ids_.find(task.raw); inner != ids_.end())
            task = inner->second;
    }

    // The body's own frames stay, and beneath them go those of this submit of the graph.
    void renew(Stack &stack) const {
        stack.depth -= std::min(stack.depth, recorded_.outer_frames);
        const size_t added = std::min(graph_.stack.depth, std::size(stack.offsets) - stack.depth);
        std::copy_n(graph_.stack.offsets, added, stack.offsets + stack.depth);
        stack.depth += added;
    }

    void renew(ScalarSlot &scalar) const {
        for (size_t place = 0; place < graph_.scalars.size(); ++place) {
            if (scalar.source == &recorded_.scalars[place].bits)
                scalar.bits = graph_.scalars[place].bits;
        }
    }

    void renew(ChipTensor &view) const {
        if (const auto output = outputs_.find(view.buffer.addr); output != outputs_.end()) {
            view.buffer = output->second.buffer;
            renew(view.owner_task_id);
        } else if (const std::optional<size_t> place = boundary_tensor_of(view)) {
            const ChipTensor &now = graph_.arguments[*place].tensor;
            view.buffer = now.buffer;
            view.owner_task_id = now.owner_task_id;
            view.start_offset += now.start_offset - recorded_.boundary[*place].tensor.start_offset;
        }
    }

    // The boundary tensor that a view was taken from. If several hold it, any will do: add_form
    // sees to it that they have all moved alike.
    std::optional<size_t> boundary_tensor_of(const ChipTensor &view) const {
        for (size_t place = 0; place < recorded_.boundary.size(); ++place) {
            const ChipTensor &whole = recorded_.boundary[place].tensor;
            if (whole.buffer.addr == view.buffer.addr && whole.start_offset <= view.start_offset &&
                end_of(view) <= end_of(whole))
                return place;
        }
        return std::nullopt;
    }

    const Definition &recorded_;
    const Submission &graph_;
    std::map<uint64_t, PTO2TaskId> ids_;     // by the recorded id
    std::map<uint64_t, ChipTensor> outputs_; // by the recorded address
};

// A recording fits only boundaries that have the same form, so that is part of its key.
void add_form(std::vector<uint64_t> &key, const Submission &graph) {
    key.push_back(graph.scalars.size());
    for (const Argument &argument : graph.arguments) {
        const ChipTensor &tensor = argument.tensor;
        for (const Argument *other = graph.arguments.data(); other != &argument; ++other) {
            const ChipTensor &earlier = other->tensor;
            const bool meets = earlier.buffer.addr == tensor.buffer.addr &&
                               earlier.start_offset < end_of(tensor) &&
                               tensor.start_offset < end_of(earlier);
            if (meets)
                key.insert(key.end(), {~uint64_t{0}, static_cast<uint64_t>(&argument - other),
                                       tensor.start_offset - earlier.start_offset});
        }
        key.push_back(static_cast<uint64_t>(tensor.dtype));
        const uint32_t rank = std::min<uint32_t>(tensor.ndims, MAX_TENSOR_DIMS);
        key.insert(key.end(), tensor.shapes, tensor.shapes + rank);
        key.insert(key.end(), tensor.strides, tensor.strides + rank);
    }
}

const char *problem_with(const Submission &graph) {
    if (open_graph)
        return "a graph cannot be submitted inside another";
    if (graph.arguments.empty())
        return "a graph's boundary needs at least one tensor";
    if (!graph.dependencies.empty())
        return "a graph is ordered by its boundary, and takes no explicit dependencies";
    for (const Argument &argument : graph.arguments) {
        if (argument.use == Use::OUTPUT)
            return "a graph's boundary takes tensors that exist, not create-infos";
    }
    return nullptr;
}

bool refuse(Site site, const char *problem) {
    report_fatal(site, PTO2_ERROR_INVALID_ARGS, "%s", problem);
    return false;
}

} // namespace

bool is_recording() { return recording; }

void record_step(Step step) {
    const Submission *task = std::get_if<Submission>(&step);
    if (task && ++recording->tasks > MOST_INNER_TASKS)
        refuse(task->site, "a graph holds at most 1,024 tasks");
    recording->steps.push_back(std::move(step));
}

bool begin_graph(const uint64_t given_key[], size_t words, const GraphTaskArgs &boundary,
                 Site site) {
    if (!may_call() || !is_valid(boundary, site))
        return false;
    const Submission graph(Operation::GRAPH, {}, boundary, site);
    if (const char *problem = problem_with(graph))
        return refuse(site, problem);
    std::vector<uint64_t> key(given_key, given_key + words);
    static std::set<std::vector<uint64_t>> given_keys;
    if (given_keys.insert(key); given_keys.size() > MOST_DEFINITIONS)
        return refuse(site, "a run has at most 16 graph definitions, one for each key and config");
    add_form(key, graph);

    open_graph = graph;
    send_graph_begin(graph);
    const auto [known, is_new] = definitions.try_emplace(key);
    Definition &definition = known->second;
    if (is_new) {
        definition.boundary = graph.arguments;
        definition.scalars = boundary.scalar_slots.items;
        definition.outer_frames = graph.stack.depth;
        recording = &definition;
    } else {
        Replay replay(definition, graph);
        for (const Step &step : definition.steps)
            std::visit(replay, step);
    }
    return is_new;
}

PTO2TaskId end_graph() {
    recording = nullptr;
    if (!may_call())
        return PTO2TaskId::invalid();
    Submission graph = *std::exchange(open_graph, std::nullopt);
    graph.scalars.clear();
    send_scope_end(graph.site);
    send_submission(graph);
    return graph.id;
}

} // namespace tmr
