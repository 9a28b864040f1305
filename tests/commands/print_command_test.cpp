#include <onnx/onnx_pb.h>

#include <fstream>

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

class Print : public testing::Test {
 protected:
  Json json(const std::string& file) {
    const auto finished = folder.quantize("print --format json -m " + file);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return Json::parse(finished.out);
  }

  static std::string tensor_bytes(const Tensor& tensor, const std::string& name = "") {
    onnx::TensorProto proto;
    write_tensor(tensor, proto);
    if (!name.empty()) proto.set_name(name);
    return proto.SerializeAsString();
  }

  Folder folder;
};

TEST_F(Print, JsonHasTheRealInputsAndCountsSubgraphs) {
  folder.save("m.onnx", parse_raw_model(R"(<ir_version: 8, opset_import: ["" : 17]>
    g (float[n,2,?] x, float[1] w, bool c) => (seq(float[2]) y) <float[1] w = {2}> {
      y = If(c) <then_branch = a () => (seq(float[2]) p) { r = Mul(x, w)  p = SplitToSequence(r) },
                 else_branch = b () => (seq(float[2]) q) { q = SplitToSequence(x) }> })"));
  const Json printed = json("m.onnx");
  EXPECT_EQ(printed["inputs"].dump(),
            R"([{"name":"x","type":"float32","shape":["n",2,null]},{"name":"c","type":"bool","shape":[]}])");
  EXPECT_EQ(printed["outputs"][0]["type"], "sequence<float32>");
  EXPECT_EQ(printed["operators"].dump(), R"({"If":1,"Mul":1,"SplitToSequence":2})");
  EXPECT_EQ(printed["opsets"]["ai.onnx"], 17);
  EXPECT_THAT(folder.quantize("print m.onnx --format nodes").out, HasSubstr("\n  then_branch: r = Mul(x, w)\n"));
  EXPECT_THAT(folder.quantize("print -m - --format raw < m.onnx").out, HasSubstr("op_type: \"Mul\""));
}

TEST_F(Print, SaysWhatIsQuantized) {
  folder.save("float.onnx", perceptron());
  folder.save("q.onnx", quantized(perceptron(), {.per_channel = true, .exclude_nodes = {"fc2"}}).model);
  EXPECT_THAT(folder.quantize("print float.onnx").out, HasSubstr("Nothing is quantized"));
  EXPECT_EQ(json("q.onnx")["weighted_nodes"].dump(), R"({"float32":1,"uint8 per channel":1})");
  EXPECT_EQ(json("q.onnx")["quantized_activations"]["uint8"], 1);
}

TEST_F(Print, TellsTheKindsOfMessagesApart) {
  const onnx::ModelProto model = to_proto(parse_raw_model(R"(<ir_version: 8, opset_import: ["" : 17, "own" : 1]>
    g (float[2] x) => (float[2] y) { y = own.Twice(x) }
    <domain: "own", opset_import: ["" : 17]> Twice (a) => (b) { b = Add(a, a) })"));
  const std::string member = tensor_bytes(Tensor::vector<float>({1, 2}));
  const std::vector<std::pair<std::string, std::string>> files{
      {"model", model.SerializeAsString()},
      {"graph", model.graph().SerializeAsString()},
      {"function", model.functions(0).SerializeAsString()},
      {"sequence", "\x0a\x01s\x10\x01\x1a" + std::string(1, static_cast<char>(member.size())) + member},
      {"tensor", member},
      {"tensor", tensor_bytes(Tensor::scalar<std::int64_t>(7), "seven")},
      {"tensor", tensor_bytes(Tensor::of<float>({0, 3}, {}))},
      {"tensor", tensor_bytes(Tensor({2}, {"a", "b"}))},
      {"tensor", tensor_bytes(random_tensor({40, 40}, 1), "large")}};
  for (const auto& [kind, bytes] : files) {
    folder.write("f.pb", bytes);
    EXPECT_EQ(json("f.pb")["kind"], kind);
  }
  folder.write("t.proto", member);
  EXPECT_THAT(folder.quantize("print t.proto").out, AllOf(HasSubstr("Values: 1, 2"), HasSubstr("mean 1.5")));
}

TEST_F(Print, RefusesOtherBytes) {
  const std::string model = to_proto(perceptron()).SerializeAsString();
  for (const std::string& bytes : {std::string(), std::string("syntax = \"proto3\";\n"),
                                   model.substr(0, model.size() / 2), std::string("\x08\x01")}) {
    folder.write("f.pb", bytes);
    const auto finished = folder.quantize("print f.pb");
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr("could not be parsed as ONNX"));
  }
}

TEST_F(Print, NeedsNoSidecarWithNoExternal) {
  folder.save("m.onnx", perceptron(), /*with_sidecar=*/true);
  const Json whole = json("m.onnx");
  std::filesystem::remove(folder / "m.onnx.data");
  EXPECT_THAT(folder.quantize("print m.onnx").err, AllOf(HasSubstr("does not exist"), HasSubstr("--no-external")));
  EXPECT_EQ(json("m.onnx --no-external"), whole);
}

TEST_F(Print, NamesCannotSteerTheTerminal) {
  Model model = perceptron();
  model.graph.nodes.front().name = model.graph.inputs[0].name = "a\x1b[2J\xc2\x9b\nb\xe2\x80\xae";
  folder.save("m.onnx", model);
  for (const std::string format : {"summary", "nodes", "raw", "json"}) {
    EXPECT_THAT(folder.quantize("print m.onnx --format " + format).out,
                AllOf(HasSubstr("[2J"), Not(HasSubstr("\x1b")), Not(HasSubstr("\xc2\x9b")), Not(HasSubstr("\nb")),
                      Not(HasSubstr("\xe2\x80\xae"))));
  }
}

}  // namespace
}  // namespace onnxquant
