// A column or flag that could change the result must be used or refused, and never ignored. This
// holds for text and .npz files alike.
#include <cmath>
#include <limits>
#include <map>

#include "population/words.h"
#include "tests/examples/population_fixture.h"

namespace population::fixture {
namespace {

namespace w = weir;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

/// The parameter says whether the files are .npz, or else text.
class Columns : public Folder, public testing::WithParamInterface<bool> {
 protected:
  using Settings = std::map<std::string, double>;

  static NamedColumns plus(NamedColumns columns, const NamedColumns& more) {
    columns.insert(columns.end(), more.begin(), more.end());
    return columns;
  }

  void write_injections(const NamedColumns& columns, Settings settings = {}) {
    settings["total_generated"] = generated;
    std::map<std::string, Array> members(columns.begin(), columns.end());
    std::string head;
    for (const auto& [name, value] : settings) {
      members[name] = value;
      head += join("# ", name, " = ", value, "\n");
    }
    inputs.injections = write(GetParam() ? "i.npz" : "i.txt", head + text_of(columns));
    if (GetParam()) w::save_npz(inputs.injections, members);
  }

  void write_event(const NamedColumns& columns) {
    std::map<std::string, Array> members;
    for (const auto& [name, column] : columns) members[name] = expand_dims(column, 0);
    inputs.events = {write(GetParam() ? "e.npz" : "e.txt", text_of(columns))};
    if (GetParam()) w::save_npz(inputs.events[0], members);
  }

  void add_to_injections(const NamedColumns& more, const Settings& settings = {}) {
    write_injections(plus(columns_of(found), more), settings);
  }

  void add_to_event(const NamedColumns& more) { write_event(plus(columns_of(event), more)); }

  double expected_with(const Table& injections) const {
    return likelihood_of(make_catalogue({event}, injections, generated));
  }

  double expected_of(const Array& kept) const {
    return expected_with(w::tree_map([&](const Array& column) { return column[kept]; }, found));
  }

  double years() const {
    return load_inputs(inputs).catalogue.analysis_time.value_or(0).item<double>();
  }

