// Random functions of the IR, with nested regions, vectors, and more values than registers. The
// interpreter and the machine code must both agree with a direct evaluation that allocates nothing.
#include <cmath>
#include <cstring>
#include <random>

#include "backends/codegen/ir/builder.h"
#include "backends/cpu/native_code.h"
#include "core/array/type.h"
#include "tests/support/helpers.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/seeds.h"

namespace weir::codegen {
namespace {

constexpr std::array compute_types = {boolean, i32, u32, i64, u64, f32, f64};
constexpr int input_words = 256;
constexpr int memory_words = 32768;

class FunctionDrawer {
 public:
  /// A third of the functions have only scalars.
  explicit FunctionDrawer(int seed)
      : random_(seed), lanes_(seed % 3 == 0 ? 0 : 1 + below(seed % 3 == 1 ? 8 : 40)) {}

  Function run() && {
    for (int k = 0; k < 6; ++k) {
      for (const DType type : compute_types) {
        values_.push_back(b_.load({memory_, 0, b_.integer(below(input_words)), type}));
      }
    }
    for (int k = 0; k < 12 && lanes_ > 0; ++k) values_.push_back(vector_load());
    add_statements(20 + below(150), 0);
    for (int k = 0; k < 30; ++k) show(values_[below(values_.size())]);
    return std::move(b_).finish();
  }

 private:
  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  DType any_type() { return compute_types[below(compute_types.size())]; }

  /// Runs of neighbours, of repeats and of even steps, in both directions.
  Pattern pattern(int lanes, int end) {
    Pattern entries;
    const std::array steps = {1, 1, 1, 0, -1, 2, 3};
    for (const int longest = below(3) == 0 ? 1 + below(6) : 100; std::ssize(entries) < lanes;) {
      const int first = below(3) == 0 ? 0 : below(end), step = steps[below(steps.size())];
      for (int i = 0, run = 1 + below(longest); i < run && std::ssize(entries) < lanes; ++i)
        entries.push_back((first + i * (step + end)) % end);
    }
    return entries;
  }

  Value vector_load() {
    const std::array types = {i8, u8, i32, u32, i64, u64, f16, bf16, f32, f64};
    const DType stored = types[below(types.size())];
    const Value index =
        b_.apply(Op::bit_and, below(3) == 0 ? any(i64) : scalar(i64), b_.integer(63));
    const Value loaded = b_.load({memory_, 8 * below(8), index, stored},
                                 b_.lanes(index) > 0 ? Pattern{} : pattern(lanes_, 1 + below(128)));
    return is_floating(stored) ? without_nan(loaded) : loaded;
  }

  /// Through a vector with other lanes, and back.
  Value shuffled(DType type) {
    const Value a = b_.broadcast(any(type), lanes_), b = b_.broadcast(any(type), lanes_);
    const int lanes = 1 + below(40);
    const Value other = b_.shuffle(a, b, pattern(lanes, 2 * lanes_));
    return b_.shuffle(other, a, pattern(lanes_, lanes + lanes_));
  }

  Value scalar(DType type) {
    for (;;) {
      if (const Value value = any(type); b_.lanes(value) == 0) return value;
    }
  }

  Value any(DType type) {
    if (type == i64 && lanes_ > 0 && below(16) == 0) return b_.integers(pattern(lanes_, 100));
    if (below(8) == 0) {
      const std::array<std::int64_t, 6> numbers = {0, 1, -1, 7, 64, std::int64_t{3} << 40};
      return b_.constant(core::Scalar::of(numbers[below(numbers.size())]).as(type));
    }
    for (std::size_t recent = 8;; ++recent) {
      const std::size_t reach = below(2) == 0 ? values_.size() : std::min(recent, values_.size());
      const Value value = values_[values_.size() - 1 - below(reach)];
      if (b_.type(value) == type) return value;
    }
  }

  Value one_of(std::initializer_list<Op> ops, DType type) {
    const Op op = ops.begin()[below(ops.size())];
    const Value a = any(type);
    return b_.apply(op, a, operand_count(op) == 2 ? any(type) : no_value);
  }

  /// Which NaN an operation gives is not defined, so none is left where its bits could matter.
  Value without_nan(Value x) {
    return b_.apply(Op::select, b_.apply(Op::equal, x, x), x, b_.constant(b_.type(x), 0));
  }

  Value arithmetic(DType type) {
    if (type == boolean) return one_of({Op::bit_and, Op::bit_or, Op::bit_xor}, type);
    if (type == f32 && below(10) == 0) return one_of({Op::round_f16}, type);
    if (is_floating(type)) {
      return without_nan(one_of({Op::add, Op::subtract, Op::multiply, Op::divide, Op::sqrt,
                                 Op::floor, Op::lesser, Op::greater, Op::bit_and, Op::bit_xor},
                                type));
    }
    if (below(10) > 0) {
      return one_of({Op::add, Op::subtract, Op::multiply, Op::bit_and, Op::bit_or, Op::bit_xor,
                     Op::shift_left, Op::shift_right},
                    type);
    }
    const Value small = b_.apply(Op::bit_and, scalar(type), b_.integer(255, type));
    return b_.apply(Op::divide, scalar(type), b_.apply(Op::add, small, b_.integer(1, type)));
  }

