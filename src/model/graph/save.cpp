#include "model/graph/save.h"

#include <onnx/onnx_pb.h>

#include "base/error.h"
#include "base/hash_map.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

// This is protobuf's limit of 2 GiB, less 128 MiB for the graph itself.
constexpr std::uint64_t max_inline_bytes = (std::uint64_t{2048} - 128) << 20U;

std::string to_bytes(const onnx::ModelProto& proto) {
  std::string bytes;
  if (proto.ByteSizeLong() >> 31U != 0 || !proto.SerializeToString(&bytes)) {
    fail("the model is over protobuf's limit of 2 GiB. Write it to a file, with --external-data.");
  }
  return bytes;
}

class SidecarLayout {
 public:
  SidecarLayout(const Model& model, std::string location) : location_(std::move(location)) {
    for (const Node* node : all_nodes(model.graph)) {
      if (!node->is("QuantizeLinear") && !node->is("DequantizeLinear")) continue;
      quantized_.insert(node->input(0));
      // Block quantization has so many scales that they are stored like weights.
      if (node->integer("block_size", 0) == 0) parameters_.insert({node->input(1), node->input(2)});
    }
  }

  std::optional<ExternalData> place(const std::string& name, const Tensor& tensor) {
    const bool matrix = tensor.rank() > 1 && tensor.type() != ElementType::int64;
    const bool weight = matrix || quantized_.contains(name) || tensor.data().size() >= small_tensor_bytes;
    if (name.empty() || !weight || parameters_.contains(name)) return std::nullopt;

    // Runtimes can map a large tensor straight from the file if it starts on a page boundary.
    const std::uint64_t alignment = tensor.data().size() >= (1U << 20U) ? 4096 : 16;
    if (const std::uint64_t over = size_ % alignment; over != 0)
      append(Buffer::own(std::string(alignment - over, '\0')));
    ExternalData placed{.location = location_, .offset = size_, .length = tensor.data().size()};
    append(tensor.data());
    return placed;
  }

  [[nodiscard]] const std::vector<Buffer>& parts() const { return parts_; }

 private:
  void append(Buffer part) {
    size_ += part.size();
    parts_.push_back(std::move(part));
  }

  std::string location_;
  HashSet<std::string> quantized_;
  HashSet<std::string> parameters_;
  std::vector<Buffer> parts_;
  std::uint64_t size_ = 0;
};

}  // namespace

bool needs_sidecar(const Model& model) { return weight_bytes(model) > max_inline_bytes; }

std::string serialize(const Model& model) { return to_bytes(to_proto(model)); }

std::filesystem::path sidecar_path(const std::filesystem::path& path) { return path.string() + ".data"; }

std::vector<FileContent> model_files(const Model& model, const std::filesystem::path& path, bool with_sidecar,
                                     std::string_view sidecar_ending) {
  if (!with_sidecar) return {{.path = path, .parts = {Buffer::own(serialize(model))}}};

  const std::filesystem::path sidecar = path.string().append(sidecar_ending);
  SidecarLayout layout(model, sidecar.filename().string());
  const auto place = [&](const std::string& name, const Tensor& tensor) { return layout.place(name, tensor); };
  FileContent main{.path = path, .parts = {Buffer::own(to_bytes(to_proto(model, place)))}};
  if (layout.parts().empty()) return {std::move(main)};
  return {{.path = sidecar, .parts = layout.parts()}, std::move(main)};
}

}  // namespace onnxquant
