#pragma once

#include "commands/options/arguments.h"

namespace onnxquant {

// Settling rejects options that are wrong or contradict each other, and fills in each default that does not depend on
// the model. An option that does not apply to the run stays empty.

/// Settles the main job's options. `has_reader` says that a library caller supplies the samples.
void settle(Arguments& arguments, bool has_reader, Log& log);

/// Settles the options of a command that quantizes nothing.
void settle_without_formats(Arguments& arguments, bool has_reader = false);

/// Checks and completes the options of `quantize tune`. Call it before `settle`.
void settle_tuning(Arguments& arguments);

/// The part of `settle` that deals with the precision, the types and the target.
void settle_formats(Options& options);

/// The part of `settle` that deals with the accuracy methods, once the formats are settled. They need samples, so by
/// default they run only where the run calibrates anyway, or `has_data`.
void settle_methods(Options& options, bool has_data);

/// Whether the accuracy methods run by default with these options, provided that there are samples.
bool brings_methods(const Options& options);

inline ElementType element_type(IntegerType type) { return parse_element_type(name_of(type)).value(); }

}  // namespace onnxquant
