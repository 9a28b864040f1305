#include "evaluation/opened_result.h"

#include "base/error.h"
#include "evaluation/profiling/profile.h"
#include "evaluation/verify.h"
#include "model/ops/operators.h"
#include "model/shapes/element_types.h"
#include "quant/lowering/as_written.h"
#include "quant/lowering/lowering.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

// Loads the model with a list of its kernels. That needs a scratch file, so if it fails, the model is loaded without.
Session open_listed(const Model& model, const SessionOptions& options, const Executor& executor) {
  // A graph that another provider has compiled cannot be saved.
  if (!options.optimize || !options.provider.is_cpu()) return executor.load_quantized(model, options);
  std::string cause;
  try {
    SessionOptions listing = options;
    listing.lists_kernels = true;
    return executor.load_quantized(model, listing);
  } catch (const Error& error) {
    cause = error.what();
  }
  Session session = executor.load_quantized(model, options);
  executor.log->warn("Which nodes run in integers is not known, since the runtime could not save its graph: {}", cause);
  return session;
}

// A model for another target is not wrong because the CPU's optimizer trips over it. That is then switched off.
Session open_foreign(const Model& model, SessionOptions& options, const Executor& executor) {
  try {
    return open_listed(model, options, executor);
  } catch (const Error& error) {
    options.optimize = false;
    Session session = executor.load_quantized(model, options);
    executor.log->warn("The result is not timed, since on the CPU it loads only without optimizations: {}",
                       error.what());
    return session;
  }
}

// Only the runtime's profile says where each node has run. Reading it ends the profiling.
std::vector<std::string> find_fallback_nodes(Session& session, const Model& model, const Feed& feed) {
  std::ignore = session.run(feed);
  const std::string text = repair_profile(session.end_profile());
  std::vector<std::string> nodes;
  if (!has_kernel_calls(text)) return nodes;
  Log unheard;
  HashSet<std::string> seen;
  const std::vector<KernelCall> calls = parse_profile(text, unheard).calls;
  if (std::ranges::all_of(calls, &KernelCall::is_on_cpu)) {
    fail(
        "--verify-provider: the provider took none of the nodes, so nothing would be checked there.\n"
        "Its backend may have failed to load; check --provider-option. An NPU also needs fixed sizes; see "
        "--input-shape.");
  }
  // The runtime computes sizes on the CPU by choice, for the float model too.
  const ElementTypes types(model);
  const auto is_size = [&](const std::string& name) {
    return name.empty() || types[name] == ElementType::int64 || types[name] == ElementType::boolean;
  };
  for (const Node* node : all_nodes(model.graph)) {
    if (role_of(*node) == Role::reads_shape || std::ranges::all_of(node->inputs, is_size)) seen.insert(node->name);
  }
  for (const KernelCall& call : calls) {
    if (call.is_on_cpu && seen.insert(call.node).second) nodes.push_back(call.node);
  }
  return nodes;
}

}  // namespace

Model runnable_form(const Model& reference, const Emission& result, const Lowerings& lowerings) {
  Model model = result.model;
  if (!lowerings.cache_scales.empty()) restore_float_cache(model, reference);
  restore_io_types(model, reference, result.integer_io);
  if (lowerings.gemm_float8) {
    Editor editor(model);
    lower_gemm_float8(editor);
  }
  return model;
}

OpenedResult::OpenedResult(const Emission& result, const Model& runnable, const Plan& plan, SessionOptions options,
                           const Feed& feed, const Executor& executor) {
  // The saved form, with integer inputs and outputs, must load too, although a wrapped form is the one that is run.
  if (!result.integer_io.empty()) std::ignore = executor.load_quantized(result.model);
  const bool is_on_cpu = options.provider.is_cpu();
  const bool is_foreign = is_on_cpu && !traits(plan.target).is_local;
  options.optimize = !is_on_cpu || (!plan.lowerings.gemm_float8 && !has_unprotected_float8(runnable, plan.lowerings));
  options.profiles = !is_on_cpu;
  timed_.emplace(is_foreign ? open_foreign(runnable, options, executor) : open_listed(runnable, options, executor));
  can_be_timed_ = options.optimize;
  if (options.profiles) fallback_nodes_ = find_fallback_nodes(*timed_, runnable, feed);
  // The CPU's fused kernels would add faults that another target does not have, such as saturation without VNNI.
  if (is_foreign && can_be_timed_) unfused_.emplace(executor.load_quantized(as_written(runnable), {.optimize = false}));
}

std::optional<std::size_t> OpenedResult::integer_nodes() const {
  const std::vector<Kernel> executed = timed_->kernels();
  if (executed.empty()) return std::nullopt;

  return static_cast<std::size_t>(std::ranges::count_if(executed, [](const Kernel& kernel) {
    return kernel.has_weight && has({.op_type = kernel.op_type, .domain = kernel.domain}, Trait::integer_kernel);
  }));
}

}  // namespace onnxquant