  Value condition() {
    const DType type = any_type();
    if (type == boolean) return any(type);
    return one_of({Op::equal, Op::not_equal, Op::less, Op::less_equal,
                   is_floating(type) ? Op::equal_or_nan : Op::outside},
                  type);
  }

  Value conversion(DType to) {
    if (to == boolean) return condition();
    DType from = any_type();
    if (size_of(from) == size_of(to) && below(2) == 0) {
      const Value cast = b_.bitcast(any(from), to);
      return is_floating(to) ? without_nan(cast) : cast;
    }
    if (is_floating(to) && !is_floating(from) && from != i64) from = i32;
    if (is_floating(from) && (to == u32 || to == u64)) from = i64;
    const Value x = any(from);
    const bool needs_i32 = b_.lanes(x) > 0 && is_floating(from) != is_floating(to);
    return b_.convert(needs_i32 ? b_.convert(x, i32) : x, to);
  }

  Value expression(DType type) {
    switch (below(6)) {
      case 0: return conversion(type);
      case 1: {
        const Value holds = condition();
        const Value then = any(type);
        return b_.apply(Op::select, holds, then, any(type));
      }
      case 2:
        if (lanes_ == 0) return arithmetic(type);
        return type == boolean ? b_.any(condition())
               : below(3) == 0 ? vector_load()
                               : shuffled(type);
      default: return arithmetic(type);
    }
  }

  /// Stores a value at a place that depends on another.
  void show(Value value) {
    const Value index = b_.apply(Op::bit_and, scalar(i64), b_.integer(1));
    DType stored = b_.type(value);
    const int lanes = b_.lanes(value);
    if (stored == boolean && lanes > 0) {
      value = b_.convert(value, i32);
      stored = u8;
    } else if (stored == i32 && below(2) == 0) {
      value = b_.apply(Op::bit_and, value, b_.integer(127, i32));
      stored = i8;
    } else if (stored == f32 && below(2) == 0) {
      stored = below(2) == 0 ? f16 : bf16;
      value = stored == f16 ? b_.apply(Op::round_f16, value)
                            : b_.apply(Op::bit_and, value, b_.constant(f32, 0xffff0000));
    }
    b_.store({memory_, 8 * next_word_, index, stored}, value, pattern(lanes, 2 * lanes + 1));
    next_word_ += 2 * lanes + 2;
  }

  /// Carries often take one another's values, which makes chains and cycles of updates.
  void add_region(int depth) {
    const bool is_loop = below(2) == 0;
    std::vector<Value> carries(below(20));
    for (Value& carry : carries) carry = any(below(2) == 0 ? f64 : any_type());
    is_loop ? b_.open_loop() : b_.open_branch(b_.any(condition()), below(2) == 0);
    const Value taken = b_.carry(b_.integer(0));
    for (Value& carry : carries) values_.push_back(carry = b_.carry(carry));
    const std::size_t visible = values_.size();
    add_statements(below(25), depth + 1);
    for (const Value carry : carries) {
      Value other = carries[below(carries.size())];
      if (b_.type(other) != b_.type(carry)) other = any(b_.type(carry));
      b_.update(carry, b_.lanes(other) > b_.lanes(carry) ? scalar(b_.type(carry)) : other);
    }
    b_.update(taken, b_.apply(Op::add, taken, b_.integer(1)));
    is_loop ? b_.close_loop(b_.apply(Op::less, taken, b_.integer(below(4)))) : b_.close_branch();
    values_.resize(visible);
  }

  void add_statements(int count, int depth) {
    for (; count > 0; --count) {
      const int kind = below(40);
      if (kind < 2 && depth < 3) {
        add_region(depth);
      } else if (kind == 2) {
        b_.call(below(5));
      } else if (kind < 6 && next_word_ < memory_words - 4000) {
        show(values_.back());
      } else {
        values_.push_back(expression(any_type()));
      }
    }
  }

  std::mt19937 random_;
  int lanes_;
  Builder b_;
  Value memory_ = b_.add_argument();
  std::vector<Value> values_;
  std::int64_t next_word_ = input_words;
};

/// What a run leaves behind.
struct Effects {
  explicit Effects(int seed) : memory(memory_words) {
    std::mt19937 random(seed);
    for (int k = 0; k < input_words; ++k) {
      // Both halves are ordinary floats too.
      const auto half = [&] { return to_word(static_cast<float>(random() % 2001) / 100 - 10); };
      memory[k] = half() << 32 | half();
    }
  }

  Word address() { return reinterpret_cast<Word>(memory.data()); }

