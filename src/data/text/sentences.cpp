#include "data/text/sentences.h"

#include <array>
#include <string_view>

namespace onnxquant {
namespace {

constexpr auto sentences = std::to_array<std::string_view>({
    "The ferry left twenty minutes late because fog had settled over the harbour.",
    "What a wonderful film: warm, funny and far wiser than it first appears!",
    "The plot is a mess, the jokes fall flat, and I wanted my two hours back.",
    "Not bad, though the battery barely lasts until lunch.",
    "How do I reset my password if I no longer have access to my email?",
    "Quarterly revenue rose 7.4% to $312 million, while costs stayed flat.",
    "Heat the oil, add the onions, and stir until they turn golden.",
    "A woman in a red coat is walking two dogs across a frozen field.",
    "Mitochondria turn nutrients into the chemical energy that cells depend on.",
    "The council voted 9 to 4 on Tuesday to close the old bridge to cars.",
    "lol no way, i thought u were coming tomorrow?? call me",
    "The tenant shall give written notice no later than thirty (30) days before the term ends.",
    "In 1648 the treaty ended a war that had emptied whole provinces of central Europe.",
    "\"Don't open that door,\" she whispered, but he had already turned the key.",
    "Error 503: the server is unavailable; please retry after 120 seconds.",
    "The visitors equalised in the 88th minute and won on penalties.",
    "Take one tablet twice daily with food, and stop if a rash appears.",
    "Thanks!",
    "Why is the sky blue at noon but orange at sunset?",
    "for (int i = 0; i < n; ++i) { total += values[i]; }",
    "The hotel was spotless and the staff could not have been kinder.",
    "I have asked for a refund three times and nobody answers. Never again.",
    "Rain will spread from the west overnight, with gusts of up to 70 km/h.",
    "Every even number greater than two is thought to be the sum of two primes.",
    "The Nile flows north through Sudan and Egypt into the Mediterranean Sea.",
    "Please find the revised schedule attached, and let us know by Friday whether it suits you.",
    "a slow , tender story that never quite earns its ending .",
    "BREAKING: Central bank holds rates as inflation eases",
    "Children learn a language by hearing it used, long before anyone explains its grammar.",
    "Turn left at the station, then follow the canal for about half a mile.",
    "Two men are repairing a roof.",
    "Although the trial was small, the authors argue that its results deserve a larger study.",
    "The second movement opens with a lone oboe over plucked strings.",
    "Summarize the following report in three short points.",
    "Can you recommend a cheap vegetarian restaurant near the museum?",
    "Nothing moved on the lake except the reflection of the clouds.",
    "Le musée est fermé le lundi, mais le café reste ouvert.",
    "Die Züge fahren am Wochenende nur einmal pro Stunde.",
    "Mañana iremos al mercado si no llueve.",
    "今天天气很好，我们去公园散步吧。",
    "Order #48213 (2 items, 1.3 kg) was shipped on 03/11 at 14:05.",
    "Wages have not kept up with rents, and many young people are leaving the city.",
    "The glacier has retreated by more than a kilometre since it was first mapped.",
    "Absolutely brilliant, I would buy it again in a heartbeat 😊",
    "It is neither as clever nor as shocking as it believes itself to be.",
    "Press and hold the power button until the light blinks twice.",
    "The species nests on cliffs and feeds mainly on small fish and squid.",
    "If we leave now, we might still catch the last train home.",
});

}  // namespace

std::string built_in_text(Random& random) {
  const std::uint64_t count = 1 + random.below(random.below(6) == 0 ? 12 : 2);
  std::string text;
  for (std::uint64_t at = 0; at < count; ++at)
    text.append(at > 0 ? " " : "").append(sentences.at(random.below(sentences.size())));
  return text;
}

std::string built_in_hypothesis(Random& random) {
  constexpr std::array topics{"travel", "politics", "sport",       "food",        "money",
                              "health", "science",  "a complaint", "the weather", "art"};
  return std::string("This example is about ") + topics.at(random.below(topics.size())) + '.';
}

std::string built_in_caption(Random& random) {
  constexpr std::array things{"a cat",   "a dog",           "a person",          "a car",       "a bird", "a tree",
                              "a house", "a plate of food", "a street at night", "two children"};
  return std::string("a photo of ") + things.at(random.below(things.size()));
}

}  // namespace onnxquant
