#include "commands/options/settle.h"
#include "commands/options/stage_options.h"

namespace onnxquant {
namespace {

template <typename Value>
RescueLimits::KeptBy kept_by(std::string_view flag, const std::optional<Value>& value) {
  return value ? std::optional(fmt::format("--{} {}", flag, name_of(*value))) : std::nullopt;
}

RescueLimits::KeptBy if_switched_off(std::string_view flag, std::optional<bool> value) {
  return value == false ? std::optional(fmt::format("--no-{}", flag)) : std::nullopt;
}

}  // namespace

RescueLimits rescue_limits_of(const Arguments& arguments) {
  const Options& given = arguments.choice.given;
  const Options& settled = arguments.options;
  const unsigned weight_bits = settled.weight_type ? traits(element_type(*settled.weight_type)).bits : 0;
  RescueLimits limits{.range_method = kept_by("method", given.method),
                      .per_tensor = if_switched_off("per-channel", given.per_channel),
                      .full_range = if_switched_off("reduce-range", given.reduce_range),
                      .activations = kept_by("activation-type", given.activation_type),
                      .weights = kept_by("weight-type", given.weight_type),
                      .can_round = weight_bits > 0 && weight_bits <= 8};
  if (arguments.choice.facts.is_language_model()) limits.least_db = db_of_kl(settled.max_kl.value_or(poor_kl));
  limits.least_db = std::max(limits.least_db, arguments.choice.goal_db.value_or(limits.least_db));
  if (given.percentile) limits.range_method = fmt::format("--percentile {}", *given.percentile);
  // Scales for each channel make the weights symmetric.
  if (!limits.per_tensor) limits.per_tensor = if_switched_off("weight-symmetric", given.weight_symmetric);
  const bool is_for_size = weight_bits == 4 || settled.precision == Precision::fp16;
  if (!limits.weights && is_for_size) limits.weights = kept_by("precision", settled.precision);

  if (given.equalize == false) limits.without_methods[AccuracyMethod::equalize] = "--no-equalize";
  if (given.smooth == false) limits.without_methods[AccuracyMethod::smooth] = "--no-smooth";
  if (given.rounding == Rounding::nearest) limits.without_methods[AccuracyMethod::gptq] = "--rounding nearest";
  if (given.bias_correction == false) limits.without_methods[AccuracyMethod::bias_correction] = "--no-bias-correction";
  return limits;
}

}  // namespace onnxquant
