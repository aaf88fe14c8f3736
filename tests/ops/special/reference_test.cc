// The special functions and their first two derivatives against mpmath, over their whole domains.
// tools/make_special_fixture.py writes the references, and describes their layout.
#include <array>
#include <cmath>
#include <functional>
#include <iostream>
#include <string_view>

#include "tests/support/files.h"
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

using Arguments = std::vector<Array>;
using Special = std::function<Array(const Arguments&)>;

Special partial_of(const Special& f, std::size_t k, bool reverse) {
  return [=](const Arguments& at) {
    const auto curve = [&](const Array& x) {
      Arguments moved = at;
      moved[k] = x;
      return f(moved);
    };
    if (reverse) return grad([&](const Array& x) { return sum(curve(x)); })(at[k]);
    return jvp(curve, at[k], ones_like(at[k])).second;
  };
}

struct Referenced {
  const char* name;
  std::size_t arity;
  Special f;

  friend void PrintTo(const Referenced& function, std::ostream* out) { *out << function.name; }
};

std::vector<Referenced> referenced_functions() {
#define SPECIAL(name, arity, ...)                                \
  Referenced {                                                   \
    #name, arity, [](const Arguments& x) { return __VA_ARGS__; } \
  }
#define ONE(f) SPECIAL(f, 1, f(x[0]))
#define TWO(f) SPECIAL(f, 2, f(x[0], x[1]))
#define THREE(f) SPECIAL(f, 3, f(x[0], x[1], x[2]))
  // clang-format off
  return {ONE(gamma), ONE(rgamma), TWO(beta), ONE(zeta), SPECIAL(hurwitz_zeta, 2, zeta(x[0], x[1])),
          TWO(gammainc), TWO(gammaincc), TWO(gammaincinv), TWO(gammainccinv),
          THREE(betainc), THREE(betaincc), THREE(betaincinv), THREE(betainccinv),
          TWO(jv), TWO(yv), TWO(iv), TWO(kv), TWO(ive), TWO(kve), TWO(spherical_jn), TWO(spherical_yn),
          ONE(j0), ONE(j1), ONE(y0), ONE(y1), ONE(i0), ONE(i1), ONE(k0), ONE(k1),
          ONE(i0e), ONE(i1e), ONE(k0e), ONE(k1e),
          ONE(expi), ONE(exp1), TWO(expn), ONE(erfcx), ONE(sinc),
          ONE(ellipk), ONE(ellipkm1), ONE(ellipe), TWO(ellipkinc), TWO(ellipeinc),
          TWO(elliprc), THREE(elliprd), THREE(elliprf), THREE(elliprg),
          SPECIAL(elliprj, 4, elliprj(x[0], x[1], x[2], x[3]))};
  // clang-format on
}

/// The errors that are allowed in a value and in its first two derivatives, in the units that
/// docs/accuracy.md defines.
double allowed_units(std::string_view name, std::size_t order) {
  // The terms of these functions' mixed derivatives cancel where their arguments are far apart.
  const bool cancels = name == "gammainccinv" || name == "elliprg";
  return std::array{64.0, 256.0, cancels ? 16384.0 : 2048.0}[order];
}

class SpecialReference : public testing::TestWithParam<Referenced> {
 protected:
  SpecialReference() {
    static const Npz references(test_file("numpy/special_functions.npz"));
    const Array table = references.load(GetParam().name);
    for (std::int64_t r = 0; r < table.shape()[0]; ++r) rows_.push_back(values(table[r]));
    for (std::size_t k = 0; k < arity; ++k) arguments_.push_back(copy(table[k]));
  }

  /// The size that each first derivative contributes to the second derivative in i and j.
  double size_of_slopes(std::size_t i, std::size_t j, std::size_t point) const {
    const auto part = [&](std::size_t slope, std::size_t over) {
      return std::fabs(rows_[arity + 2 + 2 * slope][point]) /
             std::max(std::fabs(rows_[over][point]), 1.0);
    };
    return part(i, j) + part(j, i);
  }

  /// Compares f, which is the derivative in these arguments, with a quantity of the references. A
  /// derivative may be NaN where it or the value overflows.
  void compare(const Special& f, const std::vector<std::size_t>& in, std::size_t quantity) {
    const std::vector<double>& exact = rows_[arity + 2 * quantity];
    if (std::isnan(exact[0])) return;
    const FloatInfo limits = finfo(f64);
    // At the order 0, the derivative of I in the order is -K, which may be far smaller than I.
    const bool is_in_order_of_i =
        in == std::vector<std::size_t>{0} && std::string_view(GetParam().name).starts_with("iv");
    const std::vector<double> found = values(jit(f)(arguments_));
    for (std::size_t p = 0; p < found.size(); ++p) {
      const bool overflows = std::isinf(exact[p]) || std::isinf(rows_[arity][p]);
      if (std::isnan(exact[p]) || found[p] == exact[p]) continue;
      if (!in.empty() && overflows && std::isnan(found[p])) continue;
      const double size = std::fabs(exact[p]) + rows_[arity + 2 * quantity + 1][p] +
                          (in.size() == 2 ? size_of_slopes(in[0], in[1], p) : 0) +
                          (is_in_order_of_i ? std::fabs(rows_[arity][p]) : 0);
      const double units = std::fabs(found[p] - exact[p]) /
                           (limits.eps * std::min(size, limits.max) + limits.smallest_normal);
      EXPECT_LE(units, allowed_units(GetParam().name, in.size()))
          << "The derivative in " << testing::PrintToString(in) << " at point " << p << " is "
          << found[p] << ", not " << exact[p];
      largest[in.size()] = std::max(largest[in.size()], units);
    }
  }

  std::size_t arity = GetParam().arity;
  std::array<double, 3> largest{};

 private:
  std::vector<std::vector<double>> rows_;
  Arguments arguments_;
};

TEST_P(SpecialReference, AgreesWithMpmath) {
  const Special& f = GetParam().f;
  compare(f, {}, 0);
  for (const bool reverse : {false, true}) {
    std::size_t second = 1 + arity;
    for (std::size_t i = 0; i < arity; ++i) {
      compare(partial_of(f, i, reverse), {i}, 1 + i);
      // The two modes also take the mixed derivatives in opposite orders.
      for (std::size_t j = i; j < arity; ++j, ++second) {
        const Special inner = partial_of(f, reverse ? j : i, reverse);
        compare(partial_of(inner, reverse ? i : j, reverse), {i, j}, second);
      }
    }
  }
  std::cout << "Largest errors of " << GetParam().name << ": " << largest[0] << ' ' << largest[1]
            << ' ' << largest[2] << '\n';
}

INSTANTIATE_TEST_SUITE_P(All, SpecialReference, testing::ValuesIn(referenced_functions()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace weir::test
