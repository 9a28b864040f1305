#include "data/caller_samples.h"

#include "base/error.h"
#include "data/conform.h"

namespace onnxquant {
namespace {

Tensor to_tensor(InputTensor given) {
  const auto type = static_cast<ElementType>(given.element_type);
  if (type == ElementType::string) return {std::move(given.shape), std::move(given.strings)};
  return {type, std::move(given.shape), Buffer::own(std::move(given.bytes))};
}

class CallerSamples : public Dataset {
 public:
  CallerSamples(SampleReader& reader, std::vector<ValueInfo> inputs, Log& log)
      : reader_(&reader), inputs_(std::move(inputs)), log_(&log) {}

  [[nodiscard]] std::size_t size() const override { return reader_->size(); }
  [[nodiscard]] std::string describe(std::size_t index) const override { return fmt::format("sample {}", index); }

  Feed read(std::size_t index) override {
    Feed feed;
    for (auto& entry : reader_->read(index)) {
      feed[entry.first] =
          with_context(fmt::format("'{}'", entry.first), [&] { return to_tensor(std::move(entry.second)); });
    }
    return conform(feed, inputs_, *log_);
  }

 private:
  SampleReader* reader_;
  std::vector<ValueInfo> inputs_;
  Log* log_;
};

}  // namespace

std::unique_ptr<Dataset> caller_samples(SampleReader& reader, std::vector<ValueInfo> inputs, Log& log) {
  if (reader.size() == 0) fail("the sample reader holds no sample.");
  inputs =
      settle_optional_inputs(std::move(inputs), [&](const std::string& name) { return reader.read(0).contains(name); });
  require_tensor_inputs(inputs);
  return std::make_unique<CallerSamples>(reader, std::move(inputs), log);
}

}  // namespace onnxquant
