#pragma once

namespace onnxquant {

/// While one exists, on any thread, SIGINT, SIGTERM and SIGHUP wait. They end the process when the last one goes, so
/// that temporary files can be renamed or removed first. A signal that the program handles or ignores is left alone.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals(DeferredSignals&&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  DeferredSignals& operator=(DeferredSignals&&) = delete;
  ~DeferredSignals();
};

/// Whether a deferred signal is waiting.
bool is_interrupted();

void stop_if_interrupted();

/// Makes a closed pipe and a file size limit failed writes instead of fatal signals. For programs, not libraries.
void turn_write_signals_into_errors();

/// Makes a crash, which a model can cause inside ONNX Runtime, a message and exit status 1. For programs too.
void turn_crashes_into_errors();

}  // namespace onnxquant
