#pragma once

#include "evaluation/decoder_check.h"
#include "quant/blocks/select_matrices.h"

namespace onnxquant {

/// Plans a normalized decoder whose weights are quantized in blocks. `windows` gives the calibration text. It is called
/// only once the options are known to fit the model, since the model may take minutes to write it.
Plan plan_blocks(const Model& model, const Decoder& decoder, const BlockRecipe& recipe,
                 const std::function<std::span<const TokenIds>()>& windows, const Executor& executor);

/// Lets the 4-bit matrices of a checked result compute in float, if rounding their inputs turns out to do much of the
/// harm. Returns whether it has changed the result, which must then be checked again.
bool drop_harmful_integer_compute(const DecoderCheck& check, const LanguageCheck& found, Emission& result, Plan& plan,
                                  Log& log);

}  // namespace onnxquant
