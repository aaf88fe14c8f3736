// The spins of events and injections, which are read only for a model that needs them.
#include "tests/examples/population_layouts.h"

namespace population::fixture {
namespace {

using testing::HasSubstr;

class SpinColumns : public Folder {
 protected:
  void SetUp() override {
    Folder::SetUp();
    give_event(cosine_spins(spins));
    give_injections(cosine_spins(*injected.spins));
  }

  void give_event(const NamedColumns& more) const {
    write("event.txt", text_of(merged(columns_of(event), more)));
  }

  void give_injections(const NamedColumns& more) const {
    write("injections.txt",
          "# total_generated = 2000\n" + text_of(merged(columns_of(found), more)));
  }

  std::string spin_refusal() const {
    return refusal_of([&] { read_tables(inputs, true); });
  }

  const Table sampled = with_scattered_spins(event), injected = with_scattered_spins(found);
  const ComponentSpins spins = *sampled.spins;
};

TEST_F(SpinColumns, AreTheSameInEveryForm) {
  const auto forms = [](const ComponentSpins& s) {
    return std::vector{cosine_spins(s),
                       tilt_spins(s),
                       polar_spins(s),
                       cartesian_spins(s),
                       cartesian_spins(s, "spin_"),
                       merged(tilt_spins(s), cosine_spins(s))};
  };
  inputs.injection_spins = Spins::included;
  const auto of_event = forms(spins), of_injections = forms(*injected.spins);
  for (std::size_t form = 0; form < of_event.size(); ++form) {
    SCOPED_TRACE(form);
    give_event(of_event[form]);
    give_injections(of_injections[form]);
    const Tables read = read_tables(inputs, true);
    expect_same_table(read.events[0], sampled);
    expect_same_table(read.injections, injected);
  }
}

TEST_F(SpinColumns, AreNotReadUnlessTheyAreWanted) {
  give_event(merged(cosine_spins(spins), {{"a_1", spins.a_1 + 5}}));
  const Tables read = read_tables(inputs, false);
  EXPECT_FALSE(read.events[0].spins.has_value());
  EXPECT_FALSE(read.injections.spins.has_value());
}

TEST_F(SpinColumns, FollowTheRowsThatAreFoundAndRepeated) {
  const NamedColumns columns = merged(merged(columns_of(found), cosine_spins(*injected.spins)),
                                      {{"gstlal_far", 0 * found.redshift}});
  write("injections.txt", "# total_generated = 9000\n" + text_of(with_missed_rows(columns)));
  inputs.far_threshold = 1;
  const auto twice = [](const Array& column) { return weir::concatenate({column, column}); };
  const Tables read = read_tables(inputs, true, {.events_times = 2, .injections_times = 2});
  expect_same_table(read.events[0], weir::tree_map(twice, sampled));
  expect_same_table(read.injections, weir::tree_map(twice, injected));
}

TEST_F(SpinColumns, ComeWithTheO3Density) {
  write("injections.txt", "# total_generated = 2000\n" + text_of(o3_columns()));
  Table wanted = found;
  const Array one = weir::ones_like(found.mass_1);
  wanted.spins = {0.5 * one, 0.9 * one, -0.8 * one, 0.8 / 0.9 * one};
  expect_same_table(read_tables(inputs, true).injections, wanted);
}

TEST_F(SpinColumns, OutsideTheirRangeAreRefused) {
  const std::pair<NamedColumns, const char*> faults[] = {
      {merged(cosine_spins(spins), {{"a_2", spins.a_2 + 1}}), "but must be from 0 to 1"},
      {merged(cosine_spins(spins), {{"a_1", -spins.a_1}}), "line 2: a_1 is -"},
      {merged(cosine_spins(spins), {{"cos_tilt_1", spins.a_1 + 1}}), "must be from -1 to 1"},
      {merged(tilt_spins(spins), {{"tilt_2", 180 * spins.a_2}}), "from 0 to pi, in radians"},
      {merged(tilt_spins(spins), {{"cos_tilt_1", spins.cos_tilt_2}}), "the cosine of tilt_1"},
      {merged(cartesian_spins(spins), {{"spin2x", spins.a_1 + 1}}), "the length of spin2 is"}};
  for (const auto& [columns, message] : faults) {
    give_event(columns);
    EXPECT_THAT(spin_refusal(), HasSubstr(message));
  }
}

TEST_F(SpinColumns, ThatAreAbsentOrAlignedAreRefused) {
  const Array zero = 0 * spins.a_1, half = where(weir::arange(40) % 2 == 0, -1.0, spins.cos_tilt_2);
  const std::pair<NamedColumns, const char*> faults[] = {
      {{}, "event.txt: has no spins, which are needed. Give a_1 with cos_tilt_1 or tilt_1"},
      {without(cosine_spins(spins), {"cos_tilt_2"}), "Give a_2 with cos_tilt_2"},
      {{{"chi_1", spins.a_1}, {"chi_2", spins.a_2}}, "has aligned spins ('chi_1')"},
      {{{"spin_1z", spins.a_1}, {"spin_2z", spins.a_2}}, "has aligned spins ('spin_1z')"},
      {merged(cartesian_spins(spins), {{"spin1x", zero}, {"spin1y", zero}}),
       "spin 1 is zero or aligned with the orbit in 100% of the samples"},
      {merged(cosine_spins(spins), {{"a_2", zero}}), "spin 2 is zero or aligned"},
      {merged(cosine_spins(spins), {{"cos_tilt_2", half}}), "in 50% of the samples"}};
  for (const auto& [columns, message] : faults) {
    give_event(columns);
    EXPECT_THAT(spin_refusal(), HasSubstr(message));
    EXPECT_EQ(refusal_of([&] { read_tables(inputs, false); }), "accepted");
  }
  give_event(cosine_spins(spins));
  give_injections({});
  EXPECT_THAT(spin_refusal(), HasSubstr("injections.txt: has no spins"));
}

TEST_F(SpinColumns, OfAnArchiveAreJudgedEventByEvent) {
  std::map<std::string, Array> members;
  for (const auto& [name, column] : merged(columns_of(event), cosine_spins(spins))) {
    members[name] = weir::stack(std::vector(5, column));
  }
  inputs.events = {folder / "events.npz"};
  weir::save_npz(inputs.events[0], members);
  const auto five = [](const Array& column) { return weir::stack(std::vector(5, column)); };
  expect_same_table(read_tables(inputs, true).events[0], weir::tree_map(five, sampled));
  members["cos_tilt_1"] = where(expand_dims(weir::arange(5), 1) == 3, 1.0, members["cos_tilt_1"]);
  weir::save_npz(inputs.events[0], members);
  EXPECT_THAT(spin_refusal(), HasSubstr("100% of the samples of row 3"));
}

}  // namespace
}  // namespace population::fixture
