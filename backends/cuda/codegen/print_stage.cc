// Generates the loops of one stage. Neighbouring threads take neighbouring points along the last
// axis, so that their loads coalesce. In a reduction, a block's threads form a rectangle of results
// by lanes, and the lanes of each result are combined in a fixed order at the end:
//
//   last axis reduced:  thread = result * lanes + lane
//   last axis kept:     thread = lane * results + result
#include <algorithm>
#include <bit>

#include "backends/cuda/codegen/point_printer.h"
#include "backends/cuda/codegen/shared_tiles.h"
#include "backends/cuda/codegen/stage.h"
#include "scheduler/gpu/division.h"

namespace weir::cuda_backend {
namespace {

using core::cat;
using scheduler::Store;

constexpr std::size_t most_unrolled_values = 256;

/// A reduction without vector loads needs several loads in flight to use the memory's bandwidth.
/// Its loop is unrolled if it has at most this many values.
constexpr std::size_t most_overlapped_values = 16;

std::int64_t power_of_two(std::int64_t least, std::int64_t most) {
  return std::min(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least))),
                  most);
}

class StagePrinter {
 public:
  StagePrinter(Code& code, const Stage& stage, const Buffers& buffers, ExecutionScope scope)
      : code_(code),
        stage_(stage),
        kernel_(stage.kernel),
        scope_(scope),
        threads_(scope == ExecutionScope::thread ? 1 : block_threads),
        point_(code, stage, buffers, scope),
        index_(point_.index()) {
    for (int axis = 0; axis < kernel_.space.rank(); ++axis) {
      ((stage.reduced_axes >> axis & 1U) != 0 ? reduced_ : kept_).push_back(axis);
    }
  }

  Geometry print() {
    code_.open();
    if (threads_ > 1)
      code_.line("const i32 thread = ", is_on_grid() ? "threadIdx.x" : "unhoisted_thread()", ";");
    print_tables();
    std::optional<Geometry> geometry;
    if (is_on_grid() && !stage_.has(Writing::reduced) && !stage_.has_collisions()) {
      geometry = print_in_shared_tiles(code_, stage_, point_);
    }
    if (!geometry) {
      if (!stage_.has(Writing::reduced) || reduces_the_last_axis()) point_.use_packs();
      geometry = {stage_.has(Writing::reduced) ? print_reduction() : print_pointwise(),
                  table_bytes_};
    }
    geometry->blocks = std::min(geometry->blocks, most_blocks);
    for_each_cooperative([&](std::size_t k, const Store& store) {
      if (!stage_.chunk) geometry->blocks = std::min(geometry->blocks, store.division.parts);
      if (has_table(store)) print_table_out(k, store);
    });
    code_.close();
    return *geometry;
  }

 private:
  bool is_on_grid() const { return scope_ == ExecutionScope::grid; }
  bool has_table(const Store& store) const { return is_on_grid() && store.division.table > 0; }

  bool reduces_the_last_axis() const {
    return !reduced_.empty() && reduced_.back() == kernel_.space.rank() - 1;
  }

  std::string thread() const { return threads_ == 1 ? "0" : "thread"; }
  std::string block() const { return is_on_grid() ? "block" : "0"; }
  std::string blocks() const { return is_on_grid() ? "blocks" : "1"; }

  /// A count that grows with the stage's size. A stage with one axis divides by no such count in
  /// its inner loop, so it loses nothing if the count is known only at run time.
  std::string size(std::int64_t count) const {
    const bool may_vary = threads_ > 1 && kernel_.space.rank() == 1;
    return may_vary ? cat(index_, "(", code_.size(count), ")") : cat(count);
  }

  std::int64_t count(const std::vector<int>& axes) const {
    std::int64_t points = 1;
    for (const int axis : axes) points *= point_.size(axis);
    return points;
  }

  void declare_coordinates(const std::string& number, const std::vector<int>& axes) {
    Shape space = kernel_.space;
    for (const int axis : axes) space[axis] = point_.size(axis);
    print_coordinates(code_, index_, number, space, axes);
  }

  template <class Visit>
  void for_each_cooperative(const Visit& visit) const {
    for (std::size_t k = 0; k < kernel_.stores.size(); ++k) {
      if (point_.is_cooperative(k)) visit(k, kernel_.stores[k]);
    }
  }

