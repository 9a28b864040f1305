#include "evaluation/verify.h"

#include <limits>

#include "evaluation/evaluator.h"
#include "evaluation/profiling/timing.h"
#include "model/ops/operators.h"
#include "onnxquant/error.h"
#include "quant/lowering/lowering.h"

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
  std::string cause;
  try {
    SessionOptions listing = options;
    listing.lists_kernels = options.optimize;
    return executor.load_quantized(model, listing);
  } catch (const Error& error) {
    cause = error.what();
  }
  Session session = executor.load_quantized(model, options);
  executor.log->warn("Which nodes run in integers is not known, since the runtime could not save its graph: {}", cause);
  return session;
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

}  // namespace

Verification verify(const Model& reference, const Emission& result, const Lowerings& lowerings, const Samples& samples,
                    std::size_t timing_threads, const Executor& executor) {
  Log& log = *executor.log;
  // The saved form, with integer inputs and outputs, must load too, although a wrapped form is the one that is run.
  if (!result.integer_io.empty()) std::ignore = executor.load_quantized(result.model);
  const Model quantized = runnable_form(reference, result, lowerings);
  const bool as_written = lowerings.gemm_float8 || has_unprotected_float8(quantized, lowerings);

  const Model& larger = quantized.graph.nodes.size() > reference.graph.nodes.size() ? quantized : reference;
  if (timing_threads > 1 && larger.graph.nodes.size() > SessionOptions{}.most_nodes_whole) {
    log.warn("ONNX Runtime is slow to load {} nodes as one graph. With --timing-threads 1, they are checked in pieces.",
             larger.graph.nodes.size());
  }
  SessionOptions alike = timed_like(larger, timing_threads);
  const Session expected = executor.load_float(reference, alike);
  alike.optimize = !as_written;
  const Session actual = open_listed(quantized, alike, executor);

  if (actual.pieces() > 1) {
    log.warn("The result is checked in {} pieces, since ONNX Runtime is slow to load {} nodes as one graph.",
             actual.pieces(), larger.graph.nodes.size());
  }

  const Evaluator evaluator([&](const Feed& feed) { return expected.run(feed); }, samples,
                            executor.on_threads(std::max<std::size_t>(executor.threads / timing_threads, 1)));
  const Evaluation evaluation = evaluator.evaluate(actual, "Verifying");

  Verification verification;
  if (!as_written)
    verification = {.latency_ms = time_both(expected, actual, first_feed(samples)),
                    .integer_nodes = count_integer_kernels(actual)};
  for (std::size_t output = 0; output < reference.graph.outputs.size(); ++output) {
    verification.outputs.push_back(evaluation.outputs.at(output).accuracy(reference.graph.outputs[output].name));
  }
  return verification;
}

}  // namespace onnxquant
