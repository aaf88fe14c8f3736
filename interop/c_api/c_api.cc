#include "weir/c_api.h"

#include <algorithm>
#include <string_view>

#include "core/array/array_state.h"
#include "core/array/transfer_guard.h"
#include "interop/c_api/c_api_status.h"
#include "interop/c_api/exports.h"
#include "interop/foreign_layout.h"
#include "runtime/devices.h"
#include "runtime/transfer.h"

struct weir_array {  // NOLINT(readability-identifier-naming)
  weir::Array value;
};

namespace {

using namespace weir;
using detail::Leaves;
using interop::guarded;

template <class T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) core::fail<ValueError>(what, " is null.");
  return pointer;
}

Device device_named(const char* text) {
  return text != nullptr ? runtime::named_device(text) : default_device();
}

MemoryView memory_at(const void* data, weir_dtype dtype, int rank, const int64_t* shape,
                     const int64_t* strides) {
  static_assert(WEIR_BOOL == static_cast<int>(boolean) && WEIR_C128 == static_cast<int>(c128));
  if (dtype < WEIR_BOOL || dtype > WEIR_C128) {
    core::fail<TypeError>("there is no weir_dtype ", dtype, ".");
  }
  return interop::foreign_memory(data, static_cast<DType>(dtype), rank, shape, strides);
}

Array borrow_on(MemoryView memory, const char* gpu, bool writable) {
  memory.writable = writable;
  if (gpu != nullptr) memory.device = device_named(gpu);
  return borrow(memory);
}

template <class Make>
weir_status make_handle(const char* name, weir_array** out, const Make& make) {
  return guarded(name, [&] {
    *required(out, "the place for the array") = nullptr;
    *out = new weir_array{make()};
  });
}

void check_list(const void* list, int count, const char* item) {
  if (count < 0) core::fail<ValueError>("the ", item, " count is ", count, ".");
  if (count > 0 && list == nullptr) core::fail<ValueError>("the list of ", item, "s is null.");
}

Leaves arrays_of(weir_array* const* handles, int count, const char* item) {
  check_list(handles, count, item);
  Leaves arrays;
  for (int i = 0; i < count; ++i) {
    if (handles[i] == nullptr) core::fail<ValueError>(item, " ", i + 1, " is null.");
    arrays.push_back(handles[i]->value);
  }
  return arrays;
}

std::shared_ptr<const detail::Exported> function_for(const char* name, const Leaves& arguments) {
  auto function = interop::find_export(required(name, "the name"));
  if (function->parameter_count != arguments.size()) {
    core::fail<ValueError>(core::in_quotes(name), " takes ", function->parameter_count,
                           " arguments, and not ", arguments.size(), ".");
  }
  return function;
}

}  // namespace

weir_status weir_set_memory_budget(const char* device, size_t bytes) {
  return guarded(__func__, [&] { device_named(device).set_memory_budget(bytes); });
}

weir_status weir_memory(const char* device, size_t* in_use, size_t* peak, size_t* budget) {
  return guarded(__func__, [&] {
    const MemoryStats stats = device_named(device).memory();
    if (in_use != nullptr) *in_use = stats.in_use;
    if (peak != nullptr) *peak = stats.peak;
    if (budget != nullptr) *budget = stats.budget;
  });
}

weir_status weir_synchronize(const char* device) {
  return guarded(__func__, [&] { device_named(device).synchronize(); });
}

weir_status weir_set_num_threads(int count) {
  return guarded(__func__, [&] { set_num_threads(count); });
}

weir_status weir_num_threads(int* count) {
  return guarded(__func__, [&] { *required(count, "the place for the count") = num_threads(); });
}

weir_status weir_real(double value, weir_array** out) {
  return make_handle(__func__, out, [&] { return Array(value); });
}

weir_status weir_integer(int64_t value, weir_array** out) {
  return make_handle(__func__, out, [&] { return Array(value); });
}

weir_status weir_copy_in(const void* data, weir_dtype dtype, int rank, const int64_t* shape,
                         const int64_t* strides, const char* device, weir_array** out) {
  return make_handle(__func__, out, [&] {
    return array(memory_at(data, dtype, rank, shape, strides), {}, device_named(device));
  });
}

weir_status weir_borrow(void* data, weir_dtype dtype, int rank, const int64_t* shape,
                        const int64_t* strides, const char* gpu, weir_array** out) {
  return make_handle(__func__, out, [&] {
    return borrow_on(memory_at(data, dtype, rank, shape, strides), gpu, true);
  });
}

weir_status weir_borrow_const(const void* data, weir_dtype dtype, int rank, const int64_t* shape,
                              const int64_t* strides, const char* gpu, weir_array** out) {
  return make_handle(__func__, out, [&] {
    return borrow_on(memory_at(data, dtype, rank, shape, strides), gpu, false);
  });
}

weir_status weir_copy_out(const weir_array* array, void* data, weir_dtype dtype, int rank,
                          const int64_t* shape, const int64_t* strides) {
  return guarded(__func__, [&] {
    const Array& source = required(array, "the array")->value;
    const Array target = borrow_on(memory_at(data, dtype, rank, shape, strides), nullptr, true);
    if (source.shape() != target.shape()) {
      core::fail<ShapeError>("the array has the shape ", source.shape(), ", and the memory ",
                             target.shape(), ".");
    }
    if (core::is_on_device(source)) core::check_read(core::state_of(source).type);
    runtime::write_to_host(source, target);
  });
}

weir_status weir_describe(const weir_array* array, weir_dtype* dtype, int* rank,
                          const int64_t** shape) {
  return guarded(__func__, [&] {
    const Array& value = required(array, "the array")->value;
    if (dtype != nullptr) *dtype = static_cast<weir_dtype>(value.dtype());
    if (rank != nullptr) *rank = value.ndim();
    if (shape != nullptr) *shape = value.shape().begin();
  });
}

void weir_release(weir_array* array) { delete array; }

weir_status weir_call(const char* name, weir_array* const* arguments, int argument_count,
                      weir_array** results, int result_count) {
  return guarded(__func__, [&] {
    check_list(results, result_count, "result");
    std::fill_n(results, result_count, nullptr);
    const Leaves given = arrays_of(arguments, argument_count, "argument");
    const Leaves values = function_for(name, given)->call(given);
    if (std::ssize(values) != result_count) {
      core::fail<ShapeError>(core::in_quotes(name), " has ", values.size(), " results, and not ",
                             result_count, ".");
    }
    std::vector<std::unique_ptr<weir_array>> handles;
    handles.reserve(values.size());
    for (const Array& value : values) {
      handles.push_back(std::make_unique<weir_array>(weir_array{value}));
    }
    for (int i = 0; i < result_count; ++i) results[i] = handles[i].release();
  });
}

weir_status weir_call_into(const char* name, weir_array* const* arguments, int argument_count,
                           weir_array* const* targets, int target_count) {
  return guarded(__func__, [&] {
    const Leaves given = arrays_of(arguments, argument_count, "argument");
    Leaves out = arrays_of(targets, target_count, "target");
    for (int i = 0; i < target_count; ++i) {
      if (core::storage_if<core::Borrowed>(out[i]) == nullptr) {
        core::fail<ValueError>("target ", i + 1,
                               " is not borrowed memory. Borrow some, or use weir_call.");
      }
    }
    function_for(name, given)->call_into(out, given);
  });
}
