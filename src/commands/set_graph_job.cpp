#include "commands/set_graph_job.h"

#include "commands/gather_facts.h"
#include "commands/main_job.h"
#include "commands/options/settle.h"
#include "commands/options/variants.h"
#include "commands/recognize_task.h"
#include "evaluation/metrics/words.h"
#include "model/graph/load.h"

namespace onnxquant {
namespace {

// Returns a log that names the graph in all that it passes on.
Log log_for(const std::string& name, Log& whole) {
  const auto message = [name, &whole](Log::Level level, std::string_view text) {
    if (level == Log::Level::warning) whole.warn("{}: {}", name, text);
    if (level == Log::Level::step) whole.step("{}: {}", name, text);
    if (level == Log::Level::detail) whole.detail("{}: {}", name, text);
  };
  return {message, [name, &whole](std::string_view stage, std::size_t done, std::size_t total) {
            whole.progress(fmt::format("{}: {}", name, stage), done, total);
          }};
}

// transformers.js 3 comes with ONNX Runtime 1.20 to 1.22. Their integer kernel for MatMulNBits gives wrong results in
// float16. In a subgraph, it is reported to crash on Arm.
bool web_misreads_integer_compute(const Options& options, const Model& model) {
  std::size_t graphs = 0;
  for_each_graph(model.graph, [&](const Graph& /*graph*/) { ++graphs; });
  return options.precision == Precision::w4a16 || (options.precision == Precision::int4 && graphs > 1);
}

}  // namespace

void SetGraphJob::connect_to_driver(const SetGraph& graph, const Options& options, StageOptions& stages, Log& log) {
  const bool is_in_blocks = stages.decoder && stages.decoder->blocks;
  stages.part.samples = [this, &graph, is_in_blocks](SampleUses uses) {
    uses.calibration &= !is_in_blocks;
    if (!uses.calibration && !uses.check) return SampleSplit{};
    return is_decoder(graph.role) ? set_->driver().steps_for(graph.role, graph.signature, uses)
                                  : set_->driver().samples();
  };
  if (is_in_blocks) {
    stages.part.plan_matrices = [this, &graph, recipe = *stages.decoder->blocks,
                                 executor = executor_of(options, log)](const Model& model) {
      return matrices_.plan(model, graph.role, recipe, recipe.needs_text() ? &set_->driver() : nullptr, executor);
    };
  }
  stages.decoder.reset();
  if (is_decoder(graph.role)) {
    const auto logits = static_cast<std::size_t>(std::ranges::find(graph.signature.outputs, "logits") -
                                                 graph.signature.outputs.begin());
    stages.final_output = [logits](const Feed& /*sample*/, std::span<const Tensor> outputs) {
      return root_probabilities(outputs[logits]);
    };
  } else if (stages.sample_uses.check || stages.sample_uses.calibration) {
    stages.final_output = set_->driver().through_decoder();
  }
}

// Weights in blocks keep the type of their model. So a decoder gets float16 first, and 4 bits then.
Model SetGraphJob::float16_form(const SetGraph& graph, Arguments arguments) {
  if (!float16_forms_.contains(graph.name)) {
    arguments.options = variants_named(std::vector<std::string>{"fp16"}).front().applied_to(arguments.options);
    run(graph, arguments);
  }
  return std::move(float16_forms_.extract(graph.name).mapped());
}

StageOptions SetGraphJob::stages_for(const SetGraph& graph, const Model& model, Arguments& arguments, Log& log) {
  Options& options = arguments.options;
  DataOptions data =
      graph.fits_data
          ? set_->data()
          : DataOptions{.seed = options.seed, .origin = set_->data().origin, .threads = set_->data().threads};
  options.data = data.data;
  options.eval_data = data.eval_data;
  // The set as a whole is judged by its answers.
  if (set_->has_encoder()) {
    options.labels.clear();
    arguments.choice.has_outer_gate = std::exchange(options.max_drop, std::nullopt).has_value();
  }
  if (!options.variants.empty() && !options.integer_compute && web_misreads_integer_compute(options, model))
    options.integer_compute = false;

  Facts facts{.samples = graph.fits_data ? set_->kind_of_samples() : Facts::Samples::none, .is_from_folder = true};
  if (graph.role == GraphRole::alone) facts = gather_facts(model, arguments, data, log);
  facts.follows_encoder = is_decoder(graph.role);
  if (facts.follows_encoder) facts.decoder = decoder_of_steps(graph.signature);
  std::optional<Model> start;
  if (facts.decoder && !options.variants.empty() && options.precision == Precision::w4a16) {
    start = float16_form(graph, arguments);
    facts.decoder->has_half_weights = true;
  }
  settle(arguments, facts, log);
  StageOptions stages = stage_options_of(arguments, std::move(data), {}, facts.decoder);
  if (stages.decoder && stages.decoder->blocks) stages.part.start = std::move(start);
  stages.part.avoids_block_lookups = !options.variants.empty();
  if (graph.role == GraphRole::alone) {
    recognize_task(model, options, stages, log);
  } else {
    connect_to_driver(graph, options, stages, log);
  }
  return stages;
}

StagesResult SetGraphJob::run(const SetGraph& graph, Arguments& arguments, Log& whole) {
  const std::string name = arguments.files.output.filename().string();
  Log log = log_for(name, whole);
  LoadedModel loaded = load_model(set_->path_of(graph));
  const StageOptions stages = with_context(name, [&] { return stages_for(graph, loaded.model, arguments, log); });
  StagesResult done =
      with_context(name, [&] { return run_and_assess(std::move(loaded.model), arguments, stages, log); });
  const bool is_any_decoder = is_decoder(graph.role) || stages.decoder;
  if (is_any_decoder && !arguments.options.variants.empty() && arguments.options.precision == Precision::fp16)
    float16_forms_[graph.name] = done.model;
  done.outcome.result.size_bytes.before = loaded.size_bytes;
  return done;
}

}  // namespace onnxquant
