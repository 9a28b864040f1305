#include <fmt/format.h>

#include <regex>
#include <set>

#include "helpers/files.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

using testing::Contains;
using testing::IsSubsetOf;

std::set<std::string> captures(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

// Each switch has both forms, so `--no-` is left off. A prefix such as `--skip-*` is no flag.
std::set<std::string> flags_in(const std::string& text) {
  return captures(text, R"(--(?:no-)?([a-z][a-z0-9-]*[a-z0-9])(?![\w-]))");
}

std::set<std::string> flags_of_help() {
  const Folder folder;
  std::string help = folder.quantize("--help").out;
  for (const std::string& command : captures(help, R"(\n  ([a-z]+)  )")) help += folder.quantize(command + " -h").out;
  return flags_in(help);
}

std::map<std::string, std::string> pages() {
  const Folder folder;
  std::map<std::string, std::string> texts{{"README.md", folder.read(project_file("README.md"))}};
  for (const auto& page : std::filesystem::directory_iterator(project_file("docs"))) {
    if (page.is_regular_file()) texts[page.path().filename()] = folder.read(page.path());
  }
  return texts;
}

TEST(Manual, NamesEachFlagThatHelpHas) {
  std::set<std::string> named;
  for (const auto& [name, text] : pages()) named.merge(flags_in(text));
  const std::set<std::string> flags = flags_of_help();
  ASSERT_THAT(flags, Contains("junit"));
  for (const std::string& flag : flags) EXPECT_TRUE(named.contains(flag)) << flag;
}

// Other programs' flags are not checked: they follow that program's name, or are on the page about migrating.
TEST(Manual, NamesNoFlagThatHelpLacks) {
  const std::set<std::string> flags = flags_of_help();
  for (const auto& [name, text] : pages()) {
    if (name == "migrating.md") continue;
    for (const std::string& code : captures(text, "[`\n]((?:quantize |--)[^`\n]*)")) {
      EXPECT_THAT(flags_in(code.substr(0, code.find('\''))), IsSubsetOf(flags)) << name << ": " << code;
    }
  }
}

TEST(Manual, LinksLeadToFilesAndHeadings) {
  const Folder folder;
  for (const auto& [name, text] : pages()) {
    const auto own = project_file(name == "README.md" ? name : "docs/" + name);
    for (const std::string& link : captures(text, R"(\]\(([^):]+)\))")) {
      const std::size_t mark = link.find('#');
      const auto target = mark == 0 ? own : own.parent_path() / link.substr(0, mark);
      ASSERT_TRUE(std::filesystem::exists(target)) << name << ": " << link;
      if (mark == std::string::npos) continue;
      const std::regex heading(
          fmt::format("# {}\\W*\n", std::regex_replace(link.substr(mark + 1), std::regex("-"), ",?.")),
          std::regex::icase);
      EXPECT_TRUE(std::regex_search(folder.read(target), heading)) << name << ": " << link;
    }
  }
}

}  // namespace
}  // namespace onnxquant
