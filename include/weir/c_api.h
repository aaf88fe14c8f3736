// The C99 interface to weir: devices, arrays, and calls to functions that C++ has exported.
//
// A device is a name: "cpu", "cpu:1", "cuda" or "cuda:1". Strides count elements, and null strides
// mean row-major order. Any thread may make any call, and threads may share an array.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming)

/// WEIR_OK, or the kind of error as in <weir/error.h>. Later releases may add kinds.
typedef int weir_status;
enum {
  WEIR_OK = 0,
  WEIR_SHAPE_ERROR = 1,
  WEIR_TYPE_ERROR = 2,
  WEIR_INDEX_ERROR = 3,
  WEIR_VALUE_ERROR = 4,
  WEIR_DEVICE_ERROR = 5,
  WEIR_TRANSFER_ERROR = 6,
  WEIR_TRACE_ERROR = 7,
  WEIR_FILE_ERROR = 8,
  WEIR_CHECK_ERROR = 9,
  WEIR_CANCELLED = 10,
  WEIR_INTERNAL_ERROR = 11,
  WEIR_OUT_OF_MEMORY = 12,
  WEIR_OTHER_ERROR = 13  ///< Any other exception, such as one that the exported function throws.
};

typedef int weir_dtype;
enum {
  WEIR_BOOL = 0,
  WEIR_I8 = 1,
  WEIR_U8 = 2,
  WEIR_I32 = 3,
  WEIR_U32 = 4,
  WEIR_I64 = 5,
  WEIR_U64 = 6,
  WEIR_F16 = 7,
  WEIR_BF16 = 8,
  WEIR_F32 = 9,
  WEIR_F64 = 10,
  WEIR_C64 = 11,  ///< float _Complex
  WEIR_C128 = 12  ///< double _Complex
};

/// A call that creates an array sets it to null on failure. Free each array with weir_release().
typedef struct weir_array weir_array;

// NOLINTEND(readability-identifier-naming)

/// The message of this thread's last failure, or "". It is valid until the next failure.
const char* weir_last_error(void);

/// The smallest budget that would have avoided this thread's last failure, or 0 if none is known.
size_t weir_last_needed_bytes(void);

// In these three functions, a null `device` means the default device.
weir_status weir_set_memory_budget(const char* device, size_t bytes);
/// `in_use`, `peak` and `budget` may each be null.
weir_status weir_memory(const char* device, size_t* in_use, size_t* peak, size_t* budget);
weir_status weir_synchronize(const char* device);

weir_status weir_set_num_threads(int count);
weir_status weir_num_threads(int* count);

/// These create a number. In an operation, it takes the type of the arrays it is combined with.
weir_status weir_real(double value, weir_array** out);
weir_status weir_integer(int64_t value, weir_array** out);

/// Copies host memory into a new array on `device`, or on the default device if that is null.
weir_status weir_copy_in(const void* data, weir_dtype dtype, int rank, const int64_t* shape,
                         const int64_t* strides, const char* device, weir_array** out);

/// These wrap the caller's memory without copying it. The memory must outlive the array. `gpu`
/// names the device that the memory is on, or is null for the host. weir writes to it only if the
/// array is a target of weir_call_into(), and never if it was borrowed as const.
weir_status weir_borrow(void* data, weir_dtype dtype, int rank, const int64_t* shape,
                        const int64_t* strides, const char* gpu, weir_array** out);
weir_status weir_borrow_const(const void* data, weir_dtype dtype, int rank, const int64_t* shape,
                              const int64_t* strides, const char* gpu, weir_array** out);

/// Copies the elements to separate host memory of the same shape, converting them to `dtype`.
weir_status weir_copy_out(const weir_array* array, void* data, weir_dtype dtype, int rank,
                          const int64_t* shape, const int64_t* strides);

/// `dtype`, `rank` and `shape` may each be null. The shape is valid until the array is released.
weir_status weir_describe(const weir_array* array, weir_dtype* dtype, int* rank,
                          const int64_t** shape);

/// Does nothing if `array` is null.
void weir_release(weir_array* array);

/// Calls an exported function, and creates an array for each result. No argument is changed or
/// consumed. `results` is overwritten even on failure, so it must not overlap `arguments`.
weir_status weir_call(const char* name, weir_array* const* arguments, int argument_count,
                      weir_array** results, int result_count);

/// Like weir_call(), but writes the results into borrowed arrays of matching shapes and types. A
/// target may also be an argument.
weir_status weir_call_into(const char* name, weir_array* const* arguments, int argument_count,
                           weir_array* const* targets, int target_count);

#ifdef __cplusplus
}
#endif
