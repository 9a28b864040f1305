#include "runtime/session.h"

#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <unordered_set>

#include "graph/proto.h"
#include "runtime/observer.h"
#include "runtime/values.h"
#include "support/error.h"
#include "support/scratch_file.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {
namespace {

// The runtime's messages hold source paths, signatures and the failed condition. Users need what follows them.
std::string explain(const Ort::Exception& error) {
  std::string text(trim(error.what()));
  constexpr std::string_view condition_end = " was false. ";
  const std::size_t source = std::min(text.find(".cc:"), text.find(".h:"));
  if (source != std::string::npos) {
    const std::size_t start = text.find_last_of(' ', source) + 1;
    const std::size_t condition = text.find(condition_end, source);
    const std::size_t signature = text.find(") ", source);
    if (condition != std::string::npos && condition + condition_end.size() < text.size()) {
      text.erase(start, condition + condition_end.size() - start);
    } else if (signature != std::string::npos) {
      text.erase(start, signature + 2 - start);
    }
  }
  std::ranges::replace(text, '\n', ' ');
  return text.ends_with('.') ? text : text + '.';
}

Ort::SessionOptions configure(const SessionOptions& options) {
  Ort::SessionOptions configured;
  configured.SetIntraOpNumThreads(static_cast<int>(options.threads));
  configured.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  if (!options.optimize) configured.SetGraphOptimizationLevel(ORT_DISABLE_ALL).DisableCpuMemArena();

  // The optimizer cannot read borrowed weights, and packing would copy them.
  if (options.borrows_weights)
    configured.SetGraphOptimizationLevel(ORT_DISABLE_ALL).AddConfigEntry("session.disable_prepacking", "1");
  if (options.provider == Provider::cuda) {
    OrtCUDAProviderOptions cuda;
    cuda.cudnn_conv_algo_search = OrtCudnnConvAlgoSearchHeuristic;  // Timing each algorithm would not repeat.
    configured.AppendExecutionProvider_CUDA(cuda);
  }
  return configured;
}

// The runtime shows its graph only by saving it. The weights of that copy go nowhere.
class ExecutedGraph {
 public:
  explicit ExecutedGraph(Ort::SessionOptions& options) {
    options.SetOptimizedModelFilePath(graph_.path().c_str());
    options.AddConfigEntry("session.save_model_format", "ONNX");
    options.AddConfigEntry("session.optimized_model_external_initializers_file_name",
                           weights_.path().filename().c_str());
  }

  [[nodiscard]] std::vector<Kernel> kernels() const {
    onnx::ModelProto proto;
    if (!proto.ParseFromString(read_file(graph_.path()).text()))
      fail("ONNX Runtime saved a graph that cannot be read.");
    std::vector<Kernel> found;
    add_kernels(proto.graph(), {}, found);
    return found;
  }

 private:
  static void add_kernels(const onnx::GraphProto& graph, std::unordered_set<std::string_view> weights,
                          std::vector<Kernel>& found) {
    for (const onnx::TensorProto& stored : graph.initializer()) {
      if (stored.dims_size() > 1) weights.insert(stored.name());
    }
    for (const onnx::NodeProto& node : graph.node()) {
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) add_kernels(attribute.g(), weights, found);
      }
      found.push_back({.op_type = node.op_type(),
                       .has_weight = std::ranges::any_of(
                           node.input(), [&](const std::string& name) { return weights.contains(name); })});
    }
  }

  ScratchFile graph_{ScratchFile::Content::kept};
  ScratchFile weights_{ScratchFile::Content::discarded};
};

}  // namespace

struct Session::State {
  // Members are destroyed from the last up, and the session needs all before it.
  Ort::Env environment{ORT_LOGGING_LEVEL_FATAL, "onnxquant"};
  std::unique_ptr<ObserverOperator> observer;
  std::vector<Tensor> weights;
  std::vector<Ort::Value> weight_views;
  std::vector<std::string> outputs;
  std::vector<Kernel> kernels;
  std::optional<ScratchFolder> profile_folder;
  std::filesystem::path profile;
  Ort::Session session{nullptr};

