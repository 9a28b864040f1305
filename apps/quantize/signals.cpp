#include "signals.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <tuple>

#include "base/os/descriptor.h"
#include "base/os/interrupts.h"
#include "onnxquant/error.h"

namespace onnxquant {
namespace {

void on_interrupt(int signal) {
  if (defer_interrupt(signal)) return;
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

void on_crash(int signal) {
  write_all(STDERR_FILENO, "error: The run crashed");
  if (signal == SIGFPE) {
    write_all(STDERR_FILENO,
              " on an arithmetic fault. Most likely the model divides an integer by zero, on its constants or on a "
              "sample.\n");
  } else if (signal == SIGBUS) {
    write_all(STDERR_FILENO, " on a file that was cut or became unreadable while it was in use.\n");
  } else {
    write_all(STDERR_FILENO,
              ". If 'quantize profile' crashes on the float model too, ONNX Runtime cannot run that. Otherwise, please "
              "report it, with the output of -vv.\n");
  }
  ::_exit(static_cast<int>(Error::Kind::failed));
}

// A signal that has a disposition keeps it: nohup ignores SIGHUP, and a sanitizer's crash handler says more than ours.
void handle_unless_taken(int signal, void (*handler)(int)) {
  struct sigaction action{};
  if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  ::sigaction(signal, &action, nullptr);
}

}  // namespace

void install_signal_handlers() {
  // After a stack overflow, the crash handler needs a stack of its own.
  static std::array<char, std::size_t{64} << 10U> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  if (stack_t given{}; ::sigaltstack(nullptr, &given) == 0 && given.ss_flags == SS_DISABLE)
    ::sigaltstack(&stack, nullptr);

  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) handle_unless_taken(signal, on_interrupt);
  for (const int signal : {SIGPIPE, SIGXFSZ}) handle_unless_taken(signal, SIG_IGN);
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) handle_unless_taken(signal, on_crash);
}

}  // namespace onnxquant
