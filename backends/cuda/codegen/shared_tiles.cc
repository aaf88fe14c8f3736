// A tile spans the stage's last axis, as its columns, and one other axis, as its rows. A window is
// the part of one operand that the tile reads, with a halo if several loads read it at shifts.
#include "backends/cuda/codegen/shared_tiles.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

namespace weir::cuda_backend {
namespace {

using core::cat;
using scheduler::Load;
using scheduler::Ref;
using scheduler::ValueId;

constexpr std::int64_t tile_side = 32, longest_shift = 8;

/// With fewer loads, the cache serves a stencil as well, and vector loads serve it better.
constexpr std::size_t fewest_stencil_loads = 5;

struct Window {
  struct Reader {
    ValueId id;
    std::int64_t down, across;
  };

  Ref ref;  ///< The load that is not shifted.
  std::vector<Reader> readers;
  bool is_transposed = false;
  std::int64_t top = 0, left = 0, height = tile_side, width = tile_side;

  /// An odd pitch puts the elements of a column in different banks.
  std::int64_t pitch() const { return width | 1; }
  std::size_t bytes() const { return (height * pitch() * size_of(ref.layout.stored) + 7) / 8 * 8; }
};

struct TilePlan {
  int row_axis = -1;
  std::vector<Window> windows{};
};

/// The loads that read the same buffer as `centre`, with the same strides, a few elements away.
Window window_around(const Ref& centre, const std::vector<std::pair<ValueId, Ref>>& loads) {
  Window window{centre, {}};
  const std::int64_t row_stride = centre.layout.strides[-2];
  for (const auto& [id, ref] : loads) {
    if (ref.buffer != centre.buffer || ref.layout.strides != centre.layout.strides) continue;
    const std::int64_t distance = ref.layout.offset - centre.layout.offset;
    const auto down = std::llround(static_cast<double>(distance) / static_cast<double>(row_stride));
    const std::int64_t across = distance - down * row_stride;
    if (std::max<std::int64_t>(std::abs(down), std::abs(across)) > longest_shift) continue;
    window.readers.push_back({id, down, across});
  }
  const auto [highest, lowest] = std::ranges::minmax(window.readers, {}, &Window::Reader::down);
  const auto [leftmost, rightmost] =
      std::ranges::minmax(window.readers, {}, &Window::Reader::across);
  window.top = highest.down;
  window.left = leftmost.across;
  window.height += lowest.down - highest.down;
  window.width += rightmost.across - leftmost.across;
  return window;
}

TilePlan plan_tiles(const scheduler::Kernel& kernel, const PointPrinter& point) {
  const Shape& space = kernel.space;
  if (space.rank() < 2 || 2 * space[-1] < tile_side) return {};
  std::vector<std::pair<ValueId, Ref>> loads;
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const auto* load = std::get_if<Load>(&kernel.values[id].definition);
    if (load != nullptr && load->offset == scheduler::no_value && point.is_read_only(load->from)) {
      loads.emplace_back(id, load->from);
    }
  }
  TilePlan plan;
  std::size_t bytes = 0;
  const auto add = [&](const Window& window, int axis) {
    if (2 * space[axis] < tile_side || (plan.row_axis >= 0 && plan.row_axis != axis) ||
        bytes + window.bytes() > scheduler::gpu_target.shared_bytes) {
      return false;
    }
    bytes += window.bytes();
    plan.row_axis = axis;
    plan.windows.push_back(window);
    return true;
  };
  for (const auto& [id, ref] : loads) {
    const core::Strides& strides = ref.layout.strides;
    const auto dense = static_cast<int>(std::ranges::find(strides, 1) - strides.begin());
    if (dense < space.rank() - 1 && strides[-1] > 1) add({ref, {{id, 0, 0}}, true}, dense);
  }
  for (std::size_t k = 0; k < loads.size(); ++k) {
    const Ref centre = loads[k].second;
    if (centre.layout.strides[-1] != 1 || centre.layout.strides[-2] <= 2 * longest_shift) continue;
    const Window window = window_around(centre, loads);
    if (window.readers.size() < fewest_stencil_loads || window.height == tile_side ||
        !add(window, space.rank() - 2)) {
      continue;
    }
    std::erase_if(loads, [&](const auto& load) {
      return std::ranges::count(window.readers, load.first, &Window::Reader::id) > 0;
    });
    k = -1;  // The loads have moved, so start again.
  }
  return plan;
}

/// The corners of a halo may lie beyond everything that the loads read, and are then skipped.
void print_window(Code& code, const Window& window, const std::string& name, const Shape& space,
                  int row_axis, const PointPrinter& point) {
  const std::string& index = point.index();
  core::Strides outer = window.ref.layout.strides;
  const std::int64_t row_stride = std::exchange(outer[row_axis], 0);
  const std::int64_t column_stride = std::exchange(outer[-1], 0);
  const auto shift = [&](const Window::Reader& reader) {
    return reader.down * row_stride + reader.across;
  };
  const auto [first, last] = std::ranges::minmax(window.readers, {}, shift);
  const std::int64_t farthest =
      (space[row_axis] - 1) * row_stride + (space[-1] - 1) * column_stride;

  code.line("#pragma unroll");
  code.open("for (int pass = 0; pass < ", ceiling(window.height * window.width, block_threads),
            "; ++pass)");
  code.line("const u32 cell = pass * ", block_threads, " + threadIdx.x;");
  code.line("const i32 y = cell ", window.is_transposed ? "% " : "/ ", window.width, ", x = cell ",
            window.is_transposed ? "/ " : "% ", window.width, ";");
  code.line("const ", index, " at = (top + y + ", window.top, ") * ", row_stride, " + (left + x + ",
            window.left, ") * ", column_stride, ";");
  code.line("if (cell < ", window.height * window.width, " && top + y < ",
            space[row_axis] + window.height - tile_side, " && left + x < ",
            space[-1] + window.width - tile_side, " && at >= ", shift(first),
            " && at <= ", farthest + shift(last), ") ", name, "[y * ", window.pitch(),
            " + x] = ", point.load(window.ref, position_text(outer) + " + at"), ";");
  code.close();
}

}  // namespace

