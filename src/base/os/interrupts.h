#pragma once

namespace onnxquant {

// The library installs no signal handlers. A program that wants its temporary files removed after Ctrl-C calls
// `defer_interrupt` from its own handler, and the code that owns such files marks them with a `DeferredInterrupts`.

/// While one of these exists on any thread, interrupts wait. The signal is sent again when the last one is destroyed.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts();
};

/// Call this from a signal handler. Returns false if no `DeferredInterrupts` exists, so the handler must act itself.
bool defer_interrupt(int signal);

/// Whether a deferred signal is waiting. Long work checks this, so that it can clean up and stop early.
bool is_interrupted();
void stop_if_interrupted();

}  // namespace onnxquant
