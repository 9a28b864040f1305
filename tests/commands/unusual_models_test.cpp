// Valid models that exporters rarely write.

#include <onnx/onnx_pb.h>

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/graph/save.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

TEST(UnusualModels, ASparseInitializerIsReadWithEitherKindOfIndex) {
  const Model dense =
      parse_model("g (float[1, 2] x) => (float[1, 3] y) <float[2, 3] w = {0, 0.5, 0, 0, 0, -1}> { y = MatMul(x, w) }");
  for (const Shape& indices : {Shape{1, 5}, Shape{0, 1, 1, 2}}) {
    onnx::ModelProto proto;
    ASSERT_TRUE(proto.ParseFromString(serialize(dense)));
    proto.mutable_graph()->clear_initializer();
    onnx::SparseTensorProto& sparse = *proto.mutable_graph()->add_sparse_initializer();
    for (const int size : {2, 3}) sparse.add_dims(size);
    sparse.mutable_values()->set_name("w");
    sparse.mutable_values()->set_data_type(onnx::TensorProto::FLOAT);
    sparse.mutable_values()->add_dims(2);
    for (const float value : {0.5F, -1.0F}) sparse.mutable_values()->add_float_data(value);
    sparse.mutable_indices()->set_data_type(onnx::TensorProto::INT64);
    for (std::size_t axis = 0; axis < indices.size() / 2; ++axis) sparse.mutable_indices()->add_dims(2);
    for (const std::int64_t index : indices) sparse.mutable_indices()->add_int64_data(index);
    const Folder folder;
    folder.write("m.onnx", proto.SerializeAsString());
    ASSERT_EQ(folder.quantize("-m m.onnx -p fp16").status, 0);
    EXPECT_GT(sqnr_db(dense, load_model(folder / "m_fp16.onnx").model, random_feed(dense)), 55);

    sparse.mutable_indices()->set_int64_data(1, 6);
    folder.write("m.onnx", proto.SerializeAsString());
    EXPECT_EQ(folder.quantize("-m m.onnx -p fp16").status, 1);
  }
}

TEST(UnusualModels, AnStftIsOneSidedUnlessItSaysOtherwise) {
  close_after(parse_model(R"(g (float[1, 96, 1] x) => (float[1, 5, 8] y) <int64 hop = {16}, int64 frame = {32}> {
      spectrum = STFT(x, hop, , frame)  size = ReduceL2<axes=[3], keepdims=0>(spectrum)  y = MatMul(size, w) })",
                          {{"w", {17, 8}}}),
              {}, 25);
}

TEST(UnusualModels, AnOptionalInputMayBeLeftOutOfTheSamples) {
  const Folder folder;
  folder.save("m.onnx", parse_model(R"(g (float[1, 32] x, optional(float[32]) extra) => (float[1, 32] y, bool has) {
      has = OptionalHasElement(extra)  y = MatMul(x, w) })",
                                    {{"w", {32, 32}}}, 18));
  folder.save_npz("c.npz", {{"x", random_tensor({16, 1, 32}, 1)}});
  const auto finished = folder.quantize("-m m.onnx --data c.npz --min-sqnr 30");
  EXPECT_EQ(finished.status, 0) << finished.err;
}

TEST(UnusualModels, AFormatWithoutRangesNeedsNoRunButAGateDoes) {
  for (
      const std::string text :
      {"g (float[4, 64] x) => (float[4, 64] y) { h = MatMul(x, w)  y = com.microsoft.NoSuchKernel(h) }",
       "g (seq(float[1, 64]) parts) => (float[?, 64] y) { x = ConcatFromSequence<axis=0>(parts)  y = MatMul(x, w) }",
       R"(g (float[n] x) => (float[?, 64] y) <int64[2] rows = {-1, 64}> { h = Reshape(x, rows)  y = MatMul(h, w) })"}) {
    const Folder folder;
    folder.save("m.onnx", parse_model(text, {{"w", {64, 64}}}));
    for (const std::string precision : {"dynamic", "int4", "fp16"}) {
      const auto finished = folder.quantize("-m m.onnx -o q.onnx -p " + precision);
      ASSERT_EQ(finished.status, 0) << text << finished.err;
      EXPECT_THAT(finished.err, HasSubstr("not checked")) << text;
      EXPECT_LT(folder.read("q.onnx").size(), folder.read("m.onnx").size() * 6 / 10) << text << precision;
      EXPECT_NE(folder.quantize("-m m.onnx -o gated.onnx --min-sqnr 1 -p " + precision).status, 0);
    }
  }
}

}  // namespace
}  // namespace onnxquant
