#include "backends/cpu/library.h"

#include "backends/cpu/gemm.h"

namespace weir::cpu_backend {
namespace {

/// The address of the element at `index` along the first `rank` axes.
std::byte* element(const scheduler::Ref& ref, const scheduler::Block& block, const Frame& frame,
                   const std::int64_t* index, int rank) {
  const auto size = static_cast<std::int64_t>(size_of(ref.layout.stored));
  return frame.address(place_of(block, ref)) + dot(index, ref.layout.strides.begin(), rank) * size;
}

template <class In, class Out>
void running_sum(const std::byte* in, std::int64_t in_step, std::byte* out, std::int64_t out_step,
                 std::int64_t length, bool reverse) {
  using Wide = std::conditional_t<std::is_integral_v<Out>, std::uint64_t, double>;
  Wide total = 0;
  for (std::int64_t step = 0; step < length; ++step) {
    const std::int64_t i = reverse ? length - 1 - step : step;
    total += core::convert<Wide>(core::read<In>(in + i * in_step * std::int64_t{sizeof(In)}));
    core::write(out + i * out_step * std::int64_t{sizeof(Out)}, core::convert<Out>(total));
  }
}

}  // namespace

void run(const scheduler::MatmulCall& call, const scheduler::Block& block, const Frame& frame) {
  Shape batch = call.shape;
  batch.erase(-1);
  batch.erase(-1);
  const std::size_t bytes = block.buffers[call.scratch].type.bytes();
  const std::span scratch(frame.address(place_of(block, {call.scratch, {}})), bytes);
  for_each_index(batch, [&](const std::int64_t* index) {
    const auto matrix = [&](const scheduler::Ref& ref) {
      return Matrix{element(ref, block, frame, index, batch.rank()), ref.layout.stored,
                    ref.layout.strides[-2], ref.layout.strides[-1]};
    };
    gemm(call.shape[-2], call.shape[-1], call.depth, matrix(call.a), matrix(call.b),
         matrix(call.out), scratch);
  });
}

void run(const scheduler::CumsumCall& call, const scheduler::Block& block, const Frame& frame) {
  const auto sum = core::with_element(call.in.layout.stored, [&]<class In>(In) {
    return core::with_element(call.out.layout.stored,
                              []<class Out>(Out) { return &running_sum<In, Out>; });
  });
  const int axis = call.op.axis;
  Shape others = call.shape;
  others[axis] = 1;
  for_each_index(others, [&](const std::int64_t* index) {
    sum(element(call.in, block, frame, index, others.rank()), call.in.layout.strides[axis],
        element(call.out, block, frame, index, others.rank()), call.out.layout.strides[axis],
        call.shape[axis], call.op.reverse);
  });
}

}  // namespace weir::cpu_backend
