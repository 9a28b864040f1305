#include "search/tuner/clocks.h"

#include <fmt/ranges.h>

#include <cmath>
#include <list>

#include "base/error.h"
#include "base/formatting/enum_names.h"
#include "base/formatting/text.h"
#include "base/os/process.h"
#include "base/os/resources.h"
#include "base/os/scratch_file.h"
#include "model/graph/save.h"

namespace onnxquant {
namespace {

class RuntimeClock : public Clock {
 public:
  RuntimeClock(const Model& reference, Feed feed, std::size_t threads, const ExecutionProvider& provider)
      : options_(timed_like(reference, threads, provider)),
        reference_(reference, timed_like(reference, threads, provider.for_float())),
        feed_(std::move(feed)) {}

  std::vector<Timing> time(std::span<const Model> models, double effort) override {
    constexpr double quick_ms = 50;
    constexpr double quick_rounds = 100;
    // A turn is two runs, since the first finds the CPU caches filled by the previous model.
    const auto turn_of = [&](const Session& session) -> Contestant {
      return [&](std::size_t) { return std::min(milliseconds(session, feed_), milliseconds(session, feed_)); };
    };
    std::list<Session> sessions;
    std::vector contestants{turn_of(reference_)};
    for (const Model& model : models) {
      std::ignore = sessions.emplace_back(model, options_).run(feed_);
      contestants.push_back(turn_of(sessions.back()));
    }
    const Race result = race(contestants, {static_cast<std::size_t>(std::ceil(3 * std::sqrt(effort))),
                                           static_cast<std::size_t>(quick_rounds * effort), quick_ms * effort});
    reference_ms_ = std::min(reference_ms_, result.reference_ms);
    return result.others;
  }

  [[nodiscard]] double reference_ms() const override { return reference_ms_; }
  [[nodiscard]] std::string hardware() const override {
    const ExecutionProvider& provider = options_.provider;
    return fmt::format("{}, ONNX Runtime {}, {}{}", cpu_name(), runtime_version(), counted(options_.threads, "thread"),
                       provider.is_cpu() ? "" : fmt::format(", {} {}", name_of(provider.id), provider.options));
  }

 private:
  SessionOptions options_;
  Session reference_;
  Feed feed_;
  double reference_ms_ = std::numeric_limits<double>::max();
};

class CommandClock : public Clock {
 public:
  CommandClock(const Model& reference, std::vector<std::string> words, double timeout_seconds)
      : words_(std::move(words)), timeout_seconds_(timeout_seconds) {
    const auto [first, second] = with_context("--latency-command, on the float model",
                                              [&] { return std::pair(run(reference), run(reference)); });
    reference_ms_ = (first + second) / 2;
    noise_ = std::max(std::abs(first - second) / reference_ms_, least_timing_noise);
  }

  std::vector<Timing> time(std::span<const Model> models, double effort) override {
    std::vector<std::vector<double>> ratios(models.size());
    for (int round = 0; round < (effort > 1 ? 3 : 1); ++round) {
      for (std::size_t at = 0; at < models.size(); ++at)
        ratios[at].push_back(with_context("--latency-command", [&] { return run(models[at]); }) / reference_ms_);
    }
    std::vector<Timing> timings;
    timings.reserve(ratios.size());
    for (const std::vector<double>& own : ratios) timings.push_back({median(own), noise_ * median(own)});
    return timings;
  }

  [[nodiscard]] double reference_ms() const override { return reference_ms_; }
  [[nodiscard]] std::string hardware() const override {
    return fmt::format("{}, {}", cpu_name(), fmt::join(words_, " "));
  }

 private:
  [[nodiscard]] double run(const Model& model) const {
    const ScratchFolder folder;
    const std::string path = folder.path() / "candidate.onnx";
    write_atomically(model_files(model, path, needs_sidecar(model)));
    std::vector<std::string> words = words_;
    for (std::string& word : words) {
      for (std::size_t at = word.find("{}"); at != std::string::npos; at = word.find("{}", at + path.size()))
        word.replace(at, 2, path);
    }
    const std::string output = run_program(words, timeout_seconds_);
    const auto latency = parse_latency(output);
    if (!latency)
      fail("'{}' printed neither trtexec's report nor, last, a number of milliseconds. Its last line: {:.200}",
           words[0], output.substr(output.rfind('\n') + 1));
    return *latency;
  }

  std::vector<std::string> words_;
  double timeout_seconds_;
  double reference_ms_ = 1;
  double noise_ = 0;
};

}  // namespace

std::unique_ptr<Clock> runtime_clock(const Model& reference, Feed feed, std::size_t threads,
                                     const ExecutionProvider& provider) {
  return std::make_unique<RuntimeClock>(reference, std::move(feed), threads, provider);
}

std::unique_ptr<Clock> command_clock(const Model& reference, std::vector<std::string> words, double timeout_seconds) {
  return std::make_unique<CommandClock>(reference, std::move(words), timeout_seconds);
}

std::optional<double> parse_latency(std::string_view output) {
  constexpr std::string_view marker = "median = ";
  output = trim(output);
  std::string_view number = output.substr(output.rfind('\n') + 1);
  // GPU Compute Time wins over Latency, because the latter includes copies, which no placement changes.
  for (const std::string_view label : {"] Latency: ", "GPU Compute Time: "}) {
    const std::size_t start = output.find(std::string(label) + "min");
    const std::string_view line =
        start == std::string_view::npos ? "" : output.substr(start, output.find('\n', start) - start);
    if (const std::size_t at = line.find(marker); at != std::string_view::npos)
      number = line.substr(at + marker.size());
  }
  const auto value = parse_number<double>(number.substr(0, number.find("ms")));
  return value && std::isfinite(*value) && *value > 0 ? value : std::nullopt;
}

}  // namespace onnxquant
