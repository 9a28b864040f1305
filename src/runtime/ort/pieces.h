#pragma once

#include <deque>

#include "runtime/ort/loaded_graph.h"

namespace onnxquant {

/// A model that is loaded whole, or as a row of pieces that run in turn. The branches of a large If are such rows too,
/// of which one is chosen in each run.
class Pieces {
 public:
  /// With `nodes` of 0, or if a value that is not a tensor would pass between pieces, the model is loaded whole.
  Pieces(const Model& model, std::size_t nodes, const LoadedGraph::Context& context);

  /// Adds the model's outputs to `values`, which hold its inputs, or all that the pieces before `first` have left.
  /// `before_piece` is called whenever the next piece starts.
  void run(LoadedGraph::Values& values, std::size_t first = 0, const std::function<void()>& before_piece = {}) const;

  /// Returns all that are loaded, with those of branches.
  [[nodiscard]] std::vector<const LoadedGraph*> graphs() const;
  [[nodiscard]] LoadedGraph& first() { return *pieces_.front().graph; }

 private:
  struct Piece {
    std::optional<LoadedGraph> graph;
    /// In place of a graph, an If has its condition, its outputs, and its branches for false and for true.
    std::string condition;
    std::vector<std::string> outputs;
    std::vector<std::unique_ptr<const Pieces>> branches;
    std::vector<std::string> inputs;
    std::vector<std::string> spent;  ///< The values that can be freed once it has run.
  };

  bool load(const Model& model, std::size_t nodes, const LoadedGraph::Context& context);
  void add(const Model& part, std::size_t nodes, const LoadedGraph::Context& context);

  std::deque<Piece> pieces_;
  std::vector<std::string> outputs_;
  std::map<std::string, ElementType> types_;  // The types of all that the pieces compute.
};

}  // namespace onnxquant
