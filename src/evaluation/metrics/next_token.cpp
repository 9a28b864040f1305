#include "evaluation/metrics/next_token.h"

#include <Eigen/Core>

#include "base/error.h"

namespace onnxquant {
namespace {

// No token counts as less likely than e^-80. That keeps masked tokens, and a model that gives NaN, finite.
constexpr float lowest_logit = -80;

// Float32 sums over a whole vocabulary would hide the smallest divergences.
template <typename Values>
double careful_sum(const Values& values) {
  constexpr Eigen::Index at_once = 128;
  double sum = 0;
  for (Eigen::Index first = 0; first < values.size(); first += at_once)
    sum += values.segment(first, std::min(at_once, values.size() - first)).sum();
  return sum;
}

struct Softmax {
  explicit Softmax(std::span<const float> row) {
    const Eigen::Map<const Eigen::ArrayXf> values(row.data(), std::ssize(row));
    const float highest = values.maxCoeff<Eigen::PropagateNaN>();
    if (!std::isfinite(highest)) return;
    best = std::ranges::find(row, highest) - row.begin();
    logits = (values - highest).max(lowest_logit);
    weights = logits.exp();
    total = careful_sum(weights);
  }

  [[nodiscard]] bool is_broken() const { return best < 0; }
  [[nodiscard]] double loss(std::int64_t token) const {
    return is_broken() || token >= logits.size() ? -lowest_logit : std::log(total) - logits[token];
  }

  std::int64_t best = -1;
  Eigen::ArrayXf logits;  // The highest is 0.
  Eigen::ArrayXf weights;
  double total = 0;
};

[[noreturn]] void fail_on_logits() { fail("the float model's logits hold NaN or infinity."); }

}  // namespace

NextTokenScores::NextTokenScores(const Tensor& expected, const Tensor& actual, std::span<const std::int64_t> next) {
  if (expected.size() == 0 || expected.rank() == 0 || actual.rank() == 0 ||
      expected.shape().back() != actual.shape().back())
    fail("logits of the shapes {} and {} cannot be compared.", to_string(expected.shape()), to_string(actual.shape()));
  const auto width = static_cast<std::size_t>(expected.shape().back());
  tokens_ = std::min({expected.size() / width, actual.size() / width, next.size()});
  for (std::size_t left = tokens_; left > 0; --left) {
    const Softmax wanted(expected.values<float>().last(left * width).first(width));
    const Softmax found(actual.values<float>().last(left * width).first(width));
    if (wanted.is_broken()) fail_on_logits();
    expected_loss_ += wanted.loss(next[next.size() - left]);
    actual_loss_ += found.loss(next[next.size() - left]);
    agreements_ += wanted.best == found.best ? 1 : 0;
    divergence_ += found.is_broken() ? -lowest_logit
                                     : (careful_sum(wanted.weights * (wanted.logits - found.logits)) / wanted.total) +
                                           std::log(found.total / wanted.total);
  }
}

void NextTokenScores::add(const NextTokenScores& other) {
  tokens_ += other.tokens_;
  divergence_ += other.divergence_;
  expected_loss_ += other.expected_loss_;
  actual_loss_ += other.actual_loss_;
  agreements_ += other.agreements_;
}

std::int64_t draw_token(std::span<const float> logits, Random& random) {
  const Softmax softmax(logits);
  if (softmax.is_broken()) fail_on_logits();
  double rest = random.uniform() * softmax.total;
  for (Eigen::Index token = 0; token < softmax.weights.size(); ++token) {
    rest -= softmax.weights[token];
    if (rest < 0) return token;
  }
  return softmax.best;
}

}  // namespace onnxquant
