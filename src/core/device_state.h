// What a Device handle points to.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "core/ledger.h"

namespace weir::core {

struct DeviceState {
  DeviceState(std::string device_name, std::size_t budget)
      : name(std::move(device_name)), ledger(budget) {}

  std::string name;
  Ledger ledger;
  std::atomic<std::uint64_t> kernels = 0;
  std::atomic<std::uint64_t> launches = 0;
  std::atomic<std::uint64_t> bytes_uploaded = 0;
  std::atomic<std::uint64_t> bytes_downloaded = 0;
  std::atomic<std::uint64_t> bytes_copied = 0;
  std::atomic<std::uint64_t> elements = 0;
};

/// Returns the cached memory of each device that has been used.
void release_all_cached_memory();

}  // namespace weir::core
