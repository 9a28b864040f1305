#include "base/json/json_file.h"
#include "helpers/decoders.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

Model endless_model() {
  return parse_model(R"(g (float[1,4] x) => (float[1,4] y) {
    m = MatMul(x, w)  trips = Constant<value = int64 {1000000000000}>()  go = Constant<value = bool {1}>()
    y = Loop(trips, go, m) <body = b (int64 i, bool c, float[1,4] v) => (bool d, float[1,4] u) { d = Identity(c) u = Tanh(v) }> })",
                     {{"w", {4, 4}}});
}

class Batch : public testing::Test {
 protected:
  Batch() {
    folder.save("zoo/a/model.onnx", perceptron());
    folder.save_npz("zoo/a/calib.npz", {{"x", random_tensor({6, 1, 16}, 1)}});
    folder.save("zoo/b/net.onnx", residual_net(), /*with_sidecar=*/true);
  }

  // Returns `name=status` for each model.
  std::vector<std::string> run(const std::string& arguments, int status = 0) {
    last = folder.quantize("batch " + arguments + " --report r.json");
    EXPECT_EQ(last.status, status) << last.err;
    report = read_json(folder / "r.json");
    std::vector<std::string> statuses;
    for (const Json& model : report["models"])
      statuses.push_back(model["name"].get<std::string>() + '=' + model["status"].get<std::string>());
    return statuses;
  }

  Json option(std::size_t model, const std::string& key) { return report["models"][model]["report"]["options"][key]; }

  Folder folder;
  Folder::Finished last;
  Json report;
};

TEST_F(Batch, MirrorsTheLayoutWithTheBytesOfTheMainJob) {
  EXPECT_THAT(run("zoo -o out --per-channel --exclude-nodes fc2"), ElementsAre("a/model.onnx=done", "b/net.onnx=done"));
  EXPECT_THAT(last.out, HasSubstr("2 models: 2 done"));
  ASSERT_EQ(folder.quantize("-m zoo/a/model.onnx --data zoo/a/calib.npz --per-channel --exclude-nodes fc2 -o one.onnx")
                .status,
            0);
  EXPECT_TRUE(folder.read("one.onnx") == folder.read("out/a/model_qdq.onnx"));
  EXPECT_THAT(load_model(folder / "out/b/net_qdq.onnx").sidecars, SizeIs(1));
}

TEST_F(Batch, ADamagedOrEndlessModelFailsAlone) {
  folder.write("zoo/<bad&\xff>.onnx", "no model");
  folder.save("zoo/endless.onnx", endless_model());
  folder.save("zoo/c/model.onnx", perceptron());
  folder.write("zoo/c/quantize.json", R"({"quant": {"method": "best"}})");
  EXPECT_THAT(run("zoo -o out --timeout 3 --junit j.xml -q", 1),
              ElementsAre(HasSubstr("=failed"), "a/model.onnx=done", "b/net.onnx=done", "c/model.onnx=failed",
                          "endless.onnx=failed"));
  EXPECT_THAT(last.err, AllOf(HasSubstr("could not be parsed"), HasSubstr("took over 3 s"), HasSubstr("key 'method'")));
  EXPECT_THAT(folder.read("j.xml"),
              AllOf(HasSubstr(R"(tests="5" failures="3")"), HasSubstr("&#60;bad&#38;"), Not(HasSubstr("\xff"))));
}

TEST_F(Batch, MarksAFigureFromMadeUpInputsEvenWhenItIsUpToDate) {
  run("zoo -o out");
  run("zoo -o out --junit j.xml");
  EXPECT_THAT(last.out,
              AllOf(testing::ContainsRegex("b/net.onnx +up to date +[0-9.]+\\*"),
                    testing::ContainsRegex("a/model.onnx +up to date +[0-9.]+ "), HasSubstr("* Checked on made-up")));
  EXPECT_THAT(folder.read("j.xml"), HasSubstr("<system-out>Checked on made-up inputs"));
}

