// GlobalTensor: a five-dimensional view of global memory.
#pragma once

#include <concepts>

#include "tmr/observer.h"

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

    int64_t operator[](int axis) const { return values[axis]; }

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
class GlobalTensor : public tmr::Global {
public:
    using DType = Element;

    GlobalTensor(Element *start = nullptr, const Sizes &sizes = Sizes(),
                 const Steps &steps = Steps())
        : Global{reinterpret_cast<uint64_t>(start),
                 sizeof(Element),
                 {sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]},
                 {steps[0], steps[1], steps[2], steps[3], steps[4]},
                 LAYOUT,
                 tmr::TYPE_OF<Element>} {}

    Element *data() const { return reinterpret_cast<Element *>(address); }
    int64_t GetShape(int axis) const { return shape[axis]; }
    int64_t GetStride(int axis) const { return strides[axis]; }
};

inline void TASSIGN(tmr::Global &tensor, const volatile void *start) {
    tensor.address = reinterpret_cast<uint64_t>(start);
}

} // namespace pto

namespace tmr {

// The shape and the strides of a matrix in each layout.
template <typename Element, int64_t R, int64_t C, pto::Layout LAYOUT>
struct Matrix {
    static constexpr int64_t ALL = R == pto::DYNAMIC || C == pto::DYNAMIC ? pto::DYNAMIC : R * C;
    static constexpr bool BY_COLUMNS = LAYOUT == pto::Layout::DN;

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

template <typename Element, int64_t R, int64_t C>
struct Matrix<Element, R, C, pto::Layout::NZ> {
    static constexpr int64_t E = 32 / sizeof(Element);

    using Shape = pto::Shape<1, C / E, R / 16, 16, E>;
    using Stride = pto::Stride<R * C, R * E, 16 * E, E, 1>;
};

template <typename Element, int64_t R, int64_t C>
struct Matrix<Element, R, C, pto::Layout::MX_A_ZZ> {
    using Shape = pto::Shape<1, R / 16, C / 2, 16, 2>;
    using Stride = pto::Stride<R * C, 16 * C, 32, 2, 1>;
};

template <typename Element, int64_t R, int64_t C>
struct Matrix<Element, R, C, pto::Layout::MX_B_NN> : Matrix<Element, C, R, pto::Layout::MX_A_ZZ> {};

} // namespace tmr

namespace pto {

template <typename Element, int64_t ROWS, int64_t COLUMNS, Layout LAYOUT = Layout::ND>
using TileShape2D = typename tmr::Matrix<Element, ROWS, COLUMNS, LAYOUT>::Shape;

template <typename Element, int64_t ROWS, int64_t COLUMNS, Layout LAYOUT = Layout::ND>
using BaseShape2D = typename tmr::Matrix<Element, ROWS, COLUMNS, LAYOUT>::Stride;

} // namespace pto
