// The account of every byte that weir takes from a device.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/type.h"
#include "weir/device.h"
#include "weir/error.h"

namespace weir::core {

/// Allocations are aligned to this, and charged in multiples of it.
inline constexpr std::size_t alignment = 64;

constexpr std::size_t aligned(std::size_t bytes) {
  return (bytes + alignment - 1) / alignment * alignment;
}

/// What an allocation holds, for the error that lists where the memory went.
struct Holder {
  Type type;
  Site site;
  std::string name;
};

/// Memory other than the host's heap.
class MemorySource {
 public:
  virtual ~MemorySource() = default;

  /// Null if there is no room.
  virtual std::byte* allocate(std::size_t bytes) = 0;
  virtual void release(std::byte* data) noexcept = 0;
};

struct HostAllocator {
  std::function<void*(std::size_t)> allocate;
  std::function<void(void*, std::size_t)> release;
};

class Ledger {
 public:
  struct Block {
    std::byte* data;
    std::size_t bytes;
    Holder holder;
    std::shared_ptr<const HostAllocator>
        allocator{};  ///< Unless it is from the source or the heap.
  };
  using Entry = std::list<Block>::iterator;

  explicit Ledger(std::size_t budget, MemorySource* source = nullptr) : source_(source) {
    stats_.budget = budget;
    update_free_bytes();
  }

  MemorySource* source() const { return source_; }

  /// Throws OutOfMemory, and changes nothing, if the budget or the system refuses.
  Entry take(std::size_t bytes, Holder&& holder);
  void give_back(Entry entry) noexcept;
  void relabel(Entry entry, Holder holder);
  void rename(Entry entry, std::string name);

  void set_allocator(std::shared_ptr<const HostAllocator> allocator);
  void set_budget(std::size_t bytes);
  void reset_peak();
  void release_cache();
  MemoryStats stats() const;

  /// What is left of the budget. It takes no lock.
  std::size_t free_bytes() const { return free_bytes_.load(std::memory_order_relaxed); }

  /// Lines that say who holds the memory in use, the largest first.
  std::vector<std::string> describe_holders() const;

 private:
  std::byte* allocate(std::size_t bytes) const;
  void trim_cache(std::size_t most_bytes) noexcept;
  std::size_t cache_limit() const;
  void update_free_bytes() {
    free_bytes_.store(stats_.budget - std::min(stats_.budget, stats_.in_use),
                      std::memory_order_relaxed);
  }
  [[noreturn]] void refuse(std::size_t bytes, const Holder& holder, bool by_system) const;

  MemorySource* source_;
  std::shared_ptr<const HostAllocator> allocator_;
  mutable std::mutex mutex_;
  MemoryStats stats_;
  std::atomic<std::size_t> free_bytes_ = 0;
  std::list<Block> live_;
  std::list<Block> cached_;  // The most recently freed first.
};

/// Memory that is on a ledger for as long as this lives.
class Allocation {
 public:
  Allocation(Device device, std::size_t bytes, Holder&& holder);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  std::byte* data() const { return entry_->data; }
  std::size_t bytes() const { return entry_->bytes; }
  Device device() const { return device_; }
  void relabel(Holder holder);
  void rename(std::string name);

 private:
  Device device_;
  Ledger::Entry entry_;
};

}  // namespace weir::core
