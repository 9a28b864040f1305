#include "data/sources/open_samples.h"

#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/caller_samples.h"
#include "data/conform.h"
#include "data/sources/raw_data.h"
#include "data/synthetic/random_samples.h"
#include "data/tensors/recorded_runs.h"
#include "data/tensors/tensor_files.h"
#include "model/graph/default_inputs.h"

namespace onnxquant {
namespace {

// A recording takes far longer to run than an image or a sentence, and holds far more.
constexpr std::size_t default_recordings = 64;
constexpr std::size_t default_built_in_samples = 32;
constexpr std::size_t default_random_samples = 10;

struct SampleSource {
  std::shared_ptr<Dataset> dataset;
  std::size_t count = 0;
  CheckedOn kind = CheckedOn::held_out;
};

void warn_of_unused_flags(std::optional<Modality> modality, const DataOptions& options, Log& log) {
  if (modality != Modality::images && options.images.any())
    log.warn("--scale, --mean, --std, --bgr and --resize have no effect: the samples are not images.");
  if (modality != Modality::text && !options.text_column.empty())
    log.warn("--text-column has no effect: the samples are not text.");
  if (!modality && !options.model_id.empty())
    log.warn("--model-id has no effect: the samples are neither images, text nor recordings. See --task.");
}

std::shared_ptr<Dataset> open_path(const std::filesystem::path& path, std::optional<Modality> modality,
                                   std::optional<std::size_t> rows, const Model& model, const DataOptions& options,
                                   Log& log) {
  if (modality) return open_raw_data({*modality, path, rows}, model, options, log);
  const auto is_stored = [&](const std::string& name) { return std::ranges::count(array_names(path), name) > 0; };
  std::vector<ValueInfo> inputs = settle_optional_inputs(fed_inputs(model.graph), is_stored);
  std::ranges::copy_if(default_inputs(model), std::back_inserter(inputs), is_stored, &ValueInfo::name);
  return open_tensor_files(path, std::move(inputs), log, options.labels);
}

// Returns the unbroken runs that a recording has beside its samples, or null.
std::shared_ptr<Dataset> open_steps(std::filesystem::path path, const Model& model, const DataOptions& options,
                                    Log& log) {
  const bool has_steps = path.extension() == recorded_samples_ending &&
                         std::filesystem::exists(path.replace_extension(recorded_steps_ending));
  return has_steps ? open_path(path, {}, {}, model, options, log) : nullptr;
}

// Without --task, image flags decide the modality, or else a preprocessor together with unambiguous model inputs.
std::optional<Modality> built_in_modality(const Model& model, const DataOptions& options) {
  if (!options.task.empty()) return modality_of_task(model, options);
  if (options.images.any()) return Modality::images;
  return !place_of_preprocessor(options).empty() && options.input.empty() ? modality_of_model(model) : std::nullopt;
}

// Returns null where random inputs must do.
std::unique_ptr<Dataset> open_built_in(const RawData& data, const Model& model, const DataOptions& options, Log& log) {
  const Task* task = find_task(options.task);
  if (task ? !task->falls_back : !options.origin.is_export && data.modality != Modality::audio)
    return open_raw_data(data, model, options, log);
  std::string cause = "there is neither --data nor a preprocessor.";
  try {
    if (data.modality != Modality::images || options.images.any() || !place_of_preprocessor(options).empty())
      return open_raw_data(data, model, options, log);
  } catch (const Error& error) {
    cause = error.what();
  }
  log.warn("Built-in {} cannot be made, so it is falling back to RandomDataset: {}", nouns_of(data.modality), cause);
  return nullptr;
}

SampleSource open_generated(const Model& model, std::optional<Modality> modality, const DataOptions& options,
                            bool calibrates, Log& log) {
  std::size_t count = options.samples.value_or(default_built_in_samples);
  if (auto dataset =
          modality ? open_built_in({*modality, {}, count + enough_check_samples}, model, options, log) : nullptr) {
    if (calibrates)
      log.warn("Calibrating on built-in {}. Your own data is better: pass it with --data.",
               modality == Modality::audio ? "sounds" : nouns_of(*modality));
    return {std::move(dataset), count, CheckedOn::built_in_samples};
  }
  if (calibrates && lower_case(options.task) != "random" && options.input.empty())
    log.warn("Calibrating on random inputs, which rarely have the ranges of real ones. Pass real samples with --data.");
  log.step("Creating random dataset with RandomDataset");
  count = options.samples.value_or(default_random_samples);
  const RandomOptions random{
      .size = count + enough_check_samples, .seed = options.seed, .inputs = options.input, .dims = options.dim};
  return {random_samples(model, random, log), count, CheckedOn::random_inputs};
}

SampleSource open_source(const Model& model, const DataOptions& options, bool calibrates,
                         std::optional<std::size_t> rows, Log& log) {
  const bool has_data = options.reader || !options.data.empty();
  if (!options.task.empty() && lower_case(options.task) != "random" && !find_task(options.task)) {
    log.warn("There is no reader for the task '{}'; {}.", options.task,
             has_data ? "using the data as it is" : "falling back to RandomDataset");
  }
  if (options.reader) {
    return {caller_samples(*options.reader, fed_inputs(model.graph), log),
            options.samples.value_or(default_data_samples)};
  }
  const auto modality = has_data ? modality_of_data(options.data, model, options) : built_in_modality(model, options);
  if (options.eval_data.empty()) warn_of_unused_flags(modality, options, log);
  if (!has_data) return open_generated(model, modality, options, calibrates, log);
  if (!modality && (!options.input.empty() || !options.dim.empty())) {
    reject(
        "--input and --dim cannot go with tensors in --data, which have their own values and sizes. Leave them out.");
  }
  return {open_path(options.data, modality, rows, model, options, log),
          options.samples.value_or(modality == Modality::audio ? default_recordings : default_data_samples)};
}

// Ranges that are measured at a wrong scale ruin a model, and a check at the same scale does not show it.
void refuse_or_state_guess(const Dataset& images, bool needs_ranges, Log& log) {
  constexpr std::string_view advice =
      "State it with --scale, --mean and --std, or name the model's preprocessor_config.json with --model-id.";
  const Provenance provenance = images.provenance();
  if (needs_ranges)
    reject("nothing states how images become the values of '{}', and calibration depends on that.\n{}",
           provenance.input, advice);
  log.warn("Nothing states the preprocessing of the images, so this is assumed: {}. {}", provenance.preprocessing,
           advice);
}

// In real data the second sample already differs from the first, so this rarely reads more than two.
bool are_all_the_same(const Samples& samples) {
  const auto feed_at = [&](std::size_t index) {
    return with_context(samples.dataset->describe(index), [&] { return samples.dataset->fetch(index)(); });
  };
  if (samples.indices.size() < 2) return false;
  const Feed first = feed_at(samples.indices.front());
  return std::all_of(samples.indices.begin() + 1, samples.indices.end(),
                     [&](std::size_t index) { return feed_at(index) == first; });
}

// Returns how many of `total` real samples are held out: a quarter of a few, a fifth of many, and at most 32.
std::size_t held_out_count(std::size_t total, const DataOptions& options, bool tuning) {
  constexpr std::size_t most = most_held_out;
  const std::size_t of_a_few = total < 6 ? total / 4 : std::max<std::size_t>(total / 4, 2);
  const std::size_t usual = std::min(of_a_few, std::clamp(total / 5, enough_check_samples, most));
  if (!tuning) return usual;
  if (total < 3) {
    reject("tune holds samples back to confirm its result, and so needs at least 3, or --eval-data. --data has {}.",
           total);
  }
  // Accuracy is a count of right answers, which takes many more samples to measure than noise does.
  if (!options.labels.empty()) return std::min(total / 2, default_data_samples);
  return std::max(usual, std::clamp<std::size_t>(total / 4, 2, most));
}

DrawnSamples draw_split(const SampleSource& source, const DataOptions& options, bool tuning, Log& log) {
  Draw draw{.count = source.count, .seed = options.seed, .threads = options.threads};
  const std::size_t total = source.dataset->size();
  if (options.eval_data.empty() && is_synthetic(source.kind)) {
    draw.spare_count = enough_check_samples;
  } else if (options.eval_data.empty()) {
    const std::size_t held_out = held_out_count(total, options, tuning);
    // An explicit --samples comes first, as long as that leaves a sample to check on.
    if (options.samples >= total || !options.samples) draw.count = std::min(draw.count, total - held_out);
    draw.spare_count = std::max(held_out, enough_check_samples);
  }
  return source.dataset->moment(0) ? draw_in_time(source.dataset, draw) : draw_samples(source.dataset, draw, log);
}

DataUse use_of(std::string flag, const DrawnSamples& drawn) {
  const Dataset& dataset = *drawn.chosen.dataset;
  Tally tally = dataset.provenance().tally;
  if (tally.found == 0) tally.found = dataset.size();
  tally.passed_over += drawn.damaged;
  return {std::move(flag), std::move(tally), drawn.size()};
}

double readable_share_of(const DrawnSamples& drawn) {
  const Tally tried{.found = drawn.size() + drawn.damaged, .passed_over = drawn.damaged};
  return tried.usable_share() * drawn.chosen.dataset->provenance().tally.usable_share();
}

}  // namespace

Inputs open_inputs(const Model& model, const DataOptions& options, std::size_t default_count, Log& log) {
  const auto rows = options.labels.empty() || options.samples ? std::optional(rows_for(options.samples)) : std::nullopt;
  const SampleSource source = open_source(model, options, /*calibrates=*/false, rows, log);
  const bool has_data = !options.data.empty();
  const std::size_t count = options.samples.value_or(has_data ? default_count : std::min(default_count, source.count));
  if (!has_data) {
    Inputs first{.samples = {source.dataset, std::vector<std::size_t>(count)}, .kind = source.kind};
    std::iota(first.samples.indices.begin(), first.samples.indices.end(), 0);
    return first;
  }
  if (source.dataset->provenance().is_guessed) refuse_or_state_guess(*source.dataset, /*needs_ranges=*/false, log);
  const Draw draw{.count = count, .seed = options.seed, .threads = options.threads};
  return {.samples = draw_samples(source.dataset, draw, log).chosen};
}

std::string counted(std::size_t count, CheckedOn samples) {
  using enum CheckedOn;
  static const std::map<CheckedOn, std::string_view> nouns{{held_out, "held-out sample"},
                                                           {eval_data, "--eval-data sample"},
                                                           {calibration_samples, "calibration sample"},
                                                           {random_inputs, "random input"},
                                                           {built_in_samples, "built-in sample"},
                                                           {given_samples, "sample"},
                                                           {own_text, "self-written sample"},
                                                           {guessed_images, "guessed sample"}};
  return counted(count, nouns.at(samples));
}

SampleSplit open_samples(const Model& model, const DataOptions& options, SampleUses uses, Log& log) {
  const bool has_data = options.reader || !options.data.empty();
  SampleSplit split;
  if (uses.calibration || (uses.check && options.eval_data.empty()) || (uses.rescue && has_data)) {
    const SampleSource source = open_source(model, options, uses.calibration, rows_for(options.samples), log);
    const bool is_guessed = has_data && source.dataset->provenance().is_guessed;
    if (is_guessed) refuse_or_state_guess(*source.dataset, uses.calibration && !uses.may_guess, log);
    const DrawnSamples drawn = draw_split(source, options, uses.tuning, log);
    const auto& [chosen, spare, damaged] = drawn;
    split = {.calibration = chosen,
             .held_out = spare,
             .check = spare.indices.empty() ? chosen : spare,
             .checked_on = source.kind,
             .readable_share = readable_share_of(drawn)};
    if (!options.data.empty()) split.data.push_back(use_of("--data", drawn));
    if (spare.indices.empty() && (uses.calibration || uses.stored_ranges)) {
      split.checked_on = CheckedOn::calibration_samples;
    } else if (spare.indices.empty() && options.eval_data.empty()) {
      split.calibration.indices.clear();  // Nothing is fitted, so all of these few samples can serve the check.
    }
    if (is_guessed) split.checked_on = CheckedOn::guessed_images;
    if (uses.calibration && !is_synthetic(source.kind) && are_all_the_same(chosen)) {
      log.warn("All {} are the same, so the ranges and the SQNR hold for that one alone. Check what wrote the data.",
               counted(chosen.indices.size(), CheckedOn::calibration_samples));
    }
  } else if (has_data) {
    log.warn("--data is not read: this run does not calibrate, and does not check its result on it.");
  }
  if (uses.check && !options.eval_data.empty()) {
    const std::shared_ptr<Dataset> data =
        open_path(options.eval_data, modality_of_data(options.eval_data, model, options), {}, model, options, log);
    const Provenance provenance = data->provenance();
    if (provenance.is_guessed) refuse_or_state_guess(*data, uses.calibration, log);
    const DrawnSamples drawn =
        draw_samples(data, {.count = data->size(), .seed = options.seed, .threads = options.threads}, log);
    split.check = drawn.chosen;
    split.checked_on = provenance.is_guessed ? CheckedOn::guessed_images : CheckedOn::eval_data;
    split.readable_share = readable_share_of(drawn);
    split.data.push_back(use_of("--eval-data", drawn));
    if (std::error_code ignored;
        uses.calibration && std::filesystem::equivalent(options.data, options.eval_data, ignored))
      log.warn(
          "--eval-data is the same as --data, so the check uses calibration samples, and its figures are too good.");
  }
  split.check.is_streamed = !is_synthetic(split.checked_on);
  if (uses.check)
    split.check.steps = open_steps(options.eval_data.empty() ? options.data : options.eval_data, model, options, log);
  if (!uses.check) split.check = {};
  return split;
}

}  // namespace onnxquant
