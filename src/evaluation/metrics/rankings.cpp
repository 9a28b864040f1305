#include "evaluation/metrics/rankings.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace onnxquant {
namespace {

// Returns the positions of the `count` greatest values, the greatest first. NaN is the least.
std::vector<std::size_t> greatest_first(std::span<const double> values, std::size_t count) {
  const auto key = [&](std::size_t at) { return std::pair(std::isnan(values[at]) ? HUGE_VAL : -values[at], at); };
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  count = std::min(count, order.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(count), {}, key);
  order.resize(count);
  return order;
}

Eigen::VectorXd centred_ranks(std::span<const double> values) {
  const std::vector<std::size_t> order = greatest_first(values, values.size());
  Eigen::VectorXd ranks(values.size());
  for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
    for (end = first + 1; end < order.size() && values[order[end]] == values[order[first]];) ++end;
    for (std::size_t at = first; at < end; ++at)
      ranks[static_cast<Eigen::Index>(order[at])] = static_cast<double>(first + end) / 2;
  }
  return ranks.array() - ranks.mean();
}

}  // namespace

std::size_t shared_hits(std::span<const double> expected, std::span<const double> actual) {
  const std::vector<std::size_t> wanted = greatest_first(expected, hits_per_query);
  std::size_t shared = 0;
  for (const std::size_t found : greatest_first(actual, hits_per_query))
    shared += static_cast<std::size_t>(std::ranges::count(wanted, found));
  return shared;
}

std::size_t shared_neighbours(std::span<const float> expected, std::span<const float> actual, std::size_t width) {
  const auto count = static_cast<Eigen::Index>(expected.size() / width);
  const auto cosines = [&](std::span<const float> values, Eigen::Index query) {
    const Eigen::Map<const Eigen::MatrixXf> vectors(values.data(), static_cast<Eigen::Index>(width), count);
    const Eigen::VectorXf products = vectors.transpose() * vectors.col(query);
    std::vector<double> others(products.begin(), products.end());
    others.erase(others.begin() + query);
    return others;
  };
  std::size_t shared = 0;
  for (Eigen::Index query = 0; query < count; ++query)
    shared += shared_hits(cosines(expected, query), cosines(actual, query));
  return shared;
}

double spearman_correlation(std::span<const double> left, std::span<const double> right) {
  return 100 * centred_ranks(left).normalized().dot(centred_ranks(right).normalized());
}

}  // namespace onnxquant
