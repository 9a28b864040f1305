#include <fmt/ranges.h>

#include "base/error.h"
#include "commands/options/resolve.h"
#include "quant/ranges/range_methods.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

constexpr std::size_t default_block_size = 128;
constexpr std::size_t fine_block_size = 32;
constexpr std::size_t second_operand = 2;

// The bit widths of a precision's integer weights and activations, with 0 where it has none.
struct Widths {
  unsigned weight = 0;
  unsigned activation = 0;
  bool in_blocks = false;
};

Widths widths_of(Precision precision) {
  using enum Precision;
  static const std::map<Precision, Widths> table{{int8, {8, 8}},
                                                 {int16, {16, 16}},
                                                 {w8a16, {8, 16}},
                                                 {w16a8, {16, 8}},
                                                 {w4a8, {4, 8}},
                                                 {int4, {4, 0, true}},
                                                 {w4a16, {4, 0, true}},
                                                 {w8a32, {8, 0, true}},
                                                 {dynamic, {8, 0}},
                                                 {fp8, {}},
                                                 {fp16, {}}};
  return table.at(precision);
}

unsigned bits_of(IntegerType type) { return traits(element_type(type)).bits; }

IntegerType integer_type(unsigned bits, bool is_signed) {
  return value_named<IntegerType>(fmt::format("{}int{}", is_signed ? "" : "u", bits));
}

void check_against_precision(const Options& options) {
  const Precision precision = *options.precision;
  const Widths widths = widths_of(precision);
  const auto only_for = [&](bool given, std::string_view flag, bool applies, std::string_view what) {
    if (given && !applies)
      reject("{} cannot go with --precision {}: it is for {}. Leave one out.", flag, name_of(precision), what);
  };
  const bool is_gemm_form = options.fp8_form == Fp8Form::gemm;
  only_for(options.weight_type.has_value(), "--weight-type", widths.weight > 0, "integer weights");
  only_for(options.reduce_range == true, "--reduce-range", widths.weight > 0, "integer weights");
  only_for(options.activation_type.has_value(), "--activation-type", widths.activation > 0,
           "calibrated integer activations");
  only_for(options.integer_io, "--integer-io", widths.activation > 0, "calibrated integer activations");
  only_for(options.block_size.has_value(), "--block-size", widths.in_blocks, "int4, w4a16 and w8a32");
  only_for(options.weight_form == WeightForm::nbits, "--weight-form nbits", widths.in_blocks, "int4, w4a16 and w8a32");
  only_for(options.integer_compute.has_value(), "--integer-compute", widths.in_blocks, "4-bit weights in blocks");
  only_for(options.max_size.has_value(), "--max-size", widths.in_blocks && widths.weight == 4,
           "int4 and w4a16, whose layers it widens");
  only_for(options.per_channel == true, "--per-channel", precision != Precision::fp16 && !is_gemm_form,
           "weights with Q/DQ nodes");
  only_for(is_gemm_form, "--fp8-form gemm", precision == Precision::fp8, "fp8");
  only_for(options.index_transpose.has_value(), "--index-transpose", is_gemm_form, "fp8 with --fp8-form gemm");
  only_for(options.fp16_form == Fp16Form::storage, "--fp16-form storage", precision == Precision::fp16, "fp16");
  only_for(options.keep_io_types == false, "--no-keep-io-types",
           (precision == Precision::fp16 || precision == Precision::w4a16) && options.fp16_form != Fp16Form::storage,
           "models that compute in float16");
  if (precision == Precision::dynamic && options.weight_type && bits_of(*options.weight_type) != 8) {
    reject("--precision dynamic cannot go with --weight-type {}: its kernels take 8 bits.",
           name_of(*options.weight_type));
  }
  if (options.activation_type && bits_of(*options.activation_type) < 8) {
    reject("Invalid value for '--activation-type': '{}' is not one of uint8, int8, uint16, int16.",
           name_of(*options.activation_type));
  }
}

void fill_integer_defaults(Options& options, const TargetTraits& target, const Facts& facts) {
  const Widths widths = widths_of(*options.precision);
  const bool tuned = options.target.has_value();
  if (widths.activation > 0) {
    options.activation_type =
        options.activation_type.value_or(integer_type(widths.activation, target.defaults.signed_activations));
    options.activation_symmetric = options.activation_symmetric.value_or(target.only_symmetric);
  }
  // With 8 bits in blocks, zero points cost more bytes than they are worth.
  const bool has_wide_blocks = *options.precision == Precision::w8a32;
  options.weight_type =
      options.weight_type.value_or(integer_type(widths.weight, tuned || widths.weight != 8 || has_wide_blocks));
  options.weight_symmetric =
      options.weight_symmetric.value_or(target.only_symmetric || (tuned && !widths.in_blocks) || has_wide_blocks);
  const bool wants_fine_blocks = has_wide_blocks || (facts.decoder && target.block_sizes.contains(fine_block_size));
  if (widths.in_blocks)
    options.block_size = options.block_size.value_or(wants_fine_blocks ? fine_block_size : default_block_size);
  const bool saturates = multiplies_bytes(options) && options.weight_type == IntegerType::int8;
  options.reduce_range = options.reduce_range.value_or(tuned && target.defaults.reduce_range && saturates);
}

