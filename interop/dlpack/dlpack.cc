#include "weir/dlpack.h"

#include <array>
#include <bit>
#include <type_traits>

#include "core/array/array_state.h"
#include "core/base/caller.h"
#include "core/memory/loan.h"
#include "core/memory/machine.h"
#include "interop/dlpack/dlpack_abi.h"
#include "interop/foreign_layout.h"
#include "ops/trace/trace.h"

namespace weir {
namespace {

DLDataType dlpack_type(DType dtype) {
  const auto with_code = [&](int code) {
    return DLDataType{static_cast<std::uint8_t>(code),
                      static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
  };
  if (dtype == boolean) return with_code(interop::dlpack_bool);
  if (dtype == bf16) return with_code(kDLBfloat);
  if (is_complex(dtype)) return with_code(kDLComplex);
  if (is_floating(dtype)) return with_code(kDLFloat);
  return with_code(is_unsigned(dtype) ? kDLUInt : kDLInt);
}

DType dtype_from(DLDataType type) {
  for (const DType dtype : {boolean, i8, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64, c128}) {
    const DLDataType known = dlpack_type(dtype);
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1) return dtype;
  }
  core::fail<TypeError>("weir has no type with the DLPack code ", int{type.code}, ", ",
                        int{type.bits}, " bits and ", type.lanes,
                        " lanes. Convert the tensor first.");
}

std::optional<Device> gpu_from(const DLDevice& device) {
  // A newer producer's value may be outside the range of this header's enum.
  const auto kind = std::bit_cast<std::int32_t>(device.device_type);
  if (kind == kDLCPU || kind == kDLCUDAHost) return std::nullopt;
  if (kind == kDLCUDA) return cuda(device.device_id);
  core::fail<DeviceError>("the tensor's DLPack device type is ", kind,
                          ", and weir takes only kDLCPU, kDLCUDAHost and kDLCUDA.");
}

template <class Managed>
std::shared_ptr<const void> adopt(Managed* tensor) {
  if (tensor == nullptr) core::fail<ValueError>("the tensor is null.");
  return std::shared_ptr<Managed>(tensor, [](Managed* adopted) {
    if (adopted->deleter != nullptr) adopted->deleter(adopted);
  });
}

Array borrow_tensor(const DLTensor& tensor, bool writable, std::shared_ptr<const void> owner) {
  const auto* base = static_cast<const std::byte*>(tensor.data);
  MemoryView memory =
      interop::foreign_memory(base != nullptr ? base + tensor.byte_offset : nullptr,
                              dtype_from(tensor.dtype), tensor.ndim, tensor.shape, tensor.strides);
  memory.writable = writable;
  memory.owner = std::move(owner);
  memory.device = gpu_from(tensor.device);
  return borrow(memory);
}

/// The state behind an exported tensor. It holds an Array, so that the storage cannot be donated.
template <class Managed>
struct Loan {
  Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): it is filled in.
  Array array;
  std::array<std::int64_t, max_rank> shape{}, strides{};
};

/// Whether the consumer may write: the array is not a broadcast, and no other handle sees it.
bool may_be_written(const Array& array) {
  const core::ArrayState& state = core::state_of(array);
  for (int axis = 0; axis < array.ndim(); ++axis) {
    if (state.layout.strides[axis] == 0 && array.shape()[axis] > 1) return false;
  }
  if (const auto* borrowed = core::storage_if<core::Borrowed>(array)) return borrowed->writable;
  if (core::storage_if<core::Scalar>(array) != nullptr)
    return core::Handles::state(array).use_count() == 1;
  return core::is_last_handle(array);
}

DLDevice dlpack_device(std::optional<Device> device) {
  if (!device || !device->is_gpu()) return {kDLCPU, 0};
  const std::string name = device->name();
  return {kDLCUDA, core::parse_integer(name.substr(name.find(':') + 1))};
}

template <class Managed>
Managed* lend(const Operand& x) {
  const ops::PauseTracing pause;
  (void)core::data(*x);  // Throws for an array without values, such as a traced one.
  const bool widens = core::state_of(*x).layout.stored != x->dtype();
  auto loan = std::make_unique<Loan<Managed>>();
  Array& array = loan->array;
  array = widens ? copy(*x) : *x;
  const auto* borrowed = core::storage_if<core::Borrowed>(array);
  if (borrowed != nullptr && borrowed->loan != nullptr) borrowed->loan->pin();
  if (array.device() && array.device()->is_gpu()) array.device()->synchronize();

  // Some consumers check every stride to recognise a dense array, even on axes of size 1.
  std::int64_t dense = 1;
  for (int axis = array.ndim() - 1; axis >= 0; --axis) {
    const std::int64_t size = array.shape()[axis];
    loan->shape[axis] = size;
    loan->strides[axis] = size > 1 ? core::state_of(array).layout.strides[axis] : dense;
    if (array.size() > 0) dense *= size;
  }
  Managed& managed = loan->managed;
  managed.dl_tensor = {.data = array.size() > 0 ? core::data(array) : nullptr,
                       .device = dlpack_device(array.device()),
                       .ndim = array.ndim(),
                       .dtype = dlpack_type(array.dtype()),
                       .shape = loan->shape.data(),
                       .strides = loan->strides.data(),
                       .byte_offset = 0};
  managed.deleter = [](Managed* self) { delete static_cast<Loan<Managed>*>(self->manager_ctx); };
  if (x.owner() != nullptr) *x.owner() = Array();
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    managed.version = interop::dlpack_version;
    if (widens) managed.flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
    if (!may_be_written(array)) managed.flags |= DLPACK_FLAG_BITMASK_READ_ONLY;
  }
  managed.manager_ctx = loan.release();
  return &managed;
}

}  // namespace

Array from_dlpack(DLManagedTensorVersioned* tensor, Site site) {
  const core::CallerScope scope("from_dlpack", site);
  auto owner = adopt(tensor);
  if (tensor->version.major != interop::dlpack_version.major) {
    core::fail<ValueError>("the tensor is of DLPack ", tensor->version.major, ", and weir reads ",
                           interop::dlpack_version.major, ".");
  }
  const bool writable = (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0;
  return borrow_tensor(tensor->dl_tensor, writable, std::move(owner));
}

Array from_dlpack(DLManagedTensor* tensor, Site site) {
  const core::CallerScope scope("from_dlpack", site);
  auto owner = adopt(tensor);
  return borrow_tensor(tensor->dl_tensor, true, std::move(owner));
}

DLManagedTensorVersioned* to_dlpack(const Operand& x) {
  const core::CallerScope scope("to_dlpack", x.site());
  return lend<DLManagedTensorVersioned>(x);
}

DLManagedTensor* to_legacy_dlpack(const Operand& x) {
  const core::CallerScope scope("to_legacy_dlpack", x.site());
  return lend<DLManagedTensor>(x);
}

}  // namespace weir
