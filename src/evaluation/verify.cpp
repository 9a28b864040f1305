#include "evaluation/verify.h"

#include <fmt/ranges.h>

#include "evaluation/evaluator.h"
#include "evaluation/metrics/words.h"
#include "evaluation/opened_result.h"
#include "evaluation/profiling/timing.h"
#include "model/graph/subgraphs.h"
#include "model/passes/passes.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

std::optional<SampleSpread> spread_at(const Evaluation& evaluation, std::size_t output, const Samples& samples) {
  std::vector<std::pair<double, std::size_t>> figures;
  for (std::size_t position = 0; position < samples.indices.size(); ++position) {
    const Difference& own = evaluation.samples[position][output];
    if (own.is_measured()) figures.emplace_back(own.sqnr_db(), samples.indices[position]);
  }
  return spread_of(std::move(figures), [&](std::size_t index) { return samples.dataset->describe(index); });
}

// Returns a function that gives a session's outputs, followed by the executor's final output if there is one.
Inference with_final_output(const Session& session, const Executor& executor) {
  return [&](const Feed& sample) {
    std::vector<Tensor> outputs = session.run(sample);
    if (executor.final_output) outputs.push_back(executor.final_output(sample, outputs));
    return outputs;
  };
}

bool is_declared_empty(const ValueInfo& output) {
  return output.type.shape && std::ranges::count(*output.type.shape, 0, &Dim::size) > 0;
}

void warn_of_pieces(const Session& session, const Model& larger, std::size_t timing_threads, Log& log) {
  const std::size_t nodes = largest_graph(larger.graph);
  if (timing_threads > 1 && nodes > SessionOptions{}.most_nodes_whole) {
    log.warn("ONNX Runtime is slow to load {} nodes as one graph. With --timing-threads 1, they are checked in pieces.",
             nodes);
  } else if (session.pieces() > 1) {
    log.warn("The result is checked in {} pieces, since ONNX Runtime is slow to load {} nodes as one graph.",
             session.pieces(), nodes);
  }
}

std::string describe_measure(const Evaluation& evaluation, std::size_t output) {
  std::vector<std::string> words;
  if (evaluation.are_spectra[output]) words.emplace_back("in its spectra");
  if (const auto& part = evaluation.parts[output]) words.push_back("at " + part->name());
  if (const Probe* probe = evaluation.worst_probe(output)) words.push_back("on " + probe->name);
  return fmt::to_string(fmt::join(words, ", "));
}

// A third session would cost a larger model too much memory.
constexpr std::uint64_t most_bytes_timed_twice = std::uint64_t{400} << 20U;

// Returns the float model with all that the result has gained apart from quantization.
Model cleaned_up_form(const Model& reference, const Preparation& steps, const Plan& plan) {
  Log unheard;
  Model model = prepare(normalized(reference), steps, run_constants, unheard);
  {
    Editor editor(model);
    if (plan.lowerings.fused_operators) fuse_attention(editor);
    if (plan.lowerings.float_forms) use_fast_float_forms(editor);
    if (plan.lowerings.sums_residuals) sum_residuals(editor);
  }
  drop_dead_nodes(model);
  return model;
}

// An estimate takes the place of a measured figure only if it is clearly lower.
void discount_easy_samples(OutputCheck& output, std::optional<double> expected_db) {
  constexpr double clearly_db = 2;
  if (!expected_db || *expected_db > output.sqnr_db - clearly_db) return;
  output.measured_db = output.sqnr_db;
  output.accuracy.sqnr_db = output.sqnr_db = *expected_db;
}

}  // namespace

std::optional<SampleSpread> spread_of(std::vector<std::pair<double, std::size_t>> figures,
                                      const std::function<std::string(std::size_t)>& describe) {
  if (figures.empty()) return std::nullopt;
  std::ranges::sort(figures);
  return SampleSpread{figures.front().first, figures[(figures.size() - 1) / 2].first, figures.back().first,
                      describe(figures.front().second)};
}

Samples screen_samples(const SampleSplit& samples) {
  const bool is_needed =
      samples.checked_on != CheckedOn::calibration_samples && samples.check.indices.size() < enough_check_samples;
  return evenly_spaced(samples.calibration, is_needed ? enough_check_samples : 0);
}

