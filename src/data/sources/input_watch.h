#pragma once

#include <mutex>

#include "data/sources/open_samples.h"

namespace onnxquant {

/// What a run has fed to one input of the model.
struct InputSeen {
  std::string name;
  Shape least;  ///< The least and the greatest size of each axis.
  Shape greatest;
  Provenance provenance;  ///< It is empty for tensors.
};

/// What the samples of a check are worth to a gate.
struct Evidence {
  CheckedOn kind = CheckedOn::held_out;
  /// The samples that differ from each other and, if they are held out, from those of calibration.
  std::size_t samples = 0;
  double readable_share = 1;
};

/// What a run has done with its samples.
struct SampleUsage {
  std::size_t calibration_samples = 0;  ///< The samples read, without those behind loaded statistics.
  std::size_t checked_samples = 0;
  CheckedOn checked_on = CheckedOn::held_out;
  Evidence evidence;
  std::vector<DataUse> data;
  std::vector<InputSeen> inputs_seen;
};

/// Records the samples of a run as they are read.
class InputWatch {
 public:
  /// `fitted` has the indices of the calibration samples, if the check is said to be held out of them.
  InputWatch(Evidence evidence, Samples check, std::vector<std::size_t> fitted);

  /// Several threads may call this at once.
  void see(const Dataset& source, std::size_t index, const Feed& feed);

  [[nodiscard]] std::vector<InputSeen> inputs_seen() const;
  /// It reads the samples of the check that nothing has read yet.
  [[nodiscard]] Evidence evidence();

 private:
  Evidence evidence_;
  Samples check_;
  std::vector<std::size_t> fitted_;
  mutable std::mutex mutex_;
  std::map<std::string, InputSeen> inputs_;
  std::map<std::size_t, std::uint64_t> hashes_;  // Those of the samples in the check's data set, by index.
};

/// Sets `split.watch`, and lets it see every sample that is read from now on. `is_fitted` says that the
/// result depends on the calibration samples.
void watch_inputs(SampleSplit& split, bool is_fitted);

/// Replaces each data set of `split` by what `change` makes of it. Those that were one stay one.
void change_datasets(SampleSplit& split,
                     const std::function<std::shared_ptr<Dataset>(std::shared_ptr<Dataset>)>& change);

}  // namespace onnxquant
