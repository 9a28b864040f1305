#include "data/sources/box_labels.h"

#include <sstream>

#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "base/os/system.h"
#include "data/images/decode.h"
#include "data/sources/file_names.h"
#include "data/text/text_file.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> image_named(const FileNames& names, const std::string& name) {
  std::vector<fs::path> files = names.find(name).files;
  std::erase_if(files, std::not_fn(is_image_file));
  if (files.size() > 1)
    fail("'{}' may be '{}' or '{}'. Write its folder too.", name, files[0].string(), files[1].string());
  return files.empty() ? std::nullopt : std::optional(files.front());
}

// Categories go by their names where the model has those. Otherwise they are its classes in the order of their ids.
std::map<std::int64_t, std::int64_t> classes_of_categories(const Json& categories,
                                                           const std::map<std::int64_t, std::string>& classes) {
  std::map<std::string, std::int64_t> by_name;
  for (const auto& [number, name] : classes) by_name.try_emplace(lower_case(name), number);
  std::map<std::int64_t, std::int64_t> mapped;
  std::size_t named = 0;
  for (const Json& category : categories) {
    const auto found = by_name.find(lower_case(category.value("name", "")));
    named += found == by_name.end() ? 0 : 1;
    // One that the model does not know gets a class that it never finds.
    mapped[category.at("id").get<std::int64_t>()] = found == by_name.end() ? -1 - std::ssize(mapped) : found->second;
  }
  if (2 * named > mapped.size()) return mapped;
  const bool are_ids = classes.size() > mapped.size() && !mapped.empty() && classes.contains(mapped.rbegin()->first);
  for (std::int64_t position = 0; auto& [id, number] : mapped) number = are_ids ? id : position++;
  return mapped;
}

BoxLabels read_coco(const fs::path& path, const FileNames& names, const std::map<std::int64_t, std::string>& classes) {
  // Masks are most of such a file.
  const auto is_needed = [](int /*depth*/, Json::parse_event_t event, const Json& value) {
    return event != Json::parse_event_t::key || value != "segmentation";
  };
  const Json json = parse_json(read_text(path), is_needed);
  const auto class_of = classes_of_categories(json.at("categories"), classes);
  BoxLabels labels;
  std::map<Json, std::pair<fs::path, const Json*>> images;
  for (const Json& image : json.at("images")) {
    const auto file = image_named(names, image.at("file_name"));
    if (file) images[image.at("id")] = {labels.try_emplace(*file).first->first, &image};
  }
  for (const Json& object : json.at("annotations")) {
    const auto image = images.find(object.at("image_id"));
    if (image == images.end()) continue;
    const auto& [file, sizes] = image->second;
    const auto [left, top, width, height] = object.at("bbox").get<std::array<double, 4>>();
    const double across = sizes->at("width");
    const double down = sizes->at("height");
    const auto category = class_of.find(object.at("category_id"));
    if (category == class_of.end())
      fail("an object has the category {}, which is not listed.", object["category_id"].dump());
    const Json crowd = object.value("iscrowd", Json());
    labels[file].push_back({left / across, top / down, (left + width) / across, (top + height) / down, category->second,
                            1, crowd == 1 || crowd == true});
  }
  return labels;
}

// A line has a class, and then the centre and the size of a box, or the corners of an outline.
Box parse_yolo_line(std::string_view line) {
  std::vector<double> numbers;
  std::istringstream words{std::string(line)};
  for (std::string word; words >> word;) numbers.push_back(parse_number<double>(word).value_or(std::nan("")));
  const auto is_share = [](double number) { return std::abs(number - 0.5) < 0.6; };
  const bool has_class =
      numbers.front() >= 0 && numbers.front() < 1e9 && numbers.front() == std::floor(numbers.front());
  if (numbers.size() < 5 || numbers.size() % 2 == 0 || !has_class ||
      !std::all_of(numbers.begin() + 1, numbers.end(), is_share))
    fail("'{:.60}' is not a class followed by x, y, width and height as shares of the image.", line);
  const std::int64_t category = std::llround(numbers.front());
  if (numbers.size() == 5) return Box::around(numbers[1], numbers[2], numbers[3], numbers[4], category);
  Box box{1, 1, 0, 0, category};
  for (std::size_t at = 1; at < numbers.size(); at += 2) {
    box = {std::min(box.left, numbers[at]), std::min(box.top, numbers[at + 1]), std::max(box.right, numbers[at]),
           std::max(box.bottom, numbers[at + 1]), category};
  }
  return box;
}

// In this format, an image without a file has no objects.
BoxLabels read_yolo(const fs::path& folder, const fs::path& data, const FileNames& names) {
  BoxLabels labels;
  for (const fs::path& file : files_below(folder)) {
    const auto image = extension_of(file) == ".txt"
                           ? image_named(names, file.lexically_relative(folder).replace_extension())
                           : std::nullopt;
    if (!image) continue;
    std::vector<Box>& objects = labels[*image];
    with_context(file.filename().string(), [&] {
      const std::string text = read_text(file);
      for (const std::string_view line : lines_of(text)) {
        if (!trim(line).empty()) objects.push_back(parse_yolo_line(line));
      }
    });
  }
  if (labels.empty() || !fs::is_directory(data)) return labels;
  for (const fs::path& image : files_below(data)) labels.try_emplace(plain_path(image));
  return labels;
}

}  // namespace

bool names_box_labels(const fs::path& labels) {
  std::error_code ignored;
  return extension_of(labels) == ".json" || fs::is_directory(labels, ignored);
}

BoxLabels read_box_labels(const fs::path& labels, const fs::path& data,
                          const std::map<std::int64_t, std::string>& classes) {
  if (data.empty()) reject("--labels needs --data: generated samples have no right answer.");
  if (!names_box_labels(labels)) reject("--labels: a detector takes COCO's JSON, or the folder of YOLO's text files.");
  return as_wrong_call(labels.string(), [&] {
    const FileNames names(data, labels.parent_path());
    try {
      BoxLabels found = fs::is_directory(labels) ? read_yolo(labels, data, names) : read_coco(labels, names, classes);
      if (found.empty()) fail("has none of the images in '{}'.", data.string());
      return found;
    } catch (const Json::exception& error) {
      fail("is not in COCO's format: {:.200}", explain(error));
    }
  });
}

}  // namespace onnxquant
