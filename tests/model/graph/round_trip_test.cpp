#include <onnx/defs/parser.h>

#include "base/formatting/text.h"
#include "base/random.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/fingerprint.h"
#include "model/graph/load.h"
#include "model/graph/proto.h"
#include "model/graph/save.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

template <typename Message>
void decorate(Message& message) {
  message.set_doc_string("words");
  auto* entry = message.add_metadata_props();
  entry->set_key("key");
  entry->set_value("value");
  message.mutable_unknown_fields()->AddVarint(9999, 42);
}

onnx::ModelProto model_with_everything() {
  onnx::ModelProto proto;
  const auto status = onnx::OnnxParser::Parse(proto, R"(
      <ir_version: 10, opset_import: ["": 18, "local": 1], producer_name: "someone", model_version: 3>
      g (float[n,2] x, bool c, seq(float[2]) list) => (float[n,2] y) {
        [call] h = local.Twice<note = "text", many = ["a", "b"]>(x)
        [choice] y = If<then_branch = a () => (float[n,2] t) { t = Add(h, w) },
                        else_branch = b () => (float[n,2] e) { e = LeakyRelu<alpha = 0.25>(h) }>(c)
      }
      <domain: "local", opset_import: ["": 18]>
      Twice <note, many> (a) => (b) { b = Add(a, a) })");
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  onnx::GraphProto& graph = *proto.mutable_graph();
  onnx::TensorProto& weight = *graph.add_initializer();
  weight.set_name("w");
  write_tensor(Tensor::vector<float>({1, 2}), weight);
  decorate(proto);
  decorate(graph);
  decorate(weight);
  decorate(*graph.mutable_input(0));
  decorate(*graph.mutable_node(1));
  decorate(*graph.mutable_node(1)->mutable_attribute(0)->mutable_g());
  decorate(*proto.mutable_functions(0));
  graph.mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_denotation(
      "DATA_BATCH");
  graph.add_quantization_annotation()->set_tensor_name("x");
  return proto;
}

// Prints a model without its empty string fields, since an empty string and an absent one mean the same.
std::string meaning(const onnx::ModelProto& proto) {
  std::string text = proto.Utf8DebugString();
  std::string kept;
  for (const std::string& line : split(text, '\n')) {
    if (!line.ends_with(": \"\"") && !line.starts_with("goo.gle/")) kept += line + '\n';
  }
  return kept;
}

TEST(RoundTrip, LosesNoFunctionSubgraphMetadataOrUnknownField) {
  const onnx::ModelProto original = model_with_everything();
  const Folder folder;
  const Model loaded = load_model(folder.write("in.onnx", original.SerializeAsString())).model;
  onnx::ModelProto saved;
  ASSERT_TRUE(saved.ParseFromString(serialize(loaded)));
  EXPECT_THAT(meaning(original), HasSubstr("9999"));
  EXPECT_EQ(meaning(saved), meaning(original));
}

TEST(RoundTrip, KeepsTensorsOfEveryTypeInsideAndInASidecar) {
  Random random(3);
  Model model = perceptron();
  for (int number = 1; number <= static_cast<int>(ElementType::int2); ++number) {
    const auto type = static_cast<ElementType>(number);
    const Shape shape{1 + static_cast<std::int64_t>(random.below(40)), 4};
    std::string bytes(byte_count(type, element_count(shape)), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random.below(type == ElementType::boolean ? 2 : 256));
    model.graph.initializers.push_back(
        {.name = std::string(name_of(type)),
         .tensor = type == ElementType::string ? Tensor({2}, {"a", ""}) : Tensor(type, shape, Buffer::own(bytes))});
  }
  const Folder folder;
  for (const bool with_sidecar : {false, true}) {
    LoadedModel loaded = load_model(folder.save("m.onnx", model, with_sidecar));
    EXPECT_THAT(loaded.sidecars, SizeIs(with_sidecar ? 1 : 0));
    for (const Initializer& stored : model.graph.initializers)
      EXPECT_EQ(initializer(loaded.model, stored.name), stored.tensor) << stored.name;
    EXPECT_EQ(fingerprint(loaded.model), fingerprint(model));
  }
}

