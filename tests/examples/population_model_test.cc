// Events of differing length, the rate, and the population's densities.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "tests/examples/population_fixture.h"

namespace population::fixture {
namespace {

namespace w = weir;

class Ragged : public testing::Test {
 protected:
  Ragged() {
    for (const std::int64_t length : {400, 3, 64, 65, 129, 17, 250, 90}) {
      events.push_back(event_of(made.events, std::ssize(events), length));
    }
    // Whole rows of this event have no weight.
    events[0].mass_1 = update(events[0].mass_1, w::Slice{0, 300}, 3.0);
    catalogue = make_catalogue(events, made.injections, 20'000, 1.5);
  }

  const Simulation made = simulate(smooth, {.events = 8, .samples = 400, .generated = 20'000});
  std::vector<Table> events;
  Catalogue catalogue;
};

TEST_F(Ragged, IsTheSumOfItsEvents) {
  const auto measures = w::jit([](const Array& p, const Catalogue& data) {
    const auto slope = [&](const Array& at) {
      return w::grad(of_model(log_likelihood, smooth))(at, data);
    };
    const Array own_variance =
        variance(smooth, p, data) -
        event_count(data) * event_count(data) / effective_injections(smooth, p, data);
    return w::ravel(std::tuple(log_likelihood(smooth, p, data), own_variance,
                               w::jvp(slope, p, w::ones_like(p))));
  });
  Array total = 0.0;
  for (const Table& one : events) {
    total += measures(published_point(), make_catalogue({one}, made.injections, 20'000));
  }
  ASSERT_TRUE(catalogue.event_of_row.has_value());
  const Array together = measures(published_point(), catalogue);
  EXPECT_TRUE(allclose(together, total, {.rtol = 1e-9}).item<bool>()) << together << total;
}

TEST_F(Ragged, TakesNoMoreKernelsForMoreEvents) {
  const auto kernels = [&](int copies) {
    std::vector<Table> many;
    for (int i = 0; i < copies; ++i) many.insert(many.end(), events.begin(), events.end());
    const Catalogue data = make_catalogue(many, made.injections, 20'000);
    return w::jit(w::value_and_grad(of_model(log_likelihood, smooth)))
        .plan(published_point(), data)
        .kernel_count();
  };
  EXPECT_EQ(kernels(100), kernels(10));
}

/// Events as [event, sample], with NaN where the mask is false.
struct Bucket {
  Table table;
  Array mask;
};

std::vector<Bucket> buckets_of(const std::vector<Table>& events) {
  std::vector<Bucket> buckets;
  std::int64_t shorter = 0;
  for (const std::int64_t width : {64, 256, 512}) {
    const auto padded = [&](Array Table::*column) {
      std::vector<Array> rows;
      for (const Table& event : events) {
        const std::int64_t length = event.mass_1.size();
        if (length <= shorter || length > width) continue;
        rows.push_back(w::concatenate({event.*column, w::full({width - length}, std::nan(""))}));
      }
      return w::stack(rows);
    };
    const Table table{padded(&Table::mass_1), padded(&Table::mass_ratio), padded(&Table::redshift),
                      padded(&Table::prior)};
    buckets.push_back({table, ~isnan(table.mass_1)});
    shorter = width;
  }
  return buckets;
}

/// The likelihood as analysts write it: products of densities, masked means, and a Poisson term.
/// `x` is the parameters and then the rate. No `where` keeps NaN or zero from any operation: the
/// taper's is its definition, and the others apply the masks.
Array poisson_log_likelihood(const Array& x, const std::vector<Bucket>& buckets,
                             const Table& injections, const Catalogue& rest) {
  const Array alpha = x[0], beta = x[1], mmin = x[2], delta_m = x[3], mmax = x[4], lam = x[5];
  const Array mu = x[6], sigma = x[7], kappa = x[8], rate = x[9];
  const Grid& grid = rest.grid;
  const auto taper = [&](const Array& m) {
    const Array t = clip((m - mmin) / delta_m, 1e-6, 1 - 1e-6);
    return where(m >= mmin, sigmoid(1 / (1 - t) - 1 / t), 0.0);
  };
  const auto primary = [&](const Array& m) {
    const Array power =
        pow(m, -alpha) * (1 - alpha) / (pow(mmax, 1 - alpha) - pow(mmin, 1 - alpha));
    const Array area = ndtr((grid.range.highest_mass - mu) / sigma) - ndtr((mmin - mu) / sigma);
    const Array peak =
        exp(-square((m - mu) / sigma) / 2) / (std::sqrt(2 * std::numbers::pi) * sigma * area);
    return ((1 - lam) * power * sigmoid(mmax - m) + lam * peak) * taper(m);
  };
  const auto secondary = [&](const Array& m) { return pow(m, beta) * taper(m); };
  const Array y = secondary(grid.m);
  const Array q_norm = (cumsum(y) - (y + y[0]) / 2) * (grid.m[1] - grid.m[0]);
  const Array volume = trapezoid(exp(grid.log_dvc_dz) * pow(1 + grid.z, kappa - 1), grid.z);

  // The sum of the weights along the last axis. Samples outside the model are masked too.
  const auto total = [&](const Table& table, const Array& mask) {
    const auto& [m1, q, z, prior, spins] = table;
    const Array p_m1 = primary(m1) / trapezoid(primary(grid.m), grid.m);
    const Array p_q = m1 * secondary(q * m1) / interp(m1, grid.m, q_norm);
    const Array dvc_dz = 4 * std::numbers::pi * square(comoving_distance(z)) * comoving_slope(z);
    const Array weight = p_m1 * p_q * dvc_dz * pow(1 + z, kappa - 1) / volume / (4 * prior);
    const Array inside =
        (m1 > mmin) & (m1 <= grid.range.highest_mass) & (z <= grid.range.highest_redshift);
    return sum(where(mask & inside, weight, 0.0), -1);
  };
  const Array mergers = rate * rest.analysis_time.value_or(0) * volume / 1e9;
  Array result = -mergers * total(injections, true) / rest.generated;
  for (const Bucket& bucket : buckets) {
    result += sum(log(mergers * total(bucket.table, bucket.mask) / sum(bucket.mask, 1)));
  }
  return result;
}

TEST_F(Ragged, EqualsPaddedBucketsWithAPoissonTerm) {
  const Array x = w::concatenate({published_point(), w::array({2.5})});
  const auto ragged = [&](const Array& at) {
    const Array p = at[w::Slice{0, 9}];
    const Array detections = at[9] * expected_per_rate(smooth, p, catalogue);
    return log_likelihood(smooth, p, catalogue) + event_count(catalogue) * log(detections) -
           detections;
  };
  const auto [wanted, wanted_slope] = w::jit(w::value_and_grad(ragged))(x);
  const auto padded = w::value_and_grad(&poisson_log_likelihood);
  const std::vector<Bucket> buckets = buckets_of(events);
  for (const auto& [value, slope] : {padded(x, buckets, made.injections, catalogue),
                                     w::jit(padded)(x, buckets, made.injections, catalogue)}) {
    EXPECT_NEAR(value.item<double>(), wanted.item<double>(), 1e-9);
    EXPECT_TRUE(w::all(isfinite(slope)).item<bool>()) << slope;
    EXPECT_TRUE(allclose(slope, wanted_slope, {.rtol = 1e-8}).item<bool>())
        << slope << wanted_slope;
  }
}

TEST_F(Ragged, SummariesWorkUnderVmap) {
  const Array m = w::linspace(0.0, 120.0, 25), q = w::linspace(0.0, 1.2, 13);
  const auto summaries = [&](const Array& p) {
    return w::ravel(std::tuple(log_likelihood(smooth, p, catalogue), variance(smooth, p, catalogue),
                               expected_per_rate(smooth, p, catalogue),
                               effective_injections(smooth, p, catalogue),
                               curves(smooth, p, catalogue.grid).at(Variable::primary_mass)(m),
                               curves(smooth, p, catalogue.grid).at(Variable::mass_ratio)(q)));
  };
  const Array points = w::stack({published_point(), 0.9 * published_point()});
  const Array together = w::jit(w::vmap(summaries))(points);
  for (const int i : {0, 1})
    EXPECT_TRUE(allclose(together[i], summaries(points[i]), {.rtol = 1e-10}).item<bool>());
}

/// An event's samples are visited three times: to compute their weights, to add the weights up, and
/// in the backward pass. The injections are visited twice.
TEST(Gradient, VisitsEachSampleAFewTimesAndCopiesNone) {
  const Simulation made = simulate(smooth, {.events = 100, .samples = 1000, .generated = 200'000});
  const Catalogue catalogue = make_catalogue({made.events}, made.injections, 200'000);
  const auto f = w::jit(w::value_and_grad(of_model(log_likelihood, sharp)));
  const Array at = w::array(published);
  const w::Counters before = w::default_device().counters();
  (void)f(at, catalogue);
  const w::Counters after = w::default_device().counters();
  const std::int64_t samples = 3 * catalogue.events.m1.size() + 2 * catalogue.injections.m1.size();
  EXPECT_LE(after.elements - before.elements, 1.9 * static_cast<double>(samples));
  EXPECT_LE(after.bytes_copied - before.bytes_copied, 16 * w::KiB);
}

TEST(Densities, IntegrateToOne) {
  const Array m = w::linspace(0.0, 120.0, 2401), q = w::linspace(0.0, 1.0, 501);
  const Grid grid = make_grid();
  for (const Model& model : {smooth, default_model({.q_norm = QNorm::grid})}) {
    const auto density = curves(model, published_point(), grid);
    EXPECT_NEAR(trapezoid(density.at(Variable::primary_mass)(m), m).item<double>(), 1, 1e-4);
    EXPECT_NEAR(trapezoid(density.at(Variable::mass_ratio)(q), q).item<double>(), 1, 2e-3);
  }
}

using Rate = Folder;

TEST_F(Rate, NeedsAnAnalysisTime) {
  const Catalogue timeless = load_inputs(inputs).catalogue;
  EXPECT_THAT(refusal_of([&] { expected_per_rate(smooth, published_point(), timeless); }),
              testing::HasSubstr("--analysis-time"));
}

TEST_F(Rate, OfASimulationIsItsTruth) {
  save(simulate(smooth, {.rate = 30, .events = 12, .samples = 5, .generated = 5000}), folder);
  inputs = {.events = {folder / "events.npz"}, .injections = folder / "injections.npz"};
  const Array per_rate =
      expected_per_rate(smooth, published_point(), load_inputs(inputs).catalogue);
  EXPECT_NEAR(12 / per_rate.item<double>(), 30, 1e-9);
  EXPECT_EQ(load_truth(smooth, inputs).value_or(Truth{}).rate, 30);
}

}  // namespace
}  // namespace population::fixture
