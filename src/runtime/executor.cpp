#include "runtime/executor.h"

#include <barrier>
#include <future>
#include <mutex>
#include <semaphore>

#include "base/error.h"
#include "base/finally.h"
#include "base/parallel.h"
#include "runtime/ort/replayed_sizes.h"

namespace onnxquant {
namespace {

// Returns advice if the user's own model does what its prepared form has failed to do.
std::optional<std::string> blame_preparation(const Model& source, const Feed* feed) {
  try {
    const Session session(source);
    if (feed) std::ignore = session.run(*feed);
  } catch (const Error&) {
    return std::nullopt;
  }
  return "Your model works, and fails only after onnxquant has prepared it. Try --skip-optimization and "
         "--skip-symbolic-shapes, and please report this.";
}

}  // namespace

Model with_further_outputs(Model model, std::span<const std::string> tensors) {
  for (const std::string& name : tensors) model.graph.outputs.push_back({.name = name});
  return model;
}

Session Executor::load_float(const Model& model, SessionOptions options) const {
  options.label = "the float model";
  options.advice = float_model_advice;
  options.fixed_draws = true;
  if (source && source != &model)
    options.diagnose = [own = source](const Feed* feed) { return blame_preparation(*own, feed); };
  return replayed_sizes.empty() ? Session(model, options)
                                : Session(with_replayed_sizes(model, replayed_sizes), options);
}

Session Executor::load_quantized(const Model& model, SessionOptions options) const {
  options.label = "the quantized model";
  options.fixed_draws = true;
  return replayed_sizes.empty() ? Session(model, options)
                                : Session(with_replayed_sizes(model, replayed_sizes), options);
}

std::vector<Tensor> Executor::to_judge(const Feed& sample, std::vector<Tensor> outputs) const {
  if (!final_output) return outputs;
  std::vector<Tensor> judged(outputs.size());
  judged.at(0) = final_output(sample, outputs);
  return judged;
}

void Executor::for_count(std::size_t count, std::string_view stage,
                         const std::function<void(std::size_t)>& work) const {
  parallel_stream(count, threads, [&](std::size_t at) {
    // The first call of each thread starts before any has finished.
    log->progress(stage, at < threads ? 0 : at + 1 - threads, count);
    return [&work, at] { work(at); };
  });
  log->progress(stage, count, count);
}

void Executor::for_each(const Samples& samples, std::string_view stage,
                        const std::function<void(std::size_t, const Feed&)>& visit) const {
  const std::size_t count = samples.indices.size();
  if (samples.indices.empty()) return;
  Dataset& dataset = *samples.dataset;
  parallel_stream(count, threads, [&](std::size_t position) {
    log->progress(stage, position, count);
    const std::size_t index = samples.indices[position];
    std::string where = dataset.describe(index);
    std::function<Feed()> decode = [&samples, index] { return samples.in_memory.at(index); };
    if (!samples.in_memory.contains(index)) decode = with_context(where, [&] { return dataset.fetch(index); });
    return [&visit, position, where = std::move(where), advice = dataset.advice(), decode = std::move(decode)] {
      const Feed feed = with_context(where, decode);
      try {
        visit(position, feed);
      } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("{}: {}{}{}", where, error.what(), advice.empty() ? "" : "\n", advice));
      }
    };
  });
  log->progress(stage, count, count);
}

void Executor::fold(const Samples& samples, std::string_view stage,
                    const std::function<std::function<void()>(std::size_t, const Feed&)>& measure) const {
  std::mutex mutex;
  std::map<std::size_t, std::function<void()>> waiting;
  std::size_t next = 0;
  for_each(samples, stage, [&](std::size_t position, const Feed& feed) {
    std::function<void()> add = measure(position, feed);
    const std::scoped_lock lock(mutex);
    waiting[position] = std::move(add);
    while (waiting.contains(next)) waiting.extract(next++).mapped()();
  });
}

void Executor::observe(const Model& model, const Samples& samples, std::string_view stage,
                       std::span<const Observer> observers) const {
  // Each tensor is observed once, however many observers ask for it.
  std::map<std::string_view, std::vector<std::pair<const Observer*, std::size_t>>> requests;
  for (const Observer& observer : observers) {
    for (std::size_t at = 0; at < observer.tensors.size(); ++at)
      requests[observer.tensors[at]].emplace_back(&observer, at);
  }
  if (requests.empty()) return;

  constexpr std::uint64_t large_model_bytes = std::uint64_t{1} << 30U;
  SessionOptions options{.provider = provider,
                         .borrows_weights = provider.is_cpu() && weight_bytes(model) > large_model_bytes};
  std::vector<std::vector<std::pair<const Observer*, std::size_t>>> by_position;
  for (auto& [name, list] : requests) {
    options.observed.emplace_back(name);
    by_position.push_back(std::move(list));
  }
  const auto heir =
      provider.is_cpu()
          ? std::ranges::find_if(observers, [](const Observer& observer) { return observer.inherit != nullptr; })
          : observers.end();
  const bool is_inherited = heir != observers.end();
  Session session = is_inherited ? load_float(with_further_outputs(model, heir->further_outputs), std::move(options))
                                 : load_float(model, std::move(options));
  for_each(samples, stage, [&](std::size_t position, const Feed& feed) {
    std::ignore = session.run(feed, [&](std::size_t tensor, std::span<float> values, const Shape& shape) {
      for (const auto& [observer, own] : by_position[tensor])
        observer->see(samples.indices[position], own, values, shape);
    });
  });
  if (is_inherited) heir->inherit(std::move(session));
}

// Each sample has its own thread, so that it can wait in mid-run, but only `threads` of them compute at a time.
void Executor::run_in_lockstep(const Session& session, const Samples& samples, std::string_view stage,
                               const LockstepCallback& on_arrival, const LockstepCallback& on_departure) const {
  std::vector<Feed> feeds(samples.indices.size());
  for_each(samples, stage, [&](std::size_t position, const Feed& feed) { feeds[position] = feed; });

  std::barrier<> all_arrived(std::ssize(feeds));
  std::counting_semaphore<> cores(static_cast<std::ptrdiff_t>(threads));
  const auto run = [&](std::size_t position) {
    cores.acquire();
    const Finally leave([&] {
      cores.release();
      all_arrived.arrive_and_drop();
    });
    std::ignore = session.run(feeds[position], [&](std::size_t tensor, std::span<float> values, const Shape& shape) {
      on_arrival(position, tensor, values, shape);
      cores.release();
      all_arrived.arrive_and_wait();
      cores.acquire();
      on_departure(position, tensor, values, shape);
    });
  };
  std::vector<std::future<void>> runs;
  try {
    while (runs.size() < feeds.size()) runs.push_back(std::async(std::launch::async, run, runs.size()));
  } catch (...) {
    // The threads that did start must not wait for those that did not.
    for (std::size_t absent = runs.size(); absent < feeds.size(); ++absent) all_arrived.arrive_and_drop();
    throw;
  }
  for (std::future<void>& finished : runs) finished.get();
}

}  // namespace onnxquant
