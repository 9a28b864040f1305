#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/index.h"
#include "onnxquant/options.h"

namespace onnxquant {

/// What a weighted operator needs quantized, beside its weight, to run in integers.
enum class Needs { nothing_helps, input, input_and_output };

/// How far quantization reaches beyond the weighted nodes.
enum class Spread {
  weighted_inputs,   ///< Their inputs and the residual ones; the runtime finds the rest by itself.
  between_weighted,  ///< Also what the runtime runs in integers on the way from one to the next.
  everywhere,        ///< Around every operator, since float ones leave the device.
};

/// How a finished model breaks one of a runtime's rules, if it does.
using TargetRule = std::optional<std::string> (*)(const GraphIndex& index);

/// What a runtime fuses and demands.
struct TargetTraits {
  std::string_view name;

  /// What `--target` chooses where the user does not.
  struct Defaults {
    bool signed_activations = false;
    bool reduce_range = false;
    Method method = Method::minmax;
  } defaults;

  std::set<Precision> precisions;
  std::set<IntegerType> weight_types;
  std::set<IntegerType> activation_types;
  std::set<std::size_t> block_sizes;
  bool only_symmetric = false;

  Spread spread = Spread::between_weighted;
  std::map<std::string_view, Needs> weighted;
  /// Whether a weight on the left, or one that is no matrix, has an integer kernel too.
  bool any_layout = false;
  /// Whether weights that no integer kernel reads, such as an LSTM's, may still be stored as codes.
  bool restores_weights = false;
  /// Operators whose weights must be unsigned, with one scale.
  std::set<std::string_view> unsigned_per_tensor;
  /// Operators that it runs on the codes themselves, where input and output share a scale.
  std::set<std::string_view> keeps_codes;
  /// Operators with an integer kernel, whose output has a scale of its own.
  std::set<std::string_view> integer_kernels;
  /// Operators whose bias is int32.
  std::set<std::string_view> integer_biases;
  /// The range of an operator's 16-bit output, where the runtime dictates it: from this up to one step below 1.
  std::map<std::string_view, float> fixed_16_bit_lows;
  float smallest_range = 0;

  std::vector<TargetRule> rules;
};

const TargetTraits& traits(Target target);

/// A sentence for each of the runtime's documented rules that a normalized model breaks.
std::vector<std::string> target_violations(const Model& model, const TargetTraits& target);

}  // namespace onnxquant
