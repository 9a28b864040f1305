#include <fmt/format.h>
#include <onnx/onnx_pb.h>
#include <sys/stat.h>

#include <limits>

#include "base/os/system.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/graph/save.h"

namespace onnxquant {
namespace {

// Each failing run starts with an earlier output in the folder, and must leave the folder as it was.
class Faults : public testing::Test {
 protected:
  Faults() {
    folder.save("m.onnx", perceptron());
    folder.write("out.onnx", "earlier");
  }

  // Returns `STATUS: message`. The run gets ten seconds of CPU time, and a few gigabytes unless a sanitizer needs more.
  std::string outcome(const std::string& arguments, const std::string& before = "true") {
    const auto files = folder.files();
    const auto finished = folder.quantize(
        "-q -o out.onnx --threads 2 -p int8 " + arguments,
        fmt::format("ulimit -c 0; ulimit -t 10; {}{}", is_sanitized ? "" : "ulimit -v 3000000; ", before));
    EXPECT_EQ(folder.files(), files);
    EXPECT_EQ(folder.read("out.onnx"), "earlier");
    return fmt::format("{}: {}", finished.status, finished.err);
  }

  std::string of_bytes(const std::string& bytes, const std::string& flags = "") {
    folder.write("m.onnx", bytes);
    return outcome("-m m.onnx " + flags);
  }

  std::string of_text(const std::string& body, const std::string& signature = "(float[1,8] x) => (float[1,8] y)",
                      const std::string& functions = "", int opset = 17) {
    Model model = parse_raw_model(fmt::format(R"(<ir_version: 8, opset_import: ["": {}, "f": 1]> g {} {{ {} }} {})",
                                              opset, signature, body, functions));
    model.graph.initializers.push_back({.name = "w", .tensor = random_tensor({8, 8}, 0)});
    return of_bytes(serialize(model));
  }

