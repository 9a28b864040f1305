#pragma once

#include <map>
#include <string>
#include <vector>

namespace onnxquant {

/// A parser of user input. Whatever the bytes are, it must return or throw `Error`.
struct Parser {
  std::vector<std::string> (*seeds)();  ///< Returns valid inputs, each of which the parser must accept.
  void (*read)(const std::string& bytes);
};

const std::map<std::string, Parser>& parsers();

}  // namespace onnxquant
