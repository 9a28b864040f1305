#include "model/tensor/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"

namespace onnxquant {

std::size_t element_count(std::span<const std::int64_t> shape) {
  constexpr std::int64_t limit = std::int64_t{1} << 55U;
  std::int64_t count = 1;
  for (const std::int64_t dim : shape) {
    if (dim < 0 || (dim > 0 && count > limit / dim)) fail("the shape ({}) is impossible.", fmt::join(shape, ", "));
    count *= dim;
  }
  return static_cast<std::size_t>(count);
}

std::size_t byte_count(ElementType type, std::size_t count) { return ((count * traits(type).bits) + 7) / 8; }

std::string to_string(const Shape& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

Tensor::Tensor(ElementType type, Shape shape, Buffer data)
    : type_(type), shape_(std::move(shape)), size_(element_count(shape_)), data_(std::move(data)) {
  if (traits(type).bits == 0) fail("element type {} is not a type of numbers.", static_cast<int>(type));
  if (data_.size() != byte_count(type, size_)) {
    fail("{} {} takes {} bytes, but there are {}.", name_of(type), to_string(shape_), byte_count(type, size_),
         data_.size());
  }
  const std::size_t alignment = std::min<std::size_t>(byte_count(type, 1), 8);
  if (reinterpret_cast<std::uintptr_t>(data_.bytes().data()) % alignment != 0) {
    data_ = Buffer::own(std::vector(data_.bytes().begin(), data_.bytes().end()));
  }
}

Tensor::Tensor(Shape shape, std::vector<std::string> strings)
    : type_(ElementType::string),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      strings_(std::make_shared<const std::vector<std::string>>(std::move(strings))) {
  if (strings_->size() != size_)
    fail("{} takes {} strings, but there are {}.", to_string(shape_), size_, strings_->size());
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) fail("cannot reshape {} to {}.", to_string(shape_), to_string(shape));
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

void Tensor::require_type(ElementType type) const {
  if (type != type_) fail("a tensor is {} where {} is needed.", name_of(type_), name_of(type));
}

bool operator==(const Tensor& left, const Tensor& right) {
  return left.type_ == right.type_ && left.shape_ == right.shape_ && left.data_.text() == right.data_.text() &&
         std::ranges::equal(left.strings(), right.strings());
}

}  // namespace onnxquant
