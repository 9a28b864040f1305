#include "data/tensors/byte_source.h"

#include <zip.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "base/error.h"
#include "base/limits.h"

namespace onnxquant {
namespace {

class FileBytes : public ByteSource {
 public:
  explicit FileBytes(const std::filesystem::path& path) : stream_(path, std::ios::binary) {
    std::error_code error;
    size_ = std::filesystem::file_size(path, error);
    if (error || !stream_) fail("cannot be read as a file.");
  }

  [[nodiscard]] std::uint64_t size() const override { return size_; }

  void read(std::uint64_t offset, std::span<char> bytes) override {
    stream_.seekg(static_cast<std::streamoff>(offset));
    if (!stream_.read(bytes.data(), std::ssize(bytes))) fail("the file is cut short.");
  }

 private:
  std::ifstream stream_;
  std::uint64_t size_ = 0;
};

class ArchiveEntry : public ByteSource {
 public:
  ArchiveEntry(std::shared_ptr<zip_t> archive, const zip_stat_t& status)
      : archive_(std::move(archive)),
        index_(status.index),
        size_(status.size),
        stored_(status.comp_method == ZIP_CM_STORE) {}

  [[nodiscard]] std::uint64_t size() const override { return size_; }

  void read(std::uint64_t offset, std::span<char> bytes) override {
    move_to(offset);
    read_next(bytes);
    // libzip only verifies the checksum when a read reaches past the end of the entry.
    if (char extra = 0; position_ == size_ && zip_fread(file_.get(), &extra, 1) < 0) fail_to_read();
  }

 private:
  void move_to(std::uint64_t offset) {
    if (!file_ || offset < position_) {
      file_.reset(zip_fopen_index(archive_.get(), index_, 0));
      position_ = 0;
      if (!file_) fail("the archive cannot be read: {}.", zip_strerror(archive_.get()));
    }
    if (stored_ && offset != position_) {
      if (zip_fseek(file_.get(), static_cast<zip_int64_t>(offset), SEEK_SET) != 0) fail_to_read();
      position_ = offset;
    }
    std::vector<char> skipped(std::min<std::uint64_t>(offset - position_, 1U << 18U));
    while (position_ < offset)
      read_next(std::span(skipped).first(std::min<std::uint64_t>(skipped.size(), offset - position_)));
  }

  void read_next(std::span<char> bytes) {
    while (!bytes.empty()) {
      const zip_int64_t count = zip_fread(file_.get(), bytes.data(), bytes.size());
      if (count < 0) fail_to_read();
      if (count == 0) fail("the archive is cut short.");
      bytes = bytes.subspan(static_cast<std::size_t>(count));
      position_ += static_cast<std::uint64_t>(count);
    }
  }

  [[noreturn]] void fail_to_read() { fail("the archive is damaged: {}.", zip_file_strerror(file_.get())); }

  std::shared_ptr<zip_t> archive_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_{nullptr, zip_fclose};
  std::uint64_t index_;
  std::uint64_t size_;
  bool stored_;
  std::uint64_t position_ = 0;
};

}  // namespace

std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path) { return std::make_unique<FileBytes>(path); }

std::map<std::string, std::unique_ptr<ByteSource>> open_archive(const std::filesystem::path& path) {
  int code = 0;
  zip_t* const opened = zip_open(path.c_str(), ZIP_RDONLY, &code);
  if (opened == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    fail("cannot be read as an .npz archive: {}.", cause);
  }
  const std::shared_ptr<zip_t> archive(opened, zip_discard);
  std::map<std::string, std::unique_ptr<ByteSource>> entries;
  for (zip_uint64_t index = 0; std::cmp_less(index, zip_get_num_entries(opened, 0)); ++index) {
    zip_stat_t status;
    if (zip_stat_index(opened, index, 0, &status) != 0) fail("the archive is damaged: {}.", zip_strerror(opened));
    if (status.size / most_expansion > std::max<std::uint64_t>(status.comp_size, 1U << 16U))
      fail("'{}' would expand past the limit of {} times its size. Save it with numpy.savez.", status.name,
           most_expansion);
    entries[status.name] = std::make_unique<ArchiveEntry>(archive, status);
  }
  return entries;
}

}  // namespace onnxquant
