#include "c_api.h"

#include <onnxruntime_c_api.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "tap.h"

namespace onnxquant::hook {
namespace {

// Releases before the first of these cannot tell where a tensor lies. The second has brought RunAsync.
constexpr int oldest_release = 14;
constexpr int release_with_async = 16;

// What is known of one input. A binding keeps these, since the application may release the value that it has bound.
struct Described {
  std::string name;
  Obstacle obstacle = Obstacle::none;
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  std::vector<std::int64_t> shape;
  void* values = nullptr;
};

struct Registry {
  std::mutex mutex;
  std::map<const OrtSession*, std::shared_ptr<Tap>> taps;
  std::map<const OrtIoBinding*, std::map<std::string, Described>> bindings;
  std::set<const OrtSessionOptions*> saving_options;
};

// It is never freed, since an application may release sessions while it exits.
Registry& registry() {
  static Registry* const shared = [] {
    ::pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                     [] { registry().mutex.unlock(); });
    return new Registry;
  }();
  return *shared;
}

// Runs our own part of a call. If that has no memory, the application still gets its own part.
template <typename Work>
void guarded(const Work& work) noexcept {
  try {
    work();
  } catch (const std::exception&) {
    board()->write_error = ENOMEM;
  }
}

template <typename Work>
void with_registry(const Work& work) noexcept {
  guarded([&] {
    const std::scoped_lock lock(registry().mutex);
    work(registry());
  });
}

std::shared_ptr<Tap> tap_of(const OrtSession* session) {
  std::shared_ptr<Tap> tap;
  with_registry([&](Registry& all) { tap = all.taps.contains(session) ? all.taps.at(session) : nullptr; });
  return tap;
}

Described describe(const OrtApi& api, const char* name, const OrtValue* value) {
  const auto works = [&](OrtStatus* status) {
    if (status) api.ReleaseStatus(status);
    return status == nullptr;
  };
  Described input{name ? name : "", Obstacle::other_input};
  int is_tensor = 0;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  if (!value || !works(api.IsTensor(value, &is_tensor)) || is_tensor == 0 ||
      !works(api.GetTensorTypeAndShape(value, &info)))
    return input;
  std::size_t rank = 0;
  bool is_known = works(api.GetTensorElementType(info, &input.type)) && works(api.GetDimensionsCount(info, &rank));
  input.shape.resize(rank);
  is_known = is_known && works(api.GetDimensions(info, input.shape.data(), rank));
  api.ReleaseTensorTypeAndShapeInfo(info);
  const OrtMemoryInfo* memory = nullptr;
  if (!is_known || !works(api.GetTensorMemoryInfo(value, &memory)) ||
      !works(api.GetTensorMutableData(const_cast<OrtValue*>(value), &input.values)))
    return input;
  OrtMemoryInfoDeviceType device = OrtMemoryInfoDeviceType_CPU;
  api.MemoryInfoGetDeviceType(memory, &device);
  input.obstacle = device == OrtMemoryInfoDeviceType_CPU ? Obstacle::none : Obstacle::device_input;
  return input;
}

// Returns whether the run was wanted.
bool offer_run(Tap& tap, const std::vector<Described>& inputs) {
  std::vector<std::int64_t> sizes;
  for (const Described& input : inputs) sizes.insert(sizes.end(), input.shape.begin(), input.shape.end());
  if (!tap.offer(sizes)) return false;
  std::vector<InputView> views;
  for (const auto& [name, obstacle, type, shape, values] : inputs) {
    if (obstacle != Obstacle::none) {
      tap.refuse(obstacle);
      return false;
    }
    views.push_back({name.c_str(), static_cast<std::uint64_t>(type), shape.size(), shape.data(), values});
  }
  tap.keep(views);
  return true;
}

// The inputs are kept before the run, which may write its outputs over them.
template <typename Inputs, typename Run>
OrtStatus* tapped_run(const OrtSession* session, const Inputs& inputs, const Run& run) noexcept {
  const std::shared_ptr<Tap> tap = tap_of(session);
  bool is_kept = false;
  if (tap) guarded([&] { is_kept = offer_run(*tap, inputs()); });
  OrtStatus* status = run();
  if (status && is_kept) tap->take_back();
  return status;
}

// `load` takes the path of a replacement, or null for the application's own model.
template <typename Load>
OrtStatus* tapped_load(const char* path, std::string_view bytes, const OrtSessionOptions* options, OrtSession** session,
                       const Load& load) noexcept {
  bool saves_optimized = false;
  with_registry([&](Registry& all) { saves_optimized = all.saving_options.contains(options); });
  std::unique_ptr<Tap> tap = path || !bytes.empty() ? Tap::open(path, bytes, saves_optimized) : nullptr;
  OrtStatus* status = load(tap ? tap->replacement() : nullptr);
  if (!status && tap && tap->start()) with_registry([&](Registry& all) { all.taps[*session] = std::move(tap); });
  return status;
}

std::string_view bytes_at(const void* start, std::size_t size) {
  return {static_cast<const char*>(start), start ? size : 0};
}

// The wrappers of one runtime. A process may have several runtimes, and a C function has no context but its address.
template <std::size_t Number>
struct Wrapped {
  static inline const OrtApi* table = nullptr;
  static inline OrtApi real{};  // It has only the functions that are wrapped.

