#include "runtime/ort/values.h"

namespace onnxquant {
namespace {

Tensor flat_concatenation(const std::vector<Tensor>& parts) {
  if (parts.empty()) return {};
  std::string bytes;
  std::vector<std::string> strings;
  std::int64_t size = 0;
  for (const Tensor& part : parts) {
    bytes += part.data().text();
    strings.insert(strings.end(), part.strings().begin(), part.strings().end());
    size += static_cast<std::int64_t>(part.size());
  }
  if (parts[0].type() == ElementType::string) return {{size}, std::move(strings)};
  return {parts[0].type(), {size}, Buffer::own(std::move(bytes))};
}

}  // namespace

const void* data_of(const OrtValue* tensor) {
  void* data = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetTensorMutableData(const_cast<OrtValue*>(tensor), &data));
  return data;
}

Ort::Value view_of(const Tensor& tensor) {
  const auto type = static_cast<ONNXTensorElementDataType>(tensor.type());
  if (tensor.type() == ElementType::string || tensor.size() == 0) {
    auto value =
        Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), tensor.shape().data(), tensor.rank(), type);
    for (std::size_t index = 0; const std::string& text : tensor.strings()) {
      value.FillStringTensorElement(text.c_str(), index++);
    }
    return value;
  }
  // The runtime does not write to its inputs, although its signature says that it might.
  void* data = const_cast<std::byte*>(tensor.data().bytes().data());
  return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault), data,
                                  tensor.data().size(), tensor.shape().data(), tensor.rank(), type);
}

Tensor to_tensor(const Ort::Value& value) {
  if (value == nullptr || !value.HasValue()) return {};
  if (!value.IsTensor()) {
    Ort::AllocatorWithDefaultOptions allocator;
    // A map is a pair of its keys and its values.
    if (value.GetTypeInfo().GetONNXType() == ONNX_TYPE_MAP) return to_tensor(value.GetValue(1, allocator));
    std::vector<Tensor> parts;
    for (int index = 0; std::cmp_less(index, value.GetCount()); ++index) {
      parts.push_back(to_tensor(value.GetValue(index, allocator)));
    }
    return flat_concatenation(parts);
  }
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<ElementType>(info.GetElementType());
  if (type == ElementType::string) {
    std::vector<std::string> strings(info.GetElementCount());
    for (std::size_t index = 0; index < strings.size(); ++index) strings[index] = value.GetStringTensorElement(index);
    return {info.GetShape(), std::move(strings)};
  }
  const std::span bytes(static_cast<const std::byte*>(data_of(value)), byte_count(type, info.GetElementCount()));
  return {type, info.GetShape(), Buffer::own(std::vector(bytes.begin(), bytes.end()))};
}

Tensor adopt(Ort::Value value) {
  if (value == nullptr || !value.HasValue() || !value.IsTensor()) return to_tensor(value);
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<ElementType>(info.GetElementType());
  if (type == ElementType::string) return to_tensor(value);
  const std::span bytes(static_cast<const std::byte*>(data_of(value)), byte_count(type, info.GetElementCount()));
  return {type, info.GetShape(), Buffer(std::make_shared<const Ort::Value>(std::move(value)), bytes)};
}

}  // namespace onnxquant
