#include "analysis/verify.h"

#include <algorithm>
#include <limits>
#include <set>

#include "analysis/closeness.h"
#include "analysis/timing.h"
#include "runtime/session.h"
#include "support/error.h"

namespace onnxquant {
namespace {

constexpr std::string_view before = "the float model";
constexpr std::string_view after = "the quantized model";

// Each model's best time. They take turns, so that a busy machine slows both alike.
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

// Listing needs a scratch file, and a limit on those is no fault of the model.
Session open_listed(const Model& model, SessionOptions options, Log& log) {
  std::string cause;
  try {
    SessionOptions listing = options;
    listing.lists_kernels = options.optimize;
    return Session(model, std::move(listing));
  } catch (const Error& error) {
    cause = error.what();
  }
  Session session(model, std::move(options));
  log.warn("Which nodes run in integers is not known, since the runtime could not save its graph: {}", cause);
  return session;
}

std::optional<std::size_t> count_integer_kernels(const Session& session) {
  const std::vector<Kernel> executed = session.kernels();
  if (executed.empty()) return std::nullopt;
  static const std::set<std::string_view> kernels{"ConvInteger",   "DynamicQuantizeLSTM",  "DynamicQuantizeMatMul",
                                                  "MatMulInteger", "MatMulIntegerToFloat", "MatMulNBits",
                                                  "QGemm",         "QLinearConv",          "QLinearConvTranspose",
                                                  "QLinearMatMul"};
  return static_cast<std::size_t>(std::ranges::count_if(
      executed, [](const Kernel& kernel) { return kernel.has_weight && kernels.contains(kernel.op_type); }));
}

}  // namespace

Verification verify(const Model& reference, const Model& quantized, const Samples& samples,
                    const VerificationOptions& options, Log& log) {
  const auto [threads, timing_threads, as_written] = options;
  const Model& larger = quantized.graph.nodes.size() > reference.graph.nodes.size() ? quantized : reference;
  if (timing_threads > 1 && larger.graph.nodes.size() > SessionOptions{}.most_nodes_whole) {
    log.warn("ONNX Runtime is slow to load {} nodes as one graph. With --timing-threads 1, they are checked in pieces.",
             larger.graph.nodes.size());
  }
  SessionOptions alike = timed_like(larger, timing_threads);
  const Session expected = with_context(before, [&] { return Session(reference, alike); });
  alike.optimize = !as_written;
  const Session actual = with_context(after, [&] { return open_listed(quantized, alike, log); });

  if (actual.pieces() > 1) {
    log.warn("The result is checked in {} pieces, since ONNX Runtime is slow to load {} nodes as one graph.",
             actual.pieces(), larger.graph.nodes.size());
  }

  Feed first_feed;
  std::vector<Difference> totals;
  const std::size_t side_by_side = std::max<std::size_t>(threads / timing_threads, 1);
  fold_samples(samples, side_by_side, "Verifying", log, [&](std::size_t position, const Feed& feed) {
    const std::vector<Tensor> wanted = with_context(before, [&] { return expected.run(feed); });
    const std::vector<Tensor> got = with_context(after, [&] { return actual.run(feed); });
    if (position == 0) first_feed = feed;
    return [&totals, parts = differences(wanted, got)] { add_each(totals, parts); };
  });

  Verification verification;
  if (!as_written)
    verification = {.latency_ms = time_both(expected, actual, first_feed),
                    .integer_nodes = count_integer_kernels(actual)};
  for (std::size_t output = 0; output < reference.graph.outputs.size(); ++output) {
    verification.outputs.push_back(totals.at(output).closeness(reference.graph.outputs[output].name));
  }
  return verification;
}

}  // namespace onnxquant
