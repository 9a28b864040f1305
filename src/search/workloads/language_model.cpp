// A language model is fed windows of text, and judged by its next-token distribution.

#include "base/os/resources.h"
#include "evaluation/decoder_check.h"
#include "model/passes/prepare.h"
#include "model/tensor/convert.h"
#include "quant/blocks/measure_cache.h"
#include "search/workloads/workload.h"

namespace onnxquant {
namespace {

// Joins windows into as few as the length of a long context allows.
std::vector<TokenIds> joined_windows(std::span<const TokenIds> windows, const Decoder& decoder) {
  const std::size_t most = decoder.longest_context();
  std::vector<TokenIds> joined;
  for (const TokenIds& window : windows) {
    if (joined.empty() || joined.back().size() + window.size() > most) joined.emplace_back();
    joined.back().insert(joined.back().end(), window.begin(), window.end());
  }
  return joined;
}

class LanguageModel : public Workload {
 public:
  LanguageModel(Decoder decoder, TextOptions options, DataOptions data)
      : decoder_(std::move(decoder)), options_(options), data_(std::move(data)) {}

  SampleSplit open(const Model& model, SampleUses uses, Executor& executor) override {
    executor.final_output = [logits = decoder_.logits](const Feed&, std::span<const Tensor> outputs) {
      return widened(outputs[logits]);
    };
    executor.judges_by_kl = true;
    if (!uses.calibration && !uses.rescue && !uses.tuning && !uses.inspection) return {};
    return decoder_samples(model, decoder_, text_of(model, executor), uses, executor);
  }

  std::vector<BlockedMatrix> round_matrices(const BlockJob& job, std::span<const BlockFormat> formats) override {
    const std::span<const TokenIds> windows = text_of(*job.model, *job.executor).calibration;
    return round_in_order(job, formats, job.recipe->gptq || job.recipe->smooth ? windows : windows.first(0));
  }

  void measure_choices(const BlockJob& job, FormatChoices& choices) override {
    measure_by_levels(job, text_of(*job.model, *job.executor).calibration, choices);
  }

  CacheScales cache_scales(const BlockJob& job) override {
    // The largest values grow only slowly with more text.
    constexpr std::size_t most_tokens = 4096;
    const std::span<const TokenIds> windows = text_of(*job.model, *job.executor).calibration;
    return measure_cache(job,
                         windows.first(std::min(windows.size(), 1 + ((most_tokens - 1) / windows.front().size()))));
  }

  Check check(Model reference, const SampleSplit& /*samples*/, VerifyOptions options,
              const Executor& executor) override {
    const DecoderText& text = text_ ? *text_ : text_of(normalized(reference), executor);
    if (options.has_long_context) text_->check = joined_windows(text.check, decoder_);
    const auto checker = std::make_shared<const DecoderCheck>(std::move(reference), decoder_, text.check,
                                                              options.timing_threads, usable_memory(), executor);
    return std::bind_front(&DecoderCheck::verify, checker);
  }

  [[nodiscard]] SampleUsage usage(const SampleSplit& /*samples*/, SampleUses /*uses*/) const override {
    if (!text_) return {};
    const auto& [calibration, check, checked_on, data] = *text_;
    SampleUsage usage{
        calibration.size(), check.size(), checked_on, {checked_on, std::set(check.begin(), check.end()).size()}, data};
    std::set<std::int64_t> lengths;
    for (const auto* windows : {&calibration, &check}) {
      for (const TokenIds& window : *windows) lengths.insert(std::ssize(window));
    }
    if (lengths.empty()) return usage;
    const std::string name = decoder_.find(InputRole::ids) ? decoder_.find(InputRole::ids)->info.name : "input_ids";
    const std::string tokenizer = data_.model_id.empty() ? "the files beside the model" : "--model-id";
    usage.inputs_seen = {{name,
                          {1, *lengths.begin()},
                          {1, *lengths.rbegin()},
                          {name, "tokens", data.empty() ? "the model itself" : tokenizer}}};
    return usage;
  }

 private:
  // The model may take minutes to write its own text, so that waits until the options are known to fit.
  const DecoderText& text_of(const Model& model, const Executor& executor) {
    try {
      if (!text_) text_ = open_decoder_text(model, decoder_, options_, data_, executor);
    } catch (const Error& error) {
      if (!options_.is_optional || error.kind() != Error::Kind::failed) throw;
      executor.log->warn("The weights are rounded to the nearest, which is less accurate: {}", error.what());
      text_.emplace();
    }
    return *text_;
  }

  Decoder decoder_;
  TextOptions options_;
  DataOptions data_;
  std::optional<DecoderText> text_;
};

}  // namespace

std::unique_ptr<Workload> language_model_workload(Decoder decoder, TextOptions text, DataOptions data) {
  return std::make_unique<LanguageModel>(std::move(decoder), text, std::move(data));
}

}  // namespace onnxquant
