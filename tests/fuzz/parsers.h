#pragma once

#include <map>
#include <string>
#include <vector>

#include "helpers/files.h"

namespace onnxquant {

using Seeds = std::vector<std::string>;

/// A parser of user input. Whatever the bytes are, it must return or throw `Error`.
struct Parser {
  Seeds (*seeds)();  ///< Returns valid inputs, each of which the parser must accept.
  void (*read)(const std::string& bytes);
};

using Parsers = std::map<std::string, Parser>;

/// Returns all parsers of the groups below, by their names.
const Parsers& parsers();

Parsers data_parsers();
Parsers config_parsers();
Parsers stored_parsers();
Parsers model_parsers();

/// A parser that needs a file writes it into this folder.
const Folder& scratch();

/// Returns the bytes of a file in tests/fixtures.
std::string data_file(const std::string& name);

}  // namespace onnxquant
