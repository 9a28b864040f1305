// Writes the float model as calibration would see it.

#include "base/formatting/tables.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/settle.h"
#include "commands/options/stage_options.h"
#include "model/graph/check.h"
#include "report/printing/outline.h"
#include "report/summary.h"
#include "runtime/trial_run.h"

namespace onnxquant {
namespace {

// Counts that describe a model, for the summary of what has changed.
struct Census {
  std::int64_t opset = 0;
  std::map<std::string, std::size_t> operators;
  std::size_t nodes = 0;
  std::size_t tensors = 0;
  std::size_t tensors_with_shape = 0;  // Those whose every dimension is a number or has a name.
  bool has_float16_weights = false;
};

Census census_of(const Model& model) {
  const GraphIndex index(model);
  Census census{.opset = model.opset()};
  for (const Node* node : all_nodes(model.graph)) {
    ++census.nodes;
    ++census.operators[node->op_type];
    for (const std::string& name : node->inputs) {
      census.has_float16_weights |= index.constant(name) && index.constant(name)->type() == ElementType::float16;
    }
    for (const std::string& name : node->outputs) {
      const auto& shape = index.type(name).shape;
      census.tensors += name.empty() ? 0 : 1;
      census.tensors_with_shape +=
          shape && std::ranges::all_of(*shape,
                                       [](const Dim& dim) { return dim.is_fixed() || !is_placeholder(dim.name); })
              ? 1
              : 0;
    }
  }
  return census;
}

std::string changes_text(const Census& before, const Census& after) {
  std::map<std::string, BeforeAfter<std::size_t>> counts;
  for (const auto& [type, count] : before.operators) counts[type].before = count;
  for (const auto& [type, count] : after.operators) counts[type].after = count;
  Rows rows;
  for (const auto& [type, count] : counts) {
    if (count.before != count.after)
      rows.push_back({type, std::to_string(count.before), "->", std::to_string(count.after)});
  }
  const bool widened = before.has_float16_weights && !after.has_float16_weights;
  return fmt::format("Opset: {} -> {}\nNodes: {} -> {}\n{}Tensors with a whole shape: {} of {} -> {} of {}\n{}",
                     before.opset, after.opset, before.nodes, after.nodes, aligned(rows, "lrlr"),
                     before.tensors_with_shape, before.tensors, after.tensors_with_shape, after.tensors,
                     widened ? "Weights: float16 -> float32, which integer kernels need\n" : "");
}

// A random input may be invalid for the model, so the result only has to run on it if the source does.
std::optional<double> sqnr_on_random_input(const Model& source, const Model& reshaped, const Model& prepared,
                                           const InputShapes& shapes, Log& log) {
  constexpr double same_db = 40;
  std::optional<TrialRun> expected;
  try {
    expected = trial_run(source);
  } catch (const Error& error) {
    log.warn(
        "The result is not checked, since the model does not run on a random input: {}\nquantize compare with --data "
        "checks it on real ones.",
        error.what());
    return std::nullopt;
  }
  if (shapes.any()) {
    expected =
        with_context("sizes that are fixed inside the model may not allow the shapes of --batch-size or --input-shape",
                     [&] { return trial_run(reshaped); });
  }
  const std::vector<Tensor> outputs =
      with_context("the result", [&] { return Session(prepared, {.optimize = false}).run(expected->feed); });
  const double sqnr_db = worst_db(differences(expected->outputs, outputs));
  if (sqnr_db < same_db) {
    log.warn(
        "On a random input, an output has an SQNR of only {:.1f} dB against the source's. Unless the model draws "
        "random numbers, try --skip-optimization.",
        sqnr_db);
  }
  return sqnr_db;
}

}  // namespace

void preprocess_command(Arguments& arguments, Log& log) {
  settle_without_formats(arguments);
  const Options& options = arguments.options;
  const InputShapes shapes = input_shapes_of(options);
  LoadedModel loaded = open_model(arguments, "_pre.onnx", log).loaded;
  Model model = std::move(loaded.model);
  inline_functions(model);
  const Census before = census_of(model);

  const Model source = options.verify ? model : Model{};
  model = normalized(std::move(model), shapes);
  const Model reshaped = options.verify ? model : Model{};
  const bool was_valid = !find_violation(model);
  model = prepare(std::move(model), preparation_of(options), run_constants, log);
  require_valid(model, was_valid, log);
  const auto sqnr_db = options.verify ? sqnr_on_random_input(source, reshaped, model, shapes, log) : std::nullopt;

  const std::uint64_t size = write_model(model, arguments, loaded.sidecars);
  std::string text = io_text("Inputs", model.graph.inputs) + io_text("Outputs", model.graph.outputs) +
                     changes_text(before, census_of(model)) + size_line({loaded.size_bytes, size});
  if (sqnr_db)
    text +=
        fmt::format("SQNR against the source, on a random input: {}\n", to_string(OutputAccuracy{.sqnr_db = sqnr_db}));
  print_summary(arguments, text + wrote_line(arguments.files.output));
}

}  // namespace onnxquant
