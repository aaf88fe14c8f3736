// What cuBLAS leaves in a capture, and whether that runs as a child graph in a nested loop.
#include "backends/cuda/nvidia/blas.h"

#include <deque>
#include <vector>

#include "tools/cuda_probe/library_call.h"

namespace probe {
namespace {

using weir::KiB;
using weir::MiB;

struct Size {
  std::int64_t rows, columns, depth, batch;
};

/// A call whose operands are all ones, and start `skew` elements past a multiple of 256. A batch of
/// more than eight solves gets arrays of pointers, as it does in the backend.
class Problem {
 public:
  Problem(const Rig& rig, BlasCall::Kind kind, weir::DType dtype, Size size, std::size_t workspace,
          std::size_t skew = 0)
      : rig_(rig),
        call_{kind,       dtype,      size.rows, size.columns,
              size.depth, size.batch, {},        kind != BlasCall::Kind::product && size.batch > 8},
        result_type_(dtype == weir::f64 ? weir::f64 : weir::f32),
        arguments_{{}, allocate(workspace), workspace} {
    add_operand(dtype, size.rows, size.depth, skew);
    if (kind == BlasCall::Kind::product) add_operand(dtype, size.depth, size.columns, skew);
    add_operand(result_type_, size.rows, size.columns, skew);
  }

  GraphHandle capture(const Blas& blas) const {
    return capture_call(rig_, [&] { run(blas); });
  }

  void run(const Blas& blas) const { blas.run(call_, arguments_, rig_.stream()); }

  /// A solve takes the differences down each column, so each lowers the second element by one.
  bool is_right_after(int runs) const {
    const CUdeviceptr second = last_matrix_ + size_of(result_type_);
    const double found =
        result_type_ == weir::f32 ? rig_.read<float>(second) : rig_.read<double>(second);
    return found ==
           static_cast<double>(call_.kind == BlasCall::Kind::product ? call_.depth : 1 - runs);
  }

 private:
  std::byte* allocate(std::size_t bytes) { return pointer_to(memory_.emplace_back(bytes)); }

  void add_operand(weir::DType dtype, std::int64_t rows, std::int64_t columns, std::size_t skew) {
    const std::size_t bytes = rows * columns * size_of(dtype);
    std::byte* operand =
        allocate(skew * size_of(dtype) + call_.batch * bytes) + skew * size_of(dtype);
    const auto elements = static_cast<std::uint64_t>(call_.batch * rows * columns);
    rig_.launch("ones", {device_address(operand), elements, size_of(dtype)}, 16, 256);
    std::vector<CUdeviceptr> matrices(call_.batch);
    for (std::size_t item = 0; item < matrices.size(); ++item)
      last_matrix_ = matrices[item] = device_address(operand) + item * bytes;
    if (call_.has_pointers) {
      operand = allocate(8 * matrices.size());
      upload(rig_, operand, std::as_bytes(std::span(matrices)));
    }
    call_.layouts.push_back({false, rows, rows * columns});
    arguments_.operands.push_back(operand);
  }

  const Rig& rig_;
  BlasCall call_;
  weir::DType result_type_;
  std::deque<Memory> memory_;
  LibraryArguments arguments_;
  CUdeviceptr last_matrix_ = 0;
};

bool runs_rightly(const Rig& rig, const Blas& blas, const Problem& problem,
                  const std::string& title) {
  try {
    return problem.is_right_after(run_as_the_backend(rig, title, [&] { problem.run(blas); }));
  } catch (const weir::Error& error) {
    fact(title + ": error", error.what());
    return false;
  }
}

void try_sizes(BlasCall::Kind kind, const char* routine, const std::vector<weir::DType>& dtypes,
               std::vector<Size> sizes) {
  const Rig rig;
  const Blas blas;
  if (is_simulated()) sizes.resize(2);
  for (const weir::DType dtype : dtypes) {
    for (const Size& size : sizes) {
      // The least and the most that the scheduler gives.
      for (const std::size_t workspace : {16 * KiB, 32 * MiB}) {
        const std::string title =
            cat(routine, " in ", dtype, ", ", size.batch, " of ", size.rows, 'x', size.columns, 'x',
                size.depth, " with ", weir::format_bytes(workspace));
        const Problem problem(rig, kind, dtype, size, workspace);
        need(title + ": is right", runs_rightly(rig, blas, problem, title));
      }
    }
  }
}

/// A misaligned address ruins the context, so these have probes of their own.
void try_alignments(const std::vector<weir::DType>& dtypes) {
  const Rig rig;
  const Blas blas;
  const std::int64_t n = is_simulated() ? 16 : 512;
  for (const weir::DType dtype : dtypes) {
    for (const auto kind : {BlasCall::Kind::product, BlasCall::Kind::solve}) {
      if (kind == BlasCall::Kind::solve && dtype == weir::bf16) continue;
      for (const std::int64_t batch : {1, 9}) {
        const std::string title = cat(kind == BlasCall::Kind::product ? "gemm" : "trsm", " in ",
                                      dtype, ", ", batch, " aligned only to an element");
        const Problem problem(rig, kind, dtype, {n, n, n, batch}, 32 * MiB, 1);
        need(title + ": is right", runs_rightly(rig, blas, problem, title));
      }
    }
  }
}

}  // namespace

void alignment_f32() { try_alignments({weir::f32, weir::bf16}); }
void alignment_f64() { try_alignments({weir::f64}); }

// The long sums are those that cuBLAS may split. In bf16 they are right only if they add in f32.
void products() {
  try_sizes(BlasCall::Kind::product, "gemm", {weir::f32, weir::f64, weir::bf16},
            {{64, 64, 64, 1},
             {16, 16, 16, 64},
             {2048, 2048, 2048, 1},
             {192, 65536, 192, 1},
             {192, 192, 65535, 1},
             {8, 8, 1'000'001, 1}});
}

void solves() {
  try_sizes(BlasCall::Kind::solve, "trsm", {weir::f32, weir::f64},
            {{64, 64, 64, 1},
             {16, 16, 16, 64},
             {512, 512, 512, 4},
             {512, 512, 512, 9},
             {2048, 1, 2048, 1},
             {2048, 2048, 2048, 1}});
}

// If the driver refuses an update, the backend builds the graph again, which only takes longer.
void updates() {
  const Rig rig;
  const Blas blas;
  const std::int64_t n = is_simulated() ? 16 : 1024;
  for (const std::size_t skew : {0, 1}) {
    const Problem before(rig, BlasCall::Kind::product, weir::f32, {n, n, n, 1}, 32 * MiB);
    const Problem after(rig, BlasCall::Kind::product, weir::f32, {n, n, n, 1}, 32 * MiB, skew);
    const NestedLoop loop(rig, before.capture(blas).get());
    loop.launch();
    const std::string title = cat("A product in a nested loop, updated to addresses with ",
                                  skew == 0 ? "the same" : "less", " alignment");
    CUresult result = CUDA_SUCCESS;
    const double time = rig.seconds([&] { result = loop.update(after.capture(blas).get()); });
    rule(title, result);
    if (result != CUDA_SUCCESS) continue;
    figure(title + ": capture and update", 1e6 * time, "us");
    loop.launch();
    need(title + ": is right", before.is_right_after(1) && after.is_right_after(1));
  }
}

}  // namespace probe
