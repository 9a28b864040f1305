// Before: standard operators of an older opset
// After:  the same computation in the forms of `version`, which is from 13 to 21
// ONNX's version converter is not used: it drops metadata, and changes the meaning of Upsample and Resize.

#include <array>

#include "base/error.h"
#include "model/graph/check.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// The state of upgrading one node. `node` is a copy that is edited, and that replaces the original at the end.
struct Raise {
  Editor* editor;
  const Node* original;
  const SymbolicTensor* input;
  Node node;

  void add_input(std::size_t index, std::string_view hint, Tensor value) {
    const std::string name = fmt::format("{}_{}", node.output(0), hint);
    node.set_input(index, editor->add_constant(editor->graph_of(*original), name, std::move(value)));
  }

  void move_integers(std::string_view attribute, std::size_t index) {
    if (const auto* values = node.find<std::vector<std::int64_t>>(attribute)) {
      add_input(index, attribute, Tensor::vector(*values));
    }
    node.erase(attribute);
  }

  // Turns a float attribute into an input, which gets the element type of the node's data.
  void move_real(std::string_view attribute, std::size_t index) {
    if (const auto* value = node.find<float>(attribute)) {
      const ElementType type = input->element == ElementType::undefined ? ElementType::float32 : input->element;
      add_input(index, attribute, from_doubles(type, {}, std::array{static_cast<double>(*value)}));
    }
    node.erase(attribute);
  }

  void keep_first_output(std::string_view what_else) {
    for (std::size_t index = 1; index < node.outputs.size(); ++index) {
      if (editor->is_used(node.outputs[index])) fail("{}", what_else);
    }
    node.outputs.resize(1);
  }
};

void axes_to_input(Raise& r) { r.move_integers("axes", 1); }

void upsample_9(Raise& r) {
  if (const auto* scales = r.node.find<std::vector<float>>("scales")) r.add_input(1, "scales", Tensor::vector(*scales));
  r.node.erase("scales");
}

void resize_11(Raise& r) {
  const Tensor* scales = r.editor->float_constant(r.node.input(1));
  const auto any_scale = [&](const auto& test) { return scales && std::ranges::any_of(scales->values<float>(), test); };
  const bool shrinks = any_scale([](float scale) { return scale < 1; });
  if (r.node.text("mode", "nearest") == "nearest") {
    if (shrinks && any_scale([](float scale) { return scale > 1; })) fail("it both shrinks and enlarges");
    r.node.set("nearest_mode", shrinks ? "ceil" : "floor");
  } else {
    r.node.set("mode", "linear");
  }
  r.node.set("coordinate_transformation_mode", "asymmetric");
  r.node.inputs = {r.node.input(0), "", r.node.input(1)};
}

void slice_10(Raise& r) {
  r.move_integers("starts", 1);
  r.move_integers("ends", 2);
  r.move_integers("axes", 3);
}

void top_k_10(Raise& r) {
  r.add_input(1, "k", Tensor::vector<std::int64_t>({r.node.integer("k", 1)}));
  r.node.erase("k");
}

void clip_11(Raise& r) {
  r.move_real("min", 1);
  r.move_real("max", 2);
}

void pad_11(Raise& r) {
  r.move_integers("pads", 1);
  r.move_real("value", 2);
}

// Before opset 13, Softmax, LogSoftmax and Hardmax work on all axes from `axis` on, as if those were flattened.
void softmax_13(Raise& r) {
  const std::int64_t axis = r.node.integer("axis", 1);
  r.node.set("axis", axis);
  if (axis == -1) return;
  if (const auto& shape = r.input->shape; shape && axis >= -std::ssize(*shape) && axis < std::ssize(*shape)) {
    const auto after = shape->begin() + (axis < 0 ? axis + std::ssize(*shape) : axis) + 1;
    if (std::all_of(after, shape->end(), [](const Expr& size) { return size == 1; })) return;
  }
  const std::string result = r.node.output(0);
  const std::string shape = r.editor->fresh_name(result + "_shape");
  Node flatten{.op_type = "Flatten", .inputs = r.node.inputs, .outputs = {r.editor->fresh_name(result + "_rows")}};
  flatten.set("axis", axis);
  r.editor->insert_before(*r.original, {.op_type = "Shape", .inputs = r.node.inputs, .outputs = {shape}});
  r.node.inputs = r.editor->insert_before(*r.original, std::move(flatten)).outputs;
  r.node.outputs = {r.editor->fresh_name(result + "_flat")};
  r.node.set("axis", std::int64_t{-1});
  r.editor->insert_after(*r.original, {.op_type = "Reshape", .inputs = {r.node.output(0), shape}, .outputs = {result}});
}

