#include "model/ops/spelled_attention.h"

#include <algorithm>
#include <cmath>

#include "model/ops/neighbours.h"
#include "model/ops/operators.h"

namespace onnxquant {
namespace {

// The orders of the axes (batch, positions, heads, head size) in which the two MatMuls read their operands.
using AxisOrder = std::array<std::int64_t, 4>;
constexpr AxisOrder unchanged{0, 1, 2, 3};
constexpr AxisOrder heads_first{0, 2, 1, 3};
constexpr AxisOrder positions_last{0, 2, 3, 1};

// Whether two dimensions are known to be equal.
bool are_equal(const Dim& a, const Dim& b) {
  return a.is_fixed() ? a.size == b.size : !a.name.empty() && !is_placeholder(a.name) && a.name == b.name;
}

// Returns the node that writes a tensor, if only one node reads its values.
const Node* private_producer(const GraphIndex& index, const std::string& name) {
  const auto reads_values = [](const Use& use) { return role_of(*use.node) != Role::reads_shape; };
  return std::ranges::count_if(index.uses(name), reads_values) == 1 && !index.is_output(name) ? index.producer(name)
                                                                                              : nullptr;
}

// Steps back over multiplications and divisions by a single number, and collects those in `scale`.
std::string before_factors(const GraphIndex& index, std::string name, float& scale) {
  while (const Node* node = private_producer(index, name)) {
    const std::size_t at = node->is("Mul") && index.constant(node->input(0)) ? 0 : 1;
    const auto factor = node->is("Mul") || node->is("Div") ? scalar_constant(index, node->input(at)) : std::nullopt;
    if (!factor) break;
    scale = node->is("Mul") ? scale * *factor : scale / *factor;
    name = node->input(1 - at);
  }
  return name;
}

// Whether a Reshape's result has the dimensions of the tensor `source`, in this order.
bool has_dimensions(const GraphIndex& index, const Node& reshape, const std::string& source, AxisOrder order) {
  const auto& before = index.type(source).shape;
  const auto& after = index.type(reshape.output(0)).shape;
  return before && after && before->size() == order.size() &&
         std::ranges::equal(*after, order, are_equal, {},
                            [&](std::int64_t axis) { return (*before)[static_cast<std::size_t>(axis)]; });
}

bool is_idle_reshape(const GraphIndex& index, const Node& node) {
  return node.is("Reshape") && has_dimensions(index, node, node.input(0), unchanged);
}

struct Permutation {
  std::string source;
  std::vector<std::int64_t> perm;
};

// Besides a Transpose, that may be a Reshape that changes nothing. PyTorch's exporter also swaps the last two axes by
// joining the first two, transposing, and splitting them again.
std::optional<Permutation> permutation_by(const GraphIndex& index, const Node& node) {
  constexpr AxisOrder last_swapped{0, 1, 3, 2};
  if (node.is("Transpose")) return Permutation{node.input(0), node.integers("perm")};
  if (is_idle_reshape(index, node)) return Permutation{node.input(0), {unchanged.begin(), unchanged.end()}};
  const Node* swap = node.is("Reshape") ? private_producer(index, node.input(0)) : nullptr;
  const Node* join = swap && swap->is("Transpose") ? private_producer(index, swap->input(0)) : nullptr;
  if (!join || !join->is("Reshape") || swap->integers("perm") != Shape{0, 2, 1} ||
      !has_dimensions(index, node, join->input(0), last_swapped))
    return std::nullopt;
  const auto& joined = index.type(join->output(0)).shape;
  const std::vector<Dim>& whole = *index.type(join->input(0)).shape;
  if (!joined || joined->size() != 3 || !are_equal((*joined)[1], whole[2]) || !are_equal((*joined)[2], whole[3]))
    return std::nullopt;
  return Permutation{join->input(0), {last_swapped.begin(), last_swapped.end()}};
}

struct Heads {
  std::string source;
  std::vector<Dim> shape;  // It is (batch, positions, heads, head size).
};

// Follows an operand back to the Reshape that splits its heads, if the nodes between give it the `wanted` order.
std::optional<Heads> heads_of(const GraphIndex& index, std::string name, AxisOrder wanted, float& scale) {
  AxisOrder order = unchanged;
  const Node* node = private_producer(index, before_factors(index, std::move(name), scale));
  while (const auto step = node ? permutation_by(index, *node) : std::nullopt) {
    if (!std::ranges::is_permutation(step->perm, order)) return std::nullopt;
    for (std::int64_t& axis : order) axis = step->perm[static_cast<std::size_t>(axis)];
    node = private_producer(index, before_factors(index, step->source, scale));
  }
  if (!node || !node->is("Reshape") || order != wanted) return std::nullopt;
  const auto& split = index.type(node->output(0)).shape;
  const auto& whole = index.type(node->input(0)).shape;
  if (!split || !whole || split->size() != 4 || whole->size() != 3) return std::nullopt;
  const std::int64_t heads = (*split)[2].size;
  const std::int64_t head_size = (*split)[3].size;
  if (heads <= 0 || head_size <= 0 || (*whole)[2].size != heads * head_size || !are_equal((*split)[0], (*whole)[0]))
    return std::nullopt;
  return Heads{before_factors(index, node->input(0), scale), *split};
}

// Returns the MatMul that computes the scores, and collects the masks that are added to them.
const Node* product_before(const GraphIndex& index, const std::string& scores, SpelledAttention& found, int adds_left) {
  const Node* add = private_producer(index, scores);
  if (add && add->is("Add")) {
    for (std::size_t at = 0; at < 2 && adds_left > 0; ++at) {
      const Node* product = product_before(index, add->input(at), found, adds_left - 1);
      if (!product) continue;
      found.masks.push_back(add->input(1 - at));
      return product;
    }
    return nullptr;
  }
  float scale = 1;
  const Node* product = private_producer(index, before_factors(index, scores, scale));
  if (!product || !product->is("MatMul")) return nullptr;
  found.scale = scale;
  return product;
}

// Returns the node of Where(IsNaN(p), 0, p), if those two are all that read the probabilities p.
const Node* guard_of(const GraphIndex& index, const std::string& probabilities) {
  const std::span uses = index.uses(probabilities);
  const auto use = std::ranges::find_if(uses, [](const Use& one) { return one.node->is("Where") && one.input == 2; });
  if (uses.size() != 2 || use == uses.end() || index.is_output(probabilities)) return nullptr;
  const Node* test = private_producer(index, use->node->input(0));
  const Tensor* filler = index.float_constant(use->node->input(1));
  const bool fills_zero = filler && filler->size() == 1 && filler->values<float>()[0] == 0;
  return fills_zero && test && test->is("IsNaN") && test->input(0) == probabilities ? use->node : nullptr;
}

}  // namespace

std::optional<SpelledAttention> attention_around(const GraphIndex& index, const Node& softmax) {
  constexpr int most_masks = 2;
  const std::int64_t axis = softmax.integer("axis", -1);
  if (!softmax.is("Softmax") || (axis != -1 && axis != 3) || index.rank(softmax.input(0)) != 4U ||
      index.type(softmax.input(0)).element != ElementType::float32)
    return std::nullopt;
  const auto next = [&](const Node* node, std::string_view op_type) -> const Node* {
    if (!node || !private_producer(index, node->output(0))) return nullptr;
    const auto use = std::ranges::find_if(index.uses(node->output(0)), [&](const Use& one) {
      return one.node->is(op_type) && one.input == 0 && &index.graph_of(*one.node) == &index.graph_of(softmax);
    });
    return use == index.uses(node->output(0)).end() ? nullptr : use->node;
  };
  const Node* guard = guard_of(index, softmax.output(0));
  const Node* mixing = next(guard ? guard : &softmax, "MatMul");
  const Node* idle = next(mixing, "Reshape");
  const Node* transpose = next(idle && is_idle_reshape(index, *idle) ? idle : mixing, "Transpose");
  SpelledAttention found{
      .scores = softmax.input(0), .replaces_nan = guard != nullptr, .last = next(transpose, "Reshape")};
  const Node* product = product_before(index, softmax.input(0), found, most_masks);
  if (!found.last || !product || !std::ranges::equal(transpose->integers("perm"), heads_first)) return std::nullopt;

  float of_values = 1;
  const auto queries = heads_of(index, product->input(0), heads_first, found.scale);
  const auto keys = heads_of(index, product->input(1), positions_last, found.scale);
  const auto values = heads_of(index, mixing->input(1), heads_first, of_values);
  const auto& joined = index.type(found.last->output(0)).shape;
  if (!queries || !keys || !values || of_values != 1 || !std::isnormal(found.scale) || !joined || joined->size() != 3)
    return std::nullopt;
  // MatMul and Add would broadcast a batch or a head.
  const std::vector<Dim>& shape = queries->shape;
  const auto is_like_queries = [&](const Heads& other) {
    return are_equal(other.shape[0], shape[0]) && other.shape[2] == shape[2] && other.shape[3] == shape[3];
  };
  if (!is_like_queries(*keys) || !is_like_queries(*values) || !are_equal((*joined)[0], shape[0]) ||
      (*joined)[2].size != shape[2].size * shape[3].size)
    return std::nullopt;
  found.operands = {queries->source, keys->source, values->source};
  found.heads = shape[2].size;
  return found;
}

}  // namespace onnxquant
