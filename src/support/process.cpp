#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/scratch_file.h"
#include "support/signals.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::uintmax_t most_output_bytes = std::uintmax_t{64} << 20U;

// Between fork and exec, only system calls are safe.
[[noreturn]] void become(std::span<char* const> arguments, std::span<const int> streams, pid_t parent, int failure) {
  ::setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTERM}) std::ignore = std::signal(signal, SIG_DFL);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  // Where memory runs out, the system is to take the child, and not the one who would report that.
  if (const int score = ::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC); score >= 0) write_all(score, "1000");
  for (int number = 0; const int stream : streams) ::dup2(stream, number++);
  if (::getppid() == parent) ::execvp(arguments[0], arguments.data());
  const int cause = errno;
  std::ignore = ::write(failure, &cause, sizeof cause);
  ::_exit(127);
}

pid_t spawn(std::span<const std::string> words, const ScratchFile& out, const ScratchFile& err) {
  std::vector<std::string> copies(words.begin(), words.end());
  std::vector<char*> arguments(copies.size() + 1);
  std::ranges::transform(copies, arguments.begin(), [](std::string& word) { return word.data(); });
  const auto cannot_start = [&] { fail("cannot start '{}': {}.", words[0], last_system_error()); };

  const Descriptor input(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  const Descriptor output(::open(out.path().c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  const Descriptor errors(::open(err.path().c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  std::array<int, 2> ends{};
  if (!input || !output || !errors || ::pipe2(ends.data(), O_CLOEXEC) != 0) cannot_start();
  const Descriptor failure(ends[0]);
  Descriptor childs_end(ends[1]);

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child == 0) become(arguments, std::array{input.get(), output.get(), errors.get()}, parent, childs_end.get());
  if (child < 0) cannot_start();
  childs_end.close();
  if (int cause = 0; ::read(failure.get(), &cause, sizeof cause) > 0) {
    ::waitpid(child, nullptr, 0);
    errno = cause;
    cannot_start();
  }
  return child;
}

// Leaves the child to be reaped, so that its group's number is not given away.
bool has_ended(pid_t child) {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

template <typename Condition>
bool wait_for(pid_t child, Seconds limit, const Condition& gives_up) {
  const auto start = std::chrono::steady_clock::now();
  while (!has_ended(child)) {
    if (gives_up() || std::chrono::steady_clock::now() - start > limit) return false;
    ::poll(nullptr, 0, 2);
  }
  return true;
}

Ended run_into(std::span<const std::string> words, std::optional<double> seconds, const ScratchFile& out,
               const ScratchFile& err) {
  constexpr Seconds time_to_clean_up{2};
  const pid_t child = spawn(words, out, err);
  const auto floods = [&] {
    return std::max(std::filesystem::file_size(out.path()), std::filesystem::file_size(err.path())) > most_output_bytes;
  };
  const bool in_time =
      wait_for(child, seconds ? Seconds(*seconds) : Seconds::max(), [&] { return floods() || is_interrupted(); });
  if (!in_time) {
    ::kill(-child, SIGTERM);
    wait_for(child, time_to_clean_up, floods);
    ::kill(-child, SIGKILL);
  }
  int status = 0;
  if (::waitpid(child, &status, 0) != child) fail("cannot wait for '{}': {}.", words[0], last_system_error());

  stop_if_interrupted();
  Ended ended{.out = std::string(read_file(out.path()).text()), .err = std::string(read_file(err.path()).text())};
  if (!in_time) {
    ended.how = floods() ? "was stopped, since it wrote without end"
                         : fmt::format("was stopped, since it took over {} s", *seconds);
  } else if (WIFEXITED(status)) {
    ended.status = WEXITSTATUS(status);
    ended.how = fmt::format("exited with {}", *ended.status);
  } else {
    ended.was_killed = WTERMSIG(status) == SIGKILL;
    ended.how = fmt::format("died of signal {}", WTERMSIG(status));
  }
  return ended;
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

Ended run_process(std::span<const std::string> words, std::optional<double> seconds) {
  return run_into(words, seconds, ScratchFile(ScratchFile::Content::kept), ScratchFile(ScratchFile::Content::kept));
}

std::string run_program(std::span<const std::string> words, double seconds) {
  const ScratchFile both(ScratchFile::Content::kept);
  const Ended ended = run_into(words, seconds, both, both);
  if (ended.status != 0) fail("'{}' {}.{}", words[0], ended.how, with_last_line(ended.out));
  return std::string(trim(ended.out));
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace onnxquant
