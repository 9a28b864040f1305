#include "evaluation/verify.h"

#include <limits>

#include "base/error.h"
#include "evaluation/evaluator.h"
#include "evaluation/profiling/profile.h"
#include "evaluation/profiling/timing.h"
#include "model/ops/operators.h"
#include "onnxquant/error.h"
#include "quant/lowering/lowering.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

// Returns each model's best time. The models take turns, so that a busy machine slows both alike.
BeforeAfter<double> time_both(const Session& reference, const Session& quantized, const Feed& feed) {
  constexpr int fewest_rounds = 3;
  constexpr int most_rounds = 200;
  constexpr double budget_ms = 150;
  BeforeAfter<double> best{.before = std::numeric_limits<double>::max(), .after = std::numeric_limits<double>::max()};
  double spent = 0;
  for (int round = 0; round < most_rounds && (round < fewest_rounds || spent < budget_ms); ++round) {
    const double first = milliseconds(reference, feed);
    const double second = milliseconds(quantized, feed);
    best = {.before = std::min(best.before, first), .after = std::min(best.after, second)};
    spent += first + second;
  }
  return best;
}

// Loads the model with a list of its kernels. That needs a scratch file, so if it fails, the model is loaded without.
Session open_listed(const Model& model, const SessionOptions& options, const Executor& executor) {
  // A graph that another provider has compiled cannot be saved.
  if (!options.optimize || !options.provider.is_cpu()) return executor.load_quantized(model, options);
  std::string cause;
  try {
    SessionOptions listing = options;
    listing.lists_kernels = true;
    return executor.load_quantized(model, listing);
  } catch (const Error& error) {
    cause = error.what();
  }
  Session session = executor.load_quantized(model, options);
  executor.log->warn("Which nodes run in integers is not known, since the runtime could not save its graph: {}", cause);
  return session;
}

// A model for another target is not wrong because the CPU's optimizer trips over it. That is then switched off.
Session open_foreign(const Model& model, SessionOptions& options, const Executor& executor) {
  try {
    return open_listed(model, options, executor);
  } catch (const Error& error) {
    options.optimize = false;
    Session session = executor.load_quantized(model, options);
    executor.log->warn("The result is not timed, since on the CPU it loads only without optimizations: {}",
                       error.what());
    return session;
  }
}

std::optional<std::size_t> count_integer_kernels(const Session& session) {
  const std::vector<Kernel> executed = session.kernels();
  if (executed.empty()) return std::nullopt;

  return static_cast<std::size_t>(std::ranges::count_if(executed, [](const Kernel& kernel) {
    return kernel.has_weight && has({.op_type = kernel.op_type, .domain = kernel.domain}, Trait::integer_kernel);
  }));
}

// Returns the result with the reference's input and output types, and with only the operators that the CPU has.
Model runnable_form(const Model& reference, const Emission& result, const Lowerings& lowerings) {
  Model model = result.model;
  restore_io_types(model, reference, result.integer_io);
  if (lowerings.gemm_float8) {
    Editor editor(model);
    lower_gemm_float8(editor);
  }
  return model;
}

std::optional<SampleSpread> spread_of(const Evaluation& evaluation, std::size_t output, const Samples& samples) {
  std::vector<std::pair<double, std::size_t>> figures;
  for (std::size_t position = 0; position < samples.indices.size(); ++position) {
    const Difference& own = evaluation.samples[position][output];
    if (own.is_measured()) figures.emplace_back(own.sqnr_db(), samples.indices[position]);
  }
  if (figures.empty()) return std::nullopt;
  std::ranges::sort(figures);
  return SampleSpread{figures.front().first, figures[(figures.size() - 1) / 2].first, figures.back().first,
                      samples.dataset->describe(figures.front().second)};
}

bool is_declared_empty(const ValueInfo& output) {
  return output.type.shape && std::ranges::count(*output.type.shape, 0, &Dim::size) > 0;
}

// Only the runtime's profile says where each node has run. Reading it ends the profiling.
std::vector<std::string> find_fallback_nodes(Session& session, const Feed& feed) {
  std::ignore = session.run(feed);
  const std::string text = repair_profile(session.end_profile());
  std::vector<std::string> nodes;
  if (!has_kernel_calls(text)) return nodes;
  Log unheard;
  HashSet<std::string> seen;
  const std::vector<KernelCall> calls = parse_profile(text, unheard).calls;
  if (std::ranges::all_of(calls, &KernelCall::is_on_cpu)) {
    fail(
        "--verify-provider: the provider took none of the nodes, so nothing would be checked there.\n"
        "Its backend may have failed to load; check --provider-option. An NPU also needs fixed sizes; see "
        "--input-shape.");
  }
  for (const KernelCall& call : calls) {
    if (call.is_on_cpu && seen.insert(call.node).second) nodes.push_back(call.node);
  }
  return nodes;
}

