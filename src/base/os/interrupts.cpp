#include "base/os/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "base/error.h"

namespace onnxquant {
namespace {

// This state is global because signals are delivered to the whole process.
std::atomic<int> deferrals = 0;
std::atomic<int> waiting_signal = 0;

}  // namespace

DeferredInterrupts::DeferredInterrupts() { ++deferrals; }

DeferredInterrupts::~DeferredInterrupts() {
  if (const int signal = --deferrals == 0 ? waiting_signal.exchange(0) : 0; signal != 0) ::kill(::getpid(), signal);
}

// The last deferral may end on another thread at any moment. Whichever side clears `waiting_signal` acts on it.
bool defer_interrupt(int signal) {
  waiting_signal = signal;
  return deferrals > 0 || waiting_signal.exchange(0) == 0;
}

bool is_interrupted() { return waiting_signal != 0; }

void stop_if_interrupted() {
  if (is_interrupted()) fail("interrupted.");
}

}  // namespace onnxquant
