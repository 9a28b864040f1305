#include "pipeline/calibration.h"

#include <algorithm>
#include <array>

#include "graph/index.h"
#include "ops/roles.h"
#include "pipeline/settings.h"
#include "statistics/calibrate.h"
#include "statistics/statistics_file.h"
#include "support/atomic_write.h"
#include "support/error.h"
#include "support/text.h"

namespace onnxquant {
namespace {

// Behind an unknown operator no type is inferred, but what is multiplied by a float32 weight is float32 too.
void add_float_activations(const Model& model, std::vector<std::string>& tensors) {
  const GraphIndex index(model);
  for (const Node* node : all_nodes(model.graph)) {
    const auto layout = weight_layout(index, *node);
    if (layout && layout->activation && index.float_constant(node->input(layout->weight))) {
      tensors.insert(tensors.end(), {node->input(*layout->activation), node->output(0)});
    }
    for (const auto* names : {&node->inputs, &node->outputs}) {
      std::ranges::copy_if(*names, std::back_inserter(tensors),
                           [&](const std::string& name) { return index.type(name).element == ElementType::float32; });
    }
  }
  // An observer between a DequantizeLinear and its reader would make the runtime treat a weight as data.
  std::erase_if(tensors, [&](const std::string& name) {
    const Node* restorer = index.producer(name, "DequantizeLinear");
    return index.constant(name) || (restorer && index.constant(restorer->input(0)));
  });
}

}  // namespace

Calibration::Calibration(const Model& prepared, const std::string& source, const Options& options,
                         const Samples& samples, Log& log)
    : prepared_(&prepared),
      source_(&source),
      options_(&options),
      samples_(&samples),
      log_(&log),
      must_save_(!options.save_calibration.empty()) {
  if (!options.load_calibration.empty()) statistics_ = read_statistics(options.load_calibration, source);
}

const Statistics& Calibration::of(std::vector<std::string> tensors) {
  const bool loaded = !options_->load_calibration.empty();
  if (must_save_ && !loaded) add_float_activations(*prepared_, tensors);
  std::ranges::sort(tensors);
  tensors.erase(std::ranges::unique(tensors).begin(), tensors.end());
  std::erase_if(tensors, [&](const std::string& name) { return statistics_.tensors.contains(name); });

  if (!tensors.empty() && loaded) {
    reject(
        "--load-calibration: the statistics lack {}. They were saved with other preparation flags, or by a release "
        "that optimized the model differently. Use those flags, or calibrate again.",
        quoted_list(tensors, 3));
  }
  if (!tensors.empty()) measure(tensors);
  if (std::exchange(must_save_, false)) {
    write_atomically(std::array{FileContent{.path = options_->save_calibration,
                                            .parts = {Buffer::own(statistics_text(statistics_, *source_))}}});
  }
  return statistics_;
}

void Calibration::measure(const std::vector<std::string>& tensors) {
  const Detail detail = options_->save_calibration.empty() ? range_method(*options_).needs() : Detail::histogram;
  Statistics measured =
      calibrate(*prepared_, tensors, *samples_,
                {.detail = detail, .threads = *options_->threads, .provider = options_->provider}, *log_);
  log_->step("Calibrated {} on {}", counted(tensors.size(), "tensor"), counted(measured.samples, "sample"));
  statistics_.samples = measured.samples;
  statistics_.tensors.merge(measured.tensors);
}

}  // namespace onnxquant
