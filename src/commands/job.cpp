#include "commands/job.h"

#include "base/json/json_file.h"
#include "base/os/atomic_write.h"
#include "base/os/process.h"
#include "commands/options/settle.h"
#include "model/graph/spill_weights.h"
#include "report/advice.h"
#include "report/set_view.h"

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

Job::Job(Arguments given, ModelSet& source, Log& log) : given_(std::move(given)), source_(&source), log_(&log) {
  constexpr double usual_timeout_seconds = 600;
  const MetricOptions& metric = given_.metric;
  if (metric.command.empty()) return;
  std::vector<std::filesystem::path> paths;
  std::ranges::transform(source.graphs(), std::back_inserter(paths), &SetGraph::path);
  if (paths.front().empty())
    reject("--metric-command needs the model's file, to find it in the application. Name that with -m.");
  command_.emplace(MetricCommand::Settings{split_command(metric.command), metric.lower_is_better,
                                           metric.timeout.value_or(usual_timeout_seconds)},
                   paths, log);
}

Job::Ready Job::make_ready(const SetGraph& graph, Arguments arguments, Log& log) {
  Options& options = arguments.options;
  const bool is_variant = !options.variants.empty();
  Model model = source_->take(graph);
  const DataOptions& data = graph.data;
  options.data = data.data;
  options.eval_data = data.eval_data;
  // The set as a whole is judged by its answers.
  if (source_->encoder_decoder() || command_) {
    options.labels.clear();
    arguments.choice.has_outer_gate = options.max_drop.has_value();
    options.max_drop.reset();
  }
  if (source_->has_language_model_beside(graph)) {
    options.max_kl.reset();
    options.kv_cache.reset();
    options.sequence_length.reset();
  }
  if (arguments.choice.is_tuning && graph.has_few_runs && source_->graphs().size() > 1 && data.eval_data.empty()) {
    log.warn("It is quantized without a search, since it has too few different runs to confirm one.");
    arguments.choice.is_tuning = false;
  }
  if (is_variant && !options.integer_compute && web_misreads_integer_compute(options, model))
    options.integer_compute = false;

  Facts facts = source_->facts_of(graph, model, arguments, log);
  // Weights in blocks keep the type of their model. So a decoder gets float16 first, and 4 bits then.
  const bool starts_in_float16 = facts.decoder && is_variant && options.precision == Precision::w4a16;
  if (starts_in_float16) facts.decoder->has_half_weights = true;
  settle(arguments, facts, log);
  StageOptions stages = stage_options_of(arguments, data);
  if (starts_in_float16 && stages.blocks) stages.start = float16_form(graph);
  if (!options.save_calibration.empty()) {
    stages.save_statistics = [this, &graph](std::string text) {
      statistics_[graph.name.generic_string()] = std::move(text);
      write_file(given_.options.save_calibration, join_stored({statistics_.begin(), statistics_.end()}, -1));
    };
  }
  if (size_limits_.contains(graph.name)) stages.size = size_limits_.at(graph.name);
  if (facts.is_in_set) stages.tuned_formats = &tuned_formats_;
  const auto graphs_left = static_cast<std::size_t>(source_->graphs().data() + source_->graphs().size() - &graph);
  if (stages.tuning) stages.tuning->deadline = deadline_.first_of(graphs_left);
  if (stages.rescue) stages.rescue->deadline = deadline_.first_of(graphs_left);
  auto workload = source_->workload_of(graph, model, arguments, stages.uses_with_saving(), log);
  return {std::move(model), std::move(arguments), std::move(stages), std::move(workload)};
}

StagesResult Job::run_graph(const SetGraph& graph, Arguments arguments, Log& log) {
  auto [model, settled, stages, workload] = make_ready(graph, std::move(arguments), log);
  StagesResult done = run_and_assess(std::move(model), settled, std::move(stages), *workload, log);
  if (settled.choice.facts.decoder && !settled.options.variants.empty() && settled.options.precision == Precision::fp16)
    float16_forms_[graph.name] = done.model;
  return done;
}

