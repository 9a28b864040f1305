#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"
#include "evaluation/metrics/rankings.h"
#include "evaluation/tasks/tasks.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// With fewer, even a random order has half of the hits.
constexpr std::size_t fewest_ranked = (2 * hits_per_query) + 1;

// Returns a row of length 1 for each text. It is empty if the output has no such form.
Tensor pooled(const Pooling& pooling, const Feed& sample, const Tensor& output) {
  if (output.size() == 0 || output.rank() < 2 || output.rank() > 3) return {};
  const auto texts = static_cast<std::size_t>(output.shape().front());
  const auto width = static_cast<std::size_t>(output.shape().back());
  const std::size_t tokens = output.size() / texts / width;
  const std::vector<float> values = to_floats(output);
  std::vector<float> mask = sample.contains(pooling.mask) ? to_floats(sample.at(pooling.mask)) : std::vector<float>{};
  if (output.rank() == 2 || mask.size() != texts * tokens) mask.assign(texts * tokens, 1);
  std::vector<float> vectors(texts * width);
  for (std::size_t text = 0; text < texts; ++text) {
    const std::span vector = std::span(vectors).subspan(text * width, width);
    for (std::size_t row = text * tokens; row < (text * tokens) + (pooling.takes_first_token ? 1 : tokens); ++row) {
      for (std::size_t at = 0; mask[row] > 0 && at < width; ++at) vector[at] += values[(row * width) + at];
    }
    const float length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0F));
    for (float& value : vector) value = length > 0 ? value / length : 0;
  }
  return Tensor::of({output.shape().front(), output.shape().back()}, std::move(vectors));
}

TaskMetric recall_of(std::size_t shared, std::size_t queries, std::size_t samples) {
  const std::size_t hits = queries * hits_per_query;
  return {.row = &metric_named("recall_at_10"),
          .value = {100, 100 * static_cast<double>(shared) / static_cast<double>(hits)},
          .count = hits,
          .samples = samples};
}

// `figures_of` gives the numbers that one answer has for its pairs.
TaskMetric correlation_of(const Labels& labels, const Samples& samples, std::span<const BeforeAfter<Tensor>> answers,
                          const std::function<std::vector<double>(const Tensor&)>& figures_of) {
  std::vector<double> scores;
  BeforeAfter<std::vector<double>> figures;
  std::size_t unlabelled = 0;
  for (std::size_t position = 0; const auto& answer : answers) {
    const std::vector<double> before = figures_of(answer.before);
    const std::vector<double> after = figures_of(answer.after);
    const auto own = labels.texts_of(*samples.dataset, samples.indices[position++], before.size());
    for (std::size_t at = 0; at < own.size(); ++at) {
      unlabelled += own[at] ? 0 : 1;
      if (!own[at]) continue;
      scores.push_back(parse_number<double>(*own[at]).value());
      figures.before.push_back(before[at]);
      figures.after.push_back(after.at(at));
    }
  }
  if (scores.empty()) reject("--labels has none of the samples that the result is checked on.");
  TaskMetric metric{&metric_named("spearman"),
                    {spearman_correlation(scores, figures.before), spearman_correlation(scores, figures.after)},
                    true,
                    scores.size(),
                    {},
                    scores.size(),
                    unlabelled};
  if (constexpr double hopeless = 10; metric.value.before < hopeless)
    metric.doubt = fmt::format("the float model has only {:.1f}%. Check that higher scores mean closer texts.",
                               metric.value.before);
  return metric;
}

std::vector<double> cosine_of_pair(const Tensor& vectors) {
  if (vectors.rank() != 2 || vectors.shape().front() != 2)
    reject("--labels: an embedding model takes scores for pairs of texts. Name both columns with --text-column.");
  const std::span values = vectors.values<float>();
  return {std::inner_product(values.begin(), values.begin() + vectors.shape().back(),
                             values.begin() + vectors.shape().back(), 0.0)};
}

