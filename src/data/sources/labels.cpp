#include "data/sources/labels.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/tensors/npy.h"
#include "data/text/table.h"
#include "data/text/text_file.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// Spreadsheets may write 3 as 3.0 or 3,0.
std::int64_t class_number(std::string text) {
  constexpr double most_classes = 1e15;
  const std::string typed(trim(text));
  if (text.ends_with(",0") || text.ends_with(",00")) text.erase(text.rfind(','));
  const auto number = parse_number<double>(text);
  if (!number || *number < 0 || *number > most_classes || *number != std::floor(*number)) {
    fail("the label '{:.40}' is no class number. Give each class as its position in the model's output, from 0.",
         typed);
  }
  return static_cast<std::int64_t>(*number);
}

std::vector<std::int64_t> class_numbers(NpyArray& array) {
  const Tensor values = array.read_all();
  if (values.rank() == 0 || values.type() == ElementType::string) fail("the labels are no list of numbers.");
  std::vector<std::int64_t> numbers;
  for (const double value : to_doubles(values)) numbers.push_back(class_number(fmt::to_string(value)));
  return numbers;
}

std::optional<std::size_t> column_among(const Table& table, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto column = find_column(table, name)) return column;
  }
  return std::nullopt;
}

fs::path plain(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

}  // namespace

Labels::Labels(const std::string& source, const fs::path& data, std::span<const std::string> text_columns) {
  if (data.empty()) reject("--labels needs --data: generated samples have no right answer.");
  if (std::error_code error; fs::exists(source, error) && !fs::is_directory(source, error)) {
    with_context(source, [&] {
      if (extension_of(source) != ".npy") return read_table(source, data);
      NpyArray array(open_bytes(source));
      in_order_ = class_numbers(array);
    });
  } else if (is_text_file(data)) {
    const std::vector<std::string> cells = read_text_labels(data, text_columns, source);
    with_context(data.string(), [&] { std::ranges::transform(cells, std::back_inserter(in_order_), class_number); });
  } else {
    auto arrays = extension_of(data) == ".npz" ? open_npz(data) : std::map<std::string, NpyArray>{};
    if (!arrays.contains(source)) reject("--labels: '{}' does not exist, as a file or within --data.", source);
    in_order_ = with_context(data.string(), [&] { return class_numbers(arrays.at(source)); });
  }
}

void Labels::read_table(const fs::path& path, const fs::path& data) {
  const std::string text = read_text(path);

  Table table = parse_table(text, std::vector<std::string>{"label"});
  if (table.rows.empty()) fail("holds no labels.");
  auto label = column_among(table, {"label", "labels", "class", "target"});
  auto file = column_among(table, {"file", "filename", "path", "image"});
  const bool is_pair = table.header.size() == 2 && fs::is_directory(data);
  if (!label && (is_pair || table.header.size() == 1)) label = file ? 1 - *file : table.header.size() - 1;
  if (!label || *label >= table.header.size())
    fail("has no column 'label', but {}. Write it with the header file,label, or one number on each line.",
         quoted_list(table.header));
  if (!file && is_pair) file = 1 - *label;

  for (const std::vector<std::string>& row : table.rows) {
    if (!file) {
      in_order_.push_back(class_number(row[*label]));
      continue;
    }
    std::string name(trim(row[*file]));
    std::ranges::replace(name, '\\', '/');
    const std::int64_t number = with_context(name, [&] { return class_number(row[*label]); });
    for (const fs::path& folder : {path.parent_path(), data}) {
      if (by_path_.try_emplace(plain(folder / name), number).first->second != number)
        fail("'{}' has two labels.", name);
    }
    auto& by_name = by_name_.try_emplace(fs::path(name).filename(), number).first->second;
    if (by_name != number) by_name.reset();
  }
}

std::optional<std::int64_t> Labels::of_file(const fs::path& file) const {
  if (const auto found = by_path_.find(plain(file)); found != by_path_.end()) return found->second;
  const auto found = by_name_.find(file.filename());
  return found == by_name_.end() ? std::nullopt : found->second;
}

std::vector<std::optional<std::int64_t>> Labels::of(const Dataset& dataset, std::size_t index,
                                                    std::size_t batch) const {
  std::vector<std::optional<std::int64_t>> labels(batch);
  if (by_path_.empty()) {
    if (std::max<std::size_t>(in_order_.size() / batch, 1) != dataset.size()) {
      reject("--labels has {}, but --data has {} with {} each.", counted(in_order_.size(), "label"),
             counted(dataset.size(), "sample"), counted(batch, "prediction"));
    }
    for (std::size_t at = 0; at < batch && (index * batch) + at < in_order_.size(); ++at)
      labels[at] = in_order_[(index * batch) + at];
    return labels;
  }
  const std::vector<fs::path> files = dataset.files(index);
  if (files.empty())
    reject("--labels names files, but the samples are not one to a file. List the labels in the data's order.");
  if (files.size() != batch && dataset.size() > 1)
    reject("--labels has one label for each file, but the model makes {} of a sample.", counted(batch, "prediction"));
  for (std::size_t at = 0; at < std::min(files.size(), batch); ++at) labels[at] = of_file(files[at]);
  return labels;
}

std::string Labels::listing() const {
  std::string text;
  for (const std::int64_t label : in_order_) text += fmt::format("{} ", label);
  for (const auto& [path, label] : by_path_) text += fmt::format("{} {} ", path.filename().string(), label);
  return text;
}

}  // namespace onnxquant
