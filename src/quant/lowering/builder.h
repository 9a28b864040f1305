#pragma once

#include "model/graph/editor.h"

namespace onnxquant {

inline Node transpose_of(const std::string& input, Shape order) {
  Node transpose{.op_type = "Transpose", .inputs = {input}};
  transpose.set("perm", std::move(order));
  return transpose;
}

/// Adds nodes and constants before a node, and names each after that node and its own role.
class Builder {
 public:
  Builder(Editor& editor, const Node& anchor) : editor_(&editor), anchor_(&anchor) {}

  [[nodiscard]] const Node& anchor() const { return *anchor_; }

  [[nodiscard]] std::string constant(std::string_view role, Tensor value) const {
    return editor_->add_constant(editor_->graph_of(*anchor_), name_for(role), std::move(value));
  }
  [[nodiscard]] std::string numbers(std::string_view role, Shape values) const {
    return constant(role, Tensor::vector(std::move(values)));
  }
  [[nodiscard]] std::string compute(std::string_view role, Node node) const {
    return editor_->compute_before(*anchor_, std::move(node), name_for(role));
  }
  /// Reduces one axis, which is kept with a length of 1.
  [[nodiscard]] std::string reduce(std::string_view role, Node node, std::int64_t axis) const {
    constexpr std::int64_t first_with_axes_as_input = 18;
    if (node.is("ReduceSum") || editor_->model().opset() >= first_with_axes_as_input) {
      node.inputs.push_back(numbers("axis", {axis}));
    } else {
      node.set("axes", Shape{axis});
    }
    return compute(role, std::move(node));
  }
  /// Puts `node` in the anchor's place, with its name and outputs.
  void finish(Node node) const {
    node.name = anchor_->name;
    node.outputs = anchor_->outputs;
    editor_->replace(*anchor_, std::move(node));
  }

 private:
  [[nodiscard]] std::string name_for(std::string_view role) const { return anchor_->name + '_' + std::string(role); }

  Editor* editor_;
  const Node* anchor_;
};

}  // namespace onnxquant
