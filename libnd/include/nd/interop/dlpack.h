#pragma once

// Opt-in: exchanges arrays with NumPy, PyTorch, JAX and others without a copy. It is compiled
// against the user's own DLPack header, 0.6 or later; the versioned calls need 1.0.

#include <dlpack/dlpack.h>
#include <nd/ops/create.h>

#include <memory>
#include <string>

namespace nd {
namespace detail {

inline DLDataType dlpack_type(DType dtype) {
  constexpr int bool_code = 6;  // kDLBool, which headers before 0.8 lack
  const int code = dtype == boolean     ? bool_code
                   : dtype == bf16      ? int{kDLBfloat}
                   : is_floating(dtype) ? int{kDLFloat}
                   : is_unsigned(dtype) ? int{kDLUInt}
                                        : int{kDLInt};
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

inline DType dtype_from_dlpack(DLDataType type) {
  for (const DType dtype : all_dtypes) {
    const DLDataType ours = dlpack_type(dtype);
    if (ours.code == type.code && ours.bits == type.bits && type.lanes == 1) return dtype;
  }
  throw DTypeError("from_dlpack: no dtype has type code " + std::to_string(type.code) + ", " +
                   std::to_string(type.bits) + " bits and " + std::to_string(type.lanes) +
                   " lanes");
}

template <class Managed>
Managed* export_tensor(const NDArray& a) {
  struct Export {
    NDArray array;
    Shape shape;  // copies, since DLPack's pointers are not const
    Strides strides;
    Managed managed;
  };
  auto* const held = new Export{a, a.shape(), a.strides(), {}};
  held->managed.dl_tensor = {.data = a.raw_data(),
                             .device = {kDLCPU, 0},
                             .ndim = a.rank(),
                             .dtype = dlpack_type(a.dtype()),
                             .shape = held->shape.begin(),
                             .strides = held->strides.begin(),
                             .byte_offset = 0};
  held->managed.manager_ctx = held;
  held->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &held->managed;
}

struct ReleaseTensor {
  template <class Managed>
  void operator()(Managed* managed) const {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

template <class Managed>
std::unique_ptr<Managed, ReleaseTensor> own_tensor(Managed* managed) {
  if (managed == nullptr) throw ValueError("from_dlpack: the tensor must not be null");
  return std::unique_ptr<Managed, ReleaseTensor>(managed);
}

template <class Owner>
NDArray import_tensor(Owner owner) {
  const DLTensor& tensor = owner->dl_tensor;
  const auto device = tensor.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
    throw ValueError("from_dlpack: the tensor must be in host memory, and its device type is " +
                     std::to_string(device));
  }
  if (tensor.ndim < 0 || tensor.ndim > max_rank || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    throw ShapeError("from_dlpack: the tensor needs a shape of up to " + std::to_string(max_rank) +
                     " axes, and claims " + std::to_string(tensor.ndim));
  }
  const DType dtype = dtype_from_dlpack(tensor.dtype);
  const Shape shape(std::span(tensor.shape, tensor.ndim));
  static_cast<void>(element_count(shape));  // refuses a shape whose strides would overflow
  const Strides strides = tensor.strides != nullptr
                              ? Strides(std::span(tensor.strides, tensor.ndim))
                              : dense_strides(shape);
  void* const data =
      tensor.data != nullptr ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  return nd::wrap(data, dtype, shape, strides, std::move(owner));
}

}  // namespace detail

/// A tensor that shares `a`'s memory and keeps it alive until its deleter is called. Throws
/// ValueError for a read-only array, since this kind of tensor cannot say that it is one.
[[nodiscard]] inline DLManagedTensor* to_dlpack(const NDArray& a) {
  if (a.is_read_only()) {
    throw ValueError("to_dlpack: the array is read-only; use to_dlpack_versioned, or dup() it");
  }
  return detail::export_tensor<DLManagedTensor>(a);
}

/// An array over the tensor's memory. It takes the tensor over: the deleter is called when the last
/// view goes, or at once if the tensor is refused for its device, dtype, rank or alignment.
[[nodiscard]] inline NDArray from_dlpack(DLManagedTensor* tensor) {
  return detail::import_tensor(detail::own_tensor(tensor));
}

#if defined(DLPACK_MAJOR_VERSION)

/// As `to_dlpack`, for DLPack 1. A read-only array is flagged as such.
[[nodiscard]] inline DLManagedTensorVersioned* to_dlpack_versioned(const NDArray& a) {
  auto* const tensor = detail::export_tensor<DLManagedTensorVersioned>(a);
  tensor->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  tensor->flags = a.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return tensor;
}

/// As `from_dlpack`, for DLPack 1. A tensor that is flagged read-only gives a read-only array.
[[nodiscard]] inline NDArray from_dlpack(DLManagedTensorVersioned* tensor) {
  auto owner = detail::own_tensor(tensor);
  if (tensor->version.major != DLPACK_MAJOR_VERSION) {
    throw ValueError("from_dlpack: the tensor is of DLPack " +
                     std::to_string(tensor->version.major) + ", and this program of DLPack " +
                     std::to_string(DLPACK_MAJOR_VERSION));
  }
  const bool is_read_only = (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  const NDArray a = detail::import_tensor(std::move(owner));
  return is_read_only ? a.read_only() : a;
}

#endif

}  // namespace nd
