#pragma once

#include "quant/blocks/round_in_order.h"

// Finds the most faithful mix of widths that fits --max-size, for one graph or for all graphs of a folder.

namespace onnxquant {

/// One way to store a weight.
struct FormatChoice {
  BlockFormat format;
  std::uint64_t bytes = 0;
  double kl = 0;  ///< The KL divergence that it alone is expected to cause, or the `kl_of` the outputs' SQNR.
};
/// It has the choices of each weight, with the finest last. A decoder's mixtures of experts follow its matrices.
using FormatChoices = std::vector<std::vector<FormatChoice>>;

/// Returns the format in which each weight's harm is measured: 4 bits in the smallest blocks that it can have.
std::vector<BlockFormat> measured_formats(const FormatChoices& choices);

/// Returns the noise of rounding normal values, in any unit.
double rounding_noise(const BlockFormat& format);

/// Sets the `kl` of the mixtures, which follow the first `matrices` choices. Their harm is not measured. In 4 bits they
/// are taken to do as much as all matrices together, as the feed-forward layers of a dense model about do.
void estimate_experts(FormatChoices& choices, std::size_t matrices);

/// The index of a choice for each weight.
using Picks = std::vector<std::size_t>;

/// The sizes that a graph can have.
struct SizeOffers {
  std::uint64_t rest = 0;  ///< The size of all that has no choice.
  FormatChoices choices;
  /// Weights with the same identity, unless it is empty, get the same format in all graphs; see `identities_of`.
  std::vector<std::string> identities;

  /// Picks the choices with the lowest sum of `kl` within `bytes`, or else the smallest. The harm of 2 bits is
  /// large and only estimated, so those are picked only if 4 do not fit.
  [[nodiscard]] Picks pick(std::uint64_t bytes) const;
  [[nodiscard]] std::uint64_t size_of(const Picks& picks) const;
  [[nodiscard]] double kl_of(const Picks& picks) const;
  [[nodiscard]] std::vector<BlockFormat> formats_of(const Picks& picks) const;
  [[nodiscard]] std::uint64_t least() const { return size_of(pick(0)); }
  [[nodiscard]] std::uint64_t most() const;

  /// Returns whether `pick` will need each choice's `kl`. If even the smallest choices do not fit, that is a usage
  /// error which names the least size that is possible.
  [[nodiscard]] bool must_choose(std::uint64_t bytes) const;
};

/// What a graph may take.
struct SizeLimit {
  std::uint64_t bytes = 0;
  std::optional<FormatChoices> choices;  ///< A folder's budget has measured them already.
};

/// Returns the offers of several graphs as those of one.
SizeOffers merged(std::span<const SizeOffers> graphs);

/// Divides `bytes` among the graphs, so that each byte goes where it gains most.
std::vector<SizeLimit> share_budget(std::span<const SizeOffers> graphs, std::uint64_t bytes);

/// Returns the size of a model's files in the larger of their two forms, which is that with a sidecar.
std::uint64_t size_on_disk(const Model& model);

/// Returns the offers of a decoder in blocks, without their `kl`. `lowerings` are those of its plan.
SizeOffers block_offers(const BlockJob& job, const Lowerings& lowerings);

/// Fills in each choice's `kl`. Each matrix is rounded to 4 bits in an otherwise float model, and the effect on the
/// next-token distribution is measured. That figure is scaled by the error that each other format would have.
void measure_by_levels(const BlockJob& job, std::span<const TokenIds> windows, FormatChoices& choices);

}  // namespace onnxquant
