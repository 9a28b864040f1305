#pragma once

namespace onnxquant {

/// Sets up the program's reaction to signals, except for those that it was started with ignored or handled.
/// - SIGINT, SIGTERM and SIGHUP wait until temporary files are renamed or removed.
/// - A closed pipe and a limit on the file size become failed writes.
/// - A crash, which a model can cause inside ONNX Runtime, becomes a message and exit status 1.
void install_signal_handlers();

}  // namespace onnxquant