// The sizes come first, since they take no time, and may show that nothing fits or that all does.
void Job::share_size() {
  const auto offers_of_all = [&](bool measures) {
    std::vector<SizeOffers> offers;
    for (const SetGraph& graph : source_->graphs()) {
      const std::string name = graph.name.filename();
      // The graph's own run repeats the warnings.
      Log log(nullptr, [&](std::string_view stage, std::size_t done, std::size_t total) {
        log_for(name, *log_).progress(stage, done, total);
      });
      offers.push_back(with_context(name, [&] {
        auto [model, settled, stages, workload] = make_ready(graph, given_, log);
        return size_offers(std::move(model), settled, std::move(stages), *workload, measures, log);
      }));
    }
    return offers;
  };
  const std::uint64_t bytes = max_bytes_of(given_.options);
  std::vector<SizeOffers> offers = offers_of_all(false);
  if (merged(offers).must_choose(bytes)) offers = offers_of_all(true);
  for (std::size_t at = 0; SizeLimit& limit : share_budget(offers, bytes))
    size_limits_[source_->graphs()[at++].name] = std::move(limit);
}

StagesResult Job::quantize_graph(const SetGraph& graph, const Variant& variant, Options options, Log& whole) {
  Arguments own = given_;
  own.options = variant.applied_to(std::move(options));
  if (!has_parts(*source_, own.options)) return run_graph(graph, std::move(own), whole);
  const std::string name = variant.file_for(graph.name).filename();
  Log log = log_for(name, whole);
  return with_context(name, [&] { return run_graph(graph, std::move(own), log); });
}

Model Job::float16_form(const SetGraph& graph) {
  if (!float16_forms_.contains(graph.name))
    quantize_graph(graph, variants_named(std::vector<std::string>{"fp16"}).front(), given_.options, *log_);
  return std::move(float16_forms_.extract(graph.name).mapped());
}

TaskMetric Job::run_command_on(const Form& form, std::optional<std::size_t> in_float) {
  std::vector<const Model*> models;
  models.reserve(form.results.size());
  for (const StagesResult& result : form.results) models.push_back(models.size() == in_float ? nullptr : &result.model);
  return command_->measure(models);
}

void Job::check_answers(Form& form) {
  if (source_->encoder_decoder() && given_.options.verify) {
    std::vector<Model> models;
    std::ranges::transform(form.results, std::back_inserter(models), &StagesResult::model);
    form.answers = source_->encoder_decoder()->check_answers(models);
  }
  if (command_) form.answers.task_metric = run_command_on(form);
}

Form Job::quantize_graphs(const Variant& variant) {
  Form form;
  for (const SetGraph& graph : source_->graphs()) {
    form.results.push_back(quantize_graph(graph, variant, given_.options, *log_));
    if (source_->graphs().size() > 1) spill_large_weights(form.results.back().model);
  }
  check_answers(form);
  return form;
}

std::string Job::plan_text(const Form& form) const {
  if (given_.options.save_plan.empty()) return "";
  StoredParts parts;
  for (std::size_t at = 0; const StagesResult& result : form.results)
    parts.emplace_back(source_->graphs()[at++].name.generic_string(), result.plan_text);
  return join_stored(parts, 2);
}

Form Job::quantize(const Variant& variant) {
  if (last_ && last_->first.precision == variant.precision && last_->first.weight_type == variant.weight_type)
    return last_->second;
  last_.reset();
  if (given_.options.max_size && source_->graphs().size() > 1) share_size();
  Form form = quantize_graphs(variant);
  if (command_) return given_.options.max_drop ? mend_by_command(std::move(form)) : form;
  if (given_.choice.is_tuning && given_.options.max_drop) return tune_until_answers_hold(std::move(form));
  if (!variant.name.empty()) last_ = {variant, form};
  return may_rescue_answers(form) ? with_better_encoder(std::move(form)) : form;
}

Outcome Job::conclude(const Variant& variant, const Form& form) const {
  if (!has_parts(*source_, given_.options)) {
    Outcome outcome = form.results.front().outcome;
    if (command_) outcome.task_metric = form.answers.task_metric;
    if (command_ && !outcome.missed_gate)
      outcome.missed_gate =
          missed_gate(outcome, form.results.front().settled.options, {.max_drop = given_.options.max_drop});
    return outcome;
  }
  Outcome outcome;
  outcome.name = variant.name;
  outcome.task_metric = form.answers.task_metric;
  outcome.result.latency_ms = form.answers.latency_ms;
  for (std::size_t at = 0; at < form.results.size(); ++at) {
    Outcome& part = outcome.graphs.emplace_back(form.results[at].outcome);
    part.name = variant.file_for(source_->graphs()[at].name).generic_string();
    part.options = form.results[at].settled.options;
  }
  sum_up_graphs(outcome);
  assess_set(outcome, given_.options, gates_of(given_), *log_);
  return outcome;
}

}  // namespace onnxquant
