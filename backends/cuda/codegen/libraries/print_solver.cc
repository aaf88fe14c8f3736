// A factorisation by cuSOLVER, between a kernel that packs its matrices and kernels that unpack its
// results. Those kernels also give failures the meaning that they have on the CPU.
#include "backends/cuda/codegen/libraries/library_printer.h"
#include "backends/cuda/codegen/libraries/print_library_call.h"

namespace weir::cuda_backend {
namespace {

using core::cat;
using scheduler::LibraryCall;
using scheduler::gpu::SolverMemory;
using Routine = core::Library::Routine;

/// LU and Cholesky carry a NaN through their arithmetic. The others give all NaN for a matrix that
/// is not finite, and cuSOLVER does not say what it does with one, so it never sees one.
bool needs_finite_input(const LibraryCall& call) {
  return call.op.routine != Routine::cholesky && call.op.routine != Routine::lu;
}

/// The points of a matrix of each item, in the order in which that matrix lies in memory.
Shape matrix_points(const LibraryCall& call, const core::Decomposition::Result& matrix) {
  Shape space = call.operand;
  space[matrix.is_row_major ? -2 : -1] = matrix.shape[0];
  space[matrix.is_row_major ? -1 : -2] = matrix.shape.rank() > 1 ? matrix.shape[1] : 1;
  return space;
}

/// Declares the real type T, the row i and the column j, and the record of the current item.
void print_record(Code& code, const LibraryCall& call, const Address& scratch, bool is_row_major) {
  const SolverMemory memory(call);
  const Shape batch = batch_of(call);
  const int last = batch.rank() - 1;
  code.line("using T = ", type_name(call.out.layout.stored), ";");
  code.line("const i64 i = i", last - is_row_major, ", j = i", last - !is_row_major, ";");
  code.line("char* const record = ", scratch.text, " + (",
            position_text(core::normalised(core::dense_strides(batch), batch)), ") * ",
            memory.record_bytes, "ll;");
  code.line("i32* const info = (i32*)(record + ", memory.info, ");");
  code.line("i32* const not_finite = (i32*)(record + ", memory.not_finite, ");");
}

/// The condition under which a result is NaN.
std::string failure_of(const LibraryCall& call) {
  if (call.op.routine == Routine::lu) return "false";  // A zero pivot is no failure.
  if (needs_finite_input(call)) return "*not_finite != 0 || *info != 0";
  // A NaN always reaches the last pivot, and cuSOLVER may not report it.
  return cat("*info != 0 || isnan(((T*)record)[", call.operand[-1] * call.operand[-1] - 1, "])");
}

/// One part of the element (i, j) of a result, as cuSOLVER has left it.
std::string solver_element(const LibraryCall& call, std::size_t index, int parts, int part) {
  const SolverMemory memory(call);
  const core::Decomposition d = call.decomposition();
  const auto at = [&](std::size_t offset, std::int64_t leading) {
    return cat("((T*)(record + ", offset, "))[", parts, " * (i + j * ", leading, ") + ", part, "]");
  };
  switch (d.routine) {
    case Routine::lu:
      if (index == 0) return at(0, d.rows);
      return cat("T(origin_of_row((i64*)(record + ", memory.values, "), ", d.basis_size(), ", i))");
    case Routine::qr: return cat(index == 0 ? "i > j ? 0 : " : "", at(0, d.rows));
    case Routine::eigh: return at(index == 0 ? memory.values : 0, d.rows);
    case Routine::svd:
      return index == 2 ? at(memory.right, d.columns)
                        : at(index == 0 ? memory.values : memory.left, d.rows);
    default: return at(0, d.rows);
  }
}

}  // namespace

void LibraryPrinter::add_solver(const LibraryCall& call) {
  const SolverMemory memory(call);
  const core::Decomposition d = call.decomposition();
  const auto add_call = [&](SolverCall::Routine routine) {
    std::vector<HostAddress> operands;
    for (const std::size_t offset :
         {std::size_t{0}, memory.values, memory.left, memory.right, memory.info}) {
      operands.push_back(in_scratch(call.scratch, offset).host);
    }
    push_call(SolverCall{routine, call.out.layout.stored, d.is_complex, d.rows, d.columns,
                         d.has_vectors() ? d.basis_size() : 0, call.batch().elements(),
                         memory.record_bytes},
              std::move(operands), call.scratch, memory.workspace, memory.workspace_bytes);
  };
  add_solver_input(call);
  add_call(d.routine == Routine::cholesky ? SolverCall::Routine::potrf
           : d.routine == Routine::lu     ? SolverCall::Routine::getrf
           : d.routine == Routine::qr     ? SolverCall::Routine::geqrf
           : d.routine == Routine::eigh   ? SolverCall::Routine::syevd
                                          : SolverCall::Routine::gesvd);
  const std::size_t results = call.op.decomposes() ? d.results().size() : 1;
  for (std::size_t index = 0; index < results; ++index) {
    // Q overwrites R, so it is formed only when R has been unpacked.
    if (d.routine == Routine::qr && index == 1) add_call(SolverCall::Routine::orgqr);
    add_solver_result(call, index);
  }
}

void LibraryPrinter::add_solver_input(const LibraryCall& call) {
  const Shape batch = batch_of(call);
  const std::int64_t rows = call.operand[-2];
  if (needs_finite_input(call)) {
    add_at_each_point(batch, [&](Code& code) {
      print_record(code, call, buffers_[call.scratch], false);
      code.line("*not_finite = 0;");
    });
  }
  add_at_each_point(matrix_points(call, {{rows, call.operand[-1]}, false}), [&](Code& code) {
    print_record(code, call, buffers_[call.scratch], false);
    for (std::size_t part = 0; part < call.in.size(); ++part) {
      code.open();
      code.line("T x = to<T>(", matrix_of(call.in[part], batch, buffers_), "(i, j));");
      if (needs_finite_input(call)) code.line("if (!isfinite(x)) atomicOr(not_finite, 1), x = 0;");
      // LAPACK ignores the imaginary part of the diagonal of a Hermitian matrix.
      if (call.op.routine == Routine::eigh && part == 1) code.line("if (i == j) x = 0;");
      code.line("((T*)record)[", call.in.size(), " * (i + j * ", rows, ") + ", part, "] = x;");
      code.close();
    }
  });
}

void LibraryPrinter::add_solver_result(const LibraryCall& call, std::size_t index) {
  const Shape batch = batch_of(call);
  const bool is_cholesky = call.op.routine == Routine::cholesky;
  const core::Decomposition::Result result =
      is_cholesky ? core::Decomposition::Result{{call.shape[-2], call.shape[-1]}, false, true}
                  : call.decomposition().results()[index];
  const Shape space = matrix_points(call, result);
  const int parts = result.is_complex ? 2 : 1;
  add_at_each_point(space, [&](Code& code) {
    print_record(code, call, buffers_[call.scratch], result.is_row_major);
    code.line("const bool failed = ", failure_of(call), ";");
    for (int part = 0; part < parts; ++part) {
      const std::string value =
          cat("failed ? T(not_a_number()) : ", solver_element(call, index, parts, part));
      if (is_cholesky) {
        code.line(matrix_of(call.out, batch, buffers_), "(i, j) = j > i ? 0 : ", value, ";");
        continue;
      }
      code.line("(", batch_element_of(first_result(call), batch, buffers_), ")[", result.offset,
                " + point % ", result.shape.elements(), " * ", parts, " + ", part, "] = ", value,
                ";");
    }
  });
}

}  // namespace weir::cuda_backend
