#include "backends/codegen/loop_nest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

namespace weir::codegen {
namespace {

using scheduler::Kernel;

/// A peeled block may be half as large again, and must still fit in a routine's Exchange.
constexpr std::int64_t most_lanes = 256;

/// A function that costs this much is a call of a routine.
constexpr int least_cost_of_a_call = 8;

std::int64_t blocks_along(std::int64_t size, std::int64_t extent) {
  return (size + extent - 1) / extent;
}

/// For each integer value, how much it grows along each axis, if it is a sum of positions and
/// constants. A wrap counts as doing nothing, as it does at most points.
std::vector<std::optional<core::Strides>> slopes_of_values(const Kernel& kernel,
                                                           const std::vector<AxisSet>& axes) {
  using core::Fn;
  const int rank = kernel.space.rank();
  std::vector<std::optional<core::Strides>> slopes(kernel.values.size());
  for (std::size_t id = 0; id < slopes.size(); ++id) {
    const auto& definition = kernel.values[id].definition;
    if (kernel.values[id].dtype != i64) continue;
    if (axes[id] == 0) slopes[id] = core::zero_strides(rank);
    if (const auto* at = std::get_if<scheduler::Position>(&definition))
      slopes[id] = at->layout.strides;
    const auto* apply = std::get_if<scheduler::Apply>(&definition);
    if (apply == nullptr || info(apply->fn).arity != 2) continue;
    const auto [a, b, unused] = apply->operands;
    if (!slopes[a] || !slopes[b]) continue;
    const auto combined = [&](std::uint64_t first, std::uint64_t second) {
      core::Strides sum = *slopes[a];
      for (int axis = 0; axis < rank; ++axis)
        sum[axis] = static_cast<std::int32_t>(first * sum[axis] + second * (*slopes[b])[axis]);
      return sum;
    };
    const auto* factor = std::get_if<core::Scalar>(&kernel.values[b].definition);
    if (apply->fn == Fn::add) slopes[id] = combined(1, 1);
    if (apply->fn == Fn::subtract) slopes[id] = combined(1, -1);
    if (apply->fn == Fn::wrap || apply->fn == Fn::check_index) slopes[id] = slopes[a];
    if (apply->fn == Fn::multiply && factor != nullptr)
      slopes[id] = combined(factor->get<std::uint64_t>(), 0);
  }
  return slopes;
}

/// Tries each way of forming a block, and estimates its time in cycles.
class NestChooser {
 public:
  NestChooser(const Kernel& kernel, Target target) : space_(kernel.space), target_(target) {
    describe(kernel);
  }

  LoopNest run() && {
    const int rank = space_.rank();
    for (int axis = rank - 1; axis >= 0; --axis) {
      Shape box(std::vector<std::int64_t>(rank, 1));
      consider(axis, box);
      for (int other = rank - 1; other >= 0; --other) {
        if (other == axis) continue;
        // Whole rows along all the later axes, and else whole rows or a few along just one axis.
        Shape single(std::vector<std::int64_t>(rank, 1));
        for (const std::int64_t extent : {space_[other], std::int64_t{4}}) {
          single[other] = extent;
          if (extent <= space_[other] && extent <= most_lanes) consider(axis, single);
        }
        const bool is_first = box.elements() == 1;
        if (box.elements() > most_lanes) continue;
        box[other] = space_[other];
        if (!is_first) consider(axis, box);
      }
    }
    const auto [axis, step] = best_.loops.empty() ? LoopNest::Loop{0, 0} : best_.loops.back();
    const auto sums_along = [&, along = axis](const Access& access) {
      return access.combines && access.strides[along] == 0;
    };
    if (step > 0 && space_[axis] > 2 * step * most_terms_in_turn &&
        std::ranges::any_of(accesses_, sums_along)) {
      best_.loops.insert(best_.loops.end() - 1, {axis, step * most_terms_in_turn});
    }
    const auto reductions = std::ranges::count(accesses_, true, &Access::combines);
    best_.partial_results = static_cast<int>(
        target_.is_interpreted ? most_lanes
                               : std::bit_floor(std::size_t(std::max<std::int64_t>(
                                     4 / std::max<std::int64_t>(reductions, 1), 1))) *
                                     target_.register_bytes / 8);
    best_.cycles = least_time_;
    return std::move(best_);
  }

 private:
  struct Access {
    core::Strides strides;
    std::int64_t element_bytes;
    AxisSet
        indexed_along;  ///< The axes along which it has an offset that is not a sum of positions.
    bool writes = false;
    bool combines = false;
  };

