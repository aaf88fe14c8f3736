// Traversing, flattening and rebuilding structs of arrays. Each array in a struct is called a leaf.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/detail/fields.h"

namespace weir::detail {

using Leaves = std::vector<Array>;

/// The path from the root of a struct to a leaf, as a list of positions. Its nodes live on the
/// stack during the traversal.
struct Path {
  const Path* parent = nullptr;
  std::size_t position = 0;

  // Set for the entry of a map.
  const void* key = nullptr;
  void (*append_key)(std::string& text, const void* key) = nullptr;

  /// Returns text such as ".1.0", which is empty for the root.
  std::string text() const;

  /// Appends the path with each map entry's key in place of its position, as in .1["mass"].
  void append_with_keys(std::string& text) const;
};

void append_quoted(std::string& text, std::string_view key);
void append_hexadecimal(std::string& text, std::string_view bytes);

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };

template <class T>
concept HasFields = requires(T& x) { x.fields(); };

template <class T>
void append_bytes(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

template <class T, class Visit>
void walk(T& x, Visit& visit, std::string* key, const Path& path);

/// Appends the structure and the static values of `x` to `key`, unless `key` is null.
template <class T>
void note_statics(const T& x, std::string* key) {
  auto ignore = [](const Array&, const Path&) {};
  walk(x, ignore, key, Path{});
}

/// Appends text that is different for each value of a map's key.
template <class Key>
void append_map_key(std::string& text, const void* address) {
  const Key& key = *static_cast<const Key*>(address);
  if constexpr (std::is_convertible_v<const Key&, std::string_view>) {
    append_quoted(text, key);
  } else if constexpr (std::is_integral_v<Key>) {
    text += std::to_string(+key);
  } else if constexpr (std::is_enum_v<Key>) {
    text += std::to_string(+static_cast<std::underlying_type_t<Key>>(key));
  } else {
    std::string bytes;
    note_statics(key, &bytes);
    append_hexadecimal(text, bytes);
  }
}

template <class Tuple, class Visit>
void walk_tuple(Tuple&& tuple, Visit& visit, std::string* key, const Path& path) {
  std::size_t position = 0;
  std::apply(
      [&](auto&... field) {
        (walk(field, visit, key, Path{&path, position++}), ...);
      },
      tuple);
}

/// Calls visit(array, path) for each array in `x`. Everything else in `x` is static and is appended
/// to `key`, unless `key` is null, so that equal keys mean equal structure and static values. If
/// `visit` has a member on_plain_float, that member is called for each floating-point number.
template <class T, class Visit>
void walk(T& x, Visit& visit, std::string* key, const Path& path) {
  using Plain = std::remove_const_t<T>;
  const auto note = [&](const auto& value) {
    if (key != nullptr) append_bytes(*key, value);
  };
  if constexpr (std::is_same_v<Plain, Array>) {
    visit(x, path);
  } else if constexpr (std::is_convertible_v<const Plain&, std::string_view>) {
    const std::string_view text = x;
    note(text.size());
    if (key != nullptr) key->append(text);
  } else if constexpr (Number<Plain> || std::is_enum_v<Plain> || std::is_same_v<Plain, Device>) {
    note(x);
    if constexpr (std::is_floating_point_v<Plain> && requires { visit.on_plain_float; }) {
      visit.on_plain_float(x, path);
    } else if constexpr (ComplexNumber<Plain> && requires { visit.on_plain_float; }) {
      for (const auto part : {x.real(), x.imag()}) visit.on_plain_float(part, path);
    }
  } else if constexpr (std::is_same_v<Plain, Shape> || std::is_same_v<Plain, std::vector<bool>>) {
    note(x.size());
    for (const auto item : std::as_const(x)) note(item);
  } else if constexpr (is_a<Plain, std::optional>) {
    note(x.has_value());
    if (x) walk(*x, visit, key, path);
  } else if constexpr (is_a<Plain, std::map>) {
    note(x.size());
    std::size_t position = 0;
    for (auto& item : x) {
      const Path entry{&path, position++, &item.first, append_map_key<typename Plain::key_type>};
      note_statics(item.first, key);
      walk(item.second, visit, key, Path{&entry, 1});
    }
  } else if constexpr (is_a<Plain, std::vector>) {
    note(x.size());
    std::size_t position = 0;
    for (auto& item : x) walk(item, visit, key, Path{&path, position++});
  } else if constexpr (TupleLike<Plain>) {
    walk_tuple(x, visit, key, path);
  } else if constexpr (HasFields<Plain>) {
    // fields() need not be const. Nothing is written unless `x` is mutable.
    const auto as_given = [](auto&... field) {
      return std::tie(
          static_cast<
              std::conditional_t<std::is_const_v<T>,
                                 const std::remove_reference_t<decltype(field)>&, decltype(field)>>(
              field)...);
    };
    walk_tuple(std::apply(as_given, const_cast<Plain&>(x).fields()), visit, key, path);
  } else {
    static_assert(std::is_aggregate_v<Plain> && std::is_copy_assignable_v<Plain>,
                  "weir takes arrays, numbers, enums and strings, and tuples, vectors, maps and "
                  "plain structs of them. Give any other class a member "
                  "`auto fields() { return std::tie(...); }`, or capture it in the function.");
    walk_tuple(tie_fields(x), visit, key, path);
  }
}

template <class T, class Visit>
void for_each_leaf(T& x, Visit visit, std::string* key = nullptr) {
  walk(x, visit, key, Path{});
}

/// Whether T is or holds a tuple of references, which a copy would share with its source.
template <class T>
inline constexpr bool holds_references = std::is_reference_v<T>;
template <class... T>
inline constexpr bool holds_references<std::tuple<T...>> = (holds_references<T> || ...);
template <class A, class B>
inline constexpr bool holds_references<std::pair<A, B>> = holds_references<std::tuple<A, B>>;

template <class T>
Leaves flatten(const T& tree, std::string* key = nullptr) {
  Leaves leaves;
  for_each_leaf(
      tree, [&](const Array& leaf, const Path&) { leaves.push_back(leaf); }, key);
  return leaves;
}

/// Returns `tree` with its arrays replaced by `leaves`, or by empty handles once the leaves run
/// out.
template <class T>
T rebuild(T tree, Leaves leaves) {
  static_assert(!holds_references<T>, "Pass a tuple of values here, not one made by std::tie.");
  std::size_t next = 0;
  for_each_leaf(tree, [&](Array& leaf, const Path&) {
    leaf = next < leaves.size() ? std::move(leaves[next++]) : Array();
  });
  return tree;
}

/// Flattens a function's result, and keeps its structure, without the arrays, for rebuild().
template <class Result>
Leaves flatten_result(Result result, std::optional<Result>& skeleton) {
  Leaves leaves = flatten(result);
  skeleton.emplace(rebuild(std::move(result), {}));
  return leaves;
}

}  // namespace weir::detail
