// Reading and replacing parts of an array, by NumPy's rules.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <variant>
#include <vector>

#include "weir/array.h"
#include "weir/reduce.h"

namespace weir {

/// One end of a Slice: any integer, or `none` or {} for the end of the axis.
struct Bound {
  Bound() = default;
  Bound(None /*unused*/) {}
  Bound(std::integral auto position) : value(detail::checked_cast<std::int64_t>(position)) {}
  std::optional<std::int64_t> value;
};

/// Python's start:stop:step. Slice{1} is 1:, and Slice{none, -1} is :-1.
struct Slice {
  Bound start{};
  Bound stop{};
  std::int64_t step = 1;
};

/// Adds an axis of size 1.
struct NewAxis {};
inline constexpr NewAxis newaxis;

/// Python's `...`: selects every axis that the other indices do not cover.
struct Ellipsis {};
inline constexpr Ellipsis ellipsis;

/// The index for one axis. A negative position counts from the end, and a position out of range
/// throws IndexError. A boolean array selects the positions where it is true, covers as many axes
/// as it has, and cannot be a traced array.
struct Index {
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Index(T position) : value(detail::checked_cast<std::int64_t>(position)) {}
  Index(Slice slice) : value(slice) {}
  Index(All /*unused*/) : value(Slice{}) {}
  Index(NewAxis tag) : value(tag) {}
  Index(Ellipsis tag) : value(tag) {}
  template <std::same_as<Array> T>
  Index(const T& positions) : value(std::in_place_type<Array>, positions) {}

  std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Array> value;
};

/// One Index, or a braced list of them.
class Indices {
 public:
  template <std::convertible_to<Index> T>
  Indices(const T& index, Site site = Site::here()) : list_{Index(index)}, site_(site) {}
  Indices(std::initializer_list<Index> list, Site site = Site::here()) : list_(list), site_(site) {}
  Indices(std::vector<Index> list, Site site = Site::here())
      : list_(std::move(list)), site_(site) {}

  const std::vector<Index>& list() const { return list_; }
  Site site() const { return site_; }

 private:
  std::vector<Index> list_;
  Site site_;
};

/// How an out-of-range integer or array index is handled. A slice is never out of range.
enum class OutOfRange : std::uint8_t {
  error,        ///< Throws IndexError.
  clamp,        ///< Uses the nearest position that is in range.
  fill,         ///< A read gives the fill value, and a write is skipped.
  drop = fill,  ///< An alias of `fill` that reads better for writes.
};

struct IndexOptions {
  OutOfRange out_of_range = OutOfRange::error;

  /// Whether a negative index counts from the end. If not, it is out of range.
  bool wrap_negative = true;

  /// The default is NaN for floats, the minimum for signed integers, the maximum for unsigned
  /// integers, and true for booleans.
  Array fill_value{};
};

/// x[indices], with options.
[[nodiscard]] Array at(const Operand& x, const Indices& indices, const IndexOptions& options = {});

/// Returns x with x[indices] = value. Move x in to update it in place. If an index is repeated, the
/// last write wins.
[[nodiscard]] Array update(const Operand& x, const Indices& indices, const Operand& value,
                           const IndexOptions& options = {});

/// Returns x with x[indices] += value. If an index is repeated, all of its values are added.
[[nodiscard]] Array update_add(const Operand& x, const Indices& indices, const Operand& value,
                               const IndexOptions& options = {});

// Like update_add, for a product, a minimum and a maximum. Tied values share the derivative evenly.
[[nodiscard]] Array update_multiply(const Operand& x, const Indices& indices, const Operand& value,
                                    const IndexOptions& options = {});
[[nodiscard]] Array update_min(const Operand& x, const Indices& indices, const Operand& value,
                               const IndexOptions& options = {});
[[nodiscard]] Array update_max(const Operand& x, const Indices& indices, const Operand& value,
                               const IndexOptions& options = {});

/// x[indices] along one axis.
[[nodiscard]] Array take(const Operand& x, const Operand& indices, AxisIndex axis = 0,
                         const IndexOptions& options = {});

/// From each 1-D slice of x along `axis`, takes the elements that the matching slice of `indices`
/// names. x and `indices` must have the same rank, and their other axes are broadcast.
[[nodiscard]] Array take_along_axis(const Operand& x, const Operand& indices, AxisIndex axis = -1,
                                    const IndexOptions& options = {});

/// Returns x with `values` in place of the elements that take_along_axis() would read.
[[nodiscard]] Array put_along_axis(const Operand& x, const Operand& indices, const Operand& values,
                                   AxisIndex axis = -1, const IndexOptions& options = {});

}  // namespace weir
