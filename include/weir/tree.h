// Structs of arrays. Wherever an Array goes, so does a tuple, pair, vector, map, optional or plain
// struct of them. Any other class takes part through `auto fields() { return std::tie(...); }`.
#pragma once

#include <cstddef>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "weir/array.h"
#include "weir/detail/walk.h"

namespace weir {

namespace detail {
Array ravel(const Leaves& leaves, Site site);
Leaves unravel(const Operand& flat, const Leaves& like);
Array vdot(const Leaves& a, const Leaves& b, Site site);
}  // namespace detail

/// The arrays in `tree`, in order.
template <class T>
[[nodiscard]] std::vector<Array> tree_leaves(const T& tree) {
  return detail::flatten(tree);
}

/// `tree` with each array replaced by f of it and of the matching arrays of `others`.
template <class F, class T, std::same_as<T>... Others>
[[nodiscard]] T tree_map(F f, const T& tree, const Others&... others) {
  detail::Leaves leaves = detail::flatten(tree);
  const auto map = [&](const auto&... rest) {
    (detail::check_same_structure(leaves, rest, "tree_map", {}), ...);
    for (std::size_t i = 0; i < leaves.size(); ++i) leaves[i] = f(leaves[i], rest[i]...);
  };
  map(detail::flatten(others)...);
  return detail::rebuild(tree, std::move(leaves));
}

/// All the elements of `tree` as one vector.
template <class T>
[[nodiscard]] Array ravel(const T& tree, Site site = Site::here()) {
  return detail::ravel(detail::flatten(tree), site);
}

/// The inverse of ravel(): the elements of `flat`, in the structure, shapes and types of `like`.
template <class T>
[[nodiscard]] T unravel(const Operand& flat, const T& like) {
  return detail::rebuild(like, detail::unravel(flat, detail::flatten(like)));
}

/// The sum of the products of all matching elements.
template <class T>
[[nodiscard]] Array vdot(const T& a, const T& b, Site site = Site::here()) {
  return detail::vdot(detail::flatten(a), detail::flatten(b), site);
}

}  // namespace weir
