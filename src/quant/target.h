#pragma once

#include <map>
#include <set>
#include <string_view>

namespace onnxquant {

/// What a weighted operator needs quantized, beside its weight, to run in integers.
enum class Needs { nothing_helps, input, input_and_output };

/// What a runtime runs in integers. Q/DQ around anything else only costs time and accuracy.
struct Target {
  std::map<std::string_view, Needs> weighted;
  /// Operators that it runs on the codes themselves, where input and output share a scale.
  std::set<std::string_view> keeps_codes;
  /// Operators with an integer kernel, whose output has a scale of its own.
  std::set<std::string_view> integer_kernels;
};

/// ONNX Runtime on a processor.
const Target& cpu_target();

}  // namespace onnxquant