void warn_of_pieces(const Session& session, const Model& larger, std::size_t timing_threads, Log& log) {
  const std::size_t nodes = larger.graph.nodes.size();
  if (timing_threads > 1 && nodes > SessionOptions{}.most_nodes_whole) {
    log.warn("ONNX Runtime is slow to load {} nodes as one graph. With --timing-threads 1, they are checked in pieces.",
             nodes);
  } else if (session.pieces() > 1) {
    log.warn("The result is checked in {} pieces, since ONNX Runtime is slow to load {} nodes as one graph.",
             session.pieces(), nodes);
  }
}

// An estimate takes the place of a measured figure only if it is clearly lower.
void discount_easy_samples(OutputCheck& output, std::optional<double> expected_db) {
  constexpr double clearly_db = 2;
  if (!expected_db || *expected_db > output.sqnr_db - clearly_db) return;
  output.measured_db = output.sqnr_db;
  output.accuracy.sqnr_db = output.sqnr_db = *expected_db;
}

}  // namespace

Samples screen_samples(const SampleSplit& samples) {
  const bool is_needed =
      samples.checked_on != CheckedOn::calibration_samples && samples.check.indices.size() < enough_check_samples;
  return evenly_spaced(samples.calibration, is_needed ? enough_check_samples : 0);
}

Verification verify(const Model& reference, const Emission& result, const Plan& plan, const SampleSplit& samples,
                    bool may_rescue, std::size_t timing_threads, const Executor& executor) {
  const ExecutionProvider& provider = executor.verify_provider;
  const Lowerings& lowerings = plan.lowerings;
  // The saved form, with integer inputs and outputs, must load too, although a wrapped form is the one that is run.
  if (!result.integer_io.empty()) std::ignore = executor.load_quantized(result.model);
  const Model quantized = runnable_form(reference, result, lowerings);
  const bool is_foreign = provider.is_cpu() && !onnxquant::traits(plan.target).is_local;
  bool as_written = provider.is_cpu() && (lowerings.gemm_float8 || has_unprotected_float8(quantized, lowerings));
  const Feed feed = first_feed(samples.check);
  Verification verification{.sqnr_db = sqnr_limit_db, .safe_db = sqnr_limit_db};

  const Model& larger = quantized.graph.nodes.size() > reference.graph.nodes.size() ? quantized : reference;
  const Session expected = executor.load_float(reference, timed_like(larger, timing_threads));
  SessionOptions alike = timed_like(larger, timing_threads, provider);
  alike.optimize = !as_written;
  alike.profiles = !provider.is_cpu();
  Session actual = is_foreign ? open_foreign(quantized, alike, executor) : open_listed(quantized, alike, executor);
  as_written = !alike.optimize;
  warn_of_pieces(actual, larger, timing_threads, *executor.log);
  if (alike.profiles) verification.fallback_nodes = find_fallback_nodes(actual, feed);

  // The CPU's fused kernels would add faults that another target does not have, such as saturation without VNNI.
  std::optional<Session> unfused;
  if (is_foreign && !as_written) unfused.emplace(executor.load_quantized(quantized, {.optimize = false}));

  const std::vector<OutputTraits> traits = output_traits(quantized);
  const auto evaluate = [&](const Samples& some) {
    const Evaluator evaluator([&](const Feed& sample) { return expected.run(sample); }, traits, some,
                              executor.on_threads(std::max<std::size_t>(executor.threads / timing_threads, 1)));
    return evaluator.evaluate(unfused ? *unfused : actual, "Verifying");
  };
  const Evaluation evaluation = evaluate(samples.check);
  const bool may_be_lucky = samples.checked_on == CheckedOn::held_out &&
                            std::ranges::any_of(evaluation.odds.front(), &std::optional<Odds>::has_value);
  const Evaluation screen = may_rescue || may_be_lucky ? evaluate(screen_samples(samples)) : Evaluation{};

  for (std::size_t at = 0; const ValueInfo& output : reference.graph.outputs) {
    const Difference& difference = evaluation.outputs.at(at);
    OutputCheck check{
        .accuracy = difference.accuracy(output.name),
        .sqnr_db = difference.sqnr_db(),
        .spread = spread_of(evaluation, at, samples.check),
        .is_unchecked = !difference.is_measured() && traits[at].follows_weights && !is_declared_empty(output),
        .values = difference.count()};
    if (may_be_lucky) discount_easy_samples(check, expected_sqnr_db(evaluation, screen, at));
    verification.sqnr_db = std::min(verification.sqnr_db, check.sqnr_db);
    verification.safe_db = std::min(verification.safe_db, safe_sqnr_db(evaluation, screen, at++));
    verification.outputs.push_back(std::move(check));
  }
  if (as_written) return verification;
  verification.integer_nodes = count_integer_kernels(actual);
  verification.latency_ms =
      provider.for_float().is_cpu()
          ? time_both(expected, actual, feed)
          : time_both(executor.load_float(reference, timed_like(larger, timing_threads, provider)), actual, feed);
  return verification;
}

}  // namespace onnxquant
