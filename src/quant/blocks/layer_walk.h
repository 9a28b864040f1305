#pragma once

#include <mutex>
#include <set>

#include "base/os/spill_file.h"
#include "model/passes/decoder.h"
#include "quant/blocks/layer_kernel.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Runs a decoder one level of layers at a time, in float32, so that only those layers' weights are in memory.
///
/// A *layer* is a reader of one of the matrices. Its *level* is the most layers on any path before it, so the query,
/// key and value projections of a block share one. A *state* holds the tensors of one window that later nodes still
/// need. The caller computes the layers, with whatever weights it likes, and ONNX Runtime runs the nodes between them.
class LayerWalk {
 public:
  struct Layer {
    std::size_t matrix = 0;
    bool is_lookup = false;
    std::string input;
    std::string output;
    std::string residual;  ///< The tensor that its output is added to, if there is one.
  };
  /// A mixture of experts, with the names of its input and of its router's scores. ONNX Runtime runs it, in float.
  struct Routing {
    std::string node;
    std::string input;
    std::string scores;
  };
  /// Returns the kernel for a layer, given its position among those of its level.
  using Kernels = std::function<const LayerKernel&(std::size_t layer)>;

  /// `model` must be normalized. Layers that the logits do not depend on, or that lie in subgraphs, are not listed.
  /// A state holds each of the `watched` tensors at the first level after it is computed.
  LayerWalk(const Model& model, const Decoder& decoder, std::span<const WeightMatrix> matrices, Executor executor,
            const std::set<std::string>& watched = {});

  [[nodiscard]] std::size_t levels() const { return levels_.size(); }
  [[nodiscard]] const std::vector<Layer>& layers(std::size_t level) const { return levels_[level]; }
  /// Returns the mixtures that lie just before a level. A state at that level holds their two tensors.
  [[nodiscard]] const std::vector<Routing>& mixtures(std::size_t level) const { return stretches_[level].mixtures; }

  // Several threads may call the next three at once. All states must pass a level before any passes the next.

  /// Returns the state in which a window's tokens reach the first level.
  [[nodiscard]] Feed start(std::span<const std::int64_t> tokens) const;
  /// Takes a state from `level` to the next. After the last level, it holds only the logits.
  [[nodiscard]] Feed pass(std::size_t level, Feed state, const Kernels& kernels) const;
  /// Moves a state's tensors to disk, if `count` states of its size would take much memory.
  void put_away(Feed& state, std::size_t count) const;

  [[nodiscard]] const Tensor& logits(const Feed& state) const { return state.at(logits_); }

 private:
  // The nodes that come before a level, or after the last, and the tensors that are not needed after them.
  struct Stretch {
    Model model;
    std::vector<std::string> spent;
    std::vector<Routing> mixtures;
  };

  void find_levels(const GraphIndex& index, std::span<const WeightMatrix> matrices);
  void cut_stretches(const GraphIndex& index, const std::set<std::string>& watched);
  [[nodiscard]] Feed run_stretch(std::size_t position, Feed state) const;

  Decoder decoder_;
  Executor executor_;
  std::string logits_;
  std::vector<std::vector<Layer>> levels_;
  std::vector<Stretch> stretches_;

  mutable std::mutex mutex_;
  mutable std::pair<std::size_t, std::shared_ptr<const Session>> loaded_;
  mutable std::optional<SpillFile> spill_;
};

}  // namespace onnxquant
