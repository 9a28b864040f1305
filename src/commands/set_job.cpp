// The main job for a folder of several graphs, and for --variants.

#include "commands/set_job.h"

#include "base/json/json_file.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "commands/options/option_table.h"
#include "commands/options/settle.h"
#include "commands/options/variants.h"
#include "commands/set_graph_job.h"
#include "model/graph/save.h"
#include "report/set_view.h"
#include "report/task_metric_view.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// The quantized graphs of one form, by their positions in the set.
struct Form {
  Outcome outcome;
  std::vector<Model> models;
};

class SetJob {
 public:
  // `given` has the options as the user gave them.
  SetJob(Arguments given, ModelSet& set, Log& log)
      : given_(std::move(given)), set_(&set), log_(&log), graph_job_(set, log) {}

  // Returns the arguments for one graph. An empty variant stands for the user's own format.
  [[nodiscard]] Arguments arguments_for(const SetGraph& graph, const Variant& variant) const {
    Arguments own = given_;
    own.files.model = set_->path_of(graph);
    if (variant.name.empty()) {
      own.files.output /= graph.name;
      inherit_sidecar(own, graph.sidecars);
    } else {
      own.files.output /= fs::path("onnx") / fmt::format("{}{}.onnx", graph.name.stem().string(), variant.suffix);
      own.options = variant.applied_to(own.options);
    }
    return own;
  }

  Outcome run(const Variant& variant) {
    const bool is_repeat = !last_.models.empty() && variant.precision == last_variant_.precision &&
                           variant.weight_type == last_variant_.weight_type;
    if (!is_repeat) last_ = quantize(variant);
    last_variant_ = variant;
    Outcome outcome = last_.outcome;
    for (std::size_t at = 0; const SetGraph& graph : set_->graphs()) {
      Arguments own = arguments_for(graph, variant);
      Outcome& part = outcome.graphs[at];
      // The runtimes of transformers.js do best without a sidecar.
      const std::vector<FileContent> files =
          output_files(last_.models[at++], own, variant.name.empty() ? graph.sidecars : std::vector<fs::path>{});
      part.name = own.files.output.lexically_relative(given_.files.output).generic_string();
      part.result.size_bytes.after = total_size(files);
      for (FileContent file : files) {
        for (Buffer& bytes : file.parts) bytes = spill_.spill(bytes);
        files_.push_back(std::move(file));
      }
    }
    outcome.name = variant.name;
    sum_up_graphs(outcome);
    return outcome;
  }

  std::vector<FileContent> files() && { return std::move(files_); }

 private:
  Form quantize(const Variant& variant) {
    Form form;
    last_ = {};
    for (const SetGraph& graph : set_->graphs()) {
      StagesResult done = quantize_graph(graph, arguments_for(graph, variant), *log_);
      form.outcome.graphs.push_back(std::move(done.outcome));
      form.models.push_back(std::move(done.model));
    }
    if (!set_->has_encoder() || !given_.options.verify) return form;
    check_together(form);
    if (variant.name.empty() && may_rescue_answers(form.outcome)) return with_better_encoder(std::move(form));
    return form;
  }

  StagesResult quantize_graph(const SetGraph& graph, Arguments own, Log& log) {
    StagesResult done = graph_job_.run(graph, own, log);
    done.outcome.options = own.options;
    done.outcome.options_text = to_text(options_json(own), -1);
    return done;
  }

  void check_together(Form& form) {
    SetDriver& driver = set_->driver();
    std::vector<Model> needed;
    for (const std::size_t at : set_->needed_graphs()) needed.push_back(form.models[at]);
    const Generator result = set_->generator_of(needed);
    if (set_->task().detokenize && !is_synthetic(driver.samples().checked_on))
      form.outcome.task_metric = driver.score(result, set_->task());
    if (traits(given_.options.target.value_or(Target::cpu)).is_local)
      form.outcome.result.latency_ms = driver.milliseconds_per_sample(set_->timed_reference(), result);
  }

