#include "backends/cpu/x86/operands.h"

#include <array>
#include <cstring>
#include <utility>

namespace weir::cpu_backend {
namespace {

using Xbyak::Operand;

constexpr std::array integer_homes = {Operand::RCX, Operand::RSI, Operand::RDI, Operand::RBP,
                                      Operand::R8,  Operand::R9,  Operand::R10, Operand::R11,
                                      Operand::R12, Operand::R13, Operand::R14, Operand::R15};

/// Whether an instruction can read the element of a scalar load straight from memory.
bool can_read_for_itself(const codegen::Function& function, codegen::Value user,
                         codegen::Value load) {
  using codegen::Op;
  constexpr codegen::Value furthest = 3;
  if (function[load].op != Op::load || function[load].is_vector() || user - load > furthest)
    return false;
  for (codegen::Value at = load + 1; at < user; ++at) {
    if (function[at].op > Op::load) return false;  // It may write memory, or open a region.
  }
  const Op op = function[user].op;
  if (function[load].stored == i32) return op == Op::convert && function[user].type == i64;
  return function[load].stored == f64 &&
         (op == Op::add || op == Op::subtract || op == Op::multiply);
}

/// With AVX-512, a comparison of vectors goes straight to the mask register of its only user.
std::vector<bool> folded_values(const codegen::Function& function, bool has_mask_registers) {
  using codegen::Op;
  std::vector<bool> is_folded(function.size()), is_used(function.size());
  for (codegen::Value at = 0; at < function.size(); ++at) {
    const codegen::Instruction& instruction = function[at];
    const Op op = instruction.op;
    is_folded[at] = instruction.is_vector()
                        ? has_mask_registers && is_comparison(op)
                        : op == Op::constant || op == Op::any || is_comparison(op);
    for (int k = 0; k < operand_count(op); ++k) {
      const codegen::Value operand = instruction.in[k];
      if (function[operand].op == Op::constant) continue;
      const bool is_condition = k == 0 && (takes_condition(op) || op == Op::any);
      if (!is_condition || (function[operand].is_vector() && is_used[operand]))
        is_folded[operand] = !is_used[operand] && can_read_for_itself(function, at, operand);
      is_used[operand] = true;
    }
  }
  return is_folded;
}

}  // namespace

OperandAssembler::OperandAssembler(codegen::Function function, int register_bytes)
    : function_(std::move(function)), register_bytes_(register_bytes) {
  const auto find_homes = [&] {
    is_folded_ = folded_values(function_, has_avx512());
    allocation_ = allocate(
        function_, {integer_homes.size(), float_registers, vector_registers(), register_bytes / 8},
        is_folded_);
  };
  find_homes();
  if (auto split = with_split_lives(function_, allocation_, is_folded_)) {
    function_ = std::move(*split);
    find_homes();
  }
}

Xbyak::Xmm OperandAssembler::part_of(const Xbyak::Reg& reg, int bytes) {
  return Xbyak::Xmm(reg.getIdx(),
                    bytes == 64   ? Operand::ZMM
                    : bytes == 32 ? Operand::YMM
                                  : Operand::XMM,
                    8 * std::max(bytes, 16));
}

Xbyak::Xmm OperandAssembler::sized_for(const Xbyak::Reg& reg, Value value) const {
  return part_of(reg, is_vector(value) ? register_bytes_ : 16);
}

Xbyak::Address OperandAssembler::vector_of(int lane_bytes,
                                           absl::FunctionRef<codegen::Word(int)> lane) {
  std::array<std::uint8_t, 64> bytes{};
  for (int i = 0; i < register_bytes_ / lane_bytes; ++i) {
    const codegen::Word bits = lane(i);
    std::memcpy(&bytes[std::size_t(i) * lane_bytes], &bits, lane_bytes);
  }
  return ptr[rip + vector_constants_[bytes]];
}

Xbyak::Address OperandAssembler::repeated(int lane_bytes, codegen::Word bits) {
  return vector_of(lane_bytes, [=](int) { return bits; });
}

std::optional<std::int32_t> OperandAssembler::immediate(Value value) const {
  const std::int64_t bits = function_[value].immediate;
  if (!is_constant(value) || (is_wide(value) && !std::in_range<std::int32_t>(bits)))
    return std::nullopt;
  return static_cast<std::int32_t>(bits);
}

Xbyak::Reg32e OperandAssembler::sized(const Xbyak::Reg& reg, Value value) const {
  return Xbyak::Reg32e(reg.getIdx(), is_wide(value) ? 64 : 32);
}

Xbyak::Reg OperandAssembler::register_at(Home home) const {
  if (home.kind == Home::Kind::float_register)
    return Xbyak::Xmm(home.index + (home.index < float_registers ? 0 : 2));
  return Xbyak::Reg64(integer_homes[home.index]);
}

OperandAssembler::Source OperandAssembler::source_at(Home home, Value value) {
  const Xbyak::AddressFrame& frame = is_floating(type(value)) || is_vector(value) ? ptr
                                     : is_wide(value)                             ? qword
                                                                                  : dword;
  switch (home.kind) {
    case Home::Kind::integer_register: return Source(sized(register_at(home), value));
    case Home::Kind::float_register: return Source(sized_for(register_at(home), value));
    case Home::Kind::slot: return Source(frame[rbx + sizeof(codegen::Word) * home.index]);
    case Home::Kind::none: break;
  }
  if (function_[value].op == codegen::Op::copy) return source_at(home, function_[value].in[0]);
  if (function_[value].op == codegen::Op::load) return Source(frame[address_of(function_[value])]);
  const codegen::Instruction& constant = function_[value];
  if (!constant.is_vector()) return Source(frame[rip + constants_[constant.immediate]]);
  return Source(vector_of(static_cast<int>(size_of(constant.type)), [&](int lane) {
    return constant.pattern == codegen::no_pattern ? constant.immediate
           : lane < constant.lanes                 ? function_.entry(constant, lane)
                                                   : 0;
  }));
}

OperandAssembler::Source OperandAssembler::source(Value value) {
  return source_at(home(value), value);
}

void OperandAssembler::copy_into(const Xbyak::Reg& reg, Home from, Value value) {
  if (from.kind == Home::Kind::none && reg.isREG())
    return mov(sized(reg, value), static_cast<codegen::Word>(function_[value].immediate));
  const Source held = source_at(from, value);
  const Operand& operand = held;
  if (!operand.isMEM() && operand.getIdx() == reg.getIdx()) return;
  if (reg.isREG()) return mov(sized(reg, value), operand);
  const Xbyak::Xmm to = sized_for(reg, value);
  operand.isMEM() && !is_vector(value) ? vmovsd(to, operand.getAddress()) : vmovaps(to, operand);
}

/// A slot is always written whole, so that a load of any width can be forwarded from the store.
void OperandAssembler::copy_from(Home to, const Xbyak::Reg& reg) {
  const Xbyak::Xmm vector = part_of(reg, reg.getBit() / 8);
  if (to.kind == Home::Kind::slot) {
    const Xbyak::Address slot = ptr[rbx + sizeof(codegen::Word) * to.index];
    return reg.isREG()   ? mov(slot, reg.cvt64())
           : reg.isXMM() ? vmovsd(slot, vector)
                         : vmovaps(slot, vector);
  }
  const Xbyak::Reg own = register_at(to);
  if (own.getIdx() == reg.getIdx()) return;
  reg.isREG() ? mov(own, reg.cvt64()) : vmovaps(part_of(own, reg.getBit() / 8), vector);
}

void OperandAssembler::load_into(const Xbyak::Reg& reg, Value value) {
  copy_into(reg, home(value), value);
}

void OperandAssembler::give(Value value, const Xbyak::Reg& from) { copy_from(home(value), from); }

Xbyak::Reg32e OperandAssembler::in_register(Value value, const Xbyak::Reg64& scratch) {
  if (home(value).kind == Home::Kind::integer_register)
    return sized(register_at(home(value)), value);
  load_into(scratch, value);
  return sized(scratch, value);
}

Xbyak::Xmm OperandAssembler::in_register(Value value, const Xbyak::Xmm& scratch) {
  if (home(value).kind == Home::Kind::float_register)
    return sized_for(register_at(home(value)), value);
  load_into(scratch, value);
  return sized_for(scratch, value);
}

Xbyak::Reg32e OperandAssembler::integer_target(Value value) const {
  return sized(
      home(value).kind == Home::Kind::integer_register ? register_at(home(value)) : Xbyak::Reg(rax),
      value);
}

Xbyak::Xmm OperandAssembler::float_target(Value value) const {
  return sized_for(has_register(value) ? register_at(home(value)) : Xbyak::Reg(xmm15), value);
}

Xbyak::RegExp OperandAssembler::address_of(const codegen::Instruction& access) {
  const auto [base, index, unused] = access.in;
  const Xbyak::Reg32e start = in_register(base, rax);
  Xbyak::RegExp address = start;
  if (!is_vector(index) && immediate(index) != 0) {
    const bool is_taken = start.getIdx() == rax.getIdx() && !has_register(index);
    address = address +
              in_register(index, is_taken ? rdx : rax) * static_cast<int>(size_of(access.stored));
    if (is_taken) {
      lea(rax, ptr[address]);
      address = rax;
    }
  }
  return address + static_cast<std::size_t>(access.immediate);
}

void OperandAssembler::move(const codegen::Move& move) {
  if (move.to == move.from) return;
  const bool is_integer = !is_floating(type(move.value)) && !is_vector(move.value);
  Xbyak::Reg through = is_integer ? Xbyak::Reg(rax) : Xbyak::Reg(xmm15);
  if (move.from.is_register()) through = register_at(move.from);
  if (move.to.is_register()) through = register_at(move.to);
  if (!is_integer) through = sized_for(through, move.value);
  copy_into(through, move.from, move.value);
  copy_from(move.to, through);
}

void OperandAssembler::move_updates(Value closing) {
  for (const codegen::Move& update : allocation_.updates_before(function_, closing)) move(update);
}

void OperandAssembler::write_constants() {
  while (getSize() % register_bytes_ != 0) int3();
  for (auto& [bytes, label] : vector_constants_) {
    L(label);
    db(bytes.data(), register_bytes_);
  }
  for (auto& [bits, label] : constants_) {
    L(label);
    dq(bits);
    dq(0);
  }
}

}  // namespace weir::cpu_backend
