#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "commands/options/arguments.h"

namespace onnxquant {

/// A model as the user listed it.
struct Listed {
  std::filesystem::path model;
  std::filesystem::path place;   ///< Its path below the top of the inputs, which the output's follows.
  std::filesystem::path output;  ///< Where a manifest names one.
  bool is_in_manifest = false;
  bool is_output = false;  ///< Of an earlier run.
  GivenOptions shared;     ///< The manifest's options for all models,
  GivenOptions own;        ///< and those for this one.
};

/// A model with all its options.
struct Entry {
  std::string name;  ///< The same on every machine.
  Arguments arguments;
  std::string fault;                            ///< Why it cannot even be started.
  std::vector<std::filesystem::path> sidecars;  ///< Known once the model has been read.
};

}  // namespace onnxquant
