#include "backends/codegen/lower.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "backends/codegen/step_writer.h"

namespace weir::codegen {
namespace {

using scheduler::Block;
using scheduler::BufferId;
using scheduler::LoopStep;

/// Bounds the time that compiling one nest of loops takes, and the size of its frame.
constexpr std::size_t max_nest_size = 4 * scheduler::max_scalar_size;

/// A poll is a call, so it is worth spreading over many steps.
constexpr std::int64_t steps_between_polls = 1024;

/// Calling a kernel that computes more values than this takes a negligible share of its time. As a
/// function of its own it also gets its own line in a profile.
constexpr double most_work_of_a_small_kernel = 1 << 15;

bool is_unrolled(const scheduler::Step& step, const scheduler::Kernel& kernel) {
  return step.scalar_size > 0 || kernel.space.elements() == 1;
}

/// Whether a loop is more than a branch or a plain sequence of steps.
bool may_repeat(const LoopStep& loop) {
  const core::Tiling& tiling = *loop.tiling;
  return tiling.is_unlimited() || loop.tiles() > 1 ||
         (loop.tiles() == 1 && tiling.is_controlled() && tiling.reverse);
}

/// Whether a loop's body repeats anything, perhaps within a branch.
bool has_inner_loop(const LoopStep& loop) {
  return std::ranges::any_of(loop.bodies.front().steps, [](const scheduler::Step& step) {
    const auto* inner = std::get_if<LoopStep>(&step.action);
    return inner != nullptr && (may_repeat(*inner) || has_inner_loop(*inner));
  });
}

bool moves(const LoopStep& loop, const LoopStep::Binding& binding) {
  return binding.bytes_per_unit != 0 && may_repeat(loop);
}

/// The binding behind an input or a result of a loop's body.
const LoopStep::Binding& binding_of(const LoopStep& loop, BufferId external) {
  const int inputs = loop.bodies.front().input_count;
  return external < inputs ? loop.inputs.at(external) : loop.results.at(external - inputs);
}

std::map<BufferId, Use> uses_of(const LoopStep& loop);

/// What a step does with the buffers of its block.
std::map<BufferId, Use> uses_of(const scheduler::Step& step) {
  if (const auto* loop = std::get_if<LoopStep>(&step.action)) return uses_of(*loop);
  std::map<BufferId, Use> uses;
  if (const auto* call = std::get_if<scheduler::MatmulCall>(&step.action)) {
    for (const scheduler::Ref* ref : {&call->a, &call->b, &call->out})
      uses[ref->buffer] |= {.writes = ref == &call->out};
  } else if (const auto& kernel = std::get<scheduler::Kernel>(step.action); !kernel.is_idle()) {
    const bool has_loops = !is_unrolled(step, kernel);
    for (const scheduler::Value& value : kernel.values) {
      if (const auto* load = std::get_if<scheduler::Load>(&value.definition))
        uses[load->from.buffer] |=
            {false, has_loops ? !is_one_element(*load) : load->offset != scheduler::no_value};
    }
    for (const scheduler::Store& store : kernel.stores)
      uses[store.to.buffer] |= {true, has_loops || store.offset != scheduler::no_value};
  }
  return uses;
}

std::map<BufferId, Use> uses_of(const LoopStep& loop) {
  const Block& body = loop.bodies.front();
  std::map<BufferId, Use> uses;
  const auto note = [&](BufferId buffer, Use use) {
    const BufferId storage = body.buffers[buffer].storage;
    if (!body.buffers[storage].is_external()) return;
    const LoopStep::Binding& binding = binding_of(loop, storage);
    uses[binding.ref.buffer] |= {use.writes, use.indexes || moves(loop, binding)};
  };
  if (loop.tiling->is_controlled()) note(0, {});
  for (const scheduler::Step& step : body.steps) {
    for (const auto& [buffer, use] : uses_of(step)) note(buffer, use);
  }
  return uses;
}

/// Whether all that a loop's body writes can stay in the cache: it is scalar code, and indexes only
/// inputs that are not overwritten.
bool stays_in_the_cache(const LoopStep& loop) {
  const Block& body = loop.bodies.front();
  const auto is_only_read = [&](BufferId buffer) {
    const BufferId storage = body.buffers[buffer].storage;
    return storage < body.input_count &&
           std::ranges::count(loop.results, storage, &LoopStep::Binding::overwrites) == 0;
  };
  return std::ranges::all_of(body.steps, [&](const scheduler::Step& step) {
    for (const auto& [buffer, use] : uses_of(step)) {
      if (use.indexes && (use.writes || !is_only_read(buffer))) return false;
    }
    const auto* inner = std::get_if<LoopStep>(&step.action);
    if (inner == nullptr) return step.scalar_size > 0;
    const auto is_window = [&](const LoopStep::Binding& input) { return moves(*inner, input); };
    return std::ranges::none_of(inner->inputs, is_window) && stays_in_the_cache(*inner);
  });
}

/// The values that a loop's body computes, less a weight for each element that it looks up. Lanes
/// share arithmetic, but each looks up its own element, at a greater cost than scalar code has.
double gain_from_lanes(const LoopStep& loop) {
  constexpr double lookup_weight = 12;
  double gain = 0;
  for (const scheduler::Step& step : loop.bodies.front().steps) {
    if (const auto* inner = std::get_if<LoopStep>(&step.action)) {
      gain += (may_repeat(*inner) ? 16 : 1) * gain_from_lanes(*inner);
    } else if (const auto* kernel = std::get_if<scheduler::Kernel>(&step.action)) {
      for (const scheduler::Value& value : kernel->values) {
        const auto* load = std::get_if<scheduler::Load>(&value.definition);
        const bool looks_up = load != nullptr && load->offset != scheduler::no_value;
        gain += static_cast<double>(kernel->space.elements()) * (looks_up ? -lookup_weight : 1);
      }
    } else {
      gain += static_cast<double>(step.scalar_size);
    }
  }
  return gain;
}

/// Whether a loop's steps are independent and each has a loop of its own, as under vmap of a
/// while_loop, and can run side by side.
bool runs_side_by_side(const LoopStep& loop) {
  constexpr std::int64_t least_steps = 4;
  const auto is_near = [](const LoopStep::Binding& binding) {
    return std::abs(binding.bytes_per_unit) <=
           max_displacement / std::int64_t{Exchange::max_points};
  };
  const auto is_own = [&](const LoopStep::Binding& result) {
    return result.bytes_per_unit != 0 && is_near(result);
  };
  return loop.tiling->carries == 0 && loop.tiles() >= least_steps && has_inner_loop(loop) &&
         std::ranges::all_of(loop.inputs, is_near) && std::ranges::all_of(loop.results, is_own) &&
         stays_in_the_cache(loop) && gain_from_lanes(loop) > 0;
}

class StepLowerer {
 public:
  explicit StepLowerer(Target target) : target_(target) {}