std::optional<Geometry> print_in_shared_tiles(Code& code, const Stage& stage, PointPrinter& point) {
  const auto [row_axis, windows] = plan_tiles(stage.kernel, point);
  if (windows.empty()) return std::nullopt;
  const Shape& space = stage.kernel.space;
  const std::string& index = point.index();
  const int last = space.rank() - 1;
  std::vector<int> outer_axes;
  std::int64_t planes = 1;
  for (int axis = 0; axis < last; ++axis) {
    if (axis == row_axis) continue;
    outer_axes.push_back(axis);
    planes *= space[axis];
  }
  const std::int64_t down = ceiling(space[row_axis], tile_side),
                     across = ceiling(space[last], tile_side);
  Geometry geometry{planes * down * across};

  code.open("for (", index, " job = block; job < ", geometry.blocks, "; job += blocks)");
  print_coordinates(code, index, cat("job / ", down * across), space, outer_axes);
  code.line("const ", index, " top = job / ", across, " % ", down, " * ", tile_side,
            ", left = job % ", across, " * ", tile_side, ";");
  for (const Window& window : windows) {
    const std::string name = cat("window", window.readers[0].id);
    code.line("auto* const ", name, " = (", stored_name(window.ref.layout.stored), "*)(on_chip + ",
              geometry.shared_bytes, ");");
    geometry.shared_bytes += window.bytes();
    print_window(code, window, name, space, row_axis, point);
    for (const Window::Reader& reader : window.readers) {
      const std::int64_t shift =
          (reader.down - window.top) * window.pitch() + reader.across - window.left;
      point.replace_load(reader.id, cat(name, "[y * ", window.pitch(), " + x + ", shift, "]"));
    }
  }
  code.line("__syncthreads();");
  code.line("#pragma unroll 1");
  code.open("for (i32 y = threadIdx.x / ", tile_side, ", x = threadIdx.x % ", tile_side, "; y < ",
            tile_side, "; y += ", block_threads / tile_side, ")");
  code.line("const ", index, " i", row_axis, " = top + y, i", last, " = left + x;");
  code.open("if (i", row_axis, " < ", space[row_axis], " && i", last, " < ", space[last], ")");
  point.print();
  code.close();
  code.close();
  code.line("__syncthreads();");
  code.close();
  return geometry;
}

}  // namespace weir::cuda_backend
