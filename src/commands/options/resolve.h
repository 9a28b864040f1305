#pragma once

#include "base/formatting/enum_names.h"
#include "model/passes/decoder.h"
#include "onnxquant/options.h"

// All defaults of the format and the accuracy methods. An option that does not apply to the run stays empty.

namespace onnxquant {

/// The block size of a set's graphs where we choose 8 bits in blocks. Larger blocks than the usual ones are smaller and
/// faster, and with 8 bits they cost no accuracy.
inline constexpr std::size_t chosen_block_size = 64;

/// What defaults depend on, besides the options.
struct Facts {
  enum class Samples {
    none,
    guessed,  ///< Images whose preprocessing nothing states.
    real,
  };

  Samples samples = Samples::none;
  bool is_from_folder = false;
  std::optional<Decoder> decoder;  ///< It is set for a language model, and for the decoder of a set.
  bool is_in_set = false;          ///< Whether it is an encoder or a decoder that the application runs with others.
  /// Whether it is a decoder at all, also one that is fed tensors or has fixed shapes, and so has no `decoder`.
  bool predicts_tokens = false;
  bool generates_waveform = false;
  bool has_own_metric = false;  ///< Whether its answers have a metric that needs no labels, as text and boxes do.

  [[nodiscard]] bool is_language_model() const { return decoder && !is_in_set; }
};

struct Resolved {
  Options options;
  std::string reason;  ///< Why it has this format. It is empty if the user has named one.
  std::vector<std::string> warnings;
};

/// Chooses the format if `given` names none, and fills in every default. Rejects options that do not go with the
/// format. It reads nothing and prints nothing, so it also tells whether a call would be accepted.
Resolved resolve(const Options& given, const Facts& facts, bool is_tuning = false);

/// Whether the options name a format, or a target that has no 8-bit form without ranges.
bool names_format(const Options& options);

/// Whether a decoder with these resolved formats is quantized one level at a time. The other formats and options
/// need the whole prepared model, as those of any other model do.
bool goes_by_levels(const Options& options, const Facts& facts);

/// The part of `resolve` that completes a format whose precision is set.
void resolve_format(Options& options, const Facts& facts);

/// The part of `resolve` that deals with the accuracy methods, once the format is complete. They need samples, so by
/// default they run only where the run calibrates anyway, or `has_data`.
void resolve_methods(Options& options, bool has_data);

/// Whether the accuracy methods run by default with these options, provided that there are real samples.
bool brings_methods(const Options& options);

inline ElementType element_type(IntegerType type) { return parse_element_type(name_of(type)).value(); }

/// Whether the kernels of a complete format read activations of 8 bits.
inline bool multiplies_bytes(const Options& options) {
  return options.activation_type ? traits(element_type(*options.activation_type)).bits == 8
                                 : options.precision == Precision::dynamic;
}

}  // namespace onnxquant
