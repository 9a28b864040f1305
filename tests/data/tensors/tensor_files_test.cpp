#include "data/tensors/tensor_files.h"

#include <onnx/onnx_pb.h>

#include <limits>

#include "data/samples.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

using namespace std::string_literals;

class TensorFiles : public testing::Test {
 protected:
  std::vector<Feed> read(const std::filesystem::path& path, const std::string& inputs) {
    const auto dataset = open_tensor_files(path, parse_model("g (" + inputs + ") => () {}").graph.inputs, log);
    std::vector<Feed> feeds;
    feeds.reserve(dataset->size());
    for (std::size_t index = 0; index < dataset->size(); ++index) feeds.push_back(dataset->read(index));
    return feeds;
  }

  std::string error(const std::filesystem::path& path, const std::string& inputs) {
    return error_of([&] { read(path, inputs); });
  }

  Folder folder;
  Log log;
  Tensor six = Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, 6});
};

Feed feed_of(const Shape& shape, std::vector<float> values) { return {{"x", Tensor::of(shape, std::move(values))}}; }

TEST_F(TensorFiles, AnExtraAxisCountsSamplesInEveryContainer) {
  for (const auto& path :
       {folder.save_npz("stored.npz", {{"x", six}}), folder.save_npz("deflated.NPZ", {{"x", six}}, true),
        folder.write("plain.npy", npy_bytes(six))}) {
    EXPECT_THAT(read(path, "float[2] x"),
                ElementsAre(feed_of({2}, {1, 2}), feed_of({2}, {3, 4}), feed_of({2}, {5, 6})));
  }
}

TEST_F(TensorFiles, AnEqualRankIsCutIntoTheModelsBatches) {
  const auto path = folder.save_npz("d.npz", {{"x", six}});
  EXPECT_THAT(read(path, "float[n,2] x"), AllOf(SizeIs(3), Contains(feed_of({1, 2}, {5, 6}))));
  EXPECT_THAT(read(path, "float[2,2] x"), ElementsAre(feed_of({2, 2}, {1, 2, 3, 4})));
  EXPECT_THAT(log.warnings(), ElementsAre(HasSubstr("fill no batch")));
}

TEST_F(TensorFiles, ADeflatedArchiveRewinds) {
  const Tensor many = random_tensor({50, 3000}, 1);
  const auto dataset = open_tensor_files(folder.save_npz("d.npz", {{"x", many}}, true),
                                         parse_model("g (float[3000] x) => () {}").graph.inputs, log);
  for (const std::size_t index : {40U, 3U, 49U, 0U})
    EXPECT_EQ(dataset->read(index).at("x").values<float>()[7], many.values<float>()[(index * 3000) + 7]);
}

TEST_F(TensorFiles, AFolderHoldsSamplesOfAnyShapeInNaturalOrder) {
  folder.save_npz("d/s10.npz", feed_of({1}, {10}));
  folder.write("d/s2.npy", npy_bytes(Tensor::vector<float>({2, 2})));
  folder.write("d/._s2.npy", "left by another system");
  folder.write("d/notes.txt", "no sample");
  EXPECT_THAT(read(folder / "d", "float[n] x"), ElementsAre(feed_of({2}, {2, 2}), feed_of({1}, {10})));
}

TEST_F(TensorFiles, ReadsTestDataSets) {
  for (const int number : {0, 1}) {
    onnx::TensorProto proto;
    write_tensor(Tensor::vector<float>({static_cast<float>(number)}), proto);
    folder.write(fmt::format("d/test_data_set_0/input_{}.pb", number), proto.SerializeAsString());
  }
  EXPECT_THAT(read(folder / "d", "float[1] b, float[1] a"),
              ElementsAre(Feed{{"b", Tensor::vector<float>({0})}, {"a", Tensor::vector<float>({1})}}));
}

