#include "search/run_samples.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/sources/raw_data.h"
#include "data/text/other_lengths.h"
#include "model/ops/output_traits.h"
#include "runtime/ort/replayed_sizes.h"

namespace onnxquant {
namespace {

constexpr std::size_t shortest_text = 6;
// Attention takes time and memory with the square of the length.
constexpr std::size_t longest_joined_text = 2048;

using MadeSamples = std::map<std::size_t, MadeSample>;

// Makes samples of other lengths than the user's rows have.
struct TextMaker {
  std::span<const ValueInfo> inputs;
  std::size_t longest;

  // Returns the longest length and the shortest, unless the rows come close to them.
  [[nodiscard]] std::vector<std::size_t> missing_ends(const Samples& rows) const {
    const auto [fewest, most] = text_lengths(rows, inputs);
    std::vector<std::size_t> ends;
    if (10 * most < 9 * longest) ends.push_back(longest);
    if (fewest > 2 * shortest_text) ends.push_back(shortest_text);
    return ends;
  }

  bool add(const Samples& rows, std::size_t first, std::size_t length, std::size_t index, MadeSamples& made) const {
    std::optional<Feed> feed = joined_text(rows, first, length, inputs);
    if (feed) made[index] = {std::move(*feed), fmt::format("a text of {}", counted(length, "token"))};
    return feed.has_value();
  }

  // A long text starts with the row that it replaces. The first sample is one, since every subset has that.
  void replace_some(const Samples& rows, MadeSamples& made) const {
    std::vector<std::size_t> lengths = missing_ends(rows);
    if (!lengths.empty() && lengths.front() == longest)
      lengths.insert(lengths.end(), {longest / 2, longest, longest / 4});
    lengths.resize(std::min(lengths.size(), (rows.indices.size() + 3) / 4));
    for (std::size_t at = 0; at < lengths.size(); ++at) {
      // These positions are in the subsets of 8, 16, 24 and 32 samples too.
      const std::size_t first = at * rows.indices.size() / (lengths.size() > 4 ? 8 : 4);
      add(rows, first, std::max(lengths[at], shortest_text), rows.indices[first], made);
    }
  }

  void add_probes(Samples& rows, MadeSamples& made) const {
    for (const std::size_t length : missing_ends(rows)) {
      const std::size_t index = rows.dataset->size() + rows.probes.size();
      if (add(rows, 0, length, index, made)) rows.probes.push_back(index);
    }
  }
};

// An export may have fixed a shorter length inside than its config states.
bool runs_on_made_samples(const Model& model, const std::map<std::shared_ptr<Dataset>, MadeSamples>& made, Log& log) {
  std::map<std::string, const Feed*> by_length;
  for (const auto& [dataset, samples] : made) {
    for (const auto& [index, sample] : samples) by_length[sample.name] = &sample.feed;
  }
  try {
    if (by_length.empty()) return false;
    const Session session(model, {.borrows_weights = true});
    const auto size_of = [](const auto& entry) { return entry.second->begin()->second.size(); };
    const auto [shortest, longest] = std::ranges::minmax_element(by_length, {}, size_of);
    std::ignore = session.run(*longest->second);
    if (shortest != longest) std::ignore = session.run(*shortest->second);
    return true;
  } catch (const Error& error) {
    log.step("Only the lengths of the samples are used, since the model does not run on others: {}", error.what());
    return false;
  }
}

void cover_other_lengths(const Model& model, const DataOptions& options, SampleUses uses, SampleSplit& split,
                         Log& log) {
  if (split.checked_on == CheckedOn::random_inputs || !takes_any_length(model.graph.inputs)) return;
  const std::optional<std::size_t> stated = stated_length(files_beside(options, log));
  if (stated <= shortest_text) return;
  const TextMaker maker{model.graph.inputs, std::min(*stated, longest_joined_text)};
  SampleSplit covered = split;
  std::map<std::shared_ptr<Dataset>, MadeSamples> made;
  if ((uses.calibration || uses.rescue) && !split.calibration.indices.empty())
    maker.replace_some(split.calibration, made[split.calibration.dataset]);
  // The accuracy methods are tried on the held-out samples, also in a run that checks nothing.
  Samples& probed = split.check.indices.empty() ? covered.held_out : covered.check;
  if (!probed.indices.empty()) maker.add_probes(probed, made[probed.dataset]);
  if (probed.dataset == covered.held_out.dataset) covered.held_out.probes = probed.probes;
  if (!runs_on_made_samples(model, made, log)) return;
  change_datasets(covered, [&](const std::shared_ptr<Dataset>& base) { return with_samples(base, made[base]); });
  split = std::move(covered);
}

class WithReplayedSizes : public DatasetView {
 public:
  WithReplayedSizes(std::shared_ptr<Dataset> base, std::shared_ptr<const Session> session,
                    std::vector<std::string> names)
      : DatasetView(std::move(base)), session_(std::move(session)), names_(std::move(names)) {}

  std::function<Feed()> fetch(std::size_t index) override {
    return [this, index, finish = DatasetView::fetch(index)] {
      Feed feed = finish();
      const std::vector<Tensor> sizes = sizes_for(index, feed);
      for (std::size_t at = 0; at < names_.size(); ++at) feed[names_[at]] = sizes[at];
      return feed;
    };
  }

 private:
  std::vector<Tensor> sizes_for(std::size_t index, const Feed& feed) {
    if (const std::scoped_lock lock(mutex_); known_.contains(index)) return known_.at(index);
    std::vector<Tensor> sizes = session_->run(feed);
    const std::scoped_lock lock(mutex_);
    return known_[index] = std::move(sizes);
  }

  std::shared_ptr<const Session> session_;
  std::vector<std::string> names_;
  std::mutex mutex_;
  std::map<std::size_t, std::vector<Tensor>> known_;
};

}  // namespace

SampleSplit open_run_samples(const Model& model, const DataOptions& options, SampleUses uses, Log& log) {
  SampleSplit split = open_samples(model, options, uses, log);
  split.as_given = {split.calibration, split.check};
  if (uses.calibration || uses.check) cover_other_lengths(model, options, uses, split, log);
  watch_inputs(split, uses.calibration);
  return split;
}

void replay_rounded_sizes(const Model& model, SampleSplit& samples, Executor& executor) {
  std::set<std::string> sizes = rounded_sizes(model);
  if (sizes.empty()) return;
  const Model part = sizes_to_replay(model, sizes);
  if (part.graph.outputs.empty()) return;
  const auto session = std::make_shared<const Session>(executor.load_float(part));
  change_datasets(samples, [&](std::shared_ptr<Dataset> base) {
    return std::make_shared<WithReplayedSizes>(std::move(base), session, names_of(part.graph.outputs));
  });
  executor.replayed_sizes = std::move(sizes);
}

}  // namespace onnxquant
