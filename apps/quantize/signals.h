#pragma once

namespace onnxquant {

/// Installs the program's signal handlers, except for signals that are already ignored or handled at its start.
/// - SIGINT, SIGTERM and SIGHUP wait until temporary files are renamed or removed.
/// - A closed pipe and a limit on the file size become failed writes.
/// - A crash, which a model can cause inside ONNX Runtime, becomes a message and exit status 1.
void install_signal_handlers();

}  // namespace onnxquant
