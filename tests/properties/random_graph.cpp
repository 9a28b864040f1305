#include "properties/random_graph.h"

#include <fmt/ranges.h>

#include <array>
#include <functional>
#include <numbers>
#include <set>

#include "base/random.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

class Builder {
 public:
  explicit Builder(std::uint64_t seed) : random_(seed), opset_(one_of({11, 13, 17, 18, 21})) {}

  RandomGraph build() && {
    const Value input{"x", {one_of({1, 3, 8}), one_of({6, 9}), one_of({5, 8})}};
    values_ = {input};
    grow([&](const Value& from) { return spatial(from); });
    const Value last = values_.back();
    const std::int64_t places = last.shape[1] * last.shape[2];
    values_ = {chance(2) ? add("Flatten", {last.name}, {last.shape[0] * places})
                         : add("Transpose<perm = [0, 2, 1]>",
                               {add("Reshape", {last.name, sizes({0, last.shape[0], -1})}, {}).name},
                               {places, last.shape[0]})};
    grow([&](const Value& from) { return dense(from); });
    outputs_.insert(declaration(values_.back()));
    std::string text = fmt::format("g ({}) => ({}) {{\n{}}}", declaration(input), fmt::join(outputs_, ", "), body_);
    return {fmt::format("opset {}: {}", opset_, text), parse_model(text, weights_, opset_)};
  }

 private:
  struct Value {
    std::string name;
    Shape shape;  // It leaves out the batch axis.
  };

  bool chance(std::uint64_t one_in) { return random_.below(one_in) == 0; }
  std::int64_t one_of(std::initializer_list<std::int64_t> choices) {
    return std::data(choices)[random_.below(choices.size())];
  }
  static std::string declaration(const Value& value) {
    return fmt::format("float[n,{}] {}", fmt::join(value.shape, ","), value.name);
  }

  Value add(const std::string& operation, const std::vector<std::string>& inputs, Shape shape) {
    Value value{fmt::format("t{}", count_++), std::move(shape)};
    body_ += fmt::format("  {} = {}({})\n", value.name, operation, fmt::join(inputs, ", "));
    return value;
  }

  std::string scalar(double value) { return add(fmt::format("Constant<value = float {{{}}}>", value), {}, {}).name; }
  std::string sizes(const Shape& values) {
    return add(fmt::format("Constant<value = int64[{}] {{{}}}>", values.size(), fmt::join(values, ", ")), {}, {}).name;
  }
  // One weight of a shape may serve several nodes.
  std::string weight(const Shape& shape) {
    std::string name = fmt::format("w{}_{}", fmt::join(shape, "_"), chance(3) ? 0 : count_++);
    weights_[name] = shape;
    return name;
  }
  std::string positive(const Shape& shape) { return add("Exp", {weight(shape)}, {}).name; }

  void grow(const std::function<Value(const Value&)>& layer) {
    for (std::uint64_t left = 2 + random_.below(9); left > 0; --left) {
      const Value from = chance(5) ? values_[random_.below(values_.size())] : values_.back();
      values_.push_back(chance(2) ? layer(from) : elementwise(from));
      if (chance(12)) outputs_.insert(declaration(values_.back()));
    }
  }

  Value elementwise(const Value& from) {
    const auto& [x, shape] = from;
    std::vector<std::string> alike;
    for (const Value& other : values_) {
      if (other.shape == shape) alike.push_back(other.name);
    }
    const std::string other = alike[random_.below(alike.size())];
    const Shape channels = shape.size() == 3 ? Shape{shape[0], 1, 1} : Shape{shape.back()};
    constexpr std::array unary{"Relu",        "Relu",     "Sigmoid", "Tanh",   "LeakyRelu",
                               "HardSigmoid", "Identity", "Neg",     "Dropout"};
    constexpr std::array binary{"Add", "Add", "Sub", "Mul"};
    switch (random_.below(7)) {
      case 0:
        return add("Clip", {x, scalar(chance(2) ? 0 : -1), scalar(chance(2) ? 6 : 1)}, shape);
      case 1:
        return add(binary.at(random_.below(binary.size())), {x, other}, shape);
      case 2:
        return add(binary.at(random_.below(binary.size())),
                   chance(2) ? std::vector{x, weight(channels)} : std::vector{weight(channels), x}, shape);
      case 3:
        return chance(2) ? add("Div", {x, positive(channels)}, shape) : add("PRelu", {x, weight(channels)}, shape);
      case 4: {
        const std::string erf =
            add("Erf", {add("Div", {x, scalar(chance(4) ? 1.5 : std::numbers::sqrt2)}, {}).name}, {}).name;
        return add("Mul", {add("Mul", {x, add("Add", {erf, scalar(1)}, {}).name}, {}).name, scalar(0.5)}, shape);
      }
      default:
        return add(unary.at(random_.below(unary.size())), {x}, shape);
    }
  }

