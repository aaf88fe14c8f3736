#include "backends/cpu/linalg/library.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/linalg/factorise.h"
#include "backends/cpu/linalg/gemm.h"
#include "backends/cpu/linalg/small_decompositions.h"
#include "backends/cpu/linalg/sort.h"
#include "backends/linalg/lapack.h"
#include "core/graph/host_routine.h"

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
  auto total = static_cast<Wide>(-0.0);
  for (std::int64_t step = 0; step < length; ++step) {
    const std::int64_t i = reverse ? length - 1 - step : step;
    total += core::convert<Wide>(core::read<In>(in + i * in_step * std::int64_t{sizeof(In)}));
    core::write(out + i * out_step * std::int64_t{sizeof(Out)}, core::convert<Out>(total));
  }
}

/// Turns the plain product c = a b into that of an absorbing Matmul. The two differ only in a row
/// whose tangents are all structural zeros, and where a structural zero has made a NaN.
void absorb_zeros(const scheduler::MatmulCall& call, Matrix a, Matrix b, Matrix c) {
  const auto at = [](const Matrix& m, std::int64_t row, std::int64_t column) {
    return core::with_element(m.dtype, [&]<class T>(T) {
      return core::convert<double>(core::read<T>(from(m, row, column).data));
    });
  };
  const auto is_structural = [](double t) { return t == 0 && std::signbit(t); };
  for (std::int64_t i = 0; i < call.shape[-2]; ++i) {
    std::int64_t first = 0;
    while (first < call.depth && is_structural(at(a, i, first))) ++first;
    double* const row = reinterpret_cast<double*>(from(c, i, 0).data);
    for (std::int64_t j = 0; j < call.shape[-1]; ++j) {
      double& total = row[j * c.column_stride];
      if (first < call.depth && !std::isnan(total)) continue;
      total = -0.0;
      for (std::int64_t k = first; k < call.depth && !std::isnan(total); ++k) {
        if (const double t = at(a, i, k); !is_structural(t)) total += t * at(b, k, j) + 0.0;
      }
    }
  }
}

void decompose_batch(const scheduler::LibraryCall& call, const scheduler::Block& block,
                     const Frame& frame, std::span<std::byte> scratch) {
  using Method = core::Decomposition::Method;
  const core::Decomposition decomposition = call.decomposition();
  const Method method = decomposition.method();
  const Shape batch = call.batch();
  std::array<BatchItem, scheduler::LibraryCall::lanes> group{};
  std::size_t count = 0;
  const auto finish_group = [&] {
    decompose_small(decomposition, call.shape[-1], std::span(group).first(count), scratch.data());
    count = 0;
  };
  for_each_index(batch, [&](const std::int64_t* index) {
    const auto matrix = [&](const scheduler::Ref& ref) {
      return Matrix{element(ref, block, frame, index, batch.rank()), ref.layout.stored,
                    ref.layout.strides[-2], ref.layout.strides[-1]};
    };
    BatchItem item{matrix(call.in[0]), {}, element(call.out, block, frame, index, batch.rank())};
    if (decomposition.is_complex) item.imag = matrix(call.in[1]);
    if (method == Method::blocked) return lu(decomposition.rows, item.real, item.results, scratch);
    if (method == Method::lapack)
      return decompose_with_lapack(decomposition, item.real, item.imag, item.results,
                                   scratch.data());
    group[count++] = item;
    if (count == group.size()) finish_group();
  });
  if (count > 0) finish_group();
}

}  // namespace

void run(const scheduler::LibraryCall& call, const scheduler::Block& block, const Frame& frame) {
  using Kind = core::Library::Routine;
  const std::span scratch(frame.address(place_of(block, {call.scratch, {}})),
                          block.buffers[call.scratch].type.bytes());
  if (call.op.decomposes()) return decompose_batch(call, block, frame, scratch);
  const Shape batch = call.batch();
  for_each_index(batch, [&](const std::int64_t* index) {
    const auto matrix = [&](const scheduler::Ref& ref) {
      return Matrix{element(ref, block, frame, index, batch.rank()), ref.layout.stored,
                    ref.layout.strides[-call.op.operand_rank()], ref.layout.strides[-1]};
    };
    const Matrix a = matrix(call.in[0]);
    const Matrix out = matrix(call.out);
    switch (call.op.routine) {
      case Kind::sort: return sort(call.shape[-1], a, out, scratch.data());
      case Kind::argsort: return argsort(call.shape[-1], a, out, scratch.data());
      case Kind::cholesky: return cholesky(call.shape[-2], a, out, scratch);
      default:
        return solve_lower(call.shape[-2], call.shape[-1], a, matrix(call.in[1]), out,
                           call.op.routine == Kind::solve_unit_lower, scratch);
    }
  });
}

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
    if (call.op.absorbing) absorb_zeros(call, matrix(call.a), matrix(call.b), matrix(call.out));
  });
}

void run(const scheduler::HostStep& call, const scheduler::Block& block, const Frame& frame) {
  if (frame.progress->must_stop()) return;
  const auto address = [&](const scheduler::Ref& ref) {
    return frame.address(place_of(block, ref));
  };
  try {
    std::vector<core::HostArray> operands(call.in.size());
    for (std::size_t k = 0; k < operands.size(); ++k)
      operands[k] = {address(call.in[k]), &call.types[k]};
    call.routine->function(operands, address(call.out),
                           {address({call.scratch, {}}), call.routine->scratch_bytes});
  } catch (...) {
    frame.progress->failure =
        Failure{.kind = Failure::Kind::thrown, .origin = -1, .exception = std::current_exception()};
  }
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
