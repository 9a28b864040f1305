#pragma once

#include <map>
#include <string>
#include <vector>

namespace onnxquant {

/// A reader of what users bring. On any bytes it returns, or throws `Error`.
struct Parser {
  std::vector<std::string> (*seeds)();  ///< It accepts each.
  void (*read)(const std::string& bytes);
};

const std::map<std::string, Parser>& parsers();

}  // namespace onnxquant
