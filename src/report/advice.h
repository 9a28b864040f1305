#pragma once

#include "report/outcome.h"

namespace onnxquant {

// These functions assess the result of a run. They take the settled options.

/// Warns of a result that is unchanged, inaccurate or slower than the float model, and names what to try.
void advise(const Outcome& outcome, const Options& options, Log& log);

/// Returns the error message, with advice, if the result misses a gate or is ruined.
std::optional<std::string> missed_gate(const Outcome& outcome, const Options& options, const Gates& gates);

/// Returns those of `ways`, which are flags, that the call would accept. An empty one is left out.
std::vector<std::string_view> accepted(const Outcome& outcome, std::vector<std::string_view> ways);

/// Returns a sentence that names them, or an empty one if none is accepted.
std::string try_one_of(const Outcome& outcome, std::vector<std::string_view> ways);

}  // namespace onnxquant
