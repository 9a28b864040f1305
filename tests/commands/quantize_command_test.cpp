#include <algorithm>

#include "base/json/json_file.h"
#include "data/tensors/tensor_files.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/tensor/convert.h"
#include "runtime/ort/session.h"

namespace onnxquant {
namespace {

class Command : public testing::Test {
 protected:
  Command() { folder.save("m.onnx", perceptron()); }

  Folder folder;
};

TEST_F(Command, QuantizesTheExampleOfTheReadme) {
  const auto finished =
      folder.quantize(fmt::format("-m '{}' --data '{}' -o out.onnx --min-sqnr 28",
                                  project_file("data/shapes.onnx").string(), project_file("data/shapes.npz").string()));
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, AllOf(HasSubstr("Samples: 24\n"), HasSubstr("Method: minmax\n")));
  // The images show the four shapes in turn.
  const Model model = load_model(folder / "out.onnx").model;
  Log log;
  const auto images = open_tensor_files(project_file("data/shapes.npz"), model.graph.inputs, log);
  int right = 0;
  for (std::size_t index = 0; index < images->size(); ++index) {
    const std::vector<float> logits = to_floats(run(model, images->read(index), /*fused=*/true).at(0));
    right += std::ranges::max(logits) == logits[index % 4] ? 1 : 0;
  }
  EXPECT_GE(right, 30);
}

TEST_F(Command, LeavesNoStaleSidecar) {
  ASSERT_EQ(folder.quantize("-m m.onnx --external-data").status, 0);
  EXPECT_THAT(folder.files(), Contains("m_qdq.onnx.data"));
  ASSERT_EQ(folder.quantize("-m m.onnx --no-external-data").status, 0);
  EXPECT_THAT(folder.files(), ElementsAre("m.onnx", "m_qdq.onnx"));
  // The earlier output does not refer to this one.
  folder.write("m_qdq.onnx.data", "someone's");
  ASSERT_EQ(folder.quantize("-m m.onnx --no-external-data").status, 0);
  EXPECT_EQ(folder.read("m_qdq.onnx.data"), "someone's");
}

TEST_F(Command, TheSampleLimitHoldsInEveryCommand) {
  for (const char* command : {"", "sample -o out", "calibrate", "tune --min-sqnr 20", "compare --quantized m.onnx",
                              "--task text-classification"}) {
    const auto finished = folder.quantize(fmt::format("{} -m m.onnx --samples 10000001", command));
    EXPECT_THAT(finished.err, HasSubstr("over the limit of 10000000")) << command;
  }
  EXPECT_THAT(folder.quantize("batch m.onnx --samples 10000001").err, HasSubstr("over the limit of 10000000"));
  EXPECT_THAT(folder.files(), ElementsAre("m.onnx"));
}

TEST_F(Command, SaysWhenItCalibratesOnRandomInputs) {
  EXPECT_THAT(folder.quantize("-m m.onnx -v").err, HasSubstr("Creating random dataset with RandomDataset"));
}

TEST_F(Command, MaxDropGatesTheAccuracyOfAClassifier) {
  std::string labels;
  for (int at = 0; at < 32; ++at) labels += fmt::format("{}\n", at % 4);
  folder.write("labels.txt", labels);
  const std::string call = fmt::format(
      "-m '{0}' --data '{1}' --eval-data '{1}' --labels labels.txt -o out.onnx --report r.json --max-drop 10",
      project_file("data/shapes.onnx").string(), project_file("data/shapes.npz").string());
  // Statistics of these inputs have ranges that the images exceed by far.
  ASSERT_EQ(folder
                .quantize(fmt::format("calibrate -m '{}' --input 'image=:U(0,0.001)' -o narrow.json",
                                      project_file("data/shapes.onnx").string()))
                .status,
            0);
  EXPECT_EQ(folder.quantize(call + " --load-calibration narrow.json --no-rescue").status, 3);
  EXPECT_THAT(folder.files(), Not(Contains("out.onnx")));
  EXPECT_EQ(folder.quantize(call).status, 0);
  const Json metric = read_json(folder / "r.json")["task_metric"];
  EXPECT_EQ(metric["name"], "top1");
  EXPECT_GT(metric["before"], 90);
  EXPECT_GT(metric["after"], 90);
}

TEST_F(Command, TheReportAgreesWithWhatWasWritten) {
  const auto finished = folder.quantize("-m m.onnx --samples 4 --exclude-nodes fc2 --report out/r.json");
  const Json report = read_json(folder / "out/r.json");
  const auto ops = op_types(load_model(folder / "m_qdq.onnx").model);
  const auto count = std::ranges::count(ops, "QuantizeLinear") + std::ranges::count(ops, "DequantizeLinear");
  EXPECT_THAT(finished.out, HasSubstr(fmt::format("QDQ nodes inserted: {}\n", count)));
  EXPECT_EQ(report["qdq_nodes"], count);
  EXPECT_EQ(report["samples"], 4);
  EXPECT_EQ(report["integer_nodes"], 1);
  EXPECT_THAT(finished.out, HasSubstr("runs in integers: 1\n"));
  EXPECT_EQ(report["options"]["weight_type"], "uint8");
  EXPECT_EQ(report["size_bytes"]["before"], folder.read("m.onnx").size());
  EXPECT_EQ(report["size_bytes"]["after"], folder.read("m_qdq.onnx").size());
  EXPECT_GT(report["latency_ms"]["after"], 0);
  EXPECT_EQ(report["outputs"][0]["name"], "y");
  EXPECT_EQ(report["float_nodes"][0]["name"], "fc2");
  EXPECT_THAT(finished.err, HasSubstr(report["warnings"].at(0).get<std::string>()));
}

TEST_F(Command, WarnsOfSamplesThatAreAllTheSame) {
  folder.save("m.onnx", parse_model("g (float[1,2] x) => (float[1,2] y) { y = MatMul(x, w) }", {{"w", {2, 2}}}));
  const auto warnings_for = [&](const std::vector<float>& values) {
    folder.save_npz("d.npz", {{"x", Tensor::of({3, 2}, values)}});
    return folder.quantize("-m m.onnx --data d.npz --no-verify").err;
  };
  EXPECT_THAT(warnings_for({1, 2, 1, 2, 1, 2}), HasSubstr("All 3 calibration samples are the same"));
  EXPECT_EQ(warnings_for({1, 2, 1, 2, 1, 3}), "");
}

TEST_F(Command, PipesAndThreadsGiveTheSameBytes) {
  ASSERT_EQ(folder.quantize("-m m.onnx --method entropy --threads 3").status, 0);
  const auto piped = folder.quantize("-m - --method entropy --threads 1 <m.onnx");
  EXPECT_TRUE(piped.out == folder.read("m_qdq.onnx"));
  EXPECT_THAT(piped.err, HasSubstr("QDQ nodes inserted"));
  EXPECT_FALSE(folder.quantize("-m m.onnx --method entropy --seed 1 -o -").out == piped.out);
}

TEST_F(Command, ASidecarComesOutWhereOneWentIn) {
  folder.save("big.onnx", perceptron(), /*with_sidecar=*/true);
  folder.quantize("-m big.onnx -o a/out.onnx");
  folder.quantize("-m big.onnx -o b/out.onnx --no-external-data");
  folder.quantize("-m m.onnx -o c/out.onnx --external-data");
  EXPECT_THAT(folder.files(), ElementsAre("a/out.onnx", "a/out.onnx.data", "b/out.onnx", "big.onnx", "big.onnx.data",
                                          "c/out.onnx", "c/out.onnx.data", "m.onnx"));
  EXPECT_EQ(sqnr_db(load_model(folder / "a/out.onnx").model, load_model(folder / "b/out.onnx").model,
                    random_feed(perceptron())),
            200);
}

TEST_F(Command, AMissedGateKeepsTheEarlierModelAndStillReports) {
  folder.write("m_qdq.onnx", "earlier");
  const auto finished = folder.quantize("-m m.onnx --task random --min-sqnr 90 --report r.json");
  EXPECT_EQ(finished.status, 3);
  EXPECT_THAT(finished.err, HasSubstr("output 'y' has"));
  EXPECT_EQ(folder.read("m_qdq.onnx"), "earlier");
  EXPECT_EQ(read_json(folder / "r.json")["model_written"], false);
}

TEST_F(Command, ChecksOnEvalDataWhereItIsGiven) {
  folder.save_npz("far.npz", {{"x", random_tensor({3, 16}, 1, -30, 30)}});
  const auto finished = folder.quantize("-m m.onnx -p int8 --no-rescue --eval-data far.npz");
  EXPECT_THAT(finished.out, HasSubstr("on 3 --eval-data samples"));
  EXPECT_THAT(finished.err, AllOf(HasSubstr("Output 'y' has an SQNR of only"), HasSubstr("--per-channel")));
}

TEST_F(Command, EveryFormIsVerified) {
  for (const std::string flags :
       {"--integer-io", "-p fp16 --no-keep-io-types", "-p fp8 --fp8-form gemm", "-p fp8 --target tensorrt"}) {
    EXPECT_EQ(folder.quantize("-m m.onnx --task random --samples 200 --min-sqnr 18 " + flags).status, 0) << flags;
    EXPECT_EQ(folder.quantize("-m m.onnx --task random --min-sqnr 100 " + flags).status, 3) << flags;
  }
  EXPECT_THAT(folder.files(), ElementsAre("m.onnx", "m_fp16.onnx", "m_qdq.onnx"));
}

TEST_F(Command, AFailedWriteLosesNothing) {
  folder.save("net.onnx", residual_net());
  folder.write("net_qdq.onnx", "earlier");
  const auto finished = folder.quantize("-m net.onnx -q --task random", "ulimit -f 2");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("cannot write"));
  EXPECT_THAT(folder.files(), ElementsAre("m.onnx", "net.onnx", "net_qdq.onnx"));
  EXPECT_EQ(folder.read("net_qdq.onnx"), "earlier");
}

