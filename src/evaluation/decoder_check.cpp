#include "evaluation/decoder_check.h"

#include "base/os/system.h"
#include "evaluation/opened_result.h"
#include "evaluation/profiling/timing.h"
#include "model/passes/prepare.h"
#include "model/tensor/convert.h"
#include "quant/blocks/round_in_order.h"

namespace onnxquant {
namespace {

constexpr std::size_t timed_prompt = 128;
constexpr std::size_t timed_steps = 8;
constexpr std::size_t timed_prompts = 3;
constexpr std::size_t quick_windows = 2;
// A piece has a row of logits for each token, which for a large vocabulary takes a megabyte.
constexpr std::size_t longest_piece = 64;

bool has_bfloat16(const Model& model) {
  bool found = false;
  for_each_graph(model.graph, [&](const Graph& graph) {
    for (const Initializer& stored : graph.initializers) found |= stored.tensor.type() == ElementType::bfloat16;
  });
  return found;
}

// A CPU computes in float32, and while the runtime loads a model it holds each weight up to three times.
std::uint64_t bytes_to_load(const Model& model) {
  std::uint64_t bytes = 0;
  for_each_graph(model.graph, [&](const Graph& graph) {
    for (const Initializer& stored : graph.initializers)
      bytes += stored.tensor.data().size() * (is_half(stored.tensor.type()) ? 2 : 1);
  });
  return 3 * bytes;
}

SessionOptions decoding_options(std::size_t threads, const ExecutionProvider& provider = {}) {
  return {
      .threads = threads, .provider = provider, .shares_outputs = true, .most_nodes_whole = most_decoder_nodes_whole};
}

// Returns the lengths of the pieces in which all but the last of a window's tokens are read.
std::vector<std::size_t> piece_lengths(const Decoder& decoder, const TokenIds& window) {
  const std::size_t length = window.size() - 1;
  if (!decoder.find(InputRole::cache) || length < 2) return {length};
  if (decoder.find(InputRole::cache_switch)) {
    // The branch with a cache may have been traced on one token, and then has no causal mask.
    std::vector<std::size_t> lengths(1 + std::min(timed_steps, length / 2), 1);
    lengths.front() = length + 1 - lengths.size();
    return lengths;
  }
  std::vector<std::size_t> lengths(std::max<std::size_t>((length + longest_piece - 1) / longest_piece, 2));
  for (std::size_t at = 0; at < lengths.size(); ++at) lengths[at] = (length + at) / lengths.size();
  return lengths;
}

// Returns the rows of a window's logits that a piece gives, which end at the position `end`.
Tensor rows_before(const Tensor& logits, std::size_t end, std::size_t length) {
  const auto width = static_cast<std::size_t>(logits.shape().back());
  const std::span rows = logits.values<float>().subspan((end - length) * width, length * width);
  return Tensor::of({1, static_cast<std::int64_t>(length), logits.shape().back()},
                    std::vector(rows.begin(), rows.end()));
}

struct WindowFigures {
  NextTokenScores scores;
  std::vector<Difference> outputs;
};

// A session with its feeds for the two phases that are timed: reading a prompt, and decoding the token after it.
struct TimedPhases {
  TimedPhases(const Session& own, const Decoder& decoder, std::span<const std::int64_t> tokens, std::size_t length)
      : session(&own), feeds{decoder.feed(tokens.first(length))} {
    const std::vector<Tensor> outputs = session->run(feeds.front());
    if (decoder.find(InputRole::cache) && length < tokens.size())
      feeds.push_back(decoder.feed(tokens.subspan(length, 1), 1, length, outputs));
  }

  // The time does not depend on what the cache holds, so a long context need not be read first.
  void add_long_context(const Decoder& decoder, std::span<const std::int64_t> tokens, std::size_t context) {
    feeds.push_back(decoder.feed(tokens.first(1), 1, context - 1));
  }

