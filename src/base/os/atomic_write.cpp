#include "base/os/atomic_write.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <list>
#include <random>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/descriptor.h"
#include "base/os/interrupts.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

std::string temporary_name(std::string_view name, std::string_view mark) {
  return fmt::format(".{:.100}.{}.quantize-tmp", name, mark);
}

[[noreturn]] void fail_to_write(const fs::path& path, const std::string& cause) {
  fail("cannot write '{}': {}.", path.string(), cause);
}

// Keeps other runs from renaming files into a folder. Some file systems have no locks, and a user's script may hold
// this lock for its own purposes. So the wait is short, and the run continues even if it gets no lock.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder) : folder_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    constexpr int most_milliseconds = 3000;
    for (int waited = 0;
         waited < most_milliseconds && ::flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++waited)
      ::poll(nullptr, 0, 1);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  // Unlocks explicitly, since a child process that another thread is just starting shares the descriptor.
  ~FolderLock() { ::flock(folder_.get(), LOCK_UN); }

 private:
  Descriptor folder_;
};

// A temporary file in the destination's folder, which is removed unless it is committed. If the file system supports
// O_TMPFILE, the file has no name until just before the commit, so that even a killed process leaves nothing behind.
class TemporaryFile {
 public:
  explicit TemporaryFile(fs::path place) : place_(std::move(place)), path_(hidden_path()) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    if (has_name_) ::unlink(path_.c_str());
    if (earlier_) ::unlink(earlier_->c_str());
  }

  [[nodiscard]] fs::path folder() const { return place_.parent_path(); }

  void write(const FileContent& content) {
    create(content.new_mode());
    fill_file(*file_, place_, content.parts);
  }

  void give_name() {
    if (!has_name_ && ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file_->get()).c_str(), AT_FDCWD, path_.c_str(),
                               AT_SYMLINK_FOLLOW) != 0)
      fail_to_write(place_, last_system_error());
    has_name_ = true;
  }

  void commit() {
    if (::rename(path_.c_str(), place_.c_str()) != 0) fail_to_write(place_, last_system_error());
    has_name_ = false;
  }

  /// Keeps a hard link to the file that will be replaced, if the file system allows, so that `undo` can restore it.
  void keep_earlier() {
    earlier_ = hidden_path();
    if (::link(place_.c_str(), earlier_->c_str()) == 0) return;
    is_new_ = errno == ENOENT;
    earlier_.reset();
  }

  void undo() {
    if (has_name_) return;
    if (is_new_) ::unlink(place_.c_str());
    if (earlier_) std::ignore = ::rename(earlier_->c_str(), place_.c_str());
  }

 private:
  [[nodiscard]] fs::path hidden_path() const {
    return folder() / temporary_name(place_.filename().string(), fmt::format("{:08x}", std::random_device{}()));
  }

  void create(unsigned mode) {
    std::error_code error;
    fs::create_directories(folder(), error);
    if (error) fail_to_write(place_, error.message());
    const FolderLock lock(folder());
    file_.emplace(fs::exists("/proc/self/fd", error) ? ::open(folder().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode)
                                                     : -1);
    if (!*file_) {
      file_.emplace(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
      if (!*file_) fail_to_write(place_, last_system_error());
      has_name_ = true;
    }
    ::flock(file_->get(), LOCK_EX | LOCK_NB);
  }

  fs::path place_;
  fs::path path_;
  std::optional<Descriptor> file_;
  std::optional<fs::path> earlier_;
  bool has_name_ = false;
  bool is_new_ = false;
};

void write_to_stream(const FileContent& content) {
  const Descriptor stream(::open(content.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  const auto write = [&](const Buffer& part) { return write_all(stream.get(), part.text()); };
  if (!stream || !std::ranges::all_of(content.parts, write)) fail_to_write(content.path, last_system_error());
}

}  // namespace

// A live run holds a lock on each of its own temporary files, so those stay.
void clear_leftovers(const fs::path& folder) {
  const FolderLock lock(folder);
  std::error_code ignored;
  for (fs::directory_iterator item(folder, ignored); item != fs::directory_iterator(); item.increment(ignored)) {
    if (!matches_wildcard(temporary_name("*", "*"), item->path().filename().native())) continue;
    const Descriptor file(::open(item->path().c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0) ::unlink(item->path().c_str());
  }
}

void fill_file(const Descriptor& file, const fs::path& place, std::span<const Buffer> parts) {
  // Some file systems have no permissions, so an error is ignored.
  if (struct stat earlier{}; ::stat(place.c_str(), &earlier) == 0) ::fchmod(file.get(), earlier.st_mode & 0777U);
  for (const Buffer& part : parts) {
    if (!write_all(file.get(), part.text())) fail_to_write(place, last_system_error());
    stop_if_interrupted();
  }
  if (::fsync(file.get()) != 0) fail_to_write(place, last_system_error());
}

bool is_stream(const fs::path& path) {
  // A path such as /dev/stdout is a link to the file that it was redirected to, and the link must not be replaced.
  const std::string& text = path.native();
  std::error_code ignored;
  return fs::is_other(path, ignored) || text == "/dev/stdout" || text == "/dev/stderr" ||
         text.starts_with("/dev/fd/") || text.starts_with("/proc/self/fd/");
}

void check_writable(const fs::path& path) {
  std::error_code ignored;
  if (!path.has_filename() || fs::is_directory(path, ignored)) {
    reject("'{}' is a folder. Name a file in it.", path.string());
  }
  if (is_stream(path)) return;
  fs::path folder = fs::absolute(path).parent_path();
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  if (!fs::is_directory(folder, ignored)) {
    reject("cannot write '{}': '{}' is not a folder.", path.string(), folder.string());
  }
  if (::access(folder.c_str(), W_OK | X_OK) != 0) {
    reject("cannot write '{}': {}. Choose another folder.", path.string(), last_system_error());
  }
}

void write_atomically(std::span<const FileContent> files, Leftovers leftovers) {
  for (const FileContent& file : files) {
    if (is_stream(file.path)) {
      write_to_stream(file);
    } else if (leftovers == Leftovers::cleared) {
      // This comes before writing, since the leftovers may be what fills the disk.
      clear_leftovers(fs::absolute(file.path).parent_path());
    }
  }
  const DeferredInterrupts signals;
  std::list<TemporaryFile> written;
  for (const FileContent& file : files) {
    if (!is_stream(file.path)) written.emplace_back(fs::absolute(file.path)).write(file);
  }
  stop_if_interrupted();
  if (written.empty()) return;
  // The last file is the model. Locking its folder ensures that the model and its sidecar come from the same run.
  const FolderLock lock(written.back().folder());
  for (TemporaryFile& file : written) file.give_name();
  std::for_each(written.begin(), std::prev(written.end()), [](TemporaryFile& file) { file.keep_earlier(); });
  try {
    for (TemporaryFile& file : written) file.commit();
  } catch (const Error&) {
    for (TemporaryFile& file : written) file.undo();
    throw;
  }
}

}  // namespace onnxquant
