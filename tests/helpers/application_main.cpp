// An application for the tests of `record` and `try`. It opens ONNX Runtime by itself, feeds each model that it is
// given rows of 64 numbers as `x`, and prints the summed lengths of their outputs. Its other arguments say how:
//
//   memory, binding    loads the models from memory, or runs them through an I/O binding
//   threads, children  does all twice at once, in two threads or in two processes
//   rows               feeds 2 to 5 rows, but 1 in run 70 and 9 in run 130
//   state              feeds the second output back as `state`
//   killed             kills itself at the end
//   distance           prints how far the outputs are from those of its first start, which it keeps in a file

#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <numeric>
#include <random>
#include <span>
#include <thread>

namespace {

constexpr std::int64_t width = 64;
constexpr int runs = 600;

struct Application {
  std::vector<std::string> words;
  Ort::Env environment{ORT_LOGGING_LEVEL_ERROR};

  [[nodiscard]] bool has(const char* word) const { return std::ranges::count(words, word) > 0; }

  [[nodiscard]] Ort::Session load(const std::string& path) const {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    if (!has("memory")) return {environment, path.c_str(), options};
    std::ifstream file(path, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    return {environment, bytes.data(), bytes.size(), options};
  }

  [[nodiscard]] std::int64_t rows_of(int run) const {
    if (!has("rows") || run == 70) return 1;
    return run == 130 ? 9 : 2 + (run % 4);
  }

  std::vector<Ort::Value> run_once(Ort::Session& session, std::span<const Ort::Value> inputs) const {
    constexpr std::array input_names{"x", "state"};
    constexpr std::array output_names{"y", "next_state"};
    if (!has("binding"))
      return session.Run({}, input_names.data(), inputs.data(), inputs.size(), output_names.data(), inputs.size());
    Ort::IoBinding binding(session);
    binding.BindInput("x", inputs[0]);
    binding.BindOutput("y", inputs[0].GetTensorMemoryInfo());
    session.Run({}, binding);
    return binding.GetOutputValues();
  }

  void run_model(const std::string& path, unsigned seed, std::vector<double>& answers) const {
    Ort::Session session = load(path);
    const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    std::mt19937 random(seed);
    std::normal_distribution<float> level(12, 6);
    std::vector<float> state(width);
    for (int run = 0; run < runs; ++run) {
      const std::array shape{rows_of(run), width};
      std::vector<float> values(static_cast<std::size_t>(shape[0] * width));
      std::ranges::generate(values, [&] { return level(random); });
      std::vector<Ort::Value> inputs;
      inputs.push_back(Ort::Value::CreateTensor(memory, values.data(), values.size(), shape.data(), shape.size()));
      if (has("state"))
        inputs.push_back(Ort::Value::CreateTensor(memory, state.data(), state.size(), shape.data(), shape.size()));
      const std::vector<Ort::Value> outputs = run_once(session, inputs);
      const std::span first_row(outputs.front().GetTensorData<float>(), width / 2);
      answers.push_back(std::sqrt(std::inner_product(first_row.begin(), first_row.end(), first_row.begin(), 0.0)));
      if (has("state")) std::copy_n(outputs.back().GetTensorData<float>(), width, state.begin());
    }
  }

  [[nodiscard]] std::vector<double> run_models(unsigned seed) const {
    std::vector<double> answers;
    for (const std::string& word : words) {
      if (word.ends_with(".onnx")) run_model(word, seed, answers);
    }
    return answers;
  }
};

double distance_from_first_start(const std::vector<double>& answers) {
  if (!std::ifstream("first.txt")) {
    std::ofstream file("first.txt");
    for (const double answer : answers) file << std::setprecision(17) << answer << '\n';
  }
  std::ifstream file("first.txt");
  double sum = 0;
  for (double first = 0; const double answer : answers) sum += file >> first ? std::abs(answer - first) : 0;
  return sum / runs;
}

}  // namespace

int main(int argc, char** argv) try {
  ::setenv("ORT_DISABLE_TELEMETRY", "1", 1);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  void* entry = ::dlsym(::dlopen(RUNTIME_FILE, RTLD_NOW | RTLD_LOCAL), "OrtGetApiBase");
  Ort::InitApi(reinterpret_cast<const OrtApiBase* (*)()>(entry)()->GetApi(ORT_API_VERSION));
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool is_child = std::ranges::count(words, "children") > 0 && ::fork() == 0;
  const Application application{words};
  std::jthread other;
  if (application.has("threads")) other = std::jthread([&] { std::ignore = application.run_models(2); });
  const std::vector<double> answers = application.run_models(is_child ? 2 : 1);
  if (is_child) return 0;
  ::wait(nullptr);
  std::cout << std::setprecision(12)
            << (application.has("distance") ? distance_from_first_start(answers)
                                            : std::reduce(answers.begin(), answers.end()))
            << '\n'
            << std::flush;
  return application.has("killed") ? std::raise(SIGKILL) : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