  static auto inputs_of(const char* const* names, const OrtValue* const* values, std::size_t count) {
    return [=] {
      std::vector<Described> inputs;
      for (std::size_t at = 0; names && values && at < count; ++at)
        inputs.push_back(describe(*table, names[at], values[at]));
      return inputs;
    };
  }

  static OrtStatus* create(const OrtEnv* env, const char* path, const OrtSessionOptions* options,
                           OrtSession** out) noexcept {
    return tapped_load(path, {}, options, out,
                       [&](const char* other) { return real.CreateSession(env, other ? other : path, options, out); });
  }
  static OrtStatus* create_from_array(const OrtEnv* env, const void* bytes, std::size_t size,
                                      const OrtSessionOptions* options, OrtSession** out) noexcept {
    return tapped_load(nullptr, bytes_at(bytes, size), options, out, [&](const char* other) {
      return other ? real.CreateSession(env, other, options, out)
                   : real.CreateSessionFromArray(env, bytes, size, options, out);
    });
  }
  static OrtStatus* create_sharing(const OrtEnv* env, const char* path, const OrtSessionOptions* options,
                                   OrtPrepackedWeightsContainer* weights, OrtSession** out) noexcept {
    return tapped_load(path, {}, options, out, [&](const char* other) {
      return real.CreateSessionWithPrepackedWeightsContainer(env, other ? other : path, options, weights, out);
    });
  }
  static OrtStatus* create_sharing_from_array(const OrtEnv* env, const void* bytes, std::size_t size,
                                              const OrtSessionOptions* options, OrtPrepackedWeightsContainer* weights,
                                              OrtSession** out) noexcept {
    return tapped_load(nullptr, bytes_at(bytes, size), options, out, [&](const char* other) {
      return other ? real.CreateSessionWithPrepackedWeightsContainer(env, other, options, weights, out)
                   : real.CreateSessionFromArrayWithPrepackedWeightsContainer(env, bytes, size, options, weights, out);
    });
  }
  static void release_session(OrtSession* session) noexcept {
    with_registry([&](Registry& all) { all.taps.erase(session); });
    real.ReleaseSession(session);
  }

  static OrtStatus* save_optimized(OrtSessionOptions* options, const char* path) noexcept {
    if (path && path[0] != 0) with_registry([&](Registry& all) { all.saving_options.insert(options); });
    return real.SetOptimizedModelFilePath(options, path);
  }
  static OrtStatus* clone_options(const OrtSessionOptions* options, OrtSessionOptions** out) noexcept {
    OrtStatus* status = real.CloneSessionOptions(options, out);
    with_registry([&](Registry& all) {
      if (!status && all.saving_options.contains(options)) all.saving_options.insert(*out);
    });
    return status;
  }
  static void release_options(OrtSessionOptions* options) noexcept {
    with_registry([&](Registry& all) { all.saving_options.erase(options); });
    real.ReleaseSessionOptions(options);
  }