  void describe(const Kernel& kernel) {
    const std::vector<AxisSet> axes = axes_of_values(kernel);
    const auto slopes = slopes_of_values(kernel, axes);
    const auto add_access = [&](const core::Layout& layout, scheduler::ValueId offset) -> Access& {
      Access access{layout.strides, static_cast<std::int64_t>(size_of(layout.stored)), 0};
      if (offset != no_value && !slopes[offset]) access.indexed_along = axes[offset];
      for (int axis = 0; offset != no_value && slopes[offset] && axis < space_.rank(); ++axis)
        access.strides[axis] += (*slopes[offset])[axis];
      return accesses_.emplace_back(access);
    };
    std::size_t narrowest = 8;
    std::int64_t size = 0;  // Roughly the instructions for one register.
    std::int64_t wide = 0;
    for (std::size_t id = 0; id < kernel.values.size(); ++id) {
      const scheduler::Value& value = kernel.values[id];
      if (axes[id] == 0 || slopes[id]) continue;
      if (value.dtype != boolean)
        narrowest = std::min(narrowest, size_of(core::compute_type(value.dtype)));
      ++size;
      if (size_of(value.dtype) == 8) ++wide;
      if (const auto* load = std::get_if<scheduler::Load>(&value.definition)) {
        add_access(load->from.layout, load->offset);
      } else if (const auto* apply = std::get_if<scheduler::Apply>(&value.definition)) {
        arithmetic_ += 0.4 * info(apply->fn).cost;
        if (info(apply->fn).cost >= least_cost_of_a_call) ++calls_;
      }
    }
    for (const scheduler::Store& store : kernel.stores) {
      Access& access = add_access(store.to.layout, store.offset);
      access.writes = true;
      access.combines = store.monoid.has_value();
      narrowest = std::min(narrowest, size_of(core::compute_type(store.to.layout.stored)));
      size += 2;
      if (size_of(kernel.values[store.value].dtype) == 8) wide += 2;
      if (access.indexed_along != 0 || store.monoid == core::Monoid::logsumexp) ++calls_;
      // Of several writes to one element the last must win.
      is_ordered_ |= !store.monoid && ((store.offset != no_value && axes[store.offset] != 0) ||
                                       axes_of(store.to.layout.strides) != only(space_.rank()) - 1);
    }
    each_ = target_.register_bytes / static_cast<std::int64_t>(narrowest);
    // Unrolling spreads the cost of a step of the loop, and that of a call, which is larger. The
    // limits keep the code within the processor's cache of decoded instructions.
    const auto registers = [&](std::int64_t instructions, std::int64_t least, std::int64_t most) {
      return std::clamp(static_cast<std::int64_t>(std::bit_floor(std::size_t(instructions / size))),
                        least, most);
    };
    const std::int64_t usual =
        target_.register_bytes / (2 * wide > size ? 8 : std::int64_t(narrowest));
    wanted_ = usual * (calls_ > 0 ? registers(512, 4, 16) : registers(64, 1, 4));
    limit_ = std::clamp(usual * (1024 / size), 2 * std::max(wanted_, each_), 4 * most_lanes);
    if (target_.is_interpreted) limit_ = wanted_ = 16 * registers(1024, 1, 16);
    wanted_ = std::clamp(wanted_, each_, most_lanes / 2);
    limit_ = std::min(limit_, most_lanes);
    dispatch_ = target_.is_interpreted ? 10.0 * static_cast<double>(size) : 1;
  }

  /// A multiple of `unit`, of about `units` of them. The points that are left over get code of
  /// their own, so the extent may shrink a little if that leaves fewer.
  static std::int64_t shortest_code(std::int64_t size, std::int64_t unit, std::int64_t units) {
    std::int64_t best = unit * std::max<std::int64_t>(units, 1);
    for (std::int64_t extent = best; 4 * extent >= 3 * unit * units && extent > 4 * unit;
         extent -= unit) {
      if (extent + size % extent < best + size % best) best = extent;
    }
    return best;
  }

