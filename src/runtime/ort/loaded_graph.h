#pragma once

#include <onnxruntime_cxx_api.h>

#include "base/os/scratch_file.h"
#include "runtime/ort/session.h"

namespace onnxquant {

/// One of ONNX Runtime's own sessions, with the weights that it reads. Its failures are `Ort::Exception`s.
class LoadedGraph {
 public:
  using Values = std::map<std::string_view, Ort::Value>;

  struct Context {
    const Ort::Env* environment = nullptr;
    const SessionOptions* options = nullptr;
    OrtCustomOpDomain* operators = nullptr;
    bool is_piece = false;
  };

  LoadedGraph(const Model& model, const Context& context);

  /// Reads its inputs from `values`, and adds its outputs.
  void run(Values& values) const;

  [[nodiscard]] const std::vector<std::string>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Kernel>& kernels() const { return kernels_; }
  /// As the runtime has inferred them; undefined for what is no tensor.
  [[nodiscard]] std::map<std::string, ElementType> output_types() const;

  std::string end_profile();

 private:
  std::string share_weights(const Model& model, Ort::SessionOptions& options, bool borrowed);

  // Members are destroyed from the last up, and the session needs all before it.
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
