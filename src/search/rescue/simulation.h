#pragma once

#include "evaluation/harm_search.h"
#include "quant/plan/plan.h"
#include "runtime/executor.h"

namespace onnxquant {

/// One place where a plan rounds values.
struct NoiseSource {
  /// The index of its quantizer. It is empty for a layer's input whose range is found at run time.
  std::optional<std::size_t> quantizer;
  bool is_weight = false;
  bool scales_rows = false;        ///< Whether that input has a range for each row.
  std::vector<std::string> nodes;  ///< The source is gone once all of these compute in float.
};

/// Returns the roundings of a candidate's activations in execution order. The graph inputs and outputs of --integer-io
/// are left out, and so are all sources that share a node with them.
std::vector<NoiseSource> activation_sources(const Candidate& candidate, bool integer_io);

std::vector<NoiseSource> weight_sources(const Candidate& candidate);

/// Runs a candidate's float model, and rounds the values of any sources as they pass. So one session can try any set of
/// sources. Weights that are not among the sources are always rounded. The outputs are those of
/// `with_scores_as_outputs`, or else the executor's final output.
class Simulation {
 public:
  /// Runs on the `repeated` samples start from their stored activations, shortly before the first source that is on.
  Simulation(const Candidate& candidate, std::span<const NoiseSource> sources, const Samples& repeated,
             const Executor& executor);

  [[nodiscard]] std::vector<Tensor> run(const Feed& feed, const NoiseSwitches& switches) const;

 private:
  struct Rounding {
    std::size_t source = 0;
    std::function<void(std::span<float> values, const Shape& shape)> apply;
  };

  const Executor* executor_;
  std::vector<Rounding> roundings_;  // It has one entry for each observed tensor.
  std::optional<Session> session_;
  std::map<std::string, Checkpoints> checkpoints_;  // By `feed_digest`.
};

}  // namespace onnxquant
