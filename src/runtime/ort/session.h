#pragma once

#include "model/graph/model.h"
#include "onnxquant/options.h"

namespace onnxquant {

/// Sees the values of `SessionOptions::observed[tensor]` each time that they are computed, on the running thread.
/// Where a node computed them, it may change them.
using TensorCallback = std::function<void(std::size_t tensor, std::span<float> values, const Shape& shape)>;

/// A node that the runtime really executes, after its own fusions.
struct Kernel {
  std::string op_type;
  std::string domain;
  bool has_weight = false;  ///< Whether it reads a constant matrix or filter.
};

struct SessionOptions {
  std::size_t threads = 1;
  Provider provider = Provider::cpu;
  /// Without it, each node runs as written.
  bool optimize = true;

  /// Names of float32 tensors, in subgraphs too. None of them is kept longer than the model needs it.
  std::vector<std::string> observed;

  /// The runtime reads the weights where they are instead of copying them, and so neither fuses nor packs.
  bool borrows_weights = false;
  /// Makes `kernels` known.
  bool lists_kernels = false;
  /// Records the time of each kernel, for `end_profile`.
  bool profiles = false;
  /// The runtime's time to load a graph grows with the square of its nodes, to an hour for 100,000. So on one thread
  /// of a processor, a graph with more than these is run in pieces. That loses the few fusions across the cuts.
  std::size_t most_nodes_whole = 5000;
  /// What an error calls the model, such as "the float model", and a line of advice that ends the error.
  std::string label;
  std::string advice;
};

/// For models whose times are compared: all are run in pieces where `model` would be, and else none.
SessionOptions timed_like(const Model& model, std::size_t threads);

/// A model in ONNX Runtime. It is handed the model's weights from memory, so their size has no limit.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {});
  Session(const Session&) = delete;
  Session(Session&& other) noexcept;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// One tensor for each output of the model. A sequence or a map gives its values as one flat vector.
  /// Several threads may run at once. `on_tensor` sees the observed tensors of this run alone.
  [[nodiscard]] std::vector<Tensor> run(const Feed& feed, const TensorCallback& on_tensor = {}) const;

  [[nodiscard]] std::vector<Kernel> kernels() const;
  /// 1 where the graph is run whole.
  [[nodiscard]] std::size_t pieces() const;

  /// The runtime's own profile of all runs so far, as it wrote it.
  std::string end_profile();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Runs a model without inputs as it is written. Constant folding uses this.
inline std::vector<Tensor> run_constants(const Model& model) { return Session(model, {.optimize = false}).run({}); }

/// Fails where the installed ONNX Runtime was built without `provider`.
void require_provider(Provider provider);

std::string runtime_version();

}  // namespace onnxquant
