// Text tables, as people and their programs write them.
#include <map>
#include <regex>

#include "population/inputs/input_limits.h"
#include "population/tables/text_lines.h"
#include "tests/examples/population_fixture.h"

namespace population::fixture {
namespace {

using testing::Contains;
using testing::HasSubstr;

using Text = Folder;
using Meaning = Folder;

std::string replaced(const std::string& text, const char* pattern, const char* by) {
  return std::regex_replace(text, std::regex(pattern), by);
}

TEST_F(Text, GivesTheSameLikelihoodInEachOrdinaryForm) {
  const auto with = [&](const char* separator) { return text_of(columns_of(event), separator); };
  const std::string spaces = with(" "), commas = with(",");
  const std::map<std::string, std::string> forms = {
      {"spaces", spaces},
      {"aligned", replaced("  " + with("   "), "\n", " \n  ")},
      {"tabs", with("\t")},
      {"aligned tabs", with("\t\t")},
      {"commas", commas},
      {"commas and spaces", with(", ")},
      {"semicolons", with(";")},
      {"decimal commas", replaced(with(";"), "\\.", ",")},
      {"savetxt", "# " + spaces},
      {"savetxt with commas", "# " + replaced(commas, "([a-z_]1?),", "$1 ")},
      {"comments", "# Run 3, of mass_1 and z\n#" + replaced(spaces, "\n", "\n# a b\n")},
      {"comments after rows", replaced(spaces, "\n", " # 1\n")},
      {"title", "GW150914, 2 detectors\n\n" + commas},
      {"CRLF and BOM", "\xEF\xBB\xBF" + replaced(commas, "\n", "\r\n")},
      {"CR", replaced(commas, "\n", "\r")},
      {"empty rows", "\n" + replaced(commas, "\n", "\n\n,,,\n")},
      {"no last newline", commas.substr(0, commas.size() - 1)},
      {"last separator", replaced(commas, "\n", ",\n")},
      {"quoted", replaced(commas, "[^,\n]+", "\"$&\"")},
      {"text column", replaced(commas, "\n", ",\"a, \"\"b\"\" \xE9\"\n")},
      {"pandas index", "," + replaced(commas, "\n(.)", "\n7,$1")},
      {"Fortran", replaced(spaces, "e([+-])", "D$1")},
      {"Fortran's long exponent", replaced(spaces, "e([+-])", "$010")},
      {"plus signs", replaced(spaces, "\n(.)", "\n+$1")},
      {"aliases", replaced(commas, "^.*", "M1_source [Msun],q,z,Prior")},
  };
  for (const auto& [name, text] : forms) {
    write("event.txt", text);
    EXPECT_EQ(loaded(), expected()) << name;
  }
}

TEST_F(Text, IsRefusedWithItsLineAndCause) {
  const std::string head = "m1,q,z,prior\n30,0.5,0.1,2\n";
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"", "is empty"},
      {"m1 q z prior\n", "line 1: the file ends with no row"},
      {"30 0.5 0.1 2\n", "line 1: has numbers, but no line above names columns"},
      {head + "30,0.5,0.1\n", "line 3: has 3 fields, but the header on line 1 has 4"},
      {"# m1 q z prior\n30 0.5\n30 0.5 0.1 2\n", "line 2: has 2 fields"},
      {"m1\tq\tz\tprior\n30\t\t0.5\t0.1\t2\n", "line 2: has 5 fields"},
      {head + "\n# c\n30,,0.1,2\n", "line 5: q is empty"},
      {head + "30x,0.5,0.1,2\n", "line 3: m1 is '30x', which is not a number"},
      {head + "\n30,1.25,0.1,2\n", "line 4: q is 1.25, but must be above 0 and at most 1"},
      {head + "30,0.5,nan,2\n", "line 3: z is nan"},
      {head + "\"30,0.5,0.1,2\n", "line 3: has a quote"},
      {head + "#DIV/0!,0.5,0.1,2\n", "line 3: m1 is '#DIV/0!'"},
      {head + head, "line 3: m1 is 'm1'"},
      {"m1;q;z;prior\n30;0.5;0.1;1,234\n", "line 2: prior is '1,234', but line 2 has '0.5'"},
      {"m1,q,z,redshift,prior\n30,0.5,0.1,0.2,2\n",
       "line 2: redshift is 0.2, but must be the same"},
      {"m1,m2,z,prior\n30,31,0.1,2\n", "line 2: m2 is 31, but must be above 0 and at most m1"},
      {"m1,q,prior\n30,0.5,2\n", "has no column 'redshift'. It holds m1, q, prior"},
      {"event,m1,q,z,prior\nA,30,1,1,2\nB,30,1,1,2\n", "holds several events (A, B)"},
      {"m1,q,z,prior,weights\n30,1,1,2,1\n30,1,1,2,3\n", "line 3: weights is 3"},
      {"# total_generated: 9\n" + head, "holds injections"},
      {std::string("m\0001", 3), "line 1: has a zero byte"},
      {head + std::string(limits::line_bytes + 1, '1'), "line 3: has more than 1048576 bytes"},
      {replaced(std::string(limits::columns, 'a'), "a", "a,") + head, "line 1: has more than 4096"},
      {std::string(limits::lines_before_rows, '\n') + head, "line 10001: the rows must start"},
  };
  for (const auto& [text, message] : faults) {
    write("event.txt", text);
    EXPECT_THAT(refusal(), HasSubstr("event.txt: " + message));
  }
  std::filesystem::resize_file(inputs.events[0], limits::text_bytes + 1);
  EXPECT_THAT(refusal(), HasSubstr("has more than 2147483648 bytes"));
}

