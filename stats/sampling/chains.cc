#include "stats/sampling/chains.h"

#include <algorithm>
#include <utility>

#include "weir/weir.h"

namespace weir::stats {
namespace {

/// Zeros like `x`, with more axes in front.
Array room_for(const Array& x, Shape front) {
  for (const std::int64_t size : x.shape()) front.push_back(size);
  return zeros(front, x.dtype());
}

Transitions no_transition() { return {0.0, 0.0, 0.0, 0, 0, false, 0.0}; }

/// Advances one chain through a block of iterations, and returns it with the block's draws.
std::pair<Chain, Block> advance_one(const Target& target, const Chain& first, const Array& stop,
                                    const NutsOptions& options) {
  using State = std::pair<Chain, Block>;
  const auto iterate = [&](State state) {
    Chain& chain = state.first;
    // Keys come from the iteration's number, so that it does not matter where blocks end.
    const auto keys = random::split(random::fold_in(chain.key, chain.iteration));
    const Transition next =
        transition(target.log_density, chain.point, chain.warmup.tuning,
                   {depth_limit(chain.iteration, options), options.max_depth}, keys[0]);
    const auto learn = [&](Warmup warmup) {
      return adapted(std::move(warmup), chain.iteration, next, options);
    };
    const auto keep = [&](const Block& block) {
      const auto put = [&](const Array& rows, const Array& row) {
        return update(rows, block.count, row);
      };
      return Block{block.first_draw, block.count + 1, put(block.positions, next.point.position),
                   put(block.keys, keys[1]), tree_map(put, block.transitions, next.statistics)};
    };
    const Array warm = chain.iteration >= options.warmup;
    chain.warmup = cond(warm, std::identity(), learn, chain.warmup);
    state.second = cond(warm, keep, std::identity(), state.second);
    chain.point = next.point;
    chain.iteration = chain.iteration + 1;
    chain.steps = chain.steps + next.statistics.steps;
    chain.divergences = chain.divergences + astype(warm & next.statistics.divergent, i64);
    return state;
  };
  const auto room = [&](const Array& x) {
    return room_for(x, {std::min(options.block, options.draws)});
  };
  const Block empty{first.iteration - options.warmup, zeros({}, i64), room(first.point.position),
                    room(first.key), tree_map(room, no_transition())};
  return while_loop([&](const State& state) { return state.first.iteration < stop; }, iterate,
                    State(first, empty));
}

}  // namespace

Values specs_of_values(const Target& target, const Array& position, const Array& key, Site site) {
  Values specs;
  const auto trace = [&](const Array& free, const Array& own_key) {
    specs = tree_map(
        [](const Array& x) {
          return Array(Spec{x.shape(), x.dtype()});
        },
        target.values(free, own_key));
    return Array(0.0);
  };
  (void)jit(trace, {}, site).plan(position, key);
  return specs;
}

Run first_run(const Values& specs, const std::vector<Point>& starts, const Array& key, Mass form,
              const NutsOptions& options) {
  const auto stacked = [&](Array Point::*field) {
    std::vector<Array> rows(starts.size());
    std::ranges::transform(starts, rows.begin(), [&](const Point& point) { return point.*field; });
    return stack(rows);
  };
  const Point points{stacked(&Point::position), stacked(&Point::log_density),
                     stacked(&Point::gradient)};
  const Array& position = starts.front().position;
  const auto chain = [&](const Point& point, const Array& number) {
    return Chain{
        point, first_warmup(form, position.size(), options), random::fold_in(key, number), 0, 0, 0};
  };
  const Record one{specs, no_transition()};
  const auto room = [&](const Array& x) {
    return named(room_for(x, {options.chains, options.draws}), "draws");
  };
  return {vmap(chain)(points, arange(options.chains)), tree_map(room, one)};
}

std::pair<Chain, Block> advance(const Target& target, const Chain& chains, const Array& stop,
                                const NutsOptions& options) {
  // The loop's condition differs between chains, so each runs at its own pace.
  return vmap([&](const Chain& chain) { return advance_one(target, chain, stop, options); })(
      chains);
}

Values values_of(const Target& target, const Block& block, const Values& specs) {
  const auto of_chain = [&](const Array& count, const Array& positions, const Array& keys) {
    using State = std::pair<Array, Values>;
    const auto next = [&](const State& state) {
      const Array& draw = state.first;
      const auto put = [&](const Array& rows, const Array& row) { return update(rows, draw, row); };
      return State(draw + 1,
                   tree_map(put, state.second, target.values(positions[draw], keys[draw])));
    };
    const auto room = [&](const Array& x) { return room_for(x, keys.shape()); };
    return while_loop([&](const State& state) { return state.first < count; }, next,
                      State(zeros({}, i64), tree_map(room, specs)))
        .second;
  };
  return vmap(of_chain)(block.count, block.positions, block.keys);
}

Record with_block(const Record& record, const Block& block, const Values& values) {
  const Array rows = arange(block.keys.shape()[1]);
  const Array draws = where(rows < block.count[0], block.first_draw[0] + rows, -1);
  const auto put = [&](const Array& recorded, const Array& more) {
    return update(recorded, {all, draws}, more,
                  {.out_of_range = OutOfRange::drop, .wrap_negative = false});
  };
  return tree_map(put, record, Record{values, block.transitions});
}

}  // namespace weir::stats
