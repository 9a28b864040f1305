// The new files are written into a hidden folder. A twin of the root is then made of hard links: to those files, and to
// all that stay. The twin takes the root's place in one step. Out of sight, the root gets the same changes, and takes
// its place back. So it remains the same directory for whoever has it open, such as a shell or a web server.

#include "base/os/folder_update.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <random>

#include "base/error.h"
#include "base/os/descriptor.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// A folder with more files of others than this, such as a home directory, gets no twin.
constexpr std::size_t most_kept_files = 100'000;

[[noreturn]] void fail_to_update(const fs::path& path, const std::string& cause) {
  fail("cannot write '{}': {}.", path.string(), cause);
}

void make_folders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_update(folder, error.message());
}

// Whether files can be made beside `root` and moved into it. The kernel compares the mounts of a rename before it looks
// for the file, so a name that does not exist finds out whether `root` is a mount point.
bool has_room_beside(const fs::path& root) {
  if (!fs::exists(root)) return true;
  if (!root.has_filename() || ::access(root.parent_path().c_str(), W_OK | X_OK) != 0) return false;
  constexpr const char* absent = ".quantize-absent";
  return ::rename((root / absent).c_str(), (root.parent_path() / absent).c_str()) != 0 && errno == ENOENT;
}

bool is_at(const Descriptor& opened, const fs::path& path) {
  struct stat left{};
  struct stat right{};
  return ::fstat(opened.get(), &left) == 0 && ::stat(path.c_str(), &right) == 0 && left.st_ino == right.st_ino;
}

bool exchange(const fs::path& left, const fs::path& right) {
  return ::syscall(SYS_renameat2, AT_FDCWD, left.c_str(), AT_FDCWD, right.c_str(), RENAME_EXCHANGE) == 0;
}

// A file with a single link was written by somebody else, while the twin stood in for the root.
void rescue_new_files(const fs::path& twin, const fs::path& root) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(twin)) {
    if (fs::is_regular_file(entry.symlink_status()) && entry.hard_link_count() == 1) files.push_back(entry.path());
  }
  for (const fs::path& file : files) {
    const fs::path place = root / file.lexically_relative(twin);
    make_folders(place.parent_path());
    fs::rename(file, place);
  }
}

}  // namespace

FolderUpdate::FolderUpdate(const fs::path& root, fs::perms most_permissions)
    : root_((fs::weakly_canonical(fs::absolute(root)) / "").parent_path()) {
  const std::string name = fmt::format(".{:.100}.quantize-update", root_.filename().string());
  make_folders(root_.parent_path());
  workshop_ = (has_room_beside(root_) ? root_.parent_path() : root_) / name;
  lock_workshop();
  clear_leftovers(root_);
  own_ = workshop_ / fmt::format("{:08x}", std::random_device{}());
  make_folders(workshop_);
  const auto mode = static_cast<mode_t>(most_permissions | fs::perms::owner_all);
  if (::mkdir(own_.c_str(), S_IRWXU) != 0 || ::mkdir((own_ / "new").c_str(), mode) != 0)
    fail_to_update(root_, last_system_error());
}

FolderUpdate::~FolderUpdate() {
  std::error_code ignored;
  fs::remove_all(own_, ignored);
  ::rmdir(workshop_.c_str());
  // A child process that another thread is just starting shares the descriptor, so closing it would not be enough.
  ::flock(lock_->get(), LOCK_UN);
}

void FolderUpdate::lock_workshop() {
  constexpr int pause_milliseconds = 10;
  while (true) {
    make_folders(workshop_);
    lock_ = std::make_unique<Descriptor>(::open(workshop_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!*lock_ && errno != ENOENT) fail_to_update(workshop_, last_system_error());
    if (!*lock_) continue;
    if (::flock(lock_->get(), LOCK_EX | LOCK_NB) == 0) {
      // The run before may have removed the workshop since it was opened.
      if (is_at(*lock_, workshop_)) break;
    } else if (errno != EWOULDBLOCK) {
      return;  // The file system has no locks, so what lies in the workshop may belong to a live run.
    }
    stop_if_interrupted();
    ::poll(nullptr, 0, pause_milliseconds);
  }
  std::error_code ignored;
  for (const fs::directory_entry& of_killed_run : fs::directory_iterator(workshop_))
    fs::remove_all(of_killed_run, ignored);
}

void FolderUpdate::add(const FileContent& file) {
  stage(file, own_ / "new" / file.path);
  added_.push_back(file.path);
}

void FolderUpdate::stage(const FileContent& file, const fs::path& staged) const {
  const fs::path place = root_ / file.path;
  check_writable(place);
  make_folders(staged.parent_path());
  const Descriptor written(::open(staged.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file.new_mode()));
  if (!written) fail_to_update(place, last_system_error());
  fill_file(written, place, file.parts);
}

bool FolderUpdate::make_twin() const try {
  const fs::path twin = own_ / "twin";
  const auto mirror_folder = [](const fs::path& folder, const fs::path& copy) {
    fs::create_directory(copy);
    fs::permissions(copy, fs::status(folder).permissions() | fs::perms::owner_all);
  };
  mirror_folder(root_, twin);
  std::set<fs::path> changed = removed_;
  for (const fs::path& name : added_) {
    fs::create_directories((twin / name).parent_path());
    fs::create_hard_link(own_ / "new" / name, twin / name);
    changed.insert(name);
  }
  for (std::size_t count = 0; const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
    const fs::path name = entry.path().lexically_relative(root_);
    if (changed.contains(name)) continue;
    if (++count > most_kept_files) return false;
    if (fs::is_directory(entry.symlink_status())) {
      mirror_folder(entry, twin / name);
    } else {
      fs::create_hard_link(entry, twin / name);
    }
  }
  return true;
} catch (const fs::filesystem_error&) {
  return false;
}

void FolderUpdate::apply_to(const fs::path& folder) const {
  for (const fs::path& name : removed_) fs::remove(folder / name);
  for (const fs::path& name : added_) {
    const fs::path staged = own_ / "new" / name;
    const fs::path place = folder / name;
    make_folders(place.parent_path());
    if (::rename(staged.c_str(), place.c_str()) == 0) continue;
    if (errno != EXDEV) fail_to_update(root_ / name, last_system_error());
    // A subfolder lies on another file system.
    write_atomically(std::array{FileContent{place, {read_file(staged)}, fs::status(staged).permissions()}});
  }
}

void FolderUpdate::commit(const std::optional<FileContent>& journal) {
  stop_if_interrupted();
  if (!fs::exists(root_) && ::rename((own_ / "new").c_str(), root_.c_str()) == 0) return;
  const fs::path twin = own_ / "twin";
  if (workshop_.parent_path() == root_ || !make_twin() || !exchange(twin, root_)) {
    if (journal) {
      stage(*journal, own_ / "journal");
      fs::rename(own_ / "journal", root_ / journal->path);
    }
    apply_to(root_);
    return;
  }
  apply_to(twin);
  if (exchange(twin, root_)) rescue_new_files(twin, root_);
}

}  // namespace onnxquant
