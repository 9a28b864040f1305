#pragma once

#include "commands/options/arguments.h"
#include "evaluation/task_metric.h"
#include "model/passes/prepare.h"
#include "quant/blocks/select_matrices.h"
#include "search/rescue/rescue.h"
#include "search/size/size_budget.h"
#include "search/workloads/decoder_text.h"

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
std::uint64_t max_bytes_of(const Options& options);
TuningGoal tuning_goal_of(const Arguments& arguments);
RescueLimits rescue_limits_of(const Arguments& arguments);

/// The options for a decoder whose weights are quantized in blocks. It is not prepared as other models are.
struct BlockOptions {
  Decoder decoder;
  BlockRecipe recipe;
  bool has_rescue = false;
  bool has_int8_cache = false;
};

struct StageOptions {
  InputShapes shapes;
  Preparation preparation;
  SampleUses sample_uses;
  /// It is set if the samples are only made up, and the format can do without them.
  std::optional<DataOptions> dispensable_samples;
  std::optional<Recipe> recipe;  ///< It is empty if a stored `plan` takes its place.
  std::optional<BlockOptions> blocks;
  std::vector<std::filesystem::path> stored_statistics;
  /// It receives the text for --save-calibration as soon as that is known, so that a later failure does not lose it.
  std::function<void(std::string)> save_statistics;
  std::optional<TuningGoal> tuning;
  /// The formats that the tuner has chosen for a set's decoders, by `identities_of`. The next decoder adopts them.
  std::map<std::string, BlockFormat>* tuned_formats = nullptr;
  std::optional<SizeLimit> size;
  std::optional<RescueLimits> rescue;  ///< It is empty if rescue is off, and for a decoder in blocks.
  std::filesystem::path plan;
  std::optional<Target> target;  ///< If it is set, it overrides the target that a stored plan records.
  VerifyOptions check;
  /// A float16 form of the model, which is quantized in its place. The check still compares with the model itself.
  std::optional<Model> start;
  bool is_language_model = false;
  bool avoids_block_lookups = false;  ///< Whether the runtime may lack GatherBlockQuantized.
  bool saves_plan = false;
  bool needs_fingerprint = false;  ///< Hashing the weights takes time, and only stored files need it.

  /// Statistics that are to be saved need calibration samples, even if the format does not.
  [[nodiscard]] SampleUses uses_with_saving() const {
    SampleUses uses = sample_uses;
    uses.calibration |= save_statistics && stored_statistics.empty();
    return uses;
  }
};

StageOptions stage_options_of(const Arguments& arguments, const DataOptions& data);

TextOptions text_options_of(const Arguments& arguments, SampleUses uses);

}  // namespace onnxquant
