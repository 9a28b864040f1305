#pragma once

#include "helpers/files.h"

namespace onnxquant {

/// Returns a sine wave with an amplitude of 0.5.
std::vector<float> tone(double hertz, double seconds, std::size_t rate = 16'000);

/// Writes a recording in the format that its extension names. `values` has the channels of each frame together.
void write_sound(const Folder& folder, const std::string& name, const std::vector<float>& values,
                 std::size_t rate = 16'000, int channels = 1);

}  // namespace onnxquant
