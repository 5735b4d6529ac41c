// The geometry of views and create-infos.
#include <algorithm>
#include <stddef.h>

#include "calls.h"
#include "tmr/create_info.h"

namespace {

struct ElementType {
    const char *name;
    uint64_t size;
};

const ElementType &element_type(DataType type) {
    static const ElementType TYPES[] = {
        {"FLOAT32", 4},   {"FLOAT16", 2}, {"INT32", 4},    {"INT16", 2},
        {"INT8", 1},      {"UINT8", 1},   {"BFLOAT16", 2}, {"INT64", 8},
        {"UINT64", 8},    {"UINT16", 2},  {"UINT32", 4},   {"BOOL", 1},
        {"FP8E4M3FN", 1}, {"FP8E8M0", 1}, {"FP4E2M1", 1},  {"FP8E5M2", 1},
    };
    tmr::require(static_cast<size_t>(type) < std::size(TYPES), "this number is no DataType");
    return TYPES[static_cast<size_t>(type)];
}

void require_rank(uint32_t rank) {
    tmr::require(1 <= rank && rank <= MAX_TENSOR_DIMS, "a tensor has 1 to 5 dimensions");
}

uint64_t product(const uint32_t sizes[], uint32_t rank) {
    uint64_t count = rank ? 1 : 0;
    for (uint32_t axis = 0; axis < rank && axis < MAX_TENSOR_DIMS; ++axis)
        count *= sizes[axis];
    return count;
}

void make_row_major(ChipTensor &tensor, const uint32_t sizes[], uint32_t rank) {
    require_rank(rank);
    uint32_t stride = 1;
    for (uint32_t axis = rank; axis--;) {
        tensor.shapes[axis] = sizes[axis];
        tensor.strides[axis] = stride;
        stride *= sizes[axis];
    }
    tensor.ndims = rank;
    tensor.is_contiguous = true;
}

// The device also counts the stride of an axis of one element, although that moves nothing.
bool is_row_major(const ChipTensor &tensor, bool as_on_device) {
    uint64_t expected = 1;
    for (uint32_t axis = tensor.ndims; axis--;) {
        if ((as_on_device || tensor.shapes[axis] > 1) && tensor.strides[axis] != expected)
            return tensor.numel() == 0;
        expected *= tensor.shapes[axis];
    }
    return true;
}

ChipTensor as_view(ChipTensor tensor, bool manual) {
    tensor.manual_dep = manual;
    tensor.is_contiguous = is_row_major(tensor, tmr::chip.is_device);
    return tensor;
}

} // namespace

uint64_t get_element_size(DataType type) { return element_type(type).size; }

const char *get_dtype_name(DataType type) { return element_type(type).name; }

uint64_t ChipTensor::numel() const { return product(shapes, ndims); }

uint64_t ChipTensor::extent_elem() const {
    uint64_t last = 0;
    for (uint32_t axis = 0; axis < ndims && axis < MAX_TENSOR_DIMS; ++axis)
        last += (uint64_t{shapes[axis]} - 1) * strides[axis];
    return numel() ? last + 1 : 0;
}

std::string ChipTensor::dump() const {
    std::string text = std::string(get_dtype_name(dtype)) + " [";
    for (uint32_t axis = 0; axis < ndims && axis < MAX_TENSOR_DIMS; ++axis)
        text += (axis ? ", " : "") + std::to_string(shapes[axis]);
    return text + "] from element " + std::to_string(start_offset);
}

void ChipTensor::LayoutFlip::operator=(bool is_unflipped) {
    char *start = reinterpret_cast<char *>(this) - offsetof(ChipTensor, is_raw_eq_shapes);
    ChipTensor &tensor = *reinterpret_cast<ChipTensor *>(start);
    if (!is_unflipped && tensor.ndims >= 2 && tensor.ndims <= MAX_TENSOR_DIMS) {
        std::swap(tensor.strides[tensor.ndims - 2], tensor.strides[tensor.ndims - 1]);
        tensor.is_contiguous = false;
    }
}

