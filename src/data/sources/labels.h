#pragma once

#include "data/dataset.h"

namespace onnxquant {

/// The right answer for each sample: a class, a score, or a text such as a transcript.
class Labels {
 public:
  enum class Kind { classes, texts, scores };

  /// `source` is one of: a table or a list of file names and labels; a list or an .npy file in the order of `data`; or
  /// the name of a column or an array in `data` itself.
  Labels(const std::string& source, const std::filesystem::path& data, std::span<const std::string> text_columns,
         Kind kind = Kind::classes);

  /// Returns a label for each of the `batch` members of a sample, or nullopt for a file that the table leaves out.
  /// Fails if the labels do not match the data. Several threads may call these at once.
  [[nodiscard]] std::vector<std::optional<std::int64_t>> of(const Dataset& dataset, std::size_t index,
                                                            std::size_t batch) const;
  [[nodiscard]] std::vector<std::optional<std::string>> texts_of(const Dataset& dataset, std::size_t index,
                                                                 std::size_t batch) const;

  /// Lists all labels as text, which changes whenever one of them does.
  [[nodiscard]] std::string listing() const;

 private:
  void read_file_of_labels(const std::filesystem::path& path, const std::filesystem::path& data, Kind kind);
  void read_column(const std::string& name, const std::filesystem::path& data,
                   std::span<const std::string> text_columns);

  std::vector<std::string> in_order_;
  bool names_files_ = false;
  std::map<std::filesystem::path, std::string> by_path_;
};

}  // namespace onnxquant