TEST(Numbers, AreNotGuessedAt) {
  for (const char* text :
       {"", "1-2", "2020-123", "1.5-03", "+-1", "0x10", "1e", "1 000", "1e999"}) {
    EXPECT_EQ(parse_real(text), std::nullopt) << text;
  }
}

TEST_F(Text, GivesTheInjectionsTotalAndTime) {
  const auto with = [&](const std::string& head) {
    write("injections.txt", head + text_of(columns_of(found)));
  };
  inputs.injection_spins = Spins::included;
  for (const char* head : {"# Total_Generated = 2000\n# analysis_time [yr] = 2\n",
                           "# total_generated 2e3\n# analysis_time: 2 yr\n",
                           "#total_generated=2000, analysis_time_s=63115200\n",
                           "total_generated,2000,,\nanalysis_time,2,,\n"}) {
    with(head);
    const Catalogue catalogue = load_inputs(inputs).catalogue;
    EXPECT_EQ(catalogue.generated.item<double>(), generated) << head;
    EXPECT_EQ(catalogue.analysis_time.value_or(0).item<double>(), 2) << head;
  }
  with("# total_generated = 2,000,000\n");
  EXPECT_THAT(refusal(), HasSubstr("line 1: total_generated needs one plain number"));
  with("# total_generated = 2000\n# total_generated = 3000\n");
  EXPECT_THAT(refusal(), HasSubstr("line 2: total_generated is 3000, but was 2000"));
  with("");
  EXPECT_THAT(refusal(), HasSubstr("--total-generated"));
  inputs.total_generated = generated;
  EXPECT_FALSE(load_inputs(inputs).catalogue.analysis_time.has_value());
  with("# analysis_time = 300 days\n");
  EXPECT_THAT(refusal(), HasSubstr("analysis_time needs one plain number of years"));
  with("# analysis_time (days) = 300\n");
  EXPECT_THAT(refusal(), HasSubstr("analysis_time needs one plain number of years"));
  with("# analysis_time = 3e7\n");
  EXPECT_THAT(refusal(), HasSubstr("call it analysis_time_s"));
  inputs.analysis_time = 3;
  EXPECT_EQ(load_inputs(inputs).catalogue.analysis_time.value_or(0).item<double>(), 3);
}

TEST_F(Text, EventsComeFromAFolderOrAList) {
  std::vector<Table> events;
  std::vector<std::filesystem::path> files;
  for (int i = 0; i < 3; ++i) {
    events.push_back(event_of(small().events, i, 40 - 17 * i));
    files.push_back(write(join("pe/GW15091", i, ".dat"), text_of(columns_of(events.back()))));
  }
  write("pe/README.md", "Samples");
  write("pe/.hidden.txt", "");
  const double value = likelihood_of(make_catalogue(events, found, generated));
  inputs.events = files;
  EXPECT_EQ(loaded(), value);
  inputs.events = {folder / "pe"};
  EXPECT_EQ(loaded(), value);
  EXPECT_THAT(load_inputs(inputs).notes, Contains(HasSubstr("README.md")));
  EXPECT_EQ(load_inputs(inputs).event_names[2], files[2].string());
  write("pe/GW150912_corner.png", "");
  EXPECT_EQ(loaded(), value);
  for (const std::string name : {"GW170104.pkl", "fourth.txt.gz", "fifth_result.json.gz"}) {
    const std::filesystem::path missed = write("pe/" + name, "");
    EXPECT_THAT(refusal(), HasSubstr(name + ": seems to be an event"));
    std::filesystem::remove(missed);
  }
  write("pe/GW150912_nocosmo.csv", "");
  EXPECT_THAT(refusal(), HasSubstr("the same event as"));
  inputs.events.assign(limits::event_files + 1, "absent.txt");
  EXPECT_THAT(refusal(), HasSubstr("more than 10000 files"));
}

