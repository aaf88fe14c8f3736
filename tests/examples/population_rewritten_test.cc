// GWTC-3, rewritten in other layouts, gives the results of the original files.
#include <cstdlib>

#include "tests/examples/population_layouts.h"

namespace population::fixture {
namespace {

class RewrittenGwtc3 : public Folder {
 protected:
  void SetUp() override {
    Folder::SetUp();
    const char* root = std::getenv("WEIR_DATA_DIR");
    const auto data = std::filesystem::path(root != nullptr ? root : "") / "gwtc3";
    if (!exists(data)) GTEST_SKIP() << "Set WEIR_DATA_DIR to the folder that holds gwtc3/.";
    inputs = {.events = {data / "posteriors.npz"}, .injections = data / "injections.npz"};
  }

  /// The log-likelihood, the logarithm of the rate's scale, and the gradient, as one array.
  Array results() const {
    const Catalogue catalogue = load_inputs(inputs).catalogue;
    const auto [value, gradient] = weir::jit(weir::value_and_grad(of_model(log_likelihood, sharp)))(
        published_point(), catalogue);
    const Array per_rate =
        weir::jit(of_model(expected_per_rate, sharp))(published_point(), catalogue);
    return weir::concatenate({weir::stack({value, log(per_rate)}), gradient});
  }

  void expect_results(const Array& original) const {
    EXPECT_LT(max(abs(results() - original)).item<double>(), 1e-5);
  }
};

#ifdef WEIR_HAS_HDF5
TEST_F(RewrittenGwtc3, InTheO4Layouts) {
  const Array original = results();
  const Tables read = read_tables(inputs, true);
  inputs.injections = folder / "o4.hdf";
  inputs.far_threshold = 1;
  for (const O4Layout layout : o4_layouts) {
    SCOPED_TRACE(static_cast<int>(layout));
    Writer(inputs.injections)
        .compound("events", with_missed_rows(o4_columns(read.injections, layout)))
        .attribute("/", "total_generated", std::llround(read.generated))
        .attribute("/", "total_analysis_time", std::llround(*read.analysis_time * 365.25 * 86'400));
    if (layout != O4Layout::factors) inputs.snr_threshold = 10;
    expect_results(original);
    expect_same_table(read_tables(inputs, true).injections, read.injections);
  }
}
#endif

// The original's prior column is the Euclidean prior in a slightly different cosmology and with
// another constant. So the results that state that prior are compared with --event-prior euclidean.
TEST_F(RewrittenGwtc3, AsBilbyResults) {
  const Table events = read_tables(inputs, true).events[0];
  const Array by_column = results();
  inputs.event_prior = EventPrior::euclidean;
  const Array by_name = results();
  for (const std::string& format : result_formats()) {
    SCOPED_TRACE(format);
    for (std::int64_t i = 0; i < events.mass_1.shape()[0]; ++i) {
      const Table one = event_of(events, i, events.mass_1.shape()[1]);
      const auto save = [&](const char* kind, const NamedColumns& columns) {
        write_bilby(folder / format / kind / join(100 + i, "_result.", format), columns,
                    euclidean_priors());
      };
      save("sampled", sampled_columns(one));
      save("converted", converted_columns(one));
      save("with_prior", merged(converted_columns(one), {{"prior", one.prior}}));
    }
    inputs.event_prior.reset();
    for (const char* kind : {"sampled", "converted"}) {
      inputs.events = {folder / format / kind};
      expect_results(by_name);
    }
    inputs.events = {folder / format / "with_prior"};
    inputs.event_prior = EventPrior::column;
    expect_results(by_column);
  }
}

}  // namespace
}  // namespace population::fixture
