#include "data/text/chat.h"

#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "data/text/text_file.h"

namespace onnxquant {
namespace {

// How a family of models marks a turn. {0} stands for the role, and {1} for the text.
struct TurnForm {
  std::array<std::string_view, 3> markers;
  std::string_view turn;
  std::string_view assistant_turn;  // It is empty if it has the same form.
};

// The first row whose markers are all in the template counts.
constexpr auto turn_forms = std::to_array<TurnForm>({
    {{"<|im_start|>", "<|im_sep|>", "<|im_end|>"}, "<|im_start|>{0}<|im_sep|>{1}<|im_end|>"},
    {{"<|im_start|>", "<|im_end|>"}, "<|im_start|>{0}\n{1}<|im_end|>\n"},
    {{"<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"},
     "<|start_header_id|>{0}<|end_header_id|>\n\n{1}<|eot_id|>"},
    {{"<|start_of_role|>", "<|end_of_role|>", "<|end_of_text|>"},
     "<|start_of_role|>{0}<|end_of_role|>{1}<|end_of_text|>\n"},
    {{"<start_of_turn>", "<end_of_turn>"},
     "<start_of_turn>user\n{1}<end_of_turn>\n",
     "<start_of_turn>model\n{1}<end_of_turn>\n"},
    {{"<|start|>", "<|message|>", "<|end|>"}, "<|start|>{0}<|message|>{1}<|end|>"},
    {{"<|assistant|>", "<|end|>"}, "<|{0}|>\n{1}<|end|>\n"},
    {{"<|user|>", "<|assistant|>", "</s>"}, "<|{0}|>\n{1}</s>\n"},
    {{"[INST]", "[/INST]", "</s>"}, "[INST] {1} [/INST]", " {1}</s>"},
});

const Json* member_named(const Json& object, std::initializer_list<std::string_view> names) {
  if (!object.is_object()) return nullptr;
  for (const auto& item : object.items()) {
    if (std::ranges::count(names, lower_case(trim(item.key()))) > 0) return &item.value();
  }
  return nullptr;
}

const Json* messages_of(const Json& record, const std::string& column) {
  const Json* list = column.empty() ? member_named(record, {"messages", "conversations", "conversation", "chat"})
                                    : member_named(record, {lower_case(column)});
  if (record.is_array()) list = &record;
  return list && list->is_array() && std::ranges::all_of(*list, &Json::is_object) ? list : nullptr;
}

// A message's content is text, or a list of parts, of which images and the like are left out.
std::string text_of(const Json* content) {
  if (content && content->is_string()) return content->get<std::string>();
  std::string text;
  for (const Json& part : content && content->is_array() ? *content : Json::array())
    text += text_of(part.is_object() ? member_named(part, {"text"}) : &part);
  return text;
}

Message message_of(const Json& json, std::size_t line) {
  static const std::map<std::string, std::string> roles{
      {"human", "user"}, {"gpt", "assistant"}, {"model", "assistant"}};
  const Json* role = member_named(json, {"role", "from"});
  const Json* content = member_named(json, {"content", "value", "text"});
  if (!role || !role->is_string() || (!content && !json.contains("tool_calls")))
    fail(R"(line {} has a message that is not of the form {{"role": "user", "content": "..."}}.)", line);
  const std::string name = lower_case(trim(role->get<std::string>()));
  return {roles.contains(name) ? roles.at(name) : name, text_of(content)};
}

// A template may name its closing marker as the variable `eos_token`, whose text is then appended.
std::string chat_template(const FileFinder& find) {
  const auto config_path = find("tokenizer_config.json");
  const Json config = config_path ? read_json(*config_path) : Json::object();
  const auto path = find("chat_template.jinja");
  const std::string source = path ? with_context(path->string(), [&] { return read_text(*path); })
                                  : config.value("chat_template", Json()).dump();
  return source.find("eos_token") == std::string::npos ? source : source + config.value("eos_token", Json()).dump();
}

}  // namespace

std::vector<Conversation> parse_conversations(std::string_view text, const std::string& column) {
  std::vector<Conversation> conversations;
  std::optional<std::size_t> first_other;
  for_each_record(text, [&](std::size_t line, const Json& record) {
    const Json* messages = messages_of(record, column);
    if (!messages) {
      first_other = first_other.value_or(line);
      if (conversations.empty()) return;
    }
    if (first_other)
      fail("line {} has no list of messages, as other lines have. Keep chats and plain text in files of their own.",
           *first_other);
    Conversation& conversation = conversations.emplace_back();
    for (const Json& message : *messages) conversation.push_back(message_of(message, line));
  });
  return conversations;
}

std::vector<std::string> render_conversations(std::span<const Conversation> conversations, const FileFinder& find,
                                              Log& log) {
  const std::string source = chat_template(find);
  const auto has = [&](std::string_view marker) { return source.find(marker) != std::string::npos; };
  const auto* known =
      std::ranges::find_if(turn_forms, [&](const TurnForm& form) { return std::ranges::all_of(form.markers, has); });
  if (known == turn_forms.end()) {
    log.warn(
        "The model has no chat template that is known here, so messages are written as 'role: text'. To use its own, "
        "apply it beforehand and pass the text.");
  }
  const TurnForm form = known == turn_forms.end() ? TurnForm{.turn = "{0}: {1}\n"} : *known;
  std::vector<std::string> texts;
  for (const Conversation& conversation : conversations) {
    std::string& text = texts.emplace_back();
    for (const auto& [role, content] : conversation) {
      const bool has_own_form = role == "assistant" && !form.assistant_turn.empty();
      text += fmt::format(fmt::runtime(has_own_form ? form.assistant_turn : form.turn), role, content);
    }
  }
  return texts;
}

}  // namespace onnxquant
