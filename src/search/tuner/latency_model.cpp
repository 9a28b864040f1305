#include "search/tuner/latency_model.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include <ranges>

namespace onnxquant {
namespace {

using Eigen::Index;

// The unknowns of the regression, each with the mean and the standard deviation of its prior.
class Unknowns {
 public:
  Index add(double mean, double deviation) {
    means.push_back(mean);
    deviations.push_back(deviation);
    return std::ssize(means) - 1;
  }

  std::vector<double> means;
  std::vector<double> deviations;
};

// A pattern's cost is a weighted sum of unknowns: some that all patterns of its kind share, and one of its own.
using Terms = std::vector<std::pair<Index, double>>;

std::map<std::pair<std::string, Treatment>, Terms> pattern_terms(const RegionMap& map,
                                                                 std::span<const Treatment> treatments,
                                                                 const PatternCosts& known, Unknowns& unknowns) {
  const double each = 1 / static_cast<double>(map.leaves.size());
  std::map<std::pair<std::string, Treatment>, Terms> terms;
  for (const Treatment treatment : treatments) {
    const bool is_usual = treatment == Treatment::usual;
    const Index dense = unknowns.add(is_usual ? -0.5 : 0.2, 0.4);
    const Index other = unknowns.add(0.2, 0.6);
    const Index calls = unknowns.add(0, 0.1);
    const Index weights = unknowns.add(is_usual ? 0 : 0.1, is_usual ? 0.05 : 0.5);
    for (const Leaf& leaf : map.leaves) {
      const auto [own, is_new] = terms.try_emplace({leaf.signature, treatment});
      const double spread = (0.5 * leaf.work) + (0.1 * each);
      if (const auto cached = known.find(own->first); is_new && cached != known.end()) {
        own->second = {{unknowns.add(cached->second, spread / 4), 1}};
      } else if (is_new) {
        own->second = {{leaf.is_dense ? dense : other, leaf.work},
                       {calls, each},
                       {weights, leaf.weight_share},
                       {unknowns.add(0, spread), 1}};
      }
    }
  }
  return terms;
}

}  // namespace

Costs fit_costs(const RegionMap& map, std::span<const Treatment> treatments, const Measurements& measurements,
                const PatternCosts& known, Random* random) {
  Unknowns unknowns;
  const Index base = unknowns.add(1, 0.3);
  const Index per_link =
      unknowns.add(0.05 / static_cast<double>(map.links.size() + 1), 0.2 / static_cast<double>(map.links.size() + 1));
  const Index per_share = unknowns.add(0.2, 0.5);
  const auto terms = pattern_terms(map, treatments, known, unknowns);
  const auto draw = [&](double deviation) { return random ? deviation * random->normal() : 0; };

  const auto is_explained = [&](char letter) {
    return static_cast<Treatment>(letter) == Treatment::none ||
           std::ranges::count(treatments, static_cast<Treatment>(letter)) > 0;
  };
  const auto counts = [&](const Measurements::value_type& entry) {
    return entry.second.timing && std::ranges::all_of(entry.first, is_explained);
  };
  const Index count = std::ranges::count_if(measurements, counts);
  Eigen::MatrixXd features = Eigen::MatrixXd::Zero(count, std::ssize(unknowns.means));
  Eigen::VectorXd times(count);
  Eigen::VectorXd variances(count);
  for (Index row = 0; const auto& [assignment, measured] : measurements | std::views::filter(counts)) {
    features(row, base) = 1;
    for (std::size_t leaf = 0; leaf < map.leaves.size(); ++leaf) {
      const auto found = terms.find({map.leaves[leaf].signature, static_cast<Treatment>(assignment[leaf])});
      if (found == terms.end()) continue;
      for (const auto& [unknown, factor] : found->second) features(row, unknown) += factor;
    }
    for (const Link& link : map.links) {
      if (is_integer_letter(assignment[link.from]) == is_integer_letter(assignment[link.to])) continue;
      features(row, per_link) += 1;
      features(row, per_share) += link.share;
    }
    // The additive model is never exact, so even a measurement without noise gets a deviation of 1%.
    const double deviation = measured.timing->noise + (0.01 * measured.timing->ratio);
    variances[row] = deviation * deviation;
    times[row++] = measured.timing->ratio + draw(deviation);
  }

  Eigen::VectorXd values(features.cols());
  for (std::size_t at = 0; at < unknowns.means.size(); ++at)
    values.data()[at] = unknowns.means[at] + draw(unknowns.deviations[at]);
  const Eigen::MatrixXd weighted =
      features * Eigen::Map<const Eigen::VectorXd>(unknowns.deviations.data(), values.size()).cwiseAbs2().asDiagonal();
  Eigen::MatrixXd covariance = weighted * features.transpose();
  covariance.diagonal() += variances;
  values += weighted.transpose() * covariance.llt().solve(times - (features * values));

  Costs costs{
      .base = values[base], .per_link = std::max(values[per_link], 0.0), .per_share = std::max(values[per_share], 0.0)};
  for (const auto& [pattern, own] : terms) {
    for (const auto& [unknown, factor] : own) costs.patterns[pattern] += values[unknown] * factor;
  }
  return costs;
}

}  // namespace onnxquant
