#include "search/size/size_budget.h"

#include "base/error.h"
#include "model/graph/save.h"

namespace onnxquant {
namespace {

struct Upgrade {
  std::size_t weight = 0;
  std::size_t choice = 0;
  std::uint64_t extra_bytes = 0;
  double gain_per_byte = 0;
};

// Returns the step that gains most for its bytes among those that fit. Its gain is 0 if there is none.
Upgrade best_upgrade(const FormatChoices& choices, const Picks& picks, std::uint64_t spare_bytes) {
  Upgrade best;
  for (std::size_t weight = 0; weight < choices.size(); ++weight) {
    const FormatChoice& now = choices[weight][picks[weight]];
    for (std::size_t at = 0; at < choices[weight].size(); ++at) {
      const FormatChoice& choice = choices[weight][at];
      if (choice.bytes <= now.bytes || choice.bytes - now.bytes > spare_bytes) continue;
      const std::uint64_t extra_bytes = choice.bytes - now.bytes;
      const double gain_per_byte = (now.kl - choice.kl) / static_cast<double>(extra_bytes);
      if (gain_per_byte > best.gain_per_byte) best = {weight, at, extra_bytes, gain_per_byte};
    }
  }
  return best;
}

Picks upgraded(const SizeOffers& offers, Picks picks, std::uint64_t bytes) {
  for (std::uint64_t spent = offers.size_of(picks); spent < bytes;) {
    const Upgrade best = best_upgrade(offers.choices, picks, bytes - spent);
    if (best.gain_per_byte == 0) break;
    spent += best.extra_bytes;
    picks[best.weight] = best.choice;
  }
  return picks;
}

Picks smallest_picks(const FormatChoices& choices, unsigned fewest_bits) {
  const auto by_size = [&](const FormatChoice& choice) {
    return std::tuple(choice.format.bits() < fewest_bits, choice.bytes, choice.kl);
  };
  Picks picks;
  for (const std::vector<FormatChoice>& own : choices)
    picks.push_back(static_cast<std::size_t>(std::ranges::min_element(own, {}, by_size) - own.begin()));
  return picks;
}

// Returns the place of each graph's weights among the merged ones.
std::vector<std::vector<std::size_t>> merged_places(std::span<const SizeOffers> graphs) {
  std::vector<std::vector<std::size_t>> places;
  std::map<std::string, std::size_t> known;
  std::size_t count = 0;
  for (const SizeOffers& graph : graphs) {
    std::vector<std::size_t>& own = places.emplace_back();
    for (std::size_t weight = 0; weight < graph.choices.size(); ++weight) {
      own.push_back(graph.identities.empty() || graph.identities[weight].empty()
                        ? count
                        : known.try_emplace(graph.identities[weight], count).first->second);
      count = std::max(count, own.back() + 1);
    }
  }
  return places;
}

}  // namespace

std::vector<BlockFormat> measured_formats(const FormatChoices& choices) {
  const auto distance = [](const FormatChoice& choice) {
    return std::tuple(choice.format.bits() != 4, choice.format.block_size, choice.format.wide_outputs);
  };
  std::vector<BlockFormat> formats;
  for (const std::vector<FormatChoice>& own : choices) formats.push_back(std::ranges::min(own, {}, distance).format);
  return formats;
}

// The square of the largest of n normal values, and so that of a block's step, grows with the logarithm of n.
double rounding_noise(const BlockFormat& format) {
  return std::log(static_cast<double>(format.block_size)) / std::pow(format.highest(), 2);
}

void estimate_experts(FormatChoices& choices, std::size_t matrices) {
  const std::vector<BlockFormat> measured = measured_formats(choices);
  double total = 0;
  for (std::size_t at = 0; at < matrices; ++at)
    total += std::ranges::find(choices[at], measured[at], &FormatChoice::format)->kl;
  for (std::size_t at = matrices; at < choices.size(); ++at) {
    const double harm = std::max(total, 1e-6) / static_cast<double>(choices.size() - matrices);
    for (FormatChoice& choice : choices[at])
      choice.kl = harm * rounding_noise(choice.format) / rounding_noise(measured[at]);
  }
}

Picks SizeOffers::pick(std::uint64_t bytes) const {
  Picks smallest = smallest_picks(choices, 4);
  if (size_of(smallest) > bytes) smallest = smallest_picks(choices, 0);
  Picks finest;
  for (const std::vector<FormatChoice>& own : choices) finest.push_back(own.size() - 1);
  if (size_of(finest) <= bytes) return finest;
  Picks best = upgraded(*this, smallest, bytes);
  if (choices.empty()) return best;

  // Small steps may use up the room for a large one, such as that of a table. So the weight that does the most harm in
  // the end is also given each of its choices first.
  std::size_t worst = 0;
  for (std::size_t weight = 0; weight < choices.size(); ++weight)
    worst = choices[weight][best[weight]].kl > choices[worst][best[worst]].kl ? weight : worst;
  for (Picks start = smallest; ++start[worst] < choices[worst].size();) {
    Picks other = upgraded(*this, start, bytes);
    if (size_of(other) <= bytes && kl_of(other) < kl_of(best)) best = std::move(other);
  }
  return best;
}

std::uint64_t SizeOffers::size_of(const Picks& picks) const {
  std::uint64_t bytes = rest;
  for (std::size_t weight = 0; weight < picks.size(); ++weight) bytes += choices[weight][picks[weight]].bytes;
  return bytes;
}

double SizeOffers::kl_of(const Picks& picks) const {
  double kl = 0;
  for (std::size_t weight = 0; weight < picks.size(); ++weight) kl += choices[weight][picks[weight]].kl;
  return kl;
}

std::vector<BlockFormat> SizeOffers::formats_of(const Picks& picks) const {
  std::vector<BlockFormat> formats(picks.size());
  for (std::size_t weight = 0; weight < picks.size(); ++weight) formats[weight] = choices[weight][picks[weight]].format;
  return formats;
}

std::uint64_t SizeOffers::most() const {
  std::uint64_t bytes = rest;
  for (const std::vector<FormatChoice>& own : choices) bytes += own.back().bytes;
  return bytes;
}

bool SizeOffers::must_choose(std::uint64_t bytes) const {
  constexpr double mebibyte = 1 << 20U;
  if (least() > bytes) {
    reject("--max-size is too small: this model takes at least {:.2f} MiB.",
           std::ceil(static_cast<double>(least()) / mebibyte * 100) / 100);
  }
  return most() > bytes;
}

SizeOffers merged(std::span<const SizeOffers> graphs) {
  const auto places = merged_places(graphs);
  SizeOffers whole;
  for (std::size_t graph = 0; graph < graphs.size(); ++graph) {
    whole.rest += graphs[graph].rest;
    for (std::size_t weight = 0; const std::vector<FormatChoice>& own : graphs[graph].choices) {
      const std::size_t place = places[graph][weight++];
      if (place == whole.choices.size()) whole.choices.emplace_back(own.size());
      // An application runs one of the graphs that share a weight at a time, so its harm counts once.
      for (std::size_t at = 0; FormatChoice& sum : whole.choices[place]) {
        const auto& [format, bytes, kl] = own[at++];
        sum = {format, sum.bytes + bytes, std::max(sum.kl, kl)};
      }
    }
  }
  return whole;
}

std::vector<SizeLimit> share_budget(std::span<const SizeOffers> graphs, std::uint64_t bytes) {
  const SizeOffers whole = merged(graphs);
  const Picks picks = whole.pick(bytes);
  const auto places = merged_places(graphs);
  const std::uint64_t spare = (bytes - whole.size_of(picks)) / graphs.size();
  std::vector<SizeLimit> limits;
  for (std::size_t graph = 0; graph < graphs.size(); ++graph) {
    const SizeOffers& offers = graphs[graph];
    Picks own;
    for (const std::size_t place : places[graph]) own.push_back(picks[place]);
    FormatChoices choices = offers.choices;
    for (std::size_t weight = 0; weight < offers.identities.size(); ++weight)
      choices[weight] = {offers.choices[weight][own[weight]]};
    limits.push_back({offers.size_of(own) + spare, std::move(choices)});
  }
  return limits;
}

std::uint64_t size_on_disk(const Model& model) {
  // Each tensor's entry holds the sidecar's name.
  constexpr std::size_t long_name = 64;
  return total_size(model_files(model, std::string(long_name, 'x'), /*with_sidecar=*/true));
}

}  // namespace onnxquant
