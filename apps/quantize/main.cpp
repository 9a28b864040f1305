#include <fmt/format.h>

#include <cstdio>
#include <exception>
#include <iostream>
#include <new>

#include "base/os/system.h"
#include "command_line.h"
#include "commands/options/config.h"
#include "console.h"
#include "help.h"
#include "onnxquant/error.h"
#include "report/report_file.h"
#include "signals.h"

namespace onnxquant {
namespace {

int run_command(const Command& command, const CommandLine& line, Console& console) {
  const GivenOptions& flags = line.options;
  // The console is configured from the flags first, so that they also apply to errors in the config.
  Arguments typed;
  apply_options(flags, typed);
  console.configure(typed.messages);

  Log log = console.make_log();
  Arguments arguments =
      resolve_arguments(flags, log, [&](std::string_view option) { return command.takes_from_config(option); });
  console.configure(arguments.messages);
  arguments.other.program = line.program;
  command.run(arguments, log);
  return arguments.other.exit_status;
}

const Command& take_command(std::vector<std::string>& arguments) {
  for (const Command& command : commands().subspan(1)) {
    if (arguments.empty() || arguments.front() != command.name) continue;
    arguments.erase(arguments.begin());
    return command;
  }
  return commands().front();
}

int dispatch(const Command& command, const CommandLine& line, Console& console) {
  if (!line.wants_help && !line.wants_version) return run_command(command, line, console);
  write_standard_output(line.wants_help ? help_text(command) : fmt::format("quantize {}\n", all_versions()));
  return 0;
}

int run(std::vector<std::string> arguments) {
  install_signal_handlers();
  // A provider's library may print, and standard output may hold the model. Our own text goes to the descriptor.
  stdout = stderr;
  std::cout.rdbuf(std::cerr.rdbuf());
  Console console;
  const Command& command = take_command(arguments);
  const auto failed = [&](std::string_view cause) {
    console.error(fmt::format("{}: {}", command.failure, cause));
    return static_cast<int>(Error::Kind::failed);
  };
  try {
    return dispatch(command, parse_command_line(command, std::move(arguments)), console);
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
