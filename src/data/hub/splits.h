#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Which files of a data set belong to which subset and split, by the rules of Hugging Face's `datasets` library.

namespace onnxquant {

enum class HubSplit { training, validation };

struct SplitFiles {
  std::string name;
  std::vector<std::string> files;
};

/// A subset, which the library calls a config.
struct Subset {
  std::string name;
  bool is_default = false;
  std::vector<SplitFiles> splits;
};

/// Sorts files into splits: by the names of shards, or else by a word in the name of a folder, or else by one in the
/// file's own name. Without any of these, all are for training.
std::vector<SplitFiles> splits_by_names(std::span<const std::string> files);

/// Returns the subsets that the YAML header of a README.md declares, with those of `files` that they match.
std::vector<Subset> subsets_in_card(std::string_view card, std::span<const std::string> files);

/// Returns the split that suits the purpose best. `splits` must not be empty.
const SplitFiles& preferred_split(std::span<const SplitFiles> splits, HubSplit wanted);

/// Returns the folder that tells one subset's file from another's, which is the one above any folder of a split or of
/// a partition.
std::string folder_of_subset(const std::string& file);

}  // namespace onnxquant
