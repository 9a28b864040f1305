#pragma once

#include "evaluation/verify.h"

namespace onnxquant {

/// Lets the 4-bit matrices of a checked result compute in float, if rounding their inputs turns out to do much of the
/// harm. Returns whether it has changed the result, which must then be checked again.
bool drop_harmful_integer_compute(const Check& check, const Verification& found, Emission& result, Plan& plan,
                                  Log& log);

}  // namespace onnxquant
