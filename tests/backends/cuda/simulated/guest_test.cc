// weir as a guest in a program that uses CUDA itself: on its streams, and on its memory.
#include <bit>
#include <cstdint>
#include <thread>

#include "tests/backends/cuda/simulated/simulated.h"

namespace weir::test {
namespace {

using testing::Each;

/// The host program has made the primary context current, and holds some of the GPU's memory.
class Guest : public Simulated {
 protected:
  static constexpr std::size_t capacity = 20'001;  // In words of 4 bytes.

  void SetUp() override {
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    cuCtxPushCurrent(context);
    ASSERT_EQ(cuMemAlloc(&memory, 4 * capacity), CUDA_SUCCESS);
  }

  void TearDown() override {
    gpu.use_own_stream();
    gpu.synchronize();
    cuMemFree(memory);
    cuCtxPopCurrent(&context);
    cuDevicePrimaryCtxRelease(0);
    Simulated::TearDown();
  }

  void fill(float value, CUstream stream) const {
    cuMemsetD32Async(memory, std::bit_cast<std::uint32_t>(value), capacity, stream);
  }

  Array borrowed(std::size_t first_word, DType dtype, const Shape& shape) const {
    return borrow({.data = std::bit_cast<void*>(memory + 4 * first_word),
                   .dtype = dtype,
                   .shape = shape,
                   .writable = true,
                   .device = gpu});
  }

  const Device gpu = cuda(0);
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
};

TEST_F(Guest, WorksOnTheHostsStreamAndMemory) {
  CUstream stream = nullptr;
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  gpu.use_stream(stream);
  EXPECT_EQ(gpu.stream(), stream);
  cuMemsetD32Async(memory, 3, capacity, stream);

  // The array starts 4 bytes into the allocation, so that wide loads would be misaligned.
  Array field = borrowed(1, i32, {20'000});
  const auto counts =
      counts_of([&] { jit([](const Array& x) { return x * x; }).into(field, field); });
  EXPECT_EQ(counts.copies + counts.device_allocations + counts.sleeping_waits, 0);
  EXPECT_THAT(field.to_vector<int>(), Each(9));
  CUcontext current = nullptr;
  cuCtxGetCurrent(&current);
  EXPECT_EQ(current, context);
  EXPECT_THAT(message_of<DeviceError>(
                  [&] { return borrow({.data = &current, .shape = {1}, .device = gpu}); }),
              HasSubstr("not in the memory of cuda:0"));

  gpu.use_own_stream();
  cuStreamDestroy(stream);
}

// In a program that is built with per-thread default streams, null means the thread's own stream.
// The legacy stream is ordered with that too.
TEST_F(Guest, StreamZeroIsTheDefaultStream) {
  const auto double_thrice = jit([](const Array& x) {
    return fori_loop(
        0, 3, [](const Array&, const Array& y) { return y + roll(y, 1, 0); }, x);
  });
  const Array field = borrowed(0, f32, {5000});
  gpu.use_stream(nullptr);
  EXPECT_EQ(gpu.stream(), CU_STREAM_LEGACY);
  for (CUstream hosts : {CUstream{}, CU_STREAM_PER_THREAD}) {
    fill(1, hosts);
    const Array result = double_thrice(field);
    fill(5, hosts);
    std::thread([&] { EXPECT_THAT(values(result), Each(8)); }).join();
    EXPECT_THAT(values(field), Each(5));
  }
}

TEST_F(Guest, ThePerThreadStreamIsRefused) {
  void* const before = gpu.stream();
  EXPECT_THAT(message_of<ValueError>([&] { gpu.use_stream(CU_STREAM_PER_THREAD); }),
              AllOf(HasSubstr("guest_test.cc"), HasSubstr("a different stream on each thread")));
  EXPECT_EQ(gpu.stream(), before);
}

TEST_F(Guest, ItsOwnStreamTakesOverBehindTheHostsWork) {
  void* const own = gpu.stream();
  CUstream stream = nullptr;
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  gpu.use_stream(stream);
  fill(2, stream);
  gpu.use_own_stream();
  EXPECT_EQ(gpu.stream(), own);
  EXPECT_THAT(values(borrowed(0, f32, {9})), Each(2));
  cuStreamDestroy(stream);
}

TEST_F(Guest, AProgramThatNamesNoStreamHasNoRace) {
  fill(2, nullptr);
  const Array result = borrowed(0, f32, {9}) + 1;
  fill(5, nullptr);
  EXPECT_THAT(values(result), Each(3));
}

TEST_F(Guest, MultipliesMatricesAtAnyAddress) {
  fill(0.5, nullptr);
  const auto square_matrix = jit([](const Array& x) { return matmul(x, x); });
  for (const std::size_t first_word : {0, 1, 4}) {
    SCOPED_TRACE(first_word);
    Array result = borrowed(10'000 + first_word, f32, {68, 68});
    const auto counts = counts_of([&] {
      square_matrix.into(result, borrowed(first_word, f32, {68, 68}));
    });
    EXPECT_THAT(values(result), Each(17));
    // cuBLAS works on the matrices where they lie, so no kernel copies them.
    EXPECT_EQ(counts.kernels_executed, 0);
    EXPECT_EQ(counts.cublas_calls, 1);
  }
}

}  // namespace
}  // namespace weir::test
