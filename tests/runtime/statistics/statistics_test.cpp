#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/random.h"
#include "data/synthetic/random_samples.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "runtime/statistics/collect.h"
#include "runtime/statistics/statistics_file.h"

namespace onnxquant {
namespace {

Statistics statistics_of(const Model& model, const std::vector<std::string>& tensors, const Samples& samples,
                         Detail detail, const Executor& executor) {
  return collect_statistics(model, std::array{unscaled(tensors)}, detail, samples, executor).front();
}

// Returns values of all magnitudes, with zeros, NaN and infinities among them.
std::vector<float> wild_values(std::size_t count, Random& random) {
  const std::vector<float> special{0,
                                   -0.0F,
                                   std::numeric_limits<float>::quiet_NaN(),
                                   -std::numeric_limits<float>::infinity(),
                                   std::numeric_limits<float>::denorm_min(),
                                   std::numeric_limits<float>::max()};
  std::vector<float> values(count);
  for (float& value : values) {
    value = random.below(8) == 0 ? special[random.below(special.size())]
                                 : static_cast<float>(random.normal() * std::exp(4 * random.normal()));
  }
  return values;
}

TEST(Kernels, MomentsAreThoseOfTheClampedValues) {
  for (std::size_t count = 1; count < 70; ++count) {
    // The limits leave out zero, so a lane beyond the end would count. These sums are exact.
    std::vector<float> values(count, 2);
    values.front() = -7;
    values.back() = 9;
    const auto inner = static_cast<float>(count) - 2;
    const Moments found = find_moments(values, 1, 3);
    EXPECT_EQ(found.low, 0);
    EXPECT_EQ(found.high, 3);
    EXPECT_EQ(found.sum, count == 1 ? 3 : 4 + (2 * inner));
    EXPECT_EQ(found.squares, count == 1 ? 9 : 10 + (4 * inner));
    EXPECT_EQ(found.within_limits, count == 1 ? 0 : count - 2);
    values.back() = std::numeric_limits<float>::quiet_NaN();
    EXPECT_TRUE(std::isnan(find_moments(values, 1, 3).squares));
  }
}

TEST(Kernels, AgreeWithAPlainLoopAtEveryLength) {
  Random random(1);
  for (std::size_t count = 0; count < 1400; count += count < 140 ? 1 : 37) {
    const std::vector<float> values = wild_values(count, random);
    Extent extent;
    Histogram::Pages pages;
    std::uint64_t zeros = 0;
    for (const float value : values) {
      const auto bits = std::bit_cast<std::uint32_t>(value);
      if (!std::isfinite(value)) {
        ++extent.non_finite;
        continue;
      }
      extent.low = std::min(extent.low, value);
      extent.high = std::max(extent.high, value);
      ++(value == 0 ? zeros : pages[bits >> 23U][(bits >> 16U) % 128]);
    }
    const TensorStatistics seen = TensorStatistics::of(values, Detail::histogram);
    ASSERT_EQ(seen.extent, extent) << count;
    ASSERT_EQ(seen.histogram, Histogram(pages, zeros)) << count;
  }
}

TEST(Statistics, MergeExactlyInAnyOrderAndSplit) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const std::vector<float> values = wild_values(6000, random);
    std::vector<TensorStatistics> parts;
    for (std::span rest(values); !rest.empty();) {
      const std::size_t count = std::min<std::size_t>(random.below(1200), rest.size());
      parts.push_back(TensorStatistics::of(rest.first(count), Detail::histogram));
      rest = rest.subspan(count);
    }
    while (parts.size() > 1) {
      std::swap(parts[random.below(parts.size())], parts.back());
      parts[random.below(parts.size() - 1)].merge(parts.back());
      parts.pop_back();
    }
    ASSERT_EQ(parts[0], TensorStatistics::of(values, Detail::histogram)) << seed;
  }
}

Statistics some_statistics(std::uint64_t seed) {
  Random random(seed);
  return {.samples = 3,
          .tensors = {{"a", TensorStatistics::of(wild_values(900, random), Detail::histogram)}, {"empty", {}}}};
}

TEST(StatisticsFile, FilesMergeLikeWhatTheyHold) {
  const Folder folder;
  Statistics both = some_statistics(1);
  both.merge(some_statistics(2));
  const std::vector paths{folder.write("2", statistics_text(some_statistics(2), "id", Edition::latest)),
                          folder.write("1", statistics_text(some_statistics(1), "id", Edition::latest))};
  EXPECT_EQ(read_statistics(paths, "id"), both);
}

TEST(StatisticsFile, RefusesAnotherModelANewerVersionAndDamage) {
  const Folder folder;
  const auto error = [&](const std::string& from, const std::string& to) {
    std::string text = statistics_text(some_statistics(1), "id", Edition::latest);
    text.replace(text.find(from), from.size(), to);
    return error_of([&] { read_statistics(std::vector{folder.write("s", text)}, "id"); });
  };
  EXPECT_THAT(error(R"("id")", R"("other")"), rejects_with("another model"));
  EXPECT_THAT(error(R"("version":1)", R"("version":99)"), rejects_with("newer onnxquant"));
  EXPECT_THAT(error(R"("count":900)", R"("count":901)"), rejects_with("damaged"));
}

Samples random_inputs(const Model& model, Log& log) {
  return draw_samples(random_samples(model, {.size = 12}, log), {.count = 12}, log).chosen;
}

TEST(Calibrate, SeesWhatTheModelComputesWhateverTheThreads) {
  const Model model = parse_model(
      "g (float[5,200] x) => (float[5,200] h, float[5,200] y) { h = Sub(x, w)  y = Relu(h) }", {{"w", {200}}});
  Log log;
  const Samples samples = random_inputs(model, log);
  Statistics expected{.samples = 12};
  for (const std::size_t index : samples.indices) {
    const Feed feed = samples.dataset->read(index);
    const std::vector<Tensor> outputs = run(model, feed);
    for (const auto& [name, tensor] : Feed{{"x", feed.at("x")}, {"h", outputs[0]}, {"y", outputs[1]}}) {
      expected.tensors[name].merge(TensorStatistics::of(tensor.values<float>(), Detail::histogram));
    }
  }
  for (const std::size_t threads : {1U, 3U}) {
    EXPECT_EQ(statistics_of(model, {"x", "h", "y"}, samples, Detail::histogram, {.threads = threads, .log = &log}),
              expected);
  }
}

TEST(Calibrate, SeesEachTurnOfALoop) {
  const Model model = parse_model(R"(g (float[4] x) => (float[4] y) <int64 turns = {3}, bool yes = {1}> {
      y = Loop<body = b (int64 i, bool go, float[4] state) => (bool on, float[4] next) { on = Identity(go)  next = Add(state, x) }>(turns, yes, x) })");
  Log log;
  const Statistics seen =
      statistics_of(model, {"state", "next"}, random_inputs(model, log), Detail::extent, {.log = &log});
  EXPECT_EQ(seen.tensors.at("state").count, 12U * 3 * 4);
  EXPECT_FLOAT_EQ(seen.tensors.at("next").extent.high, seen.tensors.at("state").extent.high / 3 * 4);
}

}  // namespace
}  // namespace onnxquant
