#include "helpers/models.h"

#include <fmt/format.h>
#include <onnx/checker.h>
#include <onnx/defs/parser.h>

#include <algorithm>
#include <stdexcept>

#include "base/os/atomic_write.h"
#include "base/random.h"
#include "commands/options/settle.h"
#include "commands/stages.h"
#include "data/synthetic/random_samples.h"
#include "evaluation/metrics/difference.h"
#include "model/graph/index.h"
#include "model/graph/load.h"
#include "model/graph/proto.h"
#include "model/passes/prepare.h"
#include "model/tensor/convert.h"
#include "quant/targets/target.h"
#include "quant/targets/target_rules.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

class FeedReader : public SampleReader {
 public:
  explicit FeedReader(std::vector<Feed> feeds) : feeds_(std::move(feeds)) {}

  [[nodiscard]] std::size_t size() const override { return feeds_.size(); }

  Sample read(std::size_t index) override {
    Sample sample;
    for (const auto& [name, tensor] : feeds_[index]) {
      const auto bytes = tensor.data().bytes();
      sample[name] = {.element_type = static_cast<std::int32_t>(tensor.type()),
                      .shape = tensor.shape(),
                      .bytes = {bytes.begin(), bytes.end()}};
    }
    return sample;
  }

 private:
  std::vector<Feed> feeds_;
};

std::vector<std::string> signature(const Model& model) {
  std::vector<std::string> names;
  for (const auto* infos : {&model.graph.inputs, &model.graph.outputs}) {
    for (const ValueInfo& info : *infos) names.push_back(fmt::format("{} {}", info.name, name_of(info.type.element)));
  }
  return names;
}

}  // namespace

Model parse_raw_model(const std::string& text) {
  onnx::ModelProto proto;
  const auto status = onnx::OnnxParser::Parse(proto, text.c_str());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  return load_model(proto).model;
}

Model parse_model(const std::string& graph, const Weights& weights, std::int64_t opset) {
  Model model =
      parse_raw_model(fmt::format(R"(<ir_version: {}, opset_import: ["": {}, "com.microsoft": 1, "local": 1]> {})",
                                  opset > 18 ? 10 : 8, opset, graph));
  for (std::uint64_t seed = 0; const auto& [name, shape] : weights) {
    model.graph.initializers.push_back({.name = name, .tensor = random_tensor(shape, seed++, -0.5, 0.5)});
  }
  normalize(model);
  return model;
}

Tensor random_tensor(const Shape& shape, std::uint64_t seed, double low, double high) {
  Random random(seed);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = static_cast<float>(low + ((high - low) * random.uniform()));
  return Tensor::of(shape, std::move(values));
}

Tensor& initializer(Model& model, const std::string& name) {
  const auto found = std::ranges::find(model.graph.initializers, name, &Initializer::name);
  if (found == model.graph.initializers.end()) throw std::out_of_range("no initializer " + name);
  return found->tensor;
}

Feed random_feed(const Model& model, std::uint64_t seed, const std::vector<std::string>& dims) {
  Log log;
  Feed feed = random_samples(model, {.size = 1, .seed = seed, .dims = dims}, log)->read(0);
  for (std::uint64_t stream = 100 * (seed + 1); auto& [name, tensor] : feed) {
    if (is_floating(tensor.type())) tensor = convert(random_tensor(tensor.shape(), stream++), tensor.type());
  }
  return feed;
}

std::vector<Tensor> run(const Model& model, const Feed& feed, bool fused) {
  return Session(model, {.optimize = fused}).run(feed);
}

Model without_saturation(Model model) {
  Editor editor(model);
  if (!sums_cannot_saturate(editor)) return model;
  for (const Node* node : all_nodes(model.graph)) {
    if (!node->is("DequantizeLinear") && !node->is("MatMulInteger")) continue;
    const std::size_t weight = node->is("MatMulInteger") ? 1 : 0;
    const Tensor* stored = editor.constant(node->input(weight));
    if (!stored || stored->type() != ElementType::int8) continue;
    for (const std::size_t input : {weight, weight + 2}) {  // The weight, and its zero point.
      const Tensor& tensor = *editor.constant(node->input(input));
      std::vector<std::int64_t> values = to_integers(tensor);
      for (std::int64_t& value : values) value += 128;
      editor.set_constant_input(*node, input, "unsigned", from_integers(ElementType::uint8, tensor.shape(), values));
    }
  }
  model.graph.value_infos.clear();
  return model;
}

double sqnr_db(const Model& expected, const Model& actual, const Feed& feed, bool fused) {
  const std::vector<Tensor> wanted = run(expected, feed);
  const std::vector<Tensor> got = run(actual, feed, fused);
  double worst = sqnr_limit_db;
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    const OutputAccuracy accuracy = Difference(wanted[at], got.at(at)).accuracy("");
    worst = std::min(worst, accuracy.sqnr_db.value_or(accuracy.agreement == 1 ? sqnr_limit_db : -sqnr_limit_db));
  }
  return worst;
}

