// The primitives: the operations that a node of a graph can apply.
//
// Each primitive's comment starts with its operands. Its whole contract is implemented in one file
// of ops/primitives: the typing rule, axis map and cost that are declared here, and the derivative
// and batching rules that ops/primitives/rules.h declares. Parameter, Result and TiledLoop have no
// such rules, and are in structural_nodes.cc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "core/array/scalar.h"
#include "core/array/type.h"
#include "core/graph/access.h"
#include "core/graph/function.h"

namespace weir::core {

struct AxisMap;
struct CustomRules;
struct HostRoutine;
struct Instance;
struct Program;
struct Tiling;
enum class Linearity : std::uint8_t;

/// Declares what the verifier and the scheduler ask of a primitive. contract.h explains each part.
/// A primitive also has a member `attributes(visit)`, which calls `visit(name, value)` for all that
/// tells two of its kind apart. Cache keys and the printer are derived from that.
#define WEIR_PRIMITIVE(spelling)                  \
  static constexpr const char* name = spelling;   \
  bool is_well_typed(const Instance& node) const; \
  AxisMap axis_map(const Instance& node) const;   \
  double points(const Instance& node) const;      \
  double work(const Instance& node) const;        \
  Linearity linearity(const Instance& node, std::size_t operand) const

/// An attribute that has one bit for each axis.
struct AxisSet {
  std::uint32_t bits;
};

/// (): the graph's input with this index.
struct Parameter {
  int index;

  WEIR_PRIMITIVE("parameter");
  void attributes(auto&& visit) const { visit("index", index); }
};

/// (): the same value at each position.
struct Literal {
  Scalar value;
  bool arbitrary = false;  ///< Nothing depends on the value, so memory need not be filled with it.

  WEIR_PRIMITIVE("literal");
  void attributes(auto&& visit) const {
    visit("value", value);
    visit("arbitrary", arbitrary);
  }
};

/// (): at each position, the i64 `start` plus the sum of position[axis] * steps[axis].
struct Iota {
  Strides steps;
  std::int64_t start = 0;

  Layout as_layout() const { return {i64, steps, start}; }

  WEIR_PRIMITIVE("iota");
  void attributes(auto&& visit) const {
    visit("steps", steps);
    visit("start", start);
  }
};

/// (operands...): a scalar function, applied elementwise to operands of the result's shape.
struct Map {
  Fn fn;

  WEIR_PRIMITIVE("map");
  void attributes(auto&& visit) const { visit("fn", fn); }
};

/// (x): a broadcast, transpose or slice.
struct View {
  Access access;

  WEIR_PRIMITIVE("view");
  void attributes(auto&& visit) const { visit("at", access); }
};

/// (x): the same elements in row-major order, under another shape.
struct Reshape {
  WEIR_PRIMITIVE("reshape");
  void attributes(auto&& /*visit*/) const {}
};

/// (x, indices...): a view whose access has index terms or wraps around. The indices are i64, are
/// in range, and have the result's shape. A broadcast index is a run-time offset.
struct Gather {
  Access access;

  WEIR_PRIMITIVE("gather");
  void attributes(auto&& visit) const { visit("at", access); }
};

/// (base, values, indices...): the base, with the values written where a Gather would read them.
/// With a monoid they are combined with what is there. Writes take effect in row-major order.
struct Scatter {
  Access access;
  std::optional<Monoid> monoid{};

  bool adds() const { return monoid == Monoid::sum; }

  WEIR_PRIMITIVE("scatter");
  void attributes(auto&& visit) const {
    visit("at", access);
    visit("monoid", monoid);
  }
};

/// (parts...): the parts side by side along an axis.
struct Concat {
  int axis;

  WEIR_PRIMITIVE("concat");
  void attributes(auto&& visit) const { visit("axis", axis); }
};

/// (x): combines the elements along some axes. The result has the monoid's accumulator type.
struct Reduce {
  Monoid monoid;
  std::uint32_t axes;  ///< One bit for each axis.

  bool reduces(int axis) const { return (axes >> axis & 1U) != 0; }

  WEIR_PRIMITIVE("reduce");
  void attributes(auto&& visit) const {
    visit("monoid", std::optional(monoid));
    visit("axes", AxisSet{axes});
  }
};

/// (x): running sums along an axis, from its far end if `reverse` is set.
struct Cumsum {
  int axis;
  bool reverse;

  WEIR_PRIMITIVE("cumsum");
  void attributes(auto&& visit) const {
    visit("axis", axis);
    visit("reverse", reverse);
  }
};

/// ([batch..., m, k], [batch..., k, n]): matrix products in f32 or f64. The sums start from +0.
struct Matmul {
  /// The first operand is a tangent: the terms are its mul_zero_absorbing, and the sums start from
  /// -0. Only the scheduler sets this, in f64 and for the CPU.
  bool absorbing = false;

  WEIR_PRIMITIVE("matmul");
  void attributes(auto&& visit) const { visit("absorbing", absorbing); }
};

/// (operands...): a library routine that works on the last axes, and runs once for each position
/// along the others. Matrices are f32 or f64.
struct Library {
  enum class Routine : std::uint8_t {
    sort,              ///< (x): x in ascending order, stably and with NaN last.
    argsort,           ///< (x): the positions that sort x in that way.
    cholesky,          ///< (a): the lower factor, from the lower triangle. NaN if there is none.
    solve_lower,       ///< (a, b): the x for which the lower triangle of a, times x, is b.
    solve_unit_lower,  ///< (a, b): the same, with ones in place of the diagonal of a.

