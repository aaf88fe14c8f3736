// Generates the work of a stage at one point: its loads, its arithmetic and its stores.
#pragma once

#include <map>
#include <string>

#include "backends/cuda/codegen/stage.h"

namespace weir::cuda_backend {

/// The name in device code of a store's monoid, such as "Sum<f64>", and the type that it works in.
std::string monoid_text(const scheduler::Store& store);
DType wide_type(const scheduler::Store& store);

/// The identity of a store's monoid, in its wide type.
std::string identity_text(const scheduler::Store& store);

/// The code around a point declares its coordinates i0, i1 and so on. For the store with index k it
/// also declares the accumulator `sum<k>` if the store is reduced, and `place<k>` and `term<k>` if
/// threads must cooperate to write it.
class PointPrinter {
 public:
  PointPrinter(Code& code, const Stage& stage, const Buffers& buffers, ExecutionScope scope);

  /// Lets each thread take several neighbouring points, with vector loads and stores, if that pays.
  /// The last coordinate then counts packs of points.
  void use_packs();

  /// Makes a load read this expression.
  void replace_load(scheduler::ValueId id, std::string text) { replaced_[id] = std::move(text); }

  void print();

  /// "i32" or "i64", whichever is enough for every index.
  const std::string& index() const { return index_; }

  /// The number of points along an axis, or of packs along the last.
  std::int64_t size(int axis) const;
  bool has_packs() const { return width_ > 1; }

  /// Whether threads cooperate to write this store, after each point.
  bool is_cooperative(std::size_t k) const;

  /// Whether nothing writes to this memory while the kernel runs.
  bool is_read_only(const scheduler::Ref& ref) const;

  /// An expression that loads the element at `position` from the start of `ref`.
  std::string load(const scheduler::Ref& ref, const std::string& position) const;

  std::string pointer(const scheduler::Ref& ref) const;
  static std::string place(const scheduler::Ref& ref, scheduler::ValueId offset);

 private:
  template <class Visit>
  void for_each_access(const Visit& visit) const;

  bool is_packed(const scheduler::Ref& ref, scheduler::ValueId offset) const;
  bool is_packed(const scheduler::Store& store) const;
  std::string pack_type(const scheduler::Ref& ref) const;
  std::string applied(const scheduler::Apply& apply, const scheduler::Value& value) const;
  void print_values_and_stores(bool in_pack);
  void print_store(std::size_t k, bool in_pack);
  void print_pack();

  Code& code_;
  const Stage& stage_;
  const scheduler::Kernel& kernel_;
  const Buffers& buffers_;
  ExecutionScope scope_;
  std::int64_t width_ = 1;
  std::string index_;
  std::map<scheduler::ValueId, std::string> replaced_;
};

}  // namespace weir::cuda_backend