TEST_F(Batch, ACrashFailsAlone) {
  folder.save("zoo/endless.onnx", endless_model());
  // The system kills each process that uses ten seconds of CPU time. With sanitizers, a healthy one takes two.
  const auto finished = folder.quantize("batch zoo -o out", "ulimit -c 0; ulimit -t 10");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.out, HasSubstr("2 done, 1 failed"));
  EXPECT_THAT(finished.err, HasSubstr("endless.onnx: Its process died of signal"));
}

TEST_F(Batch, MissedGatesAloneGiveStatusThree) {
  folder.write("zoo/a/quantize.json", R"({"quant": {"min_sqnr": 150}})");
  EXPECT_THAT(run("zoo -o out", 3), ElementsAre("a/model.onnx=gate_missed", "b/net.onnx=done"));
  EXPECT_FALSE(fs::exists(folder / "out/a/model_qdq.onnx"));
  folder.write("zoo/bad.onnx", "");
  run("zoo -o out", 1);
}

TEST_F(Batch, RedoesJustWhatChanged) {
  const auto redone = [&](const std::string& flags = "") {
    std::string which;
    for (const std::string& status : run("zoo -o out " + flags))
      which += status.ends_with("=done") ? status.substr(0, 1) : "";
    return which;
  };
  EXPECT_EQ(redone(), "ab");
  EXPECT_EQ(redone("--threads 1 -v"), "");
  EXPECT_GT(report["models"][0]["report"]["quantized_nodes"], 0);
  EXPECT_EQ(redone("--force"), "ab");
  folder.save_npz("zoo/a/calib.npz", {{"x", random_tensor({6, 1, 16}, 2)}});
  EXPECT_EQ(redone(), "a");
  std::string weights = folder.read("zoo/b/net.onnx.data");
  weights[0] ^= 1;
  folder.write("zoo/b/net.onnx.data", weights);
  EXPECT_EQ(redone(), "b");
  folder.write("zoo/a/quantize.json", R"({"quant": {"per_channel": true}})");
  EXPECT_EQ(redone(), "a");
  fs::remove(folder / "out/b/net_qdq.onnx.data");
  EXPECT_EQ(redone(), "b");
  folder.write("out/a/model_qdq.onnx", "overwritten");
  EXPECT_EQ(redone(), "a");
  folder.write("out/a/.model_qdq.onnx.batch", R"({"format": "onnxquant-batch", "version": 2})");
  EXPECT_EQ(redone(), "a");
  EXPECT_THAT(last.err, HasSubstr("version 2"));
  EXPECT_EQ(redone("--seed 1"), "ab");
  fs::rename(folder / "zoo", folder / "moved");
  EXPECT_THAT(run("moved -o out --seed 1"), Each(HasSubstr("up_to_date")));
}

TEST_F(Batch, ReplacesTheOutputOfTheSameModelAlsoWhenThatHasMoved) {
  for (const char* call : {"zoo/a -o out", "./zoo/b/../a -o out --seed 1"})
    EXPECT_THAT(run(call), ElementsAre("model.onnx=done"));
  fs::rename(folder / "zoo/a", folder / "moved");
  fs::create_symlink("a", folder / "zoo/a");
  EXPECT_THAT(run("moved -o out --seed 2"), ElementsAre("model.onnx=done"));
}

TEST_F(Batch, NeverTakesItsOutputsForInputs) {
  for (const char* call : {"-m zoo/a/model.onnx", "preprocess -m zoo/a/model.onnx"})
    ASSERT_EQ(folder.quantize(call).status, 0);
  for (const char* call : {"zoo -p fp16", "zoo -o zoo/out", "zoo", "zoo/*/*.onnx", "zoo zoo/a/model.onnx"})
    EXPECT_THAT(run(call), ElementsAre(StartsWith("a/model.onnx="), StartsWith("b/net.onnx="))) << call;
  EXPECT_THAT(last.out, HasSubstr("Not taken as inputs"));
  fs::remove(folder / "zoo/a/.model_fp16.onnx.batch");
  EXPECT_THAT(run("zoo"), SizeIs(2));
  EXPECT_THAT(run("zoo -p fp16 --force"), SizeIs(2));
}

