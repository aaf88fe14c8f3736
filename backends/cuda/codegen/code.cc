#include "backends/cuda/codegen/code.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace weir::cuda_backend {

using core::cat;

std::string Code::size(std::int64_t value) {
  if (sizes_ == nullptr) return cat(value);
  sizes_->push_back(value);
  return cat("size", sizes_->size() - 1);
}

bool Extent::overlaps(const Extent& other) const {
  if (space == other.space) return space != none && begin < other.end && other.begin < end;
  return std::min(space, other.space) == any_external && std::max(space, other.space) >= 0;
}

Address Address::plus(std::int64_t bytes) const {
  Address moved = *this;
  if (bytes == 0) return moved;
  moved.text = cat(text, " + ", bytes, "ll");
  moved.alignment = std::gcd(alignment, bytes);
  moved.host.offset += bytes;
  return moved;
}

Address Address::plus(const std::string& count, std::int64_t multiple, std::int64_t bytes) const {
  Address moved = *this;
  if (bytes == 0) return moved;
  moved.text = cat(text, " + ", count, " * ", bytes, "ll");
  moved.alignment = std::gcd(alignment, multiple * bytes);
  return moved;
}

Buffers::Buffers(const scheduler::Block& block, const std::vector<Address>& externals,
                 const Address& arena) {
  addresses_.reserve(block.buffers.size());
  for (const scheduler::Buffer& buffer : block.buffers) {
    const scheduler::Buffer& storage = block.buffers[buffer.storage];
    if (storage.is_external()) {
      addresses_.push_back(externals[buffer.storage]);
      continue;
    }
    const auto offset = static_cast<std::int64_t>(storage.offset);
    Extent& extent = addresses_.emplace_back(arena.plus(offset)).extent;
    extent.begin += offset;
    extent.end = extent.begin + static_cast<std::int64_t>(storage.type.bytes());
  }
}

void Buffers::vary_offsets(Code& code) {
  for (Address& address : addresses_) {
    if (address.extent.space == Extent::arena)
      address.text = "arena + " + code.size(address.extent.begin);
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
