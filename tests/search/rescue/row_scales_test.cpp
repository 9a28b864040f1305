#include <fmt/ranges.h>

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// Makes the first rows or steps of each sample a thousand times as loud as the others, and the last ones silent.
Tensor uneven_samples(Shape shape, std::size_t axis, std::uint64_t seed) {
  std::vector<float> values = to_floats(random_tensor(shape, seed));
  const std::size_t inner = element_count(std::span(shape).subspan(axis + 1));
  const auto length = static_cast<std::size_t>(shape[axis]);
  for (std::size_t at = 0; at < values.size(); ++at) {
    const std::size_t row = at / inner % length;
    if (row < 2) values[at] *= 1000;
    if (row + 6 >= length) values[at] = 0;
  }
  return Tensor::of(std::move(shape), std::move(values));
}

class RowScales : public testing::Test {
 protected:
  // The Softsign makes the quiet rows count as much as the loud ones.
  void use(const std::string& layer, Shape input, std::size_t axis, const Shape& weight, std::int64_t opset = 17) {
    const std::string sizes = input.size() == 2 ? "a,b" : "a,b,c";
    source = parse_model(fmt::format("g (float[{}] x) => (float[{}] y) {{ [layer] {}  y = Softsign(h) }}",
                                     fmt::join(input, ","), sizes, layer),
                         {{"w", weight}, {"bias", {128}}}, opset);
    folder.save("m.onnx", source);
    unseen = {{"x", uneven_samples(input, axis, 2)}};
    input.insert(input.begin(), 24);
    folder.save_npz("d.npz", {{"x", uneven_samples(input, axis + 1, 1)}});
  }

  Json report_of(const std::string& flags) {
    finished = folder.quantize("-m m.onnx -o q.onnx --data d.npz --report r.json " + flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    result = load_model(folder / "q.onnx").model;
    return read_json(folder / "r.json");
  }

  void expect_mended_in_integers(const std::string& flags) {
    EXPECT_EQ(report_of(flags)["integer_nodes"], 1) << flags;
    EXPECT_THAT(finished.out, HasSubstr("row scales")) << flags;
    EXPECT_EQ(full_check(result), "");
    for (const bool fused : {false, true})
      EXPECT_GT(sqnr_db(source, fused ? without_saturation(result) : result, unseen, fused), 24) << flags;
  }

  Folder folder;
  Folder::Finished finished;
  Model source;
  Model result;
  Feed unseen;
};

TEST_F(RowScales, MendAMatMulInEveryFormWithBytes) {
  use("m = MatMul(x, w)  h = Add(m, bias)", {2, 24, 128}, 1, {128, 128});
  for (const char* flags : {"", "--target cpu", "--target arm", "-p int8", "-p dynamic"})
    expect_mended_in_integers(flags);
}

TEST_F(RowScales, ShareASmoothedInputWithANarrowLayer) {
  source = parse_model(R"(g (float[24,128] x) => (float[24,128] y, float[24,8] z) {
      t = Mul(x, x)  h = MatMul(t, w)  y = Softsign(h)  z = MatMul(t, v) })",
                       {{"w", {128, 128}}, {"v", {128, 8}}});
  folder.save("m.onnx", source);
  std::vector<float> values = to_floats(random_tensor({24, 24, 128}, 1));
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] *= (at % 128 == 0 ? 5.0F : 1.0F) * (at / 128 % 24 == 0 ? 10.0F : 1.0F);
  folder.save_npz("d.npz", {{"x", Tensor::of({24, 24, 128}, values)}});
  report_of("--no-float-where-faster");
  EXPECT_THAT(finished.out, HasSubstr("row scales"));
}

TEST_F(RowScales, MendAGemm) {
  use("h = Gemm<transB=1, alpha=0.5>(x, w, bias)", {24, 160}, 0, {128, 160}, 18);
  expect_mended_in_integers("");
}

TEST_F(RowScales, MendAConvAlongOneAxis) {
  for (const char* layer : {"h = Conv(x, w)", "h = Conv<strides=[2], pads=[2,1]>(x, w, bias)",
                            "h = Conv<dilations=[2], strides=[3]>(x, w, bias)"}) {
    use(layer, {2, 64, 61}, 2, {128, 64, 3});
    expect_mended_in_integers("");
  }
}

TEST_F(RowScales, APlanRepeatsThemAndIsChecked) {
  use("h = Conv<strides=[2]>(x, w)", {1, 64, 61}, 2, {128, 64, 3});
  expect_mended_in_integers("--save-plan p.json");
  const std::string bytes = folder.read("q.onnx");
  report_of("--plan p.json");
  EXPECT_TRUE(folder.read("q.onnx") == bytes);
  EXPECT_EQ(folder.quantize("compare -m m.onnx --quantized q.onnx --data d.npz").status, 0);

  Json plan = read_json(folder / "p.json");
  plan["row_scaled"] = {"y_Softsign"};
  folder.write("p.json", plan.dump());
  EXPECT_THAT(folder.quantize("-m m.onnx --plan p.json").err, HasSubstr("'row_scaled' names 'y_Softsign'"));
}

TEST_F(RowScales, AreLeftOutWhereTheUserAsksForRanges) {
  use("h = MatMul(x, w)", {2, 24, 128}, 1, {128, 128});
  for (const char* flags :
       {"--no-rescue", "--method mse --min-sqnr -100", "--target cpu --activation-type uint8 --min-sqnr -100"}) {
    report_of(flags);
    EXPECT_THAT(op_types(result), Not(Contains("ReduceMin"))) << flags;
  }
}

}  // namespace
}  // namespace onnxquant