TEST_F(Meaning, MassesAreTakenInTheRightFrame) {
  const auto& [m1, q, z, prior, spins] = event;
  const Array seen = m1 * (1 + z);
  const auto with = [&](NamedColumns columns) {
    columns.insert(columns.end(), {{"redshift", event.redshift}, {"ln_prior", log(event.prior)}});
    write("event.txt", text_of(columns));
  };
  inputs.event_prior_in = Variables{};
  with({{"mass_1", seen}, {"mass_2", seen * q}, {"mass_1_source", m1}, {"mass_2_source", m1 * q}});
  EXPECT_NEAR(loaded(), expected(), 1e-10);
  with({{"m1_det", seen}, {"m2_det", seen * q}});
  EXPECT_NEAR(loaded(), expected(), 1e-10);
  with({{"mass_1_source", m1}, {"mass_2", seen * q}});
  EXPECT_THAT(refusal(), HasSubstr("has no column 'mass_ratio'"));
  with({{"mass_1", seen}, {"q", q}, {"chirp_mass_source", m1}});
  EXPECT_THAT(refusal(), HasSubstr("--mass-frame"));
  inputs.mass_frame = Frame::detector;
  EXPECT_NEAR(loaded(), expected(), 1e-10);
}

TEST_F(Meaning, TheEventsPriorIsNeverAssumed) {
  NamedColumns columns = columns_of(event);
  columns.pop_back();
  write("event.txt", text_of(columns));
  EXPECT_THAT(refusal(), HasSubstr("Name the prior with --event-prior"));
  columns.emplace_back("log_prior", log(event.prior));
  write("event.txt", text_of(columns));
  EXPECT_THAT(refusal(), HasSubstr("not a density in (m1, q, z)"));
  inputs.event_prior = EventPrior::column;
  EXPECT_NEAR(loaded(), expected(), 1e-10);
}

TEST_F(Meaning, NamedPriorsMatchDifferencesOfVolume) {
  const Array z = event.redshift;
  const auto with_prior = [&](const auto& radius, const Array& dilation) {
    const auto volume = [&](const Array& at) { return pow(radius(at) / 1000, 3) / 3; };
    Table table = event;
    table.prior =
        event.mass_1 * square(1 + z) * (volume(z + 1e-6) - volume(z - 1e-6)) / 2e-6 / dilation;
    return likelihood_of(make_catalogue({table}, found, generated));
  };
  const auto luminosity = [](const Array& at) { return (1 + at) * comoving_distance(at); };
  inputs.event_prior = EventPrior::comoving;
  EXPECT_NEAR(loaded(), with_prior(comoving_distance, 1 + z), 1e-7);
  inputs.event_prior = EventPrior::euclidean;
  EXPECT_NEAR(loaded(), with_prior(luminosity, 1), 1e-7);

  write("event.txt", text_of({{"mass_1", event.mass_1 * (1 + z)},
                              {"mass_ratio", event.mass_ratio},
                              {"luminosity_distance", luminosity(z)}}));
  EXPECT_THAT(refusal(), HasSubstr("--mass-frame"));
  inputs.mass_frame = Frame::detector;
  EXPECT_NEAR(loaded(), with_prior(luminosity, 1), 1e-7);
}

TEST_F(Meaning, SpinsCountAlikeInEveryFormOfInjections) {
  inputs.total_generated = generated;
  write("injections.txt", text_of(o3_columns()));
  EXPECT_NEAR(loaded(), expected(), 1e-10);

  Table spinless = found;
  spinless.prior *= 4;
  write("injections.txt", text_of(columns_of(spinless)));
  EXPECT_THAT(load_inputs(inputs).notes, Contains(HasSubstr("--injection-spins")));
  inputs.injection_spins = Spins::excluded;
  EXPECT_EQ(loaded(), expected());
  inputs.far_threshold = 1;
  EXPECT_THAT(refusal(), HasSubstr("has no column far_*"));
}

}  // namespace
}  // namespace population::fixture
