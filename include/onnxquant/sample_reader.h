#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace onnxquant {

/// The value of one model input.
struct InputTensor {
  std::int32_t element_type = 1;  ///< An `onnx::TensorProto::DataType`; 1 is float32.
  std::vector<std::int64_t> shape;
  std::vector<std::byte> bytes;      ///< The data, row-major and little-endian, like `TensorProto::raw_data`.
  std::vector<std::string> strings;  ///< The data of a string tensor, which has no `bytes`.
};

/// One tensor for each input of the model, by name.
using Sample = std::map<std::string, InputTensor>;

/// Implement this interface to supply calibration data from your own source.
class SampleReader {
 public:
  SampleReader() = default;
  SampleReader(const SampleReader&) = default;
  SampleReader(SampleReader&&) = default;
  SampleReader& operator=(const SampleReader&) = default;
  SampleReader& operator=(SampleReader&&) = default;
  virtual ~SampleReader() = default;

  [[nodiscard]] virtual std::size_t size() const = 0;

  /// Returns sample `index`. It may be called from any thread, but never from two at once. Indices increase within a
  /// pass over the data. There may be several passes, and an index must give the same sample each time. Exceptions
  /// reach the caller of `quantize`.
  virtual Sample read(std::size_t index) = 0;
};

}  // namespace onnxquant