TEST_F(TensorFiles, ReadsOtherWidthsByteOrdersAndLayouts) {
  const auto first = [&](const std::string& bytes) { return read(folder.write("d.npy", bytes), "float[2] x").at(0); };
  EXPECT_EQ(first(npy_bytes(Tensor::of<double>({1, 2}, {0.1, 2}))), feed_of({2}, {0.1F, 2}));
  EXPECT_EQ(first(npy_bytes(">i2", "(1, 2)", "\x01\x00\xFF\xFF"s)), feed_of({2}, {256, -1}));
  EXPECT_EQ(first(npy_bytes("<f4", "(3, 2)", six.data().text(), /*fortran=*/true)), feed_of({2}, {1, 4}));
}

TEST_F(TensorFiles, ReadsStrings) {
  const auto path = folder.write("d.npy", npy_bytes("<U2", "(1, 1)", "\xE9\0\0\0\0\0\0\0"s));
  EXPECT_THAT(read(path, "string[1] x").at(0).at("x").strings(), ElementsAre("é"));
}

TEST_F(TensorFiles, AWrongNameOrShapeShowsBothSides) {
  EXPECT_THAT(error(folder.save_npz("d.npz", {{"arr_0", six}}), "float[2] x"),
              fails_with("holds 'arr_0', but the model takes 'x'"));
  EXPECT_THAT(error(folder.save_npz("d.npz", {{"x", random_tensor({2, 5, 5, 3}, 1)}}), "float[n,3,5,5] x"),
              AllOf(fails_with("(2, 5, 5, 3), but the model takes (n, 3, 5, 5)"), HasSubstr("channels-last")));
  EXPECT_THAT(error(folder.save_npz("d.npz", {{"x", six}}), "float[n,3,2] x"), fails_with("lacks the batch axis"));
  EXPECT_THAT(error(folder.save_npz("d.npz", {{"x", six}, {"z", random_tensor({4, 2}, 1)}}), "float[2] x, float[2] z"),
              fails_with("holds 3 samples"));
}

TEST_F(TensorFiles, RefusesWhatCannotBeASample) {
  const auto bytes_error = [&](const std::string& bytes) { return error(folder.write("d.npy", bytes), "float[2] x"); };
  EXPECT_THAT(bytes_error(npy_bytes("|O", "(1, 2)", "pickle")), fails_with("pickle"));
  EXPECT_THAT(bytes_error(npy_bytes("<f4", "(9, 2)", six.data().text())), fails_with("d.npy"));
  EXPECT_THAT(bytes_error(npy_bytes("<f4", "(0, 2)", "")), fails_with("no sample"));
  EXPECT_THAT(bytes_error(npy_bytes(Tensor::of<float>({1, 2}, {1, std::numeric_limits<float>::quiet_NaN()}))),
              fails_with("'x' holds NaN"));
  EXPECT_THAT(error(folder.write("d.npz", "no archive"), "float[2] x"), fails_with("d.npz"));
}

TEST_F(TensorFiles, ADrawComesFromAllOfTheDataAndKeepsSparesApart) {
  const std::shared_ptr<Dataset> dataset =
      open_tensor_files(folder.save_npz("d.npz", {{"x", random_tensor({1000, 1}, 1)}}),
                        parse_model("g (float[1] x) => () {}").graph.inputs, log);
  const auto [chosen, spare, usable_share] = draw_samples(dataset, {.count = 50, .spare_count = 8}, log);
  ASSERT_THAT(chosen.indices, SizeIs(50));
  ASSERT_THAT(spare.indices, SizeIs(8));
  EXPECT_GT(chosen.indices.back(), 800U);
  for (const std::size_t index : spare.indices) EXPECT_THAT(chosen.indices, Not(Contains(index)));
  EXPECT_NE(draw_samples(dataset, {.count = 50, .seed = 1}, log).chosen.indices, chosen.indices);
}

}  // namespace
}  // namespace onnxquant