  LoweredSteps run(const Block& block, int first, int last, bool may_share) && {
    std::int64_t shared_steps = 0;
    double shared_cycles = 0;
    if (may_share && first == last &&
        std::holds_alternative<scheduler::Kernel>(block.steps[first].action)) {
      share_ = [&](std::int64_t steps, double cycles) {
        shared_steps = steps;
        shared_cycles = cycles;
        return routines_.share();
      };
    }
    cache_.store(clock_, i64, zero_, zero_);
    cache_.store(next_poll_, i64, zero_, builder_.integer(steps_between_polls));
    Scope scope{block, {add_argument(LoweredSteps::arena)}};
    lower_steps(scope, first, last);
    release(scope, last);
    return {std::move(builder_).finish(), std::move(routines_).finish(), std::move(addresses_),
            shared_steps, shared_cycles};
  }

 private:
  /// Where the buffers of a block are, for one run of it.
  struct Scope {
    const Block& block;
    Location arena;
    std::map<BufferId, Location> starts{};
    std::map<BufferId, MemoryId> own{};  ///< The memory that is not part of the enclosing block's.
  };

  /// A loop, and where its bindings and its arena start in the block that it is in.
  struct BoundLoop {
    const LoopStep& plan;
    int origin;
    Scope& outer;
    Uses uses{};
  };

  MemoryId add_argument(BufferId buffer) {
    addresses_.push_back(buffer);
    return cache_.add(builder_.add_argument());
  }

  Location locate(Scope& scope, BufferId id) {
    id = scope.block.buffers[id].storage;
    if (const auto found = scope.starts.find(id); found != scope.starts.end()) return found->second;
    const scheduler::Buffer& buffer = scope.block.buffers[id];
    const MemoryId memory = scope.own[id] =
        buffer.is_external()
            ? add_argument(id)
            : cache_.add_part(scope.arena + static_cast<std::int64_t>(buffer.offset), zero_, 0);
    return scope.starts[id] = {memory};
  }

  Location locate(Scope& scope, const scheduler::Ref& ref) {
    return locate(scope, ref.buffer) +
           ref.layout.offset * static_cast<std::int64_t>(size_of(ref.layout.stored));
  }

  /// Stores what is still needed after this step of the block.
  void release(const Scope& scope, int last) {
    for (const auto& [id, memory] : scope.own) {
      const scheduler::Buffer& buffer = scope.block.buffers[id];
      if (buffer.is_external() || buffer.last > last) cache_.write_back(memory);
      cache_.forget(memory);
    }
  }

