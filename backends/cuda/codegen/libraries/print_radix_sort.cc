// The launches of device/radix_sort.cuh: three kernels, each of which runs once in every pass.
#include "backends/cuda/codegen/libraries/library_printer.h"
#include "backends/cuda/codegen/libraries/print_library_call.h"
#include "core/base/caller.h"

namespace weir::cuda_backend {

void LibraryPrinter::add_radix_sort(const scheduler::LibraryCall& call) {
  using scheduler::gpu::SortMemory;
  const SortMemory memory(call);
  core::ensure(block_.buffers[call.scratch].type.bytes() >= memory.bytes,
               "the plan has reserved a sort's scratch");
  const Shape batch = batch_of(call);
  const std::int64_t rows = batch.elements(), length = call.shape[-1];
  const auto of_row = [&](DType dtype, std::size_t offset, std::int64_t size) {
    return core::cat("(", type_name(dtype), "*)(", in_scratch(call.scratch, offset).text,
                     ") + row * ", size);
  };
  // Each row has `shares` blocks, and `method` is told which of them it is.
  const auto kernel = [&](const char* method, std::int64_t shares, int threads) {
    Code code;
    code.line("const i64 row = blockIdx.x / ", shares, ";");
    print_point(code, "row", batch);
    code.line("RadixSort<", stored_name(call.in[0].layout.stored), ", ", type_name(memory.key),
              ", ", type_name(memory.position), ">{", vector_of(call.in[0], -1, batch, buffers_),
              ", ", vector_of(call.out, -1, batch, buffers_), ", ", of_row(memory.key, 0, length),
              ", ", rows * length, ", ", of_row(memory.position, memory.positions, length), ", ",
              of_row(memory.position, memory.counts, SortMemory::digits * (memory.parts + 1)), ", ",
              length, ", ", memory.part_length, ", ", memory.parts, ", int(args.at[0])}.", method,
              "(blockIdx.x % ", shares, ");");
    return Launch{module_.add(code, threads), rows * shares, threads};
  };
  std::vector<Launch> launches{kernel("count", memory.parts, block_threads),
                               kernel("add_up", SortMemory::digits, 32),
                               kernel("scatter", memory.parts, block_threads)};
  for (int pass = 0; pass < memory.passes; ++pass) {
    for (Launch& launch : launches) {
      launch.words[0] = pass;
      push_(launch);
    }
  }
}

}  // namespace weir::cuda_backend
