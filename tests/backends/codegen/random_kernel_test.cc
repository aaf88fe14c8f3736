// Random kernels over short and long axes, whose operands are laid out in every way, against the
// reference evaluator. They reach each shape of block, each kind of boundary and each reduction.
#include <random>

#include "backends/cpu/native_code.h"
#include "tests/support/helpers.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/reference.h"
#include "tests/support/seeds.h"

namespace weir::test {
namespace {

/// The same seed draws the same program each time that it is traced.
class KernelDrawer {
 public:
  explicit KernelDrawer(int seed) : random_(seed) {
    const std::array sizes = {1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 31, 33, 64, 70, 130, 300};
    for (int rank = 1 + below(4); shape_.rank() < rank;) {
      const int size = rank == 1 && below(2) == 0 ? 1 + below(12000) : sizes[below(sizes.size())];
      if (shape_.elements() * size <= 12000) shape_.push_back(size);
    }
    const std::array types = {f64, f64, f32, f32, i32, i64, bf16, i8};
    dtype_ = types[below(types.size())];
  }

  /// Whole numbers, so that sums are exact in any order.
  Arrays arguments(int seed) const {
    const auto whole = [&](int k, const Shape& shape) { return floor(noise(seed + k, shape) * 3); };
    return {astype(whole(0, shape_), dtype_), astype(whole(1, {2 * shape_.elements()}), dtype_),
            astype(whole(2, {}) + seed % 7, i64), whole(3, shape_) > 0};
  }

  Arrays results(const Arrays& in) {
    Array x = operand(in);
    for (int count = below(4); count > 0; --count) {
      const Array y = operand(in);
      const int kind = below(5);
      x = kind == 0   ? maximum(x, y)
          : kind == 1 ? where(in[3], x, y)
          : kind == 2 ? where(along(axis()) < in[2], x, y)
                      : x + y;
    }
    Arrays out;
    for (int count = 1 + below(3); count > 0; --count)
      out.push_back(result(broadcast_to(x, shape_), in));
    return out;
  }

 private:
  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  int axis() { return below(shape_.size()); }

  Array along(int which) {
    Shape shape(std::vector(shape_.size(), 1));
    shape[which] = shape_[which];
    return reshape(arange(shape_[which]), shape);
  }

  Array operand(const Arrays& in) {
    const Array& x = in[0];
    const int which = axis();
    const std::int64_t size = shape_[which];
    switch (below(9)) {
      case 0: return flip(x, which);
      case 1: return roll(x, below(2) == 0 ? below(5) - 2 : below(size), which);
      case 2: return roll(roll(x, 1, -1), -2, which);
      case 3: return reshape(in[1][Slice{1, none, 2}], shape_);
      case 4: return in[1][along(which)];
      case 5: return take(x, (in[2] % size) - arange(size), which);
      case 6: return take(x, (arange(size) * 3 + in[2]) % size, which);
      case 7: {
        const std::vector<std::int64_t> sizes(shape_.begin(), shape_.end());
        const Shape reversed(std::vector(sizes.rbegin(), sizes.rend()));
        return transpose(reshape(x, reversed));
      }
      default: return x;
    }
  }

  Array result(const Array& x, const Arrays& in) {
    std::vector<int> axes{axis()};
    for (int other = 0; other < shape_.rank(); ++other) {
      if (other != axes[0] && below(3) == 0) axes.push_back(other);
    }
    const std::int64_t size = shape_[0];
    switch (below(9)) {
      case 0: return max(x, axes);
      case 1: return logsumexp(astype(x, f64), axes);
      case 2:
        return update_add(in[0], (arange(size) * 5 + in[2]) % std::min<std::int64_t>(size, 9), x);
      case 3: return update(in[0], (in[2] % size) - arange(size), x);
      case 4: return concatenate({x > 0, x < 0}, axes[0]);
      case 5: return exp(astype(x, f64) / 8);
      case 6: return x;
      default: return sum(x, axes);
    }
  }

  std::mt19937 random_;
  Shape shape_;
  DType dtype_;
};

class RandomKernels : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    cpu_backend::forbid_native_code(false);
    release_caches();
  }
};

TEST_P(RandomKernels, AgreeWithTheReference) {
  for (const int seed : seeds(300)) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const Arrays arguments = KernelDrawer(seed).arguments(seed);
    const Function f = [=](const Arrays& in) { return KernelDrawer(seed).results(in); };
    const std::vector<Tensor> expected = evaluate(f, arguments);
    for (const bool is_interpreted : {true, false}) {
      if (!is_interpreted && !cpu_backend::has_encoder()) continue;
      cpu_backend::forbid_native_code(is_interpreted);
      release_caches();
      const Arrays results = jit(f)(arguments);
      for (std::size_t r = 0; r < results.size(); ++r)
        ASSERT_TRUE(agrees(results[r], expected[r], 1e-13, 1e-13))
            << "result " << r << (is_interpreted ? ", interpreted" : "");
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, RandomKernels, testing::ValuesIn(instruction_sets()),
                         name_of_instruction_set);

}  // namespace
}  // namespace weir::test
