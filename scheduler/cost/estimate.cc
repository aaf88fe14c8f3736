#include "scheduler/cost/estimate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/graph/host_routine.h"

namespace weir::scheduler {
namespace {

double elements_of(const Shape& shape) { return static_cast<double>(shape.elements()); }
double bytes_of(DType dtype) { return static_cast<double>(size_of(dtype)); }

/// The distinct bytes of an array that a space sees.
double bytes_seen(const core::Layout& layout, const Shape& space) {
  double bytes = bytes_of(layout.stored);
  for (int axis = 0; axis < space.rank(); ++axis) {
    if (layout.strides[axis] != 0) bytes *= static_cast<double>(space[axis]);
  }
  return bytes;
}

/// The cycles of a kernel's instructions, if all that it touches is in the nearest cache.
class Arithmetic {
 public:
  Arithmetic(const Kernel& kernel, const Target& target) : kernel_(kernel), target_(target) {
    // The lanes go along the last axis that fills some of them.
    for (int axis = 0; axis < kernel.space.rank(); ++axis) {
      if (kernel.space[axis] >= 4 || (lanes_ < 0 && kernel.space[axis] > 1)) lanes_ = axis;
    }
  }

  double cycles() && {
    const double row = lanes_ >= 0 ? static_cast<double>(kernel_.space[lanes_]) : 1;
    double each_point = 0;
    double loading = 0;  // Loads have units of their own.
    double each_row = 2;
    for (const Value& value : kernel_.values) {
      const Kind kind = kinds_.emplace_back(kind_of(value));
      if (kind == Kind::varying) (is_plain_load(value) ? loading : each_point) += cycles_of(value);
      if (kind == Kind::uniform) each_row += 0.3;
    }
    for (const Store& store : kernel_.stores) {
      each_point += 2 * access_cycles(store.to.layout, store.offset);
      if (store.monoid == core::Monoid::logsumexp) each_point += 24 * operation(f64);
      if (store.monoid && stride(store.to.layout) == 0) each_row += 4;
    }
    return elements_of(kernel_.space) * (std::hypot(each_point, loading) + each_row / row);
  }

 private:
  enum class Kind : std::uint8_t {
    uniform,   ///< It is the same all along a row.
    position,  ///< It is an index or a test of one, which vanishes from a loop's interior.
    varying,
  };

  std::int64_t stride(const core::Layout& layout) const {
    return lanes_ >= 0 ? layout.strides[lanes_] : 1;
  }

  /// Two instructions start in each cycle.
  double operation(DType dtype) const {
    return std::max(bytes_of(dtype), 4.0) / target_.vector_bytes / 2;
  }

  Kind kind_of(const Value& value) const {
    if (const auto* load = std::get_if<Load>(&value.definition)) {
      const bool moves = stride(load->from.layout) != 0 ||
                         (load->offset != no_value && kinds_[load->offset] != Kind::uniform);
      return moves ? Kind::varying : Kind::uniform;
    }
    if (const auto* position = std::get_if<Position>(&value.definition))
      return stride(position->layout) != 0 ? Kind::position : Kind::uniform;
    const auto* apply = std::get_if<Apply>(&value.definition);
    if (apply == nullptr) return Kind::uniform;
    Kind kind = Kind::uniform;
    for (const ValueId operand : apply->operands) {
      if (operand != no_value) kind = std::max(kind, kinds_[operand]);
    }
    const bool is_index =
        !is_floating(value.dtype) && info(apply->fn).cost <= info(core::Fn::wrap).cost;
    return kind == Kind::position && !is_index ? Kind::varying : kind;
  }

  bool is_plain_load(const Value& value) const {
    const auto* load = std::get_if<Load>(&value.definition);
    return load != nullptr && cycles_of(value) == operation(load->from.layout.stored);
  }

  double access_cycles(const core::Layout& layout, ValueId offset) const {
    // Elements that are only a few apart are moved as whole vectors, and shuffled.
    const std::int64_t apart = std::abs(stride(layout));
    const bool is_scattered = (offset != no_value && kinds_[offset] == Kind::varying) || apart > 4;
    return operation(layout.stored) * (is_scattered ? 6 : apart > 1 ? 2 : 1);
  }

  double cycles_of(const Value& value) const {
    if (const auto* load = std::get_if<Load>(&value.definition))
      return access_cycles(load->from.layout, load->offset);
    const core::Fn fn = std::get<Apply>(value.definition).fn;
    if (fn == core::Fn::select &&
        kinds_[std::get<Apply>(value.definition).operands[0]] != Kind::varying)
      return 0;
    const int cost = info(fn).cost;
    return (cost > 2 ? 2.5 * cost : 0.7 * cost) * operation(value.dtype);
  }