TEST_F(Command, AWrongCallSaysWhatIsWrongAndTouchesNothing) {
  folder.save("big.onnx", perceptron(), /*with_sidecar=*/true);
  std::filesystem::create_symlink("m.onnx", folder / "link.onnx");
  folder.save_npz("samples/0.npz", random_feed(perceptron()));
  const std::vector<std::string> before = folder.files();
  for (const auto& [arguments, message] : std::map<std::string, std::string>{
           {"", "Missing option '-m' / '--model'"},
           {"-m absent.onnx", "does not exist"},
           {"-m m.onnx --data absent.npz", "does not exist"},
           {"-m m.onnx -c absent.json", "does not exist"},
           {"-m m.onnx --data ''", "Invalid value for '--data'"},
           {"-m m.onnx --data --per-channel", "--data needs a value"},
           {"-m m.onnx --method gauss", "Invalid value for '--method'"},
           {"-m m.onnx --weight-type float8", "--precision fp8"},
           {"-m m.onnx --samples -3", "Invalid value for '--samples'"},
           {"-m m.onnx --samples", "--samples"},
           {"-m m.onnx --input-shape 1xq", "Invalid value for '--input-shape'"},
           {"-m m.onnx --per-chanel", "nearest is --per-channel"},
           {"-m m.onnx --symmetric --no-symmetric", "cannot go with"},
           {"m.onnx", "Unexpected argument"},
           {"-m m.onnx -o ./link.onnx", "is also --model"},
           {"-m big.onnx -o big.onnx.data", "is also an input"},
           {"-m m.onnx --report m_qdq.onnx", "is also --output"},
           {"-m m.onnx -o big.onnx --no-overwrite", "--no-overwrite"},
           {"-m m.onnx -o m.onnx/out.onnx", "not a folder"},
           {"-m m.onnx --data samples --report samples/0.npz", "is also --data"},
           {"-m m.onnx --batch-size 2 --input-shape 3x16", "cannot go with"},
           {"-m m.onnx -o .", "is a folder"},
       }) {
    const auto finished = folder.quantize(arguments);
    EXPECT_EQ(finished.status, 2) << arguments;
    EXPECT_THAT(finished.err, AllOf(StartsWith("error: "), HasSubstr(message))) << arguments;
    EXPECT_EQ(finished.out, "");
  }
  EXPECT_EQ(folder.files(), before);
}

