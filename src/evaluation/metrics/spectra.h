#pragma once

#include "model/tensor/tensor.h"

namespace onnxquant {

/// Replaces two waveforms by their magnitudes in 40 mel bands over time, since nobody hears an error of phase. Returns
/// false, and changes nothing, unless `expected` looks like sound: a few long rows that swing smoothly around zero.
bool replace_waveforms_by_spectra(Tensor& expected, Tensor& actual);

}  // namespace onnxquant