  const Kernel& kernel_;
  const Target& target_;
  int lanes_ = -1;
  std::vector<Kind> kinds_;
};

/// Scalar code waits for its own results more than for its units.
double scalar_cycles(const Kernel& kernel) {
  double cycles = 0;
  for (const Value& value : kernel.values) {
    const auto* apply = std::get_if<Apply>(&value.definition);
    if (apply != nullptr) cycles += (info(apply->fn).cost > 2 ? 2.0 : 0.6) * info(apply->fn).cost;
  }
  return elements_of(kernel.space) * (cycles + 0.5 * static_cast<double>(kernel.stores.size()));
}

class Estimator {
 public:
  /// `distances` has, for each buffer, the bytes that are touched between two uses of it. `cores`
  /// may share the block's steps, and `rivals` such blocks run at once.
  Estimator(const Block& block, const Target& target, std::vector<double> distances, double cores,
            double rivals)
      : block_(block),
        target_(target),
        distances_(std::move(distances)),
        cores_(cores),
        rivals_(rivals) {}

  double cycles() const {
    double total = 0;
    for (const Step& step : block_.steps)
      total += std::visit([&](const auto& action) { return cycles_of(action, step); }, step.action);
    return total;
  }

 private:
  using Traffic = std::map<BufferId, double>;

  /// A buffer's bytes pass through the cache once, however many loads a step has of them.
  void touch(Traffic& traffic, BufferId id, double bytes) const {
    double& sum = traffic[block_.buffers[id].storage];
    sum = std::min(sum + bytes, static_cast<double>(block_.buffers[id].type.bytes()));
  }

  double on_cores(double arithmetic, const Traffic& traffic, double cores) const {
    double moving = 0;
    for (const auto& [id, bytes] : traffic) {
      const auto holds = [&, id = id](const Target::Level& level) {
        return distances_[id] <= level.bytes;
      };
      const Target::Level& level = *std::ranges::find_if(target_.levels, holds);
      moving += bytes / level.bytes_per_cycle / std::min(cores, level.most_cores / rivals_);
    }
    // The two overlap, but not perfectly.
    return std::hypot(arithmetic / cores, moving);
  }

  double step_cycles(double arithmetic, const Traffic& traffic, bool can_share) const {
    const double alone = on_cores(arithmetic, traffic, 1);
    const double shared = target_.sharing_cycles + on_cores(arithmetic, traffic, cores_);
    const bool is_shared = can_share && arithmetic > 8 * target_.sharing_cycles;
    return (rivals_ > 1 ? cpu_target : target_).start_cycles +
           (is_shared ? std::min(alone, shared) : alone);
  }

  double cycles_of(const Kernel& kernel, const Step& step) const {
    if (kernel.is_idle()) return 0;
    if (step.scalar_size > 0) return scalar_cycles(kernel);
    Traffic traffic;
    const double points = elements_of(kernel.space);
    const auto add = [&](const Ref& ref, ValueId offset) {
      touch(traffic, ref.buffer,
            offset != no_value ? points * bytes_of(ref.layout.stored)
                               : bytes_seen(ref.layout, kernel.space));
    };
    for (const Value& value : kernel.values) {
      if (const auto* load = std::get_if<Load>(&value.definition)) add(load->from, load->offset);
    }
    for (const Store& store : kernel.stores) add(store.to, store.offset);
    const auto can_share = [&](const Store& store) {
      return !store.monoid || target_.sharing_cycles == 0;
    };
    return step_cycles(Arithmetic(kernel, target_).cycles(), traffic,
                       std::ranges::all_of(kernel.stores, can_share));
  }

  double cycles_of(const MatmulCall& call, const Step& step) const {
    const double points = elements_of(call.shape) * static_cast<double>(call.depth);
    if (step.scalar_size > 0) return points;
    Shape a = call.shape;
    Shape b = call.shape;
    a[-1] = b[-2] = call.depth;
    Traffic traffic;
    touch(traffic, call.a.buffer, bytes_seen(call.a.layout, a));
    touch(traffic, call.b.buffer, bytes_seen(call.b.layout, b));
    touch(traffic, call.out.buffer, bytes_seen(call.out.layout, call.shape));
    const double each = bytes_of(call.out.layout.stored) / target_.vector_bytes;
    const double packing = elements_of(a) + elements_of(b) + elements_of(call.shape);
    const double matrices = elements_of(call.shape) / static_cast<double>(std::max<std::int64_t>(
                                                          call.shape[-2] * call.shape[-1], 1));
    return step_cycles(0.6 * each * points + 2 * each * packing + 30 * matrices, traffic,
                       target_.sharing_cycles == 0);
  }