    // The decompositions take (a), or the two parts of a complex a. They have several results,
    // which lie one after another along the last axis as decomposition.h declares.
    lu,
    qr,
    eigh,
    svd,
    eig,
  };

  /// Which vectors a decomposition computes. `full` completes them to a square basis.
  enum class Vectors : std::uint8_t { none, reduced, full };

  Routine routine;
  Vectors vectors = Vectors::none;

  static const char* name_of(Routine routine);

  bool sorts() const { return routine == Routine::sort || routine == Routine::argsort; }
  bool decomposes() const { return routine >= Routine::lu; }
  bool solves() const {
    return routine == Routine::solve_lower || routine == Routine::solve_unit_lower;
  }

  // The number of last axes that the routine reads, and that it writes.
  int operand_rank() const { return sorts() ? 1 : 2; }
  int result_rank() const { return sorts() || decomposes() ? 1 : 2; }

  WEIR_PRIMITIVE("library");
  void attributes(auto&& visit) const {
    visit("routine", routine);
    visit("vectors", vectors);
  }
};

/// (x): `scale` times the discrete Fourier transform along an axis. The complex length has no prime
/// factor above `largest_radix`. A real transform has an even length 2m, and its spectrum has the
/// m + 1 frequencies that are not negative.
///
/// Once complex values are split, a complex operand is two real ones, and a complex result has a
/// further axis for its two parts.
struct Fft {
  enum class Kind : std::uint8_t {
    forward,    ///< Complex to complex, with exp(-2 pi i j k / n).
    backward,   ///< Complex to complex, with exp(2 pi i j k / n).
    from_real,  ///< Forward.
    to_real,    ///< Backward. It ignores the imaginary parts of the first and the last frequency.
  };
  static constexpr std::int64_t largest_radix = 61;

  Kind kind;
  int axis;
  Scalar scale;
  int parts_axis = -1;  ///< The first or the last axis of the result, or -1 if it has none such.

  static const char* name_of(Kind kind);

  /// The shape of the result, or of one part of it, from that of the operand.
  Shape result_shape(Shape operand) const;

  WEIR_PRIMITIVE("fft");
  void attributes(auto&& visit) const {
    visit("kind", kind);
    visit("axis", axis);
    visit("scale", scale);
    visit("parts_axis", parts_axis);
  }
};

/// (operands...): a callback, a host operation or a message to other ranks.
struct Host {
  std::shared_ptr<const HostRoutine> routine;

  WEIR_PRIMITIVE("host");
  void attributes(auto&& visit) const { visit("routine", *routine); }
};

/// How a loop's number of steps is decided. Unless it is fixed, the first carry is an i64 called
/// the *control*, and the loop goes on while that is positive. In a reversed loop, the control less
/// one is the position of the step.
enum class Trips : std::uint8_t {
  fixed,      ///< It takes `length` steps.
  bounded,    ///< It is an error to need more than `length` steps.
  unbounded,  ///< `length` is only the size of its xs and ys, if it has any.
};

struct Steps {
  std::int64_t length;
  bool reverse = false;
  Trips trips = Trips::fixed;

  /// The mean number of steps of a loop whose length is not fixed, or -1 if that is unknown.
  double mean = -1;

  /// The steps of a branch, which is a loop that runs once or not at all.
  static Steps at_most_one() { return {1, false, Trips::bounded}; }

  bool is_fixed() const { return trips == Trips::fixed; }

  /// The number of steps that estimates of cost assume.
  double expected() const;
};

/// (carries..., xs..., constants...): the only form of control flow. Each step runs the body on the
/// carries, on one slice along the first axis of each of the xs, and on the constants. The body
/// returns the next carries and then the ys. The results are the last carries and the stacked ys,
/// which are arbitrary where no step was taken.
///
/// Only Result nodes read a Scan. In a traced graph they all follow it directly.
struct Scan : Steps {
  std::shared_ptr<const Program> body;
  int carries;
  int xs;

  bool is_carry(std::size_t k) const { return std::cmp_less(k, carries); }
  bool is_x(std::size_t k) const { return !is_carry(k) && std::cmp_less(k, carries + xs); }
  Type result_type(int index) const;

  // `mean` is no attribute, since it changes only estimates and not what the loop computes.
  WEIR_PRIMITIVE("scan");
  void attributes(auto&& visit) const {
    visit("length", length);
    visit("reverse", reverse);
    visit("trips", trips);
    visit("carries", carries);
    visit("xs", xs);
    visit("body", *body);
  }
};

/// (operands...): a function with derivative rules of its own, whose Result nodes follow it. Its
/// body replaces it once no derivative is left to take, so the scheduler never sees one.
struct Custom {
  std::shared_ptr<const CustomRules> rules;

  WEIR_PRIMITIVE("custom");
  void attributes(auto&& /*visit*/) const {}
};

/// (inputs...): runs a graph one tile at a time. Only the scheduler makes these, and only Result
/// nodes read them.
struct TiledLoop {
  std::shared_ptr<const Tiling> tiling;

  WEIR_PRIMITIVE("tiled_loop");
  void attributes(auto&& visit) const { visit("tiling", *tiling); }
};

/// (node): one of the results of a node that has several.
struct Result {
  int index;

  WEIR_PRIMITIVE("result");
  void attributes(auto&& visit) const { visit("index", index); }
};

#undef WEIR_PRIMITIVE

using Op =
    std::variant<Parameter, Literal, Iota, Map, View, Reshape, Gather, Scatter, Concat, Reduce,
                 Cumsum, Matmul, Library, Fft, Host, Scan, Custom, TiledLoop, Result>;

}  // namespace weir::core
