#include "model/ops/matrices.h"

#include "base/os/system.h"
#include "model/ops/operators.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

bool is_real(ElementType type) { return type == ElementType::float32 || is_half(type); }

bool have_same_values(const WeightMatrix& left, const WeightMatrix& right) {
  if (left.outputs() != right.outputs() || left.inputs() != right.inputs() || left.type != right.type) return false;
  if (left.name == right.name) return left.outputs_first == right.outputs_first;
  constexpr std::size_t at_once = 256;
  bool same = true;
  for (std::size_t first = 0; same && first < left.outputs(); first += at_once) {
    const std::size_t count = std::min(at_once, left.outputs() - first);
    same = read_outputs(left, first, count) == read_outputs(right, first, count);
  }
  release_if_mapped(left.stored.data());
  release_if_mapped(right.stored.data());
  return same;
}

void add_readers(WeightMatrix& matrix, const WeightMatrix& other) {
  matrix.matmuls.insert(matrix.matmuls.end(), other.matmuls.begin(), other.matmuls.end());
  matrix.lookups.insert(matrix.lookups.end(), other.lookups.begin(), other.lookups.end());
}

void join_tied(std::vector<WeightMatrix>& matrices) {
  for (WeightMatrix& table : matrices) {
    if (table.lookups.empty()) continue;
    for (WeightMatrix& other : matrices) {
      if (!other.lookups.empty() || other.matmuls.empty() || !have_same_values(table, other)) continue;
      add_readers(table, other);
      other.matmuls.clear();
    }
  }
  std::erase_if(matrices, [](const WeightMatrix& matrix) { return matrix.matmuls.empty() && matrix.lookups.empty(); });
}

}  // namespace

std::optional<WeightMatrix> matrix_of(const GraphIndex& index, const Node& node) {
  const bool is_lookup = has(node, Trait::looks_up) && node.integer("axis", 0) == 0;
  if ((!is_lookup && !has(node, Trait::matmul)) || index.constant(node.input(is_lookup ? 1 : 0))) return std::nullopt;
  WeightMatrix matrix{.name = node.input(is_lookup ? 0 : 1),
                      .outputs_first = is_lookup || node.integer("transB", 0) != 0};
  std::optional<ElementType> cast_to;
  for (const Node* step = index.producer(matrix.name); step; step = index.producer(matrix.name)) {
    if (step->is("Cast")) {
      cast_to = cast_to.value_or(static_cast<ElementType>(step->integer("to", 0)));
    } else if (step->is("Transpose")) {
      if (step->integers("perm") != Shape{0, 1}) matrix.outputs_first = !matrix.outputs_first;
    } else if (!step->is("Identity")) {
      return std::nullopt;
    }
    matrix.name = step->input(0);
  }
  const Tensor* stored = index.constant(matrix.name);
  if (!stored || stored->rank() != 2 || stored->size() == 0 || !is_real(stored->type())) return std::nullopt;
  matrix.stored = *stored;
  matrix.type = cast_to.value_or(stored->type());
  (is_lookup ? matrix.lookups : matrix.matmuls).push_back(node.name);
  return is_real(matrix.type) ? std::optional(std::move(matrix)) : std::nullopt;
}

std::vector<WeightMatrix> find_matrices(const GraphIndex& index, std::span<const Node* const> readers,
                                        bool joins_tied) {
  std::vector<WeightMatrix> matrices;
  std::map<std::tuple<std::string, bool, ElementType, bool>, std::size_t> positions;
  for (const Node* node : readers) {
    const auto matrix = matrix_of(index, *node);
    if (!matrix) continue;
    const auto [position, is_new] = positions.try_emplace(
        {matrix->name, matrix->outputs_first, matrix->type, matrix->lookups.empty()}, matrices.size());
    if (is_new) {
      matrices.push_back(*matrix);
    } else {
      add_readers(matrices[position->second], *matrix);
    }
  }
  if (joins_tied) join_tied(matrices);
  return matrices;
}

std::vector<float> read_outputs(const WeightMatrix& matrix, std::size_t first, std::size_t count) {
  const std::size_t inputs = matrix.inputs();
  std::vector<float> weights(inputs * count);
  if (!matrix.outputs_first) {
    for (std::size_t input = 0; input < inputs; ++input)
      read_floats(matrix.stored, (input * matrix.outputs()) + first, std::span(weights).subspan(input * count, count));
    return weights;
  }
  // Transposing in strips keeps both sides in the cache.
  constexpr std::size_t strip = 16;
  std::vector<float> rows(strip * inputs);
  for (std::size_t start = 0; start < count; start += strip) {
    const std::size_t width = std::min(strip, count - start);
    read_floats(matrix.stored, (first + start) * inputs, std::span(rows).first(width * inputs));
    for (std::size_t input = 0; input < inputs; ++input) {
      for (std::size_t at = 0; at < width; ++at) weights[(input * count) + start + at] = rows[(at * inputs) + input];
    }
  }
  return weights;
}

std::string origin_of(const GraphIndex& index, std::string name) {
  for (const Node* step = index.producer(name); step; step = index.producer(name)) {
    const ChannelFlow flow = operator_of(*step).channels;
    if (flow != ChannelFlow::reshape && !step->is("Cast") && !step->is("Identity")) break;
    name = step->input(0);
  }
  return name;
}

}  // namespace onnxquant
