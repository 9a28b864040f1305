#include "properties/random_graph.h"

#include <algorithm>

#include "base/formatting/text.h"
#include "base/os/system.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/passes/prepare.h"

namespace onnxquant {
namespace {

// Set ONNXQUANT_GRAPHS, for example to 5000, to try more graphs.
template <typename Check>
void for_random_graphs(const Check& check, std::uint64_t share = 1) {
  const auto count = parse_number<std::uint64_t>(environment_variable("ONNXQUANT_GRAPHS")).value_or(130);
  for (std::uint64_t seed = 0; seed < count / share; ++seed) {
    const RandomGraph graph = random_graph(seed);
    EXPECT_NO_THROW(check(graph.model, seed)) << "seed " << seed << ", " << graph.text;
  }
}

// Returns the worst output's SQNR. Throws on another shape, and on a new NaN or infinity.
double sound_sqnr_db(const Model& expected, const Model& actual, const Feed& feed, bool fused) {
  const std::vector<Difference> outputs = differences(run(expected, feed), run(actual, feed, fused));
  if (std::ranges::any_of(outputs, &Difference::is_broken))
    throw std::logic_error("another shape, or a new NaN or infinity");
  return worst_db(outputs);
}

TEST(RandomGraphs, PreparationKeepsTheOutputs) {
  for_random_graphs([](const Model& model, std::uint64_t seed) {
    Log log;
    const Model prepared = prepare(model, {}, run_constants, log);
    if (const std::string fault = full_check(prepared); !fault.empty()) throw std::logic_error(fault);
    EXPECT_GT(sound_sqnr_db(model, prepared, random_feed(model, seed, {"n=3"}), /*fused=*/false), 80) << seed;
  });
}

TEST(RandomGraphs, PiecesComputeWhatTheWholeDoes) {
  for_random_graphs([](const Model& source, std::uint64_t seed) {
    const Feed feed = random_feed(source, seed, {"n=2"});
    const Model model = seed % 2 == 0 ? source : quantized(source, {}, {feed}).model;
    const Session pieces(model, {.optimize = false, .most_nodes_whole = 1 + (seed % 5)});
    if (worst_db(differences(run(model, feed), pieces.run(feed))) < sqnr_limit_db)
      throw std::logic_error("other values");
  });
}

// A random graph can be so ill-conditioned that any rounding ruins it, so the bounds are on the graphs' distribution.
// Each lies some 6 dB, or one bit, below what is measured.
struct FormatBound {
  std::string name;
  Options options;
  double median_db;
  double nine_in_ten_db;
};

class RandomGraphsInFormat : public testing::TestWithParam<FormatBound> {};

TEST_P(RandomGraphsInFormat, KeepTheErrorBoundAsWrittenAndFused) {
  std::map<bool, std::vector<double>> found;
  const auto measure = [&](const Model& model, std::uint64_t /*seed*/) {
    std::vector<Feed> feeds(8);
    for (std::uint64_t sample = 0; Feed& feed : feeds) feed = random_feed(model, sample++, {"n=2"});
    const Model result = quantized(model, GetParam().options, feeds).model;
    found[false].push_back(sound_sqnr_db(model, result, feeds[0], /*fused=*/false));
    found[true].push_back(sound_sqnr_db(model, without_saturation(result), feeds[0], /*fused=*/true));
  };
  for_random_graphs(measure, /*share=*/4);
  for (auto& [fused, values] : found) {
    std::ranges::sort(values);
    EXPECT_GT(values[values.size() / 2], GetParam().median_db) << (fused ? "fused" : "as written");
    EXPECT_GT(values[values.size() / 10], GetParam().nine_in_ten_db) << (fused ? "fused" : "as written");
  }
}

std::vector<FormatBound> format_bounds() {
  using enum Precision;
  return {{"defaults", {}, 38, 27},
          {"cpu", {.target = Target::cpu}, 41, 30},
          {"tensorrt", {.target = Target::tensorrt}, 41, 32},
          {"qnn", {.target = Target::qnn}, 34, 22},
          {"w8a16", {.precision = w8a16, .per_channel = true}, 45, 36},
          {"int4", {.precision = int4, .block_size = 16}, 36, 22},
          {"w4a8", {.precision = w4a8}, 18, 10},
          {"w8a32", {.precision = w8a32}, 45, 35},
          {"w16a8", {.precision = w16a8}, 43, 32},
          {"dynamic", {.precision = dynamic}, 41, 31},
          {"fp8", {.precision = fp8}, 24, 14},
          {"w4a16", {.precision = w4a16, .block_size = 16}, 36, 22},
          {"fp16", {.precision = fp16}, 64, 57},
          {"int16", {.precision = int16}, 86, 75},
          // A target leaves one bit of each range for louder inputs, which costs this calibration sample a few dB.
          {"cpu_int16", {.target = Target::cpu, .precision = int16}, 86, 77}};
}

INSTANTIATE_TEST_SUITE_P(Formats, RandomGraphsInFormat, testing::ValuesIn(format_bounds()),
                         [](const auto& tested) { return tested.param.name; });

}  // namespace

}  // namespace onnxquant
