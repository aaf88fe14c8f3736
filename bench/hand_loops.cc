// These are compiled with -ffast-math, which brings in the C library's vectorised exp and log. So
// unlike weir they are right only for ordinary numbers.
#include "hand_loops.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace bench::hand {

float sum(std::span<const float> x) {
  std::array<float, 64> totals{};
  for (std::size_t i = 0; i + totals.size() <= x.size(); i += totals.size()) {
    for (std::size_t k = 0; k < totals.size(); ++k) totals[k] += x[i + k];
  }
  float total = 0;
  for (const float part : totals) total += part;
  return total;
}

void triad(std::span<const float> x, std::span<const float> y, std::span<float> out) {
#pragma omp simd
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = 2 * x[i] + y[i];
}

template <class T>
double multiply_and_add(double operations) {
#ifdef __AVX512F__
  constexpr std::size_t bytes = 64;
#else
  constexpr std::size_t bytes = 32;
#endif
  using Vector [[gnu::vector_size(bytes)]] = T;
  constexpr std::size_t chains = 12, each_round = 2 * chains * bytes / sizeof(T);
  Vector x[chains];
  for (std::size_t k = 0; k < chains; ++k) x[k] = Vector{} + static_cast<T>(k);
  for (auto round = static_cast<long>(operations) / each_round; round > 0; --round) {
#pragma GCC unroll 12
    for (Vector& v : x) v = v * T(0.999) + T(0.5);
  }
  double total = 0;
  for (const Vector& v : x) total += v[0];
  return total;
}
template double multiply_and_add<float>(double);
template double multiply_and_add<double>(double);

void heat_step(const float* x, float* next, std::size_t size, std::size_t first, std::size_t last) {
  for (std::size_t i = first; i < last; ++i) {
    const float* row = x + i * size;
    const float* above = x + (i + size - 1) % size * size;
    const float* below = x + (i + 1) % size * size;
    float* out = next + i * size;
    const auto cell = [&](std::size_t j, std::size_t left, std::size_t right) {
      out[j] = row[j] + 0.2F * (above[j] + row[left] + below[j] + row[right] - 4 * row[j]);
    };
#pragma omp simd
    for (std::size_t j = 1; j < size - 1; ++j) cell(j, j - 1, j + 1);
    cell(0, size - 1, 1);
    cell(size - 1, size - 2, 0);
  }
}

std::array<double, 5> lotka(const std::array<double, 4>& p, std::array<double, 2> z, int steps) {
  using State = std::array<double, 2>;
  constexpr double h = 0.002;
  constexpr std::array reach = {0.0, h / 2, h / 2, h}, weight = {h / 6, h / 3, h / 3, h / 6};
  std::vector<std::array<State, 4>> stages(steps);
  std::array<double, 5> result{};
  for (std::array<State, 4>& at : stages) {
    State rate{}, next = z;
    for (std::size_t s = 0; s < 4; ++s) {
      const State u = at[s] = {z[0] + reach[s] * rate[0], z[1] + reach[s] * rate[1]};
      rate = {(p[0] - p[1] * u[1]) * u[0], (p[3] * u[0] - p[2]) * u[1]};
      next = {next[0] + weight[s] * rate[0], next[1] + weight[s] * rate[1]};
    }
    z = next;
    result[0] += z[0] / steps;
  }
  State adjoint{};
  for (auto at = stages.rbegin(); at != stages.rend(); ++at) {
    adjoint[0] += 1.0 / steps;
    State total = adjoint, later{};
    for (std::size_t s = 4; s-- > 0;) {
      const auto [x, y] = (*at)[s];
      const double a = weight[s] * adjoint[0] + later[0], b = weight[s] * adjoint[1] + later[1];
      result = {result[0], result[1] + a * x, result[2] - a * x * y, result[3] - b * y,
                result[4] + b * x * y};
      const State back = {a * (p[0] - p[1] * y) + b * p[3] * y,
                          b * (p[3] * x - p[2]) - a * p[1] * x};
      total = {total[0] + back[0], total[1] + back[1]};
      later = {reach[s] * back[0], reach[s] * back[1]};
    }
    adjoint = total;
  }
  return result;
}

