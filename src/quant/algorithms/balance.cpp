#include "quant/algorithms/balance.h"

#include <cmath>
#include <ranges>
#include <set>

#include "base/parallel.h"
#include "quant/algorithms/weight_noise.h"

namespace onnxquant {
namespace {

using Side = Rescaling::Side;
using Vector = Eigen::ArrayXf;
using End = ChannelGroup::End;

double steps_of(const Format& format) { return format.high - format.low; }

Vector picked(const Vector& values, const ChannelMap& map) { return values(map.channels); }

// The channel ranges of a set of tensors that share one scale.
struct Span {
  std::vector<std::size_t> channels;
  std::vector<float> lows;
  std::vector<float> highs;
  double steps = 0;  // The number of quantization steps, or 0 if the tensors stay float.
  bool symmetric = false;

  [[nodiscard]] std::pair<float, float> limits(const Vector& factors) const {
    float low = 0;
    float high = 0;
    for (std::size_t at = 0; at < channels.size(); ++at) {
      low = std::min(low, lows[at] * factors.data()[channels[at]]);
      high = std::max(high, highs[at] * factors.data()[channels[at]]);
    }
    return symmetric ? std::pair(std::min(low, -high), std::max(high, -low)) : std::pair(low, high);
  }
};

// The factors chosen so far for the input channels (true) or the output channels (false) of each weighted node.
using ChosenFactors = std::map<std::pair<const Node*, bool>, Vector>;

// Looks up the placement's quantizers by site, and by the tensors that they observe.
struct Quantizers {
  explicit Quantizers(const Placement& placement) : sites(placement) {
    for (std::size_t at = 0; at < placement.quantizers.size(); ++at) {
      for (const std::string& name : placement.quantizers[at].observed) observing[name].push_back(at);
    }
  }

  SiteMap sites;
  HashMap<std::string_view, std::vector<std::size_t>> observing;
};

class Balancer {
 public:
  Balancer(const BalanceContext& context, const Quantizers& quantizers, const ChannelGroup& group, const Survey& survey,
           const ChosenFactors& chosen)
      : context_(&context),
        group_(&group),
        ones_(Vector::Ones(std::ssize(group.fixed))),
        importance_(Vector::Zero(ones_.size())) {
    for (const End& end : group.ends) add_layer(end, quantizers.sites, survey, chosen);
    add_spans(quantizers, survey);
    const float usual = importance_.sum() / static_cast<float>(std::max<Eigen::Index>((importance_ > 0).count(), 1));
    for (std::size_t channel = 0; channel < group.fixed.size(); ++channel) {
      if (group.fixed[channel]) importance_.data()[channel] = std::max(importance_.data()[channel], usual);
    }
  }

  // Returns the best exponents, or all zeros if none gain `least_gain_db`.
  [[nodiscard]] Exponents search(double least_gain_db) const {
    Exponents best(group_->fixed.size());
    if (!usable_ || std::ranges::none_of(members_, &Member::reads)) return best;
    const Vector room = headroom().log2();
    const Vector readers = weight_ranges(true).log2();
    const Vector writers = weight_ranges(false).log2();
    const bool has_shared_scale = std::ranges::any_of(members_, [](const Member& member) { return !member.reads; });
    double least = noise(ones_) * std::pow(10, -least_gain_db / 10);
    for (const float alpha : {0.0F, 0.2F, 0.4F, 0.6F, 0.8F, 1.0F}) {
      for (const float beta : {0.0F, 0.25F, 0.5F}) {
        for (const float gamma : {0.0F, 0.25F, 0.5F}) {
          if ((gamma > 0 && !has_shared_scale) || alpha + gamma > 1.01F) continue;
          const Exponents exponents = rounded((alpha * room) + (beta * readers) - (gamma * writers));
          const std::vector<float> factors = factors_of(exponents);
          if (const double found = noise(Eigen::Map<const Vector>(factors.data(), ones_.size())); found < least) {
            least = found;
            best = exponents;
          }
        }
      }
    }
    return best;
  }

 private:
  struct Member {
    WeightNoise layer;
    const ChannelMap* map;
    bool reads;
    Vector other_factors;
    float signal = 1;
  };

