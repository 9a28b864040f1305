#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <fstream>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/scratch_file.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {
namespace {

pid_t spawn(std::span<const std::string> words, const std::filesystem::path& output) {
  std::vector<std::string> copies(words.begin(), words.end());
  std::vector<char*> arguments;
  for (std::string& word : copies) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_APPEND, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start '{}': {}.", words[0], std::generic_category().message(error));
  return child;
}

}  // namespace

std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char c = command[at];
    const bool separates = quote == 0 && (c == ' ' || c == '\t' || c == '\n');
    if (!separates && !in_word) words.emplace_back();
    in_word = !separates;
    if (separates) continue;
    if (c == '\\' && quote != '\'' && at + 1 < command.size()) {
      words.back() += command[++at];
    } else if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) reject("a quote is not closed.");
  return words;
}

std::string run_program(std::span<const std::string> words, double seconds) {
  constexpr std::size_t kept_bytes = std::size_t{1} << 20U;
  const ScratchFile output(ScratchFile::Content::kept);
  const pid_t child = spawn(words, output.path());
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    const bool floods = std::filesystem::file_size(output.path()) > 64 * kept_bytes;
    if (floods || std::chrono::steady_clock::now() > deadline) {
      ::kill(-child, SIGKILL);
      ::waitpid(child, &status, 0);
      fail("'{}' was stopped, since it {}.", words[0],
           floods ? "wrote without end" : fmt::format("took over {} s", seconds));
    }
    ::poll(nullptr, 0, 2);
  }
  const Buffer bytes = read_file(output.path());
  const std::string_view text = trim(bytes.text().substr(bytes.size() - std::min(bytes.size(), kept_bytes)));
  if (status == 0) return std::string(text);
  fail("'{}' {}. Its last line: {:.300}", words[0],
       WIFEXITED(status) ? fmt::format("exited with {}", WEXITSTATUS(status))
                         : fmt::format("died of signal {}", WTERMSIG(status)),
       text.substr(text.rfind('\n') + 1));
}

std::string processor_name() {
  std::ifstream description("/proc/cpuinfo");
  std::vector<std::string> parts;
  for (std::string line; std::getline(description, line) && !line.empty();) {
    if (line.starts_with("model") || line.starts_with("cpu family"))
      parts.emplace_back(trim(std::string_view(line).substr(line.find(':') + 1)));
  }
  std::string name;
  for (const std::string& part : parts) name.insert(0, name.empty() ? part : part + ' ');
  return name;
}

}  // namespace onnxquant
