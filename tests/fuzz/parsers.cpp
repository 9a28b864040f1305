#include "fuzz/parsers.h"

namespace onnxquant {

const Folder& scratch() {
  static const Folder folder;
  return folder;
}

std::string data_file(const std::string& name) {
  return scratch().read(project_file("tests/fixtures/" + name).string());
}

const Parsers& parsers() {
  static const Parsers all = [] {
    Parsers merged;
    for (const auto group : {data_parsers, config_parsers, stored_parsers, model_parsers}) merged.merge(group());
    return merged;
  }();
  return all;
}

}  // namespace onnxquant
