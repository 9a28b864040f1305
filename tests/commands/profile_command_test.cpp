#include <fmt/format.h>

#include "base/json/json_file.h"
#include "data/images/decode.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "report/time_table.h"

namespace onnxquant {
namespace {

std::string call(const std::string& node, const std::string& op_type, int start, int length,
                 const std::string& shape = "1") {
  return fmt::format(
      R"({{"cat":"Node","tid":1,"ts":{},"dur":{},"name":"{}_kernel_time","args":{{"op_name":"{}","input_type_shape":[{{"float":[{}]}}]}}}},)",
      start, length, node, op_type, shape);
}

std::string whole_run(int start) {
  return fmt::format(R"({{"cat":"Session","tid":1,"ts":{},"dur":9500,"name":"model_run"}},)", start);
}

std::string profile_of(std::string events) {
  events.back() = ']';
  return '[' + events;
}

std::string three_runs() {
  std::string events = call("a", "Conv", 10, 8000) + call("=b", "Conv", 8020, 1000, "2,3") + whole_run(0);
  for (const int start : {10000, 20000})
    events += call("a", "Conv", start, 2000) + call("=b", "Conv", start + 2000, 1000, "2,3") + whole_run(start);
  return profile_of(events);
}

Profile parsed(std::string_view text) {
  Log log;
  return parse_profile(text, log);
}

TEST(Plot, KeepsTheFirstRunApart) {
  const Profile profile = parsed(three_runs());
  EXPECT_EQ(table_csv({profile, {}}), "operator,ms_per_run,percent,calls_per_run,first_run_ms\nConv,3,100,2,9\n");
  EXPECT_THAT(table_csv({profile, {.with_shape = true}}), HasSubstr("\nConv,2x3,1,33.3333,1,1\n"));
  EXPECT_THAT(table_csv({profile, {.by_node = true}}), HasSubstr("\nConv,'=b,1,"));
}

TEST(Plot, CountsTheTimeOfASubgraphOnce) {
  const auto rows = tabulate(
      parsed(profile_of(call("inner", "Conv", 100, 3000) + call("outer", "If", 100, 4000) + whole_run(0))), {});
  ASSERT_THAT(rows, SizeIs(2));
  EXPECT_EQ(rows[0].ms_per_run, 3);
  EXPECT_EQ(rows[1].ms_per_run, 1);
}

TEST(Plot, RefusesWhatIsNoProfile) {
  EXPECT_THAT(error_of([] { parsed(three_runs().substr(0, 200)); }), fails_with("not valid JSON"));
  EXPECT_THAT(error_of([] { parsed(R"({"quant": {}})"); }), fails_with("no kernel's time"));
  EXPECT_THAT(error_of([] { parsed(R"([{"cat":"Node","name":"a_kernel_time","ts":1,"dur":"x"}])"); }),
              fails_with("an event"));
  EXPECT_THAT(error_of([] { parsed(std::string(100000, '[')); }), fails_with("nested"));
}

TEST(Plot, DrawsBarsAndLabels) {
  const Folder folder;
  folder.write("p.json", "\xEF\xBB\xBF{\"traceEvents\":" + three_runs() + '}');
  ASSERT_EQ(folder.quantize("plot p.json --png a.png --title One --csv t.csv").status, 0);
  ASSERT_EQ(folder.quantize("plot p.json --png b.png --title Two").status, 0);
  EXPECT_NE(folder.read("a.png"), folder.read("b.png"));
  EXPECT_GT(decode_image(folder.read("a.png")).size().width, 1000);
  EXPECT_THAT(folder.read("t.csv"), HasSubstr("Conv,3,"));
  EXPECT_EQ(folder.quantize("plot p.json --csv p.json").status, 2);
  EXPECT_EQ(folder.quantize("plot").status, 2);
}

TEST(Profile, WritesValidJsonWhateverTheNodesAreCalled) {
  const Folder folder;
  Model model = parse_model("g (float[4] x) => (float[4] y) { y = Exp(x) }");
  model.graph.nodes.front().name = "say \"hi\"\\\x1b";
  folder.save("m.onnx", model);
  const auto finished = folder.quantize("profile -m m.onnx --repeat 3", "mkdir scratch; export TMPDIR=$PWD/scratch");
  EXPECT_THAT(finished.out, AllOf(HasSubstr("median"), HasSubstr("over 3 runs"), HasSubstr("say \"hi\"\\\\x1b")));
  const Profile profile = parsed(folder.read("m_profile.json"));
  EXPECT_EQ(profile.runs, 4);
  EXPECT_EQ(profile.calls.at(0).node, model.graph.nodes.front().name);
  EXPECT_TRUE(std::filesystem::is_empty(folder / "scratch"));
}

}  // namespace
}  // namespace onnxquant
