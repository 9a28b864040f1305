#pragma once

#include "report/outcome.h"

namespace onnxquant {

// These functions are for the outcome of a folder of several graphs, or of --variants.

/// Fills in the totals of an outcome from its `graphs`.
void sum_up_graphs(Outcome& outcome);
Outcome sum_up_variants(std::vector<Outcome> variants);

/// Applies the gates to a set, and warns of one that is inaccurate or slow.
void assess_set(Outcome& outcome, const Options& options, const Gates& gates, Log& log);

std::string set_summary(const Outcome& outcome, bool verbose);

}  // namespace onnxquant
