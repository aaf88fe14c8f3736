// Runs each row of the tables in support/tables on the cases that NumPy has answered.
#include <algorithm>
#include <cmath>
#include <map>

#include "tests/support/helpers.h"
#include "tests/support/operation_case.h"
#include "tests/support/operation_table.h"

namespace weir::test {
namespace {

using Arrays = std::vector<Array>;

Record::Values values_of(const Array& x, DType dtype) {
  return {astype(x, is_inexact(dtype) ? result_type(dtype, f64) : i64), dtype};
}

/// The same values, read backwards, in column-major order and from every other element.
Array strided(const Array& x) {
  const Array mirrored = transpose(flip(x));
  return flip(transpose(stack({mirrored, zeros_like(mirrored)}, -1)[{ellipsis, 0}]));
}

/// The same values with a stride of zero, for an array whose batch elements are all equal.
Array broadcast_view(const Array& x) { return x.ndim() == 0 ? x : broadcast_to(x[0], x.shape()); }

class Table : public testing::TestWithParam<Operation> {
 protected:
  void SetUp() override {
    std::vector<Record> rows = records("row " + std::string(operation.name));
    ASSERT_EQ(rows.size(), 1) << "Add it to tools/operation_tables, and make the fixture again.";
    widest = rows[0].next_dtype();
    has_slopes = rows[0].next<bool>();
    traces = rows[0].next<bool>();
    units = rows[0].next<double>();
    for (Record& record : records(operation.name)) cases.emplace_back(record);
  }

  const Case& find(std::string_view variant, DType dtype) const {
    return *std::find_if(cases.begin(), cases.end(),
                         [&](const Case& c) { return c.variant == variant && c.dtype == dtype; });
  }

  /// Takes the gradient of the sum of the results.
  Arrays slopes(const Arrays& inputs) const {
    return grad([&](const Arrays& x) { return total_of(operation(x)); })(inputs);
  }

  void check_values() const {
    for (const Case& c : cases) {
      SCOPED_TRACE(testing::Message() << c.variant << " inputs of " << c.dtype);
      if (c.expected.wide.has_value()) {
        EXPECT_NO_THROW(expect_matches(operation(c.inputs), c.expected, units));
        if (traces && (c.dtype == widest || c.dtype == i32 || c.dtype == c128)) {
          EXPECT_NO_THROW(expect_matches(jit(operation)(c.inputs), c.expected, units))
              << "compiled";
        }
      } else {
        const std::string message = message_of<Error>([&] { return operation(c.inputs); });
        EXPECT_THAT(message, AllOf(HasSubstr("_table.cc:"), Not(HasSubstr("fault"))));
      }
    }
  }

  void check_layouts() const {
    SCOPED_TRACE("views");
    const Case& plain = find("plain", widest);
    const Case& constant = find("broadcast", widest);
    expect_matches(operation(tree_map(strided, plain.inputs)), plain.expected, units);
    expect_matches(operation(tree_map(broadcast_view, constant.inputs)), constant.expected, units);
  }

  /// Maps all the inputs along their last axis, and then each alone.
  void check_vmap() const {
    SCOPED_TRACE("vmap");
    const Case& first = find("plain", widest);
    const Case& second = find("broadcast", widest);
    const auto both = [](const Array& a, const Array& b) { return stack({a, b}, -1); };
    const Arrays items = tree_map(both, first.inputs, second.inputs);
    const DType dtype = first.expected.dtype;
    expect_matches(vmap(operation, {.in_axes = {-1}})(items),
                   {stack({first.expected.wide, second.expected.wide}), dtype}, units);
    for (std::size_t i = 0; items.size() > 1 && i < items.size(); ++i) {
      const auto with = [&](const Array& item) {
        Arrays inputs = first.inputs;
        inputs[i] = item;
        return operation(inputs);
      };
      expect_matches(vmap(with, {.in_axes = {-1}})(items[i]),
                     values_of(stack({with(first.inputs[i]), with(second.inputs[i])}), dtype),
                     units);
    }
  }

  void check_derivatives() const {
    SCOPED_TRACE("derivatives");
    const Arrays& inputs = find("plain", f64).inputs;
    const GradientCheck result = check_grads(operation, inputs, {.order = 2});
    EXPECT_TRUE(result) << result.message;
    const Arrays wide = slopes(inputs);
    const Arrays narrow = slopes(find("plain", f32).inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_floating(inputs[i].dtype())) expect_matches(narrow[i], {wide[i], f32}, 8 * units);
    }
    for (const Case& c : cases) {
      if (!c.variant.starts_with("no_") || !c.expected.wide.has_value()) continue;
      EXPECT_EQ(slopes(c.inputs).back().shape(), c.inputs.back().shape());
    }
  }

  void check_complex() const {
    const auto is_widest = [](const Case& c) {
      return c.dtype == c128 && c.expected.wide.has_value();
    };
    const auto found = std::ranges::find_if(cases, is_widest);
    if (found == cases.end()) return;
    SCOPED_TRACE("complex");
    expect_matches(operation(tree_map(strided, found->inputs)), found->expected, units);
    const Arrays twice = tree_map([](const Array& x) { return stack({x, x}); }, found->inputs);
    expect_matches(vmap(operation)(twice)[1], found->expected, units);
    if (!has_slopes || !is_inexact(found->expected.dtype)) return;
    const GradientCheck result = check_grads(operation, found->inputs, {.order = 2});
    EXPECT_TRUE(result) << result.message;
  }

  Operation operation = GetParam();
  DType widest = f64;
  bool has_slopes = true;
  bool traces = true;
  double units = 0;
  std::vector<Case> cases;
};

TEST_P(Table, AgreesWithNumpy) {
  check_values();
  check_layouts();
  const Case& plain = find("plain", widest);
  if (!traces) {
    EXPECT_THROW((void)jit(operation)(plain.inputs), TraceError);
    return;
  }
  check_vmap();
  if (has_slopes && widest == f64 && is_inexact(plain.expected.dtype)) check_derivatives();
  check_complex();
}

INSTANTIATE_TEST_SUITE_P(Operation, Table, testing::ValuesIn(operation_table()),
                         testing::PrintToStringParamName());

TEST(OperationTable, HasTheRowsOfTheFixture) {
  std::vector<std::string> here;
  std::vector<std::string> there;
  for (const Operation& operation : operation_table()) here.emplace_back(operation.name);
  for (Record& record : records("row")) there.push_back(record.next());
  std::sort(here.begin(), here.end());
  std::sort(there.begin(), there.end());
  EXPECT_EQ(here, there);
}

}  // namespace
}  // namespace weir::test