TEST_F(Command, CudaWorksOrIsAClearError) {
  const bool available = error_of([] { require_provider({Provider::cuda}); }) == "no error";
  const auto finished = folder.quantize("-m m.onnx --provider cuda");
  EXPECT_EQ(finished.status, available ? 0 : 2);
  EXPECT_EQ(finished.err.find("has no CUDAExecutionProvider") == std::string::npos, available);
}

TEST_F(Command, BytesThatAreNoModelFail) {
  folder.write("m.onnx", "\xFF\xFF\xFF no model");
  const auto finished = folder.quantize("-m m.onnx");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("Quantization failed"), HasSubstr("could not be parsed as ONNX")));
}

TEST_F(Command, AnUnknownTaskFallsBackUnlessThereIsData) {
  folder.save_npz("d.npz", {{"x", random_tensor({3, 16}, 1)}});
  EXPECT_THAT(folder.quantize("-m m.onnx --task speech").err, HasSubstr("falling back to RandomDataset"));
  EXPECT_THAT(folder.quantize("-m m.onnx --task speech --data d.npz").err,
              AllOf(HasSubstr("using the data"), Not(HasSubstr("falling back"))));
}

TEST_F(Command, QuietKeepsWarningsAndVerboseSaysMoreWithoutColour) {
  const auto quiet = folder.quantize("-m m.onnx -p int8 -q");
  EXPECT_EQ(quiet.out, "");
  EXPECT_THAT(quiet.err, StartsWith("warning: "));
  EXPECT_THAT(folder.quantize("-m m.onnx -p int8 -v").err,
              AllOf(HasSubstr("Calibrated"), Not(HasSubstr("pass ")), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(folder.quantize("-m m.onnx -vv").err, HasSubstr("pass fuse_matmul_add"));
}

TEST_F(Command, HelpIsGroupedAndHasExamples) {
  const auto finished = folder.quantize("--help");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.out,
              AllOf(HasSubstr("Examples:"), HasSubstr("\nCalibration:\n"), HasSubstr("--no-per-channel")));
}

}  // namespace
}  // namespace onnxquant
