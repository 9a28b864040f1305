#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "model/tensor/element_type.h"

namespace onnxquant {

using Shape = std::vector<std::int64_t>;

/// Multiplies the dimensions. Fails on a negative one, and on a count so large that a size in bits could overflow.
std::size_t element_count(std::span<const std::int64_t> shape);

/// Returns how many bytes `count` elements take. Elements that are narrower than a byte are packed.
std::size_t byte_count(ElementType type, std::size_t count);

/// Formats a shape, as in `(1, 3, 224, 224)`.
std::string to_string(const Shape& shape);

/// An immutable array whose data always fits its type and shape, and is aligned. Copies share the data.
class Tensor {
 public:
  /// Creates an empty float32 vector.
  Tensor() = default;
  Tensor(ElementType type, Shape shape, Buffer data);
  Tensor(Shape shape, std::vector<std::string> strings);

  template <typename T>
  static Tensor of(Shape shape, std::vector<T> values) {
    return {element_type_of<T>(), std::move(shape), Buffer::own(std::move(values))};
  }
  template <typename T>
  static Tensor vector(std::vector<T> values) {
    Shape shape{std::ssize(values)};
    return of(std::move(shape), std::move(values));
  }
  template <typename T>
  static Tensor scalar(T value) {
    return of({}, std::vector{value});
  }

  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t rank() const { return shape_.size(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Buffer& data() const { return data_; }
  [[nodiscard]] std::span<const std::string> strings() const {
    return strings_ ? *strings_ : std::span<const std::string>{};
  }

  /// Returns the elements. Fails if `T` is not the element type.
  template <typename T>
  [[nodiscard]] std::span<const T> values() const {
    require_type(element_type_of<T>());
    return {reinterpret_cast<const T*>(data_.bytes().data()), size_};
  }

  /// Returns a tensor that shares this data, under another shape with the same number of elements.
  [[nodiscard]] Tensor reshaped(Shape shape) const;

  /// Tensors are equal if they have the same type, the same shape and the same bits.
  friend bool operator==(const Tensor& left, const Tensor& right);

 private:
  void require_type(ElementType type) const;

  ElementType type_ = ElementType::float32;
  Shape shape_{0};
  std::size_t size_ = 0;
  Buffer data_;
  std::shared_ptr<const std::vector<std::string>> strings_;
};

/// A tensor for each input of a model, by name.
using Feed = std::map<std::string, Tensor>;

}  // namespace onnxquant
