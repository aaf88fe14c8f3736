// The roots of unity that a transform multiplies by, and the order in which it leaves its results.
#pragma once

#include <cstdint>
#include <vector>

namespace weir::cpu_backend {

template <class T>
struct Root {
  T re, im;
};

/// exp(-2 pi i k / n), rounded from the exact angle. Roots that are symmetric come out so.
Root<double> root_of_unity(std::int64_t k, std::int64_t n);

/// All n roots as products of two, from tables of about sqrt(n) entries.
class Roots {
 public:
  explicit Roots(std::int64_t n);

  /// For k from 0 to n - 1.
  Root<double> operator[](std::int64_t k) const {
    const Root<double> a = coarse_[k >> shift_], b = fine_[k & ((std::int64_t{1} << shift_) - 1)];
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }

 private:
  int shift_;
  std::vector<Root<double>> coarse_, fine_;
};

/// A transform in place, by decimation in frequency. Each stage splits blocks of `length` elements
/// into `radix` shorter ones.
template <class T>
struct Stages {
  struct Stage {
    int radix;
    std::int64_t length;
    std::vector<Root<T>>
        twiddles;  ///< For each butterfly, the factors of all its results but the first.
    std::vector<Root<T>> roots;  ///< Those of order `radix`.
  };

  explicit Stages(std::int64_t length);

  std::int64_t n;
  std::vector<Stage> stages;

  /// Where each frequency ends up. A last entry n gives a real transform's last frequency a place.
  std::vector<std::int32_t> places;
};

}  // namespace weir::cpu_backend