  template <class Visit>
  void for_each_sum(const Visit& visit) const {
    for (std::size_t k = 0; k < kernel_.stores.size(); ++k) {
      if (stage_.writings[k] == Writing::reduced) visit(k, kernel_.stores[k]);
    }
  }

  /// A scatter to a small array goes to a table in each block's shared memory.
  void print_tables() {
    for_each_cooperative([&](std::size_t k, const Store& store) {
      if (!has_table(store)) return;
      code_.line("auto* const table", k, " = (", type_name(wide_type(store)), "*)(on_chip + ",
                 table_bytes_, ");");
      code_.line("for (i32 e = threadIdx.x; e < ", store.division.table, "; e += ", threads_,
                 ") table", k, "[e] = ", identity_text(store), ";");
      table_bytes_ += 8 * store.division.table;
    });
    if (table_bytes_ > 0) code_.line("__syncthreads();");
  }

  void print_table_out(std::size_t k, const Store& store) {
    const Address out = stage_.scratch.plus(static_cast<std::int64_t>(store.division.offset));
    code_.line("for (i32 e = threadIdx.x; e < ", store.division.table, "; e += ", threads_, ") ((",
               type_name(wide_type(store)), "*)(", out.text, "))[block * ", store.division.table,
               " + e] = table", k, "[e];");
  }

  void print_cooperative_write(std::size_t k, const Store& store) {
    const std::string point = cat("place", k, ", term", k, ");");
    if (stage_.chunk) {
      const HashTable table(store, stage_.scratch);
      code_.line("enter<", table.rule, ", ", table.bits, ">(", table.slots, ", ", table.records,
                 ", start + ", thread(), ", ", point);
    } else if (has_table(store)) {
      code_.line("combine_in_block<", monoid_text(store), ", ", type_name(wide_type(store)),
                 ">(table", k, " + ", store.to.layout.offset, ", ", point);
    } else if (store.monoid) {
      code_.line("combine_in_block<", monoid_text(store), ", ", type_name(store.to.layout.stored),
                 ">(", point_.pointer(store.to), ", ", point);
    } else {
      code_.line("overwrite_in_block(", point_.pointer(store.to), ", ", point);
    }
  }

  /// Small loops on a single thread are unrolled, which keeps their temporaries in registers.
  void open_loop(const char* counter, const std::string& first, const std::string& end,
                 const std::string& step, bool overlaps = false) {
    const auto work = static_cast<std::size_t>(kernel_.space.elements()) * kernel_.values.size();
    code_.line("#pragma unroll", threads_ == 1 && work <= most_unrolled_values ? ""
                                 : overlaps                                    ? " 4"
                                                                               : " 1");
    code_.open("for (", index_, " ", counter, " = ", first, "; ", counter, " < ", end, "; ",
               counter, " += ", step, ")");
  }

  /// The points along some axes, of which a thread takes first + lane, and then every `step`th.
  struct Sweep {
    const std::vector<int>& axes;
    std::string first, lane, step;
    std::string condition = "true";  ///< If this is false, the thread takes no point.
  };

  void print_sweep(const Sweep& sweep) {
    const std::string end = size(count(sweep.axes));
    if (threads_ == 1 || !stage_.has_collisions()) {
      const bool overlaps = is_on_grid() && stage_.has(Writing::reduced) && !point_.has_packs() &&
                            kernel_.values.size() <= most_overlapped_values;
      code_.open("if (", sweep.condition, ")");
      open_loop("point", cat(sweep.first, " + ", sweep.lane), end, sweep.step, overlaps);
      declare_coordinates("point", sweep.axes);
      point_.print();
      code_.close();
      return code_.close();
    }
    // The threads write together after each point, so all of them take each turn of the loop.
    open_loop("start", sweep.first, stage_.chunk ? cat(kernel_.stores[0].division.chunk) : end,
              sweep.step);
    code_.line("const ", index_, " point = ", stage_.chunk.value_or("0"), " + start + ", sweep.lane,
               ";");
    for_each_cooperative([&](std::size_t k, const Store& store) {
      code_.line("i64 place", k, " = no_place;");
      code_.line(store.monoid ? type_name(wide_type(store)) : stored_name(store.to.layout.stored),
                 " term", k, "{};");
    });
    code_.open("if (", sweep.condition, " && point < ", end, ")");
    declare_coordinates("point", sweep.axes);
    point_.print();
    code_.close();
    for_each_cooperative(
        [&](std::size_t k, const Store& store) { print_cooperative_write(k, store); });
    code_.close();
  }

