// What the builder makes of a function, as the printer shows it, and what the verifier refuses.
#include "backends/codegen/ir/builder.h"

#include "tests/support/helpers.h"

namespace weir::codegen {
namespace {

using testing::HasSubstr;

class Builders : public testing::Test {
 protected:
  Address element(std::int64_t index, DType type = i64) {
    return {memory, 0, b.integer(index), type};
  }
  std::string text() { return to_text(std::move(b).finish()); }

  Builder b;
  const Value memory = b.add_argument();
};

TEST_F(Builders, FoldConstantsShareSubexpressionsAndDropDeadCode) {
  const Value x = b.load(element(0));
  const Value six = b.apply(Op::multiply, b.integer(2), b.integer(3));
  (void)b.apply(Op::subtract, b.load(element(5)), x);
  b.store(element(1),
          b.apply(Op::add, b.apply(Op::multiply, x, six), b.apply(Op::multiply, six, x)));
  EXPECT_EQ(text(), R"(%0: i64 = argument 0
%1: i64 = load (%0 + 0)[0] as i64
%2: i64 = multiply %1, 6
%3: i64 = add %2, %2
store (%0 + 8)[0] as i64, %3
)");
}

TEST_F(Builders, HoistOutOfALoopButNotOutOfABranch) {
  const Value x = b.load(element(0, f64));
  b.open_loop();
  const Value total = b.carry(x);
  const Value next = b.apply(Op::add, total, b.apply(Op::multiply, x, x));
  b.rarely(b.apply(Op::less, next, x), [&] { b.store(element(1, f64), b.apply(Op::sqrt, x)); });
  (void)b.carry(x);
  b.update(total, next);
  b.close_loop(b.apply(Op::less, total, next));
  b.store(element(0, f64), total);
  EXPECT_EQ(text(), R"(%0: i64 = argument 0
%1: f64 = load (%0 + 0)[0] as f64
%2: f64 = multiply %1, %1
loop
  %3: f64 = carry %1
  %4: f64 = add %3, %2
  %5: boolean = less %4, %1
  branch %5 rarely
    %6: f64 = sqrt %1
    store (%0 + 8)[0] as f64, %6
  end
  %7: boolean = less %3, %4
  update %3, %4
repeat %7
store (%0 + 0)[0] as f64, %3
)");
}

TEST_F(Builders, DoNotReuseAValueFromABranchThatHasEnded) {
  const Value x = b.load(element(0));
  b.rarely(b.load(element(8, boolean)), [&] { b.store(element(2), b.apply(Op::add, x, x)); });
  b.store(element(3), b.apply(Op::add, x, x));
  const Function function = std::move(b).finish();
  EXPECT_EQ(std::ranges::count(function.instructions, Op::add, &Instruction::op), 2);
}

TEST_F(Builders, UseAValueAsSoonAsItsOnlyUserCan) {
  const Value x = b.load(element(0, f64));
  const Value first = b.apply(Op::sqrt, x);
  const Value second = b.apply(Op::floor, x);
  const Value sum = b.apply(Op::add, first, x);
  b.store(element(0, f64), b.apply(Op::multiply, sum, second));
  EXPECT_THAT(text(), HasSubstr("%2: f64 = sqrt %1\n%3: f64 = add %2, %1\n%4: f64 = floor %1\n"));
}

TEST(Verifier, RefusesWhatBreaksARule) {
  const auto fault = [](std::vector<Instruction> instructions) {
    instructions.insert(instructions.begin(), {{Op::constant, boolean}, {Op::constant, f64}});
    return test::message_of<std::exception>([&] {
      verify({instructions});
      return 0;
    });
  };
  const Instruction branch{Op::branch, i64, {0}};
  const Instruction root{Op::sqrt, f64, {1}};
  EXPECT_THAT(fault({{Op::add, f64, {0, 1}}}), HasSubstr("well typed"));
  EXPECT_THAT(fault({branch}), HasSubstr("each region is closed"));
  EXPECT_THAT(fault({branch, {Op::repeat, i64, {0}}}), HasSubstr("closed as what it was opened"));
  EXPECT_THAT(fault({branch, root, {Op::end}, {Op::sqrt, f64, {3}}}), HasSubstr("in scope"));
  EXPECT_THAT(fault({branch, root, {Op::carry, f64, {1}}, {Op::end}}), HasSubstr("carries start"));
  EXPECT_THAT(fault({branch, root, {Op::update, i64, {1, 3}}, {Op::end}}),
              HasSubstr("only its own carries"));
}

}  // namespace
}  // namespace weir::codegen
