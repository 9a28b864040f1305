#include "data/tensors/stacked_arrays.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/conform.h"

namespace onnxquant {
namespace {

struct Column {
  std::string name;
  NpyArray array;
  Shape sample_shape;
  std::size_t rows = 0;  // How many rows of the array make up one sample, or 0 for a scalar.

  [[nodiscard]] std::size_t samples() const { return static_cast<std::size_t>(array.shape()[0]) / rows; }
};

Column make_column(NpyArray array, const ValueInfo& input) {
  const Shape stored = array.shape();
  const auto& wanted = input.type.shape;
  Column column{.name = input.name, .array = std::move(array), .sample_shape = stored};
  if (!stored.empty() && (!wanted || stored.size() == wanted->size() + 1)) {
    column.rows = 1;
    column.sample_shape.erase(column.sample_shape.begin());
  } else if (!stored.empty() && stored.size() == wanted->size()) {
    column.sample_shape[0] = std::max<std::int64_t>(wanted->front().size, 1);
    column.rows = static_cast<std::size_t>(column.sample_shape[0]);
  }
  if (!fits(column.sample_shape, input) || (column.rows > 1 && column.samples() == 0)) {
    fail_on_shape(stored, column.sample_shape, input);
  }
  return column;
}

class StackedArrays : public Dataset {
 public:
  StackedArrays(std::map<std::string, NpyArray> arrays, std::string label, std::vector<ValueInfo> inputs, Log& log)
      : label_(std::move(label)), inputs_(std::move(inputs)), log_(&log) {
    std::vector<std::string> names;
    names.reserve(arrays.size());
    for (const auto& [name, array] : arrays) names.push_back(name);
    check_names(names, inputs_, log);
    for (const ValueInfo& input : inputs_) columns_.push_back(make_column(std::move(arrays.at(input.name)), input));
    count_samples();
  }

  [[nodiscard]] std::size_t size() const override { return size_; }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return fmt::format("{}, sample {}", label_, index);
  }

  Feed read(std::size_t index) override {
    Feed feed;
    for (auto& [name, array, shape, rows] : columns_) {
      feed[name] = rows == 0 ? array.read_all() : array.read_rows(index * rows, rows).reshaped(shape);
    }
    return conform(feed, inputs_, *log_);
  }

 private:
  void count_samples() {
    const Column* first = nullptr;
    for (const Column& column : columns_) {
      if (column.rows == 0) continue;
      if (first == nullptr) first = &column;
      size_ = column.samples();
      if (size_ != first->samples()) {
        fail("'{}' {} holds {}, but '{}' {} holds {}.\nStack the same number for each input along a new first axis.",
             first->name, to_string(first->array.shape()), counted(first->samples(), "sample"), column.name,
             to_string(column.array.shape()), size_);
      }
      if (const std::size_t left = static_cast<std::size_t>(column.array.shape()[0]) % column.rows; left != 0) {
        log_->warn("{}: '{}' ends in {} that fill no batch of {}; they are not used.", label_, column.name,
                   counted(left, "row"), column.rows);
      }
    }
  }

  std::string label_;
  std::vector<ValueInfo> inputs_;
  Log* log_;
  std::vector<Column> columns_;
  std::size_t size_ = 1;
};

}  // namespace

std::unique_ptr<Dataset> stacked_arrays(std::map<std::string, NpyArray> arrays, std::string label,
                                        std::vector<ValueInfo> inputs, Log& log) {
  return std::make_unique<StackedArrays>(std::move(arrays), std::move(label), std::move(inputs), log);
}

}  // namespace onnxquant
