// The operation table and the random programs on a GPU. WEIR_TEST_SEEDS runs more programs.
#include "tests/support/operation_case.h"
#include "tests/support/operation_table.h"
#include "tests/support/random_program.h"
#include "tests/support/seeds.h"

namespace weir::test {
namespace {

constexpr int shards = 8;

class Gpu : public testing::TestWithParam<int> {
 protected:
  void SetUp() override { ASSERT_TRUE(default_device().is_gpu()) << default_device_reason(); }
};

/// All the cases of a row are one program, since compiling is what takes the time.
void check_row(const Operation& operation) {
  Record row = std::move(records("row " + std::string(operation.name)).at(0));
  const DType widest = row.next_dtype();
  const bool has_slopes = row.next<bool>(), traces = row.next<bool>();
  const auto units = row.next<double>();
  std::vector<Case> cases;
  std::vector<Arrays> inputs;
  Arrays plain;
  for (Record& record : records(operation.name)) {
    const Case c(record);
    const bool is_plain = c.variant == "plain" && c.dtype == widest;
    if (!c.expected.wide.has_value() || (!traces && !is_plain)) continue;
    if (is_plain && has_slopes && widest == f64 && is_inexact(c.expected.dtype)) plain = c.inputs;
    cases.push_back(c);
    inputs.push_back(c.inputs);
  }
  const auto slopes = grad([&](const Arrays& x) { return total_of(operation(x)); });
  const auto all_cases = [&](const std::vector<Arrays>& each, const Arrays& at) {
    Arrays results(each.size());
    std::ranges::transform(each, results.begin(), operation);
    return std::pair(results, at.empty() || !traces ? Arrays() : slopes(at));
  };
  const auto [results, found] = traces ? jit(all_cases)(inputs, plain) : all_cases(inputs, plain);
  for (std::size_t k = 0; k < cases.size(); ++k) {
    SCOPED_TRACE(testing::Message() << cases[k].variant << " inputs of " << cases[k].dtype);
    // CUDA's elementary functions have up to four times the error of the CPU's.
    expect_matches(to(results[k], cpu()), cases[k].expected, 4 * units);
  }
  if (found.empty()) return;
  const Arrays expected = slopes(tree_map([](const Array& x) { return to(x, cpu()); }, plain));
  for (std::size_t k = 0; k < found.size(); ++k) {
    EXPECT_TRUE(agrees(found[k], tensor_of(expected[k]), 1e-12, 1e-13)) << "slope " << k;
  }
}

TEST_P(Gpu, RunsTheOperationTable) {
  const std::vector<Operation> table = operation_table();
  for (std::size_t k = GetParam(); k < table.size(); k += shards) {
    SCOPED_TRACE(table[k].name);
    EXPECT_NO_THROW(check_row(table[k]));
  }
}

/// Runs a program with all the room it wants, with little, and with the least that it accepts.
void check_budgets(int seed, const Function& program, Arrays arguments) {
  const std::vector<Tensor> expected = evaluate(program, arguments);
  std::vector<std::vector<double>> memory;
  if (seed % 5 == 0) {
    for (Array& x : arguments) {
      if (x.dtype() != f64) continue;
      x = transpose(
          borrow(std::span(memory.emplace_back(values(transpose(x)))), transpose(x).shape()));
    }
  }
  const auto f = jit(program);
  const std::size_t unlimited_peak = f.plan(arguments).peak_bytes();
  std::size_t least = 0;
  try {
    (void)jit(program, {.memory_limit = 0}).plan(arguments);
  } catch (const OutOfMemory& refusal) {
    least = refusal.needed_bytes() - default_device().memory().in_use;
  }
  for (const std::size_t room : {unlimited_peak, (unlimited_peak + 3 * least) / 4, least}) {
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", room " << room);
    const Room budget(room);
    Arrays results;
    const std::size_t peak = f.plan(arguments).peak_bytes();
    EXPECT_EQ(peak, rise_during([&] { results = f(arguments); }));
    for (std::size_t r = 0; r < results.size(); ++r) {
      EXPECT_TRUE(agrees(results[r], expected[r], 0, 1e-9)) << "result " << r;
    }
  }
}

TEST_P(Gpu, RunsRandomProgramsWithinTheirPeaks) {
  for (const int seed : seeds(40, GetParam(), shards)) {
    if (!HasFailure()) check_budgets(seed, random_program(seed), random_arguments(seed));
  }
}

TEST_P(Gpu, RunsShiftsAndRunningSumsWithinTheirPeaks) {
  for (const int seed : seeds(16, GetParam(), shards)) {
    if (!HasFailure()) check_budgets(seed, shifted_program(seed), shifted_arguments(seed));
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, Gpu, testing::Range(0, shards));

}  // namespace
}  // namespace weir::test
