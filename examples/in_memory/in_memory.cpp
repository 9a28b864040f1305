// Quantizes a ModelProto with samples from the program's own reader. No file is read or written.

#include <onnx/defs/parser.h>
#include <onnx/onnx_pb.h>
#include <onnxquant/quantize.h>

#include <cmath>
#include <iostream>
#include <span>

namespace {

constexpr int width = 64;

onnx::ModelProto make_model() {
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, R"(<ir_version: 8, opset_import: ["" : 17]>
    layer (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) })");
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  onnx::TensorProto& weight = *model.mutable_graph()->add_initializer();
  weight.set_name("w");
  weight.set_data_type(onnx::TensorProto::FLOAT);
  weight.add_dims(width);
  weight.add_dims(width);
  for (int at = 0; at < width * width; ++at) weight.add_float_data(std::sin(static_cast<float>(at * at)));
  return model;
}

class Waves : public onnxquant::SampleReader {
 public:
  [[nodiscard]] std::size_t size() const override { return 32; }

  onnxquant::Sample read(std::size_t index) override {
    std::vector<float> values(width);
    for (std::size_t at = 0; at < values.size(); ++at) values[at] = std::sin(static_cast<float>(at * (index + 1)));
    const auto bytes = std::as_bytes(std::span(values));
    return {
        {"x", {.element_type = onnx::TensorProto::FLOAT, .shape = {1, width}, .bytes = {bytes.begin(), bytes.end()}}}};
  }
};

}  // namespace

int main() {
  try {
    onnxquant::Options options;
    options.precision = onnxquant::Precision::int8;
    options.per_channel = true;
    options.min_sqnr = 30;
    Waves samples;
    onnx::ModelProto quantized;
    const onnxquant::Result result = onnxquant::quantize(make_model(), quantized, options, &samples);
    for (const std::string& warning : result.warnings) std::cerr << "warning: " << warning << '\n';
    for (const onnx::NodeProto& node : quantized.graph().node()) std::cout << node.op_type() << '\n';
    std::cout << result.samples << " samples, " << result.outputs.at(0).sqnr_db.value_or(0) << " dB\n";
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
