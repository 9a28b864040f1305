// Before: y = Conv(Relu(Conv(x, A, a)), B)                 y = MatMul(x, B)
// After:  y = Conv(Relu(Conv(x, A * s, a * s)), B / s)     y = MatMul(Mul(x, s), B / s), with s for each channel

#include "model/passes/rescale_channels.h"

#include <cmath>

#include "base/json/json_file.h"
#include "base/json/packed.h"
#include "base/parallel.h"
#include "base/wide_loops.h"
#include "model/graph/proto.h"
#include "model/ops/filters.h"
#include "model/ops/operators.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

using Side = Rescaling::Side;

constexpr auto side_names = std::to_array<std::string_view>({"input", "output", "inserted"});
constexpr const char* metadata_key = "onnxquant.rescalings";

void require_count(std::size_t channels, std::span<const float> factors) {
  if (channels != factors.size()) fail("it has {} channels, and not {}.", channels, factors.size());
}

// Multiplies a constant input by a factor for each channel. One that all channels share is first expanded to them.
void multiply_constant(Editor& editor, const Node& node, std::size_t input, std::span<const float> factors,
                       std::size_t trailing_axes) {
  const Tensor* constant = editor.float_constant(node.input(input));
  if (!constant || trailing_axes > 8) fail("its input {} is no float32 constant with channels.", input);
  Shape shape = constant->shape();
  shape.insert(shape.begin(), std::max(trailing_axes + 1, shape.size()) - shape.size(), 1);
  std::int64_t& length = shape[shape.size() - 1 - trailing_axes];
  const auto own = static_cast<std::size_t>(std::exchange(length, std::ssize(factors)));
  if (own != 1) require_count(own, factors);
  const std::size_t inner = element_count(std::span(shape).last(trailing_axes));
  std::vector<float> values(element_count(shape));
  for (std::size_t at = 0; at < values.size(); ++at) {
    const std::size_t row = at / inner;
    values[at] = constant->values<float>()[((own == 1 ? row / factors.size() : row) * inner) + (at % inner)] *
                 factors[row % factors.size()];
  }
  editor.set_constant_input(node, input, node.input(input), Tensor::of(std::move(shape), std::move(values)));
}

ONNXQUANT_WIDE_LOOPS std::vector<float> rescaled_values(const Filters& filters, std::span<const float> divisors,
                                                        std::span<const float> factors) {
  const std::span old = filters.weight->values<float>();
  std::vector<float> values(old.begin(), old.end());
  // Most weights have one tap, and only a loop without one over the taps inside it is vectorized.
  if (filters.taps == 1) {
    filters.for_each([&](std::size_t output, std::size_t input, std::size_t at) {
      values[at] *= factors[output] / divisors[input];
    });
    return values;
  }
  filters.for_each([&](std::size_t output, std::size_t input, std::size_t first) {
    const float factor = factors[output] / divisors[input];
    for (float& value : std::span(values).subspan(first, filters.taps)) value *= factor;
  });
  return values;
}

class Rescaler {
 public:
  Rescaler(Model& model, std::size_t threads) : editor_(model), threads_(threads) {}

  // Applies all the rescalings of one node together, so that its weight is rewritten only once.
  void rescale(const std::string& name, std::span<const Rescaling* const> parts) {
    const Node* node = editor_.node_named(name);
    if (!node) fail("the prepared model has no such node.");
    const auto filters = filters_of(editor_, *node);
    if (!filters) {
      for (const Rescaling* part : parts) rescale_constants(*node, *part);
      return;
    }
    std::vector<float> inputs(filters->all_inputs(), 1);
    std::vector<float> outputs(filters->all_outputs(), 1);
    for (const Rescaling* part : parts) {
      const std::vector<float> factors = factors_of(part->exponents);
      std::vector<float>& total = part->side == Side::output ? outputs : inputs;
      require_count(total.size(), factors);
      std::ranges::transform(total, factors, total.begin(), std::multiplies{});
      if (part->side == Side::inserted) insert_mul(*node, part->exponents, filters->trailing_axes);
      if (part->side == Side::output && !node->input(2).empty()) multiply_constant(editor_, *node, 2, factors, 0);
    }
    waiting_.push_back({node, *filters, *filters->weight, std::move(inputs), std::move(outputs)});
    // The old and the new values of the waiting weights are in memory together.
    constexpr std::size_t most_waiting_bytes = std::size_t{32} << 20U;
    waiting_bytes_ += filters->weight->data().size();
    if (waiting_bytes_ > most_waiting_bytes) rewrite_weights();
  }

  // Rewrites the weights that `rescale` has left waiting, side by side.
  void rewrite_weights() {
    parallel_for(waiting_.size(), threads_, [&](std::size_t at) {
      auto& [node, filters, weight, inputs, outputs] = waiting_[at];
      filters.weight = &weight;
      weight = Tensor::of(weight.shape(), rescaled_values(filters, inputs, outputs));
    });
    for (WaitingWeight& done : std::exchange(waiting_, {}))
      editor_.set_constant_input(*done.node, 1, done.node->input(1), std::move(done.weight));
    waiting_bytes_ = 0;
  }

