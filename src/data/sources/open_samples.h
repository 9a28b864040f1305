#pragma once

#include "data/samples.h"
#include "data/sources/data_options.h"

namespace onnxquant {

/// What kind of samples a result was checked on.
enum class CheckedOn { unseen_samples, calibration_samples, random_inputs, built_in_samples, given_samples };

/// Formats a count with the kind of samples, as in `8 random inputs`.
std::string counted(std::size_t count, CheckedOn samples);

struct Inputs {
  Samples samples;
  CheckedOn kind = CheckedOn::given_samples;
};

/// Opens samples for a command that only runs a normalized model: as many as --samples says, or up to `default_count`.
Inputs open_inputs(const Model& model, const DataOptions& options, std::size_t default_count, Log& log);

/// What a run needs samples for.
struct SampleUses {
  bool calibration = false;
  bool check = false;
  bool tuning = false;  ///< The tuner confirms its result on the samples of the check, and so needs more of them.
};

struct SampleSplit {
  Samples calibration;  ///< Empty if the run does not calibrate.
  Samples check;        ///< Empty if the run does not check its result.
  CheckedOn checked_on = CheckedOn::unseen_samples;
};

/// Opens the data for a normalized model, and draws the samples for each use.
SampleSplit open_samples(const Model& model, const DataOptions& options, SampleUses uses, Log& log);

}  // namespace onnxquant