  static constexpr double never = std::numeric_limits<double>::infinity();
  const Array nearby = found.redshift < 0.6, ones = w::ones_like(found.redshift);
  const Array far = where(nearby, 0.1, never), snr = where(nearby, 20.0, 5.0);
};

INSTANTIATE_TEST_SUITE_P(Formats, Columns, testing::Bool(),
                         [](const auto& is_npz) { return is_npz.param ? "npz" : "text"; });

TEST_P(Columns, WeightsDivideTheInjectionsDensity) {
  const Array weight = where(nearby, 0.5, 2.0);
  Table weighted = found;
  weighted.prior /= weight;
  for (const char* name : {"weights", "mixture_weight"}) {
    add_to_injections({{name, weight}});
    EXPECT_EQ(loaded(), expected_with(weighted)) << name;
    write_injections(plus(o3_columns(), {{name, weight}}));
    EXPECT_NEAR(loaded(), expected_with(weighted), 1e-10) << name;
  }
  add_to_injections({{"mixture_weight", ones}, {"weights", weight}});
  EXPECT_THAT(refusal(), HasSubstr("the same as in the earlier column 'mixture_weight'"));
  inputs.ignored_injection_columns = {"Weights"};
  EXPECT_EQ(loaded(), expected());
  EXPECT_THAT(load_inputs(inputs).notes, Contains(HasSubstr("Left out by")));
  inputs.ignored_injection_columns = {"weights", "wieght"};
  EXPECT_THAT(refusal(), HasSubstr("there is no column 'wieght'"));
}

TEST_P(Columns, FalseAlarmRatesAreKnownByAWordOfTheirName) {
  const NamedColumns forms = {{"gstlal_far", far},      {"o3_cwb_far_bbh", far},
                              {"FAR[1/yr]", far},       {"pycbc-FAR", far},
                              {"mbta_ifar", 1.0 / far}, {"ifar_yr", 1.0 / far}};
  for (const auto& column : forms) {
    add_to_injections({column});
    inputs.far_threshold.reset();
    EXPECT_THAT(refusal(), HasSubstr("--far-threshold")) << column.first;
    inputs.far_threshold = 1;
    EXPECT_EQ(loaded(), expected_of(nearby)) << column.first;
  }
  for (const char* name : {"far_hz", "log10_far", "ifar_days", "inverse_far", "gstlalFAR"}) {
    add_to_injections({{"far_cwb", far}, {name, ones}});
    EXPECT_THAT(refusal(), HasSubstr(join("'", name, "' may be a false-alarm rate")));
  }
  add_to_injections({{"far", far}}, {{"ifar_threshold", 4}});
  EXPECT_THAT(refusal(), HasSubstr("was cut at ifar_threshold = 4"));
  add_to_injections({{"far", far}}, {{"far_threshold", 0.25}});
  EXPECT_THAT(refusal(), HasSubstr("was cut at far_threshold = 0.25"));
  inputs.far_threshold = 0.25;
  EXPECT_EQ(loaded(), expected_of(nearby));
}

TEST_P(Columns, TheSnrThresholdIsUsedOrRefused) {
  inputs.snr_threshold = 10;
  for (const char* name : {"optimal_snr_net", "observed_snr_net", "snr"}) {
    add_to_injections({{name, snr}});
    EXPECT_EQ(loaded(), expected_of(nearby)) << name;
  }
  add_to_injections({{"observed_snr_net", snr + 1}, {"optimal_snr_net", snr}});
  EXPECT_THAT(refusal(), HasSubstr("--ignore-injection-column"));
  add_to_injections({{"snr", snr}}, {{"snr_threshold", 12}});
  EXPECT_THAT(refusal(), HasSubstr("was cut at snr_threshold = 12"));
  add_to_injections({});
  EXPECT_THAT(refusal(), HasSubstr("for --snr-threshold"));

  inputs.far_threshold = 1;
  add_to_injections({{"far", far}, {"optimal_snr_net", snr}});
  EXPECT_THAT(refusal(), HasSubstr("Leave that flag out"));
  add_to_injections({{"far", far}, {"name", ones}, {"optimal_snr_net", snr}});
  EXPECT_THAT(refusal(), HasSubstr("'name' may mark injections into O1 and O2"));
  const Array distant = found.redshift > 0.8;
  add_to_injections(
      {{"far", far}, {"semianalytic_observed_phase_maximized_snr_net", where(distant, 11.0, 0.0)}});
  EXPECT_EQ(loaded(), expected_of(nearby | distant));
  inputs.snr_threshold.reset();
  EXPECT_THAT(refusal(), HasSubstr("with --snr-threshold"));
}

TEST_P(Columns, AFlagSaysWhichInjectionsAreFound) {
  add_to_injections({{"detected", nearby}, {"snr", snr}});
  EXPECT_EQ(loaded(), expected_of(nearby));
  inputs.snr_threshold = 10;
  EXPECT_EQ(loaded(), expected_of(nearby));
  inputs.snr_threshold = 4;
  EXPECT_THAT(refusal(), HasSubstr("must be what the threshold gives"));
  inputs.snr_threshold.reset();
  add_to_injections({{"found", ones / 2}});
  EXPECT_THAT(refusal(), HasSubstr("is 0.5, but must be 0 or 1"));
}

TEST_P(Columns, DoubtfulOnesAreRefusedUntilTheyAreIgnored) {
  for (const char* name : {"weight", "w", "log_weights", "weights_1ifo", "p_det", "found_gstlal",
                           "mask", "optimal_snr_net", "pastro_cwb", "sampling_pdf_z", "lnpdraw_z",
                           "log_prior", "jacobian", "Tobs", "mass_frame", "far_units"}) {
    add_to_injections({{name, snr}});
    inputs.ignored_injection_columns = {};
    EXPECT_THAT(refusal(), AllOf(HasSubstr(join("'", name, "' may ")),
                                 HasSubstr("--ignore-injection-column")));
    inputs.ignored_injection_columns = {name};
    EXPECT_EQ(loaded(), expected()) << name;
  }
  for (const char* name : {"weights", "ln_weight", "logwt", "mask", "n_samples", "pe_prior"}) {
    add_to_event({{name, event.redshift}});
    inputs.ignored_event_columns = {};
    EXPECT_THAT(refusal(), AllOf(HasSubstr(name), HasSubstr("--ignore-event-column")));
    inputs.ignored_event_columns = {name};
    EXPECT_EQ(loaded(), expected()) << name;
  }
}

TEST_P(Columns, HarmlessOnesChangeNothing) {
  NamedColumns of_event = {{"weights", w::ones_like(event.redshift)}}, of_injections;
  for (const char* name : {"ra", "dec", "psi", "phase", "geocent_time", "chi_eff", "log_prior",
                           "network_matched_filter_snr", "H1_optimal_snr", "luminosity_distance",
                           "p_astro", "far", "reference_frame", "tilt_1", "chirp_mass"}) {
    of_event.emplace_back(name, event.redshift);
  }
  for (const char* name :
       {"right_ascension", "declination", "distance", "gps_time", "inclination", "mass1", "mass2",
        "optimal_snr_net", "optimal_snr_h", "pastro_cwb", "detection_statistic_mbta", "n_found",
        "redshift_sampling_pdf", "mass1_source_mass2_source_sampling_pdf"}) {
    of_injections.emplace_back(name, snr);
  }
  add_to_event(of_event);
  write_injections(plus(plus(o3_columns(), of_injections), {{"far_cwb", far}}));
  inputs.far_threshold = 100;
  EXPECT_NEAR(loaded(), expected_of(nearby), 1e-10);
}

TEST_P(Columns, TheAnalysisTimeHasAKnownUnit) {
  inputs.injection_spins = Spins::included;
  constexpr double two_years = 63'115'200;
  for (const Settings& settings : {Settings{{"analysis_time", 2}},
                                   {{"analysis_time_yr", 2}},
                                   {{"analysis_time_s", two_years}},
                                   {{"total_analysis_time", two_years}, {"analysis_time", 2}}}) {
    add_to_injections({}, settings);
    EXPECT_EQ(years(), 2);
  }
  add_to_injections({}, {{"analysis_time", two_years}, {"format_version", 1}});
  EXPECT_THAT(refusal(), HasSubstr("call it analysis_time_s"));
  add_to_injections({}, {{"analysis_time", 86'400}});
  EXPECT_THAT(refusal(), HasSubstr("call it analysis_time_s"));
  add_to_injections({}, {{"total_analysis_time", 2}});
  EXPECT_THAT(refusal(), HasSubstr("call it analysis_time_yr"));
  add_to_injections({}, {{"total_analysis_time", two_years}, {"analysis_time", 3}});
  EXPECT_THAT(refusal(), HasSubstr("analysis_time is 3 years, but total_analysis_time makes 2"));
}

TEST_P(Columns, TheRateNeedsToKnowWhetherThePriorCoversSpins) {
  add_to_injections({}, {{"analysis_time", 2}});
  EXPECT_THAT(refusal(), HasSubstr("changes the rate by a factor of 4. Give --injection-spins"));
  add_to_injections({{"chi_eff", ones / 2}});
  EXPECT_THAT(refusal(), HasSubstr("has 'chi_eff' but not both a_1 and cos_tilt_1"));
  add_to_injections({{"a_1", ones / 2}, {"cos_tilt_1", ones / 2}}, {{"analysis_time", 2}});
  EXPECT_EQ(loaded(), expected());
}

/// The table's prior as a density in other variables, by the determinant of their Jacobian.
Array prior_in(const Variables& variables, const Table& table) {
  const auto change = [&](const Array& x) {
    const Array m1 = variables.frame == Frame::detector ? x[0] * (1 + x[2]) : x[0];
    return w::stack({m1, variables.secondary_mass ? m1 * x[1] : x[1],
                     variables.distance ? (1 + x[2]) * comoving_distance(x[2]) : x[2]});
  };
  const Array points = w::stack({table.mass_1, table.mass_ratio, table.redshift}, 1);
  return table.prior / w::vmap([&](const Array& x) { return det(w::jacfwd(change)(x)); })(points);
}

TEST_P(Columns, APriorIsConvertedFromTheVariablesThatAreNamed) {
  for (int bits = 0; bits < 8; ++bits) {
    const Variables variables{bits % 2 == 1 ? Frame::detector : Frame::source, (bits & 2) != 0,
                              (bits & 4) != 0};
    Table samples = event, injections = found;
    samples.prior = prior_in(variables, event);
    injections.prior = prior_in(variables, found);
    write_event(columns_of(samples));
    write_injections(columns_of(injections));
    inputs.event_prior_in = inputs.injection_prior_in = variables;
    EXPECT_NEAR(loaded(), expected(), 1e-9) << variables.text();
  }
  write_injections(o3_columns());
  EXPECT_THAT(refusal(), HasSubstr("--injection-prior-in cannot apply"));
  inputs.event_prior = EventPrior::comoving;
  EXPECT_THAT(refusal(), HasSubstr("give only one"));
}

TEST_P(Columns, APriorBesideOtherVariablesIsNotGuessedAt) {
  const Array mass_2 = found.mass_1 * found.mass_ratio;
  const NamedColumns masses = {{"m1", found.mass_1}, {"m2", mass_2}, {"z", found.redshift}};
  write_injections(plus(masses, {{"prior", found.prior}}));
  EXPECT_THAT(refusal(), HasSubstr("--injection-prior-in m1,m2,z or --injection-prior-in m1,q,z"));
  write_injections(plus(masses, {{"q", found.mass_ratio}, {"p_draw", found.prior}}));
  EXPECT_THAT(refusal(), HasSubstr("'p_draw' is a density in m1,m2,z"));
  add_to_injections({{"mass_2", mass_2}});
  EXPECT_EQ(loaded(), expected());

  const Variables detector{.frame = Frame::detector, .distance = true};
  const NamedColumns seen = {{"mass_1", event.mass_1 * (1 + event.redshift)},
                             {"q", event.mass_ratio},
                             {"prior", prior_in(detector, event)}};
  write_event(plus(seen, {{"luminosity_distance", luminosity_distance(event.redshift)}}));
  EXPECT_THAT(refusal(), HasSubstr("--mass-frame"));
  inputs.mass_frame = Frame::detector;
  EXPECT_THAT(refusal(), HasSubstr("--event-prior-in m1_det,q,dL"));
  inputs.event_prior_in = detector;
  EXPECT_NEAR(loaded(), expected(), 1e-9);
  write_event(plus(seen, {{"luminosity_distance", luminosity_distance(event.redshift) / 1000}}));
  EXPECT_THAT(refusal(), HasSubstr("probably in Gpc"));
}

TEST_P(Columns, ThoseThatRepeatAQuantityMustAgree) {
  add_to_injections(
      {{"ln_prior", log(found.prior)}, {"m1_det", found.mass_1 * (1 + found.redshift)}});
  EXPECT_EQ(loaded(), expected());
  add_to_injections({{"ln_prior", log(found.prior / 4)}});
  EXPECT_THAT(refusal(), HasSubstr("must be the logarithm of prior"));
  add_to_injections({{"m1_det", found.mass_1}});
  EXPECT_THAT(refusal(), HasSubstr("must be the source-frame mass"));
  add_to_injections({{"mass_2", found.mass_1 / 10}});
  EXPECT_THAT(refusal(), HasSubstr("must be mass_1 times mass_ratio"));
  write_injections(plus(o3_columns(), {{"prior", found.prior}, {"q", found.mass_ratio}}));
  inputs.injection_spins = Spins::included;
  EXPECT_THAT(refusal(), HasSubstr("'sampling_pdf' may be a density"));
}

TEST_P(Columns, EventsMustPassTheInjectionsThreshold) {
  add_to_injections({{"far", far}});
  add_to_event({{"far", w::full({40}, 0.5)}});
  inputs.far_threshold = 1;
  EXPECT_EQ(loaded(), expected_of(nearby));
  inputs.far_threshold = 0.25;
  EXPECT_THAT(refusal(), HasSubstr("is 0.5, but must be within --far-threshold"));
}

using TextColumns = Folder;

TEST_F(TextColumns, HoldWordsForFlagsAndRuns) {
  const auto count = [&] { return load_inputs(inputs).catalogue.injections.m1.size(); };
  const std::string head = "# total_generated = 99\nm1,q,z,prior,", row = "30,1,0.1,2,";
  write("injections.txt", head + "found\n" + row + "True\n" + row + "False\n" + row + "TRUE\n");
  EXPECT_EQ(count(), 2);

  std::string text = head + "far,optimal_snr_net,run\n";
  for (int i = 0; i < 20; ++i) text += join(row, "inf,30,o3_part", i, "\n");
  write("injections.txt", text + row + "inf,30,O2\n" + row + "inf,3,O1\n");
  inputs.far_threshold = 1;
  inputs.snr_threshold = 10;
  EXPECT_EQ(count(), 1);

  inputs.labels = {"C01:Mixed"};
  EXPECT_THAT(refusal(), HasSubstr("no file of events is HDF5"));
}

TEST_F(TextColumns, ASimulationOfManyYearsIsReadBack) {
  const Simulation slow =
      simulate(smooth, {.rate = 1e-8, .events = 3, .samples = 40, .generated = 2000});
  ASSERT_GT(slow.analysis_time, 1e5);
  save(slow, folder);
  const Catalogue read = load_catalogue(folder / "events.npz", folder / "injections.npz");
  EXPECT_EQ(read.analysis_time.value_or(0).item<double>(), slow.analysis_time);
}

}  // namespace
}  // namespace population::fixture
