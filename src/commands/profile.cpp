// Times a model, and writes ONNX Runtime's profile of it.

#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/settle.h"
#include "commands/options/stage_options.h"
#include "data/sources/recorded_models.h"
#include "evaluation/profiling/timing.h"
#include "report/summary.h"
#include "report/time_table.h"

namespace onnxquant {
namespace {

constexpr std::size_t default_repeat = 20;
constexpr std::size_t warm_up_runs = 3;

// Calls `run` `repeat` times in all, divided equally among the samples, one sample after the other.
void repeat_over(const Samples& samples, std::size_t repeat, std::string_view stage, Log& log,
                 const std::function<void(const Feed&, bool is_new)>& run) {
  const std::size_t count = samples.indices.size();
  Executor{.log = &log}.for_each(samples, "", [&](std::size_t position, const Feed& feed) {
    for (std::size_t first = position * repeat / count, at = first; at < (position + 1) * repeat / count; ++at) {
      log.progress(stage, at, repeat);
      run(feed, at == first);
    }
  });
  log.progress(stage, repeat, repeat);
}

// Times the model without the profiler, which would slow it down.
std::string latency_lines(const Model& model, const SessionOptions& options, const Samples& samples, std::size_t repeat,
                          Log& log) {
  std::optional<Session> loaded;
  const double load_ms = milliseconds([&] { loaded.emplace(model, options); });
  const Session& session = *loaded;
  double first_run_ms = 0;
  std::vector<double> runs;
  repeat_over(samples, repeat, "Timing", log, [&](const Feed& feed, bool is_new) {
    if (runs.empty()) first_run_ms = milliseconds(session, feed);
    // Each sample gets a warm-up, since another shape makes the runtime plan its memory anew.
    for (std::size_t run = runs.empty() ? 0 : warm_up_runs - 1; is_new && run < warm_up_runs; ++run)
      std::ignore = session.run(feed);
    runs.push_back(milliseconds(session, feed));
  });
  std::ranges::sort(runs);
  return fmt::format(
      "  median {:.3f} ms, best {:.3f} ms, 90th percentile {:.3f} ms\n  loading {:.1f} ms, first run {:.3f} ms\n",
      median(runs), runs.front(), runs[runs.size() * 9 / 10], load_ms, first_run_ms);
}

std::string record_profile(const Model& model, SessionOptions options, const Samples& samples, std::size_t repeat,
                           Log& log) {
  options.profiles = true;
  Session session(model, options);
  repeat_over(samples, repeat + 1, "Profiling", log,
              [&](const Feed& feed, bool /*is_new*/) { std::ignore = session.run(feed); });
  return repair_profile(session.end_profile());
}

}  // namespace

void profile_command(Arguments& arguments, Log& log) {
  settle_without_formats(arguments);
  const Options& options = arguments.options;
  const auto [loaded, origin, path] = open_model(arguments, "_profile.json", log);
  const Model reshaped = normalized(loaded.model, input_shapes_of(options));
  // The runtime gets the model as the user has it where that is possible, since a pass could change its speed.
  const Model& model = input_shapes_of(options).any() ? reshaped : loaded.model;

  const std::size_t repeat = arguments.other.repeat.value_or(default_repeat);
  const Inputs inputs =
      open_inputs(reshaped, with_recorded_samples(data_options_of(arguments, origin), loaded.model), 1, log);
  const Samples samples = evenly_spaced(inputs.samples, repeat);
  const SessionOptions session{.threads = *options.timing_threads, .provider = executor_of(options, log).provider};
  std::string summary = fmt::format("Latency on {}, over {} on {}:\n", counted(session.threads, "thread"),
                                    counted(repeat, "run"), counted(samples.indices.size(), inputs.kind));
  summary += latency_lines(model, session, samples, repeat, log);

  std::string text = record_profile(model, session, samples, repeat, log);
  if (has_kernel_calls(text)) {
    const Profile profile = parse_profile(text, log);
    if (profile.runs <= repeat)
      log.warn("ONNX Runtime stopped recording within run {}, at its limit of events. Lower --repeat.",
               profile.runs + 1);
    const bool shows_all = arguments.messages.verbose > 0;
    summary += '\n' + table_text({profile, {}}, shows_all ? profile.calls.size() : 10);
    summary += '\n' + table_text({profile, {.by_node = true}}, shows_all ? profile.calls.size() : 5);
  }
  write_outputs({{.path = arguments.files.output, .parts = {Buffer::own(std::move(text))}}});
  print_summary(arguments, summary + wrote_line(arguments.files.output));
}

}  // namespace onnxquant