  static OrtStatus* run(OrtSession* session, const OrtRunOptions* options, const char* const* names,
                        const OrtValue* const* values, std::size_t count, const char* const* output_names,
                        std::size_t output_count, OrtValue** outputs) noexcept {
    return tapped_run(session, inputs_of(names, values, count), [&] {
      return real.Run(session, options, names, values, count, output_names, output_count, outputs);
    });
  }
  static OrtStatus* run_async(OrtSession* session, const OrtRunOptions* options, const char* const* names,
                              const OrtValue* const* values, std::size_t count, const char* const* output_names,
                              std::size_t output_count, OrtValue** outputs, RunAsyncCallbackFn callback,
                              void* context) noexcept {
    return tapped_run(session, inputs_of(names, values, count), [&] {
      return real.RunAsync(session, options, names, values, count, output_names, output_count, outputs, callback,
                           context);
    });
  }

  static OrtStatus* bind_input(OrtIoBinding* binding, const char* name, const OrtValue* value) noexcept {
    OrtStatus* status = real.BindInput(binding, name, value);
    if (!status) with_registry([&](Registry& all) { all.bindings[binding][name] = describe(*table, name, value); });
    return status;
  }
  static void clear_inputs(OrtIoBinding* binding) noexcept {
    with_registry([&](Registry& all) { all.bindings.erase(binding); });
    real.ClearBoundInputs(binding);
  }
  static void release_binding(OrtIoBinding* binding) noexcept {
    with_registry([&](Registry& all) { all.bindings.erase(binding); });
    real.ReleaseIoBinding(binding);
  }
  static OrtStatus* run_with_binding(OrtSession* session, const OrtRunOptions* options,
                                     const OrtIoBinding* binding) noexcept {
    const auto bound = [&] {
      std::vector<Described> inputs;
      with_registry([&](Registry& all) {
        for (const auto& entry : all.bindings[binding]) inputs.push_back(entry.second);
      });
      return inputs;
    };
    return tapped_run(session, bound, [&] { return real.RunWithBinding(session, options, binding); });
  }

  // Returns false if these wrappers are another runtime's.
  static bool wrap(const OrtApi* api, int release) {
    if (table && table != api) return false;
    table = api;
    const auto replace = [&](auto member, auto wrapper) {
      auto& entry = const_cast<OrtApi*>(api)->*member;
      const auto page_size = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
      char* page = reinterpret_cast<char*>(&entry) - (reinterpret_cast<std::uintptr_t>(&entry) % page_size);
      if (entry == wrapper || ::mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return;
      real.*member = entry;
      entry = wrapper;
    };
    replace(&OrtApi::CreateSession, create);
    replace(&OrtApi::CreateSessionFromArray, create_from_array);
    replace(&OrtApi::CreateSessionWithPrepackedWeightsContainer, create_sharing);
    replace(&OrtApi::CreateSessionFromArrayWithPrepackedWeightsContainer, create_sharing_from_array);
    replace(&OrtApi::SetOptimizedModelFilePath, save_optimized);
    replace(&OrtApi::CloneSessionOptions, clone_options);
    replace(&OrtApi::ReleaseSessionOptions, release_options);
    if (board()->samples == 0) return true;
    replace(&OrtApi::ReleaseSession, release_session);
    replace(&OrtApi::Run, run);
    if (release >= release_with_async) replace(&OrtApi::RunAsync, run_async);
    replace(&OrtApi::BindInput, bind_input);
    replace(&OrtApi::ClearBoundInputs, clear_inputs);
    replace(&OrtApi::ReleaseIoBinding, release_binding);
    replace(&OrtApi::RunWithBinding, run_with_binding);
    return true;
  }
};

}  // namespace

void wrap_runtime(const OrtApiBase& base) noexcept {
  if (!board()) return;
  const std::string_view version = base.GetVersionString();
  const int release =
      version.starts_with("1.") ? static_cast<int>(std::strtol(version.data() + 2, nullptr, 10)) : ORT_API_VERSION;
  // A runtime has one table for all versions of its API.
  const OrtApi* api = release < oldest_release ? nullptr : base.GetApi(oldest_release);
  if (!api) board()->has_old_runtime = true;
  if (!api) return;
  with_registry([&](Registry& /*all*/) {
    std::ignore = Wrapped<0>::wrap(api, release) || Wrapped<1>::wrap(api, release) || Wrapped<2>::wrap(api, release);
  });
}

}  // namespace onnxquant::hook
