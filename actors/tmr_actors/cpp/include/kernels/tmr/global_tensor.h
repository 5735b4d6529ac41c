// GlobalTensor: a five-dimensional view of global memory.
#pragma once

#include <concepts>

#include "tmr/observer.h"

namespace pto {

constexpr int DYNAMIC = -1;

enum class Layout { ND, DN, NZ, MX_A_ZZ, MX_B_NN };

} // namespace pto

namespace tmr {

// Five arguments go by position, and static entries win. Fewer fill the dynamic entries in order.
template <int64_t... STATIC>
struct Extents {
    template <typename... Given>
    Extents(Given... given) {
        const int64_t numbers[5] = {static_cast<int64_t>(given)...};
        size_t taken = 0;
        for (int64_t &value : values) {
            if (value == pto::DYNAMIC)
                value = taken < sizeof...(given) ? numbers[taken++] : 1;
            else if (sizeof...(given) == 5)
                ++taken;
        }
    }

    int64_t values[5] = {STATIC...};
};

} // namespace tmr

namespace pto {

template <int64_t A = DYNAMIC, int64_t B = DYNAMIC, int64_t C = DYNAMIC, int64_t D = DYNAMIC,
          int64_t E = DYNAMIC>
struct Shape : tmr::Extents<A, B, C, D, E> {
    using tmr::Extents<A, B, C, D, E>::Extents;
};

template <int64_t A = DYNAMIC, int64_t B = DYNAMIC, int64_t C = DYNAMIC, int64_t D = DYNAMIC,
          int64_t E = DYNAMIC>
struct Stride : tmr::Extents<A, B, C, D, E> {
    using tmr::Extents<A, B, C, D, E>::Extents;
};

template <typename Element, typename Sizes, typename Steps, Layout LAYOUT = Layout::ND>
class GlobalTensor {
public:
    using DType = Element;

    GlobalTensor(Element *address = nullptr, const Sizes &sizes = Sizes(),
                 const Steps &steps = Steps())
        : address_(address), sizes_(sizes), steps_(steps) {}

    Element *data() const { return address_; }
    int64_t GetShape(int axis) const { return sizes_.values[axis]; }
    int64_t GetStride(int axis) const { return steps_.values[axis]; }

    void move_to(Element *address) { address_ = address; }

    tmr::Global as_global() const {
        const int64_t *shape = sizes_.values, *steps = steps_.values;
        return {reinterpret_cast<uint64_t>(address_),
                sizeof(Element),
                {shape[0], shape[1], shape[2], shape[3], shape[4]},
                {steps[0], steps[1], steps[2], steps[3], steps[4]},
                LAYOUT == Layout::ND   ? tmr::Order::BY_ROWS
                : LAYOUT == Layout::DN ? tmr::Order::BY_COLUMNS
                                       : tmr::Order::OTHER};
    }

private:
    Element *address_;
    Sizes sizes_;
    Steps steps_;
};

template <typename Element, typename Sizes, typename Steps, Layout LAYOUT>
void TASSIGN(GlobalTensor<Element, Sizes, Steps, LAYOUT> &tensor, Element *address) {
    tensor.move_to(address);
}

} // namespace pto

namespace tmr {

// The shape and the strides of a matrix in each layout.
template <int64_t R, int64_t C, pto::Layout LAYOUT>
struct Matrix {
    static constexpr int64_t ALL = R == pto::DYNAMIC || C == pto::DYNAMIC ? pto::DYNAMIC : R * C;
    static constexpr bool BY_COLUMNS = LAYOUT == pto::Layout::DN;

    static_assert(LAYOUT != pto::Layout::NZ, "the emulator does not know this layout's extents");
    using Sizes = pto::Shape<1, 1, 1, R, C>;
    using Steps = pto::Stride<ALL, ALL, ALL, BY_COLUMNS ? 1 : C, BY_COLUMNS ? R : 1>;

    struct DynamicSizes : Sizes {
        using Sizes::Sizes;
        DynamicSizes(std::integral auto rows, std::integral auto columns)
            : Sizes(1, 1, 1, rows, columns) {}
    };

    struct DynamicSteps : Steps {
        using Steps::Steps;
        DynamicSteps(std::integral auto rows, std::integral auto columns)
            : Steps(rows * columns, rows * columns, rows * columns, columns, rows) {}
    };

    using Shape = std::conditional_t<ALL == pto::DYNAMIC, DynamicSizes, Sizes>;
    using Stride = std::conditional_t<ALL == pto::DYNAMIC, DynamicSteps, Steps>;
};

template <int64_t R, int64_t C>
struct Matrix<R, C, pto::Layout::MX_A_ZZ> {
    using Shape = pto::Shape<1, R / 16, C / 2, 16, 2>;
    using Stride = pto::Stride<R * C, 16 * C, 32, 2, 1>;
};

template <int64_t R, int64_t C>
struct Matrix<R, C, pto::Layout::MX_B_NN> : Matrix<C, R, pto::Layout::MX_A_ZZ> {};

} // namespace tmr

namespace pto {

template <typename Element, int64_t ROWS, int64_t COLUMNS, Layout LAYOUT = Layout::ND>
using TileShape2D = typename tmr::Matrix<ROWS, COLUMNS, LAYOUT>::Shape;

template <typename Element, int64_t ROWS, int64_t COLUMNS, Layout LAYOUT = Layout::ND>
using BaseShape2D = typename tmr::Matrix<ROWS, COLUMNS, LAYOUT>::Stride;

} // namespace pto
