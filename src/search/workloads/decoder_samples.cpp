#include <numeric>

#include "model/tensor/convert.h"
#include "search/workloads/decoder_text.h"

namespace onnxquant {
namespace {

class WindowSamples : public Dataset {
 public:
  explicit WindowSamples(std::vector<Feed> feeds) : feeds_(std::move(feeds)) {}

  [[nodiscard]] std::size_t size() const override { return feeds_.size(); }
  [[nodiscard]] std::string describe(std::size_t index) const override { return fmt::format("window {}", index); }
  Feed read(std::size_t index) override { return feeds_[index]; }

 private:
  std::vector<Feed> feeds_;
};

Samples consecutive(const std::shared_ptr<Dataset>& dataset, std::size_t first, std::size_t count) {
  Samples samples{dataset, std::vector<std::size_t>(count)};
  std::iota(samples.indices.begin(), samples.indices.end(), first);
  return samples;
}

}  // namespace

SampleSplit decoder_samples(const Model& model, const Decoder& decoder, const DecoderText& text,
                            const Executor& executor) {
  if (text.calibration.empty()) return {.checked_on = text.checked_on};
  const bool has_cache = decoder.find(InputRole::cache) != nullptr;
  std::optional<Session> session;
  if (has_cache) session.emplace(executor.load_float(model));
  SpillFile spill;
  std::vector<Feed> feeds(text.calibration.size());
  executor.for_count(feeds.size(), "Filling caches", [&](std::size_t at) {
    const std::span<const std::int64_t> window = text.calibration[at];
    const std::size_t past = has_cache && at % 2 == 1 ? window.size() / 2 : 0;
    feeds[at] = decoder.feed(window.subspan(past), 1, past,
                             past > 0 ? session->run(decoder.feed(window.first(past))) : std::vector<Tensor>{});
    for (auto& [name, tensor] : feeds[at]) tensor = spilled(tensor, spill);
  });
  // The check has windows of its own, so accuracy methods are tried on a part of these.
  const auto dataset = std::make_shared<WindowSamples>(std::move(feeds));
  return {.calibration = consecutive(dataset, 0, dataset->size()), .checked_on = text.checked_on};
}

}  // namespace onnxquant
