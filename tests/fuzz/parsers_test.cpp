#include "fuzz/parsers.h"

#include "helpers/matchers.h"

namespace onnxquant {
namespace {

TEST(Parsers, AcceptTheirSeedsAndSurviveEachCutOfOne) {
  for (const auto& entry : parsers()) {
    const std::string& name = entry.first;
    const Parser& parser = entry.second;
    const std::vector<std::string> seeds = parser.seeds();
    for (const std::string& seed : seeds) EXPECT_EQ(error_of([&] { parser.read(seed); }), "no error") << name;
    for (std::size_t size = 0; size < seeds[0].size(); size += 1 + (size / 20))
      EXPECT_NO_THROW(error_of([&] { parser.read(seeds[0].substr(0, size)); })) << name << ' ' << size;
  }
}

}  // namespace

}  // namespace onnxquant