TEST_F(Batch, RedoesAModelWhoseTokenizerOrLabelsChanged) {
  folder.save("text/m.onnx", parse_model(R"(g (int64[1,n] input_ids) => (float[1,4] y) {
    rows = Gather(table, input_ids)  mean = ReduceMean<axes = [1], keepdims = 0>(rows)  y = MatMul(mean, w) })",
                                         {{"table", {200, 16}}, {"w", {16, 4}}}));
  write_word_tokenizer(folder, "text");
  folder.write("lines.txt", word_lines(4));
  folder.write("labels.txt", "0\n1\n2\n3\n");
  const std::string call = "text -o out --data lines.txt --labels labels.txt";
  EXPECT_THAT(run(call), ElementsAre("m.onnx=done"));
  EXPECT_THAT(run(call), ElementsAre("m.onnx=up_to_date"));
  for (const char* name : {"text/tokenizer.json", "labels.txt"}) {
    folder.write(name, folder.read(name) + '\n');
    EXPECT_THAT(run(call), ElementsAre("m.onnx=done")) << name;
  }
}

TEST_F(Batch, RedoesAModelWhoseImagesOrTheirSettingsChanged) {
  folder.save("seeing/m.onnx",
              parse_model("g (float[1,3,8,8] x) => (float[1,4,8,8] y) { y = Conv(x, w) }", {{"w", {4, 3, 1, 1}}}));
  const auto photo = [&](const std::string& name) {
    return folder.read(project_file("tests/fixtures/images/" + name).string());
  };
  const std::string settings = R"({"image_processor_type": "ViTImageProcessor", "size": 8, "image_std": )";
  folder.write("seeing/preprocessor_config.json", settings + "1}");
  folder.write("photos/a/one.png", photo("palette.png"));
  const std::string call = "seeing/m.onnx -o out --data photos";
  EXPECT_THAT(run(call), ElementsAre("m.onnx=done"));
  for (const auto& [name, bytes] : {std::pair{"seeing/preprocessor_config.json", settings + "2}"},
                                    {"photos/a/one.png", photo("turned.png")},
                                    {"photos/two.png", photo("palette.png")}}) {
    EXPECT_THAT(run(call), ElementsAre("m.onnx=up_to_date")) << name;
    folder.write(name, bytes);
    EXPECT_THAT(run(call), ElementsAre("m.onnx=done")) << name;
  }
}

TEST_F(Batch, TakesAnExportOfOneGraphAsAFolderOnRequest) {
  folder.write("zoo/a/config.json", "{}");
  EXPECT_THAT(run("zoo -o out"), ElementsAre("a/model.onnx=done", "b/net.onnx=done"));
  EXPECT_THAT(run("zoo -o out --folders"), ElementsAre("a=done", "b/net.onnx=up_to_date"));
  EXPECT_THAT(folder.files(), AllOf(Contains("out/a_qdq/model.onnx"), Contains("out/a_qdq/config.json")));
}

TEST_F(Batch, ALinkHidesNoFolderAndALostFileIsNoAbsentOne) {
  fs::create_directory_symlink("b", folder / "zoo/alias");
  fs::create_directory_symlink("..", folder / "zoo/b/up");
  fs::create_symlink("nowhere", folder / "zoo/b/calib.npz");
  folder.write("c.json", R"({"quant": {"task": "random"}})");
  EXPECT_THAT(run("zoo -c c.json --no-overwrite", 1), ElementsAre("a/model.onnx=done", "b/net.onnx=failed"));
  EXPECT_EQ(option(0, "data"), "zoo/a/calib.npz");
}

TEST_F(Batch, ResumesAfterAnInterruptThatLeavesNoProcess) {
  folder.save("zoo/endless.onnx", endless_model());
  const auto finished = folder.quantize(R"(batch zoo -o "$PWD/out" -j 1 &
    until [ -e out/a/.model_qdq.onnx.batch -a -e out/b/.net_qdq.onnx.batch ] && grep -qs "$PWD/out/endles[s]" /proc/*/cmdline; do
      [ $((waited += 1)) -lt 1000 ] || { kill $!; exit 7; }; sleep 0.05; done
    kill -9 $!
    for try in $(seq 200); do grep -qs "$PWD/out/endles[s]" /proc/*/cmdline || exit 0; sleep 0.05; done; exit 9)");
  ASSERT_EQ(finished.status, 0);
  EXPECT_THAT(run("zoo -o out --dry-run"),
              ElementsAre("a/model.onnx=up_to_date", "b/net.onnx=up_to_date", "endless.onnx=pending"));
}