  double cycles_of(const CumsumCall& call, const Step& /*step*/) const {
    Traffic traffic;
    touch(traffic, call.in.buffer, bytes_seen(call.in.layout, call.shape));
    touch(traffic, call.out.buffer, bytes_seen(call.out.layout, call.shape));
    return step_cycles(3 * elements_of(call.shape), traffic, false);
  }

  double cycles_of(const LibraryCall& call, const Step& /*step*/) const {
    const double elements = elements_of(call.shape);
    if (call.op.sorts())
      return step_cycles(2 * elements * std::log2(static_cast<double>(call.shape[-1]) + 1), {},
                         false);
    if (call.op.decomposes() && !call.uses(core::Decomposition::Method::blocked)) {
      // LAPACK spends most of a large decomposition in matrix products.
      const bool is_small = call.uses(core::Decomposition::Method::small);
      const double each = (is_small ? 0.6 : 0.1) * call.decomposition().multiplications();
      return step_cycles(each * elements_of(call.batch()) + 20 * elements, {}, false);
    }
    const double share = call.op.routine == core::Library::Routine::cholesky ? 1.0 / 6
                         : call.in.size() == 1                               ? 1.0 / 3
                                                                             : 0.5;
    const auto rows = static_cast<double>(call.operand[-2]);
    const double products =
        share * elements * rows * bytes_of(call.out.layout.stored) / target_.vector_bytes;
    const double rest = 6 + (call.in.size() > 1 ? rows / static_cast<double>(call.shape[-1]) : 0);
    // The cores share the matrix products that a large factorisation is made of.
    return step_cycles(products, {}, true) + rest * elements;
  }

  double cycles_of(const FftCall& call, const Step& /*step*/) const {
    const auto n = static_cast<double>(call.complex_length());
    const double vectors = n * static_cast<double>(call.lines()) *
                           bytes_of(call.out[0].layout.stored) / target_.vector_bytes;
    Traffic traffic;
    for (const Ref& part : call.in)
      touch(traffic, part.buffer, bytes_seen(part.layout, call.shape));
    touch(traffic, call.out[0].buffer, 2 * vectors * target_.vector_bytes);
    return step_cycles(vectors * ((call.rows() > 1 ? 35 : 15) + 2 * std::log2(n)), traffic, false);
  }

  /// The host's own time is not known.
  double cycles_of(const HostStep& /*call*/, const Step& /*step*/) const {
    return target_.start_cycles;
  }

  double cycles_of(const LoopStep& loop, const Step& /*step*/) const {
    const core::Tiling& tiling = *loop.tiling;
    const double workers =
        tiling.is_ordered() ? 1 : std::min(cores_, static_cast<double>(loop.tiles()));
    const auto body_cycles = [&](const Block& body) {
      // What each tile uses again is as near as all that one tile touches. A window is as far as it
      // was.
      auto touched = static_cast<double>(body.arena_bytes);
      for (int k = 0; k < body.input_count; ++k)
        touched += static_cast<double>(body.buffers[k].type.bytes());
      for (const int r : body.alternating)
        touched += static_cast<double>(tiling.result_types[r].bytes());
      std::vector<double> distances(body.buffers.size(), touched);
      const auto inherit = [&](BufferId inner, const LoopStep::Binding& binding) {
        const double outer = distances_[block_.buffers[binding.ref.buffer].storage];
        distances[inner] =
            binding.port.axis >= 0 || loop.tiles() == 1 ? outer : std::min(outer, touched);
      };
      for (int k = 0; k < std::ssize(loop.inputs); ++k) inherit(k, loop.inputs[k]);
      for (int r = 0; r < std::ssize(loop.results); ++r) inherit(body.result(r), loop.results[r]);
      return 2 + Estimator(body, target_, std::move(distances), tiling.is_ordered() ? cores_ : 1,
                           rivals_ * workers)
                     .cycles();
    };
    const double each = body_cycles(loop.bodies.front());
    if (tiling.steps) return tiling.steps->expected() * each;
    const double last = loop.bodies.size() > 1 ? body_cycles(loop.bodies.back()) : each;
    const double all = static_cast<double>(loop.tiles() - 1) * each + last;
    return workers > 1
               ? target_.start_cycles + target_.sharing_cycles + std::max(all / workers, each)
               : all;
  }

  const Block& block_;
  const Target& target_;
  std::vector<double> distances_;
  double cores_;
  double rivals_;
};

}  // namespace

double estimated_seconds(const Block& block, const Target& target, int cores) {
  auto touched = static_cast<double>(block.arena_bytes);
  for (int k = 0; k < block.input_count + block.result_count; ++k)
    touched += static_cast<double>(block.buffers[k].type.bytes());
  const Estimator estimator(block, target, std::vector(block.buffers.size(), touched), cores, 1);
  return estimator.cycles() / target.cycles_per_second;
}

}  // namespace weir::scheduler
