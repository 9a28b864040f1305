#include "search/size/size_budget.h"

#include "helpers/matchers.h"

namespace onnxquant {
namespace {

// Returns the choices of a weight whose wider form takes twice the bytes, and does no harm.
std::vector<FormatChoice> narrow_or_wide(std::uint64_t bytes, double kl) {
  return {{{ElementType::int4}, bytes, kl}, {{ElementType::int8}, 2 * bytes, 0}};
}

TEST(SizeBudget, BytesGoWhereTheyGainMost) {
  const SizeOffers offers{5, {narrow_or_wide(10, 1), narrow_or_wide(10, 3), narrow_or_wide(10, 2)}};
  EXPECT_EQ(offers.least(), 35U);
  EXPECT_THAT(offers.pick(44), ElementsAre(0, 0, 0));
  EXPECT_THAT(offers.pick(55), ElementsAre(0, 1, 1));
  EXPECT_FALSE(offers.must_choose(65));
}

TEST(SizeBudget, ASmallStepDoesNotBlockALargeOne) {
  const SizeOffers offers{0, {narrow_or_wide(1, 1), narrow_or_wide(100, 50)}};
  EXPECT_THAT(offers.pick(201), ElementsAre(0, 1));
}

TEST(SizeBudget, AWeightThatGraphsShareCostsEachOfThemAndHasOneFormat) {
  const std::array graphs{SizeOffers{0, {narrow_or_wide(10, 2)}}, SizeOffers{0, {narrow_or_wide(10, 3)}, {"table"}},
                          SizeOffers{0, {narrow_or_wide(10, 0)}, {"table"}}};
  const auto shares = [&](std::uint64_t bytes) {
    std::vector<std::uint64_t> found;
    for (const SizeLimit& limit : share_budget(graphs, bytes)) found.push_back(limit.bytes);
    return found;
  };
  EXPECT_THAT(shares(40), ElementsAre(20, 10, 10));
  EXPECT_THAT(shares(50), ElementsAre(10, 20, 20));
  EXPECT_EQ(share_budget(graphs, 50).back().choices->front().front().format.bits(), 8U);
}

}  // namespace

}  // namespace onnxquant
