// Injections in the layouts of the O4 releases, and with detector-frame masses or distances.
#include "tests/examples/population_layouts.h"

namespace population::fixture {
namespace {

using testing::HasSubstr;

class O4Injections : public Folder {
 protected:
  void SetUp() override {
    Folder::SetUp();
    write("event.txt",
          text_of(merged(columns_of(event), cosine_spins(*with_scattered_spins(event).spins))));
    inputs.far_threshold = 1;
  }

  void write_text(const NamedColumns& columns) {
    write("injections.txt", "# total_generated = 9000\n" + text_of(columns));
  }

  void expect_read(const Table& wanted) const {
    expect_same_table(read_tables(inputs, wanted.spins.has_value()).injections, wanted);
  }

  const Table spinning = with_scattered_spins(found);
  const Table spinless = {found.mass_1, found.mass_ratio, found.redshift, found.prior};
  const NamedColumns factors = o4_columns(spinning, O4Layout::factors);
  const Array stretch = 1 + found.redshift, mass_2 = found.mass_1 * found.mass_ratio;
};

#ifdef WEIR_HAS_HDF5
TEST_F(O4Injections, AreReadInEachLayoutOfTheReleases) {
  inputs.injections = folder / "o4.hdf";
  for (const O4Layout layout : o4_layouts) {
    SCOPED_TRACE(static_cast<int>(layout));
    Writer(inputs.injections)
        .compound("events", with_missed_rows(o4_columns(spinning, layout)))
        .attribute("/", "total_generated", 9000)
        .attribute("/", "num_accepted", 5000)
        .attribute("/", "gps_start", 1'366'933'504)
        .attribute("/", "total_analysis_time", 63'115'200)
        .attribute("/", "total_analysis_time_1ifo", 17'051'365);
    inputs.snr_threshold.reset();
    if (layout != O4Layout::factors) {
      EXPECT_THAT(refusal(), HasSubstr("with --snr-threshold"));
      inputs.snr_threshold = 10;
    }
    expect_read(spinning);
    expect_read(spinless);
    EXPECT_EQ(read_tables(inputs, false).generated, 9000);
    EXPECT_EQ(read_tables(inputs, false).analysis_time, 2);
  }
  inputs.events = {inputs.injections};
  EXPECT_THAT(refusal(), HasSubstr("are the files swapped?"));
}

TEST_F(O4Injections, AFaultIsPlacedInItsRow) {
  inputs.injections = folder / "o4.hdf";
  inputs.total_generated = 9000;
  const Array wrong = where(weir::arange(stretch.size()) == 7, std::nan(""), stretch);
  Writer(inputs.injections).compound("events", merged(factors, {{"lnpdraw_z", wrong}}));
  EXPECT_THAT(refusal(), HasSubstr("events/lnpdraw_z[7] is nan, but must be finite"));
}
#endif

TEST_F(O4Injections, AreReadFromTextToo) {
  write_text(factors);
  expect_read(spinning);
  // Without the azimuths' factors, the density is already integrated over the azimuths.
  write_text(without(factors, {"lnpdraw_spin1_az", "lnpdraw_spin2_az"}));
  expect_read(spinning);
}

TEST_F(O4Injections, AJointDensityReplacesItsMarginals) {
  write_text(merged(o4_columns(spinning, O4Layout::joint_cartesian), {{"lnpdraw_z", stretch}}));
  inputs.snr_threshold = 10;
  expect_read(spinning);
}

TEST_F(O4Injections, FactorsThatAreNotOneDensityAreRefused) {
  const std::pair<NamedColumns, const char*> faults[] = {
      {without(factors, {"lnpdraw_z"}), "no lnpdraw_ column gives the density of redshift"},
      {without(factors, {"lnpdraw_spin2_polar"}), "gives the density of spin2_polar_angle"},
      {without(factors, {"lnpdraw_mass1"}), "_GIVEN_mass1_source' is conditional on a variable"},
      {without(factors, {"lnpdraw_spin"}), "Give --injection-spins excluded if"},
      {without(factors, {"spin"}), "has no spins"},
      {without(factors, {"weights"}), "'semianalytic_weights_1ifo' may weight the injections"},
      {merged(factors, {{"lnpdraw_luminosity_distance", stretch}}),
       "another lnpdraw_ column covers"},
      {merged(factors, {{"lnpdraw_lambda1", stretch}}),
       "'lnpdraw_lambda1' is a density in variables"},
      {merged(factors, {{"lnpdraw_spin1z", stretch}}),
       "'lnpdraw_spin1z' is a density in variables"},
      {merged(factors, {{"lnpdraw_inclination_GIVEN_z", stretch}}), "may be a density"},
      {merged(factors, {{"weights_1ifo", stretch}}), "'weights_1ifo' may weight the injections"},
      {merged(factors, {{"lnpdraw_z", 1000 * stretch}}), "the density from lnpdraw_* is inf"}};
  for (const auto& [columns, message] : faults) {
    write_text(columns);
    EXPECT_THAT(refusal(), HasSubstr(message));
  }
}

TEST_F(O4Injections, FlagsMustAgreeWithTheFactors) {
  write_text(factors);
  inputs.injection_spins = Spins::excluded;
  EXPECT_THAT(refusal(), HasSubstr("so --injection-spins excluded cannot apply"));
  write_text({{"mass1_source", found.mass_1},
              {"q", found.mass_ratio},
              {"z", found.redshift},
              {"far", stretch / 10},
              {"lnpdraw_mass1_source_q_z", log(4 * found.prior)}});
  expect_read(spinless);
  inputs.injection_prior_in = Variables{};
  EXPECT_THAT(refusal(), HasSubstr("so --injection-prior-in cannot apply"));
}

TEST_F(O4Injections, DetectorFrameMassesAndDistancesAreConverted) {
  inputs.far_threshold.reset();
  inputs.injection_spins = Spins::excluded;
  const Array distance = luminosity_distance(found.redshift);
  const Array slope = luminosity_slope(found.redshift);
  const Array density = 4 * found.prior / (found.mass_1 * square(stretch) * slope);
  const NamedColumns seen = {{"mass1_detector", found.mass_1 * stretch},
                             {"mass2_detector", mass_2 * stretch},
                             {"luminosity_distance", distance}};
  const std::string joint = "lnpdraw_mass1_detector_mass2_detector_luminosity_distance";
  write_text(merged(seen, {{joint, log(density)}}));
  expect_read(spinless);
  // In a cosmology with half the Hubble constant, the file's own derivative applies.
  write_text(merged(seen, {{joint, log(density / 2)},
                           {"redshift", found.redshift},
                           {"luminosity_distance", 2 * distance},
                           {"dluminosity_distance_dredshift", 2 * slope}}));
  expect_read(spinless);

  write_text(merged(seen, {{"prior", density}}));
  EXPECT_THAT(refusal(), HasSubstr("--injection-prior-in m1_det,m2_det,dL"));
  inputs.injection_prior_in = Variables{Frame::detector, true, true};
  expect_read(spinless);
  write_text(merged(seen, {{"prior", density}, {"luminosity_distance", distance / 1000}}));
  EXPECT_THAT(refusal(), HasSubstr("probably in Gpc"));
  write_text({{"m1", found.mass_1},
              {"m2", mass_2},
              {"luminosity_distance", distance},
              {"prior", density}});
  EXPECT_THAT(refusal(), HasSubstr("the frame of 'm1' is unclear"));
}

}  // namespace
}  // namespace population::fixture
