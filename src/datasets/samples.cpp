#include "datasets/samples.h"

#include <algorithm>
#include <unordered_map>

#include "support/error.h"
#include "support/parallel.h"
#include "support/random.h"

namespace onnxquant {

SampleSplit draw_samples(const std::shared_ptr<Dataset>& dataset, std::size_t count, std::size_t spare_count,
                         std::uint64_t seed) {
  const std::size_t total = dataset->size();
  count = std::min(count, total);
  spare_count = std::min(spare_count, total - count);

  // The first steps of a Fisher-Yates shuffle, which keep only the places that they touched.
  Random random(seed);
  std::unordered_map<std::size_t, std::size_t> moved;
  const auto at = [&](std::size_t place) -> std::size_t& { return moved.try_emplace(place, place).first->second; };
  SampleSplit split{.chosen = {.dataset = dataset}, .spare = {.dataset = dataset}};
  for (std::size_t place = 0; place < count + spare_count; ++place) {
    std::swap(at(place), at(place + random.below(total - place)));
    (place < count ? split.chosen : split.spare).indices.push_back(at(place));
  }
  std::ranges::sort(split.chosen.indices);
  std::ranges::sort(split.spare.indices);
  return split;
}

void for_each_sample(const Samples& samples, std::size_t threads, std::string_view stage, Log& log,
                     const std::function<void(std::size_t, const Feed&)>& visit) {
  const std::size_t count = samples.indices.size();
  Dataset& dataset = *samples.dataset;
  parallel_stream(count, threads, [&](std::size_t position) {
    log.progress(stage, position, count);
    const std::size_t index = samples.indices[position];
    std::string where = dataset.describe(index);
    Feed feed = with_context(where, [&] { return dataset.read(index); });
    return [&visit, position, where = std::move(where), advice = dataset.advice(), feed = std::move(feed)] {
      try {
        visit(position, feed);
      } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("{}: {}{}{}", where, error.what(), advice.empty() ? "" : "\n", advice));
      }
    };
  });
  log.progress(stage, count, count);
}

}  // namespace onnxquant
