#include "pipeline/sample_sources.h"

#include "datasets/caller_samples.h"
#include "datasets/random_samples.h"
#include "datasets/tensor_files.h"
#include "support/text.h"

namespace onnxquant {
namespace {

constexpr std::size_t check_samples = 8;

void warn_of_task(const Options& options, bool has_data, bool calibrates, Log& log) {
  if (lower_case(options.task) == "random") return;
  if (!options.task.empty()) {
    log.warn("There is no reader for the task '{}'; {}.", options.task,
             has_data ? "using the data as it is" : "falling back to RandomDataset");
  }
  if (!has_data && calibrates && options.input.empty()) {
    log.warn("Calibrating on random inputs, which rarely have the ranges of real ones. Pass real samples with --data.");
  }
}

std::shared_ptr<Dataset> open_data(const Model& model, const Options& options, SampleReader* reader, Log& log) {
  if (reader != nullptr) return caller_samples(*reader, fed_inputs(model.graph), log);
  if (!options.data.empty()) return open_tensor_files(options.data, fed_inputs(model.graph), log);
  return random_samples(
      model,
      {.size = *options.samples + check_samples, .seed = options.seed, .inputs = options.input, .dims = options.dim},
      log);
}

}  // namespace

SampleSources open_samples(const Model& model, const Options& options, bool calibrates, SampleReader* reader,
                           Log& log) {
  const bool has_data = reader != nullptr || !options.data.empty();

  const bool checks_on_data = options.verify && options.eval_data.empty();
  warn_of_task(options, has_data, calibrates, log);
  if (has_data && !calibrates && !checks_on_data) {
    log.warn("--data is not read: this run does not calibrate, and does not check its result on it.");
  }

  SampleSources sources{.checked_on = CheckedOn::given_samples};
  if (calibrates || checks_on_data) {
    const std::shared_ptr<Dataset> data = open_data(model, options, reader, log);
    const auto [chosen, spare] = draw_samples(data, calibrates ? *options.samples : 0, check_samples, options.seed);
    sources.calibration = chosen;
    if (checks_on_data) {
      sources.check = spare.indices.empty() ? draw_samples(data, check_samples, 0, options.seed).chosen : spare;
      if (calibrates)
        sources.checked_on = spare.indices.empty() ? CheckedOn::calibration_samples : CheckedOn::unseen_samples;
      if (!has_data) sources.checked_on = CheckedOn::random_inputs;
    }
  }
  if (!options.eval_data.empty()) {
    const std::shared_ptr<Dataset> data = open_tensor_files(options.eval_data, fed_inputs(model.graph), log);
    sources.check = draw_samples(data, data->size(), 0, options.seed).chosen;
  }
  return sources;
}

}  // namespace onnxquant
