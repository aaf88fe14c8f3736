// Tracing: recording operations as a graph. While a Trace exists, operations return tracers, which
// are arrays that stand for nodes of its graph and have no values.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/array/array_state.h"
#include "core/base/hash_map.h"
#include "core/graph/graph.h"
#include "runtime/function.h"
#include "weir/array.h"
#include "weir/autodiff.h"
#include "weir/jit.h"

namespace weir::ops {

using detail::Leaves;
using runtime::Function;

inline Leaves joined(Leaves a, const Leaves& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// The leaves in the range [first, last). By default the range goes to the end.
inline Leaves slice(const Leaves& all, std::size_t first, std::optional<std::size_t> last = {}) {
  return {all.data() + first, all.data() + last.value_or(all.size())};
}

/// How a trace records C++ numbers.
enum class Numbers : std::uint8_t {
  literals,   ///< As literals in the graph, which the simplifier can fold.
  arguments,  ///< As captured parameters, so that one plan serves all their values.
};

/// How many transformations will still be applied to a trace. Reverse-mode differentiation is one
/// forward-mode differentiation followed by one transposition.
struct Pending {
  int forward = 0;
  int transposed = 0;
};

/// Records the operations of the current thread for as long as it exists. Traces nest.
class Trace {
 public:
  explicit Trace(Numbers numbers, Pending more = {});
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// The innermost trace, or null.
  static Trace* current();

  /// The innermost trace, which must exist.
  static Trace& active();

  Numbers numbers() const { return numbers_; }
  Pending pending() const { return pending_; }
  Trace& outermost() { return parent_ != nullptr ? parent_->outermost() : *this; }

  /// Adds a parameter. Call this before recording any operation.
  Array parameter(const core::Type& type, bool weak);
  Array add(core::Op op, const Leaves& operands, const core::Type& type);
  void name(const Array& tracer, const std::string& name, bool checks_argument = false);
  void name_argument(const Array& parameter, std::string name);
  bool owns(const Array& array) const;

  /// The enclosing trace that recorded `array`, or else this one.
  Trace& owner_of(const Array& array);

  /// node_for() gives the node of an array, which it captures if necessary. tracer() gives the
  /// array that stands for a node.
  core::NodeId node_for(const Array& array);
  Array tracer(core::NodeId id, bool weak = false) const;
  const core::Graph& graph() const { return program_.graph; }

  Function finish(const Leaves& results);

  /// Applies the options of an inlined compiled function to the whole run. If the outermost trace
  /// is itself a compiled function, its own options take precedence and this does nothing.
  void impose(const JitOptions& inner);

  /// The options and the device that the recorded operations ask for. Only those of the outermost
  /// trace are used.
  JitOptions options;
  std::optional<Device> device;

  /// How many derivative rules have given results that may differ slightly from the function's own,
  /// as ops/linalg/spectrum.h explains. Only the outermost trace counts them.
  int nudges = 0;

  /// Whether new nodes are part of a backward pass.
  bool backward = false;

  /// Whether new nodes recompute earlier work. Their run-time checks and callbacks are left out.
  bool repeats = false;

  /// Whether callbacks are left out of new nodes, even if `repeats` is not set.
  bool silent = false;

 private:
  core::NodeId record(core::Op op, core::Operands operands, const core::Type& type);

  std::uint64_t id_;
  Trace* parent_;
  Numbers numbers_;
  Pending pending_;
  core::Program program_;
  int parameter_count_ = 0;
  Leaves captures_;
  core::HashMap<const core::ArrayState*, core::NodeId> captured_;
};

/// While this exists, operations run eagerly, even inside a trace.
class PauseTracing {
 public:
  PauseTracing();
  PauseTracing(const PauseTracing&) = delete;
  PauseTracing& operator=(const PauseTracing&) = delete;
  ~PauseTracing();

 private:
  Trace* paused_;
};

/// While this exists, operations are recorded in an enclosing trace instead of the innermost one.
class ResumeTrace {
 public:
  explicit ResumeTrace(Trace& enclosing);
  ResumeTrace(const ResumeTrace&) = delete;
  ResumeTrace& operator=(const ResumeTrace&) = delete;
  ~ResumeTrace();

 private:
  Trace* suspended_;
};

/// Records a primitive in the active trace.
inline Array emit(core::Op op, const Leaves& operands, const core::Type& type) {
  return Trace::active().add(std::move(op), operands, type);
}

/// Traces `f` in a new trace nested in the active one. Its parameters have the types of `like`.
Function trace_function(const detail::FlatFunction& f, const Leaves& like, Pending more = {});

/// The same for a function of weir's own, whose nodes belong to the operation that is being
/// recorded.
Function trace_for_caller(const detail::FlatFunction& f, const Leaves& like, Pending more = {});

}  // namespace weir::ops
