// Standard test problems for differential equations. problems.py has the same ones, with their
// parameters, starts and times. Most are from Hairer and Wanner, Solving Ordinary Differential
// Equations I and II.
#pragma once

#include <weir/weir.h>

#include <map>
#include <string>

namespace problems {

namespace w = weir;
using w::Array;
using w::Slice;

/// dy/dt, for the parameters p.
using Rate = Array (*)(const Array& y, const Array& t, const Array& p);

inline Array lotka_volterra(const Array& y, const Array& /*t*/, const Array& p) {
  return w::stack({p[0] * y[0] - p[1] * y[0] * y[1], p[3] * y[0] * y[1] - p[2] * y[1]});
}

inline Array lorenz(const Array& y, const Array& /*t*/, const Array& p) {
  return w::stack({p[0] * (y[1] - y[0]), y[0] * (p[1] - y[2]) - y[1], y[0] * y[1] - p[2] * y[2]});
}

/// Seven bodies in a plane. y holds their positions and then their velocities, and p their masses.
inline Array pleiades(const Array& y, const Array& /*t*/, const Array& p) {
  const Array apart = y[0][{w::newaxis, w::all}] - y[0][{w::all, w::newaxis}];
  const Array squared = w::sum(apart * apart, 2) + w::eye(7);
  return w::stack(
      {y[1], w::sum(apart * (p / (squared * w::sqrt(squared)))[{w::ellipsis, w::newaxis}], 1)});
}

/// A network with 8 inputs and 64 hidden units, whose two matrices are p.
inline Array neural(const Array& y, const Array& /*t*/, const Array& p) {
  return w::matmul(w::tanh(w::matmul(p[0], y)), p[1]);
}

inline Array laplacian(const Array& u) {
  return w::roll(u, 1, -1) + w::roll(u, -1, -1) + w::roll(u, 1, -2) + w::roll(u, -1, -2) - 4 * u;
}

/// Fisher's equation on a periodic grid.
inline Array fisher(const Array& y, const Array& /*t*/, const Array& p) {
  return p[0] * laplacian(y) + p[1] * y * (1 - y);
}

inline Array robertson(const Array& y, const Array& /*t*/, const Array& p) {
  const Array slow = p[0] * y[0], fast = p[1] * y[1] * y[1], back = p[2] * y[1] * y[2];
  return w::stack({back - slow, slow - back - fast, fast});
}

inline Array hires(const Array& y, const Array& /*t*/, const Array& p) {
  const Array bound = p[2] * y[5] * y[7] - 1.81 * y[6];
  return w::stack(
      {-p[0] * y[0] + 0.43 * y[1] + p[1] * y[2] + p[3], p[0] * y[0] - 8.75 * y[1],
       -10.03 * y[2] + 0.43 * y[3] + 0.035 * y[4], 8.32 * y[1] + 1.71 * y[2] - 1.12 * y[3],
       -1.745 * y[4] + 0.43 * y[5] + 0.43 * y[6],
       -p[2] * y[5] * y[7] + 0.69 * y[3] + 1.71 * y[4] - 0.43 * y[5] + 0.69 * y[6], bound, -bound});
}

inline Array van_der_pol(const Array& y, const Array& /*t*/, const Array& p) {
  return w::stack({y[1], p[0] * (1 - y[0] * y[0]) * y[1] - y[0]});
}

/// Two species on a periodic unit square.
inline Array brusselator(const Array& y, const Array& /*t*/, const Array& p) {
  const Array u = y[0], v = y[1], reaction = u * u * v;
  return w::stack({p[1] + reaction - (p[0] + 1) * u, p[0] * u - reaction}) +
         p[2] * u.size() * laplacian(y);
}

inline const std::map<std::string, Rate> rates = {{"lotka_volterra", lotka_volterra},
                                                  {"lorenz", lorenz},
                                                  {"pleiades", pleiades},
                                                  {"neural", neural},
                                                  {"fisher", fisher},
                                                  {"robertson", robertson},
                                                  {"hires", hires},
                                                  {"van_der_pol", van_der_pol},
                                                  {"brusselator", brusselator}};

/// The function of a solution whose gradient is taken. `scales` are the sizes of the components.
inline Array loss(const Array& ys, const Array& scales) { return w::mean(w::square(ys / scales)); }

}  // namespace problems
