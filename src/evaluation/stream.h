#pragma once

#include <functional>

#include "data/samples.h"
#include "model/ops/output_traits.h"

namespace onnxquant {

/// Computes a model's outputs for one sample. Several threads may call it at once.
using Inference = std::function<std::vector<Tensor>(const Feed&)>;

/// A short run of a model with its state fed back, as an application makes it. An error that no single step shows adds
/// up there, and a state that is rounded too coarsely stands still.
class Stream {
 public:
  /// Runs the reference on a few of the samples, each for several steps, or on their recorded `steps`. Returns nullopt
  /// if it has no state, if that does not keep its shape, or if the reference itself does not bear such a stream.
  static std::optional<Stream> of(const Inference& reference, std::span<const OutputTraits> traits,
                                  const Samples& samples);

  /// Returns the outputs of some of the steps.
  [[nodiscard]] std::vector<std::vector<Tensor>> run(const Inference& model) const;
  /// The reference's outputs in those steps.
  [[nodiscard]] const std::vector<std::vector<Tensor>>& expected() const { return expected_; }
  [[nodiscard]] std::string name() const;

 private:
  std::size_t steps_ = 0;
  bool is_recorded_ = false;  // Whether the frames have followed each other, so that each is one step.
  std::vector<Feed> frames_;
  std::map<std::size_t, std::string> state_;  // The input that takes an output, by the output's position.
  std::vector<std::vector<Tensor>> expected_;
};

}  // namespace onnxquant
