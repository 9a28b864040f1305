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

/// Quantizes the file `model` into the file `output`; an empty `output` is `<stem>_qdq.onnx` beside the model.
/// `model` may also be `hf:OWNER/REPO` or `zoo:STUB`. `samples`, where given, takes the place of `options.data`. Prints
/// nothing. Throws `Error`, and then leaves an earlier `output` as it was.
Result quantize(const std::filesystem::path& model, const std::filesystem::path& output, const Options& options = {},
                SampleReader* samples = nullptr);

/// The same in memory. `model` is left unchanged, and its external data is looked for in the current folder.
/// `output` holds all of its weights, and is only assigned on success.
Result quantize(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options = {},
                SampleReader* samples = nullptr);

}  // namespace onnxquant
