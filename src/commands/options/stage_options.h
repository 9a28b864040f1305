#pragma once

#include "commands/options/arguments.h"
#include "evaluation/task_metric.h"
#include "model/passes/prepare.h"
#include "quant/blocks/select_matrices.h"
#include "search/decoder/decoder_text.h"
#include "search/rescue/rescue.h"

namespace onnxquant {

// These functions turn settled arguments into the options of each stage.

InputShapes input_shapes_of(const Options& options);
Preparation preparation_of(const Options& options);
ImageOptions image_options_of(const Options& options);
DataOptions data_options_of(const Arguments& arguments, ModelOrigin origin, SampleReader* reader = nullptr);
Executor executor_of(const Options& options, Log& log);
/// It applies only to a run without --plan.
Recipe recipe_of(const Options& options);
Gates gates_of(const Arguments& arguments);
TuningGoal tuning_goal_of(const Arguments& arguments);
RescueLimits rescue_limits_of(const Arguments& arguments);

/// The options for a language model that is calibrated and checked on windows of text.
struct DecoderOptions {
  Decoder decoder;
  TextOptions text;
  std::optional<BlockRecipe> blocks;  ///< If it is set, the model is quantized one level at a time, and not prepared.
  bool may_skip_text = false;         ///< Whether only defaults ask for text, so that the run can do without.
};

TextOptions text_options_of(const Options& options);

/// What the job for a whole folder supplies to the stages of one graph. Each member may be empty.
struct SetPart {
  /// It takes the place of the user's data.
  std::function<SampleSplit(SampleUses)> samples;
  /// It plans the model of `prepare_for_blocks`, in place of all stages from "prepare" to "build plan".
  std::function<Plan(const Model&)> plan_matrices;
  /// A float16 form of the model, which is quantized in its place. The check still compares with the model itself.
  std::optional<Model> start;
  bool avoids_block_lookups = false;  ///< Whether the runtime may lack GatherBlockQuantized.
};

struct StageOptions {
  SetPart part;
  TaskCheck task;
  FinalOutput final_output;
  std::optional<DecoderOptions> decoder;
  InputShapes shapes;
  Preparation preparation;
  DataOptions data;
  SampleUses sample_uses;
  std::optional<Recipe> recipe;  ///< It is empty if a stored `plan` takes its place.
  CalibrationFiles calibration_files;
  std::optional<TuningGoal> tuning;
  std::optional<RescueLimits> rescue;  ///< It is empty if rescue is off.
  std::filesystem::path plan;
  std::optional<Target> target;  ///< If it is set, it overrides the target that a stored plan records.
  bool needs_margins = false;    ///< See `VerifyOptions`.
  bool saves_plan = false;
  bool needs_fingerprint = false;  ///< Hashing the weights takes time, and only stored files need it.
  std::size_t timing_threads = 1;
};

StageOptions stage_options_of(const Arguments& arguments, DataOptions data, std::optional<TuningGoal> tuning = {},
                              const std::optional<Decoder>& decoder = {});

}  // namespace onnxquant
