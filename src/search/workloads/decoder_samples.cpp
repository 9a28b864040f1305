#include "model/tensor/convert.h"
#include "search/workloads/decoder_text.h"

namespace onnxquant {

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
  std::vector<std::string> names;
  while (names.size() < feeds.size()) names.push_back(fmt::format("window {}", names.size()));
  const auto fetch = [feeds](std::size_t index) { return [feed = feeds[index]] { return feed; }; };
  return {.calibration = derived_samples(std::move(names), fetch), .checked_on = text.checked_on};
}

}  // namespace onnxquant
