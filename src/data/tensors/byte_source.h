#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>

namespace onnxquant {

/// A source of bytes that is read in pieces instead of being mapped, so that memory use does not grow with its size.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  [[nodiscard]] virtual std::uint64_t size() const = 0;
  /// Fills all of `bytes`, or fails.
  virtual void read(std::uint64_t offset, std::span<char> bytes) = 0;
};

std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path);

/// Opens the entries of a zip archive, stored or deflated, and returns them by name.
std::map<std::string, std::unique_ptr<ByteSource>> open_archive(const std::filesystem::path& path);

}  // namespace onnxquant