  // Whether the answers are poor, and the encoder's 8-bit activations were our own choice.
  [[nodiscard]] bool may_rescue_answers(const Outcome& outcome) const {
    const Options& given = given_.options;
    const Options& encoder = outcome.graphs.front().options;
    const bool asks_for_ranges =
        given.method || given.percentile || given.activation_symmetric || given.float_where_faster;
    return outcome.task_metric && !outcome.task_metric->doubt &&
           surely_drops_too_much(*outcome.task_metric, given.max_drop) && !names_format(given) && !asks_for_ranges &&
           encoder.activation_type && encoder.rescue == true;
  }

  // Where a model wavers between words, an error that is small at each token still changes most of its answers. Then
  // the encoder gets the decoders' form, if that mends the answers or at least halves their loss.
  Form with_better_encoder(Form first) {
    const SetGraph& encoder = set_->graphs().front();
    Arguments own = arguments_for(encoder, {});
    own.options.block_size = chosen_block_size;
    // Its warnings only matter if it is kept.
    Log held(nullptr,
             [&](std::string_view stage, std::size_t done, std::size_t total) { log_->progress(stage, done, total); });
    StagesResult done = quantize_graph(encoder, std::move(own), held);
    done.outcome.reason = fmt::format("with 8-bit activations, the {}", change_of(*first.outcome.task_metric));
    Form second = first;
    second.outcome.graphs.front() = std::move(done.outcome);
    second.models.front() = std::move(done.model);
    check_together(second);
    const TaskMetric& metric = *second.outcome.task_metric;
    const bool is_better =
        !drops_too_much(metric, given_.options.max_drop) || 2 * metric.drop() <= first.outcome.task_metric->drop();
    log_->step("With float activations in the encoder, the {}", change_of(metric));
    if (!is_better) return first;
    for (const std::string& warning : held.warnings()) log_->warn("{}", warning);
    return second;
  }

  Arguments given_;
  ModelSet* set_;
  Log* log_;
  SetGraphJob graph_job_;
  SpillFile spill_;
  std::vector<FileContent> files_;
  // q8 and int8 are the same form under two names.
  Form last_;
  Variant last_variant_;
};

// Whether a graph would be calibrated even if no real samples reach it.
bool needs_ranges(const Options& given, const Variant& variant) {
  const Options options = variant.name.empty() ? given : variant.applied_to(given);
  const Recipe recipe = recipe_of(resolve(options, {.is_from_folder = true}).options);
  return recipe.needs_ranges() || recipe.methods.any();
}

}  // namespace

SetResult run_set_job(Arguments& arguments, FolderJob& folder, SampleReader* reader, Log& log) {
  require_set_options(arguments.options, folder.source().graphs.size());
  settle_without_formats(arguments, reader != nullptr);
  const fs::path output = std::exchange(arguments.files.output, {});
  check_paths(arguments);
  arguments.files.output = output;
  fetch_data(arguments, log);
  std::vector<Variant> variants = variants_named(arguments.options.variants);
  if (variants.empty()) variants.emplace_back();
  const auto calibrating =
      std::ranges::count_if(variants, [&](const Variant& variant) { return needs_ranges(arguments.options, variant); });

  ModelSet set(folder.source(), arguments, calibrating > 0, reader, log);
  SetJob job(arguments, set, log);
  std::vector<fs::path> sidecars;
  std::vector<Arguments> results;
  for (const SetGraph& graph : set.graphs()) {
    sidecars.insert(sidecars.end(), graph.sidecars.begin(), graph.sidecars.end());
    for (const Variant& variant : variants)
      check_paths(results.emplace_back(job.arguments_for(graph, variant)), graph.sidecars);
  }
  folder.prepare(arguments, results, sidecars);

  std::vector<Outcome> forms;
  for (const Variant& variant : variants)
    assess_set(forms.emplace_back(job.run(variant)), arguments.options, gates_of(arguments), log);
  Outcome outcome = arguments.options.variants.empty() ? std::move(forms.front()) : sum_up_variants(std::move(forms));
  outcome.result.warnings = log.warnings();
  return {std::move(outcome), std::move(job).files()};
}

}  // namespace onnxquant
