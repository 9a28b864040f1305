#include "data/sources/input_watch.h"

#include <xxhash.h>

#include <ranges>
#include <set>

namespace onnxquant {
namespace {

std::uint64_t hash_of_sample(const Feed& feed) {
  std::uint64_t hash = 0;
  for (const auto& [name, tensor] : feed) {
    hash = XXH3_64bits_withSeed(tensor.data().bytes().data(), tensor.data().size(), hash);
    for (const std::string& text : tensor.strings()) hash = XXH3_64bits_withSeed(text.data(), text.size(), hash);
  }
  return hash;
}

class Watched : public DatasetView {
 public:
  Watched(const std::shared_ptr<Dataset>& base, std::shared_ptr<InputWatch> watch)
      : DatasetView(base), source_(base.get()), watch_(std::move(watch)) {}

  std::function<Feed()> fetch(std::size_t index) override {
    return [this, index, finish = DatasetView::fetch(index)] {
      Feed feed = finish();
      watch_->see(*source_, index, feed);
      return feed;
    };
  }

 private:
  const Dataset* source_;
  std::shared_ptr<InputWatch> watch_;
};

}  // namespace

InputWatch::InputWatch(Evidence evidence, Samples check, std::vector<std::size_t> fitted)
    : evidence_(evidence), check_(std::move(check)), fitted_(std::move(fitted)) {}

void InputWatch::see(const Dataset& source, std::size_t index, const Feed& feed) {
  const auto hash = &source == check_.dataset.get() ? std::optional(hash_of_sample(feed)) : std::nullopt;
  const Provenance provenance = source.provenance();
  const std::scoped_lock lock(mutex_);
  if (hash) hashes_[index] = *hash;
  for (const auto& [name, tensor] : feed) {
    const Shape& shape = tensor.shape();
    InputSeen& seen = inputs_.try_emplace(name, InputSeen{name, shape, shape}).first->second;
    if (name == provenance.input) seen.provenance = provenance;
    if (shape.size() != seen.least.size()) continue;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      seen.least[axis] = std::min(seen.least[axis], shape[axis]);
      seen.greatest[axis] = std::max(seen.greatest[axis], shape[axis]);
    }
  }
}

std::vector<InputSeen> InputWatch::inputs_seen() const {
  const std::scoped_lock lock(mutex_);
  const auto inputs = std::views::values(inputs_);
  return {inputs.begin(), inputs.end()};
}

Evidence InputWatch::evidence() {
  std::set<std::uint64_t> unseen;
  for (const std::size_t index : check_.indices) {
    if (!hashes_.contains(index)) hashes_[index] = hash_of_sample(check_.dataset->read(index));
    unseen.insert(hashes_.at(index));
  }
  for (const std::size_t index : fitted_) {
    if (hashes_.contains(index)) unseen.erase(hashes_.at(index));
  }
  evidence_.samples = unseen.size();
  return evidence_;
}

void watch_inputs(SampleSplit& split, bool is_fitted) {
  const bool is_held_out = split.checked_on == CheckedOn::held_out && is_fitted;
  split.watch =
      std::make_shared<InputWatch>(Evidence{.kind = split.checked_on, .readable_share = split.readable_share},
                                   split.check, is_held_out ? split.calibration.indices : std::vector<std::size_t>{});
  change_datasets(split,
                  [&](const std::shared_ptr<Dataset>& base) { return std::make_shared<Watched>(base, split.watch); });
}

void change_datasets(SampleSplit& split,
                     const std::function<std::shared_ptr<Dataset>(std::shared_ptr<Dataset>)>& change) {
  std::map<std::shared_ptr<Dataset>, std::shared_ptr<Dataset>> changed;
  for (Samples* samples : {&split.calibration, &split.held_out, &split.check}) {
    if (!samples->dataset) continue;
    if (!changed.contains(samples->dataset)) changed[samples->dataset] = change(samples->dataset);
    samples->dataset = changed.at(samples->dataset);
  }
}

}  // namespace onnxquant