  void lower_steps(Scope& scope, int first, int last) {
    const auto locate_here = [&](BufferId id) { return locate(scope, id); };
    const StepWriter writer{target_, builder_, routines_, expander_, cache_, locate_here};
    for (int s = first; s <= last; ++s) {
      const scheduler::Step& step = scope.block.steps[s];
      if (const auto* loop = std::get_if<LoopStep>(&step.action)) {
        lower_loop(bind(*loop, step.origin, scope));
      } else if (const auto* kernel = std::get_if<scheduler::Kernel>(&step.action)) {
        is_unrolled(step, *kernel) ? unroll(*kernel, writer) : vectorise(*kernel, writer, share_);
      } else {
        unroll(std::get<scheduler::MatmulCall>(step.action), writer);
      }
    }
  }

  /// Locates the loop's buffers before its region opens, so that they belong to the outer one.
  BoundLoop bind(const LoopStep& plan, int origin, Scope& outer) {
    BoundLoop loop{plan, origin, outer, {{clock_.memory, {.writes = true, .is_shared = true}}}};
    locate(outer, plan.scratch);
    for (const auto* bindings : {&plan.inputs, &plan.results}) {
      for (const LoopStep::Binding& binding : *bindings) locate(outer, binding.ref);
    }
    for (const auto& [buffer, use] : uses_of(plan)) loop.uses[locate(outer, buffer).memory] |= use;
    // A result that overwrites an input goes through the input's memory.
    for (const LoopStep::Binding& result : plan.results) {
      if (result.overwrites < 0) continue;
      Use& input = loop.uses[locate(outer, plan.inputs[result.overwrites].ref).memory];
      Use& own = loop.uses[locate(outer, result.ref).memory];
      own = input |= own;
    }
    return loop;
  }

  void lower_body(const BoundLoop& loop, Value position) {
    const LoopStep& plan = loop.plan;
    const Block& body = plan.bodies.front();
    Scope scope{body, locate(loop.outer, plan.scratch)};
    const auto open_window = [&](BufferId id, const LoopStep::Binding& binding) {
      Location start = locate(loop.outer, binding.ref);
      if (moves(plan, binding))
        start = {scope.own[id] = cache_.add_part(start, position, binding.bytes_per_unit)};
      return start;
    };
    for (int k = 0; k < std::ssize(plan.inputs); ++k)
      scope.starts[k] = open_window(k, plan.inputs[k]);
    for (int r = 0; r < std::ssize(plan.results); ++r) {
      const int input = plan.results[r].overwrites;
      scope.starts[body.result(r)] =
          input >= 0 ? scope.starts[input] : open_window(body.result(r), plan.results[r]);
    }
    const auto count = static_cast<int>(body.steps.size());
    lower_steps(scope, 0, count - 1);
    release(scope, count);
  }

  Value control_of(const BoundLoop& loop) {
    return cache_.load(locate(loop.outer, loop.plan.inputs[0].ref), i64, zero_);
  }

  Value goes_on(const BoundLoop& loop) { return builder_.apply(Op::less, zero_, control_of(loop)); }

  void refuse_step_if(Value condition, const BoundLoop& loop, Value position) {
    builder_.rarely(builder_.apply(Op::bit_and, condition, cache_.active()), [&] {
      routines_.fail(backend::Failure::Kind::too_many_steps, loop.origin, position,
                     builder_.integer(loop.plan.tiles()));
      builder_.leave();
    });
  }

  void count_steps(const BoundLoop& loop, Value steps) {
    const Block& body = loop.plan.bodies.front();
    routines_.add_work(
        backend::work_of(body, 0, static_cast<int>(body.steps.size()) - 1),
        builder_.apply(Op::multiply, steps, builder_.integer(std::max(cache_.lanes(), 1))));
  }

  /// All the loops of a function count their steps on one clock, so that nested short loops poll
  /// too.
  void poll_now_and_then() {
    const Value now = builder_.apply(Op::add, cache_.load(clock_, i64, zero_), builder_.integer(1));
    const Value due = cache_.load(next_poll_, i64, zero_);
    const auto poll = [&](Value old) {
      builder_.rarely(routines_.must_stop(), [&] { builder_.leave(); });
      return builder_.apply(Op::add, old, builder_.integer(steps_between_polls));
    };
    cache_.store(clock_, i64, zero_, now);
    cache_.store(next_poll_, i64, zero_,
                 builder_.unless_rarely(due, builder_.apply(Op::equal, now, due), poll));
  }

