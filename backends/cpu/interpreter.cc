#include "backends/cpu/interpreter.h"

#include <algorithm>

#include "backends/codegen/ir/allocator.h"
#include "backends/codegen/ir/passes.h"
#include "backends/codegen/routines.h"
#include "core/array/scalar.h"
#include "core/array/type.h"

namespace weir::cpu_backend {
namespace {

using codegen::Op;
using codegen::Word;

Word load_element(const std::byte* from, DType stored) {
  if (size_of(stored) == 8) return core::read<Word>(from);
  if (size_of(stored) == 4) return core::read<std::uint32_t>(from);
  if (stored == boolean) return codegen::to_word(*from != std::byte{0});
  Word word = 0;
  core::convert_elements(from, stored, &word, core::compute_type(stored), 1);
  return word;
}

void store_element(std::byte* to, DType stored, Word word) {
  if (size_of(stored) == 8) return core::write(to, word);
  if (size_of(stored) == 4) return core::write(to, static_cast<std::uint32_t>(word));
  core::convert_elements(&word, core::compute_type(stored), to, stored, 1);
}

template <class From, class To>
void convert_lanes(std::byte* out, const std::byte* in, const std::byte* /*unused*/,
                   const std::byte* /*unused*/, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i)
    core::write(out + i * sizeof(To),
                codegen::converted<To>(core::read<From>(in + i * sizeof(From))));
}

std::byte* bytes_of(Word* slots, int slot) { return reinterpret_cast<std::byte*>(slots + slot); }

}  // namespace

/// The operations that do more than apply one function to each lane. T is the stored type.
template <class T>
struct Interpreter::Lanes {
  using Held = codegen::Computed<T>;
  static constexpr std::int64_t size = sizeof(T);

  static Held get(Word* slots, int slot, std::int64_t lane) {
    return core::read<Held>(bytes_of(slots, slot) + lane * sizeof(Held));
  }

  static void set_each(const Decoded& now, Word* slots, const auto& element) {
    std::byte* const out = bytes_of(slots, now.out);
    for (int i = 0, count = now.lanes; i < count; ++i)
      core::write<Held>(out + i * sizeof(Held), element(i));
  }

  static std::byte* first_element(const Decoded& now, const Word* slots, Word index) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<std::byte*>(slots[now.in[0]] + index * size + now.immediate);
  }

  static void constant(const Decoded& now, Word* slots) {
    if (now.pattern != nullptr)
      return set_each(now, slots, [&](int i) { return Held(now.pattern[i]); });
    set_each(now, slots, [x = codegen::from_word<Held>(now.immediate)](int) { return x; });
  }

  static void broadcast(const Decoded& now, Word* slots) {
    set_each(now, slots, [x = codegen::from_word<Held>(slots[now.in[0]])](int) { return x; });
  }

  /// The immediate is the number of the second operand's first lane.
  static void shuffle(const Decoded& now, Word* slots) {
    std::array<Held, codegen::Exchange::max_points> result;  // NOLINT(*-member-init)
    for (int i = 0; i < now.lanes; ++i) {
      const std::int64_t lane = std::max<std::int64_t>(now.pattern[i], 0);
      result[i] = lane < now.immediate ? get(slots, now.in[0], lane)
                                       : get(slots, now.in[1], lane - now.immediate);
    }
    set_each(now, slots, [&](int i) { return result[i]; });
  }

  static void any(const Decoded& now, Word* slots) {
    bool is_set = false;
    for (std::int64_t i = 0; i < now.immediate; ++i) is_set |= get(slots, now.in[0], i) != 0;
    slots[now.out] = codegen::to_word(is_set);
  }

  static void load(const Decoded& now, Word* slots) {
    const auto at = [first = first_element(now, slots, slots[now.in[1]])](std::int64_t offset) {
      return core::convert<Held>(core::read<T>(first + offset * size));
    };
    if (now.pattern == nullptr) return set_each(now, slots, at);
    set_each(now, slots, [&](int i) { return at(now.pattern[i]); });
  }

  static void gather(const Decoded& now, Word* slots) {
    set_each(now, slots, [&](int i) {
      return core::convert<Held>(core::read<T>(first_element(now, slots, slots[now.in[1] + i])));
    });
  }

  static void store(const Decoded& now, Word* slots) {
    std::byte* const first = first_element(now, slots, slots[now.in[1]]);
    if (std::is_same_v<T, Held> && now.pattern == nullptr)
      return (void)std::memcpy(first, bytes_of(slots, now.in[2]), now.lanes * size);
    for (int i = 0; i < now.lanes; ++i) {
      core::write(first + (now.pattern != nullptr ? now.pattern[i] : i) * size,
                  core::convert<T>(get(slots, now.in[2], i)));
    }
  }
};

void Interpreter::decode_vector(const codegen::Function& function, codegen::Value at,
                                Decoded& decoded) const {
  const codegen::Instruction& instruction = function[at];
  const Op op = instruction.op;
  if (instruction.pattern != codegen::no_pattern)
    decoded.pattern = patterns_[instruction.pattern].data();
  const bool has_own_type = op == Op::load || op == Op::store || op == Op::any || is_comparison(op);
  const DType type = has_own_type ? instruction.stored : instruction.type;
  decoded.move_lanes = core::with_element(type, [&]<class T>(T) -> MoveLanes {
    switch (op) {
      case Op::constant: return Lanes<T>::constant;
      case Op::broadcast: return Lanes<T>::broadcast;
      case Op::shuffle: return Lanes<T>::shuffle;
      case Op::any: return Lanes<T>::any;
      case Op::load:
        return function[instruction.in[1]].is_vector() ? Lanes<T>::gather : Lanes<T>::load;
      case Op::store: return Lanes<T>::store;
      default: return nullptr;
    }
  });
  decoded.action = decoded.move_lanes != nullptr ? Action::move_lanes : Action::lanewise;
  if (decoded.move_lanes != nullptr) return;
  const auto conversion = [&]<class From>(From) {
    return codegen::with_type(
        type, []<class To>(To) -> PrecompiledKernel { return convert_lanes<From, To>; });
  };
  decoded.kernel = op == Op::convert ? codegen::with_type(instruction.stored, conversion)
                                     : operation_kernel(op, type);
}

