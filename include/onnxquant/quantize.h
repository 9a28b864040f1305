#pragma once

#include <filesystem>

#include "onnxquant/error.h"          // IWYU pragma: export
#include "onnxquant/options.h"        // IWYU pragma: export
#include "onnxquant/result.h"         // IWYU pragma: export
#include "onnxquant/sample_reader.h"  // IWYU pragma: export

namespace onnx {
class ModelProto;
}

namespace onnxquant {

/// Quantizes the file `model` and writes the result to `output`, or to `<stem>_qdq.onnx` beside the model if `output`
/// is empty. `model` may also be `hf:OWNER/REPO` or `zoo:STUB`. If `samples` is given, it is used instead of
/// `options.data`. Prints nothing. On failure it throws `Error`, and leaves an existing `output` file unchanged.
Result quantize(const std::filesystem::path& model, const std::filesystem::path& output, const Options& options = {},
                SampleReader* samples = nullptr);

/// Quantizes a model in memory. `model` is left unchanged, and its external data is looked for in the current folder.
/// `output` holds all of its weights itself, and is only assigned on success.
Result quantize(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options = {},
                SampleReader* samples = nullptr);

}  // namespace onnxquant
