// The result files of Bilby and PESummary, as JSON and as HDF5.
#include "population/inputs/input_limits.h"
#include "tests/examples/population_layouts.h"

namespace population::fixture {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

class ResultFiles : public Folder {
 protected:
  void SetUp() override {
    Folder::SetUp();
    write("injections.txt",
          "# total_generated = 2000\n" +
              text_of(merged(columns_of(found), cosine_spins(*with_scattered_spins(found).spins))));
  }

  /// The samples, with the density that a named prior gives them in a text file.
  Table under(EventPrior name) const {
    const Inputs named{
        .events = {folder / "event.txt"}, .injections = inputs.injections, .event_prior = name};
    Table table = samples;
    table.prior = read_tables(named, false).events[0].prior;
    return table;
  }

  Table event_read() const { return read_tables(inputs, true).events.at(0); }
  std::vector<std::string> notes() const { return read_tables(inputs, false).notes; }

  static BilbyPriors changed(BilbyPriors changes) {
    changes.merge(euclidean_priors());
    return changes;
  }

  const Table samples = with_scattered_spins(event);
  const NamedColumns converted = converted_columns(samples);
};

/// The parameter is the files' extension.
class Results : public ResultFiles, public testing::WithParamInterface<std::string> {
 protected:
  void save_bilby(const NamedColumns& columns, const BilbyPriors& priors = euclidean_priors()) {
    inputs.events = {folder / ("a_result." + GetParam())};
    write_bilby(inputs.events[0], columns, priors);
  }

