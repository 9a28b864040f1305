#include "data/tensors/tensor_files.h"

#include <ranges>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/system.h"
#include "data/conform.h"
#include "data/tensors/recorded_runs.h"
#include "data/tensors/stacked_arrays.h"
#include "model/graph/load.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// Lists a folder in natural order, and without hidden files, such as those that macOS leaves.
std::vector<fs::path> list_folder(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
  }
  if (error) fail("cannot be listed: {}.", error.message());
  std::ranges::sort(entries, [](const fs::path& a, const fs::path& b) { return natural_less(a.string(), b.string()); });
  return entries;
}

// Returns K for a file that is named input_K.pb.
std::optional<std::size_t> input_number(const fs::path& path) {
  constexpr std::string_view prefix = "input_";
  const std::string stem = lower_case(path.stem().string());
  if (extension_of(path) != ".pb" || !stem.starts_with(prefix)) return std::nullopt;
  return parse_number<std::size_t>(stem.substr(prefix.size()));
}

bool is_test_data_set(const fs::path& path) {
  return fs::is_directory(path) &&
         std::ranges::any_of(list_folder(path), [](const fs::path& file) { return input_number(file).has_value(); });
}

const std::string& only_input(std::span<const ValueInfo> inputs) {
  if (inputs.size() != 1) {
    fail("holds one array, but the model takes {}. Use .npz, with an array under each name.",
         quoted_list(names_of(inputs)));
  }
  return inputs[0].name;
}

std::map<std::string, NpyArray> open_arrays(const fs::path& path, std::span<const ValueInfo> inputs) {
  if (extension_of(path) == ".npz") return open_npz(path);
  std::map<std::string, NpyArray> arrays;
  arrays.try_emplace(only_input(inputs), open_bytes(path));
  return arrays;
}

// Each tensor goes to the input with its name. If there is none, input_K.pb goes to input number K.
Feed read_test_data_set(const fs::path& folder, std::span<const ValueInfo> inputs) {
  Feed feed;
  for (const fs::path& file : list_folder(folder)) {
    const auto number = input_number(file);
    if (!number) continue;
    Initializer stored = load_tensor(file);
    if (std::ranges::find(inputs, stored.name, &ValueInfo::name) == inputs.end()) {
      stored.name = *number < inputs.size() ? inputs[*number].name : file.filename().string();
    }
    feed[stored.name] = std::move(stored.tensor);
  }
  return feed;
}

bool holds_recorded_runs(const fs::path& path) {
  return path.extension() == recorded_samples_ending || path.extension() == recorded_steps_ending;
}

class SampleFiles : public Dataset {
 public:
  SampleFiles(std::vector<fs::path> paths, std::vector<ValueInfo> inputs, Log& log)
      : paths_(std::move(paths)), inputs_(std::move(inputs)), log_(&log) {}

  [[nodiscard]] std::size_t size() const override { return paths_.size(); }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return fmt::format("{}, sample {}", paths_[index].string(), index);
  }

  [[nodiscard]] std::vector<fs::path> files(std::size_t index) const override { return {paths_[index]}; }

  Feed read(std::size_t index) override {
    const fs::path& path = paths_[index];
    Feed feed;
    if (fs::is_directory(path)) {
      feed = read_test_data_set(path, inputs_);
    } else if (extension_of(path) == ".pb") {
      feed[only_input(inputs_)] = load_tensor(path).tensor;
    } else {
      for (auto& [name, array] : open_arrays(path, inputs_)) feed[name] = array.read_all();
    }
    return conform(feed, inputs_, *log_);
  }

 private:
  std::vector<fs::path> paths_;
  std::vector<ValueInfo> inputs_;
  Log* log_;
};

bool holds_a_sample(const fs::path& path) {
  if (fs::is_directory(path)) return is_test_data_set(path);
  if (extension_of(path) == ".pb") return !lower_case(path.filename().string()).starts_with("output_");
  return is_tensor_file(path) && !holds_recorded_runs(path);
}

std::vector<fs::path> samples_in(const fs::path& folder, std::size_t input_count) {
  // For a model with one input, input_0.pb and input_1.pb can only be two samples.
  if (input_count != 1 && is_test_data_set(folder)) return {folder};
  std::vector<fs::path> samples;
  for (const fs::path& file : files_below(folder)) {
    if (!holds_a_sample(file)) continue;
    const bool is_in_set = input_number(file) && file.lexically_relative(folder).has_parent_path();
    const fs::path sample = is_in_set ? file.parent_path() : file;
    if (samples.empty() || samples.back() != sample) samples.push_back(sample);
  }
  return samples;
}

std::unique_ptr<Dataset> open_any(const fs::path& path, std::vector<ValueInfo> inputs, Log& log,
                                  const std::string& labels) {
  if (fs::is_directory(path)) {
    std::vector<fs::path> samples = samples_in(path, inputs.size());
    if (samples.empty()) fail("holds no .npz, .npy or .pb file, and no test_data_set folder.");
    return std::make_unique<SampleFiles>(std::move(samples), std::move(inputs), log);
  }
  if (extension_of(path) == ".pb") return std::make_unique<SampleFiles>(std::vector{path}, std::move(inputs), log);
  if (holds_recorded_runs(path)) return recorded_samples(path, std::move(inputs), log);
  if (!is_tensor_file(path)) reject("samples must be in an .npz, .npy or .pb file, or in a folder of them.");
  auto arrays = open_arrays(path, inputs);
  if (std::ranges::find(inputs, labels, &ValueInfo::name) == inputs.end()) arrays.erase(labels);
  auto dataset = stacked_arrays(std::move(arrays), path.string(), std::move(inputs), log);
  if (dataset->size() == 0) fail("holds no sample.");
  return dataset;
}

}  // namespace

std::size_t count_tensor_files(const fs::path& folder) {
  return with_context(folder.string(), [&] {
    if (is_test_data_set(folder)) return std::size_t{1};
    return static_cast<std::size_t>(std::ranges::count_if(list_folder(folder), holds_a_sample));
  });
}

bool is_tensor_file(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".npz" || extension == ".npy" || extension == ".pb" || holds_recorded_runs(path);
}

std::unique_ptr<Dataset> open_tensor_files(const fs::path& path, std::vector<ValueInfo> inputs, Log& log,
                                           const std::string& labels) {
  require_tensor_inputs(inputs);
  return with_context(path.string(), [&] { return open_any(path, std::move(inputs), log, labels); });
}

bool holds_bytes(const fs::path& path, const ValueInfo& input) {
  const std::vector<fs::path> files = fs::is_directory(path) ? samples_in(path, 0) : std::vector{path};
  if (files.empty() || (extension_of(files.front()) != ".npz" && extension_of(files.front()) != ".npy")) return false;
  const auto arrays = with_context(files.front().string(), [&] { return open_arrays(files.front(), {&input, 1}); });
  return arrays.contains(input.name) && arrays.at(input.name).type() == ElementType::uint8;
}

std::vector<std::string> array_names(const fs::path& path) {
  std::vector<std::string> names;
  if (holds_recorded_runs(path)) {
    for (const RecordedRun& run : parse_runs(read_file(path), 1))
      std::ranges::copy(std::views::keys(run.feed), std::back_inserter(names));
    return names;
  }
  const std::vector<fs::path> files = fs::is_directory(path) ? samples_in(path, 0) : std::vector{path};
  if (files.empty() || extension_of(files.front()) != ".npz") return names;
  for (const auto& entry : with_context(files.front().string(), [&] { return open_npz(files.front()); }))
    names.push_back(entry.first);
  return names;
}

}  // namespace onnxquant
