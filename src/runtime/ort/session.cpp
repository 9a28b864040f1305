#include "runtime/ort/session.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/formatting/text.h"
#include "model/graph/subgraphs.h"
#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "runtime/ort/draw_operator.h"
#include "runtime/ort/observe_operator.h"
#include "runtime/ort/pieces.h"
#include "runtime/ort/values.h"

namespace onnxquant {
namespace {

constexpr std::size_t nodes_per_piece = 500;

// Returns ONNX Runtime's message without its source path, signature and failed condition, which do not help users.
std::string explain(const Ort::Exception& error) {
  std::string text(trim(error.what()));
  constexpr std::string_view condition_end = " was false. ";
  const std::size_t source = std::min(text.find(".cc:"), text.find(".h:"));
  if (source != std::string::npos) {
    const std::size_t start = text.find_last_of(' ', source) + 1;
    const std::size_t condition = text.find(condition_end, source);
    const std::size_t signature = text.find(") ", source);
    if (condition != std::string::npos && condition + condition_end.size() < text.size()) {
      text.erase(start, condition + condition_end.size() - start);
    } else if (signature != std::string::npos) {
      text.erase(start, signature + 2 - start);
    }
  }
  std::ranges::replace(text, '\n', ' ');
  return text.ends_with('.') ? text : text + '.';
}

// Only unprofiled single-threaded CPU sessions are cut, since each piece has its own threads, device and profile.
bool may_cut(const Model& model, const SessionOptions& options) {
  return largest_graph(model.graph) > options.most_nodes_whole && options.threads == 1 && options.provider.is_cpu() &&
         !options.profiles;
}

struct CustomOperators {
  static constexpr const char* name = "onnxquant";

  CustomOperators() {
    observe.version = draw.version = runtime_api_version;
    domain.Add(&observe);
    domain.Add(&draw);
  }

  ObserveOperator observe;
  DrawOperator draw;
  Ort::CustomOpDomain domain{name};
};

}  // namespace

struct Session::State {
  // Members are destroyed in reverse order, so `pieces` must come after the members that it uses.
  std::unique_ptr<CustomOperators> custom;
  bool has_draws = false;
  bool shares_outputs = false;
  std::string label;
  std::string advice;
  decltype(SessionOptions::diagnose) diagnose;
  std::vector<std::string> outputs;
  std::optional<Pieces> pieces;

  [[noreturn]] void fail_with(const std::string& cause, const Feed* feed = nullptr) const {
    if (const auto diagnosis = diagnose ? diagnose(feed) : std::nullopt) fail("{}\n{}", cause, *diagnosis);
    fail("{}{}{}{}{}", label, label.empty() ? "" : ": ", cause, advice.empty() ? "" : "\n", advice);
  }

  void load(const Model& given, const SessionOptions& options) {
    const std::optional<Model> for_cpu =
        options.provider.is_cpu() ? with_separate_attention_norms(given) : std::nullopt;
    const Model& model = for_cpu ? *for_cpu : given;
    for (const ValueInfo& output : model.graph.outputs) outputs.push_back(output.name);
    OrtCustomOpDomain* operators = custom ? static_cast<OrtCustomOpDomain*>(custom->domain) : nullptr;
    pieces.emplace(model, may_cut(model, options) ? std::min(nodes_per_piece, options.most_nodes_whole) : 0,
                   LoadedGraph::Context{&options, operators});
  }

