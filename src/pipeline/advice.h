#pragma once

#include <optional>
#include <string>

#include "onnxquant/options.h"
#include "onnxquant/result.h"
#include "pipeline/sample_sources.h"
#include "support/log.h"

// What a run says about its own result.

namespace onnxquant {

/// Warns of a result that is unchanged, far from the float model or slower than it, and names what to try.
void advise(const Result& result, const Job& job, CheckedOn checked_on, Log& log);

/// Why the result misses --min-sqnr, if it does.
std::optional<std::string> missed_gate(const Result& result, const Options& options, CheckedOn checked_on, Log& log);

}  // namespace onnxquant
