#include "backends/cpu/slots.h"

#include <algorithm>
#include <map>

#include "core/ledger.h"

namespace weir::cpu_backend {
namespace {

// Leaves part of a 32 KiB cache for the tiles that are read from and written to buffers.
constexpr std::size_t cache_for_slots = 24 * KiB;
constexpr std::size_t most_granules = 64;

struct Sharing {
  std::vector<int> slot_of;             // For each register that varies.
  std::vector<std::size_t> slot_bytes;  // For each granule.
};

Sharing share(const std::vector<Instruction>& code, const std::vector<RegisterSize>& registers) {
  std::vector<std::size_t> last_use(registers.size());
  for (std::size_t i = 0; i < code.size(); ++i) {
    for (const Instruction::Operand& in : code[i].in) {
      if (in.id != Instruction::unused) last_use[in.id] = i;
    }
  }
  Sharing sharing{std::vector<int>(registers.size(), -1), {}};
  std::map<std::size_t, std::vector<int>> idle;  // By size; the last one is the warmest.
  for (std::size_t i = 0; i < code.size(); ++i) {
    const std::uint16_t out = code[i].out;
    if (out != Instruction::unused && registers[out].varies && sharing.slot_of[out] < 0) {
      std::vector<int>& alike = idle[registers[out].bytes];
      if (alike.empty()) {
        alike.push_back(static_cast<int>(sharing.slot_bytes.size()));
        sharing.slot_bytes.push_back(registers[out].bytes);
      }
      sharing.slot_of[out] = alike.back();
      alike.pop_back();
    }
    // Operands are freed only now, so that no routine writes over what it reads.
    for (const Instruction::Operand& in : code[i].in) {
      if (in.id == Instruction::unused || !registers[in.id].varies || last_use[in.id] != i)
        continue;
      idle[registers[in.id].bytes].push_back(sharing.slot_of[in.id]);
      last_use[in.id] = code.size();
    }
  }
  return sharing;
}

}  // namespace

void assign_slots(TileProgram& program, const std::vector<RegisterSize>& registers) {
  const Sharing sharing = share(program.each_tile, registers);
  std::size_t per_granule = 1;
  for (const std::size_t bytes : sharing.slot_bytes) per_granule += bytes;
  const std::size_t most = std::clamp<std::size_t>(cache_for_slots / per_granule, 1, most_granules);
  const std::size_t row = std::max<std::size_t>((program.length + granule - 1) / granule, 1);
  const std::size_t tiles = (row + most - 1) / most;
  const std::size_t granules = (row + tiles - 1) / tiles;
  program.tile_length = granules * granule;

  const auto take = [&](std::size_t bytes) {
    program.slot_bytes += core::aligned(bytes);
    return static_cast<std::uint32_t>(program.slot_bytes - core::aligned(bytes));
  };
  std::vector<std::uint32_t> offsets;
  offsets.reserve(sharing.slot_bytes.size());
  for (const std::size_t bytes : sharing.slot_bytes) offsets.push_back(take(bytes * granules));
  for (std::size_t r = 0; r < registers.size(); ++r) {
    const int slot = sharing.slot_of[r];
    program.slots.push_back(slot >= 0 ? offsets[slot] : take(registers[r].bytes));
  }
  for (Instruction& instruction : program.each_tile) {
    if (instruction.out != Instruction::unused) instruction.slot = program.slots[instruction.out];
  }
}

}  // namespace weir::cpu_backend
