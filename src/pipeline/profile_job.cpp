#include "pipeline/profile_job.h"

#include <algorithm>

#include "analysis/timing.h"
#include "passes/override_inputs.h"
#include "passes/prepare.h"
#include "pipeline/check_paths.h"
#include "pipeline/model_files.h"
#include "pipeline/sample_sources.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {
namespace {

constexpr std::size_t default_repeat = 20;
constexpr std::size_t warm_up_runs = 3;

// Calls `run` `repeat` times, for each sample in turn with an equal share.
void repeat_over(const Samples& samples, std::size_t repeat, std::string_view stage, Log& log,
                 const std::function<void(const Feed&, bool is_new)>& run) {
  const std::size_t count = samples.indices.size();
  Log silent;
  for_each_sample(samples, 1, stage, silent, [&](std::size_t position, const Feed& feed) {
    for (std::size_t first = position * repeat / count, at = first; at < (position + 1) * repeat / count; ++at) {
      log.progress(stage, at, repeat);
      run(feed, at == first);
    }
  });
  log.progress(stage, repeat, repeat);
}

void time_runs(const Model& model, const Samples& samples, Profiled& result, Log& log) {
  const auto start = std::chrono::steady_clock::now();
  const Session session(model, {.threads = *result.job.timing_threads, .provider = result.job.provider});
  result.load_ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  repeat_over(samples, *result.job.repeat, "Timing", log, [&](const Feed& feed, bool is_new) {
    if (result.runs_ms.empty()) result.first_run_ms = milliseconds(session, feed);
    // Another shape makes the runtime plan its memory anew.
    for (std::size_t run = result.runs_ms.empty() ? 0 : warm_up_runs - 1; is_new && run < warm_up_runs; ++run)
      std::ignore = session.run(feed);
    result.runs_ms.push_back(milliseconds(session, feed));
  });
  std::ranges::sort(result.runs_ms);
}

std::string record_profile(const Model& model, const Samples& samples, const Job& job, Log& log) {
  Session session(model, {.threads = *job.timing_threads, .provider = job.provider, .profiles = true});
  repeat_over(samples, *job.repeat + 1, "Profiling", log,
              [&](const Feed& feed, bool /*is_new*/) { std::ignore = session.run(feed); });
  return repair_profile(session.end_profile());
}

void warn_of_device(const Profile& profile, Log& log) {
  if (profile.has_device_calls)
    log.warn("The times of nodes on a GPU are those of queueing their work, not of doing it.");
}

}  // namespace

Profiled profile_job(Job job, Log& log) {
  Model model = open_model(job, "_profile.json", log).model;
  job.repeat = job.repeat.value_or(default_repeat);
  // The runtime gets the model as the user has it, since a pass could change its speed.
  Model normalized = model;
  normalize(normalized);
  override_inputs(normalized, job.input_shape, job.batch_size);
  if (job.batch_size || !job.input_shape.empty()) model = normalized;
  const Inputs inputs = open_inputs(normalized, job, 1, log);
  const Samples samples = evenly_spaced(inputs.samples, *job.repeat);

  Profiled result{.job = job, .samples = counted(samples.indices.size(), inputs.kind)};
  time_runs(model, samples, result, log);
  std::string text = record_profile(model, samples, job, log);
  if (text.find("_kernel_time") != std::string::npos) result.profile = parse_profile(text);
  if (result.profile) warn_of_device(*result.profile, log);
  if (result.profile && result.profile->runs <= *job.repeat) {
    log.warn("ONNX Runtime stopped recording within run {}, at its limit of events. Lower --repeat.",
             result.profile->runs + 1);
  }
  write_outputs({{.path = job.output, .parts = {Buffer::own(std::move(text))}}});
  return result;
}

TimeTable plot_job(const Job& job, Log& log) {
  if (job.profile.empty()) reject("Missing argument 'PROFILE.json'. quantize profile writes one.");
  if (extension_of(job.png) == ".svg" || extension_of(job.png) == ".pdf" || extension_of(job.png).starts_with(".jp"))
    reject("--png writes a PNG file, whatever its name. End it in .png.");
  check_paths(job);
  const Profile profile = with_context(
      job.profile.string(), [&] { return parse_profile(repair_profile(decode_text(read_file(job.profile).text()))); });
  warn_of_device(profile, log);
  TimeTable table(profile, {.by_node = job.kind == PlotKind::profile_node, .with_shape = job.with_shape});
  std::vector<FileContent> files;
  add_if_wanted(files, job.csv, [&] { return table_csv(table); });
  add_if_wanted(files, job.png,
                [&] { return table_png(table, job.title.empty() ? job.profile.filename().string() : job.title); });
  write_outputs(std::move(files));
  return table;
}

}  // namespace onnxquant
