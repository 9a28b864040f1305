#include "commands/options/stage_options.h"

#include "base/os/system.h"
#include "commands/options/option_table.h"
#include "commands/options/runtime_options.h"
#include "commands/options/settle.h"

namespace onnxquant {

namespace {

NodeFormat node_format_of(const Options& options) {
  NodeFormat format{
      .per_channel = *options.per_channel,
      .block_size = options.block_size.value_or(0),
      .folds_weights = options.float_where_faster == true || (options.precision == Precision::w8a32 && options.target),
      .blocks_tables = options.max_size && options.weight_form == WeightForm::nbits,
      .limits_pairs = options.target && options.reduce_range == true};
  if (options.precision == Precision::fp8) {
    format.activation = format.weight = make_format(ElementType::float8e4m3fn, /*symmetric=*/true);
  } else {
    format.weight = make_format(element_type(*options.weight_type), *options.weight_symmetric, *options.reduce_range);
  }
  if (options.activation_type)
    format.activation = make_format(element_type(*options.activation_type), *options.activation_symmetric);
  // Gather takes neither 4 bits nor float8. A table needs no reduced range either, since its values are never summed.
  const bool suits_tables = is_integer(format.weight.type) && traits(format.weight.type).bits >= 8 &&
                            !(options.target && options.reduce_range == true);
  format.table = suits_tables ? format.weight : make_format(ElementType::uint8, /*symmetric=*/false);
  return format;
}

BlockRecipe block_recipe_of(const Arguments& arguments, const Recipe& recipe) {
  const Options& options = arguments.options;
  const Options& given = arguments.choice.given;
  return {.format = {element_type(*options.weight_type), *options.block_size, *options.weight_symmetric},
          .target = recipe.target->id,
          .nbits = options.weight_form == WeightForm::nbits,
          .half_scales = options.weight_form == WeightForm::nbits && !recipe.target->has_little_memory,
          .gptq = recipe.methods.gptq,
          .smooth = recipe.methods.smooth,
          .has_budget = options.max_size.has_value(),
          .integer_compute = options.integer_compute,
          .has_block_size = given.block_size.has_value(),
          .has_symmetry = given.weight_symmetric.has_value(),
          .filter = recipe.filter(),
          .early_stop = options.early_stop,
          .keep_going = options.keep_going};
}

bool can_do_without_samples(const Arguments& arguments, const DataOptions& data, const Recipe& recipe) {
  const Options& options = arguments.options;
  const Facts& facts = arguments.choice.facts;
  const bool describes_samples = data.reader || !data.data.empty() || !data.eval_data.empty() || !data.input.empty() ||
                                 !data.dim.empty() || !data.model_id.empty() || facts.is_in_set || facts.decoder;
  return !describes_samples && !(recipe.placement && recipe.placement->format.activation) && !recipe.methods.any() &&
         !arguments.choice.is_tuning && !options.max_size && options.save_calibration.empty() &&
         options.load_calibration.empty();
}

}  // namespace

TextOptions text_options_of(const Arguments& arguments, SampleUses uses) {
  const Options& options = arguments.options;
  const Options& given = arguments.choice.given;
  // 8-bit weights in blocks gain nothing from more text.
  const std::size_t tokens = options.precision == Precision::w8a32 && !uses.tuning ? 2048 : 8192;
  const bool is_optional = goes_by_levels(options, arguments.choice.facts) && options.data.empty() && !options.verify &&
                           !options.max_size && !options.kv_cache && options.save_calibration.empty() &&
                           given.smooth != true && given.rounding != Rounding::gptq;
  return {options.sequence_length, tokens, uses, is_optional};
}

InputShapes input_shapes_of(const Options& options) { return {options.input_shape, options.batch_size}; }

Preparation preparation_of(const Options& options) {
  return {.symbolic_shapes = !options.skip_symbolic_shapes,
          .optimization = !options.skip_optimization,
          .onnx_shapes = !options.skip_onnx_shapes,
          .fuses_norms = options.target && traits(*options.target).needs_whole_norms};
}

ImageOptions image_options_of(const Options& options) {
  return {options.scale, options.mean, options.std, options.bgr, options.resize};
}

DataOptions data_options_of(const Arguments& arguments, ModelOrigin origin, SampleReader* reader) {
  const Options& options = arguments.options;
  return {.data = options.data,
          .reader = reader,
          .eval_data = options.eval_data,
          .samples = options.samples,
          .seed = options.seed,
          .task = options.task,
          .model_id = options.model_id,
          .origin = std::move(origin),
          .images = image_options_of(options),
          .text_column = options.text_column,
          .input = options.input,
          .dim = options.dim,
          .labels = arguments.options.labels,
          .threads = *options.threads};
}

Executor executor_of(const Options& options, Log& log) {
  Executor executor{.threads = *options.threads,
                    .provider = provider_of(options, options.provider),
                    .log = &log,
                    .verify_provider = provider_of(options, options.verify_provider)};
  if (input_shapes_of(options).any()) {
    executor.float_model_advice =
        "Sizes that are fixed inside the model, as in a Reshape, may not allow the shapes of --batch-size or "
        "--input-shape.";
  }
  return executor;
}

Recipe recipe_of(const Options& options) {
  const Precision precision = *options.precision;
  const TargetTraits& target = traits(options.target.value_or(Target::cpu));
  const NodeFilter filter{.op_types = options.op_types,
                          .exclude_op_types = options.exclude_op_types,
                          .exclude_nodes = options.exclude_nodes};
  // Without integer activations, only a target with fused operators is sure to run on a CPU.
  const bool is_float32 = precision != Precision::fp16 && precision != Precision::w4a16 && precision != Precision::fp8;
  const bool fuses = options.target && target.has_fast_fused_operators && is_float32;
  Recipe recipe{.target = &target,
                .method = {.method = *options.method,
                           .percentile = options.percentile.value_or(RangeMethod{}.percentile),
                           .wide_headroom = options.target ? 2.0F : 1.0F},
                .methods = {.equalize = options.equalize == true,
                            .smooth = options.smooth == true,
                            .gptq = options.rounding == Rounding::gptq,
                            .bias_correction = options.bias_correction == true},
                .lowerings = {.dynamic = precision == Precision::dynamic,
                              .integer_io = options.integer_io,
                              .pad_channels = options.target && target.defaults.pad_channels,
                              .fusion_barriers = target.needs_fusion_barriers,
                              .gemm_float8 = options.index_transpose,
                              .nbits = options.weight_form == WeightForm::nbits,
                              .integer_compute = options.integer_compute != false,
                              .sums_residuals =
                                  options.target && target.has_slow_skip_norm && (multiplies_bytes(options) || fuses),
                              .fused_operators = fuses,
                              .float_forms = fuses && target.is_local},
                .float_where_faster = options.float_where_faster == true};
  if (precision == Precision::fp16 || precision == Precision::w4a16) {
    recipe.float16 = {.storage_only = options.fp16_form == Fp16Form::storage,
                      .keep_io_types = *options.keep_io_types,
                      .filter = filter,
                      .early_stop = options.early_stop};
    // With w4a16, --op-types chooses the weights; it does not take float16 from all other nodes.
    if (precision == Precision::w4a16) recipe.float16->filter.op_types.clear();
  }
  if (precision == Precision::fp16) return recipe;

  recipe.placement = {.format = node_format_of(options),
                      .integer_io = options.integer_io,
                      .filter = filter,
                      .early_stop = options.early_stop,
                      .keep_going = options.keep_going};
  return recipe;
}

Gates gates_of(const Arguments& arguments) {
  const Options& options = arguments.options;
  return {.min_sqnr = options.min_sqnr,
          .max_kl = options.max_kl,
          .max_drop = options.max_drop,
          .accepts_random_inputs = lower_case(options.task) == "random" || !options.input.empty(),
          .refuses_ruin = options.verify && arguments.choice.given.rescue != false && !arguments.choice.has_outer_gate};
}

std::uint64_t max_bytes_of(const Options& options) {
  return static_cast<std::uint64_t>(std::ldexp(*options.max_size, 20));
}

TuningGoal tuning_goal_of(const Arguments& arguments) {
  const Options& options = arguments.options;
  const Choice& choice = arguments.choice;
  const double least_db =
      options.max_kl ? db_of_kl(*options.max_kl) : options.min_sqnr.value_or(choice.goal_db.value_or(poor_db));
  // The other metrics are too coarse to search by, so they are only checked at the end.
  const bool goes_by_labels = options.max_drop && !choice.facts.has_own_metric;
  if (goes_by_labels && !options.labels.empty() && !options.eval_data.empty())
    reject("--labels cannot go with --eval-data: they belong to --data, of which a part is held back.");
  TuningGoal goal{
      .options = arguments.tuning,
      .threshold = goes_by_labels ? Threshold{.max_drop = options.max_drop} : Threshold{.min_sqnr = least_db},
      .goes_by_final_output = choice.facts.is_in_set || !options.min_sqnr,
      .gates = gates_of(arguments),
      .timing_threads = *options.timing_threads,
      .settings = arguments.options.labels};
  if (goes_by_labels && !options.labels.empty())
    goal.labels.emplace(arguments.options.labels, options.data, options.text_column);
  for (const OptionGroup& group : option_groups()) {
    for (const Option& option : group.options) {
      if (!group.shapes_candidates || option.path_use != Option::PathUse::none || !changes_result(option)) continue;
      for (const std::string& word : flags_for(option, arguments)) goal.settings += '\n' + word;
    }
  }
  for (const std::filesystem::path& path : options.load_calibration)
    goal.settings += stable_hash(read_file(path).text());
  return goal;
}

StageOptions stage_options_of(const Arguments& arguments, const DataOptions& data) {
  const Options& options = arguments.options;
  const Choice& choice = arguments.choice;
  StageOptions stages{.shapes = input_shapes_of(options),
                      .preparation = preparation_of(options),
                      .stored_statistics = options.load_calibration,
                      .plan = options.plan,
                      .target = options.target,
                      .check = {options.rescue == true || options.min_sqnr, *options.timing_threads},
                      .is_language_model = choice.facts.is_language_model(),
                      .avoids_block_lookups = !options.variants.empty(),
                      .saves_plan = !options.save_plan.empty()};
  if (!choice.facts.is_in_set && traits(options.target.value_or(Target::cpu)).is_local)
    stages.check.clean_up = stages.preparation;
  const bool loads = !options.load_calibration.empty();
  stages.needs_fingerprint = loads || stages.saves_plan || !options.plan.empty() || !options.save_calibration.empty() ||
                             !arguments.tuning.state.empty();
  SampleUses& uses = stages.sample_uses;
  uses = {.check = options.verify,
          .stored_ranges = loads || !options.plan.empty(),
          .rescue = options.rescue == true,
          .tuning = choice.is_tuning};
  if (!options.plan.empty()) return stages;

  const Recipe& recipe = stages.recipe.emplace(recipe_of(options));
  if (goes_by_levels(options, choice.facts)) {
    stages.blocks = {*choice.facts.decoder, block_recipe_of(arguments, recipe), uses.rescue,
                     options.kv_cache.has_value()};
    uses.rescue = false;
  }
  if (options.max_size) stages.size = {max_bytes_of(options)};
  // Even a guess at the images' preprocessing shows which layers are sensitive.
  uses.may_guess = stages.size && !recipe.methods.any();
  uses.calibration = choice.is_tuning || stages.size || options.kv_cache || recipe.methods.any() ||
                     (!stages.blocks && !loads && recipe.needs_ranges());
  if (can_do_without_samples(arguments, data, recipe)) stages.dispensable_samples = data;
  if (choice.is_tuning) stages.tuning = tuning_goal_of(arguments);
  if (uses.rescue) stages.rescue = rescue_limits_of(arguments);
  return stages;
}

}  // namespace onnxquant
