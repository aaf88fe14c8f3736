// HDF5 files, written here through the C API.
#include <cmath>
#include <cstdlib>
#include <limits>

#include "tests/examples/population_fixture.h"

#ifdef WEIR_HAS_HDF5
#include <hdf5.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include <cerrno>

#include "tests/examples/population_hdf5_writer.h"

namespace {
int flock_error = 0;  // If not zero, every flock() fails with this errno.
}

/// Takes the place of the C library's function, for the HDF5 library too.
extern "C" int flock(int fd, int operation) noexcept {
  if (flock_error == 0) return static_cast<int>(syscall(SYS_flock, fd, operation));
  errno = flock_error;
  return -1;
}
#endif

namespace population::fixture {
namespace {

using testing::HasSubstr;
using Hdf5 = Folder;

#ifndef WEIR_HAS_HDF5

TEST_F(Hdf5, IsRefusedWithoutTheLibrary) {
  inputs.events = {write("event.h5", "")};
  EXPECT_THAT(refusal(), HasSubstr("event.h5: this program was built without HDF5"));
}

#else

namespace w = weir;

TEST_F(Hdf5, EventsAgreeWithTextAndNpz) {
  const double from_text = loaded();
  inputs.events = {folder / "event.npz"};
  std::map<std::string, Array> members;
  for (const auto& [name, column] : columns_of(event)) members[name] = expand_dims(column, 0);
  w::save_npz(inputs.events[0], members);
  EXPECT_EQ(loaded(), from_text);
  inputs.events = {folder / "event.h5"};
  for (const char* table :
       {"C01:Mixed/posterior_samples", "posterior_samples", "Overall_posterior"}) {
    Writer(inputs.events[0]).compound(table, columns_of(event));
    EXPECT_EQ(loaded(), from_text) << table;
  }
}

TEST_F(Hdf5, AnalysesAreChosenByLabel) {
  inputs.event_prior = EventPrior::comoving;
  const double from_text = loaded();
  const auto pesummary = [](const Table& t) {
    return NamedColumns{{"mass_1", t.mass_1 * (1 + t.redshift)},
                        {"log_prior", -t.mass_1},
                        {"mass_1_source", t.mass_1},
                        {"mass_ratio", t.mass_ratio},
                        {"redshift", t.redshift},
                        {"log_likelihood", t.mass_1}};
  };
  inputs.events = {folder / "event.h5"};
  Writer(inputs.events[0])
      .compound("A/posterior_samples", pesummary(event_of(small().events, 1, 9)))
      .compound("B/posterior_samples", pesummary(event))
      .dataset("version/pesummary", H5T_NATIVE_INT, 1, nullptr);
  EXPECT_THAT(refusal(), testing::EndsWith("Choose one with --label: A, B"));
  inputs.labels = {"C"};
  EXPECT_THAT(refusal(), HasSubstr("has no analysis labelled C. It holds A, B"));
  inputs.labels = {"C", "B", "A"};
  EXPECT_EQ(loaded(), from_text);
  inputs.event_prior.reset();
  EXPECT_THAT(refusal(), HasSubstr("log_prior may be a sampler's own"));
}

TEST_F(Hdf5, InjectionsAreFoundByAnyPipeline) {
  // A second copy of the injections is missed, and has values that could not be used.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Array one = w::ones_like(found.mass_1), even = w::arange(one.size()) % 2 == 0;
  NamedColumns columns = o3_columns();
  columns[3].second *= 0.5;
  columns.emplace_back("mixture_weight", 0.5 * one);
  for (auto& [name, values] : columns) values = w::concatenate({values, 0 * one});
  columns.emplace_back("far_cwb", w::concatenate({where(even, 0.1, infinity), 0.25 * one}));
  columns.emplace_back("ifar_mbta", w::concatenate({where(even, std::nan(""), 5.0), 0 * one}));
  inputs.injections = folder / "o3.hdf5";
  Writer(inputs.injections)
      .injections(columns)
      .attribute("injections", "total_generated", 2000)
      .attribute("/", "analysis_time_s", 63'115'200);

  EXPECT_THAT(refusal(), HasSubstr("--far-threshold"));
  inputs.far_threshold = 0.25;
  EXPECT_NEAR(loaded(), expected(), 1e-10);
  EXPECT_EQ(load_inputs(inputs).catalogue.analysis_time.value_or(0).item<double>(), 2);
  inputs.far_threshold = 0.01;
  EXPECT_THAT(refusal(), HasSubstr("has no injection under"));
  inputs.far_threshold = 1;
  EXPECT_THAT(refusal(),
              HasSubstr("injections/mass1_source[" + std::to_string(one.size()) + "] is 0"));
}

TEST_F(Hdf5, EarlyRunsAreFoundByTheirSnr) {
  const std::int64_t rows = found.mass_1.size();
  NamedColumns columns = o3_columns();
  columns.emplace_back("far_gstlal", w::zeros({rows}));
  columns.emplace_back("optimal_snr_net", w::arange(rows) + 9.5);
  std::vector<const char*> runs(rows, "o3");
  runs[0] = "o1", runs[1] = "o2";
  std::string joined;
  for (const char* run : runs) joined += run;
  inputs = {.events = inputs.events,
            .injections = folder / "o3.hdf5",
            .far_threshold = 1,
            .total_generated = generated};
  for (const bool variable : {false, true}) {
    {
      Writer file(inputs.injections);
      file.injections(columns).dataset(
          "injections/name", file.string_type(variable ? H5T_VARIABLE : 2), rows,
          variable ? static_cast<const void*>(runs.data()) : joined.data());
    }
    inputs.snr_threshold.reset();
    EXPECT_THAT(refusal(), HasSubstr("--snr-threshold"));
    inputs.snr_threshold = 10;
    EXPECT_EQ(load_inputs(inputs).catalogue.injections.m1.size(), rows - 1);
  }
}

TEST_F(Hdf5, WeightsAndFlagsAreUsed) {
  const Array kept = found.redshift < 0.6, weight = 1 + found.redshift;
  NamedColumns columns = columns_of(found);
  columns.back().second *= weight;
  columns.emplace_back("weights", weight);
  inputs.injections = folder / "found.h5";
  inputs.total_generated = generated;
  {
    Writer file(inputs.injections);
    file.injections(columns).dataset("injections/found", file.boolean_type(), kept.size(),
                                     astype(kept, w::u8).to_vector<std::uint8_t>().data());
  }
  const Table cut = w::tree_map([&](const Array& column) { return column[kept]; }, found);
  EXPECT_NEAR(loaded(), likelihood_of(make_catalogue({event}, cut, generated)), 1e-10);
}

TEST_F(Hdf5, AttributesAreUsedOrRefused) {
  inputs.injections = folder / "o3.hdf5";
  const auto with = [&](const auto& add) {
    Writer file(inputs.injections);
    add(file.injections(o3_columns())
            .attribute("injections", "Total_Generated", 2000)
            .attribute("injections", "n_accepted", 500));
  };
  const double seconds = 63'115'200;
  with([&](Writer& file) {
    file.dataset("injections/analysis_time_s", H5T_NATIVE_DOUBLE, 1, &seconds)
        .unit("injections/mass1_source", "solMass");
  });
  EXPECT_EQ(load_inputs(inputs).catalogue.analysis_time.value_or(0).item<double>(), 2);
  with([](Writer& file) { file.attribute("/", "total_generated", 3000); });
  EXPECT_THAT(refusal(), HasSubstr("two attributes 'total_generated', which are 2000 and 3000"));
  with([](Writer& file) { file.unit("injections/mass1_source", "kg"); });
  EXPECT_THAT(refusal(), HasSubstr("injections/mass1_source has the unit 'kg'"));
  with([&](Writer& file) { file.dataset("weights", H5T_NATIVE_DOUBLE, 1, &seconds); });
  EXPECT_THAT(refusal(), HasSubstr("'weights' may weight the injections"));
  with([](Writer& file) { file.attribute("/", "mixture_weight", 2); });
  EXPECT_THAT(refusal(), HasSubstr("'mixture_weight' may weight the injections"));
  inputs.ignored_injection_columns = {"mixture_weight"};
  EXPECT_NEAR(loaded(), expected(), 1e-10);
}

TEST_F(Hdf5, NumberedEventsAreNotMerged) {
  NamedColumns columns = columns_of(event);
  columns.emplace_back("event_id", floor(w::arange(40) / 20.0));
  inputs.events = {folder / "event.h5"};
  Writer(inputs.events[0]).compound("posterior_samples", columns);
  EXPECT_THAT(refusal(), HasSubstr("holds several events (0, 1)"));
}

TEST_F(Hdf5, NeedsNoFileLocksButHeedsAWriters) {
  inputs.events = {folder / "event.h5"};
  {
    Writer file(inputs.events[0]);
    file.compound("posterior_samples", columns_of(event));
    EXPECT_THAT(refusal(), HasSubstr("event.h5: is open for writing"));
  }
  for (const int error : {ENOSYS, ENOLCK, EOPNOTSUPP}) {
    flock_error = error;
    EXPECT_EQ(refusal(), "accepted") << error;
  }
  flock_error = 0;
}

TEST_F(Hdf5, IsRefusedInAnotherLayout) {
  inputs.injections = write("o3.hdf5", "mass_1");
  EXPECT_THAT(refusal(), HasSubstr("o3.hdf5: is not an HDF5 file"));
  Writer(inputs.injections).compound("A/posterior_samples", columns_of(event));
  EXPECT_THAT(refusal(), HasSubstr("has no table 'injections' or 'events'. It holds A"));
  Writer(inputs.injections)
      .dataset("injections/mass1_source", H5T_NATIVE_DOUBLE, 1ULL << 40, nullptr);
  EXPECT_THAT(refusal(), HasSubstr("has more than 20000000 rows"));
  NamedColumns columns = o3_columns();
  columns[2].second = w::ones({2});
  Writer(inputs.injections).injections(columns);
  EXPECT_THAT(refusal(), HasSubstr("'redshift' has shape"));
  inputs.events = {inputs.injections};
  EXPECT_THAT(refusal(), HasSubstr("has no posterior samples in <label>/posterior_samples"));
}

TEST_F(Hdf5, ReadsTheCollaborationsLayout) {
  const char* root = std::getenv("WEIR_DATA_DIR");
  inputs.injections =
      std::filesystem::path(root != nullptr ? root : "") / "gwtc3/lvk_injection_layout.hdf5";
  if (!exists(inputs.injections))
    GTEST_SKIP() << "Set WEIR_DATA_DIR to the folder that holds gwtc3/.";
  inputs.far_threshold = 1;
  EXPECT_THAT(refusal(), HasSubstr("--total-generated"));
  inputs.total_generated = 1e6;
  EXPECT_EQ(load_inputs(inputs).catalogue.injections.m1.size(), 10'935);
  EXPECT_TRUE(std::isfinite(loaded()));
}

#endif

}  // namespace
}  // namespace population::fixture
