// The array handle.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/device.h"
#include "weir/dtype.h"
#include "weir/error.h"
#include "weir/shape.h"

namespace weir {

namespace core {
struct ArrayState;
struct Handles;
}  // namespace core
class Indices;

/// A C++ number, which operations accept in place of an array.
template <class T>
concept Number = std::is_arithmetic_v<T> || ComplexNumber<T>;

/// The shape and type of an array, without values, for use with Jit::plan(). A Spec converts to an
/// Array that cannot be read.
struct Spec {
  Shape shape;
  DType dtype = f64;
  bool donated = false;            ///< Plans as if the array were moved into the call.
  std::optional<Shape> strides{};  ///< In elements. Row-major by default.
};

/// An immutable n-dimensional array. Copies are cheap and share storage, which is overwritten only
/// when weir owns it and its last handle is moved into an operation.
class Array {
 public:
  /// Makes a handle that holds no array, like a moved-from one. Using it throws ValueError.
  Array() = default;

  /// Makes a scalar on the host. It is weakly typed: it adopts the other operand's type.
  template <Number T>
  Array(T value) {
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, float> || ComplexNumber<T>) {
      set_number(dtype_of<T>, &value);
    } else {
      using Integer = std::conditional_t<std::is_unsigned_v<T> && sizeof(T) == 8, T, std::int64_t>;
      using Wide = std::conditional_t<std::is_floating_point_v<T>, double, Integer>;
      const auto wide = static_cast<Wide>(value);
      set_number(dtype_of<Wide>, &wide);
    }
  }

  /// Makes an array without values, which only plan() accepts.
  Array(const Spec& spec);

  Array(const Array&) = default;
  Array(Array&&) noexcept = default;
  Array& operator=(const Array&) & = default;
  Array& operator=(Array&&) & noexcept = default;
  void operator=(const Array&) && = delete;  // For x[i] = v, write x = update(std::move(x), i, v).
  ~Array() = default;

  /// False if the handle was default-constructed or moved from.
  bool has_value() const { return state_ != nullptr; }

  /// Whether the array is a placeholder in a function that is being traced, and so cannot be read.
  bool is_traced() const;

  // These work as in NumPy, and are also available while tracing.
  const Shape& shape() const;
  DType dtype() const;
  int ndim() const { return shape().rank(); }
  std::int64_t size() const { return shape().elements(); }
  std::size_t nbytes() const { return static_cast<std::size_t>(size()) * size_of(dtype()); }

  /// The device that holds the array. Numbers, random keys and borrowed host memory have no device.
  std::optional<Device> device() const;

  /// NumPy's indexing: a[0], a[indices], a[{Slice{1, -1}, newaxis}].
  [[nodiscard]] Array operator[](const Indices& indices) const;

  /// Writes the elements to `out` in row-major order, converting them to T.
  template <Element T, std::size_t N>
  void copy_to(std::span<T, N> out, Site site = Site::here()) const {
    export_to(out.data(), out.size(), dtype_of<T>, site);
  }

  /// The elements in row-major order, converted to T.
  template <Element T>
  std::vector<T> to_vector(Site site = Site::here()) const {
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> out(readable_size(site));
    export_to(out.data(), out.size(), dtype_of<T>, site);
    if constexpr (std::is_same_v<T, bool>) {
      return {out.begin(), out.end()};
    } else {
      return out;
    }
  }

  /// The value of an array of one element.
  template <Element T>
  T item(Site site = Site::here()) const {
    T out{};
    export_to(&out, 1, dtype_of<T>, site);
    return out;
  }

  /// The truth value of an array of one element. A traced array has no truth value: use cond,
  /// where, & and | instead.
  explicit operator bool() const { return item<bool>(Site{}); }

 private:
  friend struct core::Handles;
  explicit Array(std::shared_ptr<core::ArrayState> state) : state_(std::move(state)) {}

  void set_number(DType dtype, const void* value);
  std::size_t readable_size(Site site) const;
  void export_to(void* out, std::size_t count, DType to, Site site) const;

  std::shared_ptr<core::ArrayState> state_;
};

/// Writes the values as NumPy prints them. <weir/print.h> has options.
std::ostream& operator<<(std::ostream& out, const Array& array);

/// An argument of an operation: an array or a number. The implicit conversion records the caller's
/// source line, which an operator cannot take as a default argument, and whether the operation may
/// consume the array.
class Operand {
 public:
  Operand(const Array& array, Site site = Site::here()) : array_(&array), site_(site) {}
  Operand(Array&& array, Site site = Site::here()) : array_(&array), owner_(&array), site_(site) {}
  template <Number T>
  Operand(T value, Site site = Site::here()) : number_(value), site_(site) {}

  // The array, which is valid until the caller's statement ends, and the caller's source line.
  const Array& operator*() const { return array_ != nullptr ? *array_ : number_; }
  const Array* operator->() const { return &**this; }
  Site site() const { return site_; }

  /// Whether the caller passed a C++ number, whose value is known even while tracing.
  bool is_number() const { return array_ == nullptr; }

  /// The caller's handle if it was a temporary or was moved in, and otherwise null.
  Array* owner() const { return owner_; }

 private:
  const Array* array_ = nullptr;
  Array* owner_ = nullptr;
  Array number_;
  Site site_;
};

/// Stands for an absent value, such as an argument that vmap does not map.
struct None {};
inline constexpr None none;

}  // namespace weir
