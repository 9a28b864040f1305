#pragma once

#include "commands/options/arguments.h"
#include "model/passes/decoder.h"

namespace onnxquant {

// Settling rejects options that are wrong or contradict each other, and fills in each default that does not depend on
// the model. An option that does not apply to the run stays empty.

/// The block size of a set's graphs where we choose 8 bits in blocks. Larger blocks than the usual ones are smaller and
/// faster, and with 8 bits they cost no accuracy.
inline constexpr std::size_t chosen_block_size = 64;

/// What some defaults depend on, besides the options.
struct Subject {
  bool is_folder = false;
  bool is_decoder = false;
  bool lacks_samples = false;  ///< Whether it is a graph of a set that no real samples reach.
};

/// Settles the main job's options. `has_reader` says that a library caller supplies the samples.
void settle(Arguments& arguments, bool has_reader, Log& log, bool lacks_samples = false);

/// Settles them again once the model has turned out to be a language model, which has defaults of its own.
void settle_for_model(Arguments& arguments, const std::optional<Decoder>& decoder, Log& log);

/// Does the same for a decoder of an encoder-decoder set.
void settle_for_steps(Arguments& arguments, const Decoder& decoder, bool has_data);

/// Rejects the options that cannot apply to several graphs or to --variants.
void require_set_options(const Options& options, std::size_t graphs);

/// Rejects the options that only a language model takes.
void require_no_decoder_options(const Options& options);

/// Whether a language model with these settled formats is quantized one level at a time. The other formats and options
/// need the whole prepared model, as those of any other model do.
bool goes_by_levels(const Options& options, const Decoder& decoder);

/// Settles the options of a command that quantizes nothing.
void settle_without_formats(Arguments& arguments, bool has_reader = false);

/// Checks and completes the options of `quantize tune`. Call it before `settle`.
void settle_tuning(Arguments& arguments);

/// Whether the options leave it to us to choose the format that suits each graph of a folder.
bool leaves_format_open(const Options& options);

/// The part of `settle` that deals with the precision, the types and the target.
void settle_formats(Options& options, Subject subject = {});

/// The part of `settle` that deals with the accuracy methods, once the formats are settled. They need samples, so by
/// default they run only where the run calibrates anyway, or `has_data`.
void settle_methods(Options& options, bool has_data);

/// Whether the accuracy methods run by default with these options, provided that there are samples.
bool brings_methods(const Options& options);

inline ElementType element_type(IntegerType type) { return parse_element_type(name_of(type)).value(); }

}  // namespace onnxquant