  void add_layer(const End& end, const SiteMap& sites, const Survey& survey, const ChosenFactors& chosen) {
    const auto filters = filters_of(*context_->index, *end.node);
    const auto position = sites.at_input(*end.node, 1);
    const bool reads = end.side != Side::output;
    if (!filters || !position || (!reads && context_->placement->quantizers[*position].axis)) return;
    const ChannelStatistics seen = merged(survey.at(end.node->input(0)));
    if (!seen.is_usable() || seen.squares.size() != filters->all_inputs()) {
      usable_ = false;
      return;
    }
    const auto other = chosen.find({end.node, !reads});
    const Vector power = (Eigen::Map<const Eigen::ArrayXd>(seen.squares.data(), std::ssize(seen.squares)) /
                          static_cast<double>(seen.count))
                             .cast<float>();
    Member& member = members_.emplace_back(
        Member{{*filters, context_->placement->quantizers[*position], power},
               &end.map,
               reads,
               other == chosen.end()
                   ? Vector::Ones(static_cast<Eigen::Index>(reads ? filters->all_outputs() : filters->all_inputs()))
                   : other->second});
    member.signal = member.layer.signal();
    for (std::size_t at = 0; reads && at < end.map.channels.size(); ++at)
      importance_.data()[end.map.channels[at]] += member.layer.energy().data()[at] / member.signal;
  }

  void add_spans(const Quantizers& quantizers, const Survey& survey) {
    std::map<std::pair<std::size_t, std::string>, Span> spans;
    const auto add = [&](const std::string& name, std::optional<std::size_t> position) {
      const ChannelStatistics seen = merged(survey.at(name));
      const ChannelMap& map = group_->tensors.at(name);
      usable_ &= seen.is_usable() && seen.lows.size() == map.channels.size();
      if (!usable_) return;
      Span& span = spans[{position.value_or(0), position ? "" : name}];
      span.steps = context_->dynamic ? 255 : 0;
      if (position) {
        span.steps = steps_of(context_->placement->quantizers[*position].format);
        span.symmetric = context_->placement->quantizers[*position].format.symmetric;
      }
      span.channels.insert(span.channels.end(), map.channels.begin(), map.channels.end());
      span.lows.insert(span.lows.end(), seen.lows.begin(), seen.lows.end());
      span.highs.insert(span.highs.end(), seen.highs.begin(), seen.highs.end());
    };
    for (const std::string& name : group_->tensors | std::views::keys) {
      if (!quantizers.observing.contains(name)) continue;
      for (const std::size_t position : quantizers.observing.at(name)) add(name, position);
    }
    for (const End& end : group_->ends) {
      if (end.side != Side::output && !quantizers.sites.reaching(*end.node, 0) &&
          !spans.contains({0, end.node->input(0)}))
        add(end.node->input(0), std::nullopt);
    }
    for (auto& [key, span] : spans) spans_.push_back(std::move(span));
  }

  // Returns the factor by which each channel can grow before it widens a range. A small channel may be larger on other
  // samples, so each gets a share of the whole range as a margin. One that was always zero gets the factor 1.
  [[nodiscard]] Vector headroom() const {
    const float margin = std::max(0.5F / static_cast<float>(context_->samples), 1.0F / 32);
    Vector used = Vector::Zero(ones_.size());
    for (const Span& span : spans_) {
      const auto [low, high] = span.limits(ones_);
      // The negative or positive side of a range can grow at little cost if it is hardly used.
      const float least_side = std::max((high - low) / 8, std::numeric_limits<float>::min());
      for (std::size_t at = 0; at < span.channels.size(); ++at) {
        float& share = used.data()[span.channels[at]];
        share =
            std::max({share, span.highs[at] / std::max(high, least_side), -span.lows[at] / std::max(-low, least_side)});
      }
    }
    return (used > 0).select((1 + margin) / (used + margin), 1);
  }

  // Returns, for each channel, the largest weight that reads it (or writes it), relative to its layer's largest.
  [[nodiscard]] Vector weight_ranges(bool reads) const {
    constexpr float smallest = 1.0F / 256;
    Vector ranges = Vector::Zero(ones_.size());
    for (const Member& member : members_) {
      if (member.reads != reads) continue;
      const Vector own =
          reads ? member.layer.input_ranges(member.other_factors) : member.layer.output_ranges(member.other_factors);
      const float top = std::max(own.maxCoeff(), std::numeric_limits<float>::min());
      for (std::size_t at = 0; at < member.map->channels.size(); ++at) {
        float& range = ranges.data()[member.map->channels[at]];
        range = std::max({range, own.data()[at] / top, smallest});
      }
    }
    return (ranges > 0).select(ranges, 1);
  }

