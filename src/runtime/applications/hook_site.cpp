#include "runtime/applications/hook_site.h"

#include "base/error.h"
#include "base/os/descriptor.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

std::string in_words(hook::Obstacle obstacle) {
  using enum hook::Obstacle;
  static const std::map<hook::Obstacle, std::string> words{
      {none, ""},
      {device_input, "its inputs lie on another device than the CPU"},
      {other_input, "it takes strings, sequences or other values than tensors of numbers"},
      {weights_apart, "it is loaded from memory, and its weights from elsewhere"},
      {saves_optimized, "the application would save its optimized form, and so keep the result among its own files"}};
  return words.contains(obstacle) ? words.at(obstacle) : "";
}

std::string before_own(const char* variable, const std::string& first) {
  const std::string own = environment_variable(variable);
  return own.empty() ? first : first + ':' + own;
}

}  // namespace

std::string HookSite::Seen::name() const {
  return path.empty() ? fmt::format("model_{:.8}.onnx", hook::name_of_identity(identity)) : path.filename().string();
}

// The board lies in memory, since writing to a mapped file on a full disk would kill the application.
HookSite::HookSite(Sampling sampling) {
  const int file = memory_.descriptor();
  void* memory = ::ftruncate(file, sizeof(hook::Board)) == 0
                     ? ::mmap(nullptr, sizeof(hook::Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) fail("cannot share memory with the application: {}.", last_system_error());
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  board_.reset(new (memory) hook::Board{sampling.samples, sampling.most_bytes, sampling.seed, now.count()},
               [](hook::Board* board) { ::munmap(board, sizeof(hook::Board)); });
  std::filesystem::create_symlink(fmt::format("/proc/{}/fd/{}", ::getpid(), file), folder() / hook::board_name);
}

std::filesystem::path HookSite::file_of(std::uint64_t identity, std::string_view ending) const {
  return folder() / hook::name_of_identity(identity).append(ending);
}

void HookSite::replace(std::uint64_t identity, const std::filesystem::path& result) const {
  const std::filesystem::path link = file_of(identity, hook::result_ending);
  if (!std::filesystem::is_symlink(link)) std::filesystem::create_symlink(std::filesystem::absolute(result), link);
}

Variables HookSite::variables() const {
  constexpr const char* library = "libonnxquant_hook.so";
  const std::filesystem::path place = own_program().parent_path().parent_path() / "libexec/onnxquant";
  if (!std::filesystem::exists(place / library))
    fail("'{}' is missing. Install onnxquant again.", (place / library).string());
  if (place.native().find(':') != std::string::npos)
    fail("'{}' cannot be preloaded, since its path has a colon.", place.string());
  Variables variables{{hook::folder_variable, std::filesystem::absolute(folder())},
                      {"LD_PRELOAD", before_own("LD_PRELOAD", place / library)}};
  // LD_PRELOAD cannot hold a space.
  if (place.native().find(' ') != std::string::npos) {
    variables["LD_PRELOAD"] = before_own("LD_PRELOAD", library);
    variables["LD_LIBRARY_PATH"] = before_own("LD_LIBRARY_PATH", place);
  }
  return variables;
}

std::vector<HookSite::Seen> HookSite::models() const {
  std::vector<Seen> found;
  for (const hook::ModelEntry& entry : board_->models) {
    if (entry.sessions == 0) continue;
    const std::filesystem::path note = file_of(entry.identity, hook::path_ending);
    const std::filesystem::path path = std::filesystem::exists(note) ? read_file(note).text() : "";
    found.push_back({entry.identity, path, entry.runs, entry.replaced_sessions > 0, in_words(entry.obstacle)});
  }
  return found;
}

std::vector<std::string> HookSite::troubles() const {
  std::vector<std::string> found;
  if (const int error = board_->write_error; error != 0)
    found.push_back(
        fmt::format("Some samples could not be written to $TMPDIR: {}.", std::generic_category().message(error)));
  if (board_->has_old_runtime)
    found.emplace_back("The application has an ONNX Runtime before 1.14, whose sessions are not seen.");
  if (board_->is_full) found.push_back(fmt::format("Only the first {} models are seen.", board_->models.size()));
  return found;
}

}  // namespace onnxquant
