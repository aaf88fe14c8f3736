#include "backends/cuda/codegen/code.h"

#include <numeric>
#include <utility>

namespace weir::cuda_backend {

using core::cat;

Address Address::plus(std::int64_t bytes) const {
  if (bytes == 0) return *this;
  return {cat(text, " + ", bytes, "ll"),
          std::gcd(alignment, bytes),
          {host.external, host.offset + bytes, host.moves, host.alternates}};
}

Address Address::plus(const std::string& count, std::int64_t multiple, std::int64_t bytes) const {
  if (bytes == 0) return *this;
  return {cat(text, " + ", count, " * ", bytes, "ll"), std::gcd(alignment, multiple * bytes), host};
}

Buffers::Buffers(const scheduler::Block& block, const std::vector<Address>& externals,
                 const Address& arena) {
  addresses_.reserve(block.buffers.size());
  for (const scheduler::Buffer& buffer : block.buffers) {
    const scheduler::Buffer& storage = block.buffers[buffer.storage];
    addresses_.push_back(storage.is_external()
                             ? externals[buffer.storage]
                             : arena.plus(static_cast<std::int64_t>(storage.offset)));
  }
}

scheduler::BufferId Buffers::add(Address address) {
  addresses_.push_back(std::move(address));
  return static_cast<scheduler::BufferId>(addresses_.size() - 1);
}

Address Buffers::of(const scheduler::Ref& ref) const {
  return addresses_[ref.buffer].plus(ref.layout.offset *
                                     static_cast<std::int64_t>(size_of(ref.layout.stored)));
}

std::string type_name(DType dtype) { return dtype == boolean ? "bool" : cat(dtype); }
std::string stored_name(DType dtype) { return type_name(dtype == boolean ? u8 : dtype); }

std::string position_text(const core::Strides& strides) {
  std::string text;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    if (strides[axis] == 0) continue;
    text += cat(text.empty() ? "i" : " + i", axis);
    if (strides[axis] != 1) text += cat(" * ", strides[axis]);
  }
  return text.empty() ? "0" : text;
}

void print_coordinates(Code& code, const std::string& type, const std::string& number,
                       const Shape& space, const std::vector<int>& axes) {
  std::int64_t after = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); after *= space[*axis++]) {
    // Division by a constant is cheaper when it is unsigned.
    code.line("const ", type, " i", *axis, " = u", type.substr(1), "(", number, ")",
              after > 1 ? cat(" / ", after) : "", *axis != axes[0] ? cat(" % ", space[*axis]) : "",
              ";");
  }
}

void print_point(Code& code, const std::string& number, const Shape& space) {
  std::vector<int> axes(space.size());
  std::iota(axes.begin(), axes.end(), 0);
  print_coordinates(code, "i64", number, space, axes);
}

scheduler::Kernel copy_kernel(const Shape& shape, const scheduler::Ref& from,
                              const scheduler::Ref& to) {
  using scheduler::no_value;
  return {shape,
          {{scheduler::Load{from}, from.layout.stored},
           {scheduler::Apply{core::Fn::convert, {0, no_value, no_value}}, to.layout.stored}},
          {{1, to}}};
}

scheduler::Kernel fill_kernel(const Shape& shape, const core::Scalar& value,
                              const scheduler::Ref& to) {
  return {shape, {{value, value.dtype}}, {{0, to}}};
}

}  // namespace weir::cuda_backend
