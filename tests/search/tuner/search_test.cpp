#include "search/tuner/search.h"

#include <algorithm>
#include <cmath>

#include "commands/main_job.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "search/tuner/clocks.h"
#include "search/tuner/tuning_files.h"

namespace onnxquant {
namespace {

// Builds a chain of layers, with a pattern for each letter.
RegionMap chain(const std::string& patterns) {
  RegionMap map;
  const double share = 1 / static_cast<double>(patterns.size());
  for (std::size_t at = 0; at < patterns.size(); ++at) {
    map.leaves.push_back({.signature = {patterns[at]}, .work = share, .weight_share = share, .is_dense = true});
    map.root.leaves.push_back(at);
    map.root.children.push_back({.leaves = {at}, .signature = {patterns[at]}});
    if (at > 0) map.links.push_back({at - 1, at, share});
  }
  return map;
}

// Integers make an `f` layer fast and an `s` layer slow.
class Formula : public Bench {
 public:
  explicit Formula(std::string letters) : patterns(std::move(letters)), noises(patterns.size(), 1e-4) {}

  Measurement measure(const Assignment& assignment, bool timed) override {
    if (++measured > interrupt_after) throw std::runtime_error("interrupted");
    timings += timed ? 1 : 0;
    return {quality(assignment, 1), timed ? std::optional(time(assignment)) : std::nullopt,
            100 + (10 * static_cast<std::uint64_t>(std::ranges::count(assignment, '-')))};
  }
  Quality confirm(const Assignment& assignment) override { return quality(assignment, new_data_noise); }
  std::vector<Timing> race(std::span<const Assignment> finalists) override {
    std::vector<Timing> times;
    for (const Assignment& assignment : finalists) times.push_back(time(assignment));
    return times;
  }
  double time_spent() override { return static_cast<double>(measured) / allowed; }

  SearchResult search(SearchOptions options = {}) {
    if (!options.threshold.max_drop) options.threshold.min_sqnr = 20;
    Log log;
    return onnxquant::search(chain(patterns), options, *this, log);
  }

  std::string patterns;
  std::vector<double> noises;
  double new_data_noise = 1;
  double wide_factor = 3;
  double weights_factor = 2;
  double allowed = 1e9;
  int interrupt_after = 1000000;
  int measured = 0;
  int timings = 0;

 private:
  [[nodiscard]] Timing time(const Assignment& assignment) const {
    double sum = 0;
    for (std::size_t at = 0; at < assignment.size(); ++at) {
      sum +=
          std::map<char, double>{
              {'-', 1}, {'q', patterns[at] == 'f' ? 0.3 : 1.8}, {'x', wide_factor}, {'w', weights_factor}}
              .at(assignment[at]);
    }
    return {sum / static_cast<double>(assignment.size()), 0.002};
  }

