#pragma once

#include "datasets/samples.h"
#include "graph/model.h"
#include "onnxquant/sample_reader.h"
#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

/// What the result was compared on.
enum class CheckedOn { unseen_samples, calibration_samples, random_inputs, built_in_samples, given_samples };

/// `8 random inputs`.
std::string counted(std::size_t count, CheckedOn samples);

struct Inputs {
  Samples samples;
  CheckedOn kind = CheckedOn::given_samples;
};

/// The samples of a command that only runs a normalized model: --samples of them, or else up to `default_count`.
Inputs open_inputs(const Model& model, const Job& job, std::size_t default_count, Log& log);

struct SampleSources {
  Samples calibration;  ///< Empty where the run does not calibrate.
  Samples check;        ///< Empty where it does not verify.
  CheckedOn checked_on = CheckedOn::unseen_samples;
};

/// Opens the samples that a settled job asks for, for a normalized model. `reader` may be null.
SampleSources open_samples(const Model& model, const Job& job, bool calibrates, SampleReader* reader, Log& log);

}  // namespace onnxquant
