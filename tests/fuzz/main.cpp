// Connects fuzz/parsers.h to libFuzzer. ONNXQUANT_PARSER names the parser to fuzz; without it, the parsers are listed.

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/os/system.h"
#include "fuzz/parsers.h"
#include "onnxquant/error.h"

namespace {

const onnxquant::Parser& chosen() {
  static const onnxquant::Parser parser = onnxquant::parsers().at(onnxquant::environment_variable("ONNXQUANT_PARSER"));
  return parser;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

// The seeds go into the corpus, which is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  if (onnxquant::environment_variable("ONNXQUANT_PARSER").empty()) {
    for (const auto& [name, parser] : onnxquant::parsers()) fmt::print("{}\n", name);
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  }
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  for (std::size_t number = 0; const std::string& seed : chosen().seeds())
    std::ofstream(corpus / fmt::format("seed{}", number++), std::ios::binary) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    chosen().read({data, size});
  } catch (const onnxquant::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
