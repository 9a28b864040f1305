#include "evaluation/sensitivity/graft.h"

#include "model/graph/proto.h"
#include "model/ops/operators.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

// Copies segments into a model, under fresh names.
class Copier {
 public:
  Copier(const Matching& matching, Editor& editor, GraftOptions options)
      : matching_(&matching), editor_(&editor), options_(options) {
    for (const Opset& opset : matching.quantized().model().opsets) editor.import_domain(opset.domain, opset.version);
  }

  // Returns the segment as a graph without inputs, whose one output is the segment's result.
  Graph copy(const Segment& segment) {
    body_ = named_graph("quantized");
    names_.clear();
    const Match& result = matching_->matches()[segment.result];
    const bool rounds = !only_passes_values_on(segment);
    for (const Node* node : segment.quantized_nodes) {
      const Node* quantizer =
          node->is("DequantizeLinear") ? matching_->quantized().producer(node->input(0), "QuantizeLinear") : nullptr;
      if (quantizer &&
          (is_rounded_already(quantizer->input(0)) || (!rounds && !matching_->is_shared(quantizer->input(0))))) {
        names_[node->output(0)] = source(quantizer->input(0));
      } else {
        add(*node);
      }
    }
    std::string name = names_.at(result.name);
    if (segment.writes_quantized && result.awaits_rounding && rounds) name = rounded(name, *result.grid);
    body_.outputs = {
        {.name = append({.op_type = "Identity", .inputs = {name}}), .type = {.element = ElementType::float32}}};
    return std::move(body_);
  }

 private:
  [[nodiscard]] bool is_rounded_already(const std::string& name) const {
    const Segment* writer = matching_->segment_of(name);
    return options_.blame == Blame::writer && writer && writer->writes_quantized;
  }

  [[nodiscard]] bool only_passes_values_on(const Segment& segment) const {
    const auto has_the_grid = [&](std::size_t input) {
      const Match& match = matching_->matches()[input];
      return is_rounded_already(match.name) && match.grid->equals(*matching_->matches()[segment.result].grid);
    };
    return segment.writes_quantized && only_selects_values(*segment.main_node) &&
           std::ranges::all_of(segment.inputs, has_the_grid);
  }

  std::string append(Node node) {
    node.name = editor_->fresh_name("graft");
    node.outputs = {node.name};
    return body_.nodes.emplace_back(std::move(node)).output(0);
  }

  std::string rounded(const std::string& name, const Grid& grid) {
    const std::string scale = source(grid.node->input(1));
    const std::string zero_point = source(grid.node->input(2));
    const std::string quantized = append({.op_type = "QuantizeLinear", .inputs = {name, scale, zero_point}});
    return append({.op_type = "DequantizeLinear", .inputs = {quantized, scale, zero_point}});
  }

  // Copies a constant. ONNX Runtime fuses only with those of a node's own graph, and shares only those of the main one.
  std::string constant(const std::string& name, const Tensor& tensor) {
    if (options_.fused)
      return body_.initializers.emplace_back(Initializer{.name = editor_->fresh_name("graft"), .tensor = tensor}).name;
    std::string& copy = constants_[name];
    if (copy.empty()) copy = editor_->add_constant(editor_->model().graph, "graft", tensor);
    return copy;
  }

  std::string source(const std::string& name) {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    if (const Tensor* tensor = matching_->quantized().constant(name)) return names_[name] = constant(name, *tensor);
    const Match* match = matching_->find(name);
    const bool arrives_rounded =
        match && match->grid && match->grid->node->is("DequantizeLinear") && !is_rounded_already(name);
    return names_[name] = arrives_rounded ? rounded(name, *match->grid) : name;
  }

  void add(Node node) {
    for (std::string& name : node.inputs) name = source(name);
    for (std::string& name : node.outputs) {
      if (!name.empty()) name = names_[name] = editor_->fresh_name("graft");
    }
    node.name = editor_->fresh_name("graft");
    body_.nodes.push_back(std::move(node));
  }

  const Matching* matching_;
  Editor* editor_;
  GraftOptions options_;
  HashMap<std::string, std::string> constants_;
  Graph body_;
  HashMap<std::string, std::string> names_;
};

Model host_model(const Matching& matching) {
  Model model = matching.reference().model();
  model.ir_version = std::max(model.ir_version, matching.quantized().model().ir_version);
  return model;
}

}  // namespace

SideBySide graft_beside(const Matching& matching, std::span<const Segment* const> segments, GraftOptions options) {
  SideBySide grafted{.model = host_model(matching)};
  {
    Editor editor(grafted.model);
    Copier copier(matching, editor, options);
    for (const Segment* segment : segments) {
      Graph body = copier.copy(*segment);
      const Node* last = editor.producer(matching.matches()[segment->result].name);
      for (Initializer& stored : body.initializers) editor.define_constant(editor.graph_of(*last), std::move(stored));
      for (Node& node : body.nodes) last = &editor.insert_after(*last, std::move(node));
      grafted.results.push_back(body.outputs.front().name);
    }
  }
  sort_nodes(grafted.model);
  return grafted;
}

Switchable graft_switchable(const Matching& matching, std::span<const std::vector<const Segment*>> groups,
                            GraftOptions options) {
  Switchable grafted{.model = host_model(matching)};
  {
    Editor editor(grafted.model);
    Copier copier(matching, editor, options);
    grafted.switches = editor.fresh_name("switches");
    for (std::size_t group = 0; group < groups.size(); ++group) {
      const std::string position =
          editor.add_constant(grafted.model.graph, "group", Tensor::scalar(static_cast<std::int64_t>(group)));
      for (const Segment* segment : groups[group]) {
        const std::string& name = matching.matches()[segment->result].name;
        const std::string exact = editor.fresh_name("exact");
        Graph keep = named_graph("float");
        keep.outputs = {{.name = editor.fresh_name("kept"), .type = {.element = ElementType::float32}}};
        keep.nodes = {{.op_type = "Identity",
                       .inputs = {exact},
                       .outputs = {keep.outputs[0].name},
                       .name = keep.outputs[0].name}};
        const Node& producer = *editor.producer(name);
        editor.rename_result(name, exact);
        // A switch is read right before its If, so that it crosses no cut when the graph runs in pieces.
        const std::string is_on = editor.fresh_name("is_on");
        const Node& reading = editor.insert_after(
            producer, {.op_type = "Gather", .inputs = {grafted.switches, position}, .outputs = {is_on}});
        editor.insert_after(reading, {.op_type = "If",
                                      .inputs = {is_on},
                                      .outputs = {name},
                                      .attributes = {{.name = "then_branch", .body = {copier.copy(*segment)}},
                                                     {.name = "else_branch", .body = {std::move(keep)}}}});
      }
    }
  }
  grafted.model.graph.inputs.push_back(
      {.name = grafted.switches, .type = {.element = ElementType::boolean, .shape = std::vector<Dim>(1)}});
  sort_nodes(grafted.model);
  return grafted;
}

}  // namespace onnxquant
