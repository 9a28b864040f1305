#include "evaluation/harm_search.h"

#include <algorithm>
#include <set>

namespace onnxquant {

HarmSearch::HarmSearch(HarmProblem problem)
    : problem_(std::move(problem)),
      sources_of_layer_(problem_.layer_costs.size()),
      harm_(problem_.layers_of_source.size()),
      active_(harm_.size(), true),
      is_changed_(problem_.layer_costs.size()) {
  constexpr std::size_t first_groups = 8;
  std::vector<std::vector<std::size_t>> groups(std::min(first_groups, harm_.size()));
  for (std::size_t source = 0; source < harm_.size(); ++source) {
    for (const std::size_t layer : problem_.layers_of_source[source]) sources_of_layer_[layer].push_back(source);
    groups[source * groups.size() / harm_.size()].push_back(source);
  }
  noise_ = problem_.measure({&active_, 1}).front();
  measure_groups(std::move(groups));
}

void HarmSearch::measure_groups(std::vector<std::vector<std::size_t>> groups) {
  if (groups.empty()) return;
  std::vector<NoiseSwitches> settings(groups.size(), NoiseSwitches(harm_.size()));
  for (std::size_t at = 0; at < groups.size(); ++at) {
    for (const std::size_t source : groups[at]) settings[at][source] = true;
  }
  const std::vector<double> noises = problem_.measure(settings);
  problem_.budget -= std::min(problem_.budget, groups.size());
  for (std::size_t at = 0; at < groups.size(); ++at) {
    for (const std::size_t source : groups[at]) harm_[source] = noises[at] / static_cast<double>(groups[at].size());
    groups_.push_back(std::move(groups[at]));
  }
}

double HarmSearch::expected_noise() const {
  double sum = 0;
  for (std::size_t source = 0; source < harm_.size(); ++source) sum += active_[source] ? harm_[source] : 0;
  return sum;
}

const std::vector<double>& HarmSearch::rank() {
  for (std::vector<std::size_t>& group : groups_)
    std::erase_if(group, [&](std::size_t source) { return !active_[source]; });
  const auto noise_of = [&](const std::vector<std::size_t>& group) {
    return group.size() > 1 ? harm_[group.front()] * static_cast<double>(group.size()) : 0;
  };
  while (problem_.budget >= 2 && !problem_.deadline.has_passed()) {
    const auto worst = std::ranges::max_element(groups_, {}, noise_of);
    if (noise_of(*worst) <= problem_.notable_share * expected_noise()) break;
    const auto middle = worst->begin() + (std::ssize(*worst) / 2);
    std::vector<std::vector<std::size_t>> halves{{worst->begin(), middle}, {middle, worst->end()}};
    groups_.erase(worst);
    measure_groups(std::move(halves));
  }
  return harm_;
}

// Returns the active sources that fall silent when all layers of `source` are changed, which include itself.
std::vector<std::size_t> HarmSearch::silenced_with(std::size_t source) const {
  const std::set<std::size_t> own(problem_.layers_of_source[source].begin(), problem_.layers_of_source[source].end());
  std::set<std::size_t> neighbours{source};
  for (const std::size_t layer : own)
    neighbours.insert(sources_of_layer_[layer].begin(), sources_of_layer_[layer].end());
  const auto will_be_changed = [&](std::size_t layer) { return is_changed_[layer] || own.contains(layer); };
  std::vector<std::size_t> silenced;
  std::ranges::copy_if(neighbours, std::back_inserter(silenced), [&](std::size_t other) {
    return active_[other] && std::ranges::all_of(problem_.layers_of_source[other], will_be_changed);
  });
  return silenced;
}

// Silences the source that removes the most noise for its cost.
void HarmSearch::silence_best() {
  std::size_t best = 0;
  double best_merit = -1;
  for (std::size_t source = 0; source < harm_.size(); ++source) {
    if (!active_[source]) continue;
    double gain = 0;
    double cost = 0;
    for (const std::size_t other : silenced_with(source)) gain += harm_[other];
    for (const std::size_t layer : problem_.layers_of_source[source])
      cost += is_changed_[layer] ? 0 : problem_.layer_costs[layer];
    if (gain / cost > best_merit) {
      best = source;
      best_merit = gain / cost;
    }
  }
  for (const std::size_t source : silenced_with(best)) active_[source] = false;
  for (const std::size_t layer : problem_.layers_of_source[best]) {
    if (!is_changed_[layer]) changed_.push_back(layer);
    is_changed_[layer] = true;
  }
}

bool HarmSearch::step(double target) {
  constexpr double smallest_share = 1.0 / 3;
  if (noise_ <= 0 || expected_noise() <= 0) return false;
  rank();
  // Noises do not add up exactly, so the aim is a share of their sum, and not the measured figure itself.
  const double aim = std::clamp(target / noise_, smallest_share, 0.9) * expected_noise();
  while (expected_noise() > aim) silence_best();
  noise_ = problem_.measure({&active_, 1}).front();
  return true;
}

std::vector<std::size_t> HarmSearch::least_useful_first() const {
  std::vector<std::size_t> layers = changed_;
  std::ranges::stable_sort(layers, {}, [&](std::size_t layer) {
    double gain = 0;
    for (const std::size_t source : sources_of_layer_[layer]) gain += active_[source] ? 0 : harm_[source];
    return gain / problem_.layer_costs[layer];
  });
  return layers;
}

bool HarmSearch::reduce_to(double share) {
  const std::size_t before = changed_.size();
  const double target = share * noise_;
  for (bool goes_on = true; goes_on && noise_ > target;) goes_on = step(target);
  return changed_.size() > before;
}

}  // namespace onnxquant
