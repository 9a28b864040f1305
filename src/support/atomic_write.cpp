#include "support/atomic_write.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <random>

#include "support/descriptor.h"
#include "support/error.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP};

// Holds back the signals that would end the process until the temporary files are renamed or removed.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : stop_signals) {
      struct sigaction action{};
      ::sigaction(signal, nullptr, &action);
      if (action.sa_handler == SIG_DFL) sigaddset(&held, signal);
    }
    ::pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals(DeferredSignals&&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  DeferredSignals& operator=(DeferredSignals&&) = delete;
  ~DeferredSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  void stop_if_interrupted() const {
    sigset_t pending;
    ::sigpending(&pending);
    for (const int signal : stop_signals) {
      if (sigismember(&pending, signal) == 1 && sigismember(&before_, signal) == 0) fail("interrupted.");
    }
  }

 private:
  sigset_t before_{};
};

[[noreturn]] void fail_to_write(const fs::path& path, const std::string& cause) {
  fail("cannot write '{}': {}.", path.string(), cause);
}

// A file beside its final place, which is removed unless it is committed.
class TemporaryFile {
 public:
  explicit TemporaryFile(fs::path place)
      : place_(std::move(place)),
        path_(place_.parent_path() /
              fmt::format(".{:.100}.{:08x}.tmp", place_.filename().string(), std::random_device{}())) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile(TemporaryFile&&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  TemporaryFile& operator=(TemporaryFile&&) = delete;
  ~TemporaryFile() {
    if (exists_) ::unlink(path_.c_str());
  }

  void write(std::span<const Buffer> parts, const DeferredSignals& signals) {
    std::error_code error;
    fs::create_directories(place_.parent_path(), error);
    if (error) fail_to_write(place_, error.message());

    Descriptor file(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file) fail_to_write(place_, last_system_error());
    exists_ = true;
    // Some file systems have no permissions to keep, so a refusal is no failure.
    if (struct stat earlier{}; ::stat(place_.c_str(), &earlier) == 0) ::fchmod(file.get(), earlier.st_mode & 0777U);
    for (const Buffer& part : parts) {
      if (!write_all(file.get(), part.text())) fail_to_write(place_, last_system_error());
      signals.stop_if_interrupted();
    }
    if (::fsync(file.get()) != 0 || !file.close()) fail_to_write(place_, last_system_error());
  }

  void commit() {
    if (::rename(path_.c_str(), place_.c_str()) != 0) fail_to_write(place_, last_system_error());
    exists_ = false;
  }

 private:
  fs::path place_;
  fs::path path_;
  bool exists_ = false;
};

void write_to_stream(const FileContent& content) {
  const Descriptor stream(::open(content.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  const auto write = [&](const Buffer& part) { return write_all(stream.get(), part.text()); };
  if (!stream || !std::ranges::all_of(content.parts, write)) fail_to_write(content.path, last_system_error());
}

}  // namespace

bool is_stream(const fs::path& path) {
  // A descriptor's name is a link to the file that it was redirected to, and that link must not be replaced.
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

void write_atomically(std::span<const FileContent> files) {
  for (const FileContent& file : files) {
    if (is_stream(file.path)) write_to_stream(file);
  }
  const DeferredSignals signals;
  std::list<TemporaryFile> written;
  for (const FileContent& file : files) {
    if (!is_stream(file.path)) written.emplace_back(fs::absolute(file.path)).write(file.parts, signals);
  }
  signals.stop_if_interrupted();
  for (TemporaryFile& file : written) file.commit();
}

}  // namespace onnxquant
