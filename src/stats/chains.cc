#include "stats/chains.h"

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

/// One chain through a block, and the block's draws.
Run advance_one(const Target& target, const Run& first, const Array& stop,
                const NutsOptions& options) {
  const Array first_iteration = first.chains.iteration;
  const auto iterate = [&](Run run) {
    Chain& chain = run.chains;
    // Keys come from the iteration's number, so that it does not matter where blocks end.
    const auto keys = random::split(random::fold_in(chain.key, chain.iteration));
    const Transition next = transition(target.log_density, chain.point, chain.warmup.tuning,
                                       options.max_depth, keys[0]);
    const auto learn = [&](Warmup warmup) {
      return adapted(std::move(warmup), chain.iteration, next, options);
    };
    const auto keep = [&](const Record& record) {
      const auto put = [&](const Array& rows, const Array& row) {
        return update(rows, chain.iteration - first_iteration, row);
      };
      return tree_map(put, record,
                      Record{target.values(next.point.position, keys[1]), next.statistics});
    };
    const Array warm = chain.iteration >= options.warmup;
    chain.warmup = cond(warm, std::identity(), learn, chain.warmup);
    run.record = cond(warm, keep, std::identity(), run.record);
    chain.point = next.point;
    chain.iteration = chain.iteration + 1;
    chain.steps = chain.steps + next.statistics.steps;
    chain.divergences = chain.divergences + astype(warm & next.statistics.divergent, i64);
    return run;
  };
  return while_loop([&](const Run& run) { return run.chains.iteration < stop; }, iterate, first);
}

}  // namespace

Run first_run(const Target& target, const std::vector<Point>& starts, const Array& key,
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
    return Chain{point, first_warmup(position.size(), options), random::fold_in(key, number), 0, 0,
                 0};
  };
  const Record one{target.values(position, key), {0.0, 0.0, 0.0, 0, 0, false, 0.0}};
  const auto room = [&](const Array& x) {
    return named(room_for(x, {options.chains, options.draws}), "draws");
  };
  return {vmap(chain)(points, arange(options.chains)), tree_map(room, one)};
}

Run advance(const Target& target, const Run& run, const Array& stop, const NutsOptions& options) {
  const std::int64_t block = std::min(options.block, options.draws);
  const auto room = [&](const Array& rows) { return room_for(rows[{0, 0}], {block}); };
  const auto one = [&](const Chain& chain) {
    return advance_one(target, {chain, tree_map(room, run.record)}, stop, options);
  };
  // The loop's condition differs between chains, so each runs at its own pace.
  const Run next = vmap(one)(run.chains);

  const Array iterations = run.chains.iteration[0] + arange(block);
  const Array draws = where(iterations < stop, iterations - options.warmup, -1);
  const auto put = [&](const Array& rows, const Array& more) {
    return update(rows, {all, draws}, more,
                  {.out_of_range = OutOfRange::drop, .wrap_negative = false});
  };
  return {next.chains, tree_map(put, run.record, next.record)};
}

}  // namespace weir::stats
