#include <fmt/format.h>

#include <exception>
#include <new>

#include "command_line.h"
#include "console.h"
#include "help.h"
#include "onnxquant/error.h"
#include "pipeline/report.h"
#include "quantize_command.h"
#include "runtime/session.h"
#include "support/system.h"

namespace onnxquant {
namespace {

void dispatch(const CommandLine& line, Console& console) {
  if (line.wants_help) {
    write_standard_output(help_text());
  } else if (line.wants_version) {
    write_standard_output(fmt::format("quantize {} (ONNX Runtime {})\n", version(), runtime_version()));
  } else {
    quantize_command(line.options, console);
  }
}

int run(std::vector<std::string> arguments) {
  turn_write_signals_into_errors();
  Console console;
  const auto failed = [&](std::string_view cause) {
    console.error(fmt::format("Quantization failed: {}", cause));
    return static_cast<int>(Error::Kind::failed);
  };
  try {
    dispatch(parse_command_line(std::move(arguments)), console);
    return 0;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::failed) return failed(error.what());
    console.error(error.what());
    return static_cast<int>(error.kind());
  } catch (const std::bad_alloc&) {
    return failed("out of memory. Fewer --threads need less, and so does --no-verify.");
  } catch (const std::exception& error) {
    return failed(error.what());
  }
}

}  // namespace
}  // namespace onnxquant

int main(int argc, char** argv) { return onnxquant::run({argv + 1, argv + argc}); }
