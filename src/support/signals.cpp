#include "support/signals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "support/descriptor.h"
#include "support/error.h"

namespace onnxquant {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP};

std::mutex deferring;
std::atomic<int> deferrals = 0;
std::atomic<int> waiting_signal = 0;

void deliver_if_free() {
  if (const int signal = deferrals == 0 ? waiting_signal.exchange(0) : 0; signal != 0) ::kill(::getpid(), signal);
}

// On another thread, it may run just after the last deferral has gone.
void keep_waiting(int signal) {
  waiting_signal = signal;
  deliver_if_free();
}

void swap_handler(int signal, void (*expected)(int), void (*handler)(int)) {
  struct sigaction action{};
  if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != expected) return;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  ::sigaction(signal, &action, nullptr);
}

void explain_crash(int signal) {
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

}  // namespace

DeferredSignals::DeferredSignals() {
  const std::scoped_lock lock(deferring);
  ++deferrals;
  for (const int signal : stop_signals) swap_handler(signal, SIG_DFL, keep_waiting);
}

DeferredSignals::~DeferredSignals() {
  const std::scoped_lock lock(deferring);
  if (deferrals == 1) {
    for (const int signal : stop_signals) swap_handler(signal, keep_waiting, SIG_DFL);
  }
  --deferrals;
  deliver_if_free();
}

bool is_interrupted() { return waiting_signal != 0; }

void stop_if_interrupted() {
  if (is_interrupted()) fail("interrupted.");
}

void turn_crashes_into_errors() {
  // Where the stack has overflowed, the handler needs another.
  static std::array<char, std::size_t{64} << 10U> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  if (stack_t given{}; ::sigaltstack(nullptr, &given) == 0 && given.ss_flags == SS_DISABLE)
    ::sigaltstack(&stack, nullptr);
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    // A sanitizer's own handler says more.
    swap_handler(signal, SIG_DFL, explain_crash);
  }
}

void turn_write_signals_into_errors() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, SIG_IGN) == SIG_ERR) fail("cannot ignore signal {}: {}.", signal, last_system_error());
  }
}

}  // namespace onnxquant
