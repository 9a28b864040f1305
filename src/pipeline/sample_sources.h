#pragma once

#include "datasets/samples.h"
#include "graph/model.h"
#include "onnxquant/options.h"
#include "onnxquant/sample_reader.h"
#include "support/log.h"

namespace onnxquant {

/// What the result was compared on.
enum class CheckedOn { unseen_samples, calibration_samples, random_inputs, given_samples };

struct SampleSources {
  Samples calibration;  ///< Empty where the run does not calibrate.
  Samples check;        ///< Empty where it does not verify.
  CheckedOn checked_on = CheckedOn::unseen_samples;
};

/// Opens the samples that settled `options` ask for, for a normalized model. `reader` may be null.
SampleSources open_samples(const Model& model, const Options& options, bool calibrates, SampleReader* reader, Log& log);

}  // namespace onnxquant
