#include "scheduler/pipeline.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "core/base/caller.h"
#include "core/graph/contract.h"
#include "core/graph/nesting.h"
#include "scheduler/checkpoint/checkpoint.h"
#include "scheduler/passes.h"

namespace weir::scheduler {
namespace {

using C = Compilation;

struct Pass {
  const char* name;
  bool (*applies)(const C&);
  void (*run)(C&);
};

template <class... Kinds>
bool has_large(const core::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const core::Node& node) {
    if (const auto* scan = node.as<core::Scan>()) return has_large<Kinds...>(scan->body->graph);
    return node.is<Kinds...>() &&
           std::max(points(graph, node), static_cast<double>(node.type.shape.elements())) >
               small_state;
  });
}

bool always(const C& /*c*/) { return true; }
bool on_gpu(const C& c) { return c.limits->gpu; }
bool if_complex(const C& c) { return has_complex_values(c.graph); }
bool if_loops(const C& c) { return has_loops(c.graph); }
bool when_lean(const C& c) { return !c.strategy.prefer_speed; }
bool if_loops_lean(const C& c) { return when_lean(c) && has_loops(c.graph); }
bool if_products(const C& c) { return has_large<core::Matmul>(c.graph); }
bool if_sums(const C& c) { return has_large<core::Reduce>(c.graph); }
bool if_positions(const C& c) { return has_large<core::Iota>(c.graph); }
bool if_shifts(const C& c) {
  return has_large<core::View, core::Gather, core::Scatter, core::Concat>(c.graph);
}
bool if_checkpoints(const C& c) { return !c.plan.checkpoints.empty(); }
bool for_speed_on_cpu(const C& c) { return c.strategy.prefer_speed && !c.limits->gpu; }

double most_work(const C& c) { return c.limits->max_recomputation * core::work(c.graph); }

// clang-format off
constexpr std::array normalise_passes = {
  Pass{"split-complex",      if_complex,       [](C& c) { c.graph = split_complex(c.graph); }},
  Pass{"sequence-callbacks", always,           [](C& c) { c.graph = sequence_callbacks(std::move(c.graph)); }},
  Pass{"pin-messages",       always,           [](C& c) { c.graph = pin_messages(std::move(c.graph)); }},
  Pass{"insert-uploads",     on_gpu,           [](C& c) { c.graph = insert_uploads(c.graph, *c.signature); }},
  Pass{"sort-by-positions",  on_gpu,           [](C& c) { c.graph = sort_by_positions(c.graph); }},
  Pass{"find-products",      if_sums,          [](C& c) { c.graph = find_matrix_products(c.graph, !c.limits->gpu); }},
  Pass{"simplify",           always,           [](C& c) { c.graph = simplify_keeping_effects(c.graph); }},
};

constexpr std::array prepare_loops_passes = {
  Pass{"hoist-invariants",   if_loops,         [](C& c) { c.graph = hoist_invariants(c.graph, c.strategy.prefer_speed); }},
  Pass{"simplify",           if_loops,         [](C& c) { c.graph = simplify_keeping_effects(c.graph); }},
  Pass{"tape-outputs",       if_loops_lean,    [](C& c) { c.graph = simplify(put_outputs_on_tape(c.graph)); }},
  Pass{"choose-residuals",   if_loops,         [](C& c) { c.graph = simplify(choose_residuals(c.graph, c.strategy.prefer_speed)); }},
  Pass{"unroll-products",    if_products,      [](C& c) { c.graph = simplify(unroll_short_products(c.graph)); }},
  Pass{"unroll-short-sums",  for_speed_on_cpu, [](C& c) { c.graph = unroll_short_sums(c.graph, cache_bytes); }},
};

constexpr std::array recompute_unwanted_passes = {
  Pass{"move-into-loops",    if_loops_lean,    [](C& c) { c.graph = simplify(move_into_loops(c.graph, c.unwanted, c.strategy, most_work(c))); }},
  Pass{"widen-reads",        when_lean,        [](C& c) { c.graph = simplify(widen_reads(c.graph, c.unwanted)); }},
  Pass{"rematerialise",      always,           [](C& c) { c.graph = rematerialise(c.graph, c.unwanted, c.strategy); }},
  Pass{"simplify",           always,           [](C& c) { c.graph = simplify(c.graph); }},
};

constexpr std::array build_plan_passes = {
  Pass{"checkpoint",         if_checkpoints,   [](C& c) { c.graph = checkpoint(c.graph, c.plan.checkpoints); }},
  Pass{"sequence-messages",  always,           [](C& c) { c.graph = sequence_messages(std::move(c.graph)); }},
  Pass{"simplify",           if_checkpoints,   [](C& c) { c.graph = simplify(c.graph); }},
  Pass{"place-producers",    if_shifts,        [](C& c) { c.graph = simplify(place_producers(c.graph)); }},
  Pass{"describe-messages",  always,           [](C& c) { c.plan.communication = communication_of(c.graph); }},
  Pass{"copy-positions",     if_positions,     [](C& c) { c.graph = copy_positions(c.graph); }},
  Pass{"tile",               always,           [](C& c) { c.graph = tile_graph(std::move(c.graph), c.strategy, c.plan.notes); }},
  Pass{"fuse",               always,           [](C& c) { lower_plan(c.graph, *c.signature, c.strategy, c.plan); }},
  Pass{"assign-buffers",     always,           [](C& c) { assign_buffers(c.plan, 1); }},
};
// clang-format on

#ifdef NDEBUG
constexpr bool verifies_each_pass = false;
#else
constexpr bool verifies_each_pass = true;
#endif

/// Any computed node may get a buffer or a step, for which a report must be able to name a line.
void verify_pass(const Pass& pass, const core::Graph& graph) {
  core::verify(graph);
  for (const core::Node& node : graph.nodes) {
    if (node.origin >= 0 || is_folded_view(graph, node)) continue;
    core::broken(core::cat("the pass ", pass.name, " gives each new node an origin").c_str());
  }
}

void run_passes(std::span<const Pass> passes, Compilation& c) {
  for (const Pass& pass : passes) {
    if (!pass.applies(c)) continue;
    if (c.log != nullptr) c.log->start_pass();
    pass.run(c);
    if (c.log != nullptr) c.log->end_pass(pass.name, c.graph, c.plan);
    if (verifies_each_pass || c.log != nullptr) verify_pass(pass, c.graph);
  }
}

void announce(const Compilation& c, const char* what) {
  if (c.log != nullptr) c.log->heading(core::cat(what, ", with ", to_text(c.strategy)));
}

}  // namespace

void normalise(Compilation& compilation) { run_passes(normalise_passes, compilation); }

void prepare_loops(Compilation& compilation) { run_passes(prepare_loops_passes, compilation); }

void recompute_unwanted(Compilation& compilation) {
  announce(compilation, "recomputing large values");
  run_passes(recompute_unwanted_passes, compilation);
}

void build_plan(Compilation& compilation) {
  announce(compilation, "a candidate");
  run_passes(build_plan_passes, compilation);
}

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  using List = std::span<const Pass>;
  for (const List passes : {List(normalise_passes), List(prepare_loops_passes),
                            List(recompute_unwanted_passes), List(build_plan_passes)}) {
    for (const Pass& pass : passes) {
      if (std::ranges::count(names, pass.name) == 0) names.emplace_back(pass.name);
    }
  }
  return names;
}

}  // namespace weir::scheduler
