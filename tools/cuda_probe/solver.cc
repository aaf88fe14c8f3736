// How much workspace cuSOLVER wants, how it reports failures, and whether it could be captured.
#include "backends/cuda/nvidia/solver.h"

#include <cmath>
#include <vector>

#include "tools/cuda_probe/library_call.h"

namespace probe {
namespace {

using weir::core::Library;
using Routine = SolverCall::Routine;

/// What a plan reserves for a call that computes all its vectors, if the budget is tight.
std::size_t reserved_for(Library::Routine routine, const SolverCall& call) {
  const weir::scheduler::Ref ref{0, {call.dtype, {}}};
  const weir::scheduler::LibraryCall step{{},
                                          {call.rows, call.columns},
                                          {routine, Library::Vectors::reduced},
                                          std::vector(call.is_complex ? 2 : 1, ref),
                                          ref,
                                          0};
  return weir::scheduler::gpu::SolverMemory(step).workspace_bytes +
         weir::scheduler::gpu::least_blas_workspace;
}

/// A factorisation of the identity in f64, with one element of the diagonal replaced.
class Factorisation {
 public:
  static constexpr std::int64_t n = 300;

  Factorisation(const Rig& rig, const Solver& solver, Routine routine, double planted)
      : rig_(rig),
        solver_(solver),
        call_{routine, weir::f64, false, n, n, 0, 1, 0},
        sizes_(solver.workspace(call_)),
        workspace_(sizes_.device_bytes + 1),
        host_(sizes_.host_bytes) {
    std::vector<double> matrix(n * n);
    for (std::int64_t k = 0; k < n; ++k) matrix[k * n + k] = k == 5 ? planted : 1;
    matrix.back() = 4;
    matrix[n * n - 2] = matrix[n * n - n - 1] = 1;
    upload(rig, pointer_to(matrix_), std::as_bytes(std::span(matrix)));
  }

  void run() {
    const LibraryArguments arguments{
        {pointer_to(matrix_), pointer_to(pivots_), nullptr, nullptr, pointer_to(info_)},
        pointer_to(workspace_),
        sizes_.device_bytes};
    solver_.run(call_, arguments, host_, rig_.stream());
  }

  int info() const { return rig_.read<int>(info_.address); }

  /// This is 3 once the column before it has been eliminated.
  double last_pivot() const { return rig_.read<double>(matrix_.address + 8 * (n * n - 1)); }

 private:
  const Rig& rig_;
  const Solver& solver_;
  SolverCall call_;
  Solver::Workspace sizes_;
  Memory matrix_{8 * n * n}, pivots_{8 * n}, info_{4}, workspace_;
  std::vector<std::byte> host_;
};

}  // namespace

// If a plan has reserved too little, the backend allocates the workspace beyond the plan's peak.
void solver_workspaces() {
  struct Case {
    const char* name;
    Routine routine;
    Library::Routine serves;
  };
  const Rig rig;
  const Solver solver;
  for (const auto& [name, routine, serves] :
       {Case{"potrf", Routine::potrf, Library::Routine::cholesky},
        Case{"getrf", Routine::getrf, Library::Routine::lu},
        Case{"geqrf", Routine::geqrf, Library::Routine::qr},
        Case{"orgqr", Routine::orgqr, Library::Routine::qr},
        Case{"syevd", Routine::syevd, Library::Routine::eigh},
        Case{"gesvd", Routine::gesvd, Library::Routine::svd}}) {
    for (const auto& [m, n] :
         {std::pair(100, 100), {1000, 1000}, {10'000, 10'000}, {100'000, 100}}) {
      if (m != n && (routine == Routine::potrf || routine == Routine::syevd)) continue;
      for (const bool is_complex : {false, true}) {
        const SolverCall call{routine, is_complex ? weir::f64 : weir::f32, is_complex, m, n, n, 1,
                              0};
        const Solver::Workspace needed = solver.workspace(call);
        const std::size_t reserved = reserved_for(serves, call);
        const std::string title = cat(name, " of ", m, 'x', n, is_complex ? " in c128" : " in f32");
        fact(title + ": workspace", cat(needed.device_bytes, " bytes where at least ", reserved,
                                        " are reserved, and ", needed.host_bytes, " on the host"));
        rule(title + ": fits the least workspace", needed.device_bytes <= reserved ? "yes" : "no");
      }
    }
  }
}

void solver_failures() {
  const Rig rig;
  const Solver solver;
  Factorisation indefinite(rig, solver, Routine::potrf, -1);
  indefinite.run();
  need("potrf reports a negative pivot", indefinite.info() != 0);
  Factorisation nan(rig, solver, Routine::potrf, std::nan(""));
  nan.run();
  need("potrf reports a NaN, or carries it to the last pivot",
       nan.info() != 0 || std::isnan(nan.last_pivot()));
  Factorisation singular(rig, solver, Routine::getrf, 0);
  singular.run();
  need("getrf goes on past a zero pivot", singular.last_pivot() == 3);
}

// The backend never captures cuSOLVER. If these succeed, it could keep such loops in one graph.
void solver_captures() {
  const Rig rig;
  const Solver solver;
  for (const Routine routine : {Routine::potrf, Routine::getrf}) {
    const std::string title = routine == Routine::potrf ? "potrf" : "getrf";
    Factorisation problem(rig, solver, routine, 1);
    try {
      (void)report_nodes(title, capture_call(rig, [&] { problem.run(); }).get());
      rule(title + ": can be captured", "yes");
    } catch (const weir::Error&) {
      rule(title + ": can be captured", "no");
    }
  }
}

}  // namespace probe
