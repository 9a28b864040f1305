#include <fmt/ranges.h>

#include "base/error.h"
#include "base/os/system.h"
#include "command_table.h"

namespace onnxquant {
namespace {

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options{{.name = "help", .form = Option::Form::on, .help = "Print the help.", .letter = 'h'},
                              {.name = "version", .form = Option::Form::on, .help = "Print the version."}};
  for (const OptionGroup& group : command.option_groups())
    options.insert(options.end(), group.options.begin(), group.options.end());
  return options;
}

std::string command_names() {
  std::vector<std::string_view> names;
  for (const Command& command : commands().subspan(1)) names.push_back(command.name);
  return fmt::to_string(fmt::join(names, " "));
}

// If `words` stays empty in the script, the shell completes file names.
std::string bash_branch(const Command& command) {
  std::string flags;
  std::string values;
  std::string operands = command.name.empty() ? command_names() : "";
  for (const Option& option : options_of(command)) {
    flags += fmt::format(" --{}", option.name);
    if (option.form == Option::Form::toggle) flags += fmt::format(" --no-{}", option.name);
    const std::string choices = fmt::to_string(fmt::join(option.field.choices, " "));
    if (option.name == command.operand) operands = choices;
    if (choices.empty()) continue;
    values += fmt::format("        --{}{}) words='{}' ;;\n", option.name,
                          option.letter == 0 ? "" : fmt::format("|-{}", option.letter), choices);
  }
  return fmt::format(R"(    {})
      flags='{}'
      case $previous in
{}        "${{COMP_WORDS[{}]}}") words='{}' ;;
      esac ;;
)",
                     command.name.empty() ? "*" : command.name, flags, values, command.name.empty() ? 0 : 1, operands);
}

std::string bash_script() {
  std::string branches;
  for (const Command& command : commands().subspan(1)) branches += bash_branch(command);
  return fmt::format(R"script(_quantize() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} flags= words=
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  case ${{COMP_WORDS[1]}} in
{}{}  esac
  [[ $current == -* ]] && words=$flags
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _quantize quantize
)script",
                     branches, bash_branch(commands().front()));
}

std::string fish_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return word + '\'';
}

std::string fish_script() {
  std::string script;
  for (const Command& command : commands()) {
    const std::string start =
        fmt::format("complete -c quantize -n '{}__fish_seen_subcommand_from {}'", command.name.empty() ? "not " : "",
                    command.name.empty() ? command_names() : command.name);
    if (!command.name.empty())
      script += fmt::format("complete -c quantize -f -n __fish_is_first_arg -a {} -d {}\n", command.name,
                            fish_word(command.purpose));
    for (const Option& option : options_of(command)) {
      const std::string choices = fmt::format(" -f -a '{}'", fmt::join(option.field.choices, " "));
      const bool has_choices = !option.field.choices.empty();
      script += fmt::format("{} -l {}{}{}{} -d {}\n", start, option.name,
                            option.letter == 0 ? "" : fmt::format(" -s {}", option.letter),
                            option.takes_value() ? " -r" : "", has_choices ? choices : "", fish_word(option.help));
      if (option.form == Option::Form::toggle) script += fmt::format("{} -l no-{}\n", start, option.name);
      if (option.name == command.operand && has_choices) script += start + choices + '\n';
    }
  }
  return script;
}

}  // namespace

void completion_command(Arguments& arguments, Log& /*log*/) {
  if (!arguments.other.shell) reject("Name the shell: bash, zsh or fish.");
  const std::string opening =
      arguments.other.shell == Shell::zsh ? "autoload -U +X bashcompinit && bashcompinit\n" : "";
  write_result(opening + (arguments.other.shell == Shell::fish ? fish_script() : bash_script()));
}

}  // namespace onnxquant
