#include "runtime/dimension_names.h"

#include <mutex>
#include <ranges>

#include "model/shapes/symbolic_shapes.h"

namespace onnxquant {
namespace {

struct NamedDimension {
  const ValueInfo* info = nullptr;
  std::size_t axis = 0;
  std::optional<std::size_t> output;  // The tensor's position among the outputs, or nothing for an input.
  Shape sizes;                        // Its size in each sample.
  bool was_empty = false;             // Whether its tensor had no elements in some sample.
};
using Namesakes = std::map<std::string, std::vector<NamedDimension>>;

Namesakes find_namesakes(const Graph& graph) {
  Namesakes all;
  const auto add = [&](const ValueInfo& info, std::optional<std::size_t> output) {
    for (std::size_t axis = 0; info.type.shape && axis < info.type.shape->size(); ++axis) {
      const Dim& dim = (*info.type.shape)[axis];
      if (!dim.is_fixed() && !dim.name.empty()) all[dim.name].push_back({&info, axis, output});
    }
  };
  for (const ValueInfo& input : graph.inputs) add(input, std::nullopt);
  for (std::size_t at = 0; at < graph.outputs.size(); ++at) add(graph.outputs[at], at);
  std::erase_if(all, [](const auto& entry) { return entry.second.size() < 2; });
  return all;
}

void clear_names(std::span<ValueInfo> infos) {
  for (ValueInfo& info : infos) {
    for (Dim& dim : info.type.shape ? std::span(*info.type.shape) : std::span<Dim>{}) dim.name.clear();
  }
}

// Whether shape inference gives each output's dimension the size that its name says.
bool are_outputs_proven(Model model, const Namesakes& namesakes) {
  separate_dimension_names(model, {});
  clear_names(model.graph.outputs);
  const SymbolicShapes shapes = infer_symbolic_shapes(model, InputSizes::named);
  for (const auto& [name, dimensions] : namesakes) {
    for (const auto& [info, axis, output, sizes, was_empty] : dimensions) {
      const auto found = shapes.find(info->name);
      const bool is_proven = found != shapes.end() && found->second.shape && axis < found->second.shape->size() &&
                             (*found->second.shape)[axis].text() == name;
      if (output && !is_proven) return false;
    }
  }
  return true;
}

// Fills in the sizes of the inputs' dimensions, and with a `session` those of the outputs too.
void measure_sizes(Namesakes& namesakes, const Session* session, const Samples& samples, const Executor& executor) {
  for (auto& [name, dimensions] : namesakes) {
    for (NamedDimension& dimension : dimensions) dimension.sizes.assign(samples.indices.size(), -1);
  }
  std::mutex mutex;
  executor.for_each(samples, "", [&](std::size_t position, const Feed& feed) {
    const std::vector<Tensor> outputs = session ? session->run(feed) : std::vector<Tensor>{};
    const std::scoped_lock lock(mutex);
    for (auto& [name, dimensions] : namesakes) {
      for (auto& [info, axis, output, sizes, was_empty] : dimensions) {
        if (output ? !session : !feed.contains(info->name)) continue;
        const Shape& shape = (output ? outputs[*output] : feed.at(info->name)).shape();
        if (axis < shape.size()) sizes[position] = shape[axis];
        was_empty |= element_count(shape) == 0;
      }
    }
  });
}

bool is_contradicted(const std::vector<NamedDimension>& dimensions) {
  return std::ranges::any_of(dimensions, [&](const NamedDimension& dimension) {
    return dimension.sizes[0] >= 0 && dimensions[0].sizes[0] >= 0 && dimension.sizes != dimensions[0].sizes;
  });
}

}  // namespace

std::vector<DimensionRename> find_false_dimension_names(const Model& model, const Samples& samples,
                                                        const Executor& executor) {
  Namesakes namesakes = find_namesakes(model.graph);
  if (namesakes.empty() || samples.indices.empty()) return {};
  const Samples few = evenly_spaced(samples, 4);
  measure_sizes(namesakes, nullptr, few, executor);
  if (std::ranges::any_of(std::views::values(namesakes), is_contradicted) || !are_outputs_proven(model, namesakes)) {
    Model nameless = model;
    separate_dimension_names(nameless, {});
    clear_names(nameless.graph.inputs);
    clear_names(nameless.graph.outputs);
    const Session session = executor.load_float(nameless, {.optimize = false});
    measure_sizes(namesakes, &session, few, executor);
  }

  std::vector<DimensionRename> renames;
  for (const auto& [name, dimensions] : namesakes) {
    if (!is_contradicted(dimensions)) continue;
    // Dimensions that were equal in every sample keep a common name.
    std::map<Shape, std::string> names{{dimensions[0].sizes, name}};
    for (const auto& [info, axis, output, sizes, was_empty] : dimensions) {
      const auto [entry, is_new] = names.try_emplace(sizes, fmt::format("{}_{}_{}", name, info->name, axis));
      const std::string& own = entry->second;
      if (own == name) continue;
      renames.push_back({info->name, axis, own});
      // A merged decoder passes empty stand-ins for the cache that a step does not use.
      if (!is_new || was_empty) continue;
      if (dimensions[0].info == info) {
        executor.log->warn("'{}' has two dimensions called '{}', whose sizes differ. The second is now called '{}'.",
                           info->name, name, own);
        continue;
      }
      executor.log->warn(
          "'{}' and '{}' both have a dimension '{}', but its sizes differ. In the second it is now called '{}'.",
          dimensions[0].info->name, info->name, name, own);
    }
  }
  return renames;
}

void separate_dimension_names(Model& model, std::span<const DimensionRename> renames) {
  for_each_graph(model.graph, [](Graph& graph) { clear_names(graph.value_infos); });
  for (const auto& [tensor, axis, name] : renames) {
    for (auto* infos : {&model.graph.inputs, &model.graph.outputs}) {
      for (ValueInfo& info : *infos) {
        if (info.name == tensor && info.type.shape && axis < info.type.shape->size())
          (*info.type.shape)[axis].name = name;
      }
    }
  }
}

}  // namespace onnxquant
