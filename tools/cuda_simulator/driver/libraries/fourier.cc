#include "tools/cuda_simulator/driver/libraries/fourier.h"

#include <cmath>
#include <complex>
#include <cstring>
#include <numbers>
#include <vector>

#include "tools/cuda_simulator/driver/libraries/workspace.h"

namespace simulator {
namespace {

using Line = std::vector<std::complex<double>>;

// Splits the line by its least prime factor. `roots` are those of the whole transform's length.
Line transformed(const Line& line, const Line& roots) {
  const std::size_t n = line.size();
  if (n == 1) return line;
  std::size_t radix = 2;
  while (n % radix != 0) ++radix;
  Line result(n), part(n / radix);
  for (std::size_t first = 0; first < radix; ++first) {
    for (std::size_t k = 0; k < part.size(); ++k) part[k] = line[first + k * radix];
    const Line spectrum = transformed(part, roots);
    for (std::size_t k = 0; k < n; ++k)
      result[k] += spectrum[k % part.size()] * roots[first * k % n * (roots.size() / n)];
  }
  return result;
}

std::int64_t input_reals(const Transform& t) {
  return t.from_real ? t.length : 2 * (t.to_real ? t.length / 2 + 1 : t.length);
}

std::int64_t output_reals(const Transform& t) {
  return t.to_real ? t.length : 2 * (t.from_real ? t.length / 2 + 1 : t.length);
}

template <class T>
Line read_line(const Transform& t, const T* in) {
  const std::int64_t n = t.length;
  Line line(n);
  for (std::int64_t k = 0; k < n; ++k) {
    if (t.from_real) {
      line[k] = in[k];
    } else if (t.to_real && 2 * k > n) {
      line[k] = std::conj(line[n - k]);
    } else {
      line[k] = {in[2 * k], in[2 * k + 1]};
      require(!t.to_real || 2 * k % n != 0 || line[k].imag() == 0, CUDA_ERROR_LAUNCH_FAILED,
              "the spectrum of a real line must be real at its first and last frequency");
    }
  }
  return line;
}

template <class T>
void transform_lines(const Transform& t, std::byte* input, std::byte* output) {
  Line roots(t.length);
  for (std::int64_t k = 0; k < t.length; ++k) {
    roots[k] = std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(t.sign * k) /
                                   static_cast<double>(t.length));
  }
  for (std::int64_t line = 0; line < t.lines; ++line) {
    const Line result =
        transformed(read_line(t, reinterpret_cast<T*>(input) + line * input_reals(t)), roots);
    T* const out = reinterpret_cast<T*>(output) + line * output_reals(t);
    for (std::int64_t k = 0; k < output_reals(t); ++k) {
      out[k] = static_cast<T>(t.to_real    ? result[k].real()
                              : k % 2 == 0 ? result[k / 2].real()
                                           : result[k / 2].imag());
    }
  }
}

}  // namespace

Work transform_work(const Transform& t, const void* input, const void* output) {
  // cuFFT wants even a real array to be aligned as a complex number is.
  const std::uint64_t complex = t.complex_bytes();
  const Range in =
      checked_array("the input", input, t.lines * input_reals(t) * complex / 2, complex);
  const Range out =
      checked_array("the output", output, t.lines * output_reals(t) * complex / 2, complex);
  require_valid(
      intersection(in, out).empty() || (in == out && !t.from_real && !t.to_real),
      "the output overlaps the input, which is simulated only for a complex transform in place");
  Work work;
  work.name = "cuFFT transform";
  work.named.add(in);
  work.named.add(out);
  work.run = [t, in, out](const Execution& execution) {
    (t.is_double ? transform_lines<double> : transform_lines<float>)(t, execution.reach(in),
                                                                     execution.reach(out));
    execution.accesses.read.add(in);
    execution.accesses.written.add(out);
    if (!t.to_real) return;
    // A transform to real numbers overwrites its input.
    std::memset(execution.reach(in), kPoison, in.size());
    execution.accesses.written.add(in);
  };
  return work;
}

}  // namespace simulator
