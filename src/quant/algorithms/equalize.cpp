#include "quant/algorithms/balance.h"

namespace onnxquant {

std::vector<ChannelGroup> groups_to_equalize(std::span<const ChannelGroup> groups) {
  std::vector<ChannelGroup> chosen;
  std::ranges::copy_if(groups, std::back_inserter(chosen), std::not_fn(&ChannelGroup::follows_norm));
  return chosen;
}

Rewrite equalize(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey) {
  // Equalization costs nothing at run time, but a gain below this is within the error of the estimate.
  constexpr double least_gain_db = 0.2;
  Rewrite rewrite = balance(context, groups, survey, least_gain_db);
  rewrite.method = "equalize";
  return rewrite;
}

}  // namespace onnxquant
