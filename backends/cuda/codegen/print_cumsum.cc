#include "backends/cuda/codegen/print_cumsum.h"

#include <algorithm>

#include "scheduler/gpu/division.h"

namespace weir::cuda_backend {
namespace {

using core::cat;

/// Opens a loop over the segments of all lines, and has the expressions for the current one.
class SegmentLoop {
 public:
  SegmentLoop(Code& code, const scheduler::CumsumCall& call, const Buffers& buffers,
              ExecutionScope scope)
      : call_(call), buffers_(buffers), batch_(call.shape) {
    const std::int64_t length = std::exchange(batch_[call.op.axis], 1), lines = batch_.elements();
    const bool on_one_thread =
        scope == ExecutionScope::thread || scheduler::gpu::sums_a_line_per_thread(call);
    const int lanes = on_one_thread && scope != ExecutionScope::thread ? block_threads : 1;
    const bool on_grid = scope == ExecutionScope::grid;
    const std::int64_t each = ceiling(length, call.segments), items = lines * call.segments;
    code.open("for (i64 item = ", on_grid ? "i64(block)" : "0", " * ", lanes,
              lanes > 1 ? " + threadIdx.x" : "", "; item < ", items,
              "; item += ", on_grid ? "i64(blocks) * " : "", lanes, ")");
    code.line("const i64 line = item % ", lines,
              ", segment = ", call.segments > 1 ? cat("item / ", lines) : "0",
              ", start = segment * ", each, ";");
    code.line("const i64 length = start + ", each, " <= ", length, " ? ", each, " : ", length,
              " - start;");
    print_point(code, "line", batch_);
    wide = is_floating(call.out.layout.stored) ? "f64" : "u64";
    arguments = cat("<", on_one_thread ? 1 : block_threads, ", ", wide, ">");
    if (call.segments > 1) totals = cat("((", wide, "*)(", buffers[call.scratch].text, ") + line)");
    geometry = {std::min(ceiling(items, lanes), most_blocks)};
  }

  /// The segment's first element and its stride.
  std::string segment_of(scheduler::Ref ref) const {
    const int axis = call_.op.axis;
    std::int64_t stride = ref.layout.strides[axis];
    if (call_.op.reverse) {
      ref.layout.offset += (call_.shape[axis] - 1) * stride;
      stride = -stride;
    }
    return cat("(", stored_name(ref.layout.stored), "*)(", buffers_.of(ref).text, ") + ",
               position_text(core::normalised(ref.layout.strides, batch_)), " + start * ", stride,
               ", ", stride);
  }

  std::int64_t lines() const { return batch_.elements(); }

  std::string wide, arguments;
  std::string totals;  ///< The total of the line's first segment. The others are lines() apart.
  Geometry geometry;

 private:
  const scheduler::CumsumCall& call_;
  const Buffers& buffers_;
  Shape batch_;
};

}  // namespace

Geometry print_segment_totals(Code& code, const scheduler::CumsumCall& call,
                              const Buffers& buffers) {
  const SegmentLoop loop(code, call, buffers, ExecutionScope::grid);
  code.line("const auto total = line_total", loop.arguments, "(", loop.segment_of(call.in),
            ", length);");
  code.line(scheduler::gpu::sums_a_line_per_thread(call) ? "" : "if (threadIdx.x == 0) ",
            loop.totals, "[segment * ", loop.lines(), "] = total;");
  code.close();
  return loop.geometry;
}

Geometry print_cumsum(Code& code, const scheduler::CumsumCall& call, const Buffers& buffers,
                      ExecutionScope scope) {
  const SegmentLoop loop(code, call, buffers, scope);
  const std::string before = call.segments > 1 ? cat("line_total", loop.arguments, "(", loop.totals,
                                                     ", ", loop.lines(), ", segment)")
                                               : cat(loop.wide, "(-0.0)");
  code.line("running_sum", loop.arguments, "(", loop.segment_of(call.in), ", ",
            loop.segment_of(call.out), ", length, ", before, ");");
  code.close();
  return loop.geometry;
}

}  // namespace weir::cuda_backend
