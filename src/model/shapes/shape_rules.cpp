#include <algorithm>
#include <cmath>

#include "model/shapes/rules.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using Context = const RuleContext&;

Exprs broadcast_shapes(Exprs left, Exprs right) {
  if (left.size() < right.size()) std::swap(left, right);
  const std::size_t skipped = left.size() - right.size();
  for (std::size_t at = 0; at < right.size(); ++at) left[skipped + at] = broadcast(left[skipped + at], right[at]);
  return left;
}

void elementwise(Context c) {
  Exprs shape;
  for (std::size_t index = 0; index < c.input_count(); ++index) shape = broadcast_shapes(shape, c.shape(index));
  c.set_shape(shape);
}

void mat_mul(Context c) {
  const Exprs& left = c.shape(0);
  const Exprs& right = c.shape(1);
  if (left.size() < 2 || right.size() < 2) return;
  Exprs shape = broadcast_shapes({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  shape.insert(shape.end(), {left[left.size() - 2], right.back()});
  c.set_shape(shape);
}

// A symbolic target size is taken to be neither of the special values, 0 and -1.
void reshape(Context c) {
  Exprs shape = c.values_or_fresh(1);
  const bool zero_copies = c.node().integer("allowzero", 0) == 0;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    if (zero_copies && shape[at] == 0) shape[at] = c.input(0).shape ? c.shape(0).at(at) : c.sizes().fresh();
  }
  const auto open = std::ranges::find(shape, Expr(-1));
  if (open != shape.end() && !c.input(0).shape) *open = c.sizes().fresh();
  if (open != shape.end() && c.input(0).shape) {
    *open = 1;
    Exprs remaining = c.shape(0);
    Expr divisor = 1;
    for (const Expr& size : shape) {
      const auto same = std::ranges::find(remaining, size);
      if (same == remaining.end()) divisor = divisor * size;
      if (same != remaining.end()) remaining.erase(same);
    }
    *open = floor_div(product(remaining), divisor);
  }
  c.set_shape(shape);
}

void flatten(Context c) {
  const std::span<const Expr> shape = c.shape(0);
  const std::int64_t axis = c.node().integer("axis", 1);
  const std::size_t cut = axis == std::ssize(shape) ? shape.size() : RuleContext::axis(axis, shape.size());
  c.set_shape({product(shape.first(cut)), product(shape.subspan(cut))});
}

void concat(Context c) {
  Exprs shape = c.shape(0);
  const std::size_t axis = RuleContext::axis(c.node().integer("axis", 0), shape.size());
  for (std::size_t index = 1; index < c.input_count(); ++index) {
    const Exprs& other = c.shape(index);
    for (std::size_t at = 0; at < shape.size(); ++at) {
      if (at == axis) shape[at] = shape[at] + other.at(at);
      if (at != axis && Sizes::mentions_fresh(shape[at].text())) shape[at] = other.at(at);
    }
  }
  c.set_shape(shape);
}

void split(Context c) {
  const Exprs& input = c.shape(0);
  const std::size_t axis = RuleContext::axis(c.node().integer("axis", 0), input.size());
  const std::int64_t parts = std::ssize(c.outputs());
  const Expr part = floor_div(input[axis] + (parts - 1), parts);
  for (std::size_t output = 0; output < c.outputs().size(); ++output) {
    Exprs shape = input;
    shape[axis] = output + 1 < c.outputs().size() ? part : input[axis] - part * (parts - 1);
    if (c.has(1)) shape[axis] = c.values(1).at(output);
    c.set_shape(shape, output);
  }
}

void slice(Context c) {
  Exprs shape = c.shape(0);
  const std::int64_t count = RuleContext::known(product(c.shape(1)).constant());
  if (count > std::ssize(shape)) return;
  const auto axes = c.axes(3, shape.size(), static_cast<std::size_t>(count));
  const bool bounds_known = c.input(1).values && c.input(2).values;
  for (std::size_t at = 0; at < axes.size(); ++at) {
    Expr& size = shape[axes[at]];
    const std::int64_t step = c.has(4) ? c.numbers(4).at(at) : 1;
    size = bounds_known ? slice_run(size, c.values(1).at(at), c.values(2).at(at), step, c.sizes()).count
                        : c.sizes().fresh();
  }
  c.set_shape(shape);
}

void expand(Context c) { c.set_shape(broadcast_shapes(c.shape(0), c.values_or_fresh(1))); }

void constant_of_shape(Context c) { c.set_shape(c.values_or_fresh(0)); }

void tile(Context c) {
  Exprs shape = c.shape(0);
  for (std::size_t at = 0; at < shape.size(); ++at) shape[at] = shape[at] * c.values(1).at(at);
  c.set_shape(shape);
}

void range(Context c) {
  const std::int64_t step = c.numbers(2).at(0);
  const Expr distance = (c.values(1).at(0) - c.values(0).at(0)) * (step > 0 ? 1 : -1);
  const Expr stride = Expr(step) * (step > 0 ? 1 : -1);
  c.set_shape({floor_div((c.sizes().is_nonnegative(distance) ? distance : max(distance, 0)) + stride - 1, stride)});
}

void pad(Context c) {
  Exprs shape = c.shape(0);
  const auto axes = c.axes(3, shape.size(), shape.size());
  for (std::size_t at = 0; at < axes.size(); ++at) {
    shape[axes[at]] = shape[axes[at]] + c.values(1).at(at) + c.values(1).at(axes.size() + at);
  }
  c.set_shape(shape);
}

void top_k(Context c) {
  Exprs shape = c.shape(0);
  shape[RuleContext::axis(c.node().integer("axis", -1), shape.size())] = c.values(1).at(0);
  for (std::size_t output = 0; output < c.outputs().size(); ++output) c.set_shape(shape, output);
}

// Runtimes multiply in floating point, so this only handles multiples of 1/16 up to 64, for which that is exact.
std::optional<Expr> scaled_size(const Expr& size, double scale) {
  constexpr std::int64_t denominator = 16;
  const double numerator = scale * denominator;
  if (numerator != std::floor(numerator) || numerator < 1 || numerator > 1024) return std::nullopt;
  return floor_div(size * static_cast<std::int64_t>(numerator), denominator);
}

void resize(Context c) {
  if (c.node().text("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      c.node().text("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
    return;
  }
  Exprs shape = c.shape(0);
  const std::vector<std::int64_t> axes = c.node().integers("axes");
  const Exprs sizes = c.has(3) ? c.values_or_fresh(3) : Exprs{};
  const auto scales = c.has(3) ? std::vector<double>{} : to_doubles(RuleContext::known(c.input(2).constant));
  for (std::size_t at = 0; at < (axes.empty() ? shape.size() : axes.size()); ++at) {
    Expr& size = shape[axes.empty() ? at : RuleContext::axis(axes[at], shape.size())];
    size = c.has(3) ? sizes.at(at) : scaled_size(size, scales.at(at)).value_or(c.sizes().fresh());
  }
  c.set_shape(shape);
}

void depth_and_space(Context c) {
  const Exprs& in = c.shape(0);
  const Expr block = c.node().integer("blocksize", 1);
  if (c.node().op_type == "DepthToSpace") {
    c.set_shape({in.at(0), floor_div(in.at(1), block * block), in.at(2) * block, in.at(3) * block});
  } else {
    c.set_shape({in.at(0), in.at(1) * block * block, floor_div(in.at(2), block), floor_div(in.at(3), block)});
  }
}

// The sliding window of a convolution or a pool along one spatial axis.
struct Window {
  Expr extent;
  Expr stride;
  Expr padding;
  Expr end_padding;
  bool keeps_size = false;
};

Window window_along(Context c, std::size_t axis) {
  const Node& node = c.node();
  const std::size_t count = c.shape(0).size() - 2;
  const auto entry = [&](std::string_view name, std::size_t at, std::int64_t fallback) -> Expr {
    const auto values = node.integers(name);
    return values.empty() ? fallback : values.at(at);
  };
  const Expr kernel = node.integers("kernel_shape").empty() ? c.shape(1).at(axis + 2) : entry("kernel_shape", axis, 1);
  return {.extent = (kernel - 1) * entry("dilations", axis, 1) + 1,
          .stride = entry("strides", axis, 1),
          .padding = entry("pads", axis, 0) + entry("pads", count + axis, 0),
          .end_padding = entry("pads", count + axis, 0),
          .keeps_size = node.text("auto_pad", "NOTSET").starts_with("SAME")};
}

void convolution_or_pool(Context c) {
  Exprs shape = RuleContext::known(c.outputs()[0].shape);
  for (std::size_t at = 2; at < shape.size(); ++at) {
    const Window window = window_along(c, at - 2);
    const Expr& size = c.shape(0).at(at);
    const Expr room = size + window.padding - window.extent;
    const auto rounded_up = [&](const Expr& length) { return floor_div(length + window.stride - 1, window.stride); };
    if (window.keeps_size) {
      shape[at] = rounded_up(size);
    } else if (c.node().integer("ceil_mode", 0) != 0) {
      // A last window that would start in the padding is left out.
      shape[at] = min(rounded_up(room) + 1, rounded_up(size + window.padding - window.end_padding));
    } else {
      shape[at] = floor_div(room, window.stride) + 1;
    }
  }
  for (std::size_t output = 0; output < c.outputs().size(); ++output) c.set_shape(shape, output);
}

void conv_transpose(Context c) {
  if (!c.node().integers("output_shape").empty()) return;
  Exprs shape = RuleContext::known(c.outputs()[0].shape);
  const auto extra = c.node().integers("output_padding", std::vector<std::int64_t>(shape.size()));
  for (std::size_t at = 2; at < shape.size(); ++at) {
    const Window window = window_along(c, at - 2);
    if (window.keeps_size) return;
    shape[at] = (c.shape(0).at(at) - 1) * window.stride + window.extent - window.padding + extra.at(at - 2);
  }
  c.set_shape(shape);
}

using Rule = void (*)(Context);

const std::unordered_map<std::string_view, Rule>& rules() {
  static const auto table = [] {
    std::unordered_map<std::string_view, Rule> rows{
        {"AveragePool", convolution_or_pool},
        {"Concat", concat},
        {"ConstantOfShape", constant_of_shape},
        {"Conv", convolution_or_pool},
        {"ConvTranspose", conv_transpose},
        {"DepthToSpace", depth_and_space},
        {"Expand", expand},
        {"Flatten", flatten},
        {"LpPool", convolution_or_pool},
        {"MatMul", mat_mul},
        {"MaxPool", convolution_or_pool},
        {"Pad", pad},
        {"Range", range},
        {"Reshape", reshape},
        {"Resize", resize},
        {"Slice", slice},
        {"SpaceToDepth", depth_and_space},
        {"Split", split},
        {"Tile", tile},
        {"TopK", top_k},
    };
    for (const char* name : {"Add",        "And",         "BitShift", "BitwiseAnd", "BitwiseOr",
                             "BitwiseXor", "Div",         "Equal",    "Greater",    "GreaterOrEqual",
                             "Less",       "LessOrEqual", "Max",      "Mean",       "Min",
                             "Mod",        "Mul",         "Or",       "Pow",        "Sub",
                             "Sum",        "Where",       "Xor"}) {
      rows[name] = elementwise;
    }
    return rows;
  }();
  return table;
}

}  // namespace

void apply_shape_rule(const RuleContext& context) {
  if (const auto found = rules().find(context.node().op_type); found != rules().end()) found->second(context);
}

}  // namespace onnxquant
