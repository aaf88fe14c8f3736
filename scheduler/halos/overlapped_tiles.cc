#include "scheduler/halos/overlapped_tiles.h"

#include <algorithm>
#include <memory>

#include "scheduler/halos/halos.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using core::Fn;
using core::Graph;

std::int64_t length_of(Builder::Value value, int axis) { return value.type().shape[axis]; }

/// The positions from `first` up to but without `end`.
Builder::Value part(Builder& b, Builder::Value value, int axis, std::int64_t first,
                    std::int64_t end) {
  core::Type type = value.type();
  core::Access access = core::identity_access(type.shape.rank());
  access[axis].start = first;
  type.shape[axis] = end - first;
  return b.add(core::View{normalised(access, type.shape)}, {value}, type);
}

Builder::Value side_by_side(Builder& b, Values parts, int axis) {
  core::Type type = parts.front().type();
  type.shape[axis] = 0;
  std::erase_if(parts, [&](Builder::Value value) { return length_of(value, axis) == 0; });
  for (const Builder::Value value : parts) type.shape[axis] += length_of(value, axis);
  if (parts.empty()) return b.add(core::Literal{{type.dtype}}, {}, type);
  return parts.size() == 1 ? parts.front() : b.add(core::Concat{axis}, parts, type);
}

Builder::Value without_middle(Builder& b, Builder::Value value, int axis, std::int64_t first,
                              std::int64_t end) {
  return side_by_side(
      b, {part(b, value, axis, 0, first), part(b, value, axis, end, length_of(value, axis))}, axis);
}

/// An iota would be stored if it were an input, so each tile counts for itself.
bool is_counted(Builder::Value input) { return input.node().is<core::Iota>(); }

Graph placed(const Graph& graph) {
  return copy_positions(simplify(place_producers(simplify(graph))));
}

}  // namespace

std::int64_t OverlappedTiles::interior() const {
  std::int64_t most = shortest - margins.before;
  const Graph whole = shortened(0);
  for (const Result& result : results) {
    for (std::size_t k = 0; k < result.axes.size(); ++k) {
      if (result.axes[k] < 0) continue;
      const Shape& shape = whole[whole.outputs[result.node.operands[k]]].type.shape;
      most = std::min(most, shape[result.axes[k]] - margins.before - margins.after);
    }
  }
  return most;
}

std::int64_t OverlappedTiles::even_tile(std::int64_t most) const {
  const std::int64_t all = interior();
  const std::int64_t tile = all / std::max<std::int64_t>((all + most - 1) / most, 1);
  return tile < 1024 ? tile : tile / 16 * 16;
}

bool OverlappedTiles::is_worthwhile(std::int64_t tile) const {
  const std::int64_t all = interior();
  const std::int64_t halo = margins.before + margins.after;
  return tile > 0 && 2 * tile <= all && 2 * (2 * margins.depth + halo + all % tile) <= all;
}

Graph OverlappedTiles::body(std::int64_t tile) const {
  const std::int64_t by = interior() - tile;
  Builder b;
  b.origin = results.front().node.origin;
  Values windows(inputs.size());
  std::vector<core::Type> types;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    core::Type& type = types.emplace_back(inputs[k].type());
    if (input_axes[k] >= 0) type.shape[input_axes[k]] -= by;
    if (!is_counted(inputs[k])) windows[k] = b.parameter(type);
  }
  const Builder::Value first = b.parameter({i64, {}});
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (windows[k]) continue;
    const core::Iota iota = *inputs[k].node().as<core::Iota>();
    const Builder::Value start =
        b.map(Fn::multiply, {first, b.integer(input_axes[k] >= 0 ? iota.steps[input_axes[k]] : 0)});
    windows[k] =
        b.map(Fn::add, {b.add(iota, {}, types[k]), b.add(core::View{}, {start}, types[k])});
  }
  const Values wide = b.call(shortened(by), windows);
  Values outputs;
  for (const Result& result : results) {
    if (result.axis < 0 && !result.monoid) continue;
    Values operands = pick(wide, result.node.operands);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (result.axes[k] >= 0)
        operands[k] = part(b, operands[k], result.axes[k], margins.before, margins.before + tile);
    }
    core::Node node = result.node;
    if (result.axis >= 0) node.type.shape[result.axis] = tile;
    outputs.push_back(b.clone(node, operands));
  }
  return b.finish(outputs);
}