std::optional<TaskMetric> recall_of_neighbours(std::span<const BeforeAfter<Tensor>> answers) {
  // The work grows with the square of the texts.
  constexpr std::size_t most_texts = 4096;
  BeforeAfter<std::vector<float>> vectors;
  std::set<std::string> seen;
  std::size_t width = 0;
  for (const auto& [before, after] : answers) {
    if (before.size() == 0 || before.shape() != after.shape()) continue;
    if (width == 0) width = static_cast<std::size_t>(before.shape().back());
    if (std::cmp_not_equal(width, before.shape().back())) return std::nullopt;
    for (std::size_t first = 0; first < before.size() && seen.size() < most_texts; first += width) {
      if (!seen.insert(stable_hash(before.data().text().substr(first * sizeof(float), width * sizeof(float)))).second)
        continue;
      std::ranges::copy(before.values<float>().subspan(first, width), std::back_inserter(vectors.before));
      std::ranges::copy(after.values<float>().subspan(first, width), std::back_inserter(vectors.after));
    }
  }
  if (seen.size() < fewest_ranked) return std::nullopt;
  return recall_of(shared_neighbours(vectors.before, vectors.after, width), seen.size(), seen.size());
}

// An answer has two numbers for each pair: its relevance, and a hash of its query.
std::optional<TaskMetric> recall_of_texts(std::span<const BeforeAfter<Tensor>> answers) {
  std::map<double, BeforeAfter<std::vector<double>>> by_query;
  BeforeAfter<std::vector<double>> all;
  for (const auto& [before, after] : answers) {
    for (std::size_t at = 0; at < std::min(before.size(), after.size()); at += 2) {
      for (auto* list : {&all, &by_query[before.values<double>()[at + 1]]}) {
        list->before.push_back(before.values<double>()[at]);
        list->after.push_back(after.values<double>()[at]);
      }
    }
  }
  std::erase_if(by_query, [](const auto& entry) { return entry.second.before.size() < fewest_ranked; });
  if (all.before.size() < fewest_ranked) return std::nullopt;
  if (by_query.empty()) by_query[0] = all;
  std::size_t shared = 0;
  for (const auto& [query, list] : by_query) shared += shared_hits(list.before, list.after);
  return recall_of(shared, by_query.size(), all.before.size());
}

}  // namespace

Scoring score_embeddings(Pooling pooling, std::shared_ptr<const Labels> scores) {
  return {[pooling = std::move(pooling)](const Feed& sample, std::span<const Tensor> outputs) {
            return pooled(pooling, sample, outputs[pooling.output]);
          },
          [scores = std::move(scores)](const Samples& samples, std::span<const BeforeAfter<Tensor>> answers) {
            return scores ? correlation_of(*scores, samples, answers, cosine_of_pair) : recall_of_neighbours(answers);
          }};
}

Scoring score_relevance(std::string ids, std::string type_ids, std::shared_ptr<const Labels> scores) {
  auto answer = [ids = std::move(ids), type_ids = std::move(type_ids)](const Feed& sample,
                                                                       std::span<const Tensor> outputs) {
    const std::vector<double> tokens = to_doubles(sample.at(ids));
    const std::vector<double> types =
        sample.contains(type_ids) ? to_doubles(sample.at(type_ids)) : std::vector<double>(tokens.size(), 1);
    const std::vector<double> relevances = to_doubles(outputs.front());
    const std::size_t length = std::min(tokens.size(), types.size()) / std::max<std::size_t>(relevances.size(), 1);
    std::vector<double> rows;
    for (std::size_t pair = 0; pair < relevances.size(); ++pair) {
      std::string query;
      for (std::size_t at = pair * length; at < (pair + 1) * length && types[at] == 0; ++at)
        query += fmt::format("{} ", tokens[at]);
      rows.insert(rows.end(), {relevances[pair], static_cast<double>(std::hash<std::string>()(query))});
    }
    return Tensor::vector(std::move(rows));
  };
  const auto relevances_in = [](const Tensor& rows) {
    std::vector<double> relevances;
    for (std::size_t at = 0; at < rows.size(); at += 2) relevances.push_back(rows.values<double>()[at]);
    return relevances;
  };
  return {std::move(answer),
          [=, scores = std::move(scores)](const Samples& samples, std::span<const BeforeAfter<Tensor>> answers) {
            return scores ? correlation_of(*scores, samples, answers, relevances_in) : recall_of_texts(answers);
          }};
}

}  // namespace onnxquant
