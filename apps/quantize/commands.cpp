#include "commands.h"

#include <algorithm>

#include "quantize_command.h"
#include "sample_command.h"

namespace onnxquant {
namespace {

constexpr std::string_view main_opening = R"(Makes a float ONNX model small and fast, and checks the result.

Usage: quantize -m MODEL [options]
       quantize sample ...      write the inputs that calibration would see

Examples:
  quantize -m model.onnx --data calib.npz --target cpu
      the fastest form for ONNX Runtime on a processor; writes model_qdq.onnx
  quantize -m resnet.onnx --model-id microsoft/resnet-50 --data photos/
      calibrated on pictures, preprocessed as that model's config says
  quantize -m hf:Xenova/all-MiniLM-L6-v2 --data sentences.txt
      a model from the Hugging Face Hub, calibrated on text
  quantize -m model.onnx --data calib.npz --min-sqnr 25 --report report.json
      for CI: fails unless each output is 25 dB above its error
  quantize -m model.onnx -p w8a16 --exclude-nodes 'head/*' --dim tokens=128
      16-bit activations and a float head, on random inputs
)";

constexpr std::string_view sample_opening =
    R"(Writes the inputs that calibration would see, as 0000.npz, 0001.npz and so on.

Usage: quantize sample -m MODEL -o FOLDER [options]

Example:
  quantize sample -m resnet.onnx --model-id microsoft/resnet-50 --data photos/ -o tensors/
)";

}  // namespace

bool Command::takes(const OptionGroup& group, const Option& option) const {
  return options.empty() || std::ranges::any_of(options, [&](std::string_view taken) {
           return taken == group.title || taken == option.name;
         });
}

std::span<const Command> commands() {
  static const std::vector<Command> all{
      {.opening = main_opening, .failure = "Quantization failed", .run = quantize_command},
      {.name = "sample",
       .opening = sample_opening,
       .failure = "Sampling failed",
       .options = {"model", "output", "config", "overwrite", "batch-size", "input-shape", "Samples", "method",
                   "percentile", "threads", "provider", "Messages"},
       .run = sample_command}};
  return all;
}

}  // namespace onnxquant
