// The special functions, under the names of their rows in tools/operation_tables/special.py.
#include "tests/support/tables/tables.h"
#include "weir/weir.h"

namespace weir::test {

std::vector<Operation> special_table() {
  // Unlike abs, this takes booleans.
  static constexpr auto magnitude = [](const Array& x) { return abs(1.0 * x); };
  return {
      ROW(gamma, gamma(a)),
      ROW(rgamma, rgamma(a)),
      ROW(gammasgn, gammasgn(a)),
      ROW(j0, j0(a)),
      ROW(j1, j1(a)),
      ROW(y0, y0(a)),
      ROW(y1, y1(a)),
      ROW(i0, i0(a)),
      ROW(i1, i1(a)),
      ROW(k0, k0(a)),
      ROW(k1, k1(a)),
      ROW(i0e, i0e(a)),
      ROW(i1e, i1e(a)),
      ROW(k0e, k0e(a)),
      ROW(k1e, k1e(a)),
      ROW(zeta, zeta(a)),
      ROW(expi, expi(a)),
      ROW(exp1, exp1(a)),
      ROW(erfcx, erfcx(a)),
      ROW(sinc, sinc(a)),
      ROW(ellipk, ellipk(a)),
      ROW(ellipkm1, ellipkm1(a)),
      ROW(ellipe, ellipe(a)),
      ROW(beta, beta(a, b)),
      ROW(gammainc, gammainc(a, b)),
      ROW(gammaincc, gammaincc(a, b)),
      ROW(jv, jv(a, b)),
      ROW(yv, yv(a, b)),
      ROW(iv, iv(a, b)),
      ROW(kv, kv(a, b)),
      ROW(ive, ive(a, b)),
      ROW(kve, kve(a, b)),
      ROW(ellipkinc, ellipkinc(a, b)),
      ROW(ellipeinc, ellipeinc(a, b)),
      ROW(elliprc, elliprc(a, b)),
      ROW(gammaincinv, gammaincinv(a, magnitude(b))),
      ROW(gammainccinv, gammainccinv(a, magnitude(b))),
      ROW(betainc, betainc(a, b, magnitude(c))),
      ROW(betaincc, betaincc(a, b, magnitude(c))),
      ROW(betaincinv, betaincinv(a, b, magnitude(c))),
      ROW(betainccinv, betainccinv(a, b, magnitude(c))),
      ROW(elliprd, elliprd(a, b, c)),
      ROW(elliprf, elliprf(a, b, c)),
      ROW(elliprg, elliprg(a, b, c)),
      ROW(elliprj, elliprj(2, a, b, c)),
      ROW(jn, jn(3, a)),
      ROW(yn, yn(2, a)),
      ROW(kn, kn(2, a)),
      ROW(expn, expn(3, a)),
      ROW(spherical_jn, spherical_jn(2, a)),
      ROW(spherical_yn, spherical_yn(1, a)),
      ROW(spherical_jn_derivative, spherical_jn(1, a, true)),
      ROW(hurwitz_zeta, zeta(2 + a, b)),
  };
}

}  // namespace weir::test
