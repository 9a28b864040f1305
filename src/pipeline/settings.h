#pragma once

#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

/// Rejects options that are wrong or contradict each other, and fills in each default that does not depend on the
/// model. An option that does not apply to the run stays empty. `has_reader` says that a library caller brings the
/// samples.
Job settle(Job job, bool has_reader, Log& log);

/// Beside `model`, under its name and the format's.
std::filesystem::path default_output(const Options& options, const std::filesystem::path& model);

}  // namespace onnxquant
