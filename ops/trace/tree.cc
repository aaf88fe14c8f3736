// The non-template parts of weir/tree.h: paths to leaves, comparing structures, ravel and vdot.
#include "weir/tree.h"

#include <absl/strings/escaping.h>

#include "core/base/caller.h"
#include "ops/complex/parts.h"
#include "ops/trace/builders.h"
#include "ops/trace/call.h"
#include "weir/complex.h"
#include "weir/creation.h"
#include "weir/elementwise.h"
#include "weir/indexing.h"
#include "weir/manipulation.h"
#include "weir/reduce.h"

namespace weir::detail {

std::string Path::text() const {
  return parent == nullptr ? "" : parent->text() + '.' + std::to_string(position);
}

void Path::append_with_keys(std::string& text) const {
  if (parent == nullptr) return;
  parent->append_with_keys(text);
  if (key != nullptr) {
    text += '[';
    append_key(text, key);
    text += ']';
  } else if (parent->key == nullptr) {
    text += '.';
    text += std::to_string(position);
  }
}

void append_quoted(std::string& text, std::string_view key) {
  text += '"';
  for (const char letter : key) {
    if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  text += '"';
}

void append_hexadecimal(std::string& text, std::string_view bytes) {
  text += "key with the bytes " + absl::BytesToHexString({bytes.data(), bytes.size()});
}

void check_same_structure(std::string_view given, std::string_view expected,
                          const Pairing& pairing) {
  if (given == expected) return;
  const auto first_line = [](std::string_view lines) {
    return lines.substr(0, lines.find('\n') + 1);
  };
  while (first_line(given) == first_line(expected)) {
    given.remove_prefix(first_line(given).size());
    expected.remove_prefix(first_line(expected).size());
  }
  const auto next_array = [](std::string_view lines) {
    const std::string_view path = lines.substr(0, lines.find('\n'));
    if (lines.empty()) return core::cat("no further array");
    return path.empty() ? core::cat("an array") : core::cat("an array at ", path);
  };
  const core::CallerScope scope(pairing.operation, pairing.site);
  core::fail<ShapeError>(pairing.given, " has ", next_array(given), ", where ", pairing.expected,
                         " has ", next_array(expected),
                         ". The two must have the same structure, and their maps the same keys.");
}

void refuse_plain_tangent(const Path& path, long double value, Site site) {
  std::string field;
  path.append_with_keys(field);
  const core::CallerScope scope("jvp", site);
  core::fail<ValueError>("the tangent has ", value, " at ", field,
                         ", but that field is a C++ number, in which no derivative is taken. Make "
                         "it an Array, or set it to 0.");
}

Array ravel(const Leaves& leaves, Site site) {
  return ops::call({"ravel", site}, [&] {
    Leaves parts;
    for (const Array& leaf : leaves) parts.push_back(reshape(leaf, {leaf.size()}));
    return parts.empty() ? zeros({0}) : concatenate(parts);
  });
}

Leaves unravel(const Operand& flat, const Leaves& like) {
  return ops::call_for_leaves({"unravel", flat.site(), {&flat}}, [&] {
    std::int64_t total = 0;
    for (const Array& leaf : like) total += leaf.size();
    if (flat->shape() != Shape{total}) {
      core::fail<ShapeError>("the struct has ", total, " elements, but the vector is ",
                             ops::type_of(*flat), ".");
    }
    Leaves leaves;
    std::int64_t start = 0;
    for (const Array& leaf : like) {
      const Array part = (*flat)[Slice{start, start + leaf.size()}];
      const Array shaped = ops::reshaped(part, leaf.shape());
      leaves.push_back(ops::cast(is_complex(leaf.dtype()) ? shaped : real(shaped), leaf.dtype()));
      start += leaf.size();
    }
    return leaves;
  });
}

Array vdot(const Leaves& a, const Leaves& b, Site site) {
  return ops::call({"vdot", site}, [&] {
    Array total = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (a[i].size() != b[i].size()) {
        core::fail<ShapeError>("array ", i + 1, " is ", ops::type_of(a[i]), " on one side and ",
                               ops::type_of(b[i]), " on the other.");
      }
      total = total + sum(ops::conjugated(a[i]) * ops::reshaped(b[i], a[i].shape()));
    }
    return total;
  });
}

}  // namespace weir::detail