TEST(Load, ReadsTypedFieldsAsWellAsRawBytes) {
  Model model = parse_raw_model(R"(<ir_version: 8, opset_import: ["": 17]>
      g () => (float[2] f) <float[2] f = {1.5, -2.0}, int8[2] i = {-3, 4}, uint64[1] u = {7}, bool[2] b = {1, 0}> {})");
  EXPECT_EQ(initializer(model, "f"), Tensor::vector<float>({1.5, -2}));
  EXPECT_EQ(initializer(model, "i"), Tensor::vector<std::int8_t>({-3, 4}));
  EXPECT_EQ(initializer(model, "u"), Tensor::vector<std::uint64_t>({7}));
  EXPECT_THAT(to_integers(initializer(model, "b")), ElementsAre(1, 0));
}

TEST(Load, SaysWhatAFileIsInstead) {
  const Folder folder;
  const auto error = [&](const std::string& bytes) {
    return error_of([&] { load_model(folder.write("m.onnx", bytes)); });
  };
  EXPECT_THAT(error(""), fails_with("It is empty"));
  EXPECT_THAT(error("version https://git-lfs.github.com/spec/v1\n"), fails_with("Git LFS"));
  EXPECT_THAT(error(serialize(perceptron()).substr(0, 500)), fails_with("could not be parsed as ONNX"));
}

TEST(Load, NamesASidecarThatIsMissingOrShort) {
  const Folder folder;
  const auto path = folder.save("m.onnx", perceptron(), /*with_sidecar=*/true);
  std::filesystem::resize_file(folder / "m.onnx.data", 100);
  EXPECT_THAT(error_of([&] { load_model(path); }), fails_with("m.onnx.data', which has only 100"));
  std::filesystem::remove(folder / "m.onnx.data");
  EXPECT_THAT(error_of([&] { load_model(path); }), fails_with("m.onnx.data' does not exist"));
}

TEST(Load, RefusesASidecarOutsideTheModelsFolder) {
  const Folder folder;
  folder.write("secret", std::string(4096, 'x'));
  const auto error_with = [&](const std::string& location) {
    const auto place = [&](const std::string&, const Tensor& tensor) {
      return std::optional(ExternalData{.location = location, .length = tensor.data().size()});
    };
    const auto path = folder.write("inner/m.onnx", to_proto(perceptron(), place).SerializeAsString());
    return error_of([&] { load_model(path); });
  };
  EXPECT_THAT(error_with("../secret"), fails_with("not inside the model's folder"));
  EXPECT_THAT(error_with(folder / "secret"), fails_with("not inside the model's folder"));
  std::filesystem::create_symlink("../secret", folder / "inner/link");
  std::filesystem::create_directory_symlink("..", folder / "inner/up");
  for (const char* location : {"link", "up/secret"})
    EXPECT_THAT(error_with(location), fails_with("model's folder")) << location;

  folder.write("inner/own", std::string(4096, 'x'));
  std::filesystem::create_symlink("own", folder / "inner/alias");
  EXPECT_EQ(error_with("alias"), "no error");
}

TEST(Load, FollowsLinksIntoTheSharedBlobsOfTheHubsCache) {
  namespace fs = std::filesystem;
  const Folder folder;
  const std::string snapshot = "hub/models--a--b/snapshots/c0ffee/";
  const auto path = folder.save(snapshot + "model.onnx", perceptron(), /*with_sidecar=*/true);
  const std::string weights = folder.read(snapshot + "model.onnx.data");
  const auto error_with = [&](const std::string& place) {
    fs::remove(folder / (snapshot + "model.onnx.data"));
    fs::create_symlink(folder.write(place, weights), folder / (snapshot + "model.onnx.data"));
    return error_of([&] { load_model(path); });
  };
  EXPECT_EQ(error_with("hub/blobs/ab/abcdef"), "no error");
  EXPECT_EQ(error_with("hub/models--a--b/blobs/abcdef"), "no error");
  EXPECT_THAT(error_with("blobs/abcdef"), fails_with("leaves the model's folder"));
}

TEST(Fingerprint, FollowsWeightsAndAttributes) {
  Model other_weight = perceptron();
  initializer(other_weight, "b2") = random_tensor({4}, 99);
  Model other_attribute = perceptron();
  other_attribute.graph.nodes.front().set("alpha", 2.0F);
  EXPECT_NE(fingerprint(other_weight), fingerprint(perceptron()));
  EXPECT_NE(fingerprint(other_attribute), fingerprint(perceptron()));
}

}  // namespace
}  // namespace onnxquant