std::vector<std::string> op_types(const Model& model) {
  std::vector<std::string> types;
  for (const Node* node : all_nodes(model.graph)) types.push_back(node->op_type);
  return types;
}

std::vector<std::string> executed_op_types(const Model& model) {
  const Session session(model, {.lists_kernels = true});
  std::vector<std::string> types;
  for (const Kernel& kernel : session.kernels()) types.push_back(kernel.op_type);
  return types;
}

const Node& find_node(const Model& model, const std::string& name) {
  const Node* node = GraphIndex(model).node_named(name);
  if (node == nullptr) throw std::out_of_range("no node " + name);
  return *node;
}

std::string full_check(const Model& model) {
  try {
    onnx::checker::check_model(to_proto(model), /*full_check=*/true);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

Quantized quantized(const Model& model, const Options& options, std::vector<Feed> feeds) {
  for (std::uint64_t seed = feeds.empty() ? 0 : 32; seed < 32; ++seed) feeds.push_back(random_feed(model, seed));
  FeedReader reader(std::move(feeds));
  Arguments arguments{options};
  arguments.options.verify = false;
  // The tests' models are so small that integers would pay in none of them.
  if (options.plan.empty()) arguments.options.float_where_faster = options.float_where_faster.value_or(false);
  // Without a target, a test starts from plain uint8.
  if (!names_format(options) && !options.target) arguments.options.precision = Precision::int8;
  Log log;
  settle_without_formats(arguments, /*has_reader=*/true);
  settle(arguments, {.samples = Facts::Samples::real}, log);
  const DataOptions data = data_options_of(arguments, {}, &reader);
  StageOptions stages = stage_options_of(arguments, data);
  if (!options.save_calibration.empty())
    stages.save_statistics = [&](std::string text) { write_file(options.save_calibration, std::move(text)); };
  StagesResult done = run_and_assess(model, arguments, stages, *direct_workload(data), log);
  Quantized outcome{std::move(done.outcome), std::move(done.model)};
  if (const std::string fault = full_check(outcome.model); !fault.empty()) throw std::logic_error(fault);
  const bool changes_io = options.integer_io || options.keep_io_types == false;
  if (!changes_io && signature(outcome.model) != signature(model))
    throw std::logic_error("the inputs or outputs changed");
  return outcome;
}

Model close_after(const Model& model, const Options& options, double least_db) {
  Model result = quantized(model, options).model;

  for (const bool fused : {false, true}) {
    if (const double found = sqnr_db(model, fused ? without_saturation(result) : result, random_feed(model), fused);
        found < least_db) {
      throw std::logic_error(fmt::format("{:.1f} dB {}, and not {}", found, fused ? "fused" : "as written", least_db));
    }
  }
  return result;
}

Dequantized dequantized_input(const Model& model, const std::string& node, std::size_t input) {
  const GraphIndex index(model);
  const Node* dequantizer = index.producer(find_node(model, node).input(input), "DequantizeLinear");
  if (dequantizer == nullptr) throw std::logic_error(fmt::format("input {} of {} is not quantized", input, node));
  const Tensor* values = index.constant(dequantizer->input(0));
  return {.values = values ? std::optional(*values) : std::nullopt,
          .scale = *index.constant(dequantizer->input(1)),
          .zero_point = *index.constant(dequantizer->input(2)),
          .axis = dequantizer->integer("axis", 1)};
}

bool reads_dequantized(const Model& model, const std::string& node, std::size_t input) {
  return GraphIndex(model).producer(find_node(model, node).input(input), "DequantizeLinear") != nullptr;
}

Model perceptron() {
  return parse_model(R"(g (float[batch,16] x) => (float[batch,4] y) {
      [fc1] m1 = MatMul(x, w1)  a1 = Add(m1, b1)  r1 = Relu(a1)
      [fc2] m2 = MatMul(r1, w2)  y = Add(m2, b2) })",
                     {{"w1", {16, 32}}, {"b1", {32}}, {"w2", {32, 4}}, {"b2", {4}}});
}

Model residual_net() {
  return parse_model(R"(g (float[1,3,12,12] x) => (float[1,10] y) {
      [stem] c1 = Conv<pads=[1,1,1,1]>(x, w1, b1)  r1 = Relu(c1)
      p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r1)
      [inner] c2 = Conv<pads=[1,1,1,1]>(p, w2, b2)  r2 = Relu(c2)
      [outer] c3 = Conv(r2, w3)  [sum] s = Add(c3, p)  r3 = Relu(s)
      mean = GlobalAveragePool(r3)  flat = Flatten(mean)
      [head] y = Gemm<transB=1>(flat, w4, b4) })",
                     {{"w1", {8, 3, 3, 3}},
                      {"b1", {8}},
                      {"w2", {8, 8, 3, 3}},
                      {"b2", {8}},
                      {"w3", {8, 8, 1, 1}},
                      {"w4", {10, 8}},
                      {"b4", {10}}});
}

}  // namespace onnxquant
