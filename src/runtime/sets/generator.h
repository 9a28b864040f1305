#pragma once

#include "runtime/ort/session.h"
#include "runtime/sets/generation.h"
#include "runtime/sets/graph_roles.h"

namespace onnxquant {

/// One run of a decoder.
struct Step {
  Feed known;  ///< What earlier runs have computed, by the names of a decoder's inputs.
  TokenIds tokens;
  std::size_t past = 0;  ///< The number of tokens before these, which are in the cache.

  /// Returns what a decoder with these inputs is fed.
  [[nodiscard]] Feed feed_for(std::span<const ValueInfo> inputs) const;
};

/// The tokens that a model was given, and those that it has added.
struct Answer {
  TokenIds prompt;
  TokenIds written;  ///< There is at least one.

  /// Returns all tokens that the decoder has read, which are all but the last.
  [[nodiscard]] TokenIds read() const;
};

/// Runs an encoder and its decoders as an application does: greedily, with the real cache. Several threads may use it
/// at once.
class Generator {
 public:
  struct Part {
    GraphRole role = GraphRole::alone;
    Signature signature;
    std::shared_ptr<const Session> session;
  };

  /// Returns the positions of the graphs that an application loads: the encoder, and a decoder for all steps if there
  /// is one, or else those for the first and the later steps.
  static std::vector<std::size_t> needed_graphs(std::span<const GraphRole> roles);

  /// `parts` are the needed graphs, in that order.
  Generator(std::vector<Part> parts, Generation generation)
      : parts_(std::move(parts)), generation_(std::move(generation)) {}

  /// These two return what the decoders know after the encoder has seen a sample.
  [[nodiscard]] Feed encode(Feed sample) const;
  [[nodiscard]] Feed encoded(const Feed& sample, std::span<const Tensor> encoder_outputs) const;

  /// Writes an answer. Without a `prompt`, it makes its own.
  [[nodiscard]] Answer write(const Feed& encoded, TokenIds prompt = {}) const;
  /// Takes the steps that lead to `answer`, whatever this model would have written, and shows each to `visit`.
  void replay(const Feed& encoded, const Answer& answer, const std::function<void(const Step&)>& visit = {}) const;
  /// Returns the logits for all written tokens of `answer`, from one run.
  [[nodiscard]] Tensor logits_of(const Feed& encoded, const Answer& answer) const;

 private:
  /// Runs the step, adds its cache to it, and returns its logits.
  Tensor take(Step& step) const;
  void advance(Step& step, std::int64_t token) const;

  std::vector<Part> parts_;
  Generation generation_;
};

}  // namespace onnxquant
