#include <algorithm>
#include <unordered_set>

#include "base/formatting/text.h"
#include "data/synthetic/input_spec.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// Finds the uses of an input's values, looking through operators that only rearrange or cast them.
std::vector<Use> final_uses(const GraphIndex& index, const std::string& input) {
  static const std::unordered_set<std::string_view> keep_values{"Cast",     "Expand",  "Flatten",   "Gather",
                                                                "Identity", "Reshape", "Slice",     "Split",
                                                                "Squeeze",  "Tile",    "Transpose", "Unsqueeze"};
  std::vector<Use> uses;
  std::vector<std::string> open{input};
  while (!open.empty()) {
    const std::string name = std::move(open.back());
    open.pop_back();
    for (const Use& use : index.uses(name)) {
      if (use.input == 0 && keep_values.contains(use.node->op_type)) {
        open.insert(open.end(), use.node->outputs.begin(), use.node->outputs.end());
      } else {
        uses.push_back(use);
      }
    }
  }
  return uses;
}

std::optional<std::int64_t> size_along(const GraphIndex& index, const std::string& tensor, std::int64_t axis) {
  const auto& shape = index.type(tensor).shape;
  if (!shape || axis < -std::ssize(*shape) || axis >= std::ssize(*shape)) return std::nullopt;
  const Dim& dim = (*shape)[static_cast<std::size_t>(axis < 0 ? axis + std::ssize(*shape) : axis)];
  // An axis of unknown size counts as size 1, since 0 is the only index that is safe in it.
  return std::max<std::int64_t>(dim.size, 1);
}

// If `use` reads indices, returns their exclusive upper bound.
std::optional<std::int64_t> index_bound(const GraphIndex& index, const Use& use) {
  const Node& node = *use.node;
  if ((node.is("Gather") || node.is("GatherElements") || node.is("ScatterElements")) && use.input == 1) {
    return size_along(index, node.input(0), node.integer("axis", 0));
  }
  if (node.op_type == "EmbedLayerNormalization" && use.input <= 1) {
    return size_along(index, node.input(use.input == 0 ? 2 : 4), 0);
  }
  const Tensor* depth = node.is("OneHot") && use.input == 0 ? index.constant(node.input(1)) : nullptr;
  if (depth && depth->size() == 1) return static_cast<std::int64_t>(std::clamp(to_doubles(*depth)[0], 1.0, 1e9));
  return std::nullopt;
}

// An input that is compared with a list of constants, as in a one-hot encoding, takes values in their range.
std::optional<Distribution> compared_distribution(const GraphIndex& index, std::span<const Use> uses) {
  for (const Use& use : uses) {
    const Tensor* other = use.node->is("Equal") ? index.constant(use.node->input(1 - use.input)) : nullptr;
    if (!other || other->size() == 0 || !is_integer(other->type())) continue;
    const auto [low, high] = std::ranges::minmax(to_doubles(*other));
    if (high > 1) return Distribution{.kind = Distribution::Kind::uniform, .a = low, .b = high + 1};
  }
  return std::nullopt;
}

}  // namespace

Distribution default_distribution(const GraphIndex& index, const ValueInfo& input, std::int64_t sequence_length) {
  using enum Distribution::Kind;
  const ElementType type = input.type.element;
  const std::vector<Use> uses = final_uses(index, input.name);
  const auto named = [&](std::string_view word) { return lower_case(input.name).find(word) != std::string::npos; };
  const auto used = [&](const auto& test) { return std::ranges::any_of(uses, test); };

  if (named("mask")) {
    const bool additive = is_floating(type) && used([](const Use& use) { return use.node->is("Add"); });
    return additive ? Distribution{.kind = constant} : Distribution{.kind = mask};
  }
  std::optional<std::int64_t> bound;
  for (const Use& use : uses) {
    if (const auto found = index_bound(index, use)) bound = std::min(bound.value_or(*found), *found);
  }
  if (is_integer(type) && named("position")) return {.kind = positions, .b = static_cast<double>(bound.value_or(0))};
  if (bound) return {.kind = uniform, .b = static_cast<double>(*bound)};
  if (type == ElementType::boolean) return {.kind = uniform, .b = 2};
  // A divisor near zero, such as the speed of a voice, would blow up the results or their sizes.
  const auto divides = [](const Use& use) {
    return use.node->is("Reciprocal") || (use.node->is("Div") && use.input == 1);
  };
  if (is_floating(type) && used(divides)) return {.kind = uniform, .a = 0.5, .b = 1.5};
  if (!is_integer(type)) return {};

  const auto is_sequence_lens = [](const Use& use) {
    return use.input == 4 && (use.node->is("LSTM") || use.node->is("GRU") || use.node->is("RNN"));
  };
  if (named("length") || named("_len") || used(is_sequence_lens))
    return {.kind = constant, .a = static_cast<double>(sequence_length)};
  if (const auto distribution = compared_distribution(index, uses)) return *distribution;
  // Narrow integers are usually pixels or audio, and get their full range. For wide ones, 0 and 1 suit most uses.
  if (traits(type).bits > 16) return {.kind = uniform, .b = 2};
  return {.kind = uniform,
          .a = static_cast<double>(lowest_integer(type)),
          .b = static_cast<double>(highest_integer(type)) + 1};
}

}  // namespace onnxquant