  [[nodiscard]] Exponents rounded(const Vector& octaves) const {
    Exponents exponents(group_->fixed.size());
    for (std::size_t channel = 0; channel < exponents.size(); ++channel) {
      if (!group_->fixed[channel])
        exponents[channel] = static_cast<std::int8_t>(
            std::clamp(std::floor(octaves.data()[channel] * exponents_per_octave), -100.0, 100.0));
    }
    return exponents;
  }

  // Estimates the rounding noise in the outputs of the group's readers, each relative to its signal, and sums it.
  [[nodiscard]] double noise(const Vector& factors) const {
    const Vector exposure = importance_ / factors.square();
    double total = 0;
    for (const Span& span : spans_) {
      const auto [low, high] = span.limits(factors);
      if (span.steps > 0) total += std::pow((high - low) / span.steps, 2) / 12 * exposure(span.channels).sum();
    }
    for (const Member& member : members_) {
      const Vector own = picked(factors, *member.map);
      total +=
          context_->weight_noise *
          (member.reads ? member.layer.noise(own, member.other_factors).sum() / member.signal
                        : (member.layer.noise(member.other_factors, own) * picked(importance_, *member.map)).sum());
    }
    return total;
  }

  const BalanceContext* context_;
  const ChannelGroup* group_;
  Vector ones_;
  Vector importance_;  // How much noise the readers' outputs get from a unit of noise in each channel.
  std::vector<Member> members_;
  std::vector<Span> spans_;
  bool usable_ = true;
};

Exponents along(const Exponents& exponents, const ChannelMap& map) {
  Exponents own;
  for (const std::size_t channel : map.channels) own.push_back(exponents[channel]);
  return own;
}

bool changes_nothing(const Exponents& exponents) { return std::ranges::count(exponents, 0) == std::ssize(exponents); }

void add_group(const ChannelGroup& group, const Exponents& exponents, Rewrite& rewrite) {
  if (changes_nothing(exponents)) return;
  ++rewrite.groups;
  for (const auto& [node, side, map] : group.ends) {
    const Exponents own = along(exponents, map);
    if (!changes_nothing(own))
      rewrite.rescalings.push_back({node->name, side, own, side == Side::output ? map.trailing_axes : 0});
  }
  const bool is_inserted = group.ends.front().side == Side::inserted;
  for (const auto& [name, map] : group.tensors) {
    rewrite.tensors[is_inserted ? smoothed_name(name) : name] = {name, factors_of(along(exponents, map)),
                                                                 map.trailing_axes};
  }
}

}  // namespace

void add_wanted_channels(const BalanceContext& context, std::span<const ChannelGroup> groups,
                         std::map<std::string, ChannelAxis>& tensors) {
  const std::vector<std::string> observed = context.placement->observed();
  const std::set<std::string> rounded(observed.begin(), observed.end());
  for (const ChannelGroup& group : groups) {
    for (const auto& [name, map] : group.tensors) {
      if (rounded.contains(name)) tensors[name] = {map.channels.size(), map.trailing_axes};
    }
    for (const End& end : group.ends) {
      if (const auto filters = filters_of(*context.index, *end.node))
        tensors.try_emplace(end.node->input(0), ChannelAxis{filters->all_inputs(), filters->trailing_axes});
    }
  }
}

Rewrite balance(const BalanceContext& context, std::span<const ChannelGroup> groups, const Survey& survey,
                double least_gain_db) {
  const Quantizers quantizers(*context.placement);
  std::vector<Exponents> found(groups.size());
  ChosenFactors chosen;
  const auto search = [&](std::size_t at) {
    found[at] = Balancer(context, quantizers, groups[at], survey, chosen).search(least_gain_db);
  };
  // A weight with a single scale couples the groups before and after it, so then they are searched in turn, twice.
  const bool is_tied = std::ranges::any_of(context.placement->quantizers, [](const Quantizer& quantizer) {
    return quantizer.is_weight && !quantizer.axis && quantizer.sites.front().input == 1;
  });
  if (!is_tied) parallel_for(groups.size(), context.threads, search);
  for (std::size_t turn = 0; is_tied && turn < 2 * groups.size(); ++turn) {
    const std::size_t at = turn % groups.size();
    search(at);
    for (const End& end : groups[at].ends) {
      const std::vector<float> factors = factors_of(along(found[at], end.map));
      chosen[{end.node, end.side != Side::output}] = Eigen::Map<const Vector>(factors.data(), std::ssize(factors));
    }
  }
  Rewrite rewrite;
  for (std::size_t at = 0; at < groups.size(); ++at) add_group(groups[at], found[at], rewrite);
  return rewrite;
}

}  // namespace onnxquant