Verification verify(const Model& reference, const Emission& result, const Plan& plan, const SampleSplit& samples,
                    const VerifyOptions& options, const Executor& executor) {
  const auto& [needs_margins, timing_threads, task, has_long_context, rescued_below_db, clean_up] = options;
  const Feed feed = samples.timed_feed();
  Verification verification{.sqnr_db = sqnr_limit_db, .safe_db = sqnr_limit_db};

  const Model quantized = runnable_form(reference, result, plan.lowerings);
  const Model& larger = largest_graph(quantized.graph) > largest_graph(reference.graph) ? quantized : reference;
  const ExecutionProvider& provider = executor.verify_provider;
  const Session expected = executor.load_float(reference, timed_like(larger, timing_threads));
  const OpenedResult opened(result, quantized, plan, timed_like(larger, timing_threads, provider), feed, executor);
  warn_of_pieces(opened.timed(), larger, timing_threads, *executor.log);
  verification.fallback_nodes = opened.fallback_nodes();

  const std::vector<OutputTraits>& traits = result.outputs;
  const Executor side_by_side = executor.on_threads(std::max<std::size_t>(executor.threads / timing_threads, 1));
  const auto evaluate = [&](const Samples& some, const Labels* labels = nullptr, Evaluator::Watcher watcher = {}) {
    Evaluator evaluator(with_final_output(expected, executor), traits, some, side_by_side, labels);
    evaluator.watch(std::move(watcher));
    return evaluator.evaluate(with_final_output(opened.judged(), executor), "Verifying");
  };
  const bool is_scored = task.scoring && !is_synthetic(samples.checked_on);
  std::vector<BeforeAfter<Tensor>> answers(samples.check.indices.size());
  const bool has_texts = task.metric && !is_synthetic(samples.checked_on);
  const auto text_of = [&](std::span<const Tensor> outputs) { return task.detokenize(ctc_tokens(outputs.front())); };
  std::vector<std::pair<std::string, BeforeAfter<std::string>>> texts(samples.check.indices.size());
  const auto keep_answers = [&](std::size_t position, const Feed& sample, const auto& outputs) {
    if (has_texts) texts[position] = {feed_digest(sample), {text_of(outputs.before), text_of(outputs.after)}};
    if (is_scored)
      answers[position] = {task.scoring->answer(sample, outputs.before), task.scoring->answer(sample, outputs.after)};
  };
  const Evaluation evaluation = evaluate(samples.check, task.metric ? nullptr : task.labels.get(), keep_answers);
  if (evaluation.top1) verification.task_metric = TaskMetric::of(*evaluation.top1);
  if (is_scored) verification.task_metric = task.scoring->score(samples.check, answers);
  if (has_texts) {
    // A labelled recording may have further windows, which have not run yet.
    const std::map known(texts.begin(), texts.end());
    const auto texts_of = [&](const Feed& sample) -> BeforeAfter<std::string> {
      if (const auto found = known.find(feed_digest(sample)); found != known.end()) return found->second;
      return {text_of(expected.run(sample)), text_of(opened.judged().run(sample))};
    };
    verification.task_metric = compare_texts(texts_of, task, samples, side_by_side);
  }
  const bool may_be_lucky = samples.checked_on == CheckedOn::held_out &&
                            std::ranges::any_of(evaluation.odds.front(), &std::optional<Odds>::has_value);
  const Evaluation screen = needs_margins || may_be_lucky ? evaluate(screen_samples(samples)) : Evaluation{};

  for (std::size_t at = 0; at < reference.graph.outputs.size(); ++at) {
    const ValueInfo& output = reference.graph.outputs[at];
    const Difference& difference = evaluation.outputs.at(at);
    OutputCheck check{
        .accuracy = difference.accuracy(output.name),
        .sqnr_db = evaluation.sqnr_db(at),
        .spread = spread_at(evaluation, at, samples.check),
        .is_unchecked = !difference.is_measured() && traits[at].follows_weights && !is_declared_empty(output),
        .values = difference.count(),
        .varies = evaluation.varies(at),
        .is_zero = difference.signal() == 0 && !difference.is_broken(),
        .should_vary = traits[at].follows_weights && traits[at].follows_values && !is_declared_empty(output),
        .measured_on = describe_measure(evaluation, at)};
    if (const Probe* probe = evaluation.worst_probe(at)) check.accuracy = probe->outputs[at].accuracy(output.name);
    if (may_be_lucky) discount_easy_samples(check, expected_sqnr_db(evaluation, screen, at));
    const double safe_db = safe_sqnr_db(evaluation, screen, at);
    check.lower_bound_db = std::min({check.sqnr_db, lower_bound_db(evaluation, at), safe_db});
    verification.sqnr_db = std::min(verification.sqnr_db, check.sqnr_db);
    verification.safe_db = std::min(verification.safe_db, safe_db);
    verification.outputs.push_back(std::move(check));
  }
  if (executor.final_output) {
    const std::size_t last = evaluation.outputs.size() - 1;
    verification.sqnr_db = evaluation.sqnr_db(last);
    verification.safe_db = safe_sqnr_db(evaluation, screen, last);
    verification.final_output = {.accuracy = evaluation.outputs[last].accuracy("token probabilities"),
                                 .sqnr_db = verification.sqnr_db,
                                 .spread = spread_at(evaluation, last, samples.check),
                                 .lower_bound_db = std::min(lower_bound_db(evaluation, last), verification.safe_db),
                                 .varies = evaluation.varies(last),
                                 .should_vary = true};
    verification.quick_kl = kl_of(verification.sqnr_db);
  }
  verification.awaits_timing = rescued_below_db && verification.safe_db < *rescued_below_db;
  if (!opened.can_be_timed() || verification.awaits_timing) return verification;
  verification.integer_nodes = opened.integer_nodes();
  // A session's first two runs set up its memory, and a race may have only three rounds. So one that the check has
  // not used runs once before.
  const auto contestant = [&](const Session& session) {
    if (&session != &expected && &session != &opened.judged()) std::ignore = session.run(feed);
    return running(session, feed);
  };
  std::optional<Session> on_provider;
  if (!provider.for_float().is_cpu())
    on_provider.emplace(executor.load_float(reference, timed_like(larger, timing_threads, provider)));
  std::vector contestants{contestant(on_provider ? *on_provider : expected), contestant(opened.timed())};
  std::optional<Session> cleaned_up;
  if (clean_up && provider.is_cpu() && weight_bytes(reference) <= most_bytes_timed_twice) {
    cleaned_up.emplace(
        executor.load_float(cleaned_up_form(reference, *clean_up, plan), timed_like(larger, timing_threads)));
    contestants.push_back(contestant(*cleaned_up));
  }
  const Race times = race(contestants);
  verification.latency_ms = times.before_and_after();
  if (cleaned_up) verification.cleaned_up_ms = times.reference_ms * times.others.back().ratio;
  return verification;
}

}  // namespace onnxquant
