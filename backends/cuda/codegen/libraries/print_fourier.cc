// A transform by cuFFT, between a kernel that packs its lines and one that scales and unpacks them.
#include <utility>

#include "backends/cuda/codegen/libraries/library_printer.h"
#include "core/graph/printer.h"

namespace weir::cuda_backend {
namespace {

/// The element of an operand or a result at the current point.
std::string element_at_point(const scheduler::Ref& ref, const Buffers& buffers) {
  return core::cat("((T*)(", buffers.of(ref).text, "))[", position_text(ref.layout.strides), "]");
}

/// Declares the real type T, and `packed`, which points to the parts of the current element among
/// contiguous lines that start at `first`.
void print_packed(Code& code, const Address& first, const std::vector<scheduler::Ref>& parts,
                  Shape shape, int axis) {
  const std::int64_t length = std::exchange(shape[axis], 1);
  code.line("using T = ", type_name(parts[0].layout.stored), ";");
  code.line("T* const packed = (T*)(", first.text, ") + ", parts.size(), " * ((",
            position_text(core::normalised(core::dense_strides(shape), shape)), ") * ", length,
            " + i", axis, ");");
}

}  // namespace

void LibraryPrinter::add_fourier(const scheduler::FftCall& call) {
  const scheduler::gpu::FourierMemory memory(call);
  const Address input = buffers_[call.scratch], output = in_scratch(call.scratch, memory.output);
  const int axis = call.op.axis;
  add_at_each_point(call.shape, [&](Code& code) {
    print_packed(code, input, call.in, call.shape, axis);
    for (std::size_t part = 0; part < call.in.size(); ++part)
      code.line("packed[", part, "] = ", element_at_point(call.in[part], buffers_), ";");
    // weir ignores these imaginary parts, and cuFFT's result is undefined unless they are zero.
    if (call.op.kind == core::Fft::Kind::to_real)
      code.line("if (i", axis, " == 0 || i", axis, " == ", call.shape[axis] - 1,
                ") packed[1] = 0;");
  });
  push_call(FourierCall{call.op.kind, call.out[0].layout.stored,
                        call.complex_length() * (call.is_real() ? 2 : 1), call.lines()},
            {input.host, output.host}, call.scratch, memory.workspace, memory.workspace_bytes);
  const Shape shape = call.op.result_shape(call.shape);
  add_at_each_point(shape, [&](Code& code) {
    print_packed(code, output, call.out, shape, axis);
    for (std::size_t part = 0; part < call.out.size(); ++part) {
      code.line(element_at_point(call.out[part], buffers_), " = T(", core::to_text(call.op.scale),
                ") * packed[", part, "];");
    }
  });
}

}  // namespace weir::cuda_backend