  [[nodiscard]] Quality quality(const Assignment& assignment, double factor) const {
    double noise = 1e-20;
    for (std::size_t at = 0; at < assignment.size(); ++at)
      noise += assignment[at] == '-' ? 0 : noises[at] * (assignment[at] == 'q' ? factor : 1e-3);
    return {.sqnr_db = -10 * std::log10(noise), .safe_db = -10 * std::log10(noise), .safe_drop = 10 * std::sqrt(noise)};
  }
};

TEST(Search, QuantizesWhatGainsAndIsNotTooSensitive) {
  Formula bench("ffsffsff");
  bench.noises[3] = 0.1;
  EXPECT_EQ(bench.search().chosen, "qq--q-qq");
  EXPECT_EQ(bench.search({.threshold = {.max_drop = 1}}).chosen, "qq--q-qq");
}

TEST(Search, KeepsFloatWhereNothingHelps) { EXPECT_EQ(Formula("ssss").search().chosen, "----"); }

TEST(Search, TakesWiderActivationsWhereTheyAreFastEnough) {
  Formula bench("ffff");
  bench.noises[1] = 0.1;
  bench.wide_factor = 0.6;
  EXPECT_EQ(bench.search({.treatments = {Treatment::usual, Treatment::wide, Treatment::weights}}).chosen, "qxqq");
}

TEST(Search, TakesTheSmallerOfEquallyFastOnes) {
  Formula bench("ssss");
  bench.weights_factor = 1;
  EXPECT_EQ(bench.search({.treatments = {Treatment::usual, Treatment::weights}}).chosen, "wwww");
}

TEST(Search, BacksOffWhereOtherSamplesAreHarder) {
  Formula bench("ffffff");
  bench.noises[2] = 0.008;
  EXPECT_EQ(bench.search().chosen, "qqqqqq");
  bench.new_data_noise = 3;
  const SearchResult result = bench.search();
  EXPECT_EQ(result.chosen, "qq-qqq");
  EXPECT_GT(result.confirmed.safe_db, 20);
}

TEST(Search, TimesAPatternOnceAndAKnownOneNotAtAll) {
  Formula first("fsfsfsfsfsfsfsfsfsfs");
  const SearchResult found = first.search();
  EXPECT_NEAR(found.costs.at({"f", Treatment::usual}), -0.7 / 20, 0.004);
  EXPECT_EQ(found.chosen, "q-q-q-q-q-q-q-q-q-q-");
  EXPECT_LT(first.timings, 20);
  Formula second("ssffssffssffssffssff");
  EXPECT_EQ(second.search({.known = found.costs}).chosen, "--qq--qq--qq--qq--qq");
  EXPECT_LT(second.timings, first.timings);
}

TEST(Search, EndsWithTheBestSoFar) {
  Formula bench("ffsffsff");
  bench.allowed = 1;
  const SearchResult result = bench.search({.baseline = "qq-qq-q-"});
  EXPECT_TRUE(result.ran_out_of_time);
  EXPECT_EQ(bench.measured, 3);
  EXPECT_EQ(result.chosen, "qq-qq-q-");
}

TEST(Search, ResumesWithoutMeasuringAgain) {
  const Folder folder;
  Log log;
  const StateKey key{"model", "setup", 8};
  const auto keep = [&](const Measurements& measurements) { write_state(folder / "state.json", key, measurements); };
  Formula whole("ffsffsff");
  whole.noises[3] = 0.1;
  const SearchResult expected = whole.search();

  Formula bench("ffsffsff");
  bench.noises = whole.noises;
  bench.interrupt_after = 7;
  EXPECT_THROW(bench.search({.keep = keep}), std::runtime_error);
  bench.interrupt_after = 1000;
  const SearchResult resumed = bench.search({.earlier = read_state(folder / "state.json", key, log), .keep = keep});
  EXPECT_EQ(resumed.chosen, expected.chosen);
  EXPECT_EQ(resumed.new_measurements, expected.new_measurements - 7);
  EXPECT_THAT(error_of([&] { read_state(folder / "state.json", {"model", "other", 8}, log); }),
              rejects_with("other samples"));
  EXPECT_THAT(error_of([&] { read_state(folder / "state.json", {"other", "setup", 8}, log); }),
              rejects_with("another model"));
}

TEST(PatternCache, KeepsEachHardwareApart) {
  const Folder folder;
  add_to_pattern_cache(folder / "c.json", "one", {{"a", {{"s", 1}}}});
  add_to_pattern_cache(folder / "c.json", "two", {{"a", {{"s", 2}}}});
  add_to_pattern_cache(folder / "c.json", "one", {{"b", {{"s", 3}}}});
  EXPECT_EQ(read_pattern_cache(folder / "c.json", "one"), (CachedCosts{{"a", {{"s", 1}}}, {"b", {{"s", 3}}}}));
  EXPECT_THAT(read_pattern_cache(folder / "c.json", "three"), IsEmpty());
  folder.write("c.json", R"({"format": "onnxquant-patterns", "version": 2})");
  EXPECT_THAT(error_of([&] { read_pattern_cache(folder / "c.json", "one"); }), rejects_with("newer"));
}

TEST(Latency, IsReadFromTrtexecOrAPlainNumber) {
  EXPECT_EQ(parse_latency("[I] Latency: min = 2 ms, max = 4 ms, mean = 3 ms, median = 2.5 ms, percentile(90%) = 3 ms\n"
                          "[I] GPU Compute Time: min = 1 ms, max = 3 ms, mean = 2 ms, median = 1.25 ms\n&&&& PASSED\n"),
            1.25);
  EXPECT_EQ(parse_latency("warming up 10 times\r\n0.75 ms\r\n"), 0.75);
  for (const char* output : {"", "done", "0", "-1", "nan"}) EXPECT_EQ(parse_latency(output), std::nullopt);
}

}  // namespace
}  // namespace onnxquant
