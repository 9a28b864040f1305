#pragma once

#include <span>
#include <vector>

namespace onnxquant {

/// How many of the best entries count as hits.
inline constexpr std::size_t hits_per_query = 10;

/// Returns how many of the best entries by `expected` are among the best by `actual` too.
std::size_t shared_hits(std::span<const double> expected, std::span<const double> actual);

/// Each of the vectors, which have a length of 1, is a query for all others. Returns the sum of their `shared_hits`.
std::size_t shared_neighbours(std::span<const float> expected, std::span<const float> actual, std::size_t width);

/// Returns Spearman's rank correlation, in percent. Equal values share the mean of their ranks.
double spearman_correlation(std::span<const double> left, std::span<const double> right);

}  // namespace onnxquant
