#pragma once

#include "base/formatting/text.h"
#include "base/log.h"
#include "data/dataset.h"

namespace onnxquant {

struct Samples {
  std::shared_ptr<Dataset> dataset;
  std::vector<std::size_t> indices;  ///< The indices are in increasing order.
  /// Samples that have been read already, by index. The others are read from the data set whenever they are needed.
  std::map<std::size_t, Feed> in_memory;
  /// The indices of further inputs that are unlike the samples, such as a very long text. Each is judged by itself.
  std::vector<std::size_t> probes;
  /// Whether a model with a state is also judged in a stream of the samples.
  bool is_streamed = false;
  std::shared_ptr<Dataset>
      steps;  ///< If it is set, that stream is made of these, which have really followed each other.
};

struct DrawnSamples {
  Samples chosen;
  Samples spare;            ///< Held-out samples, none of which is in `chosen`.
  std::size_t damaged = 0;  ///< How many samples were tried and passed over.

  [[nodiscard]] std::size_t size() const { return chosen.indices.size() + spare.indices.size(); }
};

struct Draw {
  std::size_t count = 0;
  std::size_t spare_count = 0;
  std::uint64_t seed = 0;
  std::size_t threads = 1;
};

/// Draws up to `count` random samples from the whole data set, and up to `spare_count` from the rest. A damaged sample
/// gets a warning, and another takes its place. Fails if no sample is usable.
DrawnSamples draw_samples(const std::shared_ptr<Dataset>& dataset, const Draw& draw, Log& log);

/// Draws from samples that have a `moment`. The spare ones are the last, and those just before them are left out.
DrawnSamples draw_in_time(const std::shared_ptr<Dataset>& dataset, const Draw& draw);

/// Returns samples with these names, each of which is made when it is needed. `fetch` is like that of a `Dataset`.
Samples derived_samples(std::vector<std::string> names, std::function<std::function<Feed()>(std::size_t)> fetch);

/// Selects up to `count` of the samples, at even intervals. It keeps the probes.
Samples evenly_spaced(const Samples& samples, std::size_t count);

/// Returns how many samples a further pass may take, so that its cost stays in proportion to that of calibration. It is
/// half of `most` for up to 80 samples, and all of it from 160 on.
inline std::size_t share_of(const Samples& samples, std::size_t most) {
  return std::clamp(most * samples.indices.size() / 160, most / 2, most);
}

/// Identifies a sample by its content.
inline std::string feed_digest(const Feed& feed) {
  std::string digest;
  for (const auto& [name, tensor] : feed) {
    digest += to_string(tensor.shape()) + stable_hash(tensor.data().text());
    for (const std::string& text : tensor.strings()) digest += stable_hash(text);
  }
  return digest;
}

/// Reads the first of the samples, such as for timing a model.
inline Feed first_feed(const Samples& samples) { return samples.dataset->read(samples.indices.front()); }

}  // namespace onnxquant
