#pragma once

#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

/// Rejects options that are wrong or contradict each other, and fills in each default that does not depend on the
/// model. An option that does not apply to the run stays empty. `has_reader` says that a library caller brings the
/// samples.
Job settle(Job job, bool has_reader, Log& log);

/// The same for a command that quantizes nothing.
Job settle_without_formats(Job job, bool has_reader = false);

/// Beside `model`, under its name and the job's ending, or the format's.
std::filesystem::path default_output(const Job& job, const std::filesystem::path& model);

}  // namespace onnxquant
