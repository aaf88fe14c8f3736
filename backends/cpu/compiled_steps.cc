#include "backends/cpu/compiled_steps.h"

#include <utility>

#include "scheduler/pass_log.h"

namespace weir::cpu_backend {
namespace {

/// Machine code takes a page, which a few instructions on a few elements are not worth.
bool is_worth_a_page(const scheduler::Block& block, int first, int last) {
  std::size_t work = 0;
  for (int s = first; s <= last; ++s) {
    const auto* kernel = std::get_if<scheduler::Kernel>(&block.steps[s].action);
    if (kernel == nullptr) return true;
    if (kernel->is_idle()) continue;
    const auto blocks = static_cast<std::size_t>(1 + kernel->space.elements() / 32);
    work += std::max(block.steps[s].scalar_size,
                     blocks * (kernel->values.size() + kernel->stores.size()));
  }
  return work >= 12;
}

}  // namespace

CompiledSteps::CompiledSteps(const scheduler::Block& block, int first, int last) {
  const auto lower = [&](bool is_interpreted) {
    codegen::LoweredSteps lowered =
        codegen::lower(block, first, last, {precompiled_vector_bytes(), is_interpreted});
    scheduler::print_code([&] { return to_text(lowered.function); });
    addresses_ = std::move(lowered.addresses);
    routines_.emplace(lowered.routines);
    return std::move(lowered.function);
  };
  if (has_encoder() && !is_native_code_forbidden() && is_worth_a_page(block, first, last))
    native_ = encode(lower(false));
  if (!native_) interpreter_.emplace(lower(true));
}

void CompiledSteps::run(const Frame& frame) const {
  // The size of the steps bounds the slots, which take a few KiB in practice.
  const int slot_count = native_ ? native_->slot_count : interpreter_->slot_count();
  auto* const slots = static_cast<codegen::Word*>(
      __builtin_alloca_with_align(slot_count * sizeof(codegen::Word), 8 * slot_alignment));
  Routines::Run run(*routines_, *frame.progress);
  slots[0] = reinterpret_cast<codegen::Word>(&run.exchange);
  for (std::size_t k = 0; k < addresses_.size(); ++k)
    slots[1 + k] = reinterpret_cast<codegen::Word>(frame.address({addresses_[k]}));
  if (native_) {
    native_->entry(slots, Routines::call, &run);
  } else {
    interpreter_->run(slots, Routines::call, &run);
  }
  frame.progress->work.add(run.exchange.work);
}

}  // namespace weir::cpu_backend