  /// The steps of a loop that takes at least one.
  void lower_repeated_steps(const BoundLoop& loop) {
    const core::Tiling& tiling = *loop.plan.tiling;
    const Value tiles = builder_.integer(loop.plan.tiles());
    const Value one = builder_.integer(1);
    const Value start = cache_.load(clock_, i64, zero_);
    Value taken = no_value;
    cache_.loop(loop.uses, [&] {
      taken = builder_.carry(zero_);
      Value position = taken;
      if (tiling.reverse) {
        position =
            tiling.is_controlled()
                ? builder_.apply(Op::subtract, control_of(loop), one)
                : builder_.apply(Op::subtract, builder_.integer(loop.plan.tiles() - 1), taken);
      }
      if (tiling.is_controlled() && !tiling.is_unlimited())
        refuse_step_if(builder_.apply(Op::less_equal, tiles, position), loop, position);
      lower_body(loop, position);
      poll_now_and_then();
      const Value next = builder_.apply(Op::add, taken, one);
      builder_.update(taken, next);
      return tiling.is_controlled() ? goes_on(loop) : builder_.apply(Op::less, next, tiles);
    });
    // An innermost loop may need no count of its own.
    if (!has_inner_loop(loop.plan))
      taken = builder_.apply(Op::subtract, cache_.load(clock_, i64, zero_), start);
    count_steps(loop, taken);
  }

  void lower_only_step(const BoundLoop& loop) {
    if (loop.plan.tiles() == 1) {
      lower_body(loop, zero_);
      count_steps(loop, builder_.integer(1));
    }
    if (loop.plan.tiling->is_controlled())
      refuse_step_if(goes_on(loop), loop, builder_.integer(loop.plan.tiles()));
  }

  /// Two registers' worth of steps hide some of each other's latency. More would wait longer for
  /// the slowest among them.
  void lower_side_by_side(const BoundLoop& loop) {
    const std::int64_t steps = loop.plan.tiles();
    const int lanes = target_.is_interpreted ? 32 : 2 * target_.register_bytes / 8;
    const auto lower_groups = [&](std::int64_t start, std::int64_t end, std::int64_t each) {
      if (start == end) return;
      cache_.loop(loop.uses, [&] {
        const Value position = builder_.carry(builder_.integer(start));
        cache_.side_by_side(static_cast<int>(each), [&] { lower_body(loop, position); });
        poll_now_and_then();
        const Value next = builder_.apply(Op::add, position, builder_.integer(each));
        builder_.update(position, next);
        return builder_.apply(Op::less, next, builder_.integer(end));
      });
    };
    lower_groups(0, steps - steps % lanes, lanes);
    lower_groups(steps - steps % lanes, steps, steps % lanes);
    count_steps(loop, builder_.integer(steps));
  }

  void lower_loop(const BoundLoop& loop) {
    if (runs_side_by_side(loop.plan)) return lower_side_by_side(loop);
    const Value starts =
        loop.plan.tiling->is_controlled() ? goes_on(loop) : builder_.constant(boolean, 1);
    cache_.branch(starts, loop.uses, [&] {
      may_repeat(loop.plan) ? lower_repeated_steps(loop) : lower_only_step(loop);
    });
  }

  Target target_;
  Builder builder_;
  RoutineCaller routines_{builder_, target_.register_bytes};
  Expander expander_{builder_, routines_};
  ElementCache cache_{builder_};
  Value zero_ = builder_.integer(0);
  Location clock_{cache_.add(zero_)};  // These are only ever in the cache, so they have no address.
  Location next_poll_ = clock_ + sizeof(std::int64_t);
  std::vector<BufferId> addresses_;
  ShareSteps share_;
};

}  // namespace

std::optional<std::size_t> size_if_small(const scheduler::Step& step) {
  if (step.scalar_size > 0) return step.scalar_size;
  if (const auto* kernel = std::get_if<scheduler::Kernel>(&step.action)) {
    if (kernel->is_idle()) return 1;
    const std::size_t each = kernel->values.size() + 2 * kernel->stores.size();
    const std::int64_t points = kernel->space.elements();
    if (static_cast<double>(points) * static_cast<double>(each) > most_work_of_a_small_kernel)
      return std::nullopt;
    return each * static_cast<std::size_t>(std::clamp<std::int64_t>(points / 4, 1, 16));
  }
  const auto* loop = std::get_if<LoopStep>(&step.action);
  if (loop == nullptr || !loop->tiling->steps || loop->moves_carries()) return std::nullopt;
  std::size_t size = 1;
  for (const scheduler::Step& inner : loop->bodies.front().steps)
    size += size_if_small(inner).value_or(max_nest_size);
  return size <= max_nest_size ? std::optional(size) : std::nullopt;
}

LoweredSteps lower(const Block& block, int first, int last, Target target, bool may_share) {
  return StepLowerer(target).run(block, first, last, may_share);
}

}  // namespace weir::codegen
