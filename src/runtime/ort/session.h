#pragma once

#include "model/graph/model.h"
#include "runtime/ort/library.h"
#include "runtime/ort/providers.h"

namespace onnxquant {

/// Receives the values of `SessionOptions::observed[tensor]` each time that they are computed, on the thread that runs
/// the model. It may modify the values if the tensor is the output of a node.
using TensorCallback = std::function<void(std::size_t tensor, std::span<float> values, const Shape& shape)>;

/// A node that the runtime really executes, after its own fusions.
struct Kernel {
  std::string op_type;
  std::string domain;
  bool has_weight = false;  ///< Whether it reads a constant matrix or filter.
};

struct SessionOptions {
  std::size_t threads = 1;
  ExecutionProvider provider;
  /// Whether ONNX Runtime optimizes the graph. If not, each node runs as it is written.
  bool optimize = true;

  /// The float32 tensors, in any subgraph, that a `TensorCallback` sees. Observing one does not keep it alive longer.
  std::vector<std::string> observed;

  /// Whether random operators give the same values whenever they run on the same sample, in any form of the model. A
  /// model that has such operators must then be normalized.
  bool fixed_draws = false;

  /// Whether ONNX Runtime reads the weights in place instead of copying them. That turns off fusion and prepacking.
  bool borrows_weights = false;
  bool packs_borrowed = false;  ///< Keeps prepacking, which is a copy, for kernels that are far slower without.
  /// Whether outputs stay in the runtime's memory instead of being copied. That suits a cache that is fed back.
  bool shares_outputs = false;
  /// Whether the memory of one run is kept for the next. That is a little faster, and holds on to the peak.
  bool keeps_memory = true;
  /// Whether the executed nodes are recorded, for `Session::kernels`.
  bool lists_kernels = false;
  /// Whether the time of each kernel is recorded, for `Session::end_profile`.
  bool profiles = false;
  /// A graph with more nodes than this runs in pieces, if it runs on one CPU thread, because ONNX Runtime's load time
  /// is quadratic in the nodes: an hour for 100,000. The few fusions across the cuts are lost.
  std::size_t most_nodes_whole = 5000;
  /// Errors call the model `label`, such as "the float model", and end with the line `advice`.
  std::string label;
  std::string advice;
  /// If it is set, it is called after a failure, with the sample if there is one. Any text that it returns ends the
  /// error in the place of `advice`, and `label` is then left out.
  std::function<std::optional<std::string>(const Feed* feed)> diagnose;
};

/// Exporters give a decoder thousands of nodes that compute shapes. The runtime folds those only in a whole graph.
inline constexpr std::size_t most_decoder_nodes_whole = 40'000;

/// Returns options for models that are timed against `model`: they run in pieces if and only if `model` would.
SessionOptions timed_like(const Model& model, std::size_t threads, const ExecutionProvider& provider = {});

/// The activations of one run between the pieces of its graph, from which later runs on that sample can start.
struct Checkpoints {
  std::vector<Feed> before_piece;
  std::map<std::size_t, std::size_t> first_piece;  ///< For each observed tensor that the run has computed.
};

/// A model loaded into ONNX Runtime. The weights are passed from memory, so their size has no limit.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {});
  Session(const Session&) = delete;
  Session(Session&& other) noexcept;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Returns one tensor for each graph output; a sequence or a map becomes one flat vector of its values. Several
  /// threads may call this at once. `on_tensor` sees only the observed tensors of this call.
  [[nodiscard]] std::vector<Tensor> run(const Feed& feed, const TensorCallback& on_tensor = {}) const;

  [[nodiscard]] Checkpoints record(const Feed& feed) const;
  /// Works like `run`, but skips the pieces before the first one that computes any of the observed tensors `changed`.
  /// `recorded` must be for the same feed, and `on_tensor` must change no other tensors.
  [[nodiscard]] std::vector<Tensor> resume(const Feed& feed, const Checkpoints& recorded,
                                           std::span<const std::size_t> changed, const TensorCallback& on_tensor) const;

  [[nodiscard]] std::vector<Kernel> kernels() const;
  /// Returns the number of pieces that the graph was cut into, which is 1 if it runs whole.
  [[nodiscard]] std::size_t pieces() const;

  /// Stops profiling, and returns ONNX Runtime's JSON profile of all runs so far, unchanged.
  std::string end_profile();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Runs a model that has no inputs, without optimizing it. Constant folding uses this.
inline std::vector<Tensor> run_constants(const Model& model) { return Session(model, {.optimize = false}).run({}); }

}  // namespace onnxquant