  /// Extends a box along `axis` until it fills its registers.
  void consider(int axis, const Shape& box) {
    const std::int64_t across = box.elements();
    for (const bool is_fastest : {true, false}) {
      if (across == 1 && !is_fastest) break;
      LoopNest nest{box, long_axes(box), axis, {}};
      const std::int64_t least = is_fastest ? each_ : each_ / std::gcd(each_, across);
      std::int64_t extent = shortest_code(space_[axis], least, wanted_ / (least * across));
      if (space_[axis] <= 2 * extent && space_[axis] * across <= limit_) extent = space_[axis];
      nest.block[axis] = std::min(extent, space_[axis]);
      if (nest.block[axis] * across > limit_) continue;
      nest.lane_order.insert(is_fastest ? nest.lane_order.end() : nest.lane_order.begin(), axis);
      for (int looped = 0; looped < space_.rank(); ++looped) {
        if (nest.block[looped] < space_[looped]) nest.loops.push_back({looped, nest.block[looped]});
      }
      keep_if_best(nest);
      for (int inner = static_cast<int>(nest.loops.size()) - 2; inner >= 0; --inner) {
        LoopNest other = nest;
        std::rotate(other.loops.begin() + inner, other.loops.begin() + inner + 1,
                    other.loops.end());
        keep_if_best(other);
      }
    }
  }

  /// An earlier candidate is simpler, so a later one must be clearly faster.
  void keep_if_best(const LoopNest& nest) {
    if (is_ordered_ && !is_row_major(nest)) return;
    const double time = cycles(nest);
    if (time >= 0.95 * least_time_) return;
    least_time_ = time;
    best_ = nest;
  }

  static bool is_row_major(const LoopNest& nest) {
    return std::ranges::is_sorted(nest.lane_order) &&
           std::ranges::is_sorted(nest.loops, {}, &LoopNest::Loop::axis) &&
           (nest.loops.empty() || nest.loops.back().axis <= nest.lane_order.front());
  }

  /// The counts for the whole kernel.
  struct Counts {
    double blocks = 1;
    double registers = 0;
    double inner_steps = 1;
    int inner = -1;  ///< The axis of the innermost loop.
    AxisSet spanned = 0;
  };

  double cycles(const LoopNest& nest) const {
    Counts counts;
    for (const auto [axis, step] : nest.loops) {
      counts.blocks *= counts.inner_steps = static_cast<double>(blocks_along(space_[axis], step));
      counts.inner = axis;
    }
    for (const int axis : nest.lane_order) counts.spanned |= only(axis);
    const std::int64_t size = space_[nest.lane_axis], extent = nest.block[nest.lane_axis];
    const std::int64_t across = nest.block.elements() / extent;
    const std::int64_t in_row = size / extent * blocks_along(extent * across, each_) +
                                blocks_along(size % extent * across, each_);
    counts.registers = counts.blocks / static_cast<double>(blocks_along(size, extent)) *
                       static_cast<double>(in_row);
    double total = counts.registers * arithmetic_ + counts.blocks * (dispatch_ + 25 * calls_) +
                   counts.blocks / counts.inner_steps * 3;
    for (const Access& access : accesses_) total += cycles(access, nest, counts);
    return total;
  }

  double cycles(const Access& access, const LoopNest& nest, const Counts& counts) const {
    const auto each = static_cast<double>(each_);
    if ((access.indexed_along & counts.spanned) != 0) return counts.registers * each;
    const AxisSet moves = axes_of(access.strides) | access.indexed_along;
    const bool stays = counts.inner >= 0 && (moves & only(counts.inner)) == 0;
    const double share = stays ? 1 / counts.inner_steps : 1;
    const auto lanes = static_cast<double>(nest.block.elements());

    // The lanes that lie side by side or in one place, and the distinct places.
    double run = 1, places = 1;
    bool goes_on = true, is_interleaved = false;
    std::int64_t step = 0;
    for (auto axis = nest.lane_order.rbegin(); axis != nest.lane_order.rend(); ++axis) {
      const auto extent = static_cast<double>(nest.block[*axis]);
      const std::int64_t stride = access.strides[*axis];
      if (stride == 0 && access.combines) {
        is_interleaved |= places == 1;
        continue;
      }
      if (run == 1 && goes_on) step = std::abs(stride) <= 1 ? stride : 1;
      goes_on = goes_on && stride == step * static_cast<std::int64_t>(run);
      if (goes_on) run *= extent;
      if (stride != 0 || !access.combines) places *= extent;
    }
    const double pieces =
        run >= places || std::fmod(run, each) == 0 ? 1 : each / run + (run > 1 ? 1 : 0);
    const double for_each_piece = access.combines ? 1.5 : access.writes ? 1 : 0.5;
    double total = (moves & counts.spanned) == 0
                       ? counts.blocks * for_each_piece
                       : counts.registers * places / lanes * std::max(pieces, 1.0) * for_each_piece;
    // Terms that share a register meet through shuffles.
    if (is_interleaved) {
      const double shuffled = std::min(lanes / places, each);
      total += counts.blocks * (places > 1 ? 3 * places * shuffled / each : 0) +
               counts.blocks * 2 * std::log2(shuffled);
      if (places > 1 && std::fmod(lanes / places, each) != 0 && lanes / places > each)
        total += 4 * counts.registers;
    }
    return share * (total + cache_misses(access, nest, counts)) +
           (access.combines ? 0.5 * counts.registers : 0);
  }

