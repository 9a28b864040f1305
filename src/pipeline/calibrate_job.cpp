#include "pipeline/calibrate_job.h"

#include "graph/fingerprint.h"
#include "passes/override_inputs.h"
#include "passes/prepare.h"
#include "pipeline/calibration.h"
#include "pipeline/model_files.h"
#include "pipeline/recipe.h"
#include "pipeline/sample_sources.h"
#include "pipeline/shard.h"
#include "quant/plan_float16.h"
#include "statistics/statistics_file.h"
#include "support/error.h"

namespace onnxquant {
namespace {

Statistics measure(Model model, const Job& job, Log& log) {
  normalize(model);
  override_inputs(model, job.input_shape, job.batch_size);
  Samples samples = open_samples(model, job, /*calibrates=*/true, nullptr, log).calibration;
  samples.indices = parse_shard(job.shard).of(std::move(samples.indices));
  if (samples.indices.empty()) return {};
  const Model prepared = prepare(std::move(model), preparation_of(job), log);
  return calibrate(prepared, float_activations(GraphIndex(prepared)), samples, Detail::histogram,
                   {.threads = *job.threads, .provider = job.provider, .log = &log});
}

}  // namespace

Calibrated calibrate_job(Job job, Log& log) {
  const bool merges = !job.load_calibration.empty();
  if (merges && !job.shard.empty()) reject("--shard cannot go with --load-calibration: nothing would be measured.");
  job.verify = false;
  Model model = open_model(job, "_calibration.json", log).model;
  const std::string identity = fingerprint(model);
  const Statistics statistics =
      merges ? read_statistics(job.load_calibration, identity) : measure(std::move(model), job, log);
  write_outputs({{.path = job.output, .parts = {Buffer::own(statistics_text(statistics, identity))}}});
  return {job.output, statistics.samples};
}

}  // namespace onnxquant
