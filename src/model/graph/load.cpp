#include "model/graph/load.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <onnx/onnx_pb.h>

#include <limits>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_message_bytes = std::numeric_limits<int>::max();

// Maps each sidecar (external data file) once, and keeps a model from reading files outside its folder.
class Sidecars {
 public:
  explicit Sidecars(fs::path model, SidecarFetcher fetch = {}) : model_(std::move(model)), fetch_(std::move(fetch)) {}

  Buffer read(const ExternalData& place) {
    const fs::path path = (model_.parent_path() / place.location).lexically_normal();
    auto found = files_.find(path);
    if (found == files_.end()) {
      check_location(place.location, path);
      found = files_.emplace(path, read_file(path)).first;
    }
    const Buffer& file = found->second;
    if (place.offset > file.size() || place.length > file.size() - place.offset) {
      fail("it needs {} bytes from offset {} of '{}', which has only {}. Copy that file again.", place.length,
           place.offset, path.string(), file.size());
    }
    // When a pass replaces a weight, its pages are released at once, although other weights keep the file mapped.
    const auto bytes = file.bytes().subspan(place.offset, place.length);
    return {std::shared_ptr<const void>(nullptr, [file, bytes](const void*) { release_pages(bytes); }), bytes,
            file.is_mapped()};
  }

  [[nodiscard]] const std::map<fs::path, Buffer>& files() const { return files_; }

 private:
  void check_location(const fs::path& location, const fs::path& path) const {
    if (location.empty() || !location.is_relative() || *location.lexically_normal().begin() == "..") {
      fail("its external data is at '{}', which is not inside the model's folder.", location.string());
    }
    if (fetch_) fetch_(location);
    std::error_code error;
    if (!fs::is_regular_file(path, error)) {
      fail("its external data file '{}' does not exist. Keep that file beside the model.", path.string());
    }
    // A download cache links both the model and its sidecar into one folder of blobs.
    const bool beside_real_model =
        fs::canonical(path).parent_path() == fs::weakly_canonical(model_, error).parent_path();
    if (!beside_real_model && !is_own_file_of(path, fs::absolute(model_).parent_path())) {
      fail("its external data file '{}' is a link that leaves the model's folder. Copy the file there.", path.string());
    }
  }

  fs::path model_;
  SidecarFetcher fetch_;
  std::map<fs::path, Buffer> files_;
};

// Feeds the parser from a mapped file, and releases the pages that it has read, so the model is in memory only once.
class ReleasingStream : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit ReleasingStream(std::span<const std::byte> bytes)
      : bytes_(bytes), stream_(bytes.data(), static_cast<int>(bytes.size()), chunk) {}

  bool Next(const void** data, int* size) override {
    const auto position = static_cast<std::size_t>(ByteCount());
    if (position >= released_ + (2 * std::size_t{chunk})) {
      release_pages(bytes_.subspan(released_, chunk));
      released_ += chunk;
    }
    return stream_.Next(data, size);
  }
  void BackUp(int count) override { stream_.BackUp(count); }
  bool Skip(int count) override { return stream_.Skip(count); }
  [[nodiscard]] std::int64_t ByteCount() const override { return stream_.ByteCount(); }

 private:
  static constexpr int chunk = 4 << 20;

  std::span<const std::byte> bytes_;
  google::protobuf::io::ArrayInputStream stream_;
  std::size_t released_ = 0;
};

void require_model(bool parsed, const onnx::ModelProto& proto, std::string_view source, const Buffer& bytes) {
  if (parsed && proto.has_graph() && proto.ir_version() > 0) return;
  fail("{} could not be parsed as ONNX. {}", source, guess_what_else(bytes.text()));
}

LoadedModel take(onnx::ModelProto& proto, const fs::path& path, std::uint64_t size, const SidecarFetcher& fetch = {}) {
  Sidecars sidecars(path, fetch);
  LoadedModel loaded{.model = take_model(proto, [&](const ExternalData& place) { return sidecars.read(place); }),
                     .size_bytes = size};
  for (const auto& [sidecar, bytes] : sidecars.files()) {
    loaded.sidecars.push_back(sidecar);
    loaded.size_bytes += bytes.size();
  }
  return loaded;
}

// A stand-in path for a model that has none, so that its sidecars are looked for in the current folder.
fs::path unnamed_model() { return "-"; }

}  // namespace

std::string_view guess_what_else(std::string_view bytes) {
  if (bytes.empty()) return "It is empty.";
  if (bytes.size() > max_message_bytes) return "It is over protobuf's 2 GiB; export it with external data.";
  if (bytes.starts_with("version https://git-lfs")) return "It is a Git LFS pointer; run 'git lfs pull'.";
  if (bytes.starts_with("PK\x03\x04")) return "It is a zip archive, such as a PyTorch checkpoint; export it to ONNX.";
  if (bytes.starts_with("\x80\x02") || bytes.starts_with("\x80\x03") || bytes.starts_with("\x80\x04") ||
      bytes.starts_with("\x80\x05"))
    return "It is a Python pickle, such as a PyTorch checkpoint; export it to ONNX.";
  if (bytes.size() > 9 && bytes.substr(8, 2) == "{\"")
    return "It is a safetensors file, which has weights and no graph; export the model to ONNX.";
  if (trim(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0, 512)).starts_with('<'))
    return "It is an HTML or XML page; download the model itself.";
  return "It may be cut short, or in another format.";
}

LoadedModel load_model(const fs::path& path, const SidecarFetcher& fetch) {
  const Buffer bytes = read_file(path);
  onnx::ModelProto proto;
  bool parsed = false;
  if (bytes.size() <= max_message_bytes) {
    ReleasingStream stream(bytes.bytes());
    parsed = fs::is_regular_file(path) ? proto.ParseFromZeroCopyStream(&stream) : proto.ParseFromString(bytes.text());
  }
  require_model(parsed, proto, fmt::format("'{}'", path.string()), bytes);
  return with_context(path.string(), [&] { return take(proto, path, bytes.size(), fetch); });
}

LoadedModel load_model(const Buffer& bytes) {
  onnx::ModelProto proto;
  require_model(bytes.size() <= max_message_bytes && proto.ParseFromString(bytes.text()), proto, "the input", bytes);
  return take(proto, unnamed_model(), bytes.size());
}

LoadedModel load_model(const onnx::ModelProto& proto) {
  if (!proto.has_graph()) fail("the model has no graph.");
  onnx::ModelProto copy = proto;
  return take(copy, unnamed_model(), proto.ByteSizeLong());
}

ExternalReader sidecar_reader(const fs::path& path) {
  return [sidecars = std::make_shared<Sidecars>(path)](const ExternalData& place) { return sidecars->read(place); };
}

Initializer load_tensor(const fs::path& path) {
  onnx::TensorProto proto;
  if (!proto.ParseFromString(read_file(path).text()) || !proto.has_data_type()) {
    fail("{}: could not be parsed as an ONNX tensor.", path.string());
  }
  const ExternalReader read = sidecar_reader(path);
  return {.name = proto.name(), .tensor = with_context(path.string(), [&] { return take_tensor(proto, read); })};
}

}  // namespace onnxquant