void batch_norm_9(Raise& r) {
  if (r.node.integer("spatial", 1) == 0 && r.input->shape.value_or(Exprs{}).size() != 2) {
    const Tensor* scale = r.editor->constant(r.node.input(1));
    if (!scale || scale->rank() != 1) fail("it normalizes each position by itself");
  }
  r.node.erase("spatial");
}

void split_18(Raise& r) {
  if (r.node.input(1).empty()) r.node.set("num_outputs", std::int64_t{std::ssize(r.node.outputs)});
}

// Up to opset 18, ONNX Runtime divides by the whole window, but from 19 it leaves out the part that `ceil_mode` adds.
// Written as explicit padding, that part counts in both.
void average_pool_19(Raise& r) {
  if (r.node.integer("ceil_mode", 0) == 0 || r.node.integer("count_include_pad", 0) == 0) return;
  const std::vector<std::int64_t> kernel = r.node.integers("kernel_shape");
  const std::vector<std::int64_t> strides = r.node.integers("strides", std::vector<std::int64_t>(kernel.size(), 1));
  std::vector<std::int64_t> pads = r.node.integers("pads", std::vector<std::int64_t>(2 * kernel.size()));
  if (r.node.text("auto_pad", "NOTSET") != "NOTSET" || strides.size() != kernel.size() ||
      pads.size() != 2 * kernel.size())
    return;
  for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
    pads[kernel.size() + axis] += strides[axis] - 1;
    if (pads[kernel.size() + axis] >= kernel[axis]) return;
  }
  r.node.set("pads", pads);
  r.node.erase("ceil_mode");
}

void dft_20(Raise& r) {
  r.add_input(2, "axis", Tensor::scalar(r.node.integer("axis", 1)));
  r.node.erase("axis");
}

void grid_sample_20(Raise& r) {
  const std::string mode = r.node.text("mode", "bilinear");
  r.node.set("mode", mode.starts_with("bi") ? mode.substr(2) : mode);
}

