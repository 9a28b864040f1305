#include <onnx/onnx_pb.h>

#include <csignal>
#include <cstring>
#include <stdexcept>

#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/graph/proto.h"
#include "onnxquant/quantize.h"

namespace onnxquant {
namespace {

class Ramps : public SampleReader {
 public:
  [[nodiscard]] std::size_t size() const override { return 5; }

  Sample read(std::size_t index) override {
    if (index == breaks_at) throw std::domain_error("the reader's own");
    const std::vector<float> values(16, static_cast<float>(std::min<std::size_t>(index + 1, 4)) * 2.55F / 4);
    const auto bytes = std::as_bytes(std::span(values));
    return {{"x", {.shape = {1, 16}, .bytes = {bytes.begin(), bytes.end()}}}};
  }

  std::size_t breaks_at = 99;
};

TEST(Library, QuantizesInMemoryAndLeavesTheSourceUnchanged) {
  const onnx::ModelProto source = to_proto(perceptron());
  const std::string before = source.SerializeAsString();
  onnx::ModelProto output;
  Ramps reader;
  const Result result = quantize(source, output, {.precision = Precision::int8}, &reader);

  EXPECT_EQ(source.SerializeAsString(), before);
  EXPECT_EQ(result.samples, 4U);
  EXPECT_EQ(result.size_bytes.after, output.ByteSizeLong());
  EXPECT_GT(result.outputs.at(0).sqnr_db, 25);
  EXPECT_FLOAT_EQ(dequantized_input(load_model(output).model, "fc1", 0).scale.values<float>()[0], 0.01F);
}

TEST(Library, AFileAndAMessageGiveTheSameBytes) {
  const Folder folder;
  onnx::ModelProto output;
  quantize(to_proto(residual_net()), output);
  quantize(folder.save("m.onnx", residual_net()), "");
  EXPECT_EQ(folder.read("m_qdq.onnx"), output.SerializeAsString());
}

TEST(Library, LeavesSignalsToTheProgram) {
  class Watcher : public Ramps {
   public:
    Sample read(std::size_t index) override {
      for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction action{};
        sigaction(signal, nullptr, &action);
        saw_handler |= action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
      }
      return Ramps::read(index);
    }

    bool saw_handler = false;
  } reader;
  const Folder folder;
  quantize(folder.save("m.onnx", perceptron()), "", {}, &reader);
  reader.read(0);
  EXPECT_FALSE(reader.saw_handler);
}

TEST(Library, AssignsNoOutputOnFailure) {
  onnx::ModelProto output;
  Ramps reader;
  reader.breaks_at = 3;
  EXPECT_THROW(quantize(to_proto(perceptron()), output, {}, &reader), std::domain_error);
  EXPECT_THAT(error_of([&] { quantize(to_proto(perceptron()), output, {.min_sqnr = 90}); }), StartsWith("3: "));
  EXPECT_THAT(error_of([&] { quantize(to_proto(perceptron()), output, {.samples = 0}); }), rejects_with("--samples"));
  EXPECT_FALSE(output.has_graph());
}

}  // namespace
}  // namespace onnxquant
