#include "runtime/ort/providers.h"

#include <onnxruntime_cxx_api.h>

#include <mutex>
#include <set>

#include "base/error.h"
#include "base/formatting/enum_names.h"
#include "base/formatting/text.h"
#include "base/os/matching_paths.h"
#include "base/os/shared_library.h"
#include "model/graph/proto.h"
#include "model/ops/quantizes.h"
#include "runtime/ort/library.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

struct ProviderTraits {
  std::string name;     // ONNX Runtime's name for it.
  std::string package;  // The Python package that brings it.
  fs::path plug_in;     // Where that package has its plug-in, if it is one.
  std::map<std::string, std::string> defaults;
  std::string without_device;  // The advice if it finds no device.
};

const ProviderTraits& provider_traits(Provider provider) {
  constexpr const char* needs_gpu =
      "It needs an NVIDIA GPU with its driver, and the libraries of onnxruntime-gpu[cuda,cudnn].";
  static const std::map<Provider, ProviderTraits> table{
      // A search for cuDNN's algorithms by timing is not repeatable, and TF32 would round what calibration measures.
      {Provider::cuda,
       {.name = "CUDAExecutionProvider",
        .package = "onnxruntime-gpu",
        .defaults = {{"cudnn_conv_algo_search", "HEURISTIC"}, {"use_tf32", "0"}},
        .without_device = needs_gpu}},
      {Provider::tensorrt,
       {.name = "TensorrtExecutionProvider",
        .package = "onnxruntime-gpu",
        .without_device = fmt::format("{} It also needs those of the package tensorrt.", needs_gpu)}},
      // By default it leaves the first QuantizeLinear and the last DequantizeLinear to the CPU.
      {Provider::qnn,
       {.name = "QNNExecutionProvider",
        .package = "onnxruntime-qnn",
        .plug_in = "onnxruntime_qnn/libonnxruntime_providers_qnn.so",
        .defaults = {{"offload_graph_io_quantization", "0"}}}},
      {Provider::openvino,
       {.name = "OpenVINOExecutionProvider",
        .package = "onnxruntime-ep-openvino or onnxruntime-openvino",
        .plug_in = "onnxruntime_ep_openvino/libonnxruntime_providers_openvino_plugin.so",
        .defaults = {{"device_type", "CPU"}},
        .without_device =
            "The plug-in offers only Intel's devices. On another CPU, use the package onnxruntime-openvino."}},
      {Provider::webgpu,
       {.name = "WebGpuExecutionProvider",
        .package = "onnxruntime-ep-webgpu",
        .plug_in = "onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so",
        .without_device = "It needs a GPU with a Vulkan driver."}}};
  return table.at(provider);
}

// Returns the folder of Python packages that the runtime is from. It is empty for the bundled one.
fs::path packages_folder() { return chosen_runtime().parent_path().parent_path().parent_path(); }

fs::path plug_in_of(const ExecutionProvider& provider) {
  if (!provider.library.empty()) return fs::absolute(provider.library);
  const fs::path& name = provider_traits(provider.id).plug_in;
  return !packages_folder().empty() && !name.empty() && fs::exists(packages_folder() / name) ? packages_folder() / name
                                                                                             : "";
}

// pip installs NVIDIA's libraries where the loader does not look. It finds one that is loaded already by its name.
void load_nvidia_libraries(Provider provider) {
  if (packages_folder().empty()) return;
  const auto load = [](std::string_view folder, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      for (const fs::path& file : matching_paths(packages_folder(), fmt::format("{}/lib{}.so.*", folder, name)))
        std::ignore = SharedLibrary(file.c_str());
    }
  };
  // Each comes after those that it needs.
  load("nvidia/*/lib", {"cudart", "nvJitLink", "nvrtc", "cublasLt", "cublas", "curand", "cufft", "cudnn"});
  if (provider == Provider::tensorrt) load("tensorrt*libs", {"nvinfer", "nvinfer_plugin", "nvonnxparser"});
}

// OpenVINO's plug-in has a device for each of its own, such as CPU and NPU, in the place of the option `device_type`.
Ort::ConstEpDevice device_of(const std::string& name, const fs::path& plug_in, std::string_view kind) {
  static std::mutex mutex;
  static std::set<std::string> registered;
  const std::scoped_lock lock(mutex);
  if (!registered.contains(name)) runtime_environment().RegisterExecutionProviderLibrary(name.c_str(), plug_in);
  registered.insert(name);
  for (const Ort::ConstEpDevice& device : runtime_environment().GetEpDevices()) {
    const char* own_kind = device.EpMetadata().GetValue("ov_device");
    if (device.EpName() == name && (!own_kind || own_kind == kind)) return device;
  }
  throw Ort::Exception(fmt::format("{} offers no such device.", plug_in.string()), ORT_FAIL);
}

// TensorRT ignores Q/DQ nodes without `trt_int8_enable`. With it and without them, it wants a calibration table.
void add_tensorrt_precisions(const Model& model, std::map<std::string, std::string>& options) {
  const bool quantizes = quantizes_activations(model);
  bool has_halves = false;
  for_each_graph(model.graph, [&](const Graph& graph) {
    for (const Initializer& stored : graph.initializers) has_halves |= stored.tensor.type() == ElementType::float16;
  });
  if (quantizes) options.try_emplace("trt_int8_enable", "1");
  if (quantizes || has_halves) options.try_emplace("trt_fp16_enable", "1");
}

