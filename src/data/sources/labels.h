#pragma once

#include "data/dataset.h"

namespace onnxquant {

/// The ground-truth class of each sample.
class Labels {
 public:
  /// `source` is one of: a table of file names and labels; a list or an .npy file in the order of `data`; or the name
  /// of a column or an array in `data` itself.
  Labels(const std::string& source, const std::filesystem::path& data, std::span<const std::string> text_columns);

  /// Returns a label for each of the `batch` members of a sample, or nullopt for a file that the table leaves out.
  /// Fails if the labels do not match the data. Several threads may call this at once.
  [[nodiscard]] std::vector<std::optional<std::int64_t>> of(const Dataset& dataset, std::size_t index,
                                                            std::size_t batch) const;

  /// Lists all labels as text, which changes whenever one of them does.
  [[nodiscard]] std::string listing() const;

 private:
  void read_table(const std::filesystem::path& path, const std::filesystem::path& data);
  [[nodiscard]] std::optional<std::int64_t> of_file(const std::filesystem::path& file) const;

  std::vector<std::int64_t> in_order_;
  std::map<std::filesystem::path, std::int64_t> by_path_;
  /// Labels by file name alone, in case the files have moved since the table was made. Nullopt if a name is ambiguous.
  std::map<std::filesystem::path, std::optional<std::int64_t>> by_name_;
};

}  // namespace onnxquant
