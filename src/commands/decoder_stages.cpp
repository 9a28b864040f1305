// The main job for a language model. It is fed windows of text, and judged by its next-token distribution.

#include "base/os/resources.h"
#include "commands/stage_parts.h"
#include "search/decoder/plan_blocks.h"

namespace onnxquant {
namespace {

DecoderText open_text(const Model& model, const StageOptions& options, const Executor& executor) {
  try {
    return open_decoder_text(model, options.decoder->decoder, options.decoder->text, options.data, options.sample_uses,
                             executor);
  } catch (const Error& error) {
    if (!options.decoder->may_skip_text || error.kind() != Error::Kind::failed) throw;
    executor.log->warn("The weights are rounded to the nearest, which is less accurate: {}", error.what());
    return {};
  }
}

std::vector<InputSeen> tokens_seen(const DecoderText& text, const StageOptions& options) {
  std::set<std::int64_t> lengths;
  for (const auto* windows : {&text.calibration, &text.check}) {
    for (const TokenIds& window : *windows) lengths.insert(std::ssize(window));
  }
  if (lengths.empty()) return {};
  const std::string& name = options.decoder->decoder.find(Decoder::Input::ids)->info.name;
  const bool has_text = !options.data.data.empty() || !options.data.eval_data.empty();
  const std::string tokenizer = options.data.model_id.empty() ? "the files beside the model" : "--model-id";
  return {{name,
           {1, *lengths.begin()},
           {1, *lengths.rbegin()},
           {name, "tokens", has_text ? tokenizer : "the model itself"}}};
}

Candidate plan_decoder(Model model, Source& source, DecoderText& text, const StageOptions& options,
                       const Executor& executor, Outcome& outcome) {
  const DecoderOptions& own = *options.decoder;
  if (!own.blocks) {
    text = open_text(model, options, executor);
    const SampleSplit samples = decoder_samples(model, own.decoder, text, executor);
    return plan_model(std::move(model), source, samples, options, executor, outcome).candidate;
  }
  model = prepare_for_blocks(std::move(model), options.preparation);
  const auto windows = [&] {
    return std::span<const TokenIds>((text = open_text(model, options, executor)).calibration);
  };
  Plan plan = plan_blocks(model, own.decoder, *own.blocks, windows, executor);
  outcome.result.samples = text.calibration.size();
  return {std::move(model), std::move(plan)};
}

}  // namespace

Checked run_decoder_stages(Model model, Source& source, const StageOptions& options, const Executor& executor,
                           Outcome& outcome) {
  DecoderText text;
  Checked result =
      apply_plan(plan_decoder(std::move(model), source, text, options, executor, outcome), source, options, executor);
  outcome.calibration_samples = text.calibration.size();
  outcome.checked_samples = text.check.size();
  outcome.checked_on = text.checked_on;
  outcome.evidence = {.kind = text.checked_on, .samples = std::set(text.check.begin(), text.check.end()).size()};
  outcome.data = text.data;
  outcome.inputs_seen = tokens_seen(text, options);
  if (!options.sample_uses.check) return result;

  const DecoderCheck check(std::exchange(source.reference, {}), options.decoder->decoder, text.check,
                           options.timing_threads, usable_memory(), executor);
  result.verification = check.verify(result.emission, result.plan);
  const std::optional<BlockRecipe>& blocks = options.decoder->blocks;
  if (blocks && !blocks->integer_compute && executor.verify_provider.is_cpu() &&
      drop_harmful_integer_compute(check, *result.verification.language_model, result.emission, result.plan,
                                   *executor.log))
    result.verification = check.verify(result.emission, result.plan);
  return result;
}

}  // namespace onnxquant