  // `run_pieces` turns the values of the feed into those of the outputs.
  std::vector<Tensor> run(const Feed& feed, const TensorCallback& on_tensor,
                          const std::function<void(LoadedGraph::Values&)>& run_pieces) const {
    const ObservedRun observed(on_tensor);
    if (has_draws) seed_draws(feed);
    try {
      LoadedGraph::Values values;
      for (const auto& [name, tensor] : feed) values.emplace(name, view_of(tensor));
      run_pieces(values);
      std::vector<Tensor> results(outputs.size());
      std::ranges::transform(outputs, results.begin(), [&](const std::string& name) {
        // An output may be an input's own memory, or be listed twice. Those are copied.
        const bool may_share = shares_outputs && !feed.contains(name) && std::ranges::count(outputs, name) == 1;
        return may_share ? adopt(std::move(values.at(name))) : to_tensor(values.at(name));
      });
      return results;
    } catch (const Ort::Exception& error) {
      fail_with("ONNX Runtime cannot run it: " + explain(error), &feed);
    }
  }
};

Session::Session(const Model& model, const SessionOptions& options) : state_(std::make_unique<State>()) {
  state_->shares_outputs = options.shares_outputs;
  state_->label = options.label;
  state_->advice = options.advice;
  state_->diagnose = options.diagnose;
  state_->has_draws = options.fixed_draws && has_random_generator(model.graph);
  try {
    runtime_environment();
    if (options.observed.empty() && !state_->has_draws) {
      state_->load(model, options);
    } else {
      state_->custom = std::make_unique<CustomOperators>();
      Model changed = state_->has_draws ? with_draw_nodes(model, CustomOperators::name) : model;
      changed.set_opset(CustomOperators::name, 1);
      state_->load(with_observe_nodes(std::move(changed), options.observed, CustomOperators::name), options);
    }
  } catch (const Ort::Exception& error) {
    state_->fail_with(fmt::format("ONNX Runtime {} cannot load it: {}", runtime_version(), explain(error)));
  }
}

Session::Session(Session&& other) noexcept = default;
Session::~Session() = default;

SessionOptions timed_like(const Model& model, std::size_t threads, const ExecutionProvider& provider) {
  SessionOptions options{.threads = threads, .provider = provider};
  options.most_nodes_whole = may_cut(model, options) ? nodes_per_piece : std::numeric_limits<std::size_t>::max();
  return options;
}

std::size_t Session::pieces() const { return state_->pieces->graphs().size(); }

std::vector<Kernel> Session::kernels() const {
  std::vector<Kernel> all;
  for (const LoadedGraph* graph : state_->pieces->graphs())
    std::ranges::copy(graph->kernels(), std::back_inserter(all));
  return all;
}

std::string Session::end_profile() { return state_->pieces->first().end_profile(); }

std::vector<Tensor> Session::run(const Feed& feed, const TensorCallback& on_tensor) const {
  return state_->run(feed, on_tensor, [&](LoadedGraph::Values& values) { state_->pieces->run(values); });
}

Checkpoints Session::record(const Feed& feed) const {
  Checkpoints recorded;
  const auto note = [&](std::size_t tensor, std::span<float> /*values*/, const Shape& /*shape*/) {
    recorded.first_piece.try_emplace(tensor, recorded.before_piece.size() - 1);
  };
  state_->run(feed, note, [&](LoadedGraph::Values& values) {
    state_->pieces->run(values, 0, [&] {
      Feed& kept = recorded.before_piece.emplace_back();
      for (const auto& [name, value] : values) {
        if (!feed.contains(std::string(name))) kept.emplace(name, to_tensor(value));
      }
    });
  });
  return recorded;
}

std::vector<Tensor> Session::resume(const Feed& feed, const Checkpoints& recorded, std::span<const std::size_t> changed,
                                    const TensorCallback& on_tensor) const {
  std::size_t first = recorded.before_piece.size() - 1;
  for (const std::size_t tensor : changed) {
    if (recorded.first_piece.contains(tensor)) first = std::min(first, recorded.first_piece.at(tensor));
  }
  // An observed tensor may be a piece's input, and is changed where it lies. So the run gets copies.
  Feed copies;
  return state_->run(feed, on_tensor, [&](LoadedGraph::Values& values) {
    for (const auto& [name, tensor] : recorded.before_piece[first])
      values.emplace(name, view_of(copies[name] = to_tensor(view_of(tensor))));
    state_->pieces->run(values, first);
  });
}

}  // namespace onnxquant
