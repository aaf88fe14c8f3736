// Cosine and sine transforms, each through one Fourier transform. Before scaling, the sums are
// SciPy's, such as y[k] = 2 sum over j of x[j] cos(pi k (2 j + 1) / 2 n) for the cosine of type 2.
#include <numbers>

#include "ops/complex/parts.h"
#include "ops/fourier/lines.h"
#include "ops/trace/compose.h"
#include "weir/creation.h"
#include "weir/elementwise.h"
#include "weir/manipulation.h"

namespace weir {
namespace ops {
namespace {

/// One transform along one axis of real arrays.
struct Trigonometric {
  int axis;
  std::int64_t n;
  double scale;
  bool is_orthogonal;

  Array part(const Array& x, Slice slice) const { return along(x, axis, slice); }
  Array phases(const Array& like, const Array& numerators, std::int64_t denominator) const {
    return unit_phases(numerators, denominator, like.dtype(), axis, like.ndim());
  }

  /// An orthogonal transform weights the first element, and that of type 1 the last too.
  Array with_ends(const Array& x, double factor, bool both = false) const {
    const Array j = positions_along(x.shape(), axis);
    return is_orthogonal ? where(both ? (j == 0) | (j == n - 1) : j == 0, x * factor, x) : x;
  }

  Array alternating(const Array& x) const {
    return where((positions_along(x.shape(), axis) & 1) == 0, x, -x);
  }

  /// The signal and its mirror image have a real spectrum.
  Array cosine_1(const Array& given) const {
    const Array x = with_ends(given, std::numbers::sqrt2, true);
    const Array y =
        real_part(half_spectrum(concatenate({x, part(x, {-2, 0, -1})}, axis), axis, scale));
    return with_ends(y, 1 / std::numbers::sqrt2, true);
  }

  /// Makhoul's method (1980) transforms the even elements followed by the odd ones in reverse.
  Array cosine_2(const Array& x) const {
    const Array shuffled =
        concatenate({part(x, {0, none, 2}), flip(part(x, {1, none, 2}), axis)}, axis);
    const Array z = half_spectrum(shuffled, axis, 2 * scale) * phases(x, -arange(n / 2 + 1), 2 * n);
    const Array y = concatenate({real_part(z), -part(imag_part(z), {(n - 1) / 2, 0, -1})}, axis);
    return with_ends(y, 1 / std::numbers::sqrt2);
  }

  /// The steps of type 2 in reverse.
  Array cosine_3(const Array& given) const {
    const Array x = with_ends(given, std::numbers::sqrt2);
    const Array mirrored = part(with_length(x, axis, n + 1), {n, n - n / 2 - 1, -1});
    const Array z =
        from_parts(part(x, {0, n / 2 + 1}), -mirrored) * phases(x, arange(n / 2 + 1), 2 * n);
    const Array shuffled = signal_of(z, axis, n, scale);
    Shape pairs = x.shape();
    const std::int64_t half = (n + 1) / 2;
    pairs[axis] = 2 * half;
    const Array both =
        stack({part(shuffled, {0, half}), part(flip(shuffled, axis), {0, half})}, axis + 1);
    return part(reshaped(both, pairs), {0, n});
  }

  Array cosine_4(const Array& x) const {
    const Array padded = with_length(x * phases(x, -arange(n), 2 * n), axis, 2 * n);
    const Array z = part(complex_transform(padded, axis, true, 2 * scale), {0, n});
    return real_part(z * phases(x, -(2 * arange(n) + 1), 4 * n));
  }

  Array cosine(const Array& x, int type) const {
    return type == 1   ? cosine_1(x)
           : type == 2 ? cosine_2(x)
           : type == 3 ? cosine_3(x)
                       : cosine_4(x);
  }

  /// The signal and its negated mirror image have an imaginary spectrum. The other types are cosine
  /// transforms with one side reversed and the other's signs alternating.
  Array sine(const Array& x, int type) const {
    if (type == 2) return flip(cosine_2(alternating(x)), axis);
    if (type > 2) return alternating(cosine(flip(x, axis), type));
    const Array zero = zeros_like(part(x, {0, 1}));
    return part(
        imag_part(half_spectrum(concatenate({zero, -x, zero, flip(x, axis)}, axis), axis, scale)),
        {1, n + 1});
  }
};

struct Family {
  bool is_sine;
  bool is_forward;
};

Array trigonometric_along(const Array& x, Family family, int type, const TransformAxis& along,
                          FftNorm norm) {
  const std::int64_t n = along.length_or(x.shape()[along.axis]);
  const std::int64_t period = 2 * (type > 1 ? n : family.is_sine ? n + 1 : n - 1);
  if (period == 0)
    core::fail<ValueError>("a cosine transform of type 1 needs a length of 2 or more.");
  // Types 2 and 3 are each other's inverses, and the others their own.
  if (!family.is_forward && (type == 2 || type == 3)) type = 5 - type;
  const Trigonometric transform{along.axis, n, scale_for(norm, family.is_forward, period),
                                norm == FftNorm::ortho};
  const auto of_real = [&](const Array& part) {
    const Array signal = with_length(part, along.axis, n);
    return family.is_sine ? transform.sine(signal, type) : transform.cosine(signal, type);
  };
  return is_complex(x.dtype()) ? on_each_part(x, of_real) : of_real(x);
}

Array trigonometric(const char* name, const Operand& x, Family family, const DctnOptions& options) {
  return call(name, x, [&] {
    if (options.type < 1 || options.type > 4)
      core::fail<ValueError>("the type is from 1 to 4, not ", options.type, ".");
    Array result = strong(*x, core::compute_type(floating(x->dtype())));
    for (const TransformAxis& along : transform_axes(*x, options.s, options.axes, x->ndim()))
      result = trigonometric_along(result, family, options.type, along, options.norm);
    return result;
  });
}

Array trigonometric(const char* name, const Operand& x, Family family, const DctOptions& options) {
  return trigonometric(name, x, family,
                       DctnOptions{options.type, options.n ? Shape{*options.n} : Shape(),
                                   int{options.axis}, options.norm});
}

}  // namespace
}  // namespace ops

Array dct(const Operand& x, const DctOptions& options) {
  return ops::trigonometric("dct", x, {.is_sine = false, .is_forward = true}, options);
}
Array idct(const Operand& x, const DctOptions& options) {
  return ops::trigonometric("idct", x, {.is_sine = false, .is_forward = false}, options);
}
Array dst(const Operand& x, const DctOptions& options) {
  return ops::trigonometric("dst", x, {.is_sine = true, .is_forward = true}, options);
}
Array idst(const Operand& x, const DctOptions& options) {
  return ops::trigonometric("idst", x, {.is_sine = true, .is_forward = false}, options);
}
Array dctn(const Operand& x, const DctnOptions& options) {
  return ops::trigonometric("dctn", x, {.is_sine = false, .is_forward = true}, options);
}
Array idctn(const Operand& x, const DctnOptions& options) {
  return ops::trigonometric("idctn", x, {.is_sine = false, .is_forward = false}, options);
}
Array dstn(const Operand& x, const DctnOptions& options) {
  return ops::trigonometric("dstn", x, {.is_sine = true, .is_forward = true}, options);
}
Array idstn(const Operand& x, const DctnOptions& options) {
  return ops::trigonometric("idstn", x, {.is_sine = true, .is_forward = false}, options);
}

}  // namespace weir
