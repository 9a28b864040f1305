#pragma once

#include "evaluation/metrics/difference.h"
#include "evaluation/metrics/odds.h"
#include "evaluation/metrics/parts.h"
#include "evaluation/metrics/top1.h"
#include "model/ops/output_traits.h"

namespace onnxquant {

/// How one model's outputs differ from the reference's on one sample, each by the measure that suits it.
struct SampleComparison {
  SampleComparison() = default;
  /// `traits` describe the first outputs.
  SampleComparison(std::vector<Tensor> expected, std::vector<Tensor> actual, std::span<const OutputTraits> traits);

  /// Compares logits, so that each SQNR is the `db_of_kl` of their distributions. Empty tensors are passed over.
  static SampleComparison of_logits(std::span<const Tensor> expected, std::span<const Tensor> actual);

  /// Adds a later step of the same stream.
  void add(const SampleComparison& other);

  std::vector<Difference> outputs;
  std::vector<PartSums> parts;
  std::vector<std::optional<Odds>> odds;
  std::vector<bool> are_spectra;
};

/// An input unlike the samples, or a stream of them, which is judged by itself.
struct Probe {
  std::string name;
  std::vector<Difference> outputs;
  std::optional<std::size_t> index;  ///< Its place in the data set. A stream has none.
};

/// Describes how one model's outputs differ from the reference's. An output whose parts differ in scale has the figures
/// of its worst part.
struct Evaluation {
  std::vector<Difference> outputs;                     ///< The difference of each output, summed over the samples.
  std::vector<std::vector<Difference>> samples;        ///< The differences by sample, and then by output.
  std::optional<Top1> top1;                            ///< It is set only if there are labels.
  std::vector<std::vector<std::optional<Odds>>> odds;  ///< It is laid out like `samples`.
  std::vector<std::optional<OutputPart>> parts;        ///< The part of each output that the figures are for, if any.
  std::vector<bool> are_spectra;                       ///< Whether an output was compared as the spectra of a sound.
  std::vector<Probe> probes;

  static Evaluation of(std::vector<SampleComparison> samples);
  /// A probe's noise is held against the signal of the samples, if its own is less.
  void add_probe(std::string name, SampleComparison found, std::optional<std::size_t> index = {});

  /// Returns the probe on which an output is worse than on the samples, and worst, or null.
  [[nodiscard]] const Probe* worst_probe(std::size_t output) const;
  /// Returns an output's SQNR on that probe, or else on the samples.
  [[nodiscard]] double sqnr_db(std::size_t output) const;
  /// Returns the lowest such SQNR of `count` outputs from `first` on.
  [[nodiscard]] double worst_sqnr_db(std::size_t first, std::size_t count) const;
  /// Whether the reference's output shows anything, and is not the same on all of several samples.
  [[nodiscard]] bool varies(std::size_t output) const;
};

}  // namespace onnxquant