  const Session* session;
  std::vector<Feed> feeds;
};

BeforeAfter<std::optional<double>> time_phase(std::span<const TimedPhases> models, std::size_t phase,
                                              std::size_t rounds) {
  if (phase >= models.front().feeds.size()) return {};
  std::vector<Contestant> contestants;
  for (const auto& [session, feeds] : models) contestants.push_back(running(*session, feeds[phase]));
  const Race result = race(contestants, {rounds, rounds});
  if (result.others.empty()) return {std::nullopt, result.reference_ms};
  return {result.reference_ms, result.before_and_after().after};
}

}  // namespace

DecoderCheck::DecoderCheck(Model reference, const Decoder& decoder, std::span<const TokenIds> windows,
                           std::size_t timing_threads, std::uint64_t memory_bytes, const Executor& executor)
    : windows_(windows), timing_threads_(timing_threads), executor_(&executor), is_widened_(has_bfloat16(reference)) {
  decoder_ = is_widened_ ? decoder.in_float32() : decoder;
  signature_ = {.graph = {.inputs = reference.graph.inputs, .outputs = reference.graph.outputs}};
  if (is_widened_)
    executor.log->warn("The CPU has no kernels for bfloat16, so both models are checked with float32 activations.");
  if (bytes_to_load(reference) > memory_bytes) {
    executor.log->warn("The float model does not fit into memory whole, so it is run in parts, and is not timed.");
    run_by_levels(normalized(std::move(reference)));
    return;
  }
  if (is_widened_) reference = in_float32(std::move(reference));
  expected_.emplace(executor.load_float(reference, decoding_options(timing_threads)));
  if (const ExecutionProvider provider = executor.verify_provider.for_float(); !provider.is_cpu())
    on_provider_.emplace(executor.load_float(reference, decoding_options(timing_threads, provider)));
}

void DecoderCheck::run_by_levels(const Model& reference) {
  const std::vector<WeightMatrix> matrices =
      find_matrices(GraphIndex(reference), all_nodes(reference.graph), /*joins_tied=*/false);
  const BlockJob job{.matrices = matrices, .executor = executor_};
  const LayerWalk walk(reference, decoder_, matrices, *executor_);
  std::vector<TokenIds> read;
  for (const TokenIds& window : windows_) read.emplace_back(window.begin(), window.end() - 1);
  std::vector<Feed> states = start_windows(walk, read, executor_->threads);
  for (std::size_t level = 0; level < walk.levels(); ++level) {
    executor_->log->progress("Running the float model", level, walk.levels());
    pass_level(walk, level, kernels_of(job, walk, level, {}), states, executor_->threads);
  }
  executor_->log->progress("Running the float model", walk.levels(), walk.levels());
  for (const Feed& state : states) stored_logits_.push_back(walk.logits(state));
}

Verification DecoderCheck::verify(const Emission& result, const Plan& plan, CheckExtent extent) const {
  const std::size_t quick_count = std::min(quick_windows, windows_.size());
  const std::span windows = extent == CheckExtent::quick ? windows_.first(quick_count) : windows_;
  Model runnable = runnable_form(signature_, result, plan.lowerings);
  if (is_widened_) runnable = in_float32(std::move(runnable));
  const OpenedResult opened(result, runnable, plan, decoding_options(timing_threads_, executor_->verify_provider),
                            decoder_.feed(windows.front()), *executor_);
  const auto measure = [&](std::size_t position) {
    const std::span<const std::int64_t> window = windows[position];
    WindowFigures figures;
    std::vector<Tensor> wanted;
    std::vector<Tensor> found;
    for (std::size_t past = 0; const std::size_t length : piece_lengths(decoder_, windows[position])) {
      const auto read = [&](const Session& session, std::vector<Tensor>& outputs) {
        outputs = session.run(decoder_.feed(window.subspan(past, length), 1, past, outputs));
        return widened(outputs[decoder_.logits]);
      };
      const Tensor actual = read(opened.judged(), found);
      Tensor expected = expected_ ? read(*expected_, wanted) : stored_logits_[position];
      past += length;
      if (!expected_ && expected.shape()[1] > 1) expected = rows_before(expected, past, length);
      // A model that gives only its last position has one stored row, which belongs to the last piece.
      if (!expected_ && expected.shape()[1] == 1 && length > 1 && past + 1 < window.size()) continue;
      figures.scores.add({expected, actual, window.first(past + 1)});
      add_each(figures.outputs, expected_ ? differences(wanted, found) : std::vector{Difference(expected, actual)});
    }
    if (!expected_) release_if_mapped(stored_logits_[position].data());
    return figures;
  };
  // Each thread holds several copies of a piece's logits.
  const std::size_t piece_bytes =
      4 * sizeof(float) * std::ranges::max(piece_lengths(decoder_, windows.front())) * decoder_.vocabulary.value_or(1);
  const std::size_t threads =
      std::max<std::size_t>(std::min(executor_->threads / timing_threads_, (std::size_t{1} << 30U) / piece_bytes), 1);
  std::vector<WindowFigures> figures(windows.size());
  executor_->on_threads(threads).for_count(windows.size(), "Verifying",
                                           [&](std::size_t position) { figures[position] = measure(position); });

  Verification verification{.fallback_nodes = opened.fallback_nodes()};
  LanguageCheck& check = verification.language_model.emplace();
  for (const WindowFigures& own : figures) check.scores.add(own.scores);
  NextTokenScores quick;
  for (const WindowFigures& own : std::span(figures).first(quick_count)) quick.add(own.scores);
  verification.quick_kl = quick.kl();
  verification.safe_db = verification.sqnr_db = db_of_kl(check.scores.kl());
  for (std::size_t at = 0; at < figures.front().outputs.size(); ++at) {
    Difference total;
    std::vector<std::pair<double, std::size_t>> each;
    for (const WindowFigures& own : figures) {
      total.add(own.outputs[at]);
      each.emplace_back(own.outputs[at].sqnr_db(), each.size());
    }
    verification.outputs.push_back(
        {.accuracy = total.accuracy(signature_.graph.outputs[expected_ ? at : decoder_.logits].name),
         .sqnr_db = total.sqnr_db(),
         .spread = spread_of(std::move(each), [](std::size_t window) { return fmt::format("window {}", window); }),
         .values = total.count()});
  }
  if (extent == CheckExtent::quick || !opened.can_be_timed()) return verification;

  verification.integer_nodes = opened.integer_nodes();
  check.prompt_tokens = std::min(timed_prompt, (windows.front().size() + 1) / 2);
  const std::optional<Session>& timed_float = on_provider_ ? on_provider_ : expected_;
  std::vector<TimedPhases> timed;
  if (timed_float) timed.emplace_back(*timed_float, decoder_, windows.front(), check.prompt_tokens);
  // An int8 cache is timed without the nodes that have converted it for the check.
  std::optional<Session> unwrapped;
  Decoder own = decoder_;
  if (!plan.lowerings.cache_scales.empty()) {
    const Model model = is_widened_ ? in_float32(result.model) : result.model;
    unwrapped.emplace(executor_->load_quantized(model, decoding_options(timing_threads_, executor_->verify_provider)));
    for (Decoder::Slot& slot : own.inputs)
      slot.info = *std::ranges::find(model.graph.inputs, slot.info.name, &ValueInfo::name);
  }
  timed.emplace_back(unwrapped ? *unwrapped : opened.timed(), own, windows.front(), check.prompt_tokens);
  if (unwrapped) {
    check.long_context = decoder_.longest_context();
    if (timed_float) timed.front().add_long_context(decoder_, windows.front(), check.long_context);
    timed.back().add_long_context(own, windows.front(), check.long_context);
    check.long_decode_ms = time_phase(timed, timed.front().feeds.size() - 1, timed_steps);
  }
  check.prompt_ms = time_phase(timed, 0, timed_prompts);
  check.decode_ms = time_phase(timed, 1, 2 * timed_steps);
  if (check.prompt_ms.before) verification.latency_ms = {*check.prompt_ms.before, *check.prompt_ms.after};
  return verification;
}

}  // namespace onnxquant
