#include "evaluation/metrics/align.h"
#include "evaluation/sensitivity/measurements.h"
#include "model/ops/readers.h"

namespace onnxquant {
namespace {

// Returns the error, ignoring differences among values that all readers treat alike, such as below -3 for HardSwish.
Difference as_read(const GraphIndex& index, const std::string& name, std::span<const float> expected,
                   std::span<const float> actual) {
  const Interval relevant = relevant_interval(index, name);
  if (relevant.contains({})) return {expected, actual};
  const auto clamped = [&](std::span<const float> values) {
    std::vector<float> result(values.begin(), values.end());
    for (float& value : result) value = std::clamp(value, relevant.low, relevant.high);
    return result;
  };
  return {clamped(expected), clamped(actual)};
}

Comparison::Activation measure(const GraphIndex& index, const Match& match, std::span<const float> expected,
                               std::span<const float> actual) {
  Comparison::Activation measured;
  const Tensor rounded = match.awaits_rounding ? match.grid->rounded(actual) : Tensor();
  measured.error = as_read(index, match.name, expected, match.awaits_rounding ? rounded.values<float>() : actual);
  if (!match.grid) return measured;
  const auto [low, high] = match.grid->range();
  const float slack = is_floating(match.grid->format.type) ? high / 32 : match.grid->encoding.scale;
  const Interval relevant = relevant_interval(index, match.name);
  measured.seen = TensorStatistics::of(expected, Detail::histogram);
  measured.clipped = static_cast<std::uint64_t>(std::ranges::count_if(expected, [&](float value) {
    return std::max(value, relevant.low) < low - slack || std::min(value, relevant.high) > high + slack;
  }));
  return measured;
}

struct Recording {
  std::vector<std::vector<float>> tensors;
  std::vector<Tensor> outputs;
};

// Runs one sample, and copies the `count` observed tensors. The values of one that is computed again are appended.
Recording record(const Session& session, std::size_t count, const Feed& feed) {
  Recording recording{.tensors = std::vector<std::vector<float>>(count)};
  recording.outputs = session.run(feed, [&](std::size_t tensor, std::span<const float> values, const Shape& /*shape*/) {
    recording.tensors[tensor].insert(recording.tensors[tensor].end(), values.begin(), values.end());
  });
  return recording;
}

}  // namespace

TensorErrors measure_tensors(const Matching& matching, const Samples& samples, const Executor& executor) {
  const std::vector<Match>& matches = matching.matches();
  TensorErrors errors;
  SessionOptions options{.optimize = false};
  for (const Match& match : matches) {
    options.observed.push_back(match.name);
    const Segment* segment = matching.segment_of(match.name);
    const Node* node = segment ? segment->main_node : matching.reference().producer(match.name);
    errors.tensors.push_back({.name = match.name,
                              .node = node ? node->name : "",
                              .range = match.grid ? std::optional(match.grid->range()) : std::nullopt});
  }
  const Session reference = executor.load_float(matching.reference().model(), options);
  const Session quantized = executor.load_quantized(matching.quantized().model(), options);
  const std::vector<OutputTraits> traits = output_traits(matching.reference().model());

  executor.fold(samples, "Comparing tensors", [&](std::size_t, const Feed& feed) {
    Recording expected = record(reference, matches.size(), feed);
    Recording actual = record(quantized, matches.size(), feed);
    align_outputs(expected.outputs, actual.outputs, traits);
    std::vector<std::optional<Comparison::Activation>> parts(matches.size());
    for (std::size_t at = 0; at < matches.size(); ++at) {
      if (expected.tensors[at].size() == actual.tensors[at].size())
        parts[at] = measure(matching.reference(), matches[at], expected.tensors[at], actual.tensors[at]);
    }
    return [&errors, parts = std::move(parts), outputs = differences(expected.outputs, actual.outputs)] {
      add_each(errors.outputs, outputs);
      for (std::size_t at = 0; at < parts.size(); ++at) {
        Comparison::Activation& total = errors.tensors[at];
        if (!parts[at]) {
          errors.unlike.insert(total.name);
          continue;
        }
        total.error.add(parts[at]->error);
        total.clipped += parts[at]->clipped;
        total.seen.merge(parts[at]->seen);
      }
    };
  });
  // Sizes may differ in some samples only, as when the models take other branches. Such a tensor still matches.
  for (const Comparison::Activation& tensor : errors.tensors) {
    if (tensor.error.count() > 0) errors.unlike.erase(tensor.name);
  }
  return errors;
}

std::vector<Difference> measure_own_errors(const Matching& matching, GraftOptions options, const Samples& samples,
                                           const Executor& executor) {
  std::vector<const Segment*> segments;
  SessionOptions observing{.optimize = options.fused, .fixed_draws = true, .label = "the two models side by side"};
  for (const Segment& segment : matching.segments()) {
    segments.push_back(&segment);
    observing.observed.push_back(matching.matches()[segment.result].name);
  }
  const SideBySide grafted = graft_beside(matching, segments, options);
  observing.observed.insert(observing.observed.end(), grafted.results.begin(), grafted.results.end());
  const Session session(grafted.model, observing);

  std::vector<Difference> totals;
  executor.fold(samples, "Comparing nodes", [&](std::size_t, const Feed& feed) {
    const Recording seen = record(session, observing.observed.size(), feed);
    std::vector<Difference> parts;
    parts.reserve(segments.size());
    for (std::size_t at = 0; at < segments.size(); ++at) {
      parts.push_back(
          as_read(matching.reference(), observing.observed[at], seen.tensors[at], seen.tensors[segments.size() + at]));
    }
    return [&totals, parts = std::move(parts)] { add_each(totals, parts); };
  });
  return totals;
}

}  // namespace onnxquant
