// A catchment as a nonlinear reservoir, which the Fortran program calls by name.
#include <weir/export.h>
#include <weir/weir.h>

#include <utility>

namespace {

namespace w = weir;
using w::Array;

/// Each day's runoff, for a rate and an exponent. `rain` is days by catchments.
Array runoff(const Array& parameters, const Array& rain) {
  const auto day = [&](const Array& storage, const Array& today) {
    const Array out = parameters[0] * pow(storage, parameters[1]);
    return std::pair(storage + today - out, out);
  };
  return w::scan(day, w::ones({rain.shape()[1]}), rain).second;
}

/// The misfit, and the Gauss-Newton step that lowers it.
auto improve(const Array& parameters, const Array& rain, const Array& observed) {
  const auto residuals = [&](const Array& p) { return reshape(runoff(p, rain) - observed, {-1}); };
  const Array r = residuals(parameters);
  const Array slopes = transpose(w::jacfwd(residuals)(parameters));
  return std::pair(mean(square(r)), -solve(matmul(slopes, transpose(slopes)), matmul(slopes, r)));
}

}  // namespace

extern "C" void export_model() {
  w::export_function("runoff", w::jit(runoff));
  w::export_function("improve", w::jit(improve));
}