  /// The cycles that are lost if a cache line is not used up within the innermost loop, or if that
  /// loop leaps too far for the processor to fetch ahead.
  double cache_misses(const Access& access, const LoopNest& nest, const Counts& counts) const {
    constexpr std::int64_t line = 64;
    std::int64_t nearest = line, nearest_inside = line, reach = access.element_bytes;
    double footprint = 1;
    for (int axis = space_.rank() - 1; axis >= 0; --axis) {
      const std::int64_t bytes = std::abs(access.strides[axis]) * access.element_bytes;
      if (bytes == 0) continue;
      footprint *= static_cast<double>(space_[axis]);
      nearest = std::min(nearest, bytes);
      const std::int64_t extent = axis == counts.inner ? space_[axis] : nest.block[axis];
      const std::int64_t used = extent == space_[axis] ? bytes : std::max(bytes, line / extent);
      if (extent > 1) nearest_inside = std::min(nearest_inside, used);
      if (bytes <= reach) reach = bytes * nest.block[axis];
    }
    if (footprint * static_cast<double>(access.element_bytes) <= 16 * 1024) return 0;
    const std::int64_t leap =
        counts.inner < 0 ? 0 : std::abs(access.strides[counts.inner]) * access.element_bytes;
    const double points = counts.registers * static_cast<double>(each_);
    return points * static_cast<double>(nearest_inside - nearest) / 32 +
           (leap > std::max(2 * reach, 2 * line) ? counts.registers : 0);
  }

  const Shape& space_;
  Target target_;
  std::vector<Access> accesses_;
  double arithmetic_ = 0;  // The cycles for one register.
  double dispatch_ = 0;    // The cycles for one block.
  int calls_ = 0;
  bool is_ordered_ = false;

  // Lanes: those of a register, those that a block aims for, and the most that it may have.
  std::int64_t each_ = 1;
  std::int64_t wanted_ = 1;
  std::int64_t limit_ = 1;

  LoopNest best_;
  double least_time_ = std::numeric_limits<double>::infinity();
};

}  // namespace

AxisSet axes_of(const core::Strides& strides) {
  AxisSet axes = 0;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    if (strides[axis] != 0) axes |= only(axis);
  }
  return axes;
}

std::vector<AxisSet> axes_of_values(const Kernel& kernel) {
  std::vector<AxisSet> axes;
  axes.reserve(kernel.values.size());
  const auto of = [&](scheduler::ValueId id) { return id == no_value ? 0 : axes[id]; };
  for (const scheduler::Value& value : kernel.values) {
    axes.push_back(std::visit(
        core::Overloaded{[&](const scheduler::Load& load) {
                           return axes_of(load.from.layout.strides) | of(load.offset);
                         },
                         [](const core::Scalar&) { return AxisSet{0}; },
                         [](const scheduler::Position& at) { return axes_of(at.layout.strides); },
                         [&](const scheduler::Apply& apply) {
                           return of(apply.operands[0]) | of(apply.operands[1]) |
                                  of(apply.operands[2]);
                         }},
        value.definition));
  }
  return axes;
}

void merge_axes(Kernel& kernel, std::span<const int> order) {
  const std::vector<core::Strides*> all = strides_of(kernel);
  Shape space;
  std::vector<core::Strides> merged(all.size());
  for (const int axis : order) {
    const std::int64_t size = kernel.space[axis];
    bool joins = !space.empty();
    for (std::size_t k = 0; k < all.size() && joins; ++k)
      joins = merged[k][-1] == (*all[k])[axis] * size;
    if (!joins) space.push_back(1);
    space[-1] *= size;
    for (std::size_t k = 0; k < all.size(); ++k) {
      if (!joins) merged[k].push_back(0);
      merged[k][-1] = (*all[k])[axis];
    }
  }
  kernel.space = space;
  for (std::size_t k = 0; k < all.size(); ++k) *all[k] = merged[k];
}

std::vector<int> long_axes(const Shape& space) {
  std::vector<int> axes;
  for (int axis = 0; axis < space.rank(); ++axis) {
    if (space[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

LoopNest choose_loops(const Kernel& kernel, Target target) {
  return NestChooser(kernel, target).run();
}

}  // namespace weir::codegen
