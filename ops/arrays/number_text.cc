#include "ops/arrays/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "weir/type_info.h"

namespace weir::ops {
namespace {

using core::Scalar;
using std::chars_format;

template <class... Args>
std::string written(Args... args) {
  std::array<char, 512> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), args...).ptr};
}

double parsed(const std::string& text) {
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

double rounded(double value, DType dtype) { return Scalar::of(value).as(dtype).get<double>(); }

/// The decimal of fewest digits that rounds to x in x's type.
double shortest(Scalar x) {
  const auto value = x.get<double>();
  if (x.dtype == f64) return value;
  if (x.dtype == f32) return parsed(written(x.get<float>(), chars_format::scientific));
  // At a power of two, the interval that rounds to x reaches further above x than below it. The
  // shortest decimal may then not be the nearest one, so try the top of that interval too.
  const double above = value * (1 + finfo(x.dtype).eps / 2);
  for (int digits = 0;; ++digits) {
    for (const double near : {value, above}) {
      const double decimal = parsed(written(near, chars_format::scientific, digits));
      if (rounded(decimal, x.dtype) == value) return decimal;
    }
  }
}

/// The magnitude from which a type is printed with an exponent, because its significant digits no
/// longer reach the decimal point. For f64 the limit is `most`.
double exponent_from(DType dtype, double most) {
  return dtype == f64 ? most : dtype == f32 ? 1e6 : 1e3;
}

/// "-12.5e+03" in three parts: "-12", "5" and "+03".
struct Decimal {
  std::string whole;
  std::string fraction;
  std::string exponent;

  explicit Decimal(std::string text) : whole(std::move(text)) {
    const auto cut = [&](char mark) {
      const std::size_t place = whole.find(mark);
      if (place == std::string::npos) return std::string();
      std::string tail = whole.substr(place + 1);
      whole.resize(place);
      return tail;
    };
    exponent = cut('e');
    fraction = cut('.');
  }
};

/// x in its fewest digits, or rounded to `precision` after the point if it needs more.
Decimal decimal_of(Scalar x, chars_format format, int precision) {
  Decimal decimal(written(shortest(x), format));
  if (std::ssize(decimal.fraction) <= precision) return decimal;
  decimal = Decimal(written(x.get<double>(), format, precision));
  decimal.fraction.resize(decimal.fraction.find_last_not_of('0') + 1);
  return decimal;
}

bool needs_exponents(const std::vector<Scalar>& finite, bool suppress_small) {
  double least = HUGE_VAL;
  double greatest = 0;
  for (const Scalar& x : finite) {
    const double magnitude = std::fabs(x.get<double>());
    if (magnitude > 0) least = std::min(least, magnitude);
    greatest = std::max(greatest, magnitude);
  }
  if (greatest == 0) return false;
  const DType dtype = finite[0].dtype;
  if (greatest >= exponent_from(dtype, 1e8)) return true;
  return !suppress_small &&
         (least < rounded(1e-4, dtype) || rounded(greatest / least, dtype) > 1e3);
}

/// The texts of finite floats, with equally many characters after the point.
std::vector<std::string> finite_texts(const std::vector<Scalar>& finite,
                                      const PrintOptions& options) {
  const bool exponents = needs_exponents(finite, options.suppress_small);
  const chars_format format = exponents ? chars_format::scientific : chars_format::fixed;
  std::vector<Decimal> decimals;
  std::size_t fraction = 0;
  std::size_t exponent = 0;
  for (const Scalar& x : finite) {
    decimals.push_back(decimal_of(x, format, options.precision));
    fraction = std::max(fraction, decimals.back().fraction.size());
    exponent = std::max(exponent, decimals.back().exponent.size());
  }
  std::vector<std::string> texts;
  for (Decimal& decimal : decimals) {
    if (exponents && decimal.fraction.size() < fraction) {
      decimal =
          Decimal(written(finite[texts.size()].get<double>(), format, static_cast<int>(fraction)));
    }
    decimal.fraction.resize(fraction, ' ');
    texts.push_back(decimal.whole + '.' + decimal.fraction);
    if (exponents)
      texts.back() += 'e' + decimal.exponent.insert(1, exponent - decimal.exponent.size(), '0');
  }
  return texts;
}

bool is_finite_float(Scalar x) { return is_floating(x.dtype) && std::isfinite(x.get<double>()); }

/// Puts a plus sign before a number that has no sign.
std::string with_sign(const std::string& text) { return text.starts_with('-') ? text : '+' + text; }

/// As Python writes it, such as "(1.5-2j)" or "3j".
std::string complex_text(Scalar z) {
  const auto part_text = [&](int which) {
    const std::string text = scalar_text(z.part(which));
    return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
  };
  const std::string real = part_text(0);
  return real == "0" ? part_text(1) + 'j' : '(' + real + with_sign(part_text(1)) + "j)";
}

/// The real parts are aligned with each other, and so are the imaginary ones.
std::vector<std::string> aligned_complex_texts(const std::vector<Scalar>& numbers,
                                               const PrintOptions& options) {
  std::array<std::vector<Scalar>, 2> parts;
  for (const Scalar& z : numbers) {
    for (const int which : {0, 1}) parts[which].push_back(z.part(which));
  }
  std::vector<std::string> imag = aligned_texts(parts[1], options);
  std::size_t width = 0;
  for (std::string& text : imag) {
    text = with_sign(text.substr(text.find_first_not_of(' ')));
    text.insert(text.find_last_not_of(' ') + 1, 1, 'j');
    width = std::max(width, text.size());
  }
  std::vector<std::string> texts = aligned_texts(parts[0], options);
  for (std::size_t i = 0; i < texts.size(); ++i)
    texts[i] += std::string(width - imag[i].size(), ' ') + imag[i];
  return texts;
}

}  // namespace

std::string scalar_text(Scalar x) {
  if (is_complex(x.dtype)) return complex_text(x);
  if (x.dtype == boolean) return x.get<bool>() ? "True" : "False";
  if (x.dtype == u64) return written(x.get<std::uint64_t>());
  if (is_integer(x.dtype)) return written(x.get<std::int64_t>());
  const auto value = x.get<double>();
  if (!std::isfinite(value)) return std::isnan(value) ? "nan" : value < 0 ? "-inf" : "inf";
  const double magnitude = std::fabs(value);
  if (magnitude > 0 && (magnitude < 1e-4 || magnitude >= exponent_from(x.dtype, 1e16))) {
    return written(shortest(x), chars_format::scientific);
  }
  const std::string text = written(shortest(x), chars_format::fixed);
  return text.find('.') == std::string::npos ? text + ".0" : text;
}

std::vector<std::string> aligned_texts(const std::vector<Scalar>& numbers,
                                       const PrintOptions& options) {
  if (is_complex(numbers.front().dtype)) return aligned_complex_texts(numbers, options);
  std::vector<Scalar> finite;
  std::copy_if(numbers.begin(), numbers.end(), std::back_inserter(finite), is_finite_float);
  const std::vector<std::string> floats = finite_texts(finite, options);
  auto next_float = floats.begin();
  std::vector<std::string> texts;
  std::size_t width = 0;
  for (const Scalar& x : numbers) {
    texts.push_back(is_finite_float(x) ? *next_float++ : scalar_text(x));
    width = std::max(width, x.dtype == boolean ? std::size_t{5} : texts.back().size());
  }
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

}  // namespace weir::ops