  std::int64_t print_pointwise() {
    print_sweep({kept_, cat(block(), " * ", threads_), thread(), cat(blocks(), " * ", threads_)});
    return ceiling(stage_.chunk ? kernel_.stores[0].division.chunk : count(kept_), threads_);
  }

  /// Each lane should have a few points, unless threads or multiprocessors would be idle.
  std::int64_t lanes_per_result(std::int64_t kept, std::int64_t reduced) const {
    const std::int64_t to_fill_a_block =
        power_of_two(reduced, threads_ / power_of_two(kept, threads_));
    if (!is_on_grid()) return to_fill_a_block;
    const std::int64_t for_short_loops = reduces_the_last_axis()
                                             ? power_of_two(ceiling(reduced, 4), threads_)
                                             : power_of_two(ceiling(reduced, 64), threads_ / 32);
    const std::int64_t blocks =
        std::min<std::int64_t>(scheduler::gpu::wanted_blocks(kernel_), scheduler::gpu_target.cores);
    const std::int64_t to_fill_the_card =
        power_of_two(std::min(ceiling(blocks * threads_, kept * stage_.parts), reduced), threads_);
    return std::max({to_fill_a_block, for_short_loops, to_fill_the_card});
  }

  std::int64_t print_reduction() {
    const std::int64_t kept = count(kept_), lanes = lanes_per_result(kept, count(reduced_));
    const std::int64_t results = threads_ / lanes, jobs = ceiling(kept, results) * stage_.parts;
    const bool along = reduces_the_last_axis();
    const std::int64_t low = along ? 1 : results;
    const std::string parts = stage_.parts > 1 ? size(stage_.parts) : "1";
    const std::string has_result = cat("result < ", kept);

    open_loop("job", block(), jobs > 1 ? size(jobs) : "1", blocks());
    code_.line("const ", index_, " result = job / ", parts, " * ", results, " + ", thread(),
               along ? cat(" / ", lanes) : cat(" % ", results), ";");
    code_.line("const i32 lane = ", thread(), " / ", low, " % ", lanes, ";");
    declare_coordinates("result", kept_);
    for_each_sum([&](std::size_t k, const Store& store) {
      code_.line(monoid_text(store), " sum", k, "{", identity_text(store), "};");
    });
    print_sweep({reduced_, cat("job % ", parts, " * ", lanes), "lane", cat(parts, " * ", lanes),
                 has_result});
    for_each_sum([&](std::size_t k, const Store& store) {
      const std::string to =
          cat(point_.pointer(store.to), "[", position_text(store.to.layout.strides), " + job % ",
              parts, " * ", kept, "]");
      const std::string total = cat("total", k), wide = type_name(wide_type(store));
      code_.line("const ", wide, " ", total, " = reduce_across<", monoid_text(store), ", ", low,
                 ", ", lanes > 1 ? low * lanes : 1, ">(sum", k, ".value());");
      code_.line("if (", has_result, " && lane == 0) ", to, " = to<",
                 type_name(store.to.layout.stored), ">(",
                 store.from_identity
                     ? total
                     : cat(monoid_text(store), "::combine(to<", wide, ">(", to, "), ", total, ")"),
                 ");");
    });
    code_.close();
    return jobs;
  }

  Code& code_;
  const Stage& stage_;
  const scheduler::Kernel& kernel_;
  ExecutionScope scope_;
  std::int64_t threads_;
  PointPrinter point_;
  std::string index_;
  std::vector<int> kept_, reduced_;
  std::size_t table_bytes_ = 0;
};

}  // namespace

HashTable::HashTable(const Store& store, const Address& scratch)
    : bits(std::countr_zero(static_cast<std::uint64_t>(2 * store.division.chunk))) {
  const Address first = scratch.plus(static_cast<std::int64_t>(store.division.offset));
  slots = cat("((Slot*)(", first.text, "))");
  records = cat("((Record*)(", slots, " + ", 2 * store.division.chunk, "))");
  const std::string wide = type_name(wide_type(store));
  rule = !store.monoid ? "LastWins"
         : store.monoid == core::Monoid::sum
             ? cat("ExactSum<", wide, ">")
             : cat("Extreme<", wide, ", ", store.monoid == core::Monoid::max, ">");
}

Geometry print_stage(Code& code, const Stage& stage, const Buffers& buffers, ExecutionScope scope) {
  return StagePrinter(code, stage, buffers, scope).print();
}

}  // namespace weir::cuda_backend