void run_tiny_model(const ExecutionProvider& provider) {
  const Tensor ones = Tensor::of({1, 1, 1, 1}, std::vector{1.0F});
  Model model{.ir_version = 7, .opsets = {{.version = 13}}};
  model.graph = named_graph("trial");
  model.graph.inputs = {{.name = "x", .type = type_of(ones)}};
  model.graph.outputs = {{.name = "y", .type = type_of(ones)}};
  model.graph.initializers = {{"w", ones}};
  model.graph.nodes = {{.op_type = "Conv", .inputs = {"x", "w"}, .outputs = {"y"}, .name = "conv"}};
  std::ignore = Session(model, {.provider = provider}).run({{"x", ones}});
}

}  // namespace

Ort::Env& runtime_environment() {
  load_runtime();
  // It is never destroyed, because the runtime's own statics may be gone by then.
  static auto* const environment = [] {
    auto* made = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "onnxquant");  // NOLINT(cppcoreguidelines-owning-memory)
    made->DisableTelemetryEvents();
    return made;
  }();
  return *environment;
}

ExecutionProvider ExecutionProvider::for_float() const {
  if (id == Provider::qnn) return {};
  ExecutionProvider in_float = *this;
  std::erase_if(in_float.options, [](const auto& option) { return option.first.starts_with("trt_int8_"); });
  return in_float;
}

std::map<std::string, std::string> provider_options(const ExecutionProvider& provider, const Model& model,
                                                    std::size_t threads) {
  std::map<std::string, std::string> options = provider.options;
  options.insert(provider_traits(provider.id).defaults.begin(), provider_traits(provider.id).defaults.end());
  if (provider.id == Provider::tensorrt) add_tensorrt_precisions(model, options);
  // OpenVINO has threads of its own.
  if (provider.id == Provider::openvino && options.at("device_type") == "CPU")
    options.try_emplace("load_config", fmt::format(R"({{"CPU": {{"INFERENCE_NUM_THREADS": "{}"}}}})", threads));
  // HTP is the NPU. On x86, its library is an emulator.
  if (provider.id == Provider::qnn && !options.contains("backend_type"))
    options.try_emplace("backend_path", plug_in_of(provider).parent_path() / "libQnnHtp.so");
  // The emulator would otherwise stand for an old chip without 16-bit weights. This is a Snapdragon X Elite.
  if (provider.id == Provider::qnn && !options.contains("soc_model") && !options.contains("htp_arch"))
    options.insert({{"soc_model", "60"}, {"htp_arch", "73"}});
  return options;
}

void append_provider(const ExecutionProvider& provider, const Model& model, std::size_t threads,
                     Ort::SessionOptions& options) {
  if (provider.is_cpu()) return;
  const std::string& name = provider_traits(provider.id).name;
  const std::map<std::string, std::string> chosen = provider_options(provider, model, threads);
  std::unordered_map<std::string, std::string> own(chosen.begin(), chosen.end());
  if (const fs::path plug_in = plug_in_of(provider); !plug_in.empty()) {
    const std::string kind = provider.id == Provider::openvino ? own.extract("device_type").mapped() : "";
    options.AppendExecutionProvider_V2(runtime_environment(), {device_of(name, plug_in, kind)}, own);
  } else if (provider.id == Provider::cuda) {
    Ort::CUDAProviderOptions cuda;
    cuda.Update(own);
    options.AppendExecutionProvider_CUDA_V2(*cuda);
  } else if (provider.id == Provider::tensorrt) {
    Ort::TensorRTProviderOptions tensorrt;
    tensorrt.Update(own);
    options.AppendExecutionProvider_TensorRT_V2(*tensorrt);
    // As in an application, the nodes that TensorRT refuses stay on the GPU.
    ExecutionProvider cuda{Provider::cuda};
    if (own.contains("device_id")) cuda.options["device_id"] = own.at("device_id");
    append_provider(cuda, model, threads, options);
  } else {
    options.AppendExecutionProvider(name, own);
  }
}

void require_provider(const ExecutionProvider& provider) {
  if (provider.is_cpu()) return;
  runtime_environment();
  const ProviderTraits& own = provider_traits(provider.id);
  const std::vector<std::string> available = Ort::GetAvailableProviders();
  if (plug_in_of(provider).empty() && std::ranges::count(available, own.name) == 0) {
    reject(
        "ONNX Runtime {} has no {}. Give --runtime a Python environment with {}, or name its plug-in with "
        "--provider-library.",
        runtime_version(), own.name, own.package);
  }
  try {
    if (provider.id == Provider::cuda || provider.id == Provider::tensorrt) load_nvidia_libraries(provider.id);
    Ort::SessionOptions options;
    append_provider(provider, {}, 1, options);
    if (const ExecutionProvider in_float = provider.for_float(); !in_float.is_cpu()) run_tiny_model(in_float);
  } catch (const std::exception& error) {
    reject("ONNX Runtime {} cannot start {}: {}{}{}", runtime_version(), own.name, trim(error.what()),
           own.without_device.empty() ? "" : "\n", own.without_device);
  }
}

}  // namespace onnxquant
