#pragma once

#include "report/outcome.h"

namespace onnxquant {

// What a run says about its own result. The options are the settled ones.

/// Warns of a result that is unchanged, inaccurate or slower than the float model, and names what to try.
void advise(const Outcome& outcome, const Options& options, Log& log);

/// Why the result misses --min-sqnr, if it does.
std::optional<std::string> missed_gate(const Outcome& outcome, const Options& options, Log& log);

}  // namespace onnxquant