  /// The library's functions use registers that a routine's caller must save.
  static void call(void* context, int routine) {
    static_cast<Effects*>(context)->calls += std::to_string(std::lgamma(routine + 0.5));
  }

  std::vector<Word> memory;
  std::string calls;
};

using Lanes = std::vector<Word>;  // A scalar has one.

Word evaluate_lane(const Function& function, const Instruction& instruction,
                   const std::vector<Lanes>& values, int lane, Effects& effects) {
  const auto& [op, type, operands, immediate, stored, lanes, pattern] = instruction;
  const auto in = [&](int k) {
    return operands[k] == no_value
               ? 0
               : values[operands[k]][function[operands[k]].is_vector() ? lane : 0];
  };
  const std::int64_t entry = function.entry(instruction, lane);
  const auto element = [&] {
    const Word index = in(1) + (function[operands[1]].is_vector() ? 0 : entry);
    return reinterpret_cast<char*>(effects.memory.data()) + index * size_of(stored) + immediate;
  };
  const DType held = stored == boolean ? u32 : core::compute_type(stored);
  Word word = 0;
  switch (op) {
    case Op::constant: return pattern == no_pattern ? immediate : entry;
    case Op::load: core::convert_elements(element(), stored, &word, held, 1); return word;
    case Op::store:
      word = in(2);
      core::convert_elements(&word, held, element(), stored, 1);
      return 0;
    case Op::any: return to_word(std::ranges::count(values[operands[0]], 1) > 0);
    case Op::shuffle: {
      const Lanes& first = values[operands[0]];
      return entry < std::ssize(first) ? first[entry] : values[operands[1]][entry - first.size()];
    }
    default: return evaluator(op, function[operands[0]].type, type)(in(0), in(1), in(2));
  }
}

void evaluate_directly(const Function& function, Effects& effects) {
  const std::vector<Value> ends = region_ends(function);
  std::vector<Lanes> values(function.size());
  std::vector<std::pair<Value, Lanes>> updates;
  const auto body_of = [&](Value opening) {
    while (function[opening + 1].op == Op::carry) ++opening;
    return opening;
  };
  for (Value at = 0; at < function.size(); ++at) {
    const Instruction& instruction = function[at];
    const Op op = instruction.op;
    const auto holds = [&] { return values[instruction.in[0]][0] != 0; };
    if (op == Op::call) {
      Effects::call(&effects, static_cast<int>(instruction.immediate));
    } else if (op == Op::update) {
      updates.emplace_back(instruction.in[0], values[instruction.in[1]]);
    } else if (opens_region(op)) {
      for (Value carry = at + 1; carry <= body_of(at); ++carry)
        values[carry] = values[function[carry].in[0]];
      at = op == Op::branch && !holds() ? ends[at] : body_of(at);
    } else if (closes_region(op)) {
      if (op == Op::repeat && holds())
        at = body_of(static_cast<Value>(std::ranges::find(ends, at) - ends.begin()));
      for (const auto& [carry, next] : std::exchange(updates, {})) values[carry] = next;
    } else if (op != Op::argument) {
      values[at].clear();
      for (int lane = 0; lane < std::max(instruction.lanes, 1); ++lane)
        values[at].push_back(evaluate_lane(function, instruction, values, lane, effects));
    }
  }
}

class RandomFunctions : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(RandomFunctions, GiveTheSameResultsHoweverTheyAreRun) {
  for (const int seed : test::seeds(1500)) {
    const Function function = FunctionDrawer(seed).run();
    Effects expected(seed);
    evaluate_directly(function, expected);
    const auto check = [&](const char* how, int slot_count, const auto& run) {
      Effects effects(seed);
      std::vector<Word> room(slot_count + cpu_backend::slot_alignment);
      void* slots = room.data();
      std::size_t bytes = room.size() * sizeof(Word);
      std::align(cpu_backend::slot_alignment, slot_count * sizeof(Word), slots, bytes);
      *static_cast<Word*>(slots) = effects.address();
      run(static_cast<Word*>(slots), Effects::call, &effects);
      const auto wrong = std::ranges::mismatch(effects.memory, expected.memory).in1;
      EXPECT_TRUE(wrong == effects.memory.end() && effects.calls == expected.calls)
          << how << ", seed " << seed << ", byte " << 8 * (wrong - effects.memory.begin()) << '\n'
          << to_text(function);
    };
    const cpu_backend::Interpreter interpreter(function);
    check("interpreted", interpreter.slot_count(),
          [&](auto... arguments) { interpreter.run(arguments...); });
    if (cpu_backend::has_encoder()) {
      const cpu_backend::NativeFunction native = cpu_backend::encode(function).value();
      check("encoded", native.slot_count, native.entry);
    }
    if (HasFailure()) return;
  }
}

INSTANTIATE_TEST_SUITE_P(On, RandomFunctions, testing::ValuesIn(test::instruction_sets()),
                         test::name_of_instruction_set);

}  // namespace
}  // namespace weir::codegen
