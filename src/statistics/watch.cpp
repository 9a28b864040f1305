#include "statistics/watch.h"

#include "runtime/probe.h"
#include "support/error.h"

namespace onnxquant {

void watch(const Model& model, std::span<const Watcher> watchers, const Samples& samples, std::string_view stage,
           const Runner& runner) {
  constexpr std::uint64_t large_model_bytes = std::uint64_t{1} << 30U;
  // The runtime's own threads would change the last bits of its sums, so samples run side by side instead.
  SessionOptions options{
      .threads = 1,
      .provider = runner.provider,
      .borrows_weights = runner.provider == Provider::cpu && weight_bytes(model) > large_model_bytes};
  std::map<std::string_view, std::vector<std::pair<const Watcher*, std::size_t>>> by_name;
  for (const Watcher& watcher : watchers) {
    for (std::size_t at = 0; at < watcher.tensors.size(); ++at) by_name[watcher.tensors[at]].emplace_back(&watcher, at);
  }
  if (by_name.empty()) return;
  std::vector<std::vector<std::pair<const Watcher*, std::size_t>>> interested;
  for (auto& [name, list] : by_name) {
    options.observed.emplace_back(name);
    interested.push_back(std::move(list));
  }

  const Probe probe = with_context("the float model", [&] { return Probe(model, options); });
  for_each_sample(samples, runner.threads, stage, *runner.log, [&](std::size_t position, const Feed& feed) {
    const auto hand_out = [&](std::size_t tensor, std::span<float> values, const Shape& shape) {
      for (const auto& [watcher, own] : interested[tensor]) watcher->see(samples.indices[position], own, values, shape);
    };
    with_context("the float model", [&] { std::ignore = probe.run(feed, hand_out); });
  });
}

}  // namespace onnxquant
