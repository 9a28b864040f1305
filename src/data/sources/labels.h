#pragma once

#include "data/dataset.h"

namespace onnxquant {

/// The right class of each sample.
class Labels {
 public:
  /// `source` is a table of files and labels; a list or an .npy in the order of `data`; or the name of a column or an
  /// array in `data` itself.
  Labels(const std::string& source, const std::filesystem::path& data, std::span<const std::string> text_columns);

  /// One for each of the `batch` members of a sample; empty for a file that the table leaves out. Fails where the
  /// labels do not fit the data. Several threads may ask at once.
  [[nodiscard]] std::vector<std::optional<std::int64_t>> of(const Dataset& dataset, std::size_t index,
                                                            std::size_t batch) const;

 private:
  void read_table(const std::filesystem::path& path, const std::filesystem::path& data);
  [[nodiscard]] std::optional<std::int64_t> of_file(const std::filesystem::path& file) const;

  std::vector<std::int64_t> in_order_;
  std::map<std::filesystem::path, std::int64_t> by_path_;
  /// For a table that was made where the files lay elsewhere. Empty for a name with several labels.
  std::map<std::filesystem::path, std::optional<std::int64_t>> by_name_;
};

}  // namespace onnxquant
