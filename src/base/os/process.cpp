#include "base/os/process.h"

#include <fcntl.h>
#include <reproc++/reproc.hpp>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <functional>
#include <thread>

#include "base/error.h"
#include "base/finally.h"
#include "base/formatting/text.h"
#include "base/os/descriptor.h"
#include "base/os/scratch_file.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

using Seconds = std::chrono::duration<double>;

// The form in which exec takes arguments and variables.
struct WordList {
  explicit WordList(std::vector<std::string> own) : words(std::move(own)), pointers(words.size() + 1) {
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  }

  std::vector<std::string> words;
  std::vector<char*> pointers;
};

std::vector<std::string> environment_with(const Variables& variables) {
  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry; ++entry) {
    if (!variables.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

// Runs in the child, once reproc has forked it and set up its streams and signals.
[[noreturn]] void become(const WordList& arguments, const WordList& environment, pid_t parent) {
  ::setpgid(0, 0);  // A new process group lets us stop the child together with its own children.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  // When memory runs out, the kernel should kill the child, and not the parent that has to report it.
  write_all(Descriptor(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "1000");
  if (::getppid() == parent) ::execvpe(arguments.pointers[0], arguments.pointers.data(), environment.pointers.data());
  write_all(STDERR_FILENO, "cannot start it: ");
  write_all(STDERR_FILENO, ::strerrordesc_np(errno));
  ::_exit(127);
}

// Unlike reproc's own wait, this leaves the child unreaped, so that its process group id cannot be reused.
bool ends_within(pid_t child, Seconds limit, const std::function<bool()>& gives_up) {
  const auto start = std::chrono::steady_clock::now();
  for (siginfo_t info{}; ::waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;) {
    if (gives_up() || std::chrono::steady_clock::now() - start > limit) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

ProcessResult run_into(std::span<const std::string> words, std::optional<double> seconds, const Variables& variables,
                       const ScratchFile& out, const ScratchFile& err) {
  const WordList arguments({words.begin(), words.end()});
  const WordList environment(environment_with(variables));
  reproc::options options;
  options.redirect.in.type = reproc::redirect::discard;
  options.redirect.out.handle = out.descriptor();
  options.redirect.err.handle = err.descriptor();
  reproc::process process;
  const pid_t parent = ::getpid();
  const auto [is_child, failure] = process.fork(options);
  if (failure) fail("cannot start '{}': {}.", words[0], failure.message());
  if (is_child) become(arguments, environment, parent);

  constexpr std::uintmax_t most_output_bytes = std::uintmax_t{64} << 20U;
  const auto floods = [&] { return std::max(file_size(out.path()), file_size(err.path())) > most_output_bytes; };
  const pid_t child = process.pid().first;
  const bool is_stopped =
      !ends_within(child, seconds ? Seconds(*seconds) : Seconds::max(), [&] { return floods() || is_interrupted(); });
  if (is_stopped) {
    constexpr Seconds time_to_clean_up{2};
    ::kill(-child, SIGTERM);
    ends_within(child, time_to_clean_up, floods);
    ::kill(-child, SIGKILL);
  }
  const auto [status, error] = process.wait(reproc::infinite);
  if (error) fail("cannot wait for '{}': {}.", words[0], error.message());
  stop_if_interrupted();

  ProcessResult result{.out = std::string(read_file(out.path()).text()),
                       .err = std::string(read_file(err.path()).text())};
  // Like a shell, reproc gives 128 plus the number of the signal that ended a process.
  if (is_stopped) {
    result.took_too_long = !floods();
    result.how = floods() ? "was stopped, since it wrote without end"
                          : fmt::format("was stopped, since it took over {} s", *seconds);
  } else if (status > 128 && status < 128 + NSIG) {
    result.was_killed = status == reproc::signal::kill;
    result.how = fmt::format("died of signal {}", status - 128);
  } else {
    result.status = status;
    result.how = fmt::format("exited with {}", status);
  }
  return result;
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

ProcessResult run_process(std::span<const std::string> words, std::optional<double> seconds,
                          const Variables& variables) {
  return run_into(words, seconds, variables, ScratchFile(ScratchFile::Content::kept),
                  ScratchFile(ScratchFile::Content::kept));
}

int run_in_our_place(std::span<const std::string> words, const Variables& variables) {
  const WordList arguments({words.begin(), words.end()});
  const WordList environment(environment_with(variables));
  const auto set_of = [](std::initializer_list<int> signals) {
    sigset_t set;
    ::sigemptyset(&set);
    for (const int signal : signals) ::sigaddset(&set, signal);
    return set;
  };
  const sigset_t awaited = set_of({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2});
  const sigset_t ignored_by_us = set_of({SIGPIPE, SIGXFSZ});
  sigset_t usual;
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  ::pthread_sigmask(SIG_BLOCK, &awaited, &usual);
  const Finally unblock([&] { ::pthread_sigmask(SIG_SETMASK, &usual, nullptr); });

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &usual);
  ::posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, arguments.pointers[0], nullptr, &attributes, arguments.pointers.data(),
                                   environment.pointers.data());
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) fail("cannot start '{}': {}.", words[0], ::strerrordesc_np(error));

  int status = 0;
  for (siginfo_t info{}; ::waitpid(child, &status, WNOHANG) == 0;) {
    // A terminal sends its signals to the child too.
    if (::sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD && info.si_code != SI_KERNEL)
      ::kill(child, info.si_signo);
  }
  // The signal that has ended the child may still be waiting for us.
  for (const timespec now{}; ::sigtimedwait(&awaited, nullptr, &now) > 0;) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string run_program(std::span<const std::string> words, double seconds) {
  const ScratchFile both(ScratchFile::Content::kept);
  const ProcessResult ended = run_into(words, seconds, {}, both, both);
  if (ended.status != 0) fail("'{}' {}.{}", words[0], ended.how, with_last_line(ended.out));
  return std::string(trim(ended.out));
}

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace onnxquant
