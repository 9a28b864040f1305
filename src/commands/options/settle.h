#pragma once

#include "commands/options/arguments.h"

// Settling checks a command's arguments, and completes them. resolve.h has the defaults of the formats.

namespace onnxquant {

/// Rejects options that are wrong or contradict each other, and fills in those that every command has. `has_reader`
/// says that a library caller supplies the samples.
void settle_without_formats(Arguments& arguments, bool has_reader = false);

/// Rejects the options that do not go with the format, before a model is loaded.
void check_format(const Arguments& arguments, bool has_reader);

/// Resolves the main job's options for a model, after `settle_without_formats`, and records that in `arguments.choice`.
void settle(Arguments& arguments, const Facts& facts, Log& log);

/// Whether the call would still be accepted for its model with these flags added, such as `-p int8 --per-channel`.
bool would_accept(const Arguments& settled, std::string_view flags);

/// Rejects the options that cannot apply to several graphs or to --variants.
void require_set_options(const Arguments& arguments, std::size_t graphs);

/// Rejects the options that only a language model takes.
void require_no_decoder_options(const Options& options);

/// Checks and completes the options of `quantize tune`. Call it first.
void settle_tuning(Arguments& arguments);

}  // namespace onnxquant
