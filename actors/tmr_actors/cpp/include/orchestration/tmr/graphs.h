// Recorded graphs, which only host_build_graph has. A body runs once for each key and
// configuration. Later submits replay what it did, on their own boundary arguments.
#pragma once

#include "arguments.h"

struct GraphSubmitResult {
    PTO2TaskId task_id = PTO2TaskId::invalid();
};

namespace tmr {

// Opens a graph. Returns true if its body must now run, or false if it has been replayed.
bool begin_graph(const uint64_t key[], size_t words, const GraphTaskArgs &boundary, Site site);
PTO2TaskId end_graph();

// No default argument can follow a parameter pack, so the boundary brings the site.
struct Boundary {
    Boundary(const GraphTaskArgs &given, Site call = {}) : args(given), site(call) {}

    const GraphTaskArgs &args;
    Site site;
};

constexpr uint64_t graph_key(const char *text) {
    uint64_t key = 0;
    for (; *text; ++text)
        key = key * 1099511628211u + static_cast<unsigned char>(*text);
    return key;
}

} // namespace tmr

#ifdef TMR_HOST_BUILD_GRAPH

#define GRAPH_KEY(text) ::tmr::graph_key(text)

template <typename... Parameters, typename... Config>
GraphSubmitResult rt_submit_graph(uint64_t key, void (*body)(const GraphTaskArgs &, Parameters...),
                                  tmr::Boundary boundary, Config... config) {
    static_assert((std::is_arithmetic_v<Config> && ...), "a graph's configuration is numbers");
    const uint64_t whole_key[] = {key, to_u64(config)...};
    if (tmr::begin_graph(whole_key, 1 + sizeof...(config), boundary.args, boundary.site))
        body(boundary.args, config...);
    return {tmr::end_graph()};
}

template <typename... Parameters, typename... Config>
GraphSubmitResult rt_submit_graph(void (*body)(const GraphTaskArgs &, Parameters...),
                                  tmr::Boundary boundary, Config... config) {
    return rt_submit_graph(to_u64(body), body, boundary, config...);
}

#else

// Compilers quote a deleted function's line, so the remedy is on it.
// clang-format off
template <typename... Anything>
GraphSubmitResult rt_submit_graph(const Anything &...) = delete; // needs --runtime host_build_graph
// clang-format on

#endif