TEST_F(Batch, ShardsShareOutEachModelOnce) {
  folder.save("zoo/c.onnx", perceptron());
  EXPECT_THAT(run("zoo --shard 1/2"), ElementsAre("a/model.onnx=done", "c.onnx=done"));
  EXPECT_THAT(run("\"$PWD/zoo/\" --shard 2/2"), ElementsAre("b/net.onnx=done"));
  EXPECT_THAT(run("zoo --shard 9/9"), IsEmpty());
}

TEST_F(Batch, AModelsKeysBeatTheSharedOnesAndFlagsBeatAll) {
  folder.write("zoo/a/quantize.json", R"({"quant": {"seed": 2, "samples": 2}})");
  folder.write("zoo/list.json",
               R"({"quant": {"seed": 1, "samples": 5, "weight_type": "int8", "keep_going": true}, "models": [
    {"model": "a/model.onnx", "output": "wide.onnx", "quant": {"samples": 3, "precision": "int16", "method": "mse"}},
    "b/net.onnx"]})");
  EXPECT_THAT(run("zoo/list.json -o out --method entropy --dim batch=2 --no-keep-going"),
              ElementsAre("a/model.onnx -> wide.onnx=done", "b/net.onnx=done"));
  EXPECT_EQ(
      (Json{option(0, "seed"), option(0, "samples"), option(0, "weight_type"), option(0, "method"), option(0, "data")}),
      (Json{2, 3, "int16", "entropy", "zoo/a/calib.npz"}));
  EXPECT_EQ((Json{option(1, "seed"), option(1, "samples"), option(1, "weight_type"), option(1, "keep_going")}),
            (Json{1, 5, "int8", false}));
  EXPECT_THAT(folder.files(), AllOf(Contains("out/wide.onnx"), Contains("out/b/net_qdq.onnx")));
}

TEST_F(Batch, AWrongCallStartsNothing) {
  folder.write("twice.json", R"({"models": ["zoo/a/model.onnx", "zoo/a/model.onnx"]})");
  folder.write("onto.json",
               R"({"models": [{"model": "zoo/a/model.onnx", "output": "zoo/b/net.onnx"}, "zoo/b/net.onnx"]})");
  folder.write("config.json", R"({"quant": {}})");
  folder.write("empty/notes.txt", "");
  folder.save("pair/m.onnx", perceptron());
  folder.save("pair/m_fp16.onnx", perceptron());
  folder.write("pair/quantize.json", R"({"quant": {"eval_data": "../zoo/a/calib.npz"}})");
  const auto before = folder.files();
  for (const auto& [call, message] : {std::pair{"", "Name the folders"},
                                      {"nowhere", "does not exist"},
                                      {"empty", "no model"},
                                      {"zoo --shard 0/2", "I/N"},
                                      {"pair -p fp16", "no result of quantize"},
                                      {"pair --report zoo/a/calib.npz", "an input"},
                                      {"zoo --report zoo/b/net.onnx.data", "an input"},
                                      {"zoo --junit zoo/b/net_qdq.onnx.data", "would be both"},
                                      {"zoo --exclude-nodes= --min-sqnr=90", "it is empty"},
                                      {"zoo --min-sqnr 5 --no-verify", "cannot go with"},
                                      {"zoo --data none.npz", "does not exist"},
                                      {"zoo --save-plan p.json", "would be both"},
                                      {"twice.json", "would be both"},
                                      {"onto.json", "an input"},
                                      {"config.json", "a manifest has"},
                                      {"twice.json --report twice.json", "would be both"},
                                      {"zoo -o config.json", "no folder"}}) {
    const auto finished = folder.quantize(std::string("batch ") + call);
    EXPECT_EQ(finished.status, 2) << call;
    EXPECT_THAT(finished.err, HasSubstr(message)) << call;
  }
  EXPECT_EQ(folder.files(), before);
}

}  // namespace

}  // namespace onnxquant
