#include "model/graph/fingerprint.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace onnxquant {
namespace {

// Each piece is hashed with the hash of all before it as the seed.
class Hash {
 public:
  void add(std::span<const std::byte> bytes) { state_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), state_); }
  void add(std::monostate /*unused*/) {}
  void add(std::int64_t number) { add(std::as_bytes(std::span(&number, 1))); }
  void add(float number) { add(std::as_bytes(std::span(&number, 1))); }
  void add(const std::string& text) { add(std::as_bytes(std::span(text))); }

  template <typename T>
  void add(const std::vector<T>& items) {
    add(std::int64_t{std::ssize(items)});
    for (const T& item : items) add(item);
  }

  void add(const Tensor& tensor) {
    add(static_cast<std::int64_t>(tensor.type()));
    add(tensor.shape());
    add(tensor.data().bytes());
    for (const std::string& text : tensor.strings()) add(text);
  }

  void add(const Attribute& attribute) {
    add(attribute.name);
    std::visit([this](const auto& value) { add(value); }, attribute.value);
    add(attribute.body);
  }

  void add(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      add(node.op_type);
      add(node.inputs);
      add(node.outputs);
      add(node.attributes);
    }
    for (const Initializer& initializer : graph.initializers) {
      add(initializer.name);
      add(initializer.tensor);
    }
  }

  [[nodiscard]] std::uint64_t value() const { return state_; }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace

std::string fingerprint(const Model& model) {
  Hash hash;
  hash.add(model.graph);
  hash.add(model.functions);
  return fmt::format("{:016x}", hash.value());
}

}  // namespace onnxquant
