#include "tap.h"

#include <sys/resource.h>
#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <optional>
#include <vector>

namespace onnxquant::hook {
namespace {

constexpr std::uint64_t steps_in_a_row = 128;
constexpr std::uint64_t largest_step_bytes = 1U << 20U;
constexpr std::uint64_t fewest_samples = 16;

struct Meeting {
  std::string folder;
  Board* board = nullptr;
};

// A process may outlive the folder, whose name another user could then take. So the folder must be our user's.
Meeting* find_meeting() {
  const char* folder = std::getenv(folder_variable);  // NOLINT(concurrency-mt-unsafe): it is the only way to be told.
  struct stat status{};
  if (!folder || ::stat(folder, &status) != 0 || status.st_uid != ::geteuid()) return nullptr;
  const int file = ::open((std::string(folder) + '/' + board_name).c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  const bool fits = ::fstat(file, &status) == 0 && status.st_size == sizeof(Board);
  void* memory = fits ? ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  ::close(file);
  return memory == MAP_FAILED ? nullptr : new Meeting{folder, static_cast<Board*>(memory)};
}

// It is never freed, since an application may run models while it exits.
const Meeting* meeting() {
  static const Meeting* const found = find_meeting();
  return found;
}

ModelEntry* entry_for(std::uint64_t identity) {
  for (ModelEntry& entry : board()->models) {
    std::uint64_t found = 0;
    if (entry.identity.compare_exchange_strong(found, identity) || found == identity) return &entry;
  }
  board()->is_full = true;
  return nullptr;
}

std::int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Writing may take a twentieth of the application's time, or a quarter of a second if that is more.
bool has_time_to_write() {
  constexpr std::int64_t always_allowed = 250'000'000;
  return board()->spent_nanoseconds < std::max(always_allowed, (nanoseconds_now() - board()->start_nanoseconds) / 20);
}

// The kernel reads the application's memory, so a stale pointer is an error and no crash. The file is not kept open,
// since an application may close any descriptor, and is not truncated, which some file systems answer with a flush.
bool write_at(const std::string& path, std::uint64_t offset, std::vector<iovec> parts) {
  std::uint64_t left = 0;
  for (const iovec& part : parts) left += part.iov_len;
  // Going past this limit would kill the application.
  rlimit limit{};
  const bool is_allowed = ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + left <= limit.rlim_cur;
  errno = EFBIG;
  const int file = is_allowed ? ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;
  for (std::span rest(parts); file >= 0 && left > 0;) {
    const auto count = static_cast<int>(std::min<std::size_t>(rest.size(), IOV_MAX));
    const ssize_t written = ::pwritev(file, rest.data(), count, static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) break;
    auto done = static_cast<std::size_t>(written);
    offset += done;
    left -= done;
    for (; left > 0 && done >= rest.front().iov_len; rest = rest.subspan(1)) done -= rest.front().iov_len;
    if (left > 0) rest.front() = {static_cast<char*>(rest.front().iov_base) + done, rest.front().iov_len - done};
  }
  if (left > 0) board()->write_error = errno;
  if (file >= 0) ::close(file);
  return left == 0;
}

iovec part_at(const void* start, std::size_t bytes) { return {const_cast<void*>(start), bytes}; }

// A file appears whole or not at all, although several processes may write it.
void write_once(const std::string& path, std::string_view bytes) {
  if (::access(path.c_str(), F_OK) == 0) return;
  const std::string own = path + '~' + std::to_string(::getpid()) + '-' + std::to_string(::pthread_self());
  if (!write_at(own, 0, {part_at(bytes.data(), bytes.size())}) || ::rename(own.c_str(), path.c_str()) != 0)
    ::unlink(own.c_str());
}

// Returns the bytes of an element of one of ONNX's types, or 0 for strings and for those that share a byte.
std::uint64_t element_bytes(std::uint64_t type) {
  constexpr std::array<std::uint8_t, 21> widths{0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 8, 16, 2, 1, 1, 1, 1};
  return type < widths.size() ? widths[type] : 0;
}

bool raise_to(std::atomic<std::uint64_t>& greatest, std::uint64_t value) {
  std::uint64_t known = greatest.load(std::memory_order_relaxed);
  while (known < value && !greatest.compare_exchange_weak(known, value)) {
  }
  return known < value && known != 0;
}

// What `offer` has decided about the run that this thread is about to make, and what `keep` has written for it.
struct Wanted {
  std::uint64_t number = 0;
  std::optional<std::uint64_t> slot;
  std::uint64_t extremes = 0;  // A bit for each of the entry's extremes that the run has set.
  bool was_step = false;
};
thread_local Wanted wanted;

std::vector<std::string> sample_names(const Wanted& run) {
  std::vector<std::string> names;
  if (run.slot) names.push_back(std::to_string(*run.slot));
  // The first run has all extremes until another beats them.
  if (run.number == 0) names.emplace_back("first");
  for (std::uint64_t bits = run.extremes; bits != 0; bits &= bits - 1)
    names.push_back("extreme" + std::to_string(std::countr_zero(bits)));
  return names;
}

// Rows begin at the runs 0, 256, 512, 1024 and so on, so that few are written, and the last lies late.
bool begins_steps(std::uint64_t number) {
  return number == 0 || (number > steps_in_a_row && std::has_single_bit(number));
}

}  // namespace

Board* board() noexcept {
  try {
    return meeting() ? meeting()->board : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

void Tap::note_source(const char* path, std::string_view bytes) const {
  if (!path) {
    if (is_recorded_) write_once(stem_ + copy_ending, bytes);
    return;
  }
  std::array<char, PATH_MAX> here{};
  const std::string absolute =
      path[0] != '/' && ::getcwd(here.data(), here.size()) ? std::string(here.data()) + '/' + path : path;
  write_once(stem_ + path_ending, absolute);
  // A model that lies in the temporary folder, as ours does, may be gone when the application ends.
  const std::string temporary = stem_.substr(0, stem_.find("/.quantize-") + 1);
  if (is_recorded_ && absolute.starts_with(temporary))
    std::ignore = ::link(absolute.c_str(), (stem_ + copy_ending).c_str());
}

std::unique_ptr<Tap> Tap::open(const char* path, std::string_view bytes, bool saves_optimized) noexcept try {
  if (!board()) return nullptr;
  const std::uint64_t identity = path ? identity_of_file(path) : identity_of_bytes(bytes);
  auto tap = std::make_unique<Tap>();
  tap->entry_ = identity == 0 ? nullptr : entry_for(identity);
  if (!tap->entry_) return nullptr;
  tap->stem_ = meeting()->folder + '/' + name_of_identity(identity);
  if (!path && !sidecars_named_in(bytes).empty()) {
    tap->refuse(Obstacle::weights_apart);
    return tap;
  }
  tap->is_recorded_ = board()->samples > 0;
  tap->note_source(path, bytes);

  std::array<char, PATH_MAX> result{};
  if (::readlink((tap->stem_ + result_ending).c_str(), result.data(), result.size() - 1) < 0) return tap;
  // The application would keep the result among its own files.
  if (saves_optimized) tap->refuse(Obstacle::saves_optimized);
  if (!saves_optimized) tap->replacement_ = result.data();
  return tap;
} catch (const std::exception&) {
  return nullptr;
}

bool Tap::start() noexcept {
  ++entry_->sessions;
  if (replacement()) ++entry_->replaced_sessions;
  return is_recorded_;
}

// This is reservoir sampling. The slot depends only on the seed and the run's number, so no process waits for another.
bool Tap::offer(std::span<const std::int64_t> sizes) noexcept {
  const Board& shared = *board();
  Wanted run{.number = entry_->runs++};
  const std::uint64_t drawn = XXH3_64bits_withSeed(&run.number, sizeof(run.number), shared.seed) % (run.number + 1);
  if (const std::uint64_t slot = run.number < shared.samples ? run.number : drawn; slot < shared.samples)
    run.slot = slot;

  const auto watch = [&](std::size_t at, std::uint64_t size) {
    if (raise_to(entry_->extremes[2 * at], size + 1)) run.extremes |= std::uint64_t{1} << (2 * at);
    if (raise_to(entry_->extremes[(2 * at) + 1], ~size)) run.extremes |= std::uint64_t{2} << (2 * at);
  };
  std::uint64_t product = 1;
  for (std::size_t at = 0; at < std::min(sizes.size(), watched_sizes); ++at) {
    const auto size = static_cast<std::uint64_t>(sizes[at]);
    watch(at, size);
    product = std::min(product, std::uint64_t{UINT32_MAX}) * std::clamp<std::uint64_t>(size, 1, UINT32_MAX);
  }
  watch(watched_sizes, product);

  wanted = run;
  const bool is_step = begins_steps(run.number) || stepping_thread_ == ::pthread_self();
  return is_step || ((run.slot || run.extremes != 0) && has_time_to_write());
}

// Only a model with several inputs can have a state.
bool Tap::continues_steps(std::uint64_t number, std::uint64_t bytes, std::size_t inputs) {
  const bool may_have_state = inputs > 1 && bytes <= largest_step_bytes;
  if (pthread_t nobody{};
      may_have_state && begins_steps(number) && stepping_thread_.compare_exchange_strong(nobody, ::pthread_self())) {
    stepping_process_ = ::getpid();
    first_step_ = number;
    steps_ = steps_bytes_ = 0;
  }
  if (stepping_thread_ != ::pthread_self()) return false;
  const bool goes_on = may_have_state && steps_ < steps_in_a_row && stepping_process_ == ::getpid();
  if (!goes_on) stepping_thread_ = {};
  return goes_on;
}

void Tap::keep(std::span<const InputView> inputs) noexcept try {
  static constexpr std::uint64_t zeros = 0;
  const std::int64_t start = nanoseconds_now();
  RunHeader header{wanted.number, wanted.number, inputs.size()};
  std::vector<InputHeader> headers(inputs.size());
  std::vector<iovec> parts{part_at(&header, sizeof(header))};
  for (std::size_t at = 0; const InputView& input : inputs) {
    InputHeader& own =
        headers[at++] = {input.element_type, input.rank, std::strlen(input.name), element_bytes(input.element_type)};
    if (own.value_bytes == 0) return refuse(Obstacle::other_input);
    for (const std::int64_t size : std::span(input.shape, input.rank))
      own.value_bytes *= static_cast<std::uint64_t>(size);
    parts.insert(parts.end(),
                 {part_at(&own, sizeof(own)), part_at(input.shape, input.rank * sizeof(std::int64_t)),
                  part_at(input.name, own.name_bytes), part_at(&zeros, padding_after(own.name_bytes)),
                  part_at(input.values, own.value_bytes), part_at(&zeros, padding_after(own.value_bytes))});
  }
  parts.push_back(part_at(&header.number, sizeof(header.number)));
  std::uint64_t bytes = 0;
  for (const iovec& part : parts) bytes += part.iov_len;

  // Large samples get only the first slots.
  if (wanted.slot >= std::max(fewest_samples, board()->most_bytes / bytes)) wanted.slot.reset();
  for (const std::string& name : sample_names(wanted)) write_at(stem_ + sample_infix + name, 0, parts);
  wanted.was_step = continues_steps(wanted.number, bytes, inputs.size());
  if (wanted.was_step) {
    header.first_step = first_step_;
    // Two files take turns, so that a row which is cut short does not replace the last whole one.
    const bool is_written =
        write_at(stem_ + steps_infix + std::to_string(std::bit_width(first_step_) % 2), steps_bytes_, parts);
    steps_bytes_ += bytes;
    steps_ = is_written ? steps_ + 1 : steps_in_a_row;
  }
  board()->spent_nanoseconds += nanoseconds_now() - start;
} catch (const std::exception&) {
  board()->write_error = ENOMEM;
}

void Tap::take_back() noexcept try {
  for (const std::string& name : sample_names(wanted)) ::unlink((stem_ + sample_infix + name).c_str());
  if (!wanted.was_step) return;
  ::unlink((stem_ + steps_infix + std::to_string(std::bit_width(first_step_) % 2)).c_str());
  steps_ = steps_in_a_row;
} catch (const std::exception&) {
  board()->write_error = ENOMEM;
}

}  // namespace onnxquant::hook