  Value convolution(const Value& from) {
    const auto& [x, shape] = from;
    const bool is_transposed = chance(6);
    const std::int64_t groups = chance(4) ? shape[0] : 1;
    const std::int64_t filters = groups > 1 ? one_of({1, 2}) : one_of({1, 4, 8});
    const std::int64_t kernel = one_of({1, 3});
    const std::int64_t stride = is_transposed ? 1 : one_of({1, 1, 2});
    std::vector inputs{x, weight(is_transposed ? Shape{shape[0], filters, kernel, kernel}
                                               : Shape{filters * groups, shape[0] / groups, kernel, kernel})};
    if (chance(2)) inputs.push_back(weight({filters * groups}));
    return add(fmt::format("{0}<group = {1}, strides = [{2}, {2}], pads = [{3}, {3}, {3}, {3}]>",
                           is_transposed ? "ConvTranspose" : "Conv", groups, stride, kernel / 2),
               inputs, {filters * groups, 1 + ((shape[1] - 1) / stride), 1 + ((shape[2] - 1) / stride)});
  }

  Value spatial(const Value& from) {
    const auto& [x, shape] = from;
    switch (random_.below(10)) {
      case 0:
        return add("BatchNormalization",
                   {x, weight({shape[0]}), weight({shape[0]}), weight({shape[0]}), positive({shape[0]})}, shape);
      case 1:  // The Neg keeps ONNX Runtime from folding a Pad into the pool, which it gets wrong.
        return add(fmt::format("{}<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>", chance(2) ? "MaxPool" : "AveragePool"),
                   {add("Neg", {x}, shape).name}, shape);
      case 2:
        return add("Concat<axis = 1>", {x, elementwise(from).name}, {2 * shape[0], shape[1], shape[2]});
      case 3:
        return add(chance(2) ? "Pad" : R"(Pad<mode = "edge">)", {x, sizes({0, 0, 1, 0, 0, 0, 0, 2})},
                   {shape[0], shape[1] + 1, shape[2] + 2});
      case 4:
        return add("Mul", {x, add("Sigmoid", {add("GlobalAveragePool", {x}, {}).name}, {}).name}, shape);
      default:
        return convolution(from);
    }
  }

  Value dense(const Value& from) {
    const auto& [x, shape] = from;
    Shape result = shape;
    result.back() = one_of({1, 5, 16, 32});
    const std::uint64_t kind = random_.below(6);
    // ONNX Runtime's integer Softmax turns the probability 1 of a single class into 0.
    if (kind == 0 && shape.back() > 1) return add(fmt::format("Softmax<axis = {}>", shape.size()), {x}, shape);
    if (kind == 1 && opset_ >= 17 && shape.back() > 4)
      return add("LayerNormalization", {x, weight({shape.back()}), weight({shape.back()})}, shape);
    if (kind == 2 && shape.size() == 1)
      return add(fmt::format("Gemm<transB = 1, alpha = {}.0, beta = 0.5>", one_of({1, 2})),
                 {x, weight({result[0], shape[0]}), weight(result)}, result);
    const Value matmul = add("MatMul", {x, weight({shape.back(), result.back()})}, result);
    return chance(2) ? matmul : add("Add", {matmul.name, weight({result.back()})}, result);
  }

  Random random_;
  std::int64_t opset_;
  std::vector<Value> values_;
  std::set<std::string> outputs_;
  Weights weights_;
  std::string body_;
  int count_ = 1;
};

}  // namespace

RandomGraph random_graph(std::uint64_t seed) { return Builder(seed).build(); }

}  // namespace onnxquant
