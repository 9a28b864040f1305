#include "data/sources/labels.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/sources/file_names.h"
#include "data/sources/find_media.h"
#include "data/tensors/npy.h"
#include "data/text/parquet.h"
#include "data/text/table.h"
#include "data/text/text_file.h"
#include "data/text/unicode.h"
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

// Spreadsheets may write a decimal comma.
std::string score_text(const std::string& typed) {
  std::string text(trim(typed));
  std::ranges::replace(text, ',', '.');
  if (!std::isfinite(parse_number<double>(text).value_or(HUGE_VAL))) fail("the score '{:.40}' is no number.", typed);
  return text;
}

std::vector<std::string> numbers_in(NpyArray& array) {
  const Tensor values = array.read_all();
  if (values.rank() == 0 || values.type() == ElementType::string) fail("the labels are no list of numbers.");
  std::vector<std::string> numbers;
  for (const double value : to_doubles(values)) numbers.push_back(fmt::to_string(value));
  return numbers;
}

const std::vector<std::string>& usual_label_columns(Labels::Kind kind) {
  static const std::vector<std::string> classes{"label", "labels", "class", "target"};
  static const std::vector<std::string> texts{"text",      "transcript",  "transcription", "sentence",
                                              "reference", "translation", "target",        "label"};
  static const std::vector<std::string> scores{"score", "similarity", "similarity_score", "relevance", "label"};
  return *std::array{&classes, &texts, &scores}.at(static_cast<std::size_t>(kind));
}

std::optional<std::size_t> column_among(const Table& table, std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (const auto column = find_column(table, name)) return column;
  }
  return std::nullopt;
}

// ImageNet's and LibriSpeech's lists have a name, a space and the label on each line. A few lines may have only a name,
// or be a title.
std::optional<Table> parse_list(std::string_view text, const FileNames& names, Labels::Kind kind) {
  Table table{.header = {"file", "label"}};
  bool names_a_sample = false;
  std::size_t single_words = 0;
  std::size_t lines = 0;
  const std::string with_plain_spaces = Pattern::literal("\u00a0").replace_all(text, " ");
  for (const std::string_view whole : lines_of(with_plain_spaces)) {
    const std::string_view line = trim(whole);
    if (line.empty()) continue;
    ++lines;
    const std::size_t space = kind == Labels::Kind::classes ? line.rfind(' ') : line.find(' ');
    const std::size_t gap = std::min(line.find('\t') == std::string_view::npos ? space : line.find('\t'), line.size());
    const std::string name(trim(line.substr(0, gap)));
    const std::string label(trim(line.substr(gap)));
    // Each of these is a sign of a table.
    if (name.find_first_of(",;|") != std::string::npos || label.find('\t') != std::string::npos ||
        names.find(label).certainty > 1)
      return std::nullopt;
    const bool is_sample = !names.find(name).files.empty();
    single_words += label.empty() ? 1 : 0;
    names_a_sample |= is_sample && !label.empty();
    if (is_sample || !label.empty()) table.rows.push_back({name, label});
  }
  if (!names_a_sample || 2 * single_words > lines) return std::nullopt;
  if (kind == Labels::Kind::classes && !parse_number<double>(table.rows[0][1])) table.rows.erase(table.rows.begin());
  return table;
}

// Texts in the data's order must not be a list whose names would be taken for spoken words.
void require_no_names(std::span<const std::vector<std::string>> rows, const FileNames& names) {
  const auto starts_with_name = [&](const std::vector<std::string>& row) {
    const std::string_view line = trim(row.front());
    return !names.find(std::string(line.substr(0, line.find_first_of(" \t")))).files.empty();
  };
  const auto named = std::ranges::count_if(rows, starts_with_name);
  const auto has_words = [](const std::vector<std::string>& row) {
    return trim(row.front()).find(' ') != std::string::npos;
  };
  if (2 * named > std::ssize(rows) && std::ranges::any_of(rows, has_words))
    fail("most of its lines start with a sample's name, but not all are a name and a text. Remove the other lines.");
}

