#include "tools/cuda_simulator/driver/libraries/blas.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace simulator {
namespace {

std::uint64_t element_bytes(Precision precision) {
  return precision == Precision::f64 ? 8 : precision == Precision::f32 ? 4 : 2;
}

struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31  ? (fraction == 0 ? HUGE_VAL : std::nan(""))
                        : exponent == 0 ? std::ldexp(fraction, -24)
                                        : std::ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 != 0 ? -size : size;
  }
};

struct Bfloat {
  std::uint16_t bits;

  explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

std::int64_t stored_rows(const Matrices& m) { return m.transposed ? m.columns : m.rows; }
std::int64_t stored_columns(const Matrices& m) { return m.transposed ? m.rows : m.columns; }
bool is_empty(const Matrices& m) { return m.rows == 0 || m.columns == 0 || m.count == 0; }

// From the first element to the last.
Range span_of(const Matrices& m, std::uint64_t element) {
  const std::int64_t last_column = (m.count - 1) * m.stride + (stored_columns(m) - 1) * m.leading;
  return Range::at(m.address, (last_column + stored_rows(m)) * element);
}

void check_shape(const Matrices& m) {
  require_valid(m.rows >= 0 && m.columns >= 0 && m.count >= 0 && m.stride >= 0, m.name,
                " has a negative extent or stride");
  require_valid(m.leading >= std::max<std::int64_t>(1, stored_rows(m)), m.name, " has ",
                stored_rows(m), " rows and a leading dimension of ", m.leading);
}

// The bytes of the elements, without the padding between columns.
RangeSet checked_footprint(const Matrices& m, Precision precision, const Context& context) {
  RangeSet result;
  if (is_empty(m)) return result;
  const std::uint64_t element = element_bytes(precision);
  require_valid(m.address % element == 0, m.name, " is not aligned to an element");
  memory().reach(span_of(m, element), context, CUDA_ERROR_INVALID_VALUE);
  for (std::int64_t batch = 0; batch < m.count; ++batch) {
    for (std::int64_t column = 0; column < stored_columns(m); ++column) {
      const std::uint64_t first = batch * m.stride + column * m.leading;
      result.add(Range::at(m.address + first * element, stored_rows(m) * element));
    }
  }
  return result;
}

void add_scalar(RangeSet& read, const Scalar& scalar, Precision precision, const Context& context) {
  if (!scalar.address) return;
  const Range range = Range::at(*scalar.address, element_bytes(precision));
  memory().reach(range, context, CUDA_ERROR_INVALID_VALUE);
  read.add(range);
}

Accesses checked_accesses(RangeSet read, const Matrices& output, Precision precision,
                          const Context& context) {
  Accesses result{std::move(read), checked_footprint(output, precision, context)};
  require_valid(!result.written.overlap(result.read), output.name, " overlaps an input");
  std::uint64_t bytes = 0;
  result.written.for_each([&](Range range) { bytes += range.size(); });
  require_valid(bytes == output.count * output.rows * output.columns * element_bytes(precision),
                "the matrices of ", output.name, " overlap each other");
  return result;
}

template <class T>
T value_of(const Scalar& scalar, const Execution& execution) {
  auto value = static_cast<T>(scalar.value);
  if (scalar.address) {
    std::memcpy(&value, execution.reach(Range::at(*scalar.address, sizeof(T))), sizeof(T));
  }
  return value;
}

template <class T>
struct View {
  T* data = nullptr;
  std::int64_t row_step = 0, column_step = 0;

