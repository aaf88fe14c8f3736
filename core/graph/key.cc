#include "core/graph/key.h"

#include <cstdint>
#include <type_traits>

#include "core/base/caller.h"
#include "core/graph/host_routine.h"

namespace weir::core {
namespace {

/// Appends a value of each type that an attribute can have.
struct KeyWriter {
  std::string& key;

  /// A zigzag varint, so that the usual small numbers take one byte.
  void number(std::int64_t value) const {
    auto bits = static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63);
    for (; bits >= 0x80; bits >>= 7) key += static_cast<char>(bits | 0x80);
    key += static_cast<char>(bits);
  }

  void numbers(const auto& values) const {
    number(static_cast<std::int64_t>(values.size()));
    for (const std::int64_t value : values) number(value);
  }

  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void write(T value) const {
    number(static_cast<std::int64_t>(value));
  }

  void write(AxisSet axes) const { number(axes.bits); }
  void write(const Shape& values) const { numbers(values); }
  void write(const Scalar& value) const {
    for (std::size_t at = 0; at < size_of(value.dtype); at += 8)
      number(read<std::int64_t>(value.bytes.data() + at));
  }
  void write(std::optional<Monoid> monoid) const {
    number(monoid ? static_cast<int>(*monoid) : -1);
  }
  void write(const HostRoutine& routine) const { key += routine.key + '\n'; }
  void write(const Program& body) const { key += key_of(body.graph); }
  void write(const Tiling& /*tiling*/) const { broken("graphs are keyed before they are tiled"); }

  void write(const Access& access) const {
    number(static_cast<std::int64_t>(access.size()));
    for (const Coordinate& c : access) {
      number(c.axis);
      number(c.start);
      number(c.step);
      number(c.index);
      number(c.period);
    }
  }

  void operator()(const char* /*name*/, const auto& value) const { write(value); }
};

}  // namespace

void append_key(std::string& key, const Node& node) {
  ensure(!node.is<Custom>(), "custom functions are expanded before they run");
  const KeyWriter writer{key};
  writer.write(node.op.index());
  writer.write(node.type.dtype);
  writer.numbers(node.type.shape);
  writer.numbers(node.operands);
  std::visit([&](const auto& op) { op.attributes(writer); }, node.op);
}

std::string key_of(const Graph& graph) {
  std::string key;
  key.reserve(graph.nodes.size() * 16);
  const KeyWriter writer{key};
  writer.numbers(graph.outputs);
  writer.number(graph.size());
  for (const Node& node : graph.nodes) append_key(key, node);
  return key;
}

}  // namespace weir::core