inline double Population::taper(double m) const {
  const double t = std::min(std::max((m - mmin_) * per_delta_, 1e-6), 1 - 1e-6);
  const double exponent = std::max(std::min((1 - 2 * t) / (t * (1 - t)), 300.0), -300.0);
  return 1 / (1 + std::exp(exponent));
}

inline double Population::primary(double m, double log_m) const {
  const double x = (m - mu_) * per_sigma_;
  const double power = power_scale_ * std::exp(-alpha_ * log_m);
  return ((m <= mmax_ ? power : 0) + peak_scale_ * std::exp(-0.5 * x * x)) * taper(m);
}

Population::Population(const std::array<double, 9>& parameters, std::span<const double> m,
                       std::span<const double> z, std::span<const double> log_dvc_dz)
    : alpha_(parameters[0]),
      beta_(parameters[1]),
      mmin_(parameters[2]),
      per_delta_(1 / parameters[3]),
      mmax_(parameters[4]),
      mu_(parameters[6]),
      per_sigma_(1 / parameters[7]),
      kappa_(parameters[8]),
      q_table_(m.size()) {
  const double lam = parameters[5];
  const auto below = [&](double x) {
    return std::erfc((mu_ - x) * per_sigma_ / std::numbers::sqrt2) / 2;
  };
  power_scale_ =
      (1 - lam) * (1 - alpha_) / (std::pow(mmax_, 1 - alpha_) - std::pow(mmin_, 1 - alpha_));
  peak_scale_ =
      lam * per_sigma_ / std::sqrt(2 * std::numbers::pi) / (below(m.back()) - below(mmin_));
  std::vector<double> secondary(m.size());
  double mass = 0, volume = 0;
  for (std::size_t i = 0; i < m.size(); ++i) {
    const double log_m = std::log(m[i]);
    secondary[i] = std::exp(beta_ * log_m) * taper(m[i]);
    mass += primary(m[i], log_m) * (i == 0 || i + 1 == m.size() ? 0.5 : 1);
  }
  for (std::size_t i = 1; i < m.size(); ++i)
    q_table_[i] = q_table_[i - 1] + (secondary[i - 1] + secondary[i]) / 2 * (m[1] - m[0]);
  const auto density = [&](std::size_t i) {
    return std::exp(log_dvc_dz[i] + (kappa_ - 1) * std::log(1 + z[i]));
  };
  for (std::size_t i = 0; i < z.size(); ++i) volume += density(i);
  volume -= (density(0) + density(z.size() - 1)) / 2;
  norm_ = mass * (m[1] - m[0]) * volume * (z[1] - z[0]);
}

double Population::weigh(const Samples& s, std::size_t first, std::size_t last) const {
  const Population& model = *this;
  const double *m1 = s.m1.data(), *m2 = s.m2.data(), *table = q_table_.data();
  const double *log_m1 = s.log_m1.data(), *log_m2 = s.log_m2.data(), *log1p_z = s.log1p_z.data();
  const double *base = s.base.data(), *valid = s.valid.data(), *fraction = s.fraction.data();
  const int* cell = s.cell.data();
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (std::size_t i = first; i < last; ++i) {
    const double mass = model.primary(m1[i], log_m1[i]) * model.taper(m2[i]);
    const double low = table[cell[i]], norm = low + fraction[i] * (table[cell[i] + 1] - low);
    const double rest = std::exp(beta_ * log_m2[i] + kappa_ * log1p_z[i] + base[i]);
    const double weight = valid[i] * mass / std::max(norm, 1e-60) * rest;
    total += std::min(mass, norm) > 1e-60 ? weight : 0;
  }
  return total / norm_;
}

}  // namespace bench::hand
