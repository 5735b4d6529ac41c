// The instructions that touch global memory. Other forms are left out on purpose: a kernel that
// uses one does not compile, and so keeps its declared regions.
#pragma once

#include "tmr/tile.h"

namespace pto {

enum class AtomicType { AtomicNone, AtomicAdd };
enum class Coalesce { Row, Elem };
enum class ScatterAtomicOp { None, Add, Max, Min };
enum class ScatterOOB { Undefined, Clamp, Wrap, Skip }; // in the order of tmr::Indexing::Beyond
enum class GatherOOB { Undefined, Clamp, Wrap, Zero };

} // namespace pto

namespace tmr {

constexpr Mode writing(bool atomically) { return atomically ? Mode::ATOMIC : Mode::WRITE; }

template <typename Beyond>
constexpr Indexing indexing(pto::Coalesce unit, Beyond beyond) {
    return {unit == pto::Coalesce::Row, static_cast<Indexing::Beyond>(beyond)};
}

// No default argument can follow a parameter pack, so the first operand brings the site.
struct Destination {
    template <typename Tensor>
    Destination(const Tensor &tensor, Site call = {}) : global(tensor.as_global()), site(call) {}

    Global global;
    Site site;
};

} // namespace tmr

namespace pto {

template <typename AnyTile, typename Tensor>
void TLOAD(AnyTile &to, const Tensor &from, tmr::Site site = {}) {
    tmr::load_tile(to.as_local(), from.as_global(), site);
}

template <typename AnyTile, typename Tensor, AtomicType ATOMIC = AtomicType::AtomicNone>
void TSTORE(const Tensor &to, const AnyTile &from, tmr::Site site = {}) {
    const tmr::Mode mode = tmr::writing(ATOMIC == AtomicType::AtomicAdd);
    tmr::store_tile(to.as_global(), from.as_local(), mode, site);
}

template <Coalesce UNIT, ScatterAtomicOp OP = ScatterAtomicOp::None,
          ScatterOOB BEYOND = ScatterOOB::Undefined, typename Tensor, typename AnyTile,
          typename Indices>
void MSCATTER(const Tensor &to, const AnyTile &from, const Indices &indices, tmr::Site site = {}) {
    tmr::touch_indexed(to.as_global(), from.as_local(), indices.as_local(),
                       tmr::indexing(UNIT, BEYOND), tmr::writing(OP != ScatterAtomicOp::None),
                       site);
}

template <Coalesce UNIT, GatherOOB BEYOND = GatherOOB::Undefined, typename AnyTile, typename Tensor,
          typename Indices>
void MGATHER(AnyTile &to, const Tensor &from, const Indices &indices, tmr::Site site = {}) {
    tmr::touch_indexed(from.as_global(), to.as_local(), indices.as_local(),
                       tmr::indexing(UNIT, BEYOND), tmr::Mode::READ, site);
    tmr::forget_tile(to.address, AnyTile::BYTES);
}

namespace comm {

template <AtomicType ATOMIC = AtomicType::AtomicNone, typename Tensor, typename... Staging>
void TPUT(tmr::Destination to, const Tensor &from, const Staging &...staging) {
    const tmr::Mode mode = tmr::writing(ATOMIC == AtomicType::AtomicAdd);
    tmr::copy_global(to.global, from.as_global(), mode, to.site);
    (tmr::forget_tile(staging.address, Staging::BYTES), ...);
}

template <typename Tensor, typename... Staging>
void TGET(tmr::Destination to, const Tensor &from, const Staging &...staging) {
    TPUT(to, from, staging...);
}

// A prefetch changes nothing that a program can see.
struct AsyncSession {};

struct AsyncEvent {
    bool Wait(const AsyncSession &) const { return true; }
};

} // namespace comm

struct PrefetchAsyncContext {
    explicit PrefetchAsyncContext(const void *) {}

    comm::AsyncSession session;
};

template <typename Tensor>
comm::AsyncEvent TPREFETCH_ASYNC(const Tensor &, const PrefetchAsyncContext &) {
    return {};
}

} // namespace pto