// The mode that was dropped lies half a pixel beyond `half_pixel`, which two ways of rounding can make up for.
void resize_13(Raise& r) {
  if (r.node.text("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn") return;
  const std::string rounding = r.node.text("nearest_mode", "round_prefer_floor");
  if (r.node.text("mode", "nearest") != "nearest" || (rounding != "floor" && rounding != "round_prefer_floor"))
    fail("its tf_half_pixel_for_nn has no equal there, except with the nearest_mode floor or round_prefer_floor");
  r.node.set("coordinate_transformation_mode", "half_pixel");
  r.node.set("nearest_mode", rounding == "floor" ? "round_prefer_ceil" : "ceil");
}

// Its scale and bias had a value for each group, and now have one for each channel.
void group_norm_21(Raise& r) {
  const auto& shape = r.input->shape;
  const auto channels = shape && shape->size() > 1 ? (*shape)[1].constant() : std::nullopt;
  for (const std::size_t input : {1U, 2U}) {
    const Tensor* stored = r.editor->constant(r.node.input(input));
    if (!channels || !stored || stored->size() == 0 || *channels % std::ssize(to_doubles(*stored)) != 0)
      fail("that needs a fixed number of channels, and a constant scale and bias");
    std::vector<double> repeated;
    for (const double value : to_doubles(*stored))
      repeated.insert(repeated.end(), static_cast<std::size_t>(*channels) / stored->size(), value);
    r.add_input(input, input == 1 ? "scale" : "bias", from_doubles(stored->type(), {*channels}, repeated));
  }
}

struct Change {
  std::int64_t version;
  std::string_view op_type;
  void (*apply)(Raise&);
};

// Sorted by version. An operator that only gained types, or attributes whose defaults keep its meaning, needs no row.
constexpr auto changes = std::to_array<Change>({
    {9, "BatchNormalization", batch_norm_9},
    {9, "Scan", [](Raise&) { fail("Scan lost its batch axis in opset 9"); }},
    {9, "Upsample", upsample_9},
    {10, "Dropout", [](Raise& r) { r.keep_first_output("its mask is used, whose type changed"); }},
    {10, "Slice", slice_10},
    {10, "TopK", top_k_10},
    {10, "Upsample", [](Raise& r) { r.node.former_op_type = std::exchange(r.node.op_type, "Resize"); }},
    {11, "Clip", clip_11},
    {11, "Pad", pad_11},
    {11, "Resize", resize_11},
    {11, "Scatter", [](Raise& r) { r.node.former_op_type = std::exchange(r.node.op_type, "ScatterElements"); }},
    {12, "Dropout", [](Raise& r) { r.node.erase("ratio"); }},
    {13, "Erf",
     [](Raise& r) {
       if (is_integer(r.input->element)) fail("it no longer takes integers");
     }},
    {13, "Hardmax", softmax_13},
    {13, "LogSoftmax", softmax_13},
    // ONNX's checker does not fill this default into the operator's function.
    {13, "MeanVarianceNormalization", [](Raise& r) { r.node.set("axes", r.node.integers("axes", {0, 2, 3})); }},
    {13, "ReduceSum", axes_to_input},
    {13, "Resize", resize_13},
    {13, "Softmax", softmax_13},
    {13, "Split", [](Raise& r) { r.move_integers("split", 1); }},
    {13, "Squeeze", axes_to_input},
    {13, "Unsqueeze", axes_to_input},
    {14, "BatchNormalization", [](Raise& r) { r.keep_first_output("it is in training mode"); }},
    {16, "RoiAlign", [](Raise& r) { r.node.set("coordinate_transformation_mode", "output_half_pixel"); }},
    {18, "ReduceL1", axes_to_input},
    {18, "ReduceL2", axes_to_input},
    {18, "ReduceLogSum", axes_to_input},
    {18, "ReduceLogSumExp", axes_to_input},
    {18, "ReduceMax", axes_to_input},
    {18, "ReduceMean", axes_to_input},
    {18, "ReduceMin", axes_to_input},
    {18, "ReduceProd", axes_to_input},
    {18, "ReduceSumSquare", axes_to_input},
    {18, "Split", split_18},
    {19, "AveragePool", average_pool_19},
    {20, "DFT", dft_20},
    {20, "GridSample", grid_sample_20},
    {21, "GroupNormalization", group_norm_21},
});

// Before opset 7, broadcasting had other rules. ONNX Runtime does not run those forms either.
constexpr std::int64_t oldest_supported = 7;

void raise_node(Editor& editor, const Node& node, const SymbolicTensor& input, std::int64_t from, std::int64_t to) {
  if (from < oldest_supported && schema_changed(node.op_type, from, oldest_supported)) {
    fail("forms from before opset {} are not supported", oldest_supported);
  }
  const auto applies = [&](const Change& change, const Node& current) {
    return from < change.version && change.version <= to && change.op_type == current.op_type;
  };
  if (std::ranges::none_of(changes, [&](const Change& change) { return applies(change, node); })) return;

  Raise raise{.editor = &editor, .original = &node, .input = &input, .node = node};
  for (const Change& change : changes) {
    if (applies(change, raise.node)) change.apply(raise);
  }
  editor.replace(node, std::move(raise.node));
}

}  // namespace

void raise_opset(Model& model, std::int64_t version) {
  const std::int64_t from = model.opset();
  if (from == 0 || from >= version) return;

  // After opset 13, only one change depends on types and shapes.
  const auto is_group_norm = [](const Node* node) { return node->is("GroupNormalization"); };
  const bool needs_shapes = from < 13 || std::ranges::any_of(all_nodes(model.graph), is_group_norm);
  SymbolicShapes shapes = needs_shapes ? infer_symbolic_shapes(model, InputSizes::independent) : SymbolicShapes{};
  Editor editor(model);
  for (const Node* node : all_nodes(model.graph)) {
    if (!node->is_standard()) continue;
    try {
      raise_node(editor, *node, shapes[node->input(0)], from, version);
    } catch (const Error& error) {
      fail("cannot raise the {} node '{}' from opset {} to {}: {}. Export the model again with opset {} or later.",
           node->op_type, node->name, from, version, error.what(), version);
    }
  }
  model.set_opset("", version);
  model.ir_version = std::max(model.ir_version, lowest_ir_version(version));
}

}  // namespace onnxquant
