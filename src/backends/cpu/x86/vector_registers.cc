#include "backends/cpu/x86/vector_registers.h"

#include <algorithm>
#include <utility>

#include "core/ledger.h"

namespace weir::cpu_backend {

Xbyak::RegExp VectorRegisters::reserve(std::size_t bytes) {
  return assembler_.rsp + std::exchange(frame_bytes_, frame_bytes_ + core::aligned(bytes));
}

int VectorRegisters::take(bool is_mask) {
  std::uint32_t taken = 0;
  std::uint16_t latest = 0;
  int latest_use = -1;
  for (const std::uint16_t id : held_) {
    const Value& value = values[id];
    if ((value.dtype == boolean) != is_mask) continue;
    taken |= 1U << value.number;
    if (std::ranges::count(locked_, id) > 0 || value.uses.back() <= latest_use) continue;
    latest = id;
    latest_use = value.uses.back();
  }
  // k0 cannot select lanes.
  for (int number = is_mask ? 1 : 0;
       number < (is_mask ? VectorAssembler::spare_mask : pinned_from_); ++number) {
    if ((taken >> number & 1U) == 0) return number;
  }
  Value& loser = values[latest];
  if (!loser.home) {
    loser.home = reserve(64);
    write_home(latest);
  }
  std::erase(held_, latest);
  return std::exchange(loser.number, -1);
}

int VectorRegisters::define(std::uint16_t id) {
  Value& value = values[id];
  value.number = take(value.dtype == boolean);
  held_.push_back(id);
  locked_.push_back(id);
  return value.number;
}

int VectorRegisters::fetch(std::uint16_t id) {
  const Value& value = values[id];
  locked_.push_back(id);
  if (value.number >= 0) return value.number;
  const int number = define(id);
  const Xbyak::Address home = assembler_.ptr[value.home.value()];
  if (value.dtype != boolean) {
    assembler_.vmovups(assembler_.vector(number, value.dtype), home);
  } else if (assembler_.lanes == 8) {
    assembler_.kmovb(Xbyak::Opmask(number), home);
  } else {
    assembler_.kmovw(Xbyak::Opmask(number), home);
  }
  return number;
}

bool VectorRegisters::stays_home(std::uint16_t id) const {
  const Value& value = values.at(id);
  return value.number < 0 && value.dtype != boolean &&
         (value.uses.size() == 1 || std::ssize(held_) + 4 > pinned_from_);
}

void VectorRegisters::write_home(std::uint16_t id) {
  const Value& value = values[id];
  const Xbyak::Address home = assembler_.ptr[value.home.value()];
  if (value.dtype != boolean) {
    assembler_.vmovups(home, assembler_.vector(value.number, value.dtype));
  } else if (assembler_.lanes == 8) {
    assembler_.kmovb(home, Xbyak::Opmask(value.number));
  } else {
    assembler_.kmovw(home, Xbyak::Opmask(value.number));
  }
}

void VectorRegisters::end_operation(const Operation& operation) {
  for (const Instruction::Operand in : value_operands(operation)) values[in.id].uses.pop_back();
  std::erase_if(held_, [&](std::uint16_t id) { return values[id].uses.empty(); });
  locked_.clear();
}

}  // namespace weir::cpu_backend
