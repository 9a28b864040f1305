#include "evaluation/metrics/odds.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

void add_log_errors(std::span<const float> expected, std::span<const float> actual, float least_exact, Odds& odds) {
  constexpr std::size_t likeliest = 5;
  std::vector<std::size_t> classes(expected.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater{}, [&](std::size_t at) { return expected[at]; });
  std::vector<double> errors;
  for (const std::size_t at : classes | std::views::take(likeliest)) {
    if (expected[at] > least_exact && actual[at] > 0) errors.push_back(std::log(double{actual[at]} / expected[at]));
  }
  if (errors.size() < 2) return;
  // An error that all logits share changes no probability.
  const double mean = std::reduce(errors.begin(), errors.end()) / static_cast<double>(errors.size());
  for (const double error : errors) odds.squared_errors += (error - mean) * (error - mean);
  odds.errors += errors.size() - 1;
}

}  // namespace

std::optional<Odds> Odds::of(const Tensor& expected, const Tensor& actual) {
  constexpr std::size_t most_rows = 4;
  const Shape& shape = expected.shape();
  const auto sizes = std::views::reverse(shape);
  const auto last = std::ranges::find_if(sizes, [](std::int64_t size) { return size > 1; });
  if (!is_floating(expected.type()) || shape != actual.shape() || last == sizes.end()) return std::nullopt;
  const auto classes = static_cast<std::size_t>(*last);
  if (expected.size() == 0 || expected.size() > most_rows * classes) return std::nullopt;

  const std::array values{to_floats(expected), to_floats(actual)};
  // Below these, a probability has too few digits for its logarithm to mean much.
  const float least_exact = expected.type() == ElementType::float16 ? 1e-6F : 1e-30F;
  Odds odds;
  for (std::size_t start = 0; start < expected.size(); start += classes) {
    const auto row = std::span(values[0]).subspan(start, classes);
    double sum = 0;
    double squares = 0;
    double cubes = 0;
    for (const double share : row) {
      sum += share;
      squares += share * share;
      cubes += share * share * share;
    }
    const bool sums_to_one = std::abs(sum - 1) < 0.01;
    if (!sums_to_one || std::ranges::min(row) < 0) return std::nullopt;
    // This is the squared Frobenius norm of Softmax's Jacobian.
    odds.response += std::max(squares - (2 * cubes) + (squares * squares), 0.0);
    odds.signal += squares;
    add_log_errors(row, std::span(values[1]).subspan(start, classes), least_exact, odds);
  }
  return odds;
}

void Odds::add(const Odds& other) {
  squared_errors += other.squared_errors;
  errors += other.errors;
  response += other.response;
  signal += other.signal;
}

}  // namespace onnxquant
