#include "ops/plan_cache.h"

#include <list>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "core/device_state.h"
#include "core/spare.h"
#include "weir/jit.h"
#include "weir/plan.h"

namespace weir {
namespace ops {
namespace {

/// Counts the backend's form of each step as much again as the plan's.
std::size_t host_bytes(const scheduler::Block& block) {
  std::size_t bytes = sizeof(block) + block.buffers.capacity() * sizeof(scheduler::Buffer) +
                      2 * block.steps.capacity() * sizeof(scheduler::Step);
  for (const scheduler::Step& step : block.steps) {
    if (const auto* kernel = std::get_if<scheduler::Kernel>(&step.action)) {
      bytes += 2 * (kernel->values.capacity() * sizeof(scheduler::Value) +
                    kernel->stores.capacity() * sizeof(scheduler::Store));
    } else if (const auto* loop = std::get_if<scheduler::ChunkLoop>(&step.action)) {
      bytes += 2 * (loop->inputs.size() + loop->results.size()) * sizeof(loop->inputs[0]);
      for (const scheduler::Block& body : loop->bodies) {
        bytes += host_bytes(body) + loop->loop->body.nodes.capacity() * sizeof(core::Node);
      }
    }
  }
  return bytes;
}

class Cache {
 public:
  Prepared find(const std::string& key, std::size_t free_bytes) {
    const std::lock_guard lock(mutex_);
    for (auto [at, end] = index_.equal_range(key); at != end; ++at) {
      const Prepared& prepared = at->second->prepared;
      if (prepared.plan->peak_bytes() <= free_bytes && free_bytes < prepared.plan->best_below) {
        entries_.splice(entries_.begin(), entries_, at->second);
        return prepared;
      }
    }
    return {};
  }

  void keep(const std::string& key, const Prepared& prepared) {
    std::list<Entry> fresh{{key, prepared, key.size() + host_bytes(prepared.plan->main)}};
    const std::lock_guard lock(mutex_);
    index_.emplace(fresh.front().key, fresh.begin());
    bytes_ += fresh.front().bytes;
    entries_.splice(entries_.begin(), fresh);
    // The newest stays even if it is over the limit, or its function would be planned at each call.
    trim(limit_, 1);
  }

  PlanCacheStats stats() {
    const std::lock_guard lock(mutex_);
    return {entries_.size(), bytes_, limit_};
  }

  void set_limit(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    trim(limit_ = bytes, 0);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    trim(0, 0);
  }

 private:
  struct Entry {
    std::string key;
    Prepared prepared;
    std::size_t bytes;
  };

  void trim(std::size_t most_bytes, std::size_t least_entries) {
    while (bytes_ > most_bytes && entries_.size() > least_entries) {
      auto at = index_.equal_range(entries_.back().key).first;
      while (&*at->second != &entries_.back()) ++at;
      index_.erase(at);
      bytes_ -= entries_.back().bytes;
      entries_.pop_back();
    }
  }

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used first.
  std::unordered_multimap<std::string_view, std::list<Entry>::iterator> index_;
  std::size_t bytes_ = 0;
  std::size_t limit_ = 32 * MiB;
};

/// Never destroyed, so that the destructor of a static object may still compute.
Cache& cache() {
  static auto* const instance = new Cache;
  return *instance;
}

template <class... Containers>
void drop_spares() {
  const auto drop = []<class Container>(const Container& fresh) {
    while (core::Spares<Container>::take().capacity() > fresh.capacity()) {
    }
  };
  (drop(Containers()), ...);
}

}  // namespace

Prepared find_plan(const std::string& key, std::size_t free_bytes) {
  return cache().find(key, free_bytes);
}

void keep_plan(const std::string& key, const Prepared& prepared) { cache().keep(key, prepared); }

}  // namespace ops

PlanCacheStats plan_cache() { return ops::cache().stats(); }
void set_plan_cache_limit(std::size_t bytes) { ops::cache().set_limit(bytes); }

void release_caches() {
  ops::cache().clear();
  core::release_all_cached_memory();
  using std::vector;
  ops::drop_spares<std::string, vector<Array>, vector<Array*>, vector<detail::Argument>,
                   vector<std::byte*>, vector<core::Holder>, vector<scheduler::Input>,
                   vector<scheduler::Output>>();
}

}  // namespace weir
