#include "evaluation/profiling/profile.h"

#include <fmt/ranges.h>

#include <map>
#include <numeric>

#include "base/json/json_file.h"

namespace onnxquant {
namespace {

constexpr std::string_view kernel_ending = "_kernel_time";

struct Span {
  double start = 0;  // The start and the length are in microseconds.
  double length = 0;
  std::string thread;
};

// Formats a call's input shapes. Scalars, such as a kernel's many scales, are left out, as they tell no calls apart.
std::string shapes_of(const Json& inputs) {
  std::vector<std::string> shapes;
  for (const Json& input : inputs) {
    for (const auto& [type, sizes] : input.items()) {
      if (!sizes.empty()) shapes.push_back(fmt::to_string(fmt::join(sizes.get<std::vector<std::int64_t>>(), "x")));
    }
  }
  return fmt::to_string(fmt::join(shapes, ", "));
}

class Reader {
 public:
  void add(const Json& event) {
    const auto category = event.value("cat", "");
    const auto name = event.value("name", "");
    const bool is_run = category == "Session" && name == "model_run";
    if (!is_run && (category != "Node" || !name.ends_with(kernel_ending))) return;
    const Span span{.start = event.at("ts").get<double>(),
                    .length = event.at("dur").get<double>(),
                    .thread = event.value("tid", Json()).dump()};
    if (span.length < 0 || span.length > 1e15) fail("the event '{}' lasts {} microseconds.", name, span.length);
    (is_run ? runs_ : spans_).push_back(span);
    if (is_run) return;
    const Json details = event.value("args", Json::object());
    profile_.calls.push_back({.node = name.substr(0, name.size() - kernel_ending.size()),
                              .op_type = details.value("op_name", "?"),
                              .input_shapes = shapes_of(details.value("input_type_shape", Json::array())),
                              .milliseconds = span.length / 1000,
                              .is_on_cpu = details.value("provider", "").starts_with("CPU")});
    has_gpu_calls_ |= details.value("provider", "").starts_with("CUDA");
  }

  Profile finish(Log& log) && {
    if (has_gpu_calls_) log.warn("The times of nodes on a GPU are those of queueing their work, not of doing it.");
    std::vector<std::size_t> order(spans_.size());
    std::iota(order.begin(), order.end(), 0);
    // A control-flow node's event is written after those of its subgraph, and may start in the same microsecond.
    std::ranges::sort(order, {}, [&](std::size_t at) {
      return std::tuple(spans_[at].start, -spans_[at].length, spans_.size() - at);
    });
    subtract_subgraphs(order);
    mark_first_run(order);
    return std::move(profile_);
  }

 private:
  void subtract_subgraphs(std::span<const std::size_t> order) {
    std::map<std::string, std::vector<std::size_t>> open;
    const auto end = [&](std::size_t at) { return spans_[at].start + spans_[at].length; };
    for (const std::size_t at : order) {
      std::vector<std::size_t>& owners = open[spans_[at].thread];
      while (!owners.empty() && (end(owners.back()) < end(at) || owners.back() < at)) owners.pop_back();
      if (!owners.empty()) {
        double& own = profile_.calls[owners.back()].milliseconds;
        own = std::max(own - (spans_[at].length / 1000), 0.0);
      }
      owners.push_back(at);
    }
  }

  // If the profile has no events for whole runs, each node's first call counts as part of the first run.
  void mark_first_run(std::span<const std::size_t> order) {
    const auto first = std::ranges::min_element(runs_, {}, &Span::start);
    std::map<std::string, std::size_t> counts;
    for (const std::size_t at : order) {
      const std::size_t count = ++counts[profile_.calls[at].node];
      profile_.calls[at].in_first_run = runs_.empty() ? count == 1 : spans_[at].start <= first->start + first->length;
      profile_.runs = runs_.empty() ? std::max(profile_.runs, count) : runs_.size();
    }
  }

  Profile profile_;
  bool has_gpu_calls_ = false;
  std::vector<Span> spans_;
  std::vector<Span> runs_;
};

}  // namespace

std::string repair_profile(std::string text) {
  constexpr std::string_view opening = R"("name" :")";
  constexpr std::string_view closing = R"(","args" : {)";
  if (Json::accept(text)) return text;
  std::string repaired;
  std::size_t done = 0;
  for (std::size_t start = text.find(opening); start != std::string::npos; start = text.find(opening, done)) {
    start += opening.size();
    const std::size_t end = text.find(closing, start);
    if (end == std::string::npos) break;
    const std::string quoted = to_text(Json(text.substr(start, end - start)), -1);
    repaired.append(text, done, start - done).append(quoted, 1, quoted.size() - 3);
    done = end;
  }
  return repaired.append(text, done);
}

bool has_kernel_calls(std::string_view text) { return text.find(kernel_ending) != std::string_view::npos; }

Profile parse_profile(std::string_view text, Log& log) {
  Reader reader;
  // Each event is dropped once it is read, since profiles run to hundreds of megabytes.
  const auto take = [&](int depth, Json::parse_event_t event, const Json& value) {
    const bool is_event = event == Json::parse_event_t::object_end && depth > 0 && depth <= 2 && value.contains("cat");
    if (is_event) reader.add(value);
    return !is_event;
  };
  try {
    std::ignore = parse_json(text, take);
  } catch (const Json::parse_error& error) {
    fail("is not valid JSON; ONNX Runtime completes a profile only when its session ends. {:.200}", explain(error));
  } catch (const Json::exception& error) {
    fail("has an event that ONNX Runtime does not write: {:.200}", explain(error));
  }
  Profile profile = std::move(reader).finish(log);
  if (profile.calls.empty())
    fail("holds no kernel's time. Make one with quantize profile, or run a session with enable_profiling.");
  return profile;
}

std::vector<TimeRow> tabulate(const Profile& profile, Grouping grouping) {
  const auto later_runs = static_cast<double>(std::max<std::size_t>(profile.runs - 1, 1));
  std::map<std::tuple<std::string, std::string, std::string>, TimeRow> groups;
  for (const KernelCall& call : profile.calls) {
    const TimeRow key{.label = grouping.by_node ? call.node : call.op_type,
                      .op_type = call.op_type,
                      .input_shapes = grouping.with_shape ? call.input_shapes : ""};
    TimeRow& row = groups.try_emplace({key.label, key.op_type, key.input_shapes}, key).first->second;
    if (call.in_first_run) row.first_run_ms += call.milliseconds;
    if (call.in_first_run && profile.runs > 1) continue;
    row.ms_per_run += call.milliseconds;
    ++row.calls_per_run;
  }
  std::vector<TimeRow> rows;
  for (auto& [key, row] : groups) {
    row.ms_per_run /= later_runs;
    row.calls_per_run /= later_runs;
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater{}, &TimeRow::ms_per_run);
  return rows;
}

}  // namespace onnxquant
