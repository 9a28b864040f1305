#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/deadline.h"

namespace onnxquant {

/// Says for each source of noise whether it is switched on.
using NoiseSwitches = std::vector<bool>;

/// A model's noise comes from *sources*, such as the rounding of one tensor. A source falls silent once all its
/// *layers* are changed, for example to float, and changing a layer has a cost.
struct HarmProblem {
  std::vector<std::vector<std::size_t>> layers_of_source;
  std::vector<double> layer_costs;
  /// Returns the noise at the outputs, relative to their signal, for each of some settings.
  std::function<std::vector<double>(std::span<const NoiseSwitches>)> measure;
  /// Ranking ends after so many measured settings, or at the deadline. Neighbouring sources that it has not told apart
  /// by then count as equally harmful.
  std::size_t budget = 0;
  Deadline deadline;
  double notable_share = 0.08;  ///< A group of sources with less than this share of the noise is not divided.
};

/// Finds the cheapest layers whose change removes most of the noise. Rescue and `compare` both use it.
///
/// A source's harm is the noise that it causes alone. Most of the noise comes from a few sources, so they are measured
/// in groups, and only the groups that matter are halved. Which ones matter changes as the worst are silenced, so the
/// search goes in rounds, and ranks again in each.
class HarmSearch {
 public:
  explicit HarmSearch(HarmProblem problem);

  /// Changes the layers that are expected to bring the noise down to `target`, or to a third if that is more, and
  /// measures the result. Returns false if no source is left to silence.
  bool step(double target);
  /// Takes steps until the noise is at most `share` of what it is now. Returns whether any layer was changed.
  bool reduce_to(double share);

  /// Halves the noisiest group again and again, and returns the harm of each source.
  const std::vector<double>& rank();

  [[nodiscard]] double noise() const { return noise_; }
  /// Returns the layers that were changed so far, in that order.
  [[nodiscard]] const std::vector<std::size_t>& changed() const { return changed_; }
  /// Returns the same layers, in the order of the noise that they have removed for their cost.
  [[nodiscard]] std::vector<std::size_t> least_useful_first() const;

 private:
  void measure_groups(std::vector<std::vector<std::size_t>> groups);
  [[nodiscard]] double expected_noise() const;
  [[nodiscard]] std::vector<std::size_t> silenced_with(std::size_t source) const;
  void silence_best();

  HarmProblem problem_;
  std::vector<std::vector<std::size_t>> sources_of_layer_;
  std::vector<std::vector<std::size_t>> groups_;  // The sets of sources that were only measured together.
  std::vector<double> harm_;                      // Each source has an equal share of its group's noise.
  NoiseSwitches active_;
  std::vector<bool> is_changed_;
  std::vector<std::size_t> changed_;
  double noise_ = 0;
};

}  // namespace onnxquant
