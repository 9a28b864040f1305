#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <set>
#include <span>
#include <string>
#include <string_view>

// What the program shares with its hook, the library that it preloads into an application (see apps/hook/). The hook
// links nothing of the project, so all of this is inline.
//
// They meet in a private folder. It has a link to the `Board`, and files whose names start with a model's identity.

namespace onnxquant::hook {

inline constexpr const char* folder_variable = "ONNXQUANT_HOOK";
inline constexpr const char* board_name = "board";

// These follow a model's identity in the name of a file.
inline constexpr const char* path_ending = ".path";      ///< It holds the path from which the model was loaded.
inline constexpr const char* copy_ending = ".onnx";      ///< It is the model, if that may not be at any path later.
inline constexpr const char* result_ending = ".result";  ///< It is a link to the model that takes its place.
inline constexpr const char* sample_infix = ".sample-";  ///< It holds one run.
inline constexpr const char* steps_infix = ".steps-";    ///< It holds runs that have followed each other.

/// Why a model, or some of its runs, could not be recorded or replaced.
enum class Obstacle : std::uint32_t { none, device_input, other_input, weights_apart, saves_optimized };

/// So many sizes of a run's inputs, counted through all their axes, are watched for their extremes.
inline constexpr std::size_t watched_sizes = 16;

struct ModelEntry {
  std::atomic<std::uint64_t> identity;  ///< It is 0 while the entry is free.
  std::atomic<std::uint64_t> sessions;
  std::atomic<std::uint64_t> replaced_sessions;
  std::atomic<std::uint64_t> runs;
  std::atomic<Obstacle> obstacle;
  /// The greatest of each size plus 1, and then the greatest of its complement. The last pair is for their product.
  std::array<std::atomic<std::uint64_t>, 2 * (watched_sizes + 1)> extremes;
};

/// All processes of an application map this. So its runs are counted, and its samples bounded, across all of them.
struct Board {
  std::uint64_t samples;  ///< For each model. With 0, nothing is recorded.
  std::uint64_t most_bytes;
  std::uint64_t seed;
  std::int64_t start_nanoseconds;  ///< It is on the steady clock.
  std::atomic<std::int64_t> spent_nanoseconds;
  std::atomic<int> write_error;
  std::atomic<bool> has_old_runtime;
  std::atomic<bool> is_full;
  std::array<ModelEntry, 256> models;
};

// A run is stored as a RunHeader, its inputs, and its number again. An input is an InputHeader, its shape, its name and
// its values. Each part is padded to 8 bytes. Recordings hold the same, so it must not change; see docs/files.md.
struct RunHeader {
  std::uint64_t number = 0;
  std::uint64_t first_step = 0;  ///< The number of the run with which its unbroken row began.
  std::uint64_t inputs = 0;
};
struct InputHeader {
  std::uint64_t element_type = 0;
  std::uint64_t rank = 0;
  std::uint64_t name_bytes = 0;
  std::uint64_t value_bytes = 0;
};
inline std::uint64_t padding_after(std::uint64_t bytes) { return (8 - (bytes % 8)) % 8; }

inline std::string name_of_identity(std::uint64_t identity) {
  std::string name(16, '0');
  for (char& digit : name) {
    digit = "0123456789abcdef"[identity >> 60U];
    identity <<= 4U;
  }
  return name;
}

/// Returns the names of the files that a serialized model's tensors lie in. It finds their entries without parsing.
inline std::set<std::string> sidecars_named_in(std::string_view model) {
  constexpr std::string_view key = "\x0a\x08location\x12";
  constexpr char entry_tag = '\x6a';
  std::set<std::string> names;
  for (std::string_view rest = model; const void* found = ::memmem(rest.data(), rest.size(), key.data(), key.size());) {
    const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - model.data());
    rest = model.substr(at + key.size());
    // Metadata may have the same key. The entry's tag comes before its length, which takes one byte or two.
    if (at < 3 || rest.size() < 2 || (model[at - 2] != entry_tag && model[at - 3] != entry_tag)) continue;
    const auto low = static_cast<unsigned char>(rest[0]);
    const std::size_t length = low < 128 ? low : low - 128U + (128U * static_cast<unsigned char>(rest[1]));
    names.emplace(rest.substr(low < 128 ? 1 : 2, length));
  }
  return names;
}

inline std::uint64_t identity_of_bytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()) | 1U; }

/// It is the same hash, seeded with `before`, and gives up each part of a mapped file once it has read it.
inline std::uint64_t identity_of_mapping(std::string_view bytes, std::uint64_t before) {
  constexpr std::size_t at_once = std::size_t{16} << 20U;
  XXH3_state_t state{};
  XXH3_64bits_reset_withSeed(&state, before);
  for (std::size_t first = 0; first < bytes.size(); first += at_once) {
    const std::string_view part = bytes.substr(first, at_once);
    XXH3_64bits_update(&state, part.data(), part.size());
    ::madvise(const_cast<char*>(part.data()), part.size(), MADV_DONTNEED);
  }
  return XXH3_64bits_digest(&state) | 1U;
}

/// Calls `visit` with the bytes of a regular file, and returns whether it could.
template <typename Visit>
bool with_mapped_file(const std::string& path, const Visit& visit) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const auto size = static_cast<std::size_t>(status.st_size);
  void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (file >= 0) ::close(file);
  if (bytes == MAP_FAILED) return false;
  visit(std::string_view(static_cast<const char*>(bytes), size));
  ::munmap(bytes, size);
  return true;
}

/// Returns a hash of a model's file and its sidecars, or 0 if it cannot be read. Without sidecars, it is that of the
/// same bytes in memory. Output folders store it, so it must not change.
inline std::uint64_t identity_of_file(const std::string& path) {
  std::uint64_t identity = 0;
  std::set<std::string> sidecars;
  const auto add = [&](std::string_view bytes) { identity = identity_of_mapping(bytes, identity); };
  with_mapped_file(path, [&](std::string_view bytes) {
    sidecars = sidecars_named_in(bytes);
    add(bytes);
  });
  for (const std::string& name : sidecars) with_mapped_file(path.substr(0, path.rfind('/') + 1) + name, add);
  return identity;
}

}  // namespace onnxquant::hook
