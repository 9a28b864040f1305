#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

double db_after_raising(const Model& source, std::int64_t opset) {
  Model model = source;
  raise_opset(model, opset);
  EXPECT_EQ(full_check(model), "");
  return sqnr_db(source, model, random_feed(source));
}

TEST(RaisedOpset, GroupNormGetsAScaleForEachChannel) {
  const std::string body = " x) => (float[1,c,4] y) { y = GroupNormalization<num_groups=2>(x, g, b) }";
  EXPECT_GT(db_after_raising(parse_model("g (float[1,6,4]" + body, {{"g", {2}}, {"b", {2}}}, 18), 21), 100);
  EXPECT_THAT(
      error_of([&] { db_after_raising(parse_model("g (float[1,c,4]" + body, {{"g", {2}}, {"b", {2}}}, 18), 21); }),
      fails_with("fixed number of channels"));
}

TEST(RaisedOpset, ResizeKeepsItsPixelsOrIsRefused) {
  const auto resize = [](const std::string& rounding, float scale) {
    return parse_model(
        fmt::format(R"(g (float[1,1,12] x) => (float[1,1,n] y) <float[0] roi = {{}}, float[3] s = {{1, 1, {}}}> {{
        y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="{}">(x, roi, s) }})",
                    scale, rounding),
        {}, 11);
  };
  for (const float scale : {0.5F, 0.75F, 1.5F, 2.0F, 3.0F}) {
    for (const char* rounding : {"floor", "round_prefer_floor"})
      EXPECT_GT(db_after_raising(resize(rounding, scale), 13), 150) << rounding << scale;
  }
  EXPECT_THAT(error_of([&] { db_after_raising(resize("ceil", 2), 13); }), fails_with("tf_half_pixel_for_nn"));
}

TEST(RaisedOpset, IntegerErfIsRefusedByName) {
  Model model = parse_model("g (int32[2] x) => (int32[2] y) { [odd] y = Erf(x) }", {}, 9);
  EXPECT_THAT(error_of([&] { raise_opset(model, 13); }), fails_with("Erf node 'odd'"));
}

}  // namespace
}  // namespace onnxquant
