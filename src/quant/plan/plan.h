#pragma once

#include "model/passes/prepare.h"
#include "model/passes/rescale_channels.h"
#include "onnxquant/options.h"
#include "quant/formats/block_weight.h"
#include "quant/placement/placement.h"

namespace onnxquant {

struct Float16Plan {
  /// Whether only the constants become float16, each followed by a Cast to float32.
  bool storage_only = false;
  /// These nodes compute in float32, and their constants are stored in it.
  std::vector<std::string> float32_nodes;
  /// The graph inputs and outputs that become float16.
  std::vector<std::string> io_tensors;
};

/// Maps the name of an attention node to the scales of its keys and of its values, one for each channel of each head.
using CacheScales = std::map<std::string, std::array<std::vector<float>, 2>>;

/// Selects the rewrites that follow the insertion of Q/DQ nodes. quant/lowering/ has a file for each.
struct Lowerings {
  bool dynamic = false;
  bool integer_io = false;
  bool pad_channels = false;
  /// Whether patterns that ONNX Runtime would fuse wrongly are hidden from it.
  bool fusion_barriers = true;
  /// If it is set, GemmFloat8 is used. Bit 0 says that its first operand is transposed, and bit 1 its second.
  std::optional<std::size_t> gemm_float8;
  std::optional<Float16Plan> float16;
  /// Whether weights in blocks are written as MatMulNBits and GatherBlockQuantized.
  bool nbits = false;
  /// Whether a 4-bit MatMulNBits rounds its input to 8 bits. An 8-bit one always does, as CPUs have no other kernel.
  bool integer_compute = true;
  bool sums_residuals = false;
  /// Whether attention, GELU and the biases of integer MatMuls are written as ONNX Runtime's own operators.
  bool fused_operators = false;
  /// Whether the float operators that are slow in ONNX Runtime on a CPU are replaced by others that compute the same.
  bool float_forms = false;
  /// These float32 constants are stored as float16.
  std::vector<std::string> half_constants;
  /// These nodes keep their key/value cache in int8.
  CacheScales cache_scales;
};

/// A matrix of a language model, quantized in blocks, with the MatMul, Gemm and Gather nodes that read it.
struct BlockedMatrix {
  std::vector<std::string> nodes;
  BlockWeight weight;
  /// If it is not 0, the one node is a mixture of experts, and this is the input at which it has their matrices.
  std::size_t expert_input = 0;
};

/// Maps a node's name to the values that are added to its bias, one for each output channel.
using BiasShifts = std::map<std::string, std::vector<float>>;

/// Every decision of a run: a placement whose quantizers have their encodings, and all else that `emit` needs.
struct Plan : Placement {
  Target target = Target::cpu;
  Lowerings lowerings;
  /// The rescalings that turn the prepared model into the one that the rest of the plan refers to.
  std::vector<Rescaling> rescalings;
  BiasShifts bias_shifts;
  /// A plan with these has no quantizers, and refers to the model of `prepare_for_blocks`.
  std::vector<BlockedMatrix> matrices;
  /// How many of `folded_weights` compute in float because that is faster. It is for the summary, and is not stored.
  std::size_t faster_in_float = 0;
  Edition edition = Edition::latest;  ///< How the model that it refers to was prepared.
};

/// A plan together with the model that it is for, which is the prepared one after the plan's rescalings.
struct Candidate {
  Model model;
  Plan plan;
};

}  // namespace onnxquant