void resolve_weight_form(Options& options, const TargetTraits& target, const Facts& facts) {
  const bool has_kernels = target.has_runtime_operators && bits_of(*options.weight_type) <= 8;
  if (options.weight_form == WeightForm::nbits && !has_kernels)
    reject("--weight-form nbits is for the targets cpu, arm and web, and for weights of 4 or 8 bits. Leave it out.");
  const bool suits = has_kernels && (options.target || facts.is_from_folder);
  options.weight_form = options.weight_form.value_or(suits ? WeightForm::nbits : WeightForm::qdq);
  if (options.integer_compute && options.weight_form == WeightForm::qdq)
    reject("--integer-compute cannot go with Q/DQ nodes, for which the runtime decides. Add --weight-form nbits.");
}

void resolve_float_where_faster(Options& options, const TargetTraits& target) {
  const bool has_bytes =
      options.activation_type && bits_of(*options.activation_type) == 8 && bits_of(*options.weight_type) == 8;
  if (options.float_where_faster == true && (!has_bytes || !target.restores_weights || options.integer_io)) {
    reject("--float-where-faster is for 8-bit weights and activations on a CPU, without --integer-io. Leave it out.");
  }
  if (has_bytes && target.restores_weights && !options.integer_io)
    options.float_where_faster =
        options.float_where_faster.value_or(options.target && target.defaults.float_where_faster);
}

template <typename Value>
void require_among(const TargetTraits& target, std::string_view flag, const std::optional<Value>& value,
                   const std::set<Value>& known) {
  if (!value || known.contains(*value)) return;
  const auto text = [](const Value& item) {
    if constexpr (Named<Value>) {
      return std::string(name_of(item));
    } else {
      return std::to_string(item);
    }
  };
  std::vector<std::string> valid;
  std::ranges::transform(known, std::back_inserter(valid), text);
  reject("Invalid value for '{}': the target {} cannot run {}. It takes {}.", flag, target.name, text(*value),
         fmt::join(valid, ", "));
}

void check_against_target(const Options& options, const TargetTraits& target) {
  require_among(target, "--precision", options.precision, target.precisions);
  require_among(target, "--weight-type", options.weight_type, target.weight_types);
  require_among(target, "--activation-type", options.activation_type, target.activation_types);
  require_among(target, "--block-size", options.block_size, target.block_sizes);
  if (target.only_symmetric && (options.weight_symmetric == false || options.activation_symmetric == false)) {
    reject("--no-symmetric cannot go with --target {}, which takes only zero points of 0.", target.name);
  }
  if (target.blocks_only_for_int4 && options.weight_type &&
      (bits_of(*options.weight_type) == 4) != options.block_size.has_value()) {
    reject("--target {} takes int4 weights in blocks (--precision int4), and int8 weights without.", target.name);
  }
  if (options.target && options.fp8_form == Fp8Form::gemm) {
    reject("--fp8-form gemm cannot go with --target {}: only ONNX Runtime on CUDA has that operator.", target.name);
  }
}

}  // namespace

void resolve_format(Options& options, const Facts& facts) {
  const Precision precision = *options.precision;
  const TargetTraits& target = traits(options.target.value_or(Target::cpu));
  check_against_precision(options);

  if (widths_of(precision).weight > 0) fill_integer_defaults(options, target, facts);
  if (widths_of(precision).in_blocks) resolve_weight_form(options, target, facts);
  resolve_float_where_faster(options, target);
  if (precision != Precision::fp16) options.per_channel = options.per_channel.value_or(options.target.has_value());
  if (precision == Precision::fp8) options.fp8_form = options.fp8_form.value_or(Fp8Form::qdq);
  if (options.fp8_form == Fp8Form::gemm) options.index_transpose = options.index_transpose.value_or(second_operand);
  if (precision == Precision::fp16) options.fp16_form = options.fp16_form.value_or(Fp16Form::compute);
  if (precision == Precision::fp16 || precision == Precision::w4a16)
    options.keep_io_types = options.keep_io_types.value_or(true);
  const Method fallback = options.activation_type ? target.defaults.method : Method::minmax;
  options.method = options.method.value_or(options.percentile ? Method::percentile : fallback);
  if (options.method == Method::percentile) options.percentile = options.percentile.value_or(RangeMethod{}.percentile);
  check_against_target(options, target);
}

bool brings_methods(const Options& options) {
  if (!names_format(options)) return true;
  const Precision precision = options.precision.value_or(Precision::int8);
  return precision != Precision::dynamic && precision != Precision::fp16 &&
         (options.target || widths_of(precision).in_blocks);
}

void resolve_methods(Options& options, bool has_data) {
  const Precision precision = *options.precision;
  const bool can_round = options.weight_type && bits_of(*options.weight_type) <= 8;
  const bool is_wanted = options.equalize == true || options.smooth == true || options.bias_correction == true ||
                         options.rounding == Rounding::gptq;
  if (options.rounding == Rounding::gptq && !can_round)
    reject("--rounding gptq cannot go with this format: it is for integer weights of up to 8 bits.");
  if (is_wanted && precision == Precision::fp16)
    reject("--equalize, --smooth and --bias-correction cannot go with --precision fp16, which has no scales.");
  if (is_wanted && !has_data && !options.load_calibration.empty()) {
    reject(
        "--equalize, --smooth, --bias-correction and --rounding gptq need samples, which --load-calibration does not "
        "hold. Add --data.");
  }
  if (precision == Precision::fp16) return;

  const bool has_samples = has_data || (options.activation_type && options.load_calibration.empty());
  const bool by_default = has_samples && options.weight_type && brings_methods(options);
  options.equalize = options.equalize.value_or(by_default);
  options.smooth = options.smooth.value_or(by_default);
  options.bias_correction = options.bias_correction.value_or(by_default);
  options.rounding = options.rounding.value_or(by_default && can_round ? Rounding::gptq : Rounding::nearest);
}

}  // namespace onnxquant
