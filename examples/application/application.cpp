// An application of ONNX Runtime's C++ API, which knows nothing of onnxquant. It draws shapes, lets the example model
// classify them, and prints the share in percent on which the model is sure.
//
//   quantize record -o seen -- application data/shapes.onnx
//   quantize -m seen -o small --metric-command 'application data/shapes.onnx' --max-drop 2
//   quantize try small -- application data/shapes.onnx

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <random>
#include <span>
#include <vector>

namespace {

constexpr std::int64_t side = 48;
constexpr int images = 2000;

// Returns a disc or a square in a random colour, on a darker ground.
std::vector<float> draw_shape(std::mt19937& random) {
  std::uniform_real_distribution<float> share(0, 1);
  const bool is_round = share(random) < 0.5F;
  const float radius = 8 + (8 * share(random));
  const float middle = 18 + (12 * share(random));
  std::vector<float> pixels;
  for (int channel = 0; channel < 3; ++channel) {
    const float ink = 0.6F + (0.4F * share(random));
    const float ground = 0.3F * share(random);
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        const float across = std::abs(static_cast<float>(x) - middle);
        const float down = std::abs(static_cast<float>(y) - middle);
        pixels.push_back((is_round ? std::hypot(across, down) : std::max(across, down)) < radius ? ink : ground);
      }
    }
  }
  return pixels;
}

bool is_sure(std::span<const float> logits) {
  const float highest = std::ranges::max(logits);
  float sum = 0;
  for (const float logit : logits) sum += std::exp(logit - highest);
  return 1 / sum > 0.9F;
}

double share_of_sure_answers(const char* model) {
  const Ort::Env environment;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(environment, model, options);
  const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  constexpr std::array<std::int64_t, 4> shape{1, 3, side, side};
  const char* input_name = "image";
  const char* output_name = "logits";

  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): each run is to see the same images.
  int sure = 0;
  for (int image = 0; image < images; ++image) {
    std::vector<float> pixels = draw_shape(random);
    const Ort::Value input = Ort::Value::CreateTensor(memory, pixels.data(), pixels.size(), shape.data(), shape.size());
    const std::vector<Ort::Value> outputs = session.Run({}, &input_name, &input, 1, &output_name, 1);
    sure +=
        is_sure({outputs[0].GetTensorData<float>(), outputs[0].GetTensorTypeAndShapeInfo().GetElementCount()}) ? 1 : 0;
  }
  return 100.0 * sure / images;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::invalid_argument("name the model, as in: application data/shapes.onnx");
    std::cout << share_of_sure_answers(argv[1]) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
