#include "data/samples.h"

#include <numeric>
#include <unordered_map>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/limits.h"
#include "base/parallel.h"
#include "base/random.h"

namespace onnxquant {
namespace {

using Fetch = std::function<std::function<Feed()>(std::size_t)>;

class DerivedSamples : public Dataset {
 public:
  DerivedSamples(std::vector<std::string> names, Fetch fetch) : names_(std::move(names)), fetch_(std::move(fetch)) {}

  [[nodiscard]] std::size_t size() const override { return names_.size(); }
  [[nodiscard]] std::string describe(std::size_t index) const override { return names_[index]; }
  std::function<Feed()> fetch(std::size_t index) override { return fetch_(index); }
  Feed read(std::size_t index) override { return fetch_(index)(); }

 private:
  std::vector<std::string> names_;
  Fetch fetch_;
};

}  // namespace

Samples derived_samples(std::vector<std::string> names, Fetch fetch) {
  Samples samples{.indices = std::vector<std::size_t>(names.size())};
  std::iota(samples.indices.begin(), samples.indices.end(), 0);
  samples.dataset = std::make_shared<DerivedSamples>(std::move(names), std::move(fetch));
  return samples;
}

DrawnSamples draw_samples(const std::shared_ptr<Dataset>& dataset, const Draw& draw, Log& log) {
  const std::size_t total = dataset->size();
  const std::size_t wanted = draw.count + draw.spare_count;

  if (std::min(draw.count, total) > most_samples_drawn)
    fail("{} samples are over the limit of {}. Use fewer.", std::min(draw.count, total), most_samples_drawn);

  // This is a partial Fisher-Yates shuffle that stores only the positions which it has touched.
  Random random(draw.seed);
  std::unordered_map<std::size_t, std::size_t> moved;
  const auto at = [&](std::size_t slot) -> std::size_t& { return moved.try_emplace(slot, slot).first->second; };
  std::vector<std::size_t> usable;
  std::size_t place = 0;
  while (usable.size() < wanted && place < total) {
    std::vector<std::size_t> round;
    for (; usable.size() + round.size() < wanted && place < total; ++place) {
      std::swap(at(place), at(place + random.below(total - place)));
      round.push_back(at(place));
    }
    std::vector<std::optional<std::string>> defects(round.size());
    parallel_for(round.size(), draw.threads,
                 [&](std::size_t member) { defects[member] = dataset->defect(round[member]); });
    for (std::size_t member = 0; member < round.size(); ++member) {
      if (defects[member]) {
        log.warn("{}", *defects[member]);
      } else {
        usable.push_back(round[member]);
      }
    }
  }
  if (usable.empty() && wanted > 0) fail("none of the {} is usable.", counted(total, "sample"));

  const auto middle = usable.begin() + static_cast<std::ptrdiff_t>(std::min(draw.count, usable.size()));
  DrawnSamples split{.chosen = {dataset, {usable.begin(), middle}}, .spare = {dataset, {middle, usable.end()}}};
  split.damaged = place - usable.size();
  std::ranges::sort(split.chosen.indices);
  std::ranges::sort(split.spare.indices);
  return split;
}

DrawnSamples draw_in_time(const std::shared_ptr<Dataset>& dataset, const Draw& draw) {
  // The gap is this share of the application's runs.
  constexpr std::uint64_t runs_per_gap = 32;
  const std::size_t total = dataset->size();
  const std::size_t first_spare = total - std::min(draw.spare_count, total - std::min(draw.count, total));
  const std::uint64_t gap = *dataset->moment(total - 1) / runs_per_gap;
  DrawnSamples drawn{.chosen = {dataset}, .spare = {dataset}};
  for (std::size_t index = 0; index < total; ++index) {
    const bool is_in_gap = first_spare < total && 4 * index > 3 * first_spare &&
                           *dataset->moment(index) + gap >= *dataset->moment(first_spare);
    if (index >= first_spare) drawn.spare.indices.push_back(index);
    if (index < first_spare && !is_in_gap) drawn.chosen.indices.push_back(index);
  }
  drawn.chosen = evenly_spaced(drawn.chosen, draw.count);
  return drawn;
}

Samples evenly_spaced(const Samples& samples, std::size_t count) {
  Samples few{
      .dataset = samples.dataset, .probes = samples.probes, .is_streamed = samples.is_streamed, .steps = samples.steps};
  count = std::min(count, samples.indices.size());
  for (std::size_t at = 0; at < count; ++at)
    few.indices.push_back(samples.indices[at * samples.indices.size() / count]);
  return few;
}

}  // namespace onnxquant
