#include "core/graph/printer.h"

#include <array>
#include <charconv>
#include <concepts>
#include <type_traits>
#include <vector>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include "core/base/text.h"
#include "core/graph/host_routine.h"

namespace weir::core {
namespace {

std::string list_of_nodes(const auto& ids) {
  return absl::StrJoin(ids, ", ", [](std::string* out, NodeId id) { *out += cat('%', id); });
}

std::string list_of_ports(const std::vector<Tiling::Port>& ports) {
  const auto write = [](std::string* out, const Tiling::Port& port) { *out += to_text(port); };
  return cat('[', absl::StrJoin(ports, ", ", write), ']');
}

std::string position_of(const Coordinate& c) {
  std::vector<std::string> terms;
  if (c.axis >= 0) terms.push_back(axis_term(c.axis, c.step));
  if (c.index >= 0) terms.push_back(cat("index", c.index));
  if (c.start != 0 || terms.empty()) terms.push_back(cat(c.start));
  const std::string sum = sum_text(terms);
  return c.period > 0 ? cat('(', sum, ") mod ", c.period) : sum;
}

/// Appends " name=value" for each attribute, but for those that are off or absent.
struct AttributePrinter {
  std::string& line;

  void add(const char* name, const auto& value) const { line += cat(' ', name, '=', value); }

  void operator()(const char* name, std::integral auto value) const { add(name, value); }
  void operator()(const char* name, const Shape& values) const { add(name, values); }
  void operator()(const char* name, const Scalar& value) const { add(name, to_text(value)); }

  void operator()(const char* name, bool is_on) const {
    if (is_on) line += cat(' ', name);
  }

  void operator()(const char* name, std::optional<Monoid> monoid) const {
    if (monoid) add(name, name_of(*monoid));
  }

  void operator()(const char* name, Trips trips) const {
    if (trips != Trips::fixed) add(name, trips == Trips::bounded ? "bounded" : "unbounded");
  }

  void operator()(const char* name, Library::Routine routine) const {
    add(name, Library::name_of(routine));
  }

  void operator()(const char* name, Library::Vectors vectors) const {
    if (vectors != Library::Vectors::none)
      add(name, vectors == Library::Vectors::full ? "full" : "reduced");
  }

  void operator()(const char* name, Fft::Kind kind) const { add(name, Fft::name_of(kind)); }

  void operator()(const char* name, const HostRoutine& routine) const {
    add(name, in_quotes(routine.name));
  }

  void operator()(const char* name, AxisSet set) const {
    Shape axes;
    for (int axis = 0; axis < max_rank; ++axis) {
      if ((set.bits >> axis & 1U) != 0) axes.push_back(axis);
    }
    add(name, axes);
  }

  void operator()(const char* name, const Access& access) const {
    const auto write = [](std::string* out, const Coordinate& c) { *out += position_of(c); };
    add(name, cat('[', absl::StrJoin(access, ", ", write), ']'));
  }

  void operator()(const char* /*name*/, const Tiling& tiling) const {
    line += ' ' + to_text(tiling);
    add("in", list_of_ports(tiling.inputs));
    add("out", list_of_ports(tiling.results));
  }

  // A function's name stands in place of "map", and a body follows on lines of its own.
  void operator()(const char* /*name*/, Fn /*fn*/) const {}
  void operator()(const char* /*name*/, const Program& /*body*/) const {}
};

void print_graph(std::string& out, const Graph& graph, const Origins* origins,
                 const std::string& indent) {
  const auto print_body = [&](const char* title, const Graph& body) {
    out += cat(indent, "  ", title, ":\n");
    print_graph(out, body, origins, indent + "    ");
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    out += indent + to_text(graph, id);
    out += (node.is<Parameter>() ? "" : origin_comment(origins, node.origin)) + '\n';
    if (const auto* scan = node.as<Scan>()) print_body("body", scan->body->graph);
    if (const auto* loop = node.as<TiledLoop>()) {
      print_body("body", loop->tiling->body);
      if (loop->tiling->remainder) print_body("last tile", *loop->tiling->remainder);
    }
  }
  out += cat(indent, "return ", list_of_nodes(graph.outputs), '\n');
}

}  // namespace

std::string to_text(const Graph& graph, const Origins* origins) {
  std::string text;
  print_graph(text, graph, origins, "");
  return text;
}

std::string to_text(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto* map = node.as<Map>();
  const bool has_one_result = !node.is<Scan, Custom, TiledLoop>();
  std::string line = cat('%', id, has_one_result ? cat(": ", node.type) : "", " = ");
  line += map != nullptr ? info(map->fn).name
                         : std::visit([](const auto& op) { return op.name; }, node.op);
  if (!node.operands.empty()) line += cat('(', list_of_nodes(node.operands), ')');
  std::visit([&](const auto& op) { op.attributes(AttributePrinter{line}); }, node.op);
  return line;
}

std::string to_text(const Scalar& value) {
  const auto shortest = [](auto number) {
    std::array<char, 32> text{};
    char* const end = std::to_chars(text.data(), text.data() + text.size(), number).ptr;
    return std::string(text.data(), end);
  };
  if (is_complex(value.dtype))
    return cat('(', to_text(value.part(0)), ", ", to_text(value.part(1)), ')');
  if (value.dtype == f64) return shortest(value.get<double>());
  if (is_floating(value.dtype)) return shortest(value.get<float>());
  return value.dtype == u64 ? shortest(value.get<std::uint64_t>())
                            : shortest(value.get<std::int64_t>());
}

std::string sum_text(const std::vector<std::string>& terms) {
  return absl::StrReplaceAll(absl::StrJoin(terms, "+"), {{"+-", "-"}});
}

std::string axis_term(int axis, std::int64_t factor) {
  return factor == 1 ? cat('i', axis) : cat(factor, "*i", axis);
}

std::string to_text(const Tiling::Port& port) {
  if (port.monoid) return std::string(name_of(*port.monoid));
  if (port.halo > 0) return cat("axis ", port.axis, " with a halo of ", port.halo);
  return port.axis >= 0 ? cat("axis ", port.axis) : "whole";
}

std::string to_text(const Tiling& tiling) {
  std::string text = tiling.steps ? cat("steps=", tiling.units)
                                  : cat("units=", tiling.units, " tile=", tiling.tile);
  const AttributePrinter print{text};
  if (tiling.steps) print("trips", tiling.steps->trips);
  if (tiling.carries > 0) print("carries", tiling.carries);
  print("reverse", tiling.reverse);
  return text;
}

std::string origin_comment(const Origins* origins, NodeId origin) {
  if (origins == nullptr || origin < 0) return "";
  const Origin& from = (*origins)[origin];
  return cat("  // ", from.backward ? "gradient of " : "", from.site,
             from.name.empty() ? "" : ' ' + in_quotes(from.name));
}

}  // namespace weir::core
