#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace onnxquant {

/// A view of immutable bytes that keeps their owner, a container or a mapped file, alive. Copies share the bytes.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<const void> owner, std::span<const std::byte> bytes, bool is_mapped = false)
      : owner_(std::move(owner)), bytes_(bytes), is_mapped_(is_mapped) {}

  /// Takes over a vector or a string without copying it.
  template <typename Container>
  static Buffer own(Container container) {
    auto owner = std::make_shared<const Container>(std::move(container));
    const auto bytes = std::as_bytes(std::span(*owner));
    return {std::move(owner), bytes};
  }

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), size()}; }
  /// Whether the bytes lie in a mapped file, so that their pages can be released and read again.
  [[nodiscard]] bool is_mapped() const { return is_mapped_; }
  /// Returns a view of some of the bytes, which must lie within these.
  [[nodiscard]] Buffer slice(std::size_t start, std::size_t count) const {
    return {owner_, bytes_.subspan(start, count), is_mapped_};
  }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
  bool is_mapped_ = false;
};

}  // namespace onnxquant
