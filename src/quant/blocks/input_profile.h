#pragma once

#include "model/tensor/tensor.h"

namespace onnxquant {

/// What rounding needs to know of the vectors that a matrix is multiplied by. Each vector here has a value for each
/// input, and is a mean over the tokens.
struct InputProfile {
  std::vector<float> powers;  ///< The mean squares.
  /// What a squared error in an input's weight costs. With GPTQ, that is the part of its power which the inputs that
  /// are rounded after it cannot make up for.
  std::vector<float> costs;
  /// The inputs from the weakest to the strongest, and the Cholesky factor of their Hessian. Both are empty without
  /// GPTQ.
  std::vector<std::size_t> order;
  std::vector<float> factor;
  std::vector<float> examples;  ///< A few of the vectors, one after the other.
  /// The factors by which the graph is to multiply the inputs. It is empty if they stay as they are.
  std::vector<float> input_factors;
};

struct ProfileOptions {
  bool gptq = true;
  /// Whether the weights are looked up too. An error then counts in every direction, and GPTQ must move them less.
  bool is_tied = false;
  std::size_t threads = 1;
};

/// Returns a float32 tensor's vectors of `inputs` values, with the few that are far longer than the rest scaled down.
std::vector<float> tamed_vectors(const Tensor& tensor, std::size_t inputs);

/// Measures float32 tensors whose last axis has `inputs` values. Returns nullopt if they are all zero, and fails if
/// they are not finite. The result does not depend on the number of threads.
std::optional<InputProfile> profile_inputs(std::span<const Tensor> tensors, std::size_t inputs,
                                           const ProfileOptions& options);

}  // namespace onnxquant
