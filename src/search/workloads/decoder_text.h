#pragma once

#include "data/sources/open_samples.h"
#include "model/passes/decoder.h"
#include "runtime/executor.h"

namespace onnxquant {

struct TextOptions {
  std::optional<std::size_t> sequence_length;
  std::size_t token_budget = 0;  ///< How many tokens calibration takes, unless --samples gives the windows.
  SampleUses uses;
  bool is_optional = false;  ///< Whether only defaults ask for text, so that the run can do without.
};

/// The windows of token ids on which a language model is calibrated and checked. The split depends only on the data,
/// the length, --seed and --eval-data.
struct DecoderText {
  std::vector<TokenIds> calibration;
  std::vector<TokenIds> check;
  CheckedOn checked_on = CheckedOn::held_out;
  std::vector<DataUse> data;
};

/// Reads --data and --eval-data for a normalized decoder. Without them, the model writes its own text.
DecoderText open_decoder_text(const Model& model, const Decoder& decoder, const TextOptions& options,
                              const DataOptions& data, const Executor& executor);

/// Turns windows into samples, for all that runs the graph as a whole. Half of them are prompts, and the others
/// continue from the cache that the float model has made of the window's first half.
SampleSplit decoder_samples(const Model& model, const Decoder& decoder, const DecoderText& text, SampleUses uses,
                            const Executor& executor);

/// Lets the model write windows of text, from a random first token each. `streams` numbers them, and a window depends
/// only on its number and the seed. A quick 4-bit form does the writing, which takes a fraction of the time and memory.
std::vector<TokenIds> write_text(const Model& model, const Decoder& decoder, const TokenIds& opening,
                                 std::size_t length, std::span<const std::size_t> streams, std::uint64_t seed,
                                 const Executor& executor);

}  // namespace onnxquant