  // The runtime takes the main graph's large initializers from memory; those of subgraphs must be in the message.
  std::string share_weights(const Model& model, Ort::SessionOptions& options, bool borrowed) {
    std::unordered_set<std::string> shareable;
    for (const Initializer& stored : model.graph.initializers) shareable.insert(stored.name);
    for (const ValueInfo& input : model.graph.inputs) shareable.erase(input.name);

    std::vector<std::string> names;
    const auto share = [&](const std::string& name, const Tensor& tensor) -> std::optional<ExternalData> {
      if (tensor.data().size() < small_tensor_bytes || !shareable.contains(name)) return std::nullopt;
      names.push_back(name);
      weight_views.push_back(view_of(weights.emplace_back(tensor)));
      return ExternalData{.location = "memory", .length = tensor.data().size()};
    };
    std::string bytes;
    if (!to_proto(model, share).SerializeToString(&bytes)) fail("the model's subgraphs hold over 2 GiB of weights.");
    for (std::size_t at = 0; borrowed && at < names.size(); ++at)
      options.AddInitializer(names[at].c_str(), weight_views[at]);
    if (!borrowed && !names.empty()) options.AddExternalInitializers(names, weight_views);
    return bytes;
  }
};

Session::Session(const Model& model, SessionOptions options) {
  try {
    state_ = std::make_unique<State>();
    state_->environment.DisableTelemetryEvents();
    for (const ValueInfo& output : model.graph.outputs) state_->outputs.push_back(output.name);

    Ort::SessionOptions configured = configure(options);

    std::string bytes;
    if (options.observed.empty()) {
      bytes = state_->share_weights(model, configured, options.borrows_weights);
    } else {
      state_->observer = std::make_unique<ObserverOperator>(std::move(options.observer));
      configured.Add(state_->observer->domain());
      bytes = state_->share_weights(with_observers(model, options.observed), configured, options.borrows_weights);
    }
    std::optional<ExecutedGraph> executed;
    if (options.lists_kernels) executed.emplace(configured);
    if (options.profiles) configured.EnableProfiling((state_->profile_folder.emplace().path() / "profile").c_str());
    state_->session = Ort::Session(state_->environment, bytes.data(), bytes.size(), configured);
    if (options.profiles) state_->profile = state_->profile_folder->detach_file();
    if (executed) state_->kernels = executed->kernels();
  } catch (const Ort::Exception& error) {
    fail("ONNX Runtime {} cannot load it: {}", runtime_version(), explain(error));
  }
}

Session::Session(Session&& other) noexcept = default;
Session::~Session() = default;

const std::vector<Kernel>& Session::kernels() const { return state_->kernels; }

std::string Session::end_profile() {
  std::ignore = state_->session.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions());
  return std::string(read_file(state_->profile).text());
}

std::vector<Tensor> Session::run(const Feed& feed) const {
  try {
    std::vector<const char*> input_names;
    std::vector<Ort::Value> inputs;
    for (const auto& [name, tensor] : feed) {
      input_names.push_back(name.c_str());
      inputs.push_back(view_of(tensor));
    }
    std::vector<const char*> output_names;
    for (const std::string& name : state_->outputs) output_names.push_back(name.c_str());

    std::vector<Tensor> outputs;
    for (Ort::Value& value : state_->session.Run(Ort::RunOptions{}, input_names.data(), inputs.data(), inputs.size(),
                                                 output_names.data(), output_names.size())) {
      outputs.push_back(to_tensor(value));
    }
    return outputs;
  } catch (const Ort::Exception& error) {
    fail("ONNX Runtime cannot run it: {}", explain(error));
  }
}

void require_provider(Provider provider) {
  if (provider == Provider::cpu) return;
  const std::vector<std::string> available = Ort::GetAvailableProviders();
  if (std::ranges::find(available, "CUDAExecutionProvider") != available.end()) return;
  reject(
      "--provider cuda: this ONNX Runtime {} was built without CUDA; it has {}. Use --provider cpu, or build "
      "onnxquant against a CUDA build of ONNX Runtime.",
      runtime_version(), fmt::join(available, ", "));
}

std::string runtime_version() { return Ort::GetVersionString(); }

}  // namespace onnxquant
