#include "runtime/signature.h"

#include <algorithm>

#include "core/base/caller.h"

namespace weir::runtime {
namespace {

using core::ArrayState;
using scheduler::Output;
using scheduler::Ownership;

/// The addresses from an array's lowest element to just past its highest.
struct Extent {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;

  explicit Extent(const Array& array) {
    const ArrayState& state = core::state_of(array);
    if (array.size() == 0 || std::holds_alternative<core::Scalar>(state.storage)) return;
    const auto size = static_cast<std::int64_t>(size_of(state.layout.stored));
    low = reinterpret_cast<std::uintptr_t>(core::data(array));
    high = low + size;
    for (int axis = 0; axis < array.ndim(); ++axis) {
      const std::int64_t reach = (state.type.shape[axis] - 1) * state.layout.strides[axis] * size;
      (reach < 0 ? low : high) += reach;
    }
  }

  bool overlaps(const Extent& other) const { return low < other.high && other.low < high; }
};

bool same_elements(const Array& a, const Array& b) {
  const core::Layout& x = core::state_of(a).layout;
  const core::Layout& y = core::state_of(b).layout;
  return core::data(a) == core::data(b) && a.shape() == b.shape() && x.strides == y.strides &&
         size_of(x.stored) == size_of(y.stored);
}

Ownership ownership_of(const Invocation& call, const detail::Argument& argument) {
  const Array& array = *argument.array;
  const ArrayState& state = core::state_of(array);
  if (const auto* spec = std::get_if<core::Abstract>(&state.storage)) {
    if (!spec->donated) return Ownership::kept;
    return state.layout == core::Layout::dense(state.type) ? Ownership::donated : Ownership::view;
  }
  if (argument.owner == nullptr || std::holds_alternative<core::Scalar>(state.storage) ||
      std::count(call.targets.begin(), call.targets.end(), argument.owner) > 0) {
    return Ownership::kept;
  }
  if (std::holds_alternative<core::Borrowed>(state.storage)) return Ownership::borrowed;
  const auto same = [&](const detail::Argument& other) { return other.array == &array; };
  if (!core::is_last_handle(array) ||
      std::count_if(call.arguments.begin(), call.arguments.end(), same) > 1) {
    return Ownership::shared;
  }
  return core::fills_its_allocation(array) ? Ownership::donated : Ownership::view;
}

bool is_written_in_place(const Array& target, std::size_t r) {
  const ArrayState& state = core::state_of(target);
  const auto* borrowed = std::get_if<core::Borrowed>(&state.storage);
  if (borrowed == nullptr)
    return core::is_last_handle(target) && core::fills_its_allocation(target);
  bool distinct = state.layout.stored == state.type.dtype;
  for (int axis = 0; axis < target.ndim(); ++axis) {
    distinct &= state.layout.strides[axis] != 0 || state.type.shape[axis] <= 1;
  }
  if (!borrowed->writable || !distinct) {
    core::fail<ValueError>("result ", r + 1, " cannot be written to borrowed memory that is ",
                           distinct ? "read-only." : "broadcast or converted.");
  }
  return true;
}

bool is_aligned(const Array& array) {
  if (core::storage_if<core::Abstract>(array) != nullptr) return true;
  return reinterpret_cast<std::uintptr_t>(core::data(array)) % 16 == 0;
}

/// Records where a GPU call finds an input: on the GPU, in host memory, or as a scalar argument.
void locate(scheduler::Input& input, const Array& array, Device gpu) {
  if (array.device() == gpu || core::storage_if<core::Abstract>(array) != nullptr) {
    input.aligned = is_aligned(array);
    return;
  }
  const bool is_number =
      core::storage_if<core::Scalar>(array) != nullptr || (array.ndim() == 0 && array.device());
  input.home =
      is_number && !is_complex(array.dtype()) ? scheduler::Home::scalar : scheduler::Home::host;
  input.aligned = false;
  if (input.ownership == Ownership::donated) input.ownership = Ownership::kept;
}

Output output_for(const Invocation& call, std::size_t r, Device device) {
  const Array& target = *call.targets[r];
  const core::Graph& graph = call.function.graph();
  if (const core::Type& type = graph[graph.outputs[r]].type; core::state_of(target).type != type) {
    core::fail<ShapeError>("result ", r + 1, " is ", type, ", but the array to write it into is ",
                           core::state_of(target).type, ".");
  }
  if (!is_written_in_place(target, r)) return {};
  if (target.device() ? target.device() != device : device.is_gpu()) return {};
  Output output{core::state_of(target).layout.as_real().strides};
  output.aligned = !device.is_gpu() || is_aligned(target);
  const Extent extent(target);
  for (int i = 0; i < std::ssize(call.arguments); ++i) {
    const Array& input = *call.arguments[i].array;
    if (!extent.overlaps(Extent(input))) continue;
    const bool exact = output.overlaps == Output::no_input && same_elements(input, target);
    output.overlaps = exact ? i : Output::some_inputs;
  }
  // Targets whose extents overlap, such as the interleaved fields of an array of structs, are
  // written one after the other.
  for (std::size_t other = 0; other < call.targets.size(); ++other) {
    if (other == r || !extent.overlaps(Extent(*call.targets[other]))) continue;
    if (core::data(target) == core::data(*call.targets[other])) {
      core::fail<ValueError>("results ", r + 1, " and ", other + 1, " go to the same memory.");
    }
    output.overlaps = Output::some_inputs;
  }
  return output;
}

}  // namespace

scheduler::Signature signature_of(const Invocation& call, Device device) {
  scheduler::Signature signature;
  signature.inputs.reserve(call.arguments.size());
  for (const detail::Argument& argument : call.arguments) {
    const ArrayState& state = core::state_of(*argument.array);
    signature.inputs.push_back({core::Layout{state.layout.stored, state.layout.strides}.as_real(),
                                ownership_of(call, argument), core::aligned(state.type.bytes())});
    if (device.is_gpu()) locate(signature.inputs.back(), *argument.array, device);
  }
  signature.outputs.resize(call.function.graph().outputs.size());
  for (const Array* target : call.targets) (void)core::state_of(*target);
  for (std::size_t r = 0; r < call.targets.size(); ++r)
    signature.outputs[r] = output_for(call, r, device);
  return signature;
}

bool has_signature(const Invocation& call, const scheduler::Signature& signature) {
  const auto matches = [&](const detail::Argument& argument, const scheduler::Input& input) {
    const core::Layout& layout = core::state_of(*argument.array).layout;
    const bool is_donated =
        argument.owner != nullptr && ownership_of(call, argument) == Ownership::donated;
    const auto is_planned = [&](const core::Layout& real) {
      return real.stored == input.layout.stored && real.strides == input.layout.strides;
    };
    return (is_complex(layout.stored) ? is_planned(layout.as_real()) : is_planned(layout)) &&
           is_donated == (input.ownership == Ownership::donated);
  };
  return std::ranges::equal(call.arguments, signature.inputs, matches);
}

void append_key(std::string& key, const scheduler::Signature& signature) {
  for (const scheduler::Input& input : signature.inputs) {
    key += static_cast<char>(input.layout.stored);
    key += static_cast<char>(int{input.ownership == Ownership::donated} | int{input.aligned} << 1 |
                             static_cast<int>(input.home) << 2);
    for (const std::int64_t stride : input.layout.strides) detail::append_bytes(key, stride);
  }
  for (const Output& output : signature.outputs) {
    key += static_cast<char>(output.strides.has_value());
    if (!output.strides) continue;
    key += static_cast<char>(output.aligned);
    detail::append_bytes(key, output.overlaps);
    for (const std::int64_t stride : *output.strides) detail::append_bytes(key, stride);
  }
}

}  // namespace weir::runtime
