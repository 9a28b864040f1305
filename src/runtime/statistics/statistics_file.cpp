#include "runtime/statistics/statistics_file.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "base/json/json_file.h"

namespace onnxquant {
namespace {

StoredHeader header(const std::string& model) {
  return {.format = "onnxquant-calibration", .version = 1, .model = model};
}

Json tensor_json(const std::string& name, const TensorStatistics& seen) {
  Json json{
      {"name", name}, {"count", seen.count}, {"non_finite", seen.extent.non_finite}, {"zeros", seen.histogram.zeros()}};
  if (seen.extent.low <= seen.extent.high) {
    json["min"] = seen.extent.low;
    json["max"] = seen.extent.high;
  }
  Json& pages = json["pages"] = Json::array();
  for (const auto& [number, counts] : seen.histogram.pages()) pages.push_back({{"page", number}, {"counts", counts}});
  return json;
}

std::uint64_t count_in(const Json& json) {
  if (!json.is_number_unsigned()) fail("{:.40} is not a count.", json.dump());
  return json.get<std::uint64_t>();
}

TensorStatistics read_tensor(const Json& json) {
  Histogram::Pages pages;
  for (const Json& page : json.at("pages")) {
    const Json& counts = page.at("counts");
    if (counts.size() != Histogram::page_bins) fail("a page has {} counts.", counts.size());
    std::ranges::transform(counts, pages[page.at("page").get<std::uint32_t>()].begin(), count_in);
  }
  TensorStatistics seen{.count = count_in(json.at("count")),
                        .extent = {.non_finite = count_in(json.at("non_finite"))},
                        .histogram = {std::move(pages), count_in(json.at("zeros"))}};
  if (seen.histogram.total() + seen.extent.non_finite != seen.count) fail("its counts do not add up.");
  if (seen.histogram.total() > 0) {
    seen.extent.low = json.at("min").get<float>();
    seen.extent.high = json.at("max").get<float>();
    if (!std::isfinite(seen.extent.low) || !std::isfinite(seen.extent.high) || seen.extent.low > seen.extent.high) {
      fail("its range is impossible.");
    }
  }
  return seen;
}

// For each count of shards, how many files there are of each number.
using ShardCounts = std::map<std::size_t, std::map<std::size_t, std::size_t>>;

// The shards of several data sets may be merged, so each number may come more than once.
void require_all_shards(const ShardCounts& shards) {
  for (const auto& [count, files] : shards) {
    const std::size_t most = std::ranges::max(std::views::values(files));
    for (std::size_t number = 1; number <= count; ++number) {
      if (!files.contains(number) || files.at(number) < most)
        reject(
            "--load-calibration: the shard {}/{} is missing, so a part of the samples would not count. Name all {} "
            "files.",
            number, count, count);
    }
  }
}

Statistics read_one(const std::filesystem::path& path, const std::string& model, ShardCounts& shards) {
  const Json json = read_stored(path, header(model));
  const auto damaged = [&](const std::string& cause) {
    reject("{}: is damaged; make it again with --save-calibration. The cause: {}", path.string(), cause);
  };
  Statistics statistics;
  try {
    statistics.samples = count_in(json.at("samples"));
    if (json.contains("shard")) ++shards[count_in(json["shard"].at(1))][count_in(json["shard"].at(0))];
    for (const Json& tensor : json.at("tensors")) {
      const auto name = tensor.at("name").get<std::string>();
      statistics.tensors[name] = with_context(fmt::format("tensor '{}'", name), [&] { return read_tensor(tensor); });
    }
  } catch (const Json::exception& error) {
    damaged(explain(error));
  } catch (const Error& error) {
    damaged(error.what());
  }
  return statistics;
}

}  // namespace

std::string statistics_text(const Statistics& statistics, const std::string& model, Edition edition,
                            std::array<std::size_t, 2> shard) {
  Json json = to_json(header(model));
  json["preparation"] = static_cast<int>(edition);
  if (shard[1] > 1) json["shard"] = shard;
  json["samples"] = statistics.samples;
  Json& tensors = json["tensors"] = Json::array();
  for (const auto& [name, seen] : statistics.tensors) tensors.push_back(tensor_json(name, seen));
  return to_text(json, -1);
}

Edition edition_of_statistics(const std::filesystem::path& path, const std::string& model) {
  const Json number = read_stored(path, header(model)).value("preparation", Json(2));
  return with_context(path.string(),
                      [&] { return edition_numbered(number.is_number_integer() ? number.get<int>() : 0); });
}

Statistics read_statistics(std::span<const std::filesystem::path> paths, const std::string& model) {
  Statistics merged;
  ShardCounts shards;
  std::set<std::filesystem::path> seen;
  for (const std::filesystem::path& path : paths) {
    if (!seen.insert(std::filesystem::absolute(path).lexically_normal()).second)
      reject("--load-calibration: '{}' is named twice, and its samples would count double.", path.string());
    merged.merge(read_one(path, model, shards));
  }
  require_all_shards(shards);
  if (merged.samples == 0)
    reject("--load-calibration: '{}' holds no sample. Add the other shards.", paths.front().string());
  return merged;
}

}  // namespace onnxquant
