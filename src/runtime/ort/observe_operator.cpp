#include "runtime/ort/observe_operator.h"

#include <algorithm>

#include "model/graph/editor.h"
#include "runtime/ort/values.h"

namespace onnxquant {
namespace {

constexpr const char* operator_name = "Observe";
constexpr const char* tensor_attribute = "tensor";

thread_local const TensorCallback* current_callback = nullptr;

// Tells the runtime that output 0 may be the memory of input 0.
std::size_t alias_map(int** inputs, int** outputs) {
  static int first = 0;
  *inputs = &first;
  *outputs = &first;
  return 1;
}

}  // namespace

Model with_observe_nodes(Model model, std::span<const std::string> tensors, const std::string& domain) {
  Editor editor(model);
  for (std::int64_t number = 0; const std::string& name : tensors) {
    const std::string other = editor.fresh_name(name + "_observed");
    const Graph& graph = *editor.graph_of(name);
    editor.declare_type(graph, other, editor.type(name));

    Node observer{.op_type = operator_name, .inputs = {other}, .outputs = {name}, .domain = domain};
    observer.set(tensor_attribute, number++);
    if (const Node* producer = editor.producer(name)) {
      editor.rename_result(name, other);
      editor.insert_after(*producer, std::move(observer));
    } else {
      editor.redirect_uses(name, other);
      std::swap(observer.inputs, observer.outputs);
      editor.prepend(graph, std::move(observer));
    }
  }
  return model;
}

ObservedRun::ObservedRun(const TensorCallback& on_tensor) { current_callback = &on_tensor; }
ObservedRun::~ObservedRun() { current_callback = nullptr; }

OrtStatusPtr ObserveKernel::ComputeV2(OrtKernelContext* raw_context) const noexcept {
  try {
    const Ort::KernelContext context(raw_context);
    const Ort::ConstValue input = context.GetInput(0);
    const auto info = input.GetTensorTypeAndShapeInfo();
    const std::span values(static_cast<const float*>(data_of(input)), info.GetElementCount());
    const Shape shape = info.GetShape();

    // ONNX Runtime ignores the alias for a graph output, so then the values must be copied.
    auto* output = context.GetOutput(0, shape).GetTensorMutableData<float>();
    if (output != values.data()) std::ranges::copy(values, output);
    if (*current_callback) (*current_callback)(tensor, {output, values.size()}, shape);
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

ObserveOperator::ObserveOperator() {
  GetAliasMap = alias_map;
  ReleaseAliasMap = [](int* /*inputs*/, int* /*outputs*/) {};
}

OrtStatusPtr ObserveOperator::CreateKernelV2(const OrtApi& api, const OrtKernelInfo* info, void** kernel) {
  std::int64_t tensor = 0;
  if (OrtStatusPtr status = api.KernelInfoGetAttribute_int64(info, tensor_attribute, &tensor)) return status;
  *kernel = std::make_unique<ObserveKernel>(static_cast<std::size_t>(tensor)).release();
  return nullptr;
}

const char* ObserveOperator::GetName() { return operator_name; }

}  // namespace onnxquant
