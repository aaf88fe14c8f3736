// Ten models from ten fields, each written plainly and tuned for neither side.
#include <cmath>
#include <cstddef>
#include <numbers>
#include <tuple>
#include <utility>
#include <vector>

#include "harness.h"

namespace suite {
namespace {

using Pair = std::pair<Array, Array>;
using Triple = std::tuple<Array, Array, Array>;

// Finance: a swaption's Monte Carlo price, deltas and vegas in the LIBOR market model.
Out libor_swaption(const In& in) {
  const Array& shocks = in("shocks");
  const double tenor = 0.25, strike = 0.045;
  const Int expiry = shocks.shape()[1];

  const auto price = [&](const Array& rates, const Array& loadings) {
    const auto step = [&](const Pair& state, const Pair& x) {
      const auto& [forwards, bank] = state;
      const auto& [k, shock] = x;
      const Array sigma = where(w::arange(rates.size())[{all, newaxis}] > k, loadings, 0.0);
      const Array share = tenor * forwards / (1 + tenor * forwards);
      const Array drift = sum(sigma * (cumsum(sigma * share[{all, newaxis}], 0) - sigma / 2), 1);
      const Array growth = exp(tenor * drift + std::sqrt(tenor) * matmul(sigma, shock));
      return std::pair(Pair(forwards * growth, bank * (1 + tenor * forwards[k])), none);
    };
    const auto payoff = [&](const Array& path) {
      const auto [forwards, bank] =
          w::scan(step, Pair(rates, w::ones({})), Pair(w::arange(expiry), path)).first;
      const Array live = forwards[Slice{expiry, none}];
      const Array swap = sum(cumprod(1 / (1 + tenor * live)) * tenor * (live - strike));
      return maximum(swap, 0.0) / bank;
    };
    return mean(w::vmap(payoff)(shocks));
  };

  const auto [value, greeks] =
      w::value_and_grad(price, w::argnums<0, 1>)(in("rates"), in("loadings"));
  const auto& [deltas, vegas] = greeks;
  return {value, deltas, vegas};
}

// Epidemiology: the likelihood of hospital admissions in an SEIR model by region and age.
Out regional_seir(const In& in) {
  const Array &travel = in("travel"), &people = in("people"), &severity = in("severity");
  const Array& admissions = in("admissions");

  const auto loss = [&](const Array& log_beta, const Array& contacts) {
    const auto day = [&](const Triple& state, const Array& beta) {
      const auto& [s, e, i] = state;
      const Array force =
          beta[{all, newaxis}] * matmul(matmul(travel, i / people), transpose(contacts));
      const Array infected = -s * expm1(-force), onset = e / 3, recovered = i / 5;
      return std::pair(Triple(s - infected, e + infected - onset, i + onset - recovered),
                       matmul(onset, severity));
    };
    const Array seeds = 1e-4 * people;
    const Array daily = exp(log_beta)[floor_divide(w::arange(admissions.shape()[0]), 7)];
    const Array expected = w::scan(day, Triple(people - 2 * seeds, seeds, seeds), daily).second;
    const Array fit = sum(admissions * log(expected) - expected - gammaln(admissions + 1));
    return 50 * sum(square(diff(log_beta, 0))) - fit;
  };

  const auto [value, slopes] =
      w::value_and_grad(loss, w::argnums<0, 1>)(in("log_beta"), in("contacts"));
  const auto& [by_beta, by_contacts] = slopes;
  return {value, by_beta, by_contacts};
}

// Oceanography: the adjoint of shallow water in a closed basin, for a fit to tide gauges.
Out tsunami_source(const In& in) {
  const Array &depth = in("depth"), &rows = in("rows"), &columns = in("columns");
  const Array& records = in("records");
  const double dt = 5, dx = 2000, gravity = 9.81, coriolis = 1e-4, drag = 1e-5;
  const Int ny = depth.shape()[0], nx = depth.shape()[1];
  const Slice low{none, -1}, high{1, none}, inside{1, -1};

  const auto corners = [&](const Array& a) {
    return (a[{low, low}] + a[{low, high}] + a[{high, low}] + a[{high, high}]) / 4;
  };
  const auto step = [&](const Triple& state, w::None) {
    auto [eta, u, v] = state;
    const Array du = coriolis * corners(v) - gravity / dx * diff(eta, 1) - drag * u[{all, inside}];
    u = update_add(u, {all, inside}, dt * du);
    const Array dv = -coriolis * corners(u) - gravity / dx * diff(eta, 0) - drag * v[inside];
    v = update_add(v, inside, dt * dv);
    const Array h = pad(depth + eta, 1, {.mode = w::PadMode::edge});
    const Array east = u * (h[{inside, low}] + h[{inside, high}]) / 2;
    const Array north = v * (h[{low, inside}] + h[{high, inside}]) / 2;
    eta = eta - dt / dx * (diff(east, 1) + diff(north, 0));
    return std::pair(Triple(eta, u, v), eta[{rows, columns}]);
  };
  const auto misfit = [&](const Array& uplift) {
    const Triple start(uplift, w::zeros({ny, nx + 1}, w::f32), w::zeros({ny + 1, nx}, w::f32));
    const Array heights = w::scan(step, start, none, {.length = records.shape()[0]}).second;
    return sum(square(heights - records)) / 2;
  };

  const auto [value, slope] = w::value_and_grad(misfit)(in("uplift"));
  return {value, slope};
}

// Fluid dynamics: D2Q9 lattice Boltzmann flow past a cylinder in a channel.
Out boltzmann_cylinder(const In& in) {
  const Array& solid = in("solid");
  const std::vector<Int> cx = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  const Array c = w::stack({w::array(cx, w::f32), w::array(cy, w::f32)});
  const Array weight = w::array({16, 4, 4, 4, 4, 1, 1, 1, 1}, w::f32) / 36;
  const Array opposite = w::array({0, 3, 4, 1, 2, 7, 8, 5, 6});

  const auto equilibrium = [&](const Array& rho, const Array& u) {
    const Array cu = 3 * w::einsum("dq,dxy->qxy", {c, u});
    return weight[{all, newaxis, newaxis}] * rho * (1 + cu + cu * cu / 2 - 1.5 * sum(u * u, 0));
  };
  const auto moments = [&](const Array& f) {
    const Array rho = sum(f, 0);
    return Pair(rho, w::einsum("dq,qxy->dxy", {c, f}) / rho);
  };

  const Array along = where(solid, 0.0, in("inflow"));
  const Array start = equilibrium(ones_like(along), w::stack({along, zeros_like(along)}));

  const auto step = [&](const Array&, Array f) {
    const auto [rho, u] = moments(f);
    f = where(solid, f[opposite], f + 1.4 * (equilibrium(rho, u) - f));
    std::vector<Array> streamed;
    streamed.reserve(9);
    for (std::size_t q = 0; q < 9; ++q) streamed.push_back(roll(f[q], {cx[q], cy[q]}, {0, 1}));
    f = update(w::stack(streamed), {all, 0}, start[{all, 0}]);
    return update(f, {all, -1}, f[{all, -2}]);
  };

  const auto [rho, u] = moments(w::fori_loop(0, in.n("steps"), step, start));
  return {rho, u};
}

// Neuroscience: Hodgkin-Huxley cells with sparse synapses, by the exponential Euler method.
Out spiking_network(const In& in) {
  struct Cells {
    Array v, m, h, n, s, spikes;
  };
  const Array &drive = in("drive"), &pre = in("pre"), &post = in("post");
  const Array &strength = in("strength"), &reversal = in("reversal");
  const double dt = 0.025;
  const Int cells = drive.size();

  const auto gate = [&](const Array& x, const Array& opening, const Array& closing) {
    const Array rest = opening / (opening + closing);
    return rest + (x - rest) * exp(-dt * (opening + closing));
  };
  const auto step = [&](const Cells& state, w::None) {
    auto [v, m, h, n, s, spikes] = state;
    m = gate(m, -0.1 * (v + 40) / expm1(-(v + 40) / 10), 4 * exp(-(v + 65) / 18));
    h = gate(h, 0.07 * exp(-(v + 65) / 20), sigmoid((v + 35) / 10));
    n = gate(n, -0.01 * (v + 55) / expm1(-(v + 55) / 10), 0.125 * exp(-(v + 65) / 80));
    s = gate(s, 1.1 * sigmoid((v - 2) / 5), 0.19);
    const Array synaptic = strength * s[pre], sodium = 120 * pow(m, 3) * h,
                potassium = 36 * pow(n, 4);
    const Array total = sodium + potassium + 0.3 + segment_sum(synaptic, post, cells);
    const Array pull = segment_sum(synaptic * reversal, post, cells);
    const Array rest = (50 * sodium - 77 * potassium - 0.3 * 54.4 + pull + drive) / total;
    const Array after = rest + (v - rest) * exp(-dt * total);
    spikes = spikes + ((v < 0) & (after >= 0));
    return std::pair(Cells{after, m, h, n, s, spikes}, Pair(mean(after), after[Slice{none, 8}]));
  };

  const Array one = ones_like(drive);
  const Cells start{-65 * one,  0.05 * one, 0.6 * one,
                    0.32 * one, 0 * one,    w::zeros({cells}, w::i64)};
  const auto [last, recorded] = w::scan(step, start, none, {.length = in.n("steps")});
  const auto& [field, traces] = recorded;
  return {last.spikes, field, traces};
}

// Astronomy: the evidence for Kepler orbits, with their linear parameters integrated out.
Out planet_search(const In& in) {
  using std::numbers::pi;
  const Array &times = in("times"), &velocities = in("velocities"), &errors = in("errors");

  const auto orbit = [&](const Array& period, const Array& e, const Array& phase) {
    const Array anomaly = (2 * pi * times / period + phase) % (2 * pi);
    const auto newton = [&](const Array&, const Array& x) {
      return x - (x - e * sin(x) - anomaly) / (1 - e * cos(x));
    };
    const Array x = w::fori_loop(0, 8, newton, anomaly + e * sin(anomaly));
    const Array nu = 2 * arctan2(sqrt(1 + e) * sin(x / 2), sqrt(1 - e) * cos(x / 2));
    const std::vector<Array> terms = {cos(nu) + e, sin(nu), ones_like(nu), times / 1000};
    const Array design = w::stack(terms, 1) / errors[{all, newaxis}], data = velocities / errors;
    const Array factor = cholesky(matmul(transpose(design), design) + w::eye(4) / 400);
    const Array projected = matmul(transpose(design), data);
    const Array best = cho_solve(factor, projected);
    return Pair((matmul(projected, best) - matmul(data, data)) / 2 - sum(log(diagonal(factor))),
                best);
  };

  const auto [evidence, linear] = w::vmap(orbit)(in("periods"), in("eccentricities"), in("phases"));
  return {evidence, logsumexp(evidence), linear[argmax(evidence)]};
}

// Optimal control: four iterations of iLQR steer each of many planar quadrotors to a hover.
Out quadrotor_ilqr(const In& in) {
  using Law = std::tuple<Array, Array, Array, Array>;
  const double dt = 0.05, gravity = 9.81;
  const Int horizon = in.n("horizon");
  const Array q = diag(w::array({1.0, 1.0, 2.0, 0.2, 0.2, 0.2})), r = 0.5 * w::eye(2);

  const auto fly = [&](const Array& x, const Array& u) {
    const Array thrust = gravity + u[0] + u[1];
    const std::vector<Array> push = {-thrust * sin(x[2]), thrust * cos(x[2]) - gravity,
                                     8 * (u[0] - u[1])};
    return x + dt * w::concatenate({x[Slice{3, none}], w::stack(push)});
  };
  const auto backward = [&](const Pair& value, const Pair& point) {
    auto [vx, vxx] = value;
    const Array &x = point.first, &u = point.second;
    const Array a = w::jacfwd([&](const Array& moved) { return fly(moved, u); })(x);
    const Array b = w::jacfwd([&](const Array& moved) { return fly(x, moved); })(u);
    const Array quu = r + matmul(matmul(transpose(b), vxx), b);
    const Array qux = matmul(matmul(transpose(b), vxx), a);
    const Array shift = -solve(quu, matmul(r, u) + matmul(transpose(b), vx)),
                gain = -solve(quu, qux);
    vxx = q + matmul(matmul(transpose(a), vxx), a) + matmul(transpose(qux), gain);
    vx = matmul(q, x) + matmul(transpose(a), vx) + matmul(transpose(qux), shift);
    return std::pair(Pair(vx, (vxx + transpose(vxx)) / 2), Pair(shift, gain));
  };
  const auto forward = [&](const Array& x, const Law& law) {
    const auto& [old_x, old_u, shift, gain] = law;
    const Array u = old_u + shift + matmul(gain, x - old_x);
    return std::pair(fly(x, u), Pair(x, u));
  };
  const auto steer = [&](const Array& start) {
    const auto improve = [&](const Array&, const Triple& path) {
      const auto& [xs, us, end] = path;
      const auto [shifts, gains] =
          w::scan(backward, Pair(matmul(10 * q, end), 10 * q), Pair(xs, us), {.reverse = true})
              .second;
      const auto [last, flown] = w::scan(forward, start, Law(xs, us, shifts, gains));
      return Triple(flown.first, flown.second, last);
    };
    const Triple hover(w::zeros({horizon, 6}), w::zeros({horizon, 2}), w::zeros({6}));
    const auto [xs, us, end] = w::fori_loop(0, 4, improve, hover);
    const Array running = sum(matmul(xs, q) * xs) + sum(matmul(us, r) * us);
    return Pair(us, (running + matmul(matmul(10 * end, q), end)) / 2);
  };

  const auto [controls, costs] = w::vmap(steer)(in("starts"));
  return {controls, costs};
}

// Medical imaging: five iterations of MLEM, with a projector that interpolates linearly.
Out emission_tomography(const In& in) {
  const Array &counts = in("counts"), &angles = in("angles");
  const Int size = in.n("size"), bins = counts.shape()[1];
  const Array axis = w::arange(size, w::f32) - static_cast<double>(size - 1) / 2;

  const auto footprint = [&](const Array& angle) {
    const Array place =
        axis * cos(angle) + axis[{all, newaxis}] * sin(angle) + static_cast<double>(bins - 1) / 2;
    return Pair(astype(floor(place), w::i32), place - floor(place));
  };
  const auto project = [&](const Array& image) {
    const auto view = [&](const Array& angle) {
      const auto [left, part] = footprint(angle);
      const Array row = update_add(w::zeros({bins}, w::f32), left, (1 - part) * image);
      return update_add(row, left + 1, part * image);
    };
    return w::vmap(view)(angles);
  };
  const auto back_project = [&](const Array& sinogram) {
    const auto smear = [&](const Array& angle, const Array& row) {
      const auto [left, part] = footprint(angle);
      return (1 - part) * row[left] + part * row[left + 1];
    };
    return sum(w::vmap(smear)(angles, sinogram), 0);
  };

  const Array sensitivity = back_project(ones_like(counts));
  const auto improve = [&](const Array& image, w::None) {
    const Array expected = project(image) + 0.1;
    const Array likelihood = sum(counts * log(expected) - expected);
    return Pair(image * back_project(counts / expected) / sensitivity, likelihood);
  };

  const auto [image, likelihoods] =
      w::scan(improve, w::ones({size, size}, w::f32), none, {.length = 5});
  return {image, likelihoods};
}

// Population genetics: the Li-Stephens model fills in the alleles that are marked with -1.
Out haplotype_imputation(const In& in) {
  const Array& panel = in("panel");
  const Int haplotypes = panel.shape()[1];
  const double error = 0.01;
  const Array switches = -expm1(-in("distances"));

  const auto forward = [&](const Array& prior, const Pair& site) {
    const auto& [emission, jump] = site;
    const Array scale = sum(prior * emission);
    const Array alpha = prior * emission / scale;
    return std::pair((1 - jump) * alpha + jump / haplotypes, Pair(alpha, scale));
  };
  const auto backward = [&](const Array& later, const Triple& site) {
    const auto& [emission, jump, scale] = site;
    const Array beta = (1 - jump) * later + jump * mean(later);
    return Pair(beta * emission / scale, beta);
  };
  const auto impute = [&](const Array& alleles) {
    const Array same = astype(panel == alleles[{all, newaxis}], w::f32);
    const Array emissions = where(alleles[{all, newaxis}] < 0, 1.0, error + (1 - 2 * error) * same);
    const Array one = w::ones({haplotypes}, w::f32);
    const auto [alphas, scales] =
        w::scan(forward, one / haplotypes, Pair(emissions, switches)).second;
    const Array betas =
        w::scan(backward, one, Triple(emissions, switches, scales), {.reverse = true}).second;
    return Pair(sum(alphas * betas * panel, 1), sum(log(scales)));
  };

  const auto [dosages, likelihoods] = w::vmap(impute)(in("typed"));
  return {dosages, likelihoods};
}

// Structural mechanics: a neo-Hookean beam of tetrahedra sags under its own weight.
Out rubber_cantilever(const In& in) {
  const Array &nodes = in("nodes"), &elements = in("elements"), &clamped = in("clamped");
  const double dt = 2e-4, density = 1000, mu = 4e5, lame = 1.6e6;
  const Array gravity = w::array({0.0, 0.0, -9.81});

  const auto edges = [&](const Array& x) {
    const Array corners = x[elements];
    return matrix_transpose(corners[{all, Slice{1, none}}] - corners[{all, Slice{none, 1}}]);
  };
  const Array inverse = inv(edges(nodes)), volume = abs(det(edges(nodes))) / 6;
  const Array mass =
      update_add(w::zeros({nodes.shape()[0]}), elements, density * volume[{all, newaxis}] / 4);

  const auto energy = [&](const Array& x) {
    const Array f = matmul(edges(x), inverse);
    const Array log_j = log(det(f));
    const Array stretch = sum(f * f, {1, 2}) - 3;
    return sum(volume * (mu / 2 * stretch - mu * log_j + lame / 2 * log_j * log_j));
  };
  const auto step = [&](const Pair& state, w::None) {
    auto [x, v] = state;
    const auto [stored, slope] = w::value_and_grad(energy)(x);
    v = where(clamped[{all, newaxis}], 0.0,
              v + dt * (gravity - slope / mass[{all, newaxis}] - 2 * v));
    return std::pair(Pair(x + dt * v, v), stored);
  };

  const auto [last, energies] =
      w::scan(step, Pair(nodes, zeros_like(nodes)), none, {.length = in.n("steps")});
  return {last.first - nodes, energies};
}

const Programs programs = {
    {"boltzmann_cylinder", boltzmann_cylinder},
    {"emission_tomography", emission_tomography},
    {"haplotype_imputation", haplotype_imputation},
    {"libor_swaption", libor_swaption},
    {"planet_search", planet_search},
    {"quadrotor_ilqr", quadrotor_ilqr},
    {"regional_seir", regional_seir},
    {"rubber_cantilever", rubber_cantilever},
    {"spiking_network", spiking_network},
    {"tsunami_source", tsunami_source},
};

}  // namespace
}  // namespace suite

int main(int argc, char** argv) { return suite::run(suite::programs, argc, argv); }