bool has_cell_with_file(std::string_view line, const FileNames& names) {
  std::string cells(line);
  std::ranges::replace_if(cells, [](char c) { return c == ',' || c == ';' || c == '|'; }, '\t');
  const auto parts = split(cells, '\t');
  return parts.size() > 1 &&
         std::ranges::any_of(parts, [&](const auto& part) { return !names.find(std::string(part)).files.empty(); });
}

Table parse_labels(const fs::path& path, const FileNames& names, Labels::Kind kind) {
  if (const auto records = read_records(path, {})) return parse_records(*records, "label");
  const std::string text = read_text(path);
  if (auto list = parse_list(text, names, kind)) return *list;
  Table table{.header = {"text"}};
  const auto lines = lines_of(text);
  if (kind == Labels::Kind::texts && extension_of(path) == ".txt" &&
      std::ranges::none_of(lines, [&](std::string_view line) { return has_cell_with_file(line, names); })) {
    for (const std::string_view line : lines) {
      if (!trim(line).empty()) table.rows.push_back({std::string(line)});
    }
    require_no_names(table.rows, names);
    return table;
  }
  table = parse_table(text, std::span(usual_label_columns(kind)).first(1));
  // A table of names and texts may have no header.
  if (std::ranges::any_of(table.header, [&](const std::string& cell) { return names.find(cell).certainty > 1; }))
    table.rows.insert(table.rows.begin(), table.header);
  return table;
}

// Finds the column that names the most samples. Numbers alone may as well count the rows, so they come last.
std::optional<std::size_t> column_of_files(const Table& table, const FileNames& names,
                                           std::optional<std::size_t> label) {
  std::optional<std::size_t> best;
  std::tuple<bool, bool, std::size_t> highest;
  for (std::size_t column = 0; table.header.size() > 1 && column < table.header.size(); ++column) {
    const std::string heading = lower_case(trim(table.header[column]));
    const bool counts_rows = heading.empty() || heading == "index" || heading.starts_with("unnamed");
    std::tuple<bool, bool, std::size_t> score;
    auto& [has_extension, has_letters, count] = score;
    for (const std::vector<std::string>& row : table.rows) {
      const FileNames::Found found = names.find(row[column]);
      const bool is_number = parse_number<double>(row[column]).has_value();
      if (found.files.empty() || (is_number && counts_rows)) continue;
      has_extension |= found.certainty > 1;
      has_letters |= !is_number;
      ++count;
    }
    if (column != label && score > highest) std::tie(best, highest) = std::pair(column, score);
  }
  return best;
}

std::map<fs::path, std::string> match_files(const Table& table, std::size_t file, std::size_t label,
                                            const FileNames& names) {
  std::map<fs::path, std::string> labels;
  std::map<fs::path, int> certainties;
  for (const std::vector<std::string>& row : table.rows) {
    const auto [files, certainty] = names.find(row[file]);
    if (files.size() > 1)
      fail("'{}' may be '{}' or '{}'. Write its folder too.", row[file], files[0].string(), files[1].string());
    if (files.empty() || certainty < certainties[files[0]]) continue;
    const std::string own(trim(row[label]));
    if (std::exchange(certainties[files[0]], certainty) == certainty && labels[files[0]] != own)
      fail("'{}' has two labels.", row[file]);
    labels[files[0]] = own;
  }
  return labels;
}

}  // namespace

Labels::Labels(const std::string& source, const fs::path& data, std::span<const std::string> text_columns, Kind kind) {
  if (data.empty()) reject("--labels needs --data: generated samples have no right answer.");
  std::error_code error;
  const bool is_file = fs::exists(source, error) && !fs::is_directory(source, error);
  if (is_file) {
    with_context(source, [&] { read_file_of_labels(source, data, kind); });
  } else {
    read_column(source, data, text_columns);
  }
  if (kind == Kind::texts) return;
  const auto plain = [&](const std::string& label) {
    return kind == Kind::scores ? score_text(label) : std::to_string(class_number(label));
  };
  with_context(is_file ? source : data.string(), [&] {
    for (std::string& label : in_order_) label = plain(label);
    for (auto& entry : by_path_)
      entry.second = with_context(entry.first.filename().string(), [&] { return plain(entry.second); });
  });
}