ChipTensor ChipTensor::view(const uint32_t sizes[], const uint32_t offsets[], bool manual) const {
    require_rank(ndims);
    ChipTensor part = *this;
    std::copy_n(sizes, ndims, part.shapes);
    if (part.numel() == 0) // its offsets may lie anywhere
        return as_view(part, manual);
    for (uint32_t axis = 0; axis < ndims; ++axis) {
        tmr::require(uint64_t{offsets[axis]} + sizes[axis] <= shapes[axis],
                     "the view does not fit inside the tensor: axis %lld has %lld elements, and "
                     "the view takes %lld from offset %lld",
                     axis, shapes[axis], sizes[axis], offsets[axis]);
        part.start_offset += uint64_t{offsets[axis]} * strides[axis];
    }
    return as_view(part, manual);
}

ChipTensor ChipTensor::reshape(const uint32_t sizes[], uint32_t rank, bool manual) const {
    require_rank(ndims);
    tmr::require(is_row_major(*this, false), "only a contiguous tensor can be reshaped");
    tmr::require(is_contiguous || !tmr::chip.is_device,
                 "the device reshapes only a view that it holds to be contiguous: each stride, on "
                 "an axis of one element too, must be the product of the later sizes");
    ChipTensor reshaped = *this;
    make_row_major(reshaped, sizes, rank);
    tmr::require(reshaped.numel() == numel(), "a reshape must keep the number of elements");
    return as_view(reshaped, manual);
}

ChipTensor ChipTensor::transpose(uint32_t a, uint32_t b, bool manual) const {
    require_rank(ndims);
    tmr::require(a < ndims && b < ndims, "the tensor has no such axis");
    uint32_t order[MAX_TENSOR_DIMS] = {0, 1, 2, 3, 4};
    std::swap(order[a], order[b]);
    return permute(order, manual);
}

ChipTensor ChipTensor::permute(const uint32_t order[], bool manual) const {
    require_rank(ndims);
    ChipTensor permuted = *this;
    for (uint32_t axis = 0; axis < ndims; ++axis) {
        tmr::require(std::count(order, order + ndims, axis) == 1,
                     "a permutation must name each axis once");
    }
    for (uint32_t axis = 0; axis < ndims; ++axis) {
        permuted.shapes[axis] = shapes[order[axis]];
        permuted.strides[axis] = strides[order[axis]];
    }
    return as_view(permuted, manual);
}

ChipTensor ChipTensor::slice(uint32_t axis, uint32_t start, uint32_t end, uint32_t step,
                             bool manual) const {
    require_rank(ndims);
    tmr::require(axis < ndims && start <= end && end <= shapes[axis] && step > 0,
                 "the slice does not fit inside the tensor");
    ChipTensor part = *this;
    part.start_offset += uint64_t{start} * strides[axis];
    part.shapes[axis] = static_cast<uint32_t>((uint64_t{end} - start + step - 1) / step);
    part.strides[axis] *= step;
    return as_view(part, manual);
}

ChipTensor make_tensor_external(void *address, const uint32_t sizes[], uint32_t rank, DataType type,
                                bool manual, int32_t version) {
    ChipTensor tensor;
    make_row_major(tensor, sizes, rank);
    tensor.dtype = type;
    tensor.manual_dep = manual;
    tensor.version = version;
    tensor.buffer = {reinterpret_cast<uint64_t>(address), tensor.nbytes()};
    return tensor;
}

ChipTensor make_tensor_strided(void *address, const uint32_t sizes[], const uint32_t steps[],
                               uint32_t rank, DataType type, bool manual, int32_t version) {
    ChipTensor tensor = make_tensor_external(address, sizes, rank, type, manual, version);
    std::copy_n(steps, rank, tensor.strides);
    tensor.buffer.size = tensor.extent_elem() * get_element_size(type);
    return as_view(tensor, manual);
}

TensorCreateInfo::TensorCreateInfo(const uint32_t sizes[], uint32_t rank, DataType type,
                                   bool manual, tmr::Site site)
    : ndims(rank), dtype(type), manual_dep(manual), declared_at(site) {
    require_rank(rank);
    std::copy_n(sizes, rank, shapes);
}

uint64_t TensorCreateInfo::buffer_size_bytes() const {
    return product(shapes, ndims) * get_element_size(dtype);
}

void init_tensor_from_create_info(ChipTensor &tensor, const TensorCreateInfo &info, void *address,
                                  uint64_t bytes) {
    tensor = make_tensor_external(address, info.shapes, info.ndims, info.dtype, info.manual_dep);
    tensor.buffer.size = bytes;
}
