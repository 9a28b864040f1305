#include "runtime/ort/loaded_graph.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <future>
#include <semaphore>
#include <unordered_set>

#include "base/error.h"
#include "base/hash_map.h"
#include "base/os/resources.h"
#include "base/os/system.h"
#include "model/graph/exported_form.h"
#include "model/graph/proto.h"
#include "runtime/ort/values.h"

namespace onnxquant {
namespace {

Ort::SessionOptions configure(const Model& model, const SessionOptions& options, bool is_piece) {
  Ort::SessionOptions configured;
  configured.SetIntraOpNumThreads(static_cast<int>(options.threads));
  configured.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  if (!options.optimize) configured.SetGraphOptimizationLevel(ORT_DISABLE_ALL).DisableCpuMemArena();

  // With a memory arena, each piece of a cut graph would hold on to its own peak memory.
  if (is_piece || !options.keeps_memory) configured.DisableCpuMemArena().DisableMemPattern();

  // The optimizer cannot read borrowed weights.
  if (options.borrows_weights) configured.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  if (options.borrows_weights && !options.packs_borrowed) configured.AddConfigEntry("session.disable_prepacking", "1");
  append_provider(options.provider, model, options.threads, configured);
  return configured;
}

// ONNX Runtime reveals its optimized graph only by saving it, so this has it saved, without weights, and reads it.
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
                       .domain = node.domain(),
                       .has_weight = std::ranges::any_of(
                           node.input(), [&](const std::string& name) { return weights.contains(name); })});
    }
  }

  ScratchFile graph_{ScratchFile::Content::kept};
  ScratchFile weights_{ScratchFile::Content::discarded};
};

// Unless it borrows the weights, the runtime first copies them, and then packs its copies. That is the peak of memory,
// so while this exists, it keeps releasing the pages of those that lie in a mapped file.
class PageReleaser {
 public:
  explicit PageReleaser(std::span<const Tensor> weights) : weights_(weights) {
    constexpr auto pause = std::chrono::milliseconds(100);
    if (std::ranges::none_of(weights, [](const Tensor& weight) { return weight.data().is_mapped(); })) return;
    repeater_ = std::async(std::launch::async, [this, pause] {
      while (!is_over_.try_acquire_for(pause)) release();
    });
  }
  PageReleaser(const PageReleaser&) = delete;
  PageReleaser& operator=(const PageReleaser&) = delete;
  ~PageReleaser() {
    is_over_.release();
    release();
  }

 private:
  void release() const {
    for (const Tensor& weight : weights_) release_if_mapped(weight.data());
  }

  std::span<const Tensor> weights_;
  std::binary_semaphore is_over_{0};
  std::future<void> repeater_;  // Its destructor waits for the thread.
};

ElementType type_of(const Ort::TypeInfo& info) {
  if (info.GetONNXType() != ONNX_TYPE_TENSOR) return ElementType::undefined;
  return static_cast<ElementType>(info.GetTensorTypeAndShapeInfo().GetElementType());
}

}  // namespace

LoadedGraph::LoadedGraph(const Model& given, const Context& context) {
  const std::optional<Model> exported = exported_form(given);
  const Model& model = exported ? *exported : given;
  const SessionOptions& options = *context.options;
  for (const ValueInfo& input : model.graph.inputs) inputs_.push_back(input.name);
  for (const ValueInfo& output : model.graph.outputs) outputs_.push_back(output.name);

  // Loading is when memory peaks, and what earlier stages have freed is too scattered to hold the weights. For a
  // smaller model, it is not worth the page faults that follow.
  if (constexpr std::uint64_t large = std::uint64_t{48} << 20U; weight_bytes(model) > large) release_free_memory();
  Ort::SessionOptions configured = configure(model, options, context.is_piece);
  if (context.operators) configured.Add(context.operators);
  const std::string bytes = share_weights(model, configured, options.borrows_weights);
  std::optional<ExecutedGraph> executed;
  if (options.lists_kernels) executed.emplace(configured);
  if (options.profiles) configured.EnableProfiling((profile_folder_.emplace().path() / "profile").c_str());
  {
    const PageReleaser releaser(weights_);
    session_ = Ort::Session(runtime_environment(), bytes.data(), bytes.size(), configured);
  }
  if (!options.borrows_weights) {
    weight_views_.clear();
    weights_.clear();
  }
  if (profile_folder_) profile_ = profile_folder_->detach_file();
  if (executed) kernels_ = executed->kernels();
}

// Serializes the model. Large initializers of the main graph are passed from memory; those of subgraphs cannot be.
std::string LoadedGraph::share_weights(const Model& model, Ort::SessionOptions& options, bool borrowed) {
  HashSet<std::string_view> shareable;
  for (const Initializer& stored : model.graph.initializers) shareable.insert(stored.name);
  // The runtime drops an initializer that nothing reads, and then misses it.
  HashSet<std::string_view> read(outputs_.begin(), outputs_.end());
  for (const Node* node : all_nodes(model.graph)) read.insert(node->inputs.begin(), node->inputs.end());
  std::erase_if(shareable, [&](std::string_view name) { return !read.contains(name); });
  for (const ValueInfo& input : model.graph.inputs) shareable.erase(input.name);

  std::vector<std::string> names;
  const auto share = [&](const std::string& name, const Tensor& tensor) -> std::optional<ExternalData> {
    if (tensor.data().size() < small_tensor_bytes || !shareable.contains(name)) return std::nullopt;
    names.push_back(name);
    weight_views_.push_back(view_of(weights_.emplace_back(tensor)));
    // The place of a borrowed weight is never read, but ONNX Runtime 1.32 insists that it exists.
    return ExternalData{.location = borrowed ? "." : "memory", .length = tensor.data().size()};
  };
  std::string bytes;
  if (!to_proto(model, share).SerializeToString(&bytes)) fail("the model's subgraphs hold over 2 GiB of weights.");
  for (std::size_t at = 0; borrowed && at < names.size(); ++at)
    options.AddInitializer(names[at].c_str(), weight_views_[at]);
  if (!borrowed && !names.empty()) options.AddExternalInitializers(names, weight_views_);
  return bytes;
}

void LoadedGraph::run(Values& values) const {
  std::vector<const char*> input_names;
  std::vector<const OrtValue*> inputs;
  for (const std::string& name : inputs_) {
    const auto found = values.find(name);
    if (found == values.end()) continue;
    input_names.push_back(name.c_str());
    inputs.push_back(found->second);
  }
  std::vector<const char*> output_names(outputs_.size());
  std::ranges::transform(outputs_, output_names.begin(), &std::string::c_str);
  std::vector<OrtValue*> outputs(outputs_.size());
  Ort::ThrowOnError(Ort::GetApi().Run(session_, nullptr, input_names.data(), inputs.data(), inputs.size(),
                                      output_names.data(), outputs.size(), outputs.data()));
  for (std::size_t at = 0; at < outputs.size(); ++at) values.insert_or_assign(outputs_[at], Ort::Value(outputs[at]));
}

std::map<std::string, ElementType> LoadedGraph::output_types() const {
  std::map<std::string, ElementType> types;
  for (std::size_t at = 0; const std::string& name : session_.GetOutputNames())
    types[name] = type_of(session_.GetOutputTypeInfo(at++));
  return types;
}

std::string LoadedGraph::end_profile() {
  std::ignore = session_.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions());
  return std::string(read_file(profile_).text());
}

}  // namespace onnxquant