void Labels::read_column(const std::string& name, const fs::path& data, std::span<const std::string> text_columns) {
  if (is_parquet(data) && text_columns.empty() && ParquetReader().media_column(data)) {
    const auto rows = ParquetReader().cells(data, name);
    if (!rows) reject("--labels: '{}' does not exist, as a file or within --data.", name);
    names_files_ = true;
    for (const std::vector<std::string>& row : *rows) by_path_[plain_path(row[0])] = row[1];
  } else if (is_text_file(data)) {
    in_order_ = read_text_labels(data, text_columns, name);
  } else {
    auto arrays = extension_of(data) == ".npz" ? open_npz(data) : std::map<std::string, NpyArray>{};
    if (!arrays.contains(name)) reject("--labels: '{}' does not exist, as a file or within --data.", name);
    in_order_ = with_context(data.string(), [&] { return numbers_in(arrays.at(name)); });
  }
}

void Labels::read_file_of_labels(const fs::path& path, const fs::path& data, Kind kind) {
  if (extension_of(path) == ".npy") {
    NpyArray array(open_bytes(path));
    in_order_ = numbers_in(array);
    return;
  }
  const FileNames names(data, path.parent_path());
  const Table table = parse_labels(path, names, kind);
  if (table.rows.empty()) fail("holds no labels.");
  auto label = column_among(table, usual_label_columns(kind));
  const auto file = column_of_files(table, names, label);
  if (!label && table.header.size() == (file ? 2 : 1)) label = file == 0U ? 1 : 0;
  // Samples that are files of their own are never paired with the rows of a table by their order.
  const bool looks_like_files = std::ranges::any_of(table.rows[0], is_sample_file);
  if (!file && table.header.size() > 1 && (looks_like_files || (fs::is_directory(data) && !names.is_empty()))) {
    fail(
        "has none of the samples' files in any of its columns {}. Name each file as it lies in '{}', or list only the "
        "labels, in the data's order. A path that leads from the table to a file elsewhere does not stand for a copy.",
        quoted_list(table.header), data.string());
  }
  if (!label) {
    fail("has no column '{0}', but {1}. Write it with the header file,{0}, or with one label on each line.",
         usual_label_columns(kind).front(), quoted_list(table.header));
  }
  names_files_ = file.has_value();
  if (file) by_path_ = match_files(table, *file, *label, names);
  for (std::size_t at = 0; !file && at < table.rows.size(); ++at) in_order_.push_back(table.rows[at][*label]);
}

std::vector<std::optional<std::string>> Labels::texts_of(const Dataset& dataset, std::size_t index,
                                                         std::size_t batch) const {
  std::vector<std::optional<std::string>> labels(batch);
  if (!names_files_) {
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
  for (std::size_t at = 0; at < std::min(files.size(), batch); ++at) {
    if (const auto found = by_path_.find(plain_path(files[at])); found != by_path_.end()) labels[at] = found->second;
  }
  return labels;
}

std::vector<std::optional<std::int64_t>> Labels::of(const Dataset& dataset, std::size_t index,
                                                    std::size_t batch) const {
  std::vector<std::optional<std::int64_t>> numbers;
  for (const auto& label : texts_of(dataset, index, batch))
    numbers.push_back(label ? parse_number<std::int64_t>(*label) : std::nullopt);
  return numbers;
}

std::string Labels::listing() const {
  std::string text;
  for (const std::string& label : in_order_) text += label + ' ';
  for (const auto& [path, label] : by_path_) text += fmt::format("{} {} ", path.filename().string(), label);
  return text;
}

}  // namespace onnxquant