  Folder folder;
};

TEST_F(Faults, AFileThatIsNoModelIsCalledWhatItIs) {
  EXPECT_THAT(of_bytes(""), fails_with("empty"));
  EXPECT_THAT(of_bytes(serialize(perceptron()).substr(0, 900)), fails_with("cut short"));
  EXPECT_THAT(of_bytes("version https://git-lfs.github.com/spec/v1\n"), fails_with("Git LFS"));
  EXPECT_THAT(of_bytes("\xEF\xBB\xBF\n\n<!DOCTYPE html>"), fails_with("HTML"));
  EXPECT_THAT(of_bytes("PK\x03\x04...archive/data.pkl"), fails_with("PyTorch"));
  EXPECT_THAT(of_bytes("\x80\x02\x8a\nl\xfc\x9c"), fails_with("PyTorch"));
}

TEST_F(Faults, AGraphThatCannotRunIsExplained) {
  EXPECT_THAT(of_text("a = MatMul(b, w)  b = Relu(a)  y = Add(x, b)"), fails_with("cycle"));
  EXPECT_THAT(of_text("y = MatMul(x, w)", "(float[1,8] x) => (float[1,8] y)", "", 99), fails_with("99"));
  EXPECT_THAT(of_text("a = MatMul(x, w)  y = f.Rare(a)"), fails_with("Rare"));
  EXPECT_THAT(of_text("y = MatMul(x, absent)"), fails_with("absent"));
}

TEST_F(Faults, ACrashInTheRuntimeIsAnError) {
  if (is_sanitized) GTEST_SKIP() << "The sanitizer reports it instead.";
  EXPECT_THAT(of_text("a = MatMul(x, w)  one = Constant<value = int64 {1}>()  zero = Constant<value = int64 {0}>()"
                      "d = Div(one, zero)  e = Cast<to = 1>(d)  y = Add(a, e)"),
              fails_with("by zero"));
}

TEST_F(Faults, SizesThatOverflowOrDisagreeNameTheirTensor) {
  for (const auto& [size, message] :
       {std::pair{std::int64_t{1} << 60U, "impossible"}, {-1, "impossible"}, {17, "bytes, but there are"}}) {
    onnx::ModelProto proto =
        to_proto(parse_model("g (float[1,8] x) => (float[1,8] y) { y = MatMul(x, w) }", {{"w", {8, 8}}}));
    proto.mutable_graph()->mutable_initializer(0)->set_dims(0, size);
    EXPECT_THAT(of_bytes(proto.SerializeAsString()), AllOf(fails_with("tensor 'w'"), HasSubstr(message)));
  }
}

TEST_F(Faults, ASampleThatIsNotFiniteIsNamedWithItsInput) {
  for (const float value : {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
    std::vector<float> values(48, 0.5F);
    values[40] = value;
    folder.save_npz("d.npz", {{"x", Tensor::of({3, 1, 16}, values)}});
    EXPECT_THAT(outcome("-m m.onnx --data d.npz"), AllOf(fails_with("sample 2"), HasSubstr("'x'")));
  }
  folder.write("d.npy", npy_bytes("|O", "(1,)", "\x80\x02}."));
  EXPECT_THAT(outcome("-m m.onnx --data d.npy"), fails_with("pickled"));
}

TEST_F(Faults, ModelsPastTheLimitsAreRefusedAtOnce) {
  std::string nested = "y0 = Identity(x)";
  for (int level = 1; level <= 25; ++level) {
    nested = fmt::format(
        "y{0} = If(c) <then_branch = t () => (float[1,8] y{1}) {{ {2} }}, "
        "else_branch = e () => (float[1,8] z{0}) {{ z{0} = MatMul(x, w) }}>",
        level, level - 1, nested);
  }
  EXPECT_THAT(of_text(nested, "(float[1,8] x, bool c) => (float[1,8] y25)"), fails_with("nested more than"));

  std::string doubling;
  for (int level = 0; level < 40; ++level)
    doubling +=
        fmt::format(R"(<domain: "f", opset_import: ["f": 1]> F{0} (a) => (c) {{ b = f.F{1}(a)  c = f.F{1}(b) }})",
                    level, level + 1);
  EXPECT_THAT(of_text("y = f.F0(x)", "(float[1,8] x) => (float[1,8] y)", doubling), fails_with("limit"));

  std::string chain;
  for (int level = 0; level < 120; ++level)
    chain +=
        fmt::format(R"(<domain: "f", opset_import: ["f": 1]> F{} (a) => (b) {{ b = f.F{}(a) }})", level, level + 1);
  EXPECT_THAT(of_text("y = f.F0(x)", "(float[1,8] x) => (float[1,8] y)", chain), fails_with("limit of 100 levels"));

  EXPECT_THAT(of_text("y = MatMul(x, w)", "(float[30000,10000,8] x) => (float[30000,10000,8] y)"), fails_with("limit"));
  EXPECT_THAT(of_text("s = Constant<value = int64[2] {1000000, 1000000}>()  big = ConstantOfShape(s)"
                      "r = ReduceSum<keepdims = 0>(big)  a = MatMul(x, w)  y = Add(a, r)"),
              AllOf(fails_with("'big'"), HasSubstr("limit")));
  std::string growing = "c0 = Neg(w)";
  for (int level = 0; level < 40; ++level)
    growing += fmt::format(" c{1} = Concat<axis = 0>(c{0}, c{0})", level, level + 1);
  EXPECT_THAT(of_text(growing + " r = ReduceSum<keepdims = 0>(c40)  y = Add(x, r)"), fails_with("limit"));
}

TEST_F(Faults, DataPastTheLimitsIsRefusedAtOnce) {
  EXPECT_THAT(outcome("-m m.onnx --dim batch=900000000"), fails_with("limit"));
  EXPECT_THAT(outcome("-m m.onnx --samples 1000000000"), fails_with("limit"));
  folder.write("empty.npy", npy_bytes("<f4", "(1000000000000, 0, 16)", ""));
  EXPECT_THAT(outcome("-m m.onnx --eval-data empty.npy"), fails_with("limit"));
  // A sparse file takes no disk space.
  std::filesystem::resize_file(folder.write("huge.npy", npy_bytes("<f4", "(1, 100000000, 16)", "")), 6'500'000'000);
  EXPECT_THAT(outcome("-m m.onnx --data huge.npy"), fails_with("limit"));
  folder.write("deep.json", std::string(100'000, '['));
  EXPECT_THAT(outcome("-m m.onnx -c deep.json"), rejects_with("levels deep"));

  folder.save_npz("d.npz", {{"x", random_tensor({3, 1, 16}, 0)}}, /*deflated=*/true);
  std::string archive = folder.read("d.npz");
  archive[archive.find("PK\x01\x02") + 27] = '\x7f';  // The top byte of the size that it claims to expand to.
  folder.write("d.npz", archive);
  EXPECT_THAT(outcome("-m m.onnx --data d.npz"), fails_with("limit"));
}

TEST_F(Faults, TextAndImagesPastTheLimitsAreRefusedAtOnce) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  folder.save("text.onnx", parse_model("g (int64[1,4] input_ids) => (float[1,4,8] y) { y = Gather(w, input_ids) }",
                                       {{"w", {8, 8}}}));
  folder.write("d.jsonl", R"({"a": )" + deep + R"(, "text": "b"})");
  EXPECT_THAT(outcome("-m text.onnx --data d.jsonl"), fails_with("line 1: nested more than"));
  folder.write("d.txt", "a\n");
  folder.write("tokenizer.json", R"({"normalizer": )" + deep + "}");
  EXPECT_THAT(outcome("-m text.onnx --data d.txt"), fails_with("tokenizer.json: nested more than"));

  folder.save("image.onnx",
              parse_model("g (float[1,3,8,8] x) => (float[1,2,8,8] y) { y = Conv(x, w) }", {{"w", {2, 3, 1, 1}}}));
  // Each image claims to be some 30,000 pixels wide and high.
  std::string jpeg = folder.read(project_file("tests/fixtures/images/plain.jpg"));
  folder.write("huge.jpg", jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "wwww"));
  std::string bitmap = folder.read(project_file("tests/fixtures/images/plain.bmp"));
  bitmap[19] = bitmap[23] = 'w';
  folder.write("huge.bmp", bitmap);
  EXPECT_THAT(outcome("-m image.onnx --scale 1 --data huge.jpg"), fails_with("250 million"));
  EXPECT_THAT(outcome("-m image.onnx --scale 1 --data huge.bmp"), fails_with("huge.bmp"));
}

TEST_F(Faults, AFullDiskOrAClosedPipeIsAnError) {
  EXPECT_THAT(outcome("-m m.onnx --report /dev/full"), fails_with("No space left"));
  EXPECT_THAT(outcome("-m m.onnx --external-data", "ulimit -f 1"), fails_with("cannot write"));
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(outcome("-m m.onnx -o - >&5", "exec 4<>pipe 5>pipe 4<&-"), fails_with("Broken pipe"));
}

TEST_F(Faults, AFolderThatCannotBeWrittenIsAnError) {
  // Not even root may write there.
  EXPECT_THAT(outcome("-m m.onnx --report /proc/self/report.json"),
              AllOf(Not(StartsWith("0")), HasSubstr("cannot write")));
  const auto finished = folder.quantize("-m m.onnx -o /proc/self/out.onnx");
  EXPECT_NE(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("cannot write"));
}

TEST_F(Faults, ASignalAtAnyTimeLeavesTheEarlierOutputOrTheNewOne) {
  folder.save("m.onnx",
              parse_model("g (float[1,1024] x) => (float[1,2048] y) { y = MatMul(x, w) }", {{"w", {1024, 2048}}}),
              true);
  const auto pair = [&] { return folder.read("out.onnx") + folder.read("out.onnx.data"); };
  ASSERT_EQ(folder.quantize("-m m.onnx -o out.onnx -p int16").status, 0);
  const std::string later = pair();
  for (const char* signal : {"INT", "TERM"}) {
    ASSERT_EQ(folder.quantize("-m m.onnx -o out.onnx").status, 0);
    const std::string earlier = pair();
    const auto files = folder.files();
    // The signal comes later each time, until a run finishes before it.
    for (double seconds = 0.002; pair() != later; seconds *= 1.15) {
      ASSERT_TRUE(pair() == earlier) << signal << " after " << seconds;
      ASSERT_LT(seconds, 100);
      folder.quantize("-m m.onnx -o out.onnx -p int16", "true", fmt::format("timeout -s {} {:.4f}", signal, seconds));
      ASSERT_EQ(folder.files(), files);
    }
  }
}

TEST_F(Faults, EightRunsOntoOneOutputLeaveOneRunsFiles) {
  const auto finished = folder.quantize("", "true", R"(sh -c 'for p in int8 int16 w8a16 w4a8 int4 dynamic fp8 fp16; do
        "$0" -q -m m.onnx --external-data -p $p -o $p/out.onnx || exit; done
      for p in */; do "$0" -q -m m.onnx --external-data -p ${p%/} -o out.onnx & runs="$runs $!"; done
      for run in $runs; do wait $run || exit; done
      for p in */; do cmp -s out.onnx $p/out.onnx && cmp -s out.onnx.data $p/out.onnx.data && exit 0; done; exit 9')");
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(folder.files(), SizeIs(19));
}

TEST_F(Faults, TheNextRunClearsWhatAKillLeftButNotWhatALiveRunWrites) {
  folder.write(".out.onnx.0badf00d.quantize-tmp", "dead");
  const FileLock alive(folder / ".out.onnx.12345678.quantize-tmp");
  folder.write(".notes.tmp", "");
  ASSERT_EQ(folder.quantize("-m m.onnx -o out.onnx").status, 0);
  EXPECT_THAT(folder.files(), ElementsAre(".notes.tmp", ".out.onnx.12345678.quantize-tmp", "m.onnx", "out.onnx"));

  for (const char* command : {"sample -m m.onnx -o other", "-m m.onnx -o out.onnx --save-calibration other/c.json"}) {
    const auto dead = folder.write("other/.x.0badf00d.quantize-tmp", "dead");
    ASSERT_EQ(folder.quantize(command).status, 0);
    EXPECT_FALSE(std::filesystem::exists(dead)) << command;
  }
}

}  // namespace

}  // namespace onnxquant
