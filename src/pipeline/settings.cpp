#include "pipeline/settings.h"

#include <algorithm>
#include <utility>

#include "datasets/tensor_files.h"
#include "passes/override_inputs.h"
#include "pipeline/model_source.h"
#include "pipeline/option_table.h"
#include "pipeline/option_values.h"
#include "pipeline/recipe.h"
#include "runtime/session.h"
#include "support/atomic_write.h"
#include "support/resources.h"

namespace onnxquant {
namespace {

void refuse_together(bool first_given, std::string_view first, bool second_given, std::string_view second,
                     std::string_view reason) {
  if (first_given && second_given) reject("{} cannot go with {}: {}. Leave one out.", first, second, reason);
}

void check_contradictions(const Job& job, bool has_reader) {
  const bool has_plan = !job.plan.empty();
  const bool has_data = has_reader || !job.data.empty();
  refuse_together(job.min_sqnr.has_value(), "--min-sqnr", !job.verify, "--no-verify", "nothing would be measured");
  refuse_together(!job.eval_data.empty(), "--eval-data", !job.verify, "--no-verify", "nothing would be measured");
  refuse_together(has_plan, "--plan", !job.save_calibration.empty(), "--save-calibration",
                  "a plan needs no calibration");
  refuse_together(has_plan, "--plan", !job.load_calibration.empty(), "--load-calibration",
                  "a plan needs no calibration");
  const bool has_tensors = has_reader || is_tensor_file(job.data);
  refuse_together(!job.input.empty(), "--input", has_tensors, "tensors in --data", "it describes random inputs");
  refuse_together(!job.dim.empty(), "--dim", has_tensors, "tensors in --data", "they have their own sizes");
  refuse_together(!job.model_id.empty(), "--model-id", job.describes_images(),
                  "--scale, --mean, --std, --bgr or --resize", "both say how pictures are preprocessed");
  if (job.text_column.size() > 2) reject("Invalid value for '--text-column': give one name, or two for pairs.");
  refuse_together(lower_case(job.task) == "random", "--task random", has_data, "--data", "the data would not be used");
  refuse_together(has_reader, "A sample reader", !job.data.empty(), "--data", "both bring the samples");
  const auto has_other_batch = [&](const std::string& text) {
    const Shape shape = parse_shape_override(text).shape;
    return !shape.empty() && std::cmp_not_equal(shape.front(), job.batch_size.value_or(0));
  };
  refuse_together(job.batch_size.has_value(), "--batch-size", std::ranges::any_of(job.input_shape, has_other_batch),
                  "this --input-shape", "their first sizes differ");
  refuse_together(job.percentile.has_value(), "--percentile", job.method && job.method != Method::percentile,
                  fmt::format("--method {}", name_of(job.method.value_or(Method::minmax))), "that method has none");
  refuse_together(job.external_data == true, "--external-data", is_standard_stream(job.output) || is_stream(job.output),
                  "this output", "a stream has no sidecar");
}

void warn_of_flags_beside_plan(const Job& job, Log& log) {
  const bool sets_format = job.precision || job.weight_type || job.activation_type || job.per_channel ||
                           job.weight_symmetric || job.activation_symmetric || job.reduce_range || job.block_size ||
                           job.fp8_form || job.index_transpose || job.fp16_form || job.keep_io_types || job.integer_io;
  const bool sets_nodes =
      !job.op_types.empty() || !job.exclude_op_types.empty() || !job.exclude_nodes.empty() || job.early_stop;
  if (sets_format || sets_nodes || job.method || job.percentile || job.equalize || job.smooth || job.bias_correction ||
      job.rounding) {
    log.warn(
        "--plan decides formats, ranges, rounding and nodes, so the options for those have no effect. Edit the plan.");
  }
}

}  // namespace

std::filesystem::path default_output(const Job& job, const std::filesystem::path& model) {
  if (model.empty() || is_standard_stream(model)) return model;
  const std::string by_format = job.precision == Precision::fp16 ? "_fp16.onnx" : "_qdq.onnx";
  return model.parent_path() / (model.stem().string() + (job.output_ending.empty() ? by_format : job.output_ending));
}

Job settle_without_formats(Job job, bool has_reader) {
  check_values(job);
  check_contradictions(job, has_reader);
  require_provider(job.provider);
  job.threads = job.threads.value_or(usable_cores());
  job.timing_threads = job.timing_threads.value_or(1);
  return job;
}

Job settle(Job job, bool has_reader, Log& log) {
  if (job.output.empty() && !is_named_model(job.model)) job.output = default_output(job, job.model);
  job = settle_without_formats(std::move(job), has_reader);

  if (job.plan.empty()) {
    settle_formats(job);
    const bool has_data = has_reader || !job.data.empty();
    if (job.target && job.activation_type && !job.load_calibration.empty() && !has_data && !job.rounding) {
      log.warn("The accuracy methods of --target are left out, since they need samples. Add --data.");
    }
    settle_methods(job, has_data);
  } else {
    warn_of_flags_beside_plan(job, log);
  }
  return job;
}

}  // namespace onnxquant
