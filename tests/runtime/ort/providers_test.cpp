#include "runtime/ort/providers.h"

#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

using testing::Pair;

TEST(Providers, TensorRtGetsOnlyThePrecisionsThatAModelHas) {
  const auto options_for = [](const Model& model) { return provider_options({Provider::tensorrt}, model, 1); };
  EXPECT_THAT(options_for(perceptron()), IsEmpty());
  EXPECT_THAT(options_for(quantized(perceptron(), {.precision = Precision::fp16}).model),
              ElementsAre(Pair("trt_fp16_enable", "1")));
  EXPECT_THAT(options_for(quantized(perceptron(), {.target = Target::tensorrt}).model),
              ElementsAre(Pair("trt_fp16_enable", "1"), Pair("trt_int8_enable", "1")));
}

TEST(Providers, TheFloatModelDoesNotGetTheUsersInt8Options) {
  const ExecutionProvider given{.id = Provider::tensorrt, .options = {{"trt_int8_enable", "1"}, {"device_id", "1"}}};
  EXPECT_THAT(provider_options(given.for_float(), perceptron(), 1), ElementsAre(Pair("device_id", "1")));
}

TEST(Providers, OpenVinoIsTimedOnAsManyThreadsAsTheSummarySays) {
  EXPECT_THAT(provider_options({Provider::openvino}, perceptron(), 3),
              Contains(Pair("load_config", HasSubstr(R"("INFERENCE_NUM_THREADS": "3")"))));
}

}  // namespace

}  // namespace onnxquant
