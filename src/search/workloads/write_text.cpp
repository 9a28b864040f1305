#include "base/error.h"
#include "evaluation/metrics/next_token.h"
#include "model/passes/passes.h"
#include "quant/blocks/round_in_order.h"
#include "quant/emit/emit.h"
#include "search/workloads/decoder_text.h"

namespace onnxquant {
namespace {

// Windows that are written side by side share each pass over the weights.
constexpr std::size_t windows_at_once = 4;
// For a larger model, a copy of the weights costs more than the fusions that it buys.
constexpr std::uint64_t large_source_bytes = std::uint64_t{1} << 30U;

Session load_writer(const Model& model, const Decoder& decoder, const Executor& executor) {
  const BlockRecipe recipe{.keep_going = true};
  Plan plan{.lowerings = {.fusion_barriers = false, .nbits = true}};
  const auto [matrices, mixtures] = select_matrices(GraphIndex(model), decoder, recipe, plan);
  plan.matrices =
      round_in_order({&model, &decoder, &recipe, matrices, mixtures, &executor}, recipe.formats_for(matrices), {});
  return Session(in_float32(emit(model, plan, executor.threads).model),
                 {.provider = executor.provider,
                  .borrows_weights = executor.provider.is_cpu() && weight_bytes(model) > large_source_bytes,
                  .packs_borrowed = true,
                  .shares_outputs = true,
                  .most_nodes_whole = most_decoder_nodes_whole,
                  .label = "the model cannot write its own text",
                  .advice = "Pass text with --data, or do without: --rounding nearest --no-smooth --no-verify."});
}

// Some exports declare any batch size, and have one of 1 built in.
bool runs_batches(const Session& writer, const Decoder& decoder) {
  try {
    const TokenIds tokens(windows_at_once);
    const std::vector<Tensor> outputs = writer.run(decoder.feed(tokens, windows_at_once));
    const Shape shape = writer.run(decoder.feed(tokens, windows_at_once, 1, outputs))[decoder.logits].shape();
    return !shape.empty() && std::cmp_equal(shape.front(), windows_at_once);
  } catch (const Error&) {
    return false;
  }
}

// Tokenizers number their tokens from the most frequent on, so the first quarter are ordinary words.
std::int64_t first_token(const Decoder& decoder, Random& random) {
  return static_cast<std::int64_t>(random.below((decoder.vocabulary.value_or(1) + 3) / 4));
}

}  // namespace

std::vector<TokenIds> write_text(const Model& model, const Decoder& decoder, const TokenIds& opening,
                                 std::size_t length, std::span<const std::size_t> streams, std::uint64_t seed,
                                 const Executor& executor) {
  const Session writer = load_writer(model, decoder, executor);
  const Decoder wide = decoder.in_float32();
  const std::size_t most = runs_batches(writer, wide) ? windows_at_once : 1;
  std::vector<TokenIds> windows(streams.size(), opening);
  const auto write = [&](std::size_t first, std::size_t count) {
    std::vector<Random> randoms;
    TokenIds unread;
    for (std::size_t at = first; at < first + count; ++at) {
      windows[at].push_back(first_token(decoder, randoms.emplace_back(seed, streams[at])));
      unread.insert(unread.end(), windows[at].begin(), windows[at].end());
    }
    std::vector<Tensor> outputs;
    while (windows[first].size() < length) {
      outputs = writer.run(wide.feed(unread, count, windows[first].size() - (unread.size() / count), outputs));
      const Tensor& logits = outputs[decoder.logits];
      if (logits.rank() != 3 || logits.size() == 0)
        fail("the model's logits have the shape {}.", to_string(logits.shape()));
      unread.clear();
      for (std::size_t row = 0; row < count; ++row) {
        const auto last = logits.values<float>()
                              .first((row + 1) * logits.size() / count)
                              .last(static_cast<std::size_t>(logits.shape()[2]));
        // An output layer may be padded to more rows than the table has.
        unread.push_back(
            draw_token(last.first(std::min(last.size(), decoder.vocabulary.value_or(last.size()))), randoms[row]));
        windows[first + row].push_back(unread.back());
      }
    }
  };
  executor.for_count((windows.size() + most - 1) / most, "Writing text",
                     [&](std::size_t group) { write(group * most, std::min(most, windows.size() - (group * most))); });
  return windows;
}

}  // namespace onnxquant
