#include "properties/random_graph.h"

#include <algorithm>

#include "analysis/closeness.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "passes/prepare.h"
#include "runtime/session.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {
namespace {

// ONNXQUANT_GRAPHS=5000 tries more.
template <typename Check>
void for_random_graphs(const Check& check) {
  const auto count = parse_number<std::uint64_t>(environment_variable("ONNXQUANT_GRAPHS")).value_or(130);
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    const RandomGraph graph = random_graph(seed);
    EXPECT_NO_THROW(check(graph.model, seed)) << "seed " << seed << ", " << graph.text;
  }
}

void require_close(const Model& expected, const Model& actual, const Feed& feed, bool fused, double least_db) {
  const std::vector<Difference> outputs = differences(run(expected, feed), run(actual, feed, fused));
  if (std::ranges::any_of(outputs, &Difference::is_broken))
    throw std::logic_error("another shape, or a new NaN or infinity");
  const double closeness = worst_db(outputs);
  if (closeness < least_db)
    throw std::logic_error(fmt::format("only {:.1f} dB {}", closeness, fused ? "fused" : "as written"));
}

TEST(RandomGraphs, PreparationKeepsTheOutputs) {
  for_random_graphs([](const Model& model, std::uint64_t seed) {
    Log log;
    const Model prepared = prepare(model, {}, log);
    if (const std::string fault = full_check(prepared); !fault.empty()) throw std::logic_error(fault);
    require_close(model, prepared, random_feed(model, seed, {"n=3"}), /*fused=*/false, 80);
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

TEST(RandomGraphs, QuantizingGivesAValidModelThatRuns) {
  using enum Precision;
  // 8 bits may rightly lose all of a random graph's signal, so only the wide formats have a bar.
  constexpr double any = -sqnr_limit_db;
  const std::vector<std::pair<Options, double>> forms{{{}, any},
                                                      {{.target = Target::cpu}, any},
                                                      {{.target = Target::tensorrt}, any},
                                                      {{.target = Target::qnn}, any},
                                                      {{.precision = w8a16, .per_channel = true}, any},
                                                      {{.precision = int4, .block_size = 16}, any},
                                                      {{.precision = w4a8}, any},
                                                      {{.precision = dynamic}, any},
                                                      {{.precision = fp8}, any},
                                                      {{.precision = w4a16, .block_size = 16}, any},
                                                      {{.precision = fp16}, 25},
                                                      {{.precision = int16}, 30},
                                                      {{.target = Target::cpu, .precision = int16}, 30}};
  for_random_graphs([&](const Model& model, std::uint64_t seed) {
    const auto& [options, least_db] = forms[seed % forms.size()];
    std::vector<Feed> feeds(8);
    for (std::uint64_t sample = 0; Feed& feed : feeds) feed = random_feed(model, sample++, {"n=2"});
    const Model result = quantized(model, options, feeds).model;
    for (const bool fused : {false, true}) require_close(model, result, feeds[0], fused, least_db);
  });
}

}  // namespace

}  // namespace onnxquant