  T& operator()(std::int64_t row, std::int64_t column) const {
    return data[row * row_step + column * column_step];
  }
  View transposed() const { return {data, column_step, row_step}; }
};

template <class T>
View<T> view_of(const Matrices& m, std::int64_t batch, const Execution& execution) {
  if (is_empty(m)) return {};
  T* first = reinterpret_cast<T*>(execution.reach(span_of(m, sizeof(T))));
  const View<T> stored{first + batch * m.stride, 1, m.leading};
  return m.transposed ? stored.transposed() : stored;
}

template <class T, class Factor = T>
void multiply(const Product& product, const Execution& execution) {
  const T alpha = value_of<T>(product.alpha, execution),
          beta = value_of<T>(product.beta, execution);
  for (std::int64_t batch = 0; batch < product.c.count; ++batch) {
    const View<Factor> a = view_of<Factor>(product.a, batch, execution);
    const View<Factor> b = view_of<Factor>(product.b, batch, execution);
    const View<T> c = view_of<T>(product.c, batch, execution);
    for (std::int64_t j = 0; j < product.c.columns; ++j) {
      for (std::int64_t i = 0; i < product.c.rows; ++i) {
        // Summed in f64, because a real product sums in blocks and beats one long sum in f32.
        double sum = 0;
        for (std::int64_t k = 0; k < product.a.columns; ++k)
          sum += static_cast<double>(a(i, k)) * static_cast<double>(b(k, j));
        const T scaled = alpha == 0 ? 0 : alpha * static_cast<T>(sum);
        c(i, j) = beta == 0 ? scaled : scaled + beta * c(i, j);
      }
    }
  }
}

// X A = B is solved as A' X' = B'.
template <class T>
void substitute(const Solve& solve, const Execution& execution) {
  const T alpha = value_of<T>(solve.alpha, execution);
  View<T> a = view_of<T>(solve.a, 0, execution), b = view_of<T>(solve.b, 0, execution);
  if (!solve.left) {
    a = a.transposed();
    b = b.transposed();
  }
  const bool forward = (solve.lower != solve.a.transposed) == solve.left;
  const std::int64_t size = solve.a.rows, systems = solve.left ? solve.b.columns : solve.b.rows;
  const auto row = [&](std::int64_t step) { return forward ? step : size - 1 - step; };
  for (std::int64_t j = 0; j < systems; ++j) {
    for (std::int64_t step = 0; step < size; ++step) {
      const std::int64_t i = row(step);
      T rest = alpha * b(i, j);
      for (std::int64_t k = 0; k < step; ++k) rest -= a(i, row(k)) * b(row(k), j);
      b(i, j) = solve.unit_diagonal ? rest : rest / a(i, i);
    }
  }
}

template <class Problem>
Work make_work(const char* name, const Problem& problem, Accesses accesses,
               void (*compute)(const Problem&, const Execution&)) {
  Work work;
  work.name = name;
  work.named = accesses.read;
  work.named.add(accesses.written);
  work.run = [problem, compute, accesses = std::move(accesses)](const Execution& execution) {
    compute(problem, execution);
    execution.accesses.add(accesses);
  };
  return work;
}

}  // namespace

std::optional<Work> product_work(const Product& product, const Context& context) {
  for (const Matrices& operand : {product.a, product.b, product.c}) check_shape(operand);
  if (is_empty(product.c)) return std::nullopt;
  const Precision precision = product.precision;
  RangeSet read = checked_footprint(product.a, product.factors, context);
  read.add(checked_footprint(product.b, product.factors, context));
  add_scalar(read, product.alpha, precision, context);
  add_scalar(read, product.beta, precision, context);
  return make_work("cuBLAS product", product,
                   checked_accesses(std::move(read), product.c, precision, context),
                   product.factors == Precision::f16    ? multiply<float, Half>
                   : product.factors == Precision::bf16 ? multiply<float, Bfloat>
                   : precision == Precision::f32        ? multiply<float>
                                                        : multiply<double>);
}

std::optional<Work> solve_work(const Solve& solve, const Context& context) {
  for (const Matrices& operand : {solve.a, solve.b}) check_shape(operand);
  if (is_empty(solve.b)) return std::nullopt;
  const Precision precision = solve.precision;
  RangeSet read = checked_footprint(solve.a, precision, context);
  add_scalar(read, solve.alpha, precision, context);
  return make_work("cuBLAS solve", solve,
                   checked_accesses(std::move(read), solve.b, precision, context),
                   precision == Precision::f32 ? substitute<float> : substitute<double>);
}

std::optional<Work> batched_work(const std::vector<std::uint64_t>& arrays, std::int64_t count,
                                 ItemWork each) {
  require_valid(count >= 0, "the batch has a negative size");
  if (count == 0) return std::nullopt;
  Work work;
  work.name = "cuBLAS batch";
  for (const std::uint64_t array : arrays) {
    require_valid(array % 8 == 0, "an array of addresses is not aligned");
    memory().reach(Range::at(array, 8 * count), current_context(), CUDA_ERROR_INVALID_VALUE);
    work.named.add(Range::at(array, 8 * count));
  }
  work.run = [arrays, count, each = std::move(each),
              lists = work.named](const Execution& execution) {
    Accesses all{lists, {}};
    for (std::int64_t item = 0; item < count; ++item) {
      std::vector<std::uint64_t> addresses(arrays.size());
      for (std::size_t k = 0; k < arrays.size(); ++k) {
        std::memcpy(&addresses[k], execution.reach(Range::at(arrays[k] + 8 * item, 8)), 8);
      }
      Accesses own;
      if (const auto one = each(addresses, execution.context))
        one->run({execution.context, own, execution.conditions});
      require_valid(!own.written.overlap(all.written) && !own.written.overlap(all.read) &&
                        !own.read.overlap(all.written),
                    "the items of a batch overlap each other");
      all.add(own);
    }
    execution.accesses.add(all);
  };
  return work;
}

}  // namespace simulator