/// It takes the inputs that are not counted. It gives both ends of each result that has the axis,
/// and one value for each of the others.
Graph OverlappedTiles::ends(std::int64_t covered) const {
  const std::int64_t cut = margins.before + margins.depth;
  const std::int64_t by = covered - 2 * margins.depth;
  Builder b;
  b.origin = results.front().node.origin;
  Values narrow;
  for (const Builder::Value input : inputs)
    narrow.push_back(is_counted(input) ? b.clone(input.node(), {}) : b.parameter(input.type()));
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (input_axes[k] >= 0) narrow[k] = without_middle(b, narrow[k], input_axes[k], cut, cut + by);
  }
  const Values wide = b.call(shortened(by), narrow);
  const std::int64_t tail = cut + margins.depth;
  Values outputs;
  for (const Result& result : results) {
    Values operands = pick(wide, result.node.operands);
    if (const int axis = result.axis; axis >= 0) {
      outputs.push_back(part(b, operands[0], axis, 0, margins.before));
      outputs.push_back(part(b, operands[0], axis, tail, length_of(operands[0], axis)));
      continue;
    }
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (result.axes[k] >= 0)
        operands[k] = without_middle(b, operands[k], result.axes[k], margins.before, tail);
    }
    outputs.push_back(b.clone(result.node, operands));
  }
  return b.finish(outputs);
}

Values OverlappedTiles::add_to(Builder& outer, std::int64_t tile, const Strategy& strategy,
                               std::vector<Note>& notes) const {
  const std::int64_t all = interior();
  const auto loop = std::make_shared<core::Tiling>();
  loop->tile = tile;
  loop->units = all / tile * tile;
  Values whole;
  Values windows;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (is_counted(inputs[k])) continue;
    const int axis = input_axes[k];
    const std::int64_t halo = axis >= 0 ? length_of(inputs[k], axis) - all : 0;
    loop->inputs.push_back({axis, {}, halo});
    whole.push_back(inputs[k]);
    windows.push_back(axis >= 0 ? part(outer, inputs[k], axis, 0, loop->units + halo) : inputs[k]);
  }
  for (const Result& result : results) {
    if (result.axis < 0 && !result.monoid) continue;
    core::Type type = result.node.type;
    if (result.monoid) type.dtype = accumulator_type(*result.monoid, type.dtype);
    if (result.axis >= 0) type.shape[result.axis] = loop->units;
    loop->results.push_back({result.axis, result.monoid});
    loop->result_types.push_back(type);
  }
  loop->body = placed(body(tile));
  const bool is_too_large = temporary_bytes(loop->body, strategy) > 2 * strategy.tile_bytes;
  loop->body = tile_graph(std::move(loop->body), is_too_large ? strategy : Strategy{0, 0}, notes);
  const Builder::Value tiles = outer.add(core::TiledLoop{loop}, windows, {});

  const Values rims =
      outer.call(tile_with_halos(placed(ends(loop->units)), strategy, notes), whole);
  Values values;
  auto rim = rims.begin();
  int next = 0;
  for (const Result& result : results) {
    outer.origin = result.node.origin;
    Builder::Value value = *rim++;
    if (result.axis >= 0 || result.monoid) {
      const core::Type type = loop->result_types[next];
      const Builder::Value middle = outer.add(core::Result{next++}, {tiles}, type);
      value = result.monoid
                  ? outer.converted(outer.map(combiner(*result.monoid),
                                              {middle, outer.converted(value, type.dtype)}),
                                    result.node.type.dtype)
                  : side_by_side(outer, {value, middle, *rim++}, result.axis);
    }
    values.push_back(value);
  }
  return values;
}

}  // namespace weir::scheduler