/// Each vector is one register here, of the size of the longest. The updates and the carries of a
/// region may overwrite its condition, so a slot of its own keeps that for the jump.
Interpreter::Interpreter(const codegen::Function& whole) {
  constexpr int granule = precompiled_lanes;
  int words = 1;
  for (const codegen::Instruction& instruction : whole.instructions)
    words = std::max(words, (instruction.lanes + granule - 1) / granule * granule);
  const int register_bytes = words * static_cast<int>(sizeof(Word));
  codegen::Function function = split_vectors(whole, register_bytes);
  patterns_ = std::move(function.patterns);
  const codegen::Allocation allocation =
      allocate(function, {.vector_slots = words}, std::vector<bool>(function.size()));
  const int condition = allocation.slot_count;
  slot_count_ = condition + 1;
  const auto slot = [&](codegen::Value value) {
    return value == codegen::no_value ? 0 : allocation.homes[value].index;
  };
  const auto copy = [&](int to, int from, codegen::Value value) {
    const int count = function[value].is_vector() ? words : 1;
    if (to != from)
      code_.push_back({.action = Action::copy, .lanes = count, .out = to, .in = {from}});
  };
  std::vector<std::int64_t> bodies;  // Where the body of each open region starts.
  for (codegen::Value at = 0; at < function.size(); ++at) {
    const auto& [op, type, in, immediate, stored, lanes, pattern] = function[at];
    Decoded decoded{
        Action::evaluate, stored, lanes, slot(at), {slot(in[0]), slot(in[1]), slot(in[2])},
        immediate};
    if (lanes > 0 || op == Op::any) {
      if (op == Op::shuffle) decoded.immediate = register_bytes / static_cast<int>(size_of(type));
      decode_vector(function, at, decoded);
      code_.push_back(decoded);
      continue;
    }
    switch (op) {
      case Op::argument:
      case Op::fence:
      case Op::update: continue;
      case Op::loop:
      case Op::branch:
        if (op == Op::branch) copy(condition, decoded.in[0], in[0]);
        for (; function[at + 1].op == Op::carry; ++at)
          copy(slot(at + 1), slot(function[at + 1].in[0]), at + 1);
        if (op == Op::branch) code_.push_back({.action = Action::jump_unless, .in = {condition}});
        bodies.push_back(std::ssize(code_));
        continue;
      case Op::repeat:
      case Op::end:
        if (op == Op::repeat) copy(condition, decoded.in[0], in[0]);
        for (const codegen::Move& move : allocation.updates_before(function, at))
          copy(move.to.index, move.from.index, move.value);
        if (op == Op::end) code_[bodies.back() - 1].immediate = std::ssize(code_);
        if (op == Op::repeat)
          code_.push_back(
              {.action = Action::jump_if, .in = {condition}, .immediate = bodies.back()});
        bodies.pop_back();
        continue;
      case Op::constant: decoded.action = Action::set; break;
      case Op::load: decoded.action = Action::load; break;
      case Op::store: decoded.action = Action::store; break;
      case Op::call: decoded.action = Action::call; break;
      case Op::leave: decoded.action = Action::leave; break;
      default: decoded.evaluate = codegen::evaluator(op, function[in[0]].type, type);
    }
    code_.push_back(decoded);
  }
  code_.push_back({Action::leave});
}

void Interpreter::run(Word* slots, CallRoutine call, void* context) const {
  for (const Decoded* next = code_.data();;) {
    const Decoded& now = *next++;
    const auto in = [&](int k) { return slots[now.in[k]]; };
    const auto address = [&] {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      return reinterpret_cast<std::byte*>(in(0) + in(1) * size_of(now.stored) + now.immediate);
    };
    switch (now.action) {
      case Action::set: slots[now.out] = now.immediate; break;
      case Action::copy:
        for (int k = 0; k < now.lanes; ++k) slots[now.out + k] = slots[now.in[0] + k];
        break;
      case Action::lanewise:
        now.kernel(bytes_of(slots, now.out), bytes_of(slots, now.in[0]), bytes_of(slots, now.in[1]),
                   bytes_of(slots, now.in[2]), now.lanes);
        break;
      case Action::move_lanes: now.move_lanes(now, slots); break;
      case Action::evaluate: slots[now.out] = now.evaluate(in(0), in(1), in(2)); break;
      case Action::load: slots[now.out] = load_element(address(), now.stored); break;
      case Action::store: store_element(address(), now.stored, in(2)); break;
      case Action::call: call(context, static_cast<int>(now.immediate)); break;
      case Action::leave: return;
      case Action::jump_if:
      case Action::jump_unless:
        if ((in(0) != 0) == (now.action == Action::jump_if)) next = code_.data() + now.immediate;
        break;
    }
  }
}

}  // namespace weir::cpu_backend
