#pragma once

#include "pipeline/job.h"
#include "quant/place.h"
#include "quant/range_methods.h"
#include "support/log.h"

namespace onnxquant {

/// Rejects options that are wrong or contradict each other, and fills in each default that does not depend on the
/// model. `has_reader` says that a library caller brings the samples.
Job settle(Job job, bool has_reader, Log& log);

// These read settled options.
PlacementRules placement_rules(const Options& options);
RangeMethod range_method(const Options& options);

}  // namespace onnxquant