  /// Writes the analyses A and B, of which B holds `columns`. Early versions nest the label last.
  void save_pesummary(bool label_first, const NamedColumns& columns,
                      const BilbyPriors& priors = {}) {
    const NamedColumns other =
        converted_columns(with_scattered_spins(event_of(small().events, 1, 9)));
    std::string analytic;
    for (const auto& [parameter, prior] : priors) {
      analytic +=
          join(analytic.empty() ? "\"" : ", \"", parameter, "\": \"", python_form(prior), "\"");
    }
    const std::string text =
        label_first ? join(R"({"version": {}, "A": {"posterior_samples": )", matrix_json(other),
                           R"(}, "B": {"priors": {"analytic": {)", analytic,
                           R"(}}, "posterior_samples": )", matrix_json(columns), "}}")
                    : join(R"({"posterior_samples": {"A": )", matrix_json(other), R"(, "B": )",
                           matrix_json(columns), "}}");
    inputs.events = {write("summary." + GetParam(), text)};
#ifdef WEIR_HAS_HDF5
    if (GetParam() == "json") return;
    Writer file(inputs.events[0]);
    file.compound(label_first ? "A/posterior_samples" : "posterior_samples/A", other)
        .matrix(label_first ? "B/posterior_samples" : "posterior_samples/B", columns);
    for (const auto& [parameter, prior] : priors) {
      file.strings("B/priors/analytic/" + parameter, {python_form(prior)});
    }
#endif
  }
};

INSTANTIATE_TEST_SUITE_P(Formats, Results, testing::ValuesIn(result_formats()),
                         [](const auto& format) { return format.param; });

TEST_P(Results, BilbyNeedsNoFlags) {
  const NamedColumns components =
      without(converted, {"mass_1_", "mass_2_", "mass_ratio", "redshift"});
  for (const NamedColumns& columns : {converted, sampled_columns(samples), components}) {
    save_bilby(columns);
    expect_same_table(event_read(), under(EventPrior::euclidean));
  }
  EXPECT_THAT(notes(), Contains(HasSubstr("the distance (luminosity_distance: PowerLaw)")));
  inputs.mass_frame = Frame::source;
  EXPECT_THAT(refusal(), HasSubstr("so --mass-frame source cannot apply"));
}

TEST_P(Results, BilbysPriorsAreConvertedByTheirJacobian) {
  // With uniform priors, the density is the determinant of the Jacobian of what was sampled.
  const Array points = weir::stack({samples.mass_1, samples.mass_ratio, samples.redshift}, 1);
  const std::pair<const char*, const char*> pairs[] = {{"chirp_mass", "mass_ratio"},
                                                       {"total_mass", "mass_ratio"},
                                                       {"mass_1", "mass_ratio"},
                                                       {"mass_1", "mass_2"},
                                                       {"mass_1_source", "mass_2_source"}};
  for (const auto& pair : pairs) {
    const auto sampled = [&](const Array& x) {
      const Array m1 = x[0] * (1 + x[2]), m2 = m1 * x[1];
      const std::map<std::string, Array> value = {
          {"chirp_mass", pow(m1 * m2, 0.6) / pow(m1 + m2, 0.2)},
          {"total_mass", m1 + m2},
          {"mass_1", m1},
          {"mass_2", m2},
          {"mass_ratio", x[1]},
          {"mass_1_source", x[0]},
          {"mass_2_source", x[0] * x[1]}};
      return weir::stack(
          {value.at(pair.first), value.at(pair.second), luminosity_distance(x[2]) / 1000});
    };
    BilbyPriors priors = changed({{"chirp_mass", {"Constraint"}}, {"mass_ratio", {"Constraint"}}});
    priors[pair.first] = priors[pair.second] = priors["luminosity_distance"] = {"Uniform"};
    save_bilby(converted, priors);
    Table wanted = samples;
    wanted.prior =
        weir::vmap([&](const Array& x) { return det(weir::jacfwd(sampled)(x)); })(points);
    SCOPED_TRACE(join(pair.first, ", ", pair.second));
    expect_same_table(event_read(), wanted);
  }
}

TEST_P(Results, BilbysCosmologicalPriorsAreKnown) {
  Table wanted = under(EventPrior::comoving);
  save_bilby(
      converted,
      changed({{"luminosity_distance", {"UniformSourceFrame", "cosmology", "\"Planck15_LAL\""}}}));
  expect_same_table(event_read(), wanted);
  save_bilby(converted, changed({{"luminosity_distance", {"UniformComovingVolume"}}}));
  wanted.prior *= 1 + wanted.redshift;
  expect_same_table(event_read(), wanted);
}

TEST_P(Results, APriorThatCannotBeEvaluatedAsksForTheFlag) {
  const std::pair<BilbyPriors, const char*> faults[] = {
      {changed({{"luminosity_distance", {"DeltaFunction"}}}),
       "(luminosity_distance: DeltaFunction)"},
      {changed({{"luminosity_distance", {"UniformSourceFrame", "cosmology", "\"WMAP9\""}}}),
       "other than Planck's"},
      {changed({{"luminosity_distance", {"Prior"}}}), "states no prior for the distance"},
      {changed({{"chirp_mass", {"Gaussian"}}}), "the masses (chirp_mass: Gaussian"},
      {changed({{"tilt_2", {"Uniform"}}}), "tilt_2: Uniform) cannot be evaluated"},
      {{}, "log_prior may be a sampler's own"}};
  const Array named = under(EventPrior::euclidean).prior;
  for (const auto& [priors, message] : faults) {
    save_bilby(converted, priors);
    inputs.event_prior.reset();
    EXPECT_THAT(refusal(),
                AllOf(HasSubstr(message), HasSubstr("--event-prior euclidean or comoving")));
    inputs.event_prior = EventPrior::euclidean;
    EXPECT_TRUE(weir::allclose(read_tables(inputs, false).events[0].prior, named).item<bool>());
  }
}

TEST_P(Results, TheFlagMustAgreeWithBilbysPriors) {
  save_bilby(converted);
  inputs.event_prior = EventPrior::euclidean;
  expect_same_table(event_read(), under(EventPrior::euclidean));
  inputs.event_prior = EventPrior::comoving;
  EXPECT_THAT(refusal(),
              HasSubstr("(luminosity_distance: PowerLaw) is not that of --event-prior comoving"));
  inputs.ignored_event_columns = {"priors"};
  expect_same_table(event_read(), under(EventPrior::comoving));

  inputs.ignored_event_columns = {};
  inputs.event_prior = EventPrior::euclidean;
  save_bilby(converted, changed({{"mass_ratio", {"Uniform"}}}));
  EXPECT_THAT(refusal(), HasSubstr("mass_ratio: Uniform) is not that of --event-prior euclidean"));
  save_bilby(converted, changed({{"a_1", {"PowerLaw", "alpha", "2"}}}));
  EXPECT_THAT(refusal_of([&] { event_read(); }), HasSubstr("is not uniform and isotropic"));
  EXPECT_THAT(notes(), Contains(HasSubstr("replaces a file's own prior for the spins")));
}

TEST_P(Results, AlignedSpinsServeOnlyAModelWithoutSpins) {
  BilbyPriors priors = changed({{"chi_1", {"AlignedSpin"}}, {"chi_2", {"AlignedSpin"}}});
  for (const char* name : {"a_1", "a_2", "tilt_1", "tilt_2"}) priors.erase(name);
  save_bilby(merged(without(sampled_columns(samples), {"a_", "tilt"}),
                    {{"chi_1", samples.spins->a_1}, {"chi_2", samples.spins->a_2}}),
             priors);
  Table wanted = under(EventPrior::euclidean);
  wanted.spins.reset();
  expect_same_table(read_tables(inputs, false).events[0], wanted);
  EXPECT_THAT(refusal_of([&] { event_read(); }), HasSubstr("has aligned spins"));
}

TEST_P(Results, AFaultIsPlacedInItsSample) {
  save_bilby(
      merged(converted, {{"redshift", where(weir::arange(40) == 3, -1.0, samples.redshift)}}));
  EXPECT_THAT(refusal(), HasSubstr("/redshift[3] is -1, but must be positive"));
  save_bilby(merged(converted, {{"redshift", weir::ones({2})}}));
  EXPECT_THAT(refusal(), HasSubstr("'redshift' has shape"));
  save_bilby(merged(converted, {{"weights", samples.redshift}}));
  EXPECT_THAT(refusal(), HasSubstr("resample them first"));
}

TEST_P(Results, PesummaryIsReadInBothNestings) {
  for (const bool label_first : {true, false}) {
    save_pesummary(label_first, converted);
    inputs.labels = {};
    EXPECT_THAT(refusal(), HasSubstr("Choose one with --label: A, B"));
    inputs.labels = {"B"};
    inputs.event_prior.reset();
    EXPECT_THAT(refusal(), HasSubstr("--event-prior euclidean or comoving"));
    inputs.event_prior = EventPrior::comoving;
    expect_same_table(event_read(), under(EventPrior::comoving));
    inputs.labels = {"A"};
    EXPECT_EQ(event_read().mass_1.size(), 9);
  }
  inputs.labels = {"B"};
  save_pesummary(false, merged(converted, {{"event_id", floor(weir::arange(40) / 20.0)}}));
  EXPECT_THAT(refusal(), HasSubstr("holds several events (0, 1)"));
  save_pesummary(false, sampled_columns(samples));
  EXPECT_THAT(refusal(), HasSubstr("the frame of its chirp_mass is not stated"));
  inputs.mass_frame = Frame::detector;
  expect_same_table(event_read(), under(EventPrior::comoving));
}

TEST_P(Results, PesummarysPriorsAreOnlyCompared) {
  save_pesummary(true, converted, euclidean_priors());
  inputs.labels = {"B"};
  EXPECT_THAT(refusal(), HasSubstr("The file states the euclidean prior, which holds unless"));
  inputs.event_prior = EventPrior::euclidean;
  EXPECT_THAT(notes(), testing::IsEmpty());
  inputs.event_prior = EventPrior::comoving;
  expect_same_table(event_read(), under(EventPrior::comoving));
  EXPECT_THAT(notes(), Contains(HasSubstr("right only if the samples were reweighted")));
}

TEST_P(Results, AFolderOfThemIsACatalogue) {
  for (const std::string& name : {"a_result." + GetParam(), std::string("b_result.json")}) {
    write_bilby(folder / "pe" / name, converted, euclidean_priors());
  }
  write("pe/a_corner.png", "");
  inputs.events = {folder / "pe"};
  EXPECT_EQ(read_tables(inputs, true).census.events, 2);
  inputs.labels = {"C01:Mixed"};
  EXPECT_THAT(notes(), Contains(HasSubstr("whatever --label says")));
}

TEST_F(ResultFiles, JsonBesideOtherTablesIsReadOnlyIfItIsNamedForANewEvent) {
  write("pe/GW150914.dat", text_of(columns_of(event)));
  write("pe/config.json", "{}");
  write_bilby(folder / "pe/GW150914_result.json", converted, euclidean_priors());
  inputs.events = {folder / "pe"};
  EXPECT_EQ(loaded(), expected());
  EXPECT_THAT(notes(), Contains(HasSubstr("GW150914_result.json, config.json")));
  write_bilby(folder / "pe/GW151226_result.json", converted, euclidean_priors());
  EXPECT_EQ(read_tables(inputs, false).census.events, 2);
}

TEST_F(ResultFiles, EarlyBilbyGivesItsPriorsInPythonsForm) {
  std::string text = bilby_json(converted, {}), priors;
  for (const auto& [parameter, prior] : euclidean_priors()) {
    priors += join("\"", parameter, "\": \"", python_form(prior), "\", ");
  }
  text.insert(text.find("\"__prior_dict__\""), priors);
  inputs.events = {write("a.json", "\xEF\xBB\xBF" + text)};
  expect_same_table(event_read(), under(EventPrior::euclidean));
}

TEST_F(ResultFiles, AChirpMassBesideAPriorColumnIsNotGuessedAt) {
  write("event.txt", text_of(merged(without(columns_of(event), {"mass_1"}),
                                    {{"chirp_mass_source", event.mass_1}})));
  EXPECT_THAT(refusal(), HasSubstr("a density in the chirp mass"));
}

TEST_F(ResultFiles, MalformedJsonIsRefused) {
  const auto columns = [](const char* mass_1) {
    return join(R"({"posterior": {"mass_1_source": )", mass_1,
                R"(, "q": [1], "z": [1], "prior": [1]}})");
  };
  const std::pair<std::string, const char*> faults[] = {
      {"", "is empty"},
      {"[1]", "must hold one JSON object"},
      {R"({"alpha": 3})", "has no posterior samples in"},
      {"{\n\"a\": NaN,\n}", "line 3: is not JSON at '}'"},
      {"{\n\"posterior\": [1,", "line 2: is cut short"},
      {R"({"a": 1e999})", "too large"},
      {"\x1f\x8b", "is compressed with gzip"},
      {std::string("\xff\xfe{\0}\0", 6), "UTF-16"},
      {std::string(limits::result_json_depth + 1, '['), "is nested more than 64 deep"},
      {columns("3"), "posterior/mass_1_source must be a list"},
      {columns("[]"), "holds no samples"},
      {columns("[-Infinity]"), "posterior/mass_1_source[0] is -inf"},
      {columns("[NaN]"), "posterior/mass_1_source[0] is nan"},
      {columns(R"(["30"])"), R"(mass_1_source[0] is "30", which is not a number)"},
      {columns(R"([30], "mass_1_source": [40])"),
       R"(line 1: the key "mass_1_source" is given twice)"},
      {R"({"posterior_samples": {"parameter_names": [1], "samples": []}})", "a list of strings"},
      {R"({"posterior_samples": {"parameter_names": ["q"], "samples": 1}})", "a list of rows"},
      {R"({"posterior_samples": {"parameter_names": ["q", "z"], "samples": [[1, 1], [1]]}})",
       "samples[1] must be a list of 2 values"}};
  for (const auto& [text, message] : faults) {
    inputs.events = {write("a.json", text)};
    EXPECT_THAT(refusal(), HasSubstr(message));
  }
  std::filesystem::resize_file(inputs.events[0], limits::result_json_bytes + 1);
  EXPECT_THAT(refusal(), HasSubstr("has more than 1073741824 bytes"));
  inputs.injections = std::exchange(inputs.events[0], folder / "event.txt");
  EXPECT_THAT(refusal(), HasSubstr("is JSON, which is read only for events"));
}

#ifdef WEIR_HAS_HDF5
TEST_F(ResultFiles, MalformedHdf5IsRefused) {
  inputs.events = {folder / "a.h5"};
  Writer(inputs.events[0]).group("data/posterior", {{"block0_values", event.mass_1}});
  EXPECT_THAT(refusal(), HasSubstr("in the HDF5 format of pandas"));
  const NamedColumns flat = {{"samples", event.mass_1}};
  Writer(inputs.events[0])
      .group("posterior_samples/A", flat)
      .strings("posterior_samples/A/parameter_names", {"q", "z"});
  EXPECT_THAT(refusal(), HasSubstr("samples must have a row of 2 numbers for each sample"));
  Writer(inputs.events[0])
      .group("posterior_samples/A", merged(flat, {{"parameter_names", event.mass_1}}));
  EXPECT_THAT(refusal(), HasSubstr("parameter_names must hold from 1 to 4096 strings"));
}
#endif

}  // namespace
}  // namespace population::fixture
