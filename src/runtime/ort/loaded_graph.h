#pragma once

#include <onnxruntime_cxx_api.h>

#include "base/os/scratch_file.h"
#include "runtime/ort/session.h"

namespace onnxquant {

/// Wraps an `Ort::Session`, and keeps the weights that it reads alive. It throws `Ort::Exception` on failure.
class LoadedGraph {
 public:
  using Values = std::map<std::string_view, Ort::Value>;

  struct Context {
    const SessionOptions* options = nullptr;
    OrtCustomOpDomain* operators = nullptr;
    bool is_piece = false;
  };

  LoadedGraph(const Model& given, const Context& context);

  /// Runs the graph on its inputs in `values`, and adds its outputs to `values`.
  void run(Values& values) const;

  [[nodiscard]] const std::vector<Kernel>& kernels() const { return kernels_; }
  /// Returns the outputs' element types as ONNX Runtime has inferred them, with `undefined` for non-tensors.
  [[nodiscard]] std::map<std::string, ElementType> output_types() const;

  std::string end_profile();

 private:
  std::string share_weights(const Model& model, Ort::SessionOptions& options, bool borrowed);

  // The session is declared last so that it is destroyed first, because it uses the other members.
  std::vector<Tensor> weights_;
  std::vector<Ort::Value> weight_views_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::vector<Kernel> kernels_;
  std::optional<ScratchFolder> profile_folder_;
  std::filesystem::path profile_;
  Ort::Session session_{nullptr};
};

}  // namespace onnxquant
