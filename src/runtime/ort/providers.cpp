#include "runtime/ort/providers.h"

#include <onnxruntime_cxx_api.h>

#include <mutex>
#include <set>

#include "base/error.h"
#include "base/formatting/enum_names.h"
#include "runtime/ort/library.h"

namespace onnxquant {
namespace {

using ProviderOptions = std::unordered_map<std::string, std::string>;

struct ProviderTraits {
  std::string name;     // ONNX Runtime's name for it.
  std::string package;  // The Python package that brings it.
  ProviderOptions defaults;
};

const ProviderTraits& provider_traits(Provider provider) {
  static const std::map<Provider, ProviderTraits> table{
      // A search for cuDNN's algorithms by timing is not repeatable, and TF32 would round what calibration measures.
      {Provider::cuda,
       {"CUDAExecutionProvider", "onnxruntime-gpu", {{"cudnn_conv_algo_search", "HEURISTIC"}, {"use_tf32", "0"}}}},
      // It ignores Q/DQ nodes without the first of these, and float16 without the second.
      {Provider::tensorrt,
       {"TensorrtExecutionProvider", "onnxruntime-gpu", {{"trt_int8_enable", "1"}, {"trt_fp16_enable", "1"}}}},
      // By default it leaves the first QuantizeLinear and the last DequantizeLinear to the CPU.
      {Provider::qnn, {"QNNExecutionProvider", "onnxruntime-qnn", {{"offload_graph_io_quantization", "0"}}}},
      {Provider::openvino, {"OpenVINOExecutionProvider", "onnxruntime-openvino"}}};
  return table.at(provider);
}

// A plug-in's Python package lies beside that of the runtime.
std::filesystem::path plug_in_of(const ExecutionProvider& provider) {
  if (!provider.library.empty()) return std::filesystem::absolute(provider.library);
  const std::filesystem::path packages = chosen_runtime().parent_path().parent_path().parent_path();
  const auto beside = packages / fmt::format("onnxruntime_{0}/libonnxruntime_providers_{0}.so", name_of(provider.id));
  return !packages.empty() && std::filesystem::exists(beside) ? beside : "";
}

std::vector<Ort::ConstEpDevice> devices_of(const std::string& name, const std::filesystem::path& plug_in) {
  static std::mutex mutex;
  static std::set<std::string> registered;
  const std::scoped_lock lock(mutex);
  if (!registered.contains(name)) runtime_environment().RegisterExecutionProviderLibrary(name.c_str(), plug_in);
  registered.insert(name);
  std::vector<Ort::ConstEpDevice> devices = runtime_environment().GetEpDevices();
  std::erase_if(devices, [&](const Ort::ConstEpDevice& device) { return device.EpName() != name; });
  if (devices.empty())
    throw Ort::Exception(fmt::format("{} offers no device for {}.", plug_in.string(), name), ORT_FAIL);
  return {devices.front()};
}

ProviderOptions options_with_defaults(const ExecutionProvider& provider, const std::filesystem::path& plug_in) {
  ProviderOptions options(provider.options.begin(), provider.options.end());
  options.insert(provider_traits(provider.id).defaults.begin(), provider_traits(provider.id).defaults.end());
  // HTP is the NPU. On x86, its library is an emulator.
  if (provider.id == Provider::qnn && !options.contains("backend_type"))
    options.try_emplace("backend_path", plug_in.parent_path() / "libQnnHtp.so");
  // The emulator would otherwise stand for an old chip without 16-bit weights. This is a Snapdragon X Elite.
  if (provider.id == Provider::qnn && !options.contains("soc_model") && !options.contains("htp_arch"))
    options.insert({{"soc_model", "60"}, {"htp_arch", "73"}});
  return options;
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

void append_provider(const ExecutionProvider& provider, Ort::SessionOptions& options) {
  if (provider.is_cpu()) return;
  const std::string& name = provider_traits(provider.id).name;
  const std::filesystem::path plug_in = plug_in_of(provider);
  const ProviderOptions own = options_with_defaults(provider, plug_in);
  if (!plug_in.empty()) {
    options.AppendExecutionProvider_V2(runtime_environment(), devices_of(name, plug_in), own);
  } else if (provider.id == Provider::cuda) {
    Ort::CUDAProviderOptions cuda;
    cuda.Update(own);
    options.AppendExecutionProvider_CUDA_V2(*cuda);
  } else if (provider.id == Provider::tensorrt) {
    Ort::TensorRTProviderOptions tensorrt;
    tensorrt.Update(own);
    options.AppendExecutionProvider_TensorRT_V2(*tensorrt);
  } else {
    options.AppendExecutionProvider(name, own);
  }
}

void require_provider(const ExecutionProvider& provider) {
  if (provider.is_cpu()) return;
  runtime_environment();
  const auto& [name, package, defaults] = provider_traits(provider.id);
  const std::vector<std::string> available = Ort::GetAvailableProviders();
  if (plug_in_of(provider).empty() && std::ranges::count(available, name) == 0) {
    reject(
        "ONNX Runtime {} has no {}. Give --runtime a Python environment with {}, or name its plug-in with "
        "--provider-library.",
        runtime_version(), name, package);
  }
  try {
    Ort::SessionOptions options;
    append_provider(provider, options);
  } catch (const Ort::Exception& error) {
    reject("ONNX Runtime {} cannot start {}: {}", runtime_version(), name, error.what());
  }
}

}  // namespace onnxquant
