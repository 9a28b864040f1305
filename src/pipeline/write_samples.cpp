#include "pipeline/write_samples.h"

#include <array>

#include "datasets/write_npz.h"
#include "passes/override_inputs.h"
#include "passes/prepare.h"
#include "pipeline/model_files.h"
#include "pipeline/sample_sources.h"
#include "support/atomic_write.h"
#include "support/error.h"

namespace onnxquant {

std::size_t write_samples(Job job, Log& log) {
  require_model(job);
  if (job.output.empty() || is_standard_stream(job.output))
    reject("Missing option '-o' / '--output': the folder for the samples.");
  const std::filesystem::path folder = job.output;
  const auto file = [&](std::size_t position) { return folder / fmt::format("{:04}.npz", position); };
  if (std::error_code ignored; std::filesystem::equivalent(folder, job.data, ignored)) {
    reject("--output: '{}' is also --data. Choose another folder.", folder.string());
  }
  job.output = file(0);
  job.verify = false;
  Model model = open_model(job, "", log).model;
  normalize(model);
  override_inputs(model, job.input_shape, job.batch_size);
  const Samples samples = open_samples(model, job, /*calibrates=*/true, nullptr, log).calibration;
  for_each_sample(samples, 1, "Writing", log, [&](std::size_t position, const Feed& feed) {
    write_atomically(std::array{FileContent{.path = file(position), .parts = {Buffer::own(npz_bytes(feed))}}},
                     position == 0 ? Leftovers::cleared : Leftovers::left);
  });
  const std::size_t count = samples.indices.size();
  if (std::filesystem::exists(file(count)))
    log.warn("'{}' and any later files are from an earlier run. Remove them before you use the folder.",
             file(count).string());
  return count;
}

}  // namespace onnxquant
