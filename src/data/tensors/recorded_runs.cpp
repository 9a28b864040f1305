#include "data/tensors/recorded_runs.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/hook_protocol.h"
#include "base/os/system.h"
#include "data/conform.h"

namespace onnxquant {
namespace {

// Takes padded parts off the front of a buffer, and throws Error at its end.
struct RunReader {
  Buffer bytes;
  std::size_t position = 0;

  Buffer take(std::uint64_t size) {
    const std::size_t left = bytes.size() - position;
    if (size > left || hook::padding_after(size) > left - size) fail("it ends within a run.");
    return bytes.slice(std::exchange(position, position + size + hook::padding_after(size)), size);
  }

  template <typename Value>
  Value take() {
    Value value;
    std::memcpy(static_cast<void*>(&value), take(sizeof(value)).bytes().data(), sizeof(value));
    return value;
  }

  RecordedRun take_run() {
    const std::size_t start = position;
    const auto header = take<hook::RunHeader>();
    RecordedRun run{header.number, header.first_step};
    for (std::uint64_t input = 0; input < header.inputs; ++input) {
      const auto [element_type, rank, name_bytes, value_bytes] = take<hook::InputHeader>();
      Shape shape;
      while (shape.size() < rank) shape.push_back(take<std::int64_t>());
      const std::string name(take(name_bytes).text());
      const auto type = static_cast<ElementType>(std::min<std::uint64_t>(element_type, 255));
      if (traits(type).bits < 8) fail("an input has no known type.");
      run.feed[name] = Tensor(type, std::move(shape), take(value_bytes));
    }
    if (take<std::uint64_t>() != header.number) fail("a run is not whole.");
    run.stored = bytes.slice(start, position - start);
    return run;
  }
};

class RecordedSamples : public Dataset {
 public:
  RecordedSamples(std::filesystem::path path, std::vector<ValueInfo> inputs, Log& log)
      : path_(std::move(path)), runs_(read_runs(path_)), inputs_(std::move(inputs)), log_(&log) {}

  [[nodiscard]] std::size_t size() const override { return runs_.size(); }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return fmt::format("{}, run {}", path_.string(), runs_[index].number);
  }
  [[nodiscard]] std::optional<std::uint64_t> moment(std::size_t index) const override { return runs_[index].number; }

  // The values are copied, so that the pages of a large file need not stay in memory.
  Feed read(std::size_t index) override {
    Feed feed;
    for (const auto& [name, tensor] : runs_[index].feed) {
      const auto bytes = tensor.data().bytes();
      feed[name] = Tensor(tensor.type(), tensor.shape(), Buffer::own(std::vector(bytes.begin(), bytes.end())));
    }
    release_if_mapped(runs_[index].stored);
    // The runtime lets an application feed a scalar in any shape.
    for (const ValueInfo& input : inputs_) {
      const auto fed = feed.find(input.name);
      if (fed != feed.end() && fed->second.size() == 1 && fits({}, input) && input.type.shape)
        fed->second = fed->second.reshaped({});
    }
    return conform(feed, inputs_, *log_);
  }

 private:
  std::filesystem::path path_;
  std::vector<RecordedRun> runs_;
  std::vector<ValueInfo> inputs_;
  Log* log_;
};

}  // namespace

std::vector<RecordedRun> parse_runs(const Buffer& bytes, std::size_t most) {
  std::vector<RecordedRun> runs;
  try {
    for (RunReader reader{bytes}; reader.position < bytes.size() && runs.size() < most;)
      runs.push_back(reader.take_run());
  } catch (const Error&) {
    return runs;
  }
  return runs;
}

std::vector<RecordedRun> read_runs(const std::filesystem::path& path) {
  const Buffer bytes = read_file(path);
  std::vector<RecordedRun> runs = parse_runs(bytes);
  std::size_t whole = 0;
  for (const RecordedRun& run : runs) whole += run.stored.size();
  if (runs.empty() || whole != bytes.size())
    fail("is damaged after {}. Copy it again, or record again.", counted(runs.size(), "run"));
  return runs;
}

std::unique_ptr<Dataset> recorded_samples(const std::filesystem::path& path, std::vector<ValueInfo> inputs, Log& log) {
  return std::make_unique<RecordedSamples>(path, std::move(inputs), log);
}

}  // namespace onnxquant
