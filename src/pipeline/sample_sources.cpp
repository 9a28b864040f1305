#include "pipeline/sample_sources.h"

#include <algorithm>
#include <numeric>

#include "datasets/caller_samples.h"
#include "datasets/random_samples.h"
#include "datasets/tensor_files.h"
#include "pipeline/raw_data.h"
#include "support/error.h"
#include "support/text.h"

namespace onnxquant {
namespace {

constexpr std::size_t check_samples = 8;
constexpr std::size_t default_data_samples = 256;
constexpr std::size_t default_built_in_samples = 32;
constexpr std::size_t default_random_samples = 10;

struct Source {
  std::shared_ptr<Dataset> dataset;
  std::size_t count = 0;
  CheckedOn kind = CheckedOn::unseen_samples;
};

void warn_of_unused_flags(std::optional<Medium> medium, const Job& job, Log& log) {
  if (medium != Medium::images && job.describes_images())
    log.warn("--scale, --mean, --std, --bgr and --resize have no effect: the samples are no pictures.");
  if (medium != Medium::text && !job.text_column.empty())
    log.warn("--text-column has no effect: the samples are no text.");
  if (!medium && !job.model_id.empty())
    log.warn("--model-id has no effect: the samples are neither pictures nor text. See --task.");
}

std::shared_ptr<Dataset> open_path(const std::filesystem::path& path, std::optional<Medium> medium, const Model& model,
                                   const Job& job, Log& log) {
  if (medium) return open_raw_data(*medium, path, 0, model, job, log);
  return open_tensor_files(path, fed_inputs(model.graph), log, job.labels);
}

// Without a task, a preprocessor and plain inputs are as good as one.
std::optional<Medium> built_in_medium(const Model& model, const Job& job) {
  const bool has_preprocessor = !job.model_id.empty() || !job.repository.empty();
  if (job.task.empty() && job.describes_images()) return Medium::images;
  if (job.task.empty()) return has_preprocessor && job.input.empty() ? medium_of_model(model) : std::nullopt;
  if (lower_case(job.task) == "feature-extraction" && medium_of_model(model) == Medium::images) return Medium::images;
  return medium_of_task(job.task);
}

Source open_source(const Model& model, const Job& job, bool calibrates, SampleReader* reader, Log& log) {
  const bool has_data = reader != nullptr || !job.data.empty();
  const bool wants_random = lower_case(job.task) == "random";
  if (!job.task.empty() && !wants_random && !medium_of_task(job.task)) {
    log.warn("There is no reader for the task '{}'; {}.", job.task,
             has_data ? "using the data as it is" : "falling back to RandomDataset");
  }
  if (reader != nullptr)
    return {caller_samples(*reader, fed_inputs(model.graph), log), job.samples.value_or(default_data_samples)};
  const auto medium = has_data ? medium_of_data(job.data, job.task) : built_in_medium(model, job);
  if (job.eval_data.empty()) warn_of_unused_flags(medium, job, log);
  if (has_data && !medium && (!job.input.empty() || !job.dim.empty())) {
    reject(
        "--input and --dim cannot go with tensors in --data, which have their own values and sizes. Leave them out.");
  }
  if (has_data) return {open_path(job.data, medium, model, job, log), job.samples.value_or(default_data_samples)};

  if (medium) {
    const std::size_t count = job.samples.value_or(default_built_in_samples);
    Source source{open_raw_data(*medium, {}, count + check_samples, model, job, log), count,
                  CheckedOn::built_in_samples};
    if (calibrates)
      log.warn("Calibrating on built-in {}. Your own data is better: pass it with --data.",
               medium == Medium::images ? "pictures" : "sentences");
    return source;
  }
  if (calibrates && !wants_random && job.input.empty()) {
    log.warn("Calibrating on random inputs, which rarely have the ranges of real ones. Pass real samples with --data.");
  }
  const std::size_t count = job.samples.value_or(default_random_samples);
  return {random_samples(model, {.size = count + check_samples, .seed = job.seed, .inputs = job.input, .dims = job.dim},
                         log),
          count, CheckedOn::random_inputs};
}

// Real samples differ at the second, so this reads little.
bool are_all_the_same(const Samples& samples) {
  const auto feed_at = [&](std::size_t index) {
    return with_context(samples.dataset->describe(index), [&] { return samples.dataset->fetch(index)(); });
  };
  if (samples.indices.size() < 2) return false;
  const Feed first = feed_at(samples.indices.front());
  return std::all_of(samples.indices.begin() + 1, samples.indices.end(),
                     [&](std::size_t index) { return feed_at(index) == first; });
}

}  // namespace

Inputs open_inputs(const Model& model, const Job& job, std::size_t default_count, Log& log) {
  const Source source = open_source(model, job, /*calibrates=*/false, nullptr, log);
  const bool has_data = !job.data.empty();
  const std::size_t count = job.samples.value_or(has_data ? default_count : std::min(default_count, source.count));
  if (!has_data) {
    Inputs first{.samples = {source.dataset, std::vector<std::size_t>(count)}, .kind = source.kind};
    std::iota(first.samples.indices.begin(), first.samples.indices.end(), 0);
    return first;
  }
  return {
      .samples = draw_samples(source.dataset, {.count = count, .seed = job.seed, .threads = *job.threads}, log).chosen,
  };
}

std::string counted(std::size_t count, CheckedOn samples) {
  using enum CheckedOn;
  static const std::map<CheckedOn, std::string_view> nouns{{unseen_samples, "unseen sample"},
                                                           {calibration_samples, "calibration sample"},
                                                           {random_inputs, "random input"},
                                                           {built_in_samples, "built-in sample"},
                                                           {given_samples, "sample"}};
  return counted(count, nouns.at(samples));
}

SampleSources open_samples(const Model& model, const Job& job, bool calibrates, SampleReader* reader, Log& log) {
  const bool checks_on_data = job.verify && job.eval_data.empty();
  const auto draw = [&](const std::shared_ptr<Dataset>& dataset, std::size_t count, std::size_t spare) {
    return draw_samples(dataset, {.count = count, .spare_count = spare, .seed = job.seed, .threads = *job.threads},
                        log);
  };
  SampleSources sources{.checked_on = CheckedOn::given_samples};
  if (calibrates || checks_on_data) {
    const Source source = open_source(model, job, calibrates, reader, log);
    std::size_t count = calibrates ? source.count : 0;
    std::size_t spare_count = checks_on_data ? check_samples : 0;
    if (job.tunes && checks_on_data && source.kind == CheckedOn::unseen_samples) {
      const std::size_t all = source.dataset->size();
      if (all < 3)
        reject("tune holds samples back to confirm its result, and so needs at least 3, or --eval-data. --data has {}.",
               all);
      spare_count =
          job.labels.empty() ? std::clamp<std::size_t>(all / 4, 2, 32) : std::min(all / 2, default_data_samples);
      count = std::min(count, all - spare_count);
    }
    const auto [chosen, spare] = draw(source.dataset, count, spare_count);
    sources.calibration = chosen;
    if (source.kind == CheckedOn::unseen_samples && are_all_the_same(chosen)) {
      log.warn(
          "All {} are the same, so the ranges and the closeness hold for that one alone. Check what wrote the data.",
          counted(chosen.indices.size(), CheckedOn::calibration_samples));
    }
    if (checks_on_data) {
      sources.check = spare.indices.empty() ? evenly_spaced(chosen, check_samples) : spare;
      if (calibrates || source.kind != CheckedOn::unseen_samples)
        sources.checked_on = spare.indices.empty() ? CheckedOn::calibration_samples : source.kind;
    }
  } else if (reader != nullptr || !job.data.empty()) {
    log.warn("--data is not read: this run does not calibrate, and does not check its result on it.");
  }
  if (!job.eval_data.empty()) {
    const std::shared_ptr<Dataset> data =
        open_path(job.eval_data, medium_of_data(job.eval_data, job.task), model, job, log);
    sources.check = draw(data, data->size(), 0).chosen;
  }
  return sources;
}

}  // namespace onnxquant
