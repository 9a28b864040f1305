#include "model/tensor/convert.h"
#include "search/workloads/decoder_text.h"

namespace onnxquant {

SampleSplit decoder_samples(const Model& model, const Decoder& decoder, const DecoderText& text, SampleUses uses,
                            const Executor& executor) {
  // A search runs many candidates on the check's samples, and all their caches lie on disk.
  constexpr std::size_t most_searched = 32;
  const bool has_cache = decoder.find(InputRole::cache) != nullptr;
  std::optional<Session> session;
  const auto feed_of = [&](std::span<const std::int64_t> window, std::size_t past) {
    return decoder.feed(window.subspan(past), 1, past,
                        past > 0 ? session->run(decoder.feed(window.first(past))) : std::vector<Tensor>{});
  };
  const auto samples_of = [&](std::span<const TokenIds> windows) {
    if (windows.empty()) return Samples{};
    if (has_cache && !session) session.emplace(executor.load_float(model, {.provider = executor.provider}));
    SpillFile spill;
    std::vector<Feed> feeds(windows.size());
    std::vector<std::string> names(windows.size());
    executor.for_count(feeds.size(), "Filling caches", [&](std::size_t at) {
      names[at] = fmt::format("window {}", at);
      feeds[at] = feed_of(windows[at], has_cache && at % 2 == 1 ? windows[at].size() / 2 : 0);
      for (auto& [name, tensor] : feeds[at]) tensor = spilled(tensor, spill);
    });
    return derived_samples(std::move(names), [feeds](std::size_t at) { return [feed = feeds[at]] { return feed; }; });
  };

  // Nothing is `held_out`, so that the accuracy methods are tried on a part of the calibration windows.
  SampleSplit split{.calibration = samples_of(text.calibration), .checked_on = text.checked_on};
  if (uses.rescue || uses.tuning || uses.inspection)
    split.check = samples_of(std::span(text.check).first(std::min(text.check.size(), most_searched)));
  split.as_given = {split.calibration, split.check};
  if (uses.tuning && has_cache) {
    const std::size_t past = text.check.front().size() / 2;
    split.usual_feed = feed_of(std::span(text.check.front()).first(past + 1), past);
  }
  return split;
}

}  // namespace onnxquant
