#include "search/tuner/latency_model.h"

namespace onnxquant {
namespace {

// So that size breaks ties, quantizing all weights counts as saving this share of the time.
constexpr double worth_of_size = 0.005;

struct Totals {
  double time = 0;
  double noise = 0;
};

class Landscape {
 public:
  Landscape(const RegionMap& map, const Costs& costs, const Sensitivities& sensitivities)
      : map_(&map), neighbours_(map.leaves.size()) {
    leaves_[static_cast<char>(Treatment::none)].resize(map.leaves.size());
    for (const auto& [treatment, noises] : sensitivities) {
      for (std::size_t at = 0; const Leaf& leaf : map.leaves) {
        leaves_[static_cast<char>(treatment)].push_back(
            {costs.patterns.at({leaf.signature, treatment}) - (worth_of_size * leaf.weight_share), noises[at++]});
      }
    }
    for (const Link& link : map.links) {
      neighbours_[link.from].emplace_back(link.to, costs.of(link));
      neighbours_[link.to].emplace_back(link.from, costs.of(link));
    }
    for (const Region* region : map.regions()) moves_.push_back(region->leaves);
    constexpr std::size_t most_cuts = 48;
    const auto& all = map.root.leaves;
    for (std::size_t cut = 0; cut < all.size(); cut += 1 + (all.size() / most_cuts)) {
      moves_.emplace_back(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(cut));
      moves_.emplace_back(all.begin() + static_cast<std::ptrdiff_t>(cut), all.end());
    }
  }

  [[nodiscard]] Totals totals(const Assignment& wanted) const {
    Assignment current = uniform(*map_, Treatment::none);
    Totals sum;
    for (std::size_t leaf = 0; leaf < wanted.size(); ++leaf) change(current, leaf, wanted[leaf], sum);
    return sum;
  }

  // Takes the best move repeatedly, until none lowers time + price * noise while keeping the noise within `limit`.
  [[nodiscard]] Assignment descend(Assignment current, double price, double limit) const {
    for (Totals now = totals(current);;) {
      Assignment best;
      Totals best_totals = now;
      for (const std::vector<std::size_t>& leaves : moves_) {
        for (const auto& [letter, unused] : leaves_) {
          Assignment next = current;
          Totals sum = now;
          for (const std::size_t leaf : leaves) change(next, leaf, letter, sum);
          if (sum.noise > limit ||
              sum.time + (price * sum.noise) > best_totals.time + (price * best_totals.noise) - 1e-6)
            continue;
          best = std::move(next);
          best_totals = sum;
        }
      }
      if (best.empty()) return current;
      current = std::move(best);
      now = best_totals;
    }
  }

 private:
  void change(Assignment& assignment, std::size_t leaf, char letter, Totals& sum) const {
    const char before = std::exchange(assignment[leaf], letter);
    if (before == letter) return;
    sum.time += leaves_.at(letter)[leaf].time - leaves_.at(before)[leaf].time;
    sum.noise += leaves_.at(letter)[leaf].noise - leaves_.at(before)[leaf].noise;
    if (is_integer_letter(before) == is_integer_letter(letter)) return;
    for (const auto& [other, cost] : neighbours_[leaf])
      sum.time += is_integer_letter(assignment[other]) == is_integer_letter(letter) ? -cost : cost;
  }

  const RegionMap* map_;
  std::map<char, std::vector<Totals>> leaves_;
  std::vector<std::vector<std::pair<std::size_t, double>>> neighbours_;
  std::vector<std::vector<std::size_t>> moves_;
};

}  // namespace

double predicted_noise(const Sensitivities& sensitivities, const Assignment& assignment) {
  double noise = 0;
  for (std::size_t leaf = 0; leaf < assignment.size(); ++leaf) {
    if (const auto found = sensitivities.find(static_cast<Treatment>(assignment[leaf])); found != sensitivities.end())
      noise += found->second[leaf];
  }
  return noise;
}

Assignment propose(const RegionMap& map, const Costs& costs, const Sensitivities& sensitivities, double noise_limit,
                   const Assignment& best_so_far) {
  constexpr double no_limit = std::numeric_limits<double>::infinity();
  const Landscape landscape(map, costs, sensitivities);
  const auto fits = [&](const Assignment& assignment) { return landscape.totals(assignment).noise <= noise_limit; };
  std::vector<Assignment> starts{uniform(map, Treatment::none), best_so_far};
  std::ranges::replace_if(
      starts.back(), [&](char letter) { return !sensitivities.contains(static_cast<Treatment>(letter)); },
      static_cast<char>(Treatment::none));
  // Starting with all leaves quantized, the price of noise rises until the assignment meets the limit.
  Assignment thinned = landscape.descend(uniform(map, Treatment::usual), 0, no_limit);
  for (int step = 0; step < 40 && !fits(thinned); ++step)
    thinned = landscape.descend(thinned, 1e-3 * std::pow(1.5, step) / noise_limit, no_limit);
  starts.push_back(thinned);

  Assignment best = starts.front();
  for (const Assignment& start : starts) {
    const Assignment found = fits(start) ? landscape.descend(start, 0, noise_limit) : best;
    if (landscape.totals(found).time < landscape.totals(best).time) best = found;
  }
  return best;
}

}  // namespace onnxquant
