#pragma once

#include "report/outcome.h"

namespace onnxquant {

// These functions assess the result of a run. They take the settled options.

/// Warns of a result that is unchanged, inaccurate or slower than the float model, and names what to try.
void advise(const Outcome& outcome, const Options& options, Log& log);

/// Returns the error message if the result misses --min-sqnr, --max-kl or --max-drop.
std::optional<std::string> missed_gate(const Outcome& outcome, const Options& options);

}  // namespace onnxquant
