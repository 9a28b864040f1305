// Before: initializers with the same values in two graphs, or of which one is the transpose of the other
// After:  one initializer in the main graph, and Transpose nodes that runtimes fold when they load the model
// ONNX Runtime fuses a DequantizeLinear only with constants of its own graph, and crashes on some others. So a branch
// reads such a weight through Transpose nodes even where it is not transposed.

#include "model/graph/proto.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/lowering/builder.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

struct Copy {
  std::string name;
  const Graph* graph = nullptr;
  bool is_transposed = false;
};

struct SameValues {
  Tensor tensor;
  std::vector<Copy> copies;
};

// Returns some elements that a transposition leaves in place. It is empty if they are all alike, as zero points are.
std::string diagonal_of(const Tensor& tensor) {
  constexpr std::int64_t most = 256;
  const std::size_t bits = traits(tensor.type()).bits;
  const Shape& shape = tensor.shape();
  const std::int64_t step = tensor.rank() == 2 ? shape[1] + 1 : 1;
  const std::int64_t length =
      tensor.rank() == 2 ? std::min(shape[0], shape[1]) : static_cast<std::int64_t>(tensor.size());
  std::string diagonal;
  for (std::int64_t at = 0; at < std::min(length, most); ++at) {
    const std::size_t bit = static_cast<std::size_t>(at * step) * bits;
    const auto byte = std::to_integer<unsigned>(tensor.data().bytes()[(bit + bits - 1) / 8]);
    diagonal += static_cast<char>(bits < 8 ? (byte >> (bit % 8)) & ((1U << bits) - 1) : byte);
  }
  return is_integer(tensor.type()) && diagonal.find_first_not_of(diagonal[0]) == std::string::npos ? "" : diagonal;
}

std::vector<SameValues> find_copies(const GraphIndex& index) {
  std::vector<SameValues> found;
  std::multimap<std::tuple<ElementType, std::size_t, std::string>, std::size_t> positions;
  for_each_graph(index.model().graph, [&](const Graph& graph) {
    for (const auto& [name, tensor, rest] : graph.initializers) {
      const bool is_number =
          is_integer(tensor.type()) || tensor.type() == ElementType::float32 || tensor.type() == ElementType::float16;
      if (!is_number || tensor.rank() < 2 || tensor.data().size() < small_tensor_bytes || index.is_output(name))
        continue;
      const std::tuple key{tensor.type(), tensor.size(), diagonal_of(tensor)};
      bool is_placed = std::get<std::string>(key).empty();
      for (auto [entry, end] = positions.equal_range(key); entry != end && !is_placed; ++entry) {
        SameValues& earlier = found[entry->second];
        const bool is_equal = earlier.tensor == tensor;
        is_placed = is_equal || (tensor.rank() == 2 && earlier.tensor == transposed(tensor));
        if (is_placed) earlier.copies.push_back({name, &graph, !is_equal});
      }
      if (is_placed) continue;
      positions.emplace(key, found.size());
      found.push_back({tensor, {{name, &graph}}});
    }
  });
  // A lowering has its reasons for equal constants within one graph.
  std::erase_if(found, [](const SameValues& same) {
    return std::ranges::all_of(
        same.copies, [&](const Copy& copy) { return copy.graph == same.copies[0].graph && !copy.is_transposed; });
  });
  return found;
}

void read_from(Editor& editor, const Copy& copy, const std::string& stored) {
  const auto dequantizes = [](const Use& use) { return use.node->is("DequantizeLinear"); };
  const bool must_be_local = copy.graph != &editor.model().graph && editor.constant(stored)->rank() == 2 &&
                             std::ranges::any_of(editor.uses(copy.name), dequantizes);
  std::string source = stored;
  const Node* last = nullptr;
  for (int turns = copy.is_transposed ? 1 : 2 * static_cast<int>(must_be_local); turns > 0; --turns) {
    Node transpose = transpose_of(source, {1, 0});
    transpose.outputs = {editor.fresh_name(stored + "_transposed")};
    last =
        last ? &editor.insert_after(*last, std::move(transpose)) : &editor.prepend(*copy.graph, std::move(transpose));
    source = last->output(0);
  }
  editor.redirect_uses(copy.name, source);
}

}  // namespace

void store_once(Model& model) {
  {
    Editor editor(model);
    for (const auto& [tensor, copies] : find_copies(editor)) {
      const Copy& first = copies.front();
      const std::string stored =
          first.graph == &model.graph ? first.name : editor.add_constant(model.graph, first.name, tensor);
      for (const Copy& copy : copies) {
        if (copy.name != stored) read_from(editor, copy, stored);
      }
    }
  }
  drop_dead_nodes(model);
}

}  // namespace onnxquant
