#include "backends/cuda/codegen/point_printer.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cstdlib>

#include "scheduler/gpu/division.h"

namespace weir::cuda_backend {
namespace {

using core::cat;
using core::Fn;
using scheduler::Apply;
using scheduler::Load;
using scheduler::no_value;
using scheduler::Ref;
using scheduler::Store;
using scheduler::ValueId;

/// Vector loads and stores pay off in light kernels that have many points.
constexpr std::int64_t least_packed_points = 1 << 14;

std::string constant_text(const core::Scalar& value) {
  return absl::StrFormat("from_bits<%s>(0x%xull)", type_name(value.dtype),
                         core::read<std::uint64_t>(value.bytes.data()));
}

std::string value_name(ValueId id) { return cat('v', id); }

core::Monoid monoid_of(const Store& store) { return store.monoid.value_or(core::Monoid::sum); }

}  // namespace

DType wide_type(const Store& store) {
  return accumulator_type(monoid_of(store), store.to.layout.stored);
}

std::string monoid_text(const Store& store) {
  const core::Monoid monoid = monoid_of(store);
  const char* const name = monoid == core::Monoid::sum   ? "Sum"
                           : monoid == core::Monoid::max ? "Max"
                           : monoid == core::Monoid::min ? "Min"
                                                         : "LogSumExp";
  return cat(name, "<", type_name(wide_type(store)), ">");
}

std::string identity_text(const Store& store) {
  return constant_text(identity(monoid_of(store), wide_type(store)));
}

template <class Visit>
void PointPrinter::for_each_access(const Visit& visit) const {
  for (const scheduler::Value& value : kernel_.values) {
    if (const auto* load = std::get_if<Load>(&value.definition)) visit(load->from, load->offset);
  }
  for (const Store& store : kernel_.stores) visit(store.to, store.offset);
}

PointPrinter::PointPrinter(Code& code, const Stage& stage, const Buffers& buffers,
                           ExecutionScope scope)
    : code_(code), stage_(stage), kernel_(stage.kernel), buffers_(buffers), scope_(scope) {
  auto reach = static_cast<double>(kernel_.space.elements());
  for (const core::Strides* strides : strides_of(kernel_)) {
    double sum = 0;
    for (int axis = 0; axis < kernel_.space.rank(); ++axis) {
      sum += std::abs(static_cast<double>((*strides)[axis] * kernel_.space[axis]));
    }
    reach = std::max(reach, sum);
  }
  // A loop counter can overshoot the end by up to a whole grid.
  index_ = reach < 0x1p31 - 2.0 * most_blocks * block_threads ? "i32" : "i64";
}

void PointPrinter::use_packs() {
  if (scope_ != ExecutionScope::grid || kernel_.space.elements() < least_packed_points ||
      !scheduler::gpu::is_light(kernel_) || stage_.has_collisions()) {
    return;
  }
  std::size_t largest = 1;
  for_each_access([&](const Ref& ref, ValueId offset) {
    if (offset == no_value && ref.layout.strides[-1] == 1) {
      largest = std::max(largest, size_of(ref.layout.stored));
    }
  });
  for (width_ = std::min<std::int64_t>(16 / static_cast<std::int64_t>(largest), 8); width_ > 1;
       width_ /= 2) {
    bool helps = false;
    for_each_access([&](const Ref& ref, ValueId offset) { helps |= is_packed(ref, offset); });
    if (helps && kernel_.space[-1] >= width_) return;
  }
}

std::int64_t PointPrinter::size(int axis) const {
  return ceiling(kernel_.space[axis], axis == kernel_.space.rank() - 1 ? width_ : 1);
}

bool PointPrinter::is_cooperative(std::size_t k) const {
  return scope_ != ExecutionScope::thread && collides(stage_.writings[k]);
}

bool PointPrinter::is_read_only(const Ref& ref) const {
  const Address& address = buffers_[ref.buffer];
  const auto is_written = [&](const Store& store) {
    return buffers_[store.to.buffer].extent.overlaps(address.extent);
  };
  return address.is_read_only || (scope_ == ExecutionScope::grid && address.extent.is_global() &&
                                  std::ranges::none_of(kernel_.stores, is_written));
}

std::string PointPrinter::pointer(const Ref& ref) const {
  return cat("((", stored_name(ref.layout.stored), "*)(", buffers_.of(ref).text, "))");
}

std::string PointPrinter::place(const Ref& ref, ValueId offset) {
  return cat(position_text(ref.layout.strides),
             offset == no_value ? "" : " + " + value_name(offset));
}

std::string PointPrinter::load(const Ref& ref, const std::string& position) const {
  const std::string element = cat(pointer(ref), "[", position, "]");
  return is_read_only(ref) ? cat("read_only(&", element, ")") : element;
}

bool PointPrinter::is_packed(const Ref& ref, ValueId offset) const {
  if (width_ == 1 || offset != no_value || ref.layout.strides[-1] != 1) return false;
  const auto bytes = width_ * static_cast<std::int64_t>(size_of(ref.layout.stored));
  return buffers_.of(ref).alignment % bytes == 0 &&
         std::all_of(ref.layout.strides.begin(), ref.layout.strides.end() - 1,
                     [&](std::int64_t stride) { return stride % width_ == 0; });
}

bool PointPrinter::is_packed(const Store& store) const {
  return !store.monoid && is_packed(store.to, store.offset);
}

std::string PointPrinter::pack_type(const Ref& ref) const {
  return cat("Pack<", stored_name(ref.layout.stored), ", ", width_, ">");
}

std::string PointPrinter::applied(const Apply& apply, const scheduler::Value& value) const {
  const auto operand = [&](int k) { return value_name(apply.operands[k]); };
  const std::string type = type_name(value.dtype);
  switch (apply.fn) {
    case Fn::convert: return cat("to<", type, ">(", operand(0), ")");
    case Fn::bitcast: return cat("from_bits<", type, ">(bits_of(", operand(0), "))");
    case Fn::select: return cat(operand(0), " ? ", operand(1), " : ", operand(2));
    default: break;
  }
  const bool narrow = size_of(kernel_.values[apply.operands[0]].dtype) < 4;
  std::string call = cat("fn::", info(apply.fn).name, "(");
  for (int k = 0; k < info(apply.fn).arity; ++k) {
    call += cat(k > 0 ? ", " : "", narrow ? "widen(" + operand(k) + ")" : operand(k));
  }
  call += can_fail(apply.fn) ? cat(", run, ", value.origin, ")") : ")";
  return narrow ? cat("to<", type, ">(", call, ")") : call;
}

void PointPrinter::print_values_and_stores(bool in_pack) {
  for (ValueId id = 0; id < std::ssize(kernel_.values); ++id) {
    const scheduler::Value& value = kernel_.values[id];
    const auto loaded = [&](const Load& one) {
      if (replaced_.contains(id)) return replaced_.at(id);
      return in_pack && is_packed(one.from, one.offset)
                 ? cat("in", id, ".at[j]")
                 : load(one.from, place(one.from, one.offset));
    };
    const auto counted = [](const scheduler::Position& at) {
      return cat("i64(u64(", at.layout.offset, "ull) + u64(i64(", position_text(at.layout.strides),
                 ")))");
    };
    const std::string text = std::visit(
        core::Overloaded{loaded, counted, [](const core::Scalar& x) { return constant_text(x); },
                         [&](const Apply& apply) { return applied(apply, value); }},
        value.definition);
    code_.line("const ", type_name(value.dtype), " ", value_name(id), " = ", text, ";");
  }
  for (std::size_t k = 0; k < kernel_.stores.size(); ++k) print_store(k, in_pack);
}

void PointPrinter::print_store(std::size_t k, bool in_pack) {
  const Store& store = kernel_.stores[k];
  const std::string to = cat(pointer(store.to), "[", place(store.to, store.offset), "]");
  const std::string value = value_name(store.value), wide = type_name(wide_type(store));
  const std::string type = type_name(store.to.layout.stored);
  const std::string term = cat("to<", wide, ">(to<", type, ">(", value, "))");
  if (stage_.writings[k] == Writing::reduced) {
    code_.line("sum", k, ".take(to<", wide, ">(", value, "));");
  } else if (is_cooperative(k)) {
    code_.line("place", k, " = ", place(store.to, store.offset), ";");
    code_.line("term", k, " = ", store.monoid ? term : value, ";");
  } else if (store.monoid) {
    code_.line(to, " = to<", type, ">(", monoid_text(store), "::combine(to<", wide, ">(", to, "), ",
               term, "));");
  } else {
    code_.line(in_pack && is_packed(store) ? cat("out", k, ".at[j]") : to, " = ", value, ";");
  }
}

void PointPrinter::print_pack() {
  const int last = kernel_.space.rank() - 1;
  const auto pack = [&](const Ref& ref) {
    return cat("(", pack_type(ref), "*)(", pointer(ref), " + ", place(ref, no_value), ")");
  };
  code_.line("const ", index_, " i", last, " = first;");
  for (ValueId id = 0; id < std::ssize(kernel_.values); ++id) {
    const auto* one = std::get_if<Load>(&kernel_.values[id].definition);
    if (one == nullptr || !is_packed(one->from, one->offset)) continue;
    code_.line("const auto in", id, " = ", is_read_only(one->from) ? "read_only(" : "*(",
               pack(one->from), ");");
  }
  for (std::size_t k = 0; k < kernel_.stores.size(); ++k) {
    if (is_packed(kernel_.stores[k])) code_.line(pack_type(kernel_.stores[k].to), " out", k, ";");
  }
  code_.line("#pragma unroll");
  code_.open("for (int j = 0; j < ", width_, "; ++j)");
  code_.line("const ", index_, " i", last, " = first + j;");
  print_values_and_stores(true);
  code_.close();
  for (std::size_t k = 0; k < kernel_.stores.size(); ++k) {
    if (is_packed(kernel_.stores[k])) code_.line("*", pack(kernel_.stores[k].to), " = out", k, ";");
  }
}

void PointPrinter::print() {
  if (width_ == 1) return print_values_and_stores(false);
  const int last = kernel_.space.rank() - 1;
  const std::int64_t length = kernel_.space[last];
  const bool is_variable = last == 0 && code_.has_variable_sizes();
  const bool has_tail = is_variable || length % width_ != 0;
  const std::string end = is_variable ? code_.size(length) : cat(length);
  code_.line("const ", index_, " first = i", last, " * ", width_, ";");
  has_tail ? code_.open("if (first + ", width_, " <= ", end, ")") : code_.open();
  print_pack();
  code_.close();
  if (!has_tail) return;
  code_.open("else");
  code_.line("#pragma unroll 1");
  code_.open("for (", index_, " i", last, " = first; i", last, " < ", end, "; ++i", last, ")");
  print_values_and_stores(false);
  code_.close();
  code_.close();
}

}  // namespace weir::cuda_backend
