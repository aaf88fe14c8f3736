#include "weir/c_api.h"

#include <stdexcept>
#include <thread>

#include "tests/support/helpers.h"
#include "weir/export.h"

namespace weir::test {
namespace {

struct Handle {
  weir_array* array = nullptr;

  Handle() = default;
  explicit Handle(double number) { EXPECT_EQ(weir_real(number, &array), WEIR_OK); }
  explicit Handle(int number) { EXPECT_EQ(weir_integer(number, &array), WEIR_OK); }
  explicit Handle(std::vector<double>& host) {
    const std::int64_t size = std::ssize(host);
    EXPECT_EQ(weir_borrow(host.data(), WEIR_F64, 1, &size, nullptr, nullptr, &array), WEIR_OK);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { weir_release(array); }

  std::vector<double> read() const {
    int rank = 0;
    const std::int64_t* shape = nullptr;
    EXPECT_EQ(weir_describe(array, nullptr, &rank, &shape), WEIR_OK);
    std::vector<double> out(Shape(std::span(shape, rank)).elements());
    EXPECT_EQ(weir_copy_out(array, out.data(), WEIR_F64, rank, shape, nullptr), WEIR_OK);
    return out;
  }
};

weir_status call(const char* name, const std::vector<weir_array*>& arguments, Handle& result) {
  return weir_call(name, arguments.data(), static_cast<int>(arguments.size()), &result.array, 1);
}

void expect_failure(weir_status status, weir_status expected, const char* words) {
  EXPECT_EQ(status, expected) << words;
  EXPECT_THAT(weir_last_error(), HasSubstr(words));
}

Array scale(const Array& x, const Array& by) { return x * by; }

TEST(CApi, CopiesWithStridesAndConverts) {
  const float columns[] = {1, 4, 2, 5, 3, 6};
  const std::int64_t shape[] = {2, 3}, strides[] = {1, 2}, spaced[] = {4, 1};
  Handle x;
  ASSERT_EQ(weir_copy_in(columns, WEIR_F32, 2, shape, strides, nullptr, &x.array), WEIR_OK);
  weir_dtype dtype = 0;
  EXPECT_EQ(weir_describe(x.array, &dtype, nullptr, nullptr), WEIR_OK);
  EXPECT_EQ(dtype, WEIR_F32);
  EXPECT_THAT(x.read(), ElementsAre(1, 2, 3, 4, 5, 6));
  std::int32_t out[8] = {};
  EXPECT_EQ(weir_copy_out(x.array, out, WEIR_I32, 2, shape, spaced), WEIR_OK);
  EXPECT_THAT(out, ElementsAre(1, 2, 3, 0, 4, 5, 6, 0));
  expect_failure(weir_copy_out(x.array, out, WEIR_I32, 1, shape, nullptr), WEIR_SHAPE_ERROR,
                 "[2,3]");
}

TEST(CApi, CallsWithArraysAndNumbers) {
  export_function("affine", jit([](const Array& x, const Array& a, double b, std::uint8_t n) {
                    return pow(a * x + b, int{n});
                  }));
  std::vector<double> host{1, 2};
  const Handle x(host), half(0.5), two(2), large(256), negative(-1);
  Handle y, none;
  ASSERT_EQ(call("affine", {x.array, half.array, two.array, two.array}, y), WEIR_OK);
  EXPECT_THAT(y.read(), near({6.25, 9}));
  const auto with = [&](const Handle& n) {
    return call("affine", {x.array, half.array, two.array, n.array}, none);
  };
  expect_failure(with(half), WEIR_TYPE_ERROR, "argument 4 is f64");
  expect_failure(with(x), WEIR_SHAPE_ERROR, "takes a number");
  expect_failure(with(large), WEIR_VALUE_ERROR, "0 to 255");
  expect_failure(with(negative), WEIR_VALUE_ERROR, "0 to 255");
}

TEST(CApi, WritesIntoBorrowedMemory) {
  export_function<Array>("slope", jit(value_and_grad([](const Array& x) { return sum(x * x); })));
  std::vector<double> host{1, 2};
  double value = 0;
  const Handle x(host), number(1.0);
  Handle total, fixed;
  ASSERT_EQ(weir_borrow(&value, WEIR_F64, 0, nullptr, nullptr, nullptr, &total.array), WEIR_OK);
  ASSERT_EQ(weir_borrow_const(&value, WEIR_F64, 0, nullptr, nullptr, nullptr, &fixed.array),
            WEIR_OK);
  const auto into = [&](const std::vector<weir_array*>& targets) {
    return weir_call_into("slope", &x.array, 1, targets.data(), static_cast<int>(targets.size()));
  };
  EXPECT_EQ(into({total.array, x.array}), WEIR_OK);
  expect_failure(into({fixed.array, x.array}), WEIR_VALUE_ERROR, "read-only");
  expect_failure(into({number.array, x.array}), WEIR_VALUE_ERROR, "not borrowed");
  expect_failure(into({x.array}), WEIR_SHAPE_ERROR, "2 results");
  EXPECT_EQ(value, 5);
  EXPECT_THAT(host, ElementsAre(2, 4));
}

TEST(CApi, RefusesBadArguments) {
  export_function("scale", jit(scale));
  const Handle x(1.0);
  const double data = 0;
  Handle y;
  const auto copy_in = [&](weir_dtype dtype, int rank, const char* device) {
    return weir_copy_in(&data, dtype, rank, nullptr, nullptr, device, &y.array);
  };
  expect_failure(copy_in(WEIR_C128 + 1, 0, nullptr), WEIR_TYPE_ERROR,
                 "weir_copy_in: there is no weir_dtype");
  expect_failure(copy_in(WEIR_F64, -1, nullptr), WEIR_SHAPE_ERROR, "not -1");
  expect_failure(copy_in(WEIR_F64, 1, nullptr), WEIR_VALUE_ERROR, "shape is null");
  expect_failure(copy_in(WEIR_F64, 0, "tpu"), WEIR_DEVICE_ERROR, "tpu");
  expect_failure(copy_in(WEIR_F64, 0, "cpu:16"), WEIR_DEVICE_ERROR, "cpu(16)");
  expect_failure(weir_real(1, nullptr), WEIR_VALUE_ERROR, "null");
  expect_failure(weir_describe(nullptr, nullptr, nullptr, nullptr), WEIR_VALUE_ERROR, "null");
  expect_failure(call(nullptr, {}, y), WEIR_VALUE_ERROR, "name is null");
  expect_failure(call("absent", {}, y), WEIR_VALUE_ERROR, "\"scale\"");
  expect_failure(call("scale", {x.array}, y), WEIR_VALUE_ERROR, "takes 2 arguments");
  expect_failure(call("scale", {x.array, nullptr}, y), WEIR_VALUE_ERROR, "argument 2 is null");
  weir_array* const both[] = {x.array, x.array};
  expect_failure(weir_call("scale", both, 2, nullptr, 0), WEIR_SHAPE_ERROR, "has 1 results");
  expect_failure(weir_call("scale", both, -1, &y.array, 1), WEIR_VALUE_ERROR, "count is -1");
  EXPECT_EQ(y.array, nullptr);
}

TEST(CApi, LetsNoExceptionThrough) {
  export_function("fail", jit([](const Array& x, int how) {
                    if (how == 0) throw std::logic_error("the model's own");
                    if (how == 1) throw 1;
                    check(x < 0, "must be negative");
                    return x;
                  }));
  const Handle x(1.0);
  Handle y;
  expect_failure(call("fail", {x.array, Handle(0).array}, y), WEIR_OTHER_ERROR, "the model's own");
  expect_failure(call("fail", {x.array, Handle(1).array}, y), WEIR_OTHER_ERROR, "std::exception");
  expect_failure(call("fail", {x.array, Handle(2).array}, y), WEIR_CHECK_ERROR, "c_api_test.cc");
}

TEST(CApi, SaysWhatBudgetIsNeeded) {
  const std::vector<double> host(1000);
  const std::int64_t size = std::ssize(host);
  std::size_t in_use = 0, saved = 0;
  Handle x;
  const auto copy_in = [&] {
    return weir_copy_in(host.data(), WEIR_F64, 1, &size, nullptr, "cpu:3", &x.array);
  };
  ASSERT_EQ(weir_memory("cpu:3", nullptr, nullptr, &saved), WEIR_OK);
  EXPECT_EQ(weir_set_memory_budget("cpu:3", 100), WEIR_OK);
  EXPECT_EQ(copy_in(), WEIR_OUT_OF_MEMORY);
  EXPECT_EQ(weir_set_memory_budget("cpu:3", weir_last_needed_bytes()), WEIR_OK);
  EXPECT_EQ(copy_in(), WEIR_OK);
  EXPECT_EQ(weir_memory("cpu:3", &in_use, nullptr, nullptr), WEIR_OK);
  EXPECT_EQ(in_use, 8000);
  EXPECT_EQ(weir_synchronize("cpu:3"), WEIR_OK);
  cpu(3).set_memory_budget(saved);
}

TEST(CApi, SetsThreads) {
  const Threads restore(1);
  int count = 0;
  EXPECT_EQ(weir_set_num_threads(3), WEIR_OK);
  EXPECT_EQ(weir_set_num_threads(-1), WEIR_VALUE_ERROR);
  EXPECT_EQ(weir_num_threads(&count), WEIR_OK);
  EXPECT_EQ(count, 3);
}

TEST(CApi, KeepsAnErrorForEachThreadWhileNamesAreReplaced) {
  std::vector<double> host{1, 2};
  const Handle x(host);
  const auto work = [&](const char* absent) {
    EXPECT_STREQ(weir_last_error(), "");
    for (int i = 0; i < 20; ++i) {
      Handle y, none;
      EXPECT_EQ(call(absent, {}, none), WEIR_VALUE_ERROR);
      export_function("scale", jit(scale));
      EXPECT_EQ(call("scale", {x.array, x.array}, y), WEIR_OK);
      EXPECT_THAT(y.read(), ElementsAre(1, 4));
      EXPECT_THAT(weir_last_error(), HasSubstr(absent));
    }
  };
  const std::jthread first(work, "first"), second(work, "second");
}

}  // namespace
}  // namespace weir::test
