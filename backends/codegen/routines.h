// The routines that generated code calls, for what is too long or too rare to be expanded in line.
// A backend implements them.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "backends/backend.h"
#include "backends/codegen/ir/builder.h"
#include "core/graph/function.h"

namespace weir::codegen {

/// The memory through which a function and its routines pass values. Its address is the function's
/// first argument.
struct Exchange {
  static constexpr std::size_t max_points = 384;
  using Elements = std::array<std::byte, max_points * sizeof(Word)>;

  alignas(64) std::array<Elements, 2> operands;
  Elements results;
  std::array<std::int64_t, 2> share;  ///< The first step that a shared function takes, and the end.
  backend::WorkDone work;             ///< The function adds the work of its loops to this.
};

/// Applies a scalar function at several points. The result is rounded to `result`, and is given in
/// its compute type. The operands are padded to whole vector registers.
struct Evaluate {
  core::Fn fn;
  DType operand;
  DType result;
  std::size_t points;
};

/// Writes the second operand's elements in order, at the offsets in the first, or combines them
/// with what is there. The offsets count elements from an address, which is passed as the result.
struct Scatter {
  DType stored;
  std::optional<core::Monoid> monoid;
  std::size_t points;
};

/// Records a failure unless there is one already. The operands are its index and size, as i64. Of
/// several indices, it records the first that is out of range.
struct Fail {
  backend::Failure::Kind kind;
  int origin;
  std::size_t points;
};

/// Gives a boolean that says whether the run has failed or has been cancelled.
struct Poll {};

using Routine = std::variant<Evaluate, Scatter, Fail, Poll>;

/// Writes calls of routines, and lists the routines by their numbers.
class RoutineCaller {
 public:
  RoutineCaller(Builder& builder, int register_bytes)
      : builder_(builder), exchange_(builder.add_argument()), register_bytes_(register_bytes) {}

  /// Each operand has a scalar or a vector for each point, and so has the result.
  std::vector<Value> evaluate(core::Fn fn, std::span<const std::vector<Value>> operands,
                              DType result);
  void scatter(Value address, DType stored, std::optional<core::Monoid> monoid, Value offsets,
               Value values);
  void fail(backend::Failure::Kind kind, int origin, Value index, Value size);
  Value must_stop();
  std::pair<Value, Value> share();

  void add_work(const backend::WorkDone& each_step, Value steps);

  std::vector<Routine> finish() && { return std::move(routines_); }

 private:
  Address element(std::size_t offset, std::size_t point, DType type);
  Address operand(std::size_t number, std::size_t point, DType type);
  int padded(std::size_t points, DType type) const;
  void pass(std::size_t number, Value value, int lanes);
  void call(const Routine& routine);

  Builder& builder_;
  Value exchange_;
  int register_bytes_;
  std::vector<Routine> routines_;
};

}  // namespace weir::codegen
