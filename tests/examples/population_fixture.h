// A small catalogue, and helpers that write it to files.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "population/population.h"

namespace population::fixture {

using NamedColumns = std::vector<std::pair<std::string, Array>>;

inline constexpr double generated = 2000;

/// The default model, with a sharp cutoff and with the rounded one that simulations have.
inline const Model sharp = default_model(), smooth = default_model({.edge = 1});
inline const Point published = {3.4, 1.1, 5.08, 4.8, 86.9, 0.039, 33.7, 3.6, 2.9};

/// A function of a model, the parameters and a catalogue, as a function of the last two.
template <class F>
auto of_model(F* f, const Model& model) {
  return [f, model](const Array& p, const Catalogue& data) { return f(model, p, data); };
}

template <class F>
double evaluate(F* f, const Point& at, const Catalogue& catalogue, const Model& model = sharp) {
  return weir::jit(of_model(f, model))(weir::array(at), catalogue).template item<double>();
}

inline Catalogue simulated(const SimulationOptions& options, const Model& model = smooth) {
  const Simulation made = simulate(model, options);
  return make_catalogue({made.events}, made.injections, static_cast<double>(options.generated), {},
                        model.preparation());
}

/// The files of GWTC-3, if they are at hand.
inline std::optional<Inputs> gwtc3_files() {
  const char* root = std::getenv("WEIR_DATA_DIR");
  const auto folder = std::filesystem::path(root != nullptr ? root : "") / "gwtc3";
  if (root == nullptr || !exists(folder)) return std::nullopt;
  return Inputs{.events = {folder / "posteriors.npz"}, .injections = folder / "injections.npz"};
}

/// Three events of 40 samples.
inline const Simulation& small() {
  static const Simulation made = simulate(smooth, {.events = 3, .samples = 40, .generated = 2000});
  return made;
}

/// The first `length` samples of one event.
inline Table event_of(const Table& events, std::int64_t event, std::int64_t length) {
  const auto cut = [&](const Array& x) { return x[{event, weir::Slice{0, length}}]; };
  return weir::tree_map(cut, events);
}

inline NamedColumns columns_of(const Table& table) {
  return {{"mass_1", table.mass_1},
          {"mass_ratio", table.mass_ratio},
          {"redshift", table.redshift},
          {"prior", table.prior}};
}

inline Array published_point() { return weir::array(published); }

inline double likelihood_of(const Catalogue& catalogue) {
  return evaluate(log_likelihood, published, catalogue);
}

/// A bare header and the rows, with every digit.
inline std::string text_of(const NamedColumns& columns, const std::string& separator = " ") {
  std::ostringstream text;
  text.precision(17);
  text << std::scientific;
  std::vector<std::vector<double>> values;
  for (const auto& [name, column] : columns) {
    text << (values.empty() ? "" : separator) << name;
    values.push_back(column.to_vector<double>());
  }
  for (std::size_t row = 0; row < values[0].size(); ++row) {
    for (std::size_t i = 0; i < values.size(); ++i)
      text << (i == 0 ? "\n" : separator) << values[i][row];
  }
  return text.str() + "\n";
}

/// A scratch folder, with inputs that name a file of one event and a file of injections in it.
class Folder : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder);
    inputs.events = {write("event.txt", text_of(columns_of(event)))};
    inputs.injections =
        write("injections.txt", "# total_generated = 2000\n" + text_of(columns_of(found)));
  }

  void TearDown() override { std::filesystem::remove_all(folder); }

  std::filesystem::path write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, std::ios::binary) << text;
    return folder / name;
  }

  double expected() const { return likelihood_of(make_catalogue({event}, found, generated)); }
  double loaded() const { return likelihood_of(load_inputs(inputs).catalogue); }

  /// The message, of one line, of the error that `action` throws.
  template <class Action>
  static std::string refusal_of(const Action& action) {
    try {
      action();
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("\n")));
      return error.what();
    }
    return "accepted";
  }

  std::string refusal() const {
    return refusal_of([&] { load_inputs(inputs); });
  }

  /// The injections, with all the columns of the O3 layout except the false-alarm rates.
  NamedColumns o3_columns() const {
    const Array one = weir::ones_like(found.mass_1);
    constexpr double shell_1 = 1.5707963267948966, shell_2 = 5.089380098815465;  // 2 pi a^2
    return {{"mass1_source", found.mass_1},
            {"mass2_source", found.mass_1 * found.mass_ratio},
            {"redshift", found.redshift},
            {"sampling_pdf", found.prior / (found.mass_1 * shell_1 * shell_2)},
            {"spin1x", 0.3 * one},
            {"spin1y", 0 * one},
            {"spin1z", -0.4 * one},
            {"spin2x", 0.1 * one},
            {"spin2y", 0.4 * one},
            {"spin2z", 0.8 * one}};
  }

  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / ("weir-inputs-" + std::to_string(getpid()));
  const Table event = event_of(small().events, 0, 40), found = small().injections;
  Inputs inputs;
};

}  // namespace population::fixture
