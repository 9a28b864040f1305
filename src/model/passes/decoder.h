#pragma once

#include "model/graph/index.h"
#include "model/ops/input_roles.h"

namespace onnxquant {

using TokenIds = std::vector<std::int64_t>;

/// How to feed a language model that predicts the next token. It goes by the names that optimum, transformers.js and
/// onnxruntime-genai give to inputs and outputs.
struct Decoder {
  struct Slot {
    InputRole role = InputRole::ids;
    ValueInfo info;
    // The rest is for a part of the key/value cache, or for a state of fixed size.
    Shape empty_shape;
    /// A sliding window's cache has this length from the start, where any other grows from nothing.
    std::int64_t capacity = 0;
    std::size_t batch_axis = 0;
    std::size_t present = 0;  ///< The graph output that holds its next value.
  };

  std::vector<Slot> inputs;
  std::size_t logits = 0;         ///< An index among the graph outputs.
  bool has_half_weights = false;  ///< Whether its table of tokens is float16 or bfloat16.
  /// The longest sequence that the model's tables of positions allow, if it has any.
  std::optional<std::size_t> most_positions;
  std::optional<std::size_t> vocabulary;
  bool has_cached_attention = false;  ///< Whether `find_cached_attentions` finds any.
  /// Returns the `embedded` inputs for int64 ids of the shape (batch, length). The caller of `find_decoder` must set it
  /// if there are such inputs.
  std::function<Feed(const Tensor& ids)> embed;

  /// Returns the number of tokens at which a long context is checked and timed.
  [[nodiscard]] std::size_t longest_context() const {
    return std::min<std::size_t>(2048, most_positions.value_or(2048));
  }

  /// Returns the first input with this role, or null.
  [[nodiscard]] const Slot* find(InputRole role) const;
  /// Returns the last size of a cache input, or 0 if there is no such input.
  [[nodiscard]] std::size_t head_size_of(const std::string& cache) const;
  /// Whether a tensor is the token ids, perhaps reshaped, or with some of them replaced.
  [[nodiscard]] bool holds_ids(const GraphIndex& index, const std::string& tensor) const;
  /// Returns the decoder that `in_float32` makes of this one.
  [[nodiscard]] Decoder in_float32() const;

  /// Makes the feed that reads `tokens`, which are `batch` rows of one length. If `past` tokens have been read before
  /// them, `outputs` are those of that run. Without them, the cache holds zeros.
  [[nodiscard]] Feed feed(std::span<const std::int64_t> tokens, std::size_t batch = 1, std::size_t past = 0,
                          std::span<const Tensor> outputs = {}) const;
};

/// Returns nullopt unless the normalized model takes only token ids or their embeddings, of any length, and what
/// follows from them, and gives logits. Without a cache that holds for masked language models too, which the caller
/// must rule out.
std::optional<Decoder> find_decoder(const Model& model);

/// Gives the cache inputs of a decoder their head size, which onnxruntime-genai's exports leave open.
void fix_cache_widths(Model& model);

/// Returns the model as it runs without a cache. A merged decoder has a branch for that, which is inlined. The cache of
/// a sliding window becomes one that grows, and so may be empty.
Model first_step_of(Model model, const Decoder& decoder);

}  // namespace onnxquant
