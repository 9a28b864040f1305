#include "pipeline/settings.h"

#include "pipeline/option_table.h"
#include "pipeline/option_values.h"
#include "runtime/session.h"
#include "support/atomic_write.h"
#include "support/system.h"

namespace onnxquant {
namespace {

constexpr std::size_t default_data_samples = 256;
constexpr std::size_t default_random_samples = 10;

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
  refuse_together(!job.input.empty(), "--input", has_data, "--data", "it describes random inputs");
  refuse_together(!job.dim.empty(), "--dim", has_data, "--data", "it describes random inputs");
  refuse_together(lower_case(job.task) == "random", "--task random", has_data, "--data", "the data would not be used");
  refuse_together(has_reader, "A sample reader", !job.data.empty(), "--data", "both bring the samples");
  refuse_together(job.percentile.has_value(), "--percentile", job.method && job.method != Method::percentile,
                  fmt::format("--method {}", name_of(job.method.value_or(Method::minmax))), "that method has none");
  refuse_together(job.external_data == true, "--external-data", is_standard_stream(job.output) || is_stream(job.output),
                  "this output", "a stream has no sidecar");
}

void warn_of_flags_beside_plan(const Job& job, Log& log) {
  const bool sets_format = job.precision || job.weight_type || job.activation_type || job.per_channel ||
                           job.weight_symmetric || job.activation_symmetric || job.reduce_range;
  const bool sets_nodes =
      !job.op_types.empty() || !job.exclude_op_types.empty() || !job.exclude_nodes.empty() || job.early_stop;
  if (sets_format || sets_nodes || job.method || job.percentile) {
    log.warn("--plan decides formats, ranges and nodes, so the options for those have no effect. Edit the plan.");
  }
}

std::filesystem::path default_output(const std::filesystem::path& model) {
  if (model.empty() || is_standard_stream(model)) return model;
  return model.parent_path() / (model.stem().string() + "_qdq.onnx");
}

void fill_formats(Job& job) {
  const Precision precision = job.precision.value_or(Precision::int8);
  const bool wide_weights = precision == Precision::int16 || precision == Precision::w16a8;
  const bool wide_activations = precision == Precision::int16 || precision == Precision::w8a16;
  job.precision = precision;
  job.weight_type = job.weight_type.value_or(wide_weights ? IntegerType::int16 : IntegerType::uint8);
  job.activation_type = job.activation_type.value_or(wide_activations ? IntegerType::uint16 : IntegerType::uint8);
  job.per_channel = job.per_channel.value_or(false);
  job.weight_symmetric = job.weight_symmetric.value_or(false);
  job.activation_symmetric = job.activation_symmetric.value_or(false);
  job.reduce_range = job.reduce_range.value_or(false);
  job.method = job.method.value_or(job.percentile ? Method::percentile : Method::minmax);
  if (job.method == Method::percentile) job.percentile = job.percentile.value_or(RangeMethod{}.percentile);
}

ElementType element_type(IntegerType type) { return parse_element_type(name_of(type)).value(); }

}  // namespace

Job settle(Job job, bool has_reader, Log& log) {
  if (job.output.empty()) job.output = default_output(job.model);
  check_values(job);
  check_contradictions(job, has_reader);
  require_provider(job.provider);

  if (job.plan.empty()) {
    fill_formats(job);
  } else {
    warn_of_flags_beside_plan(job, log);
  }
  job.samples = job.samples.value_or(has_reader || !job.data.empty() ? default_data_samples : default_random_samples);
  job.threads = job.threads.value_or(usable_cores());
  job.timing_threads = job.timing_threads.value_or(1);
  return job;
}

PlacementRules placement_rules(const Options& options) {
  return {.weight = make_format(element_type(*options.weight_type), *options.weight_symmetric, *options.reduce_range),
          .activation = make_format(element_type(*options.activation_type), *options.activation_symmetric),
          .per_channel = *options.per_channel,
          .filter = {.op_types = options.op_types,
                     .exclude_op_types = options.exclude_op_types,
                     .exclude_nodes = options.exclude_nodes},
          .early_stop = options.early_stop,
          .keep_going = options.keep_going};
}

RangeMethod range_method(const Options& options) {
  return {.method = *options.method, .percentile = options.percentile.value_or(RangeMethod{}.percentile)};
}

}  // namespace onnxquant
