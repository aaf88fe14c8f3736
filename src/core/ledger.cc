#include "core/ledger.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <new>
#include <vector>

#include "core/caller.h"
#include "core/device_state.h"

namespace weir::core {
namespace {

constexpr std::size_t max_cached_blocks = 64;
constexpr std::size_t max_cached_bytes = 1 * GiB;
constexpr std::size_t max_listed_holders = 8;

std::byte* system_allocate(std::size_t bytes) {
  auto* data =
      static_cast<std::byte*>(::operator new(bytes, std::align_val_t{alignment}, std::nothrow));
#ifdef MADV_HUGEPAGE
  // Faults on small pages would take longer than filling the array.
  constexpr std::size_t huge_page = 2 * MiB;
  if (data != nullptr && bytes >= 2 * huge_page) {
    const std::size_t skip = -reinterpret_cast<std::uintptr_t>(data) % huge_page;
    madvise(data + skip, (bytes - skip) / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
  return data;
}

std::vector<std::string> describe(const std::list<Ledger::Block>& blocks) {
  struct Total {
    std::string what;
    std::size_t bytes = 0;
    std::size_t count = 0;
  };
  std::map<std::string, Total> alike;
  for (const auto& [data, bytes, holder, allocator] : blocks) {
    const std::string what =
        cat(holder.type, holder.name.empty() ? "" : "  " + in_quotes(holder.name), "  made at ",
            holder.site);
    Total& total = alike[what];
    total = {what, total.bytes + bytes, total.count + 1};
  }
  std::vector<Total> totals;
  totals.reserve(alike.size());
  for (auto& [what, total] : alike) totals.push_back(std::move(total));
  std::stable_sort(totals.begin(), totals.end(),
                   [](const Total& a, const Total& b) { return a.bytes > b.bytes; });
  std::vector<std::string> lines;
  std::size_t rest = 0;
  for (std::size_t i = 0; i < totals.size(); ++i) {
    const auto& [what, bytes, count] = totals[i];
    if (i >= max_listed_holders) {
      rest += bytes;
    } else {
      lines.push_back(cat(format_bytes(bytes), "  ", count > 1 ? cat(count, " x ") : "", what));
    }
  }
  if (rest > 0) lines.push_back(format_bytes(rest) + "  in smaller arrays");
  return lines;
}

}  // namespace

std::byte* Ledger::allocate(std::size_t bytes) const {
  if (allocator_ != nullptr) {
    void* data = allocator_->allocate(std::max(bytes, alignment));
    if (reinterpret_cast<std::uintptr_t>(data) % alignment == 0)
      return static_cast<std::byte*>(data);
    allocator_->release(data, std::max(bytes, alignment));
    fail<ValueError>("the allocator gave memory that is not aligned to ", alignment, " bytes.");
  }
  return source_ != nullptr ? source_->allocate(bytes) : system_allocate(bytes);
}

Ledger::Entry Ledger::take(std::size_t bytes, Holder&& holder) {
  bytes = aligned(bytes);
  const std::lock_guard lock(mutex_);
  if (bytes > free_bytes()) refuse(bytes, holder, false);

  // Only an exact match is reused, so that in_use is exactly what plans predict.
  const auto match = std::find_if(cached_.begin(), cached_.end(), [&](const Block& block) {
    return block.bytes == bytes && block.allocator == allocator_;
  });
  if (match != cached_.end()) {
    live_.splice(live_.begin(), cached_, match);
    stats_.cached -= bytes;
  } else {
    trim_cache(stats_.budget - std::min(stats_.budget, stats_.in_use + bytes));
    std::list<Block> fresh(1, Block{nullptr, bytes, {}, allocator_});
    std::byte*& data = fresh.front().data;
    data = allocate(bytes);
    if (data == nullptr) {
      trim_cache(0);
      data = allocate(bytes);
    }
    if (data == nullptr) refuse(bytes, holder, true);
    live_.splice(live_.begin(), fresh);
  }
  live_.front().holder = std::move(holder);
  stats_.in_use += bytes;
  update_free_bytes();
  stats_.peak = std::max(stats_.peak, stats_.in_use);
  return live_.begin();
}

void Ledger::refuse(std::size_t bytes, const Holder& holder, bool by_system) const {
  const char* operation = current_caller().operation;
  throw OutOfMemory(
      cat(operation != nullptr ? cat(operation, ": ") : "",
          by_system ? "the system refused " : "there is no room for ", format_bytes(bytes), " for ",
          holder.type, ": ", format_bytes(stats_.in_use), " of a budget of ",
          format_bytes(stats_.budget), " are in use.", indented(describe(live_))),
      stats_.in_use + bytes, holder.site);
}

void Ledger::give_back(Entry entry) noexcept {
  const std::lock_guard lock(mutex_);
  stats_.in_use -= entry->bytes;
  update_free_bytes();
  stats_.cached += entry->bytes;
  // A block that is too large to keep goes to the end, so that it does not flush the others.
  // One from an allocator that has been replaced must go at once, and takes the cache with it.
  const bool is_stale = entry->allocator != allocator_;
  cached_.splice(is_stale || entry->bytes > cache_limit() ? cached_.end() : cached_.begin(), live_,
                 entry);
  trim_cache(is_stale ? 0 : cache_limit());
}

std::size_t Ledger::cache_limit() const {
  const std::size_t most = std::max(max_cached_bytes, source_ != nullptr ? stats_.budget / 4 : 0);
  return std::min(most, free_bytes());
}

void Ledger::trim_cache(std::size_t most_bytes) noexcept {
  // Freeing a GPU's memory waits for the GPU, so more of it is kept.
  const std::size_t most_blocks = (source_ != nullptr ? 16 : 1) * max_cached_blocks;
  while (!cached_.empty() &&
         (stats_.cached > most_bytes || cached_.size() > most_blocks || most_bytes == 0)) {
    if (const Block& block = cached_.back(); block.allocator != nullptr) {
      block.allocator->release(block.data, std::max(block.bytes, alignment));
    } else if (source_ != nullptr) {
      source_->release(cached_.back().data);
    } else {
      ::operator delete(cached_.back().data, std::align_val_t{alignment});
    }
    stats_.cached -= cached_.back().bytes;
    cached_.pop_back();
  }
}

void Ledger::relabel(Entry entry, Holder holder) {
  const std::lock_guard lock(mutex_);
  entry->holder = std::move(holder);
}

void Ledger::rename(Entry entry, std::string name) {
  const std::lock_guard lock(mutex_);
  entry->holder.name = std::move(name);
}

void Ledger::set_allocator(std::shared_ptr<const HostAllocator> allocator) {
  const std::lock_guard lock(mutex_);
  trim_cache(0);
  allocator_.swap(allocator);
}

void Ledger::set_budget(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  stats_.budget = bytes;
  update_free_bytes();
  trim_cache(cache_limit());
}

void Ledger::reset_peak() {
  const std::lock_guard lock(mutex_);
  stats_.peak = stats_.in_use;
}

void Ledger::release_cache() {
  const std::lock_guard lock(mutex_);
  trim_cache(0);
}

MemoryStats Ledger::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

std::vector<std::string> Ledger::describe_holders() const {
  const std::lock_guard lock(mutex_);
  return describe(live_);
}

Allocation::Allocation(Device device, std::size_t bytes, Holder&& holder)
    : device_(device), entry_(state_of(device).ledger.take(bytes, std::move(holder))) {}

Allocation::~Allocation() { state_of(device_).ledger.give_back(entry_); }

void Allocation::rename(std::string name) {
  state_of(device_).ledger.rename(entry_, std::move(name));
}

void Allocation::relabel(Holder holder) {
  state_of(device_).ledger.relabel(entry_, std::move(holder));
}

}  // namespace weir::core