 private:
  struct WaitingWeight {
    const Node* node;
    Filters filters;
    Tensor weight;
    std::vector<float> input_factors;
    std::vector<float> output_factors;
  };

  void rescale_constants(const Node& node, const Rescaling& part) {
    const std::vector<float> factors = factors_of(part.exponents);
    const bool is_arithmetic = node.is("Add") || node.is("Sub") || node.is("Mul");
    if (part.side != Side::output || factors.empty() || (!is_arithmetic && !is_norm(node)))
      fail("a {} cannot be rescaled so.", node.op_type);
    if (is_arithmetic)
      return multiply_constant(editor_, node, editor_.constant(node.input(1)) ? 1 : 0, factors, part.trailing_axes);
    multiply_constant(editor_, node, 1, factors, 0);
    if (!node.input(2).empty()) multiply_constant(editor_, node, 2, factors, 0);
  }

  void insert_mul(const Node& node, const Exponents& exponents, std::size_t trailing_axes) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the node gets another input below.
    const std::string input = node.input(0);
    std::string& product = products_[{&editor_.graph_of(node), input, exponents}];
    if (product.empty()) {
      Shape shape(trailing_axes + 1, 1);
      shape[0] = std::ssize(exponents);
      const std::string factors =
          editor_.add_constant(editor_.graph_of(node), input + "_factors", Tensor::of(shape, factors_of(exponents)));
      product = editor_.compute_before(node, {.op_type = "Mul", .inputs = {input, factors}}, smoothed_name(input));
      editor_.declare_type(editor_.graph_of(node), product, ValueType(editor_.type(input)));
    }
    editor_.set_input(node, 0, product);
  }

  Editor editor_;
  std::size_t threads_;
  std::vector<WaitingWeight> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::map<std::tuple<const Graph*, std::string, Exponents>, std::string> products_;
};

}  // namespace

std::vector<float> factors_of(const Exponents& exponents) {
  std::vector<float> factors;
  for (const std::int8_t exponent : exponents)
    factors.push_back(static_cast<float>(std::exp2(exponent / exponents_per_octave)));
  return factors;
}

void rescale_channels(Model& model, std::span<const Rescaling> rescalings, std::size_t threads) {
  if (rescalings.empty()) return;
  std::map<std::string, std::vector<const Rescaling*>> parts;
  for (const Rescaling& part : rescalings) parts[part.node].push_back(&part);
  {
    Rescaler rescaler(model, threads);
    const auto rescale = [&](const std::string& name) {
      with_context(fmt::format("the rescaling of node '{}'", name), [&] { rescaler.rescale(name, parts.at(name)); });
    };
    for (const Node* node : all_nodes(model.graph)) {
      if (!parts.contains(node->name)) continue;
      rescale(node->name);
      parts.erase(node->name);
    }
    if (!parts.empty()) rescale(parts.begin()->first);
    rescaler.rewrite_weights();
  }
  drop_dead_nodes(model);
}

Json rescalings_json(std::span<const Rescaling> rescalings) {
  Json json = Json::array();
  for (const auto& [node, side, exponents, trailing_axes] : rescalings) {
    std::string digits;
    for (const std::int8_t exponent : exponents) digits += fmt::format("{:02x}", static_cast<std::uint8_t>(exponent));
    json.push_back({{"node", node}, {"side", side_names.at(static_cast<std::size_t>(side))}, {"exponents", digits}});
    if (trailing_axes > 0) json.back()["trailing_axes"] = trailing_axes;
  }
  return json;
}

std::vector<Rescaling> read_rescalings(const Json& json) {
  std::vector<Rescaling> rescalings;
  for (const Json& entry : json) {
    const auto* const side = std::ranges::find(side_names, entry.at("side").get<std::string>());
    const auto digits = entry.at("exponents").get<std::string>();
    if (side == side_names.end() || digits.size() % 2 != 0 ||
        digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
      fail("the rescaling of node {} is damaged.", entry.at("node").dump());
    }
    Rescaling& part = rescalings.emplace_back(Rescaling{.node = entry.at("node").get<std::string>(),
                                                        .side = static_cast<Side>(side - side_names.begin()),
                                                        .trailing_axes = entry.value("trailing_axes", std::size_t{0})});
    for (std::size_t at = 0; at < digits.size(); at += 2)
      part.exponents.push_back(static_cast<std::int8_t>(std::stoi(digits.substr(at, 2), nullptr, 16)));
  }
  return rescalings;
}

void record_rescalings(Model& model, std::span<const Rescaling> rescalings) {
  if (!rescalings.empty()) set_metadata(model, metadata_key, pack(to_text(rescalings_json(rescalings), -1)));
}

std::vector<Rescaling> recorded_rescalings(const Model& model) {
  constexpr std::size_t most_bytes = std::size_t{1} << 26U;
  const std::string packed = metadata_of(model)[metadata_key];
  if (packed.empty()) return {};
  const std::string text = unpack(packed, most_bytes);

  try {
    return read_rescalings(
        with_context(fmt::format("the metadata '{}'", metadata_key), [&] { return parse_json(text); }));
  } catch (const Json::exception& error) {
    fail("the metadata '{}' is damaged: {:.200}", metadata_key, explain(error));
  }
}

}  // namespace onnxquant
