#include "base/disjoint_sets.h"
#include "model/ops/operators.h"
#include "model/ops/readers.h"
#include "quant/placement/integer_region.h"

namespace onnxquant {
namespace {

struct Member {
  std::string name;
  std::vector<Site> sites;
  std::string reason;

  std::optional<std::size_t> taken_from;  // The member that all of this one's values are taken from.
  std::size_t passing_uses = 0;           // The number of readers that only pass its values on within the group.
  Interval bounds;                        // The bounds that Relu and Clip nodes guarantee.
  bool has_clamp = false;
  std::optional<Encoding> fixed;  // The encoding that the target dictates, if any.
  bool exclusive = true;          // Whether nothing else reads the members that it comes from.
};

class ScaleGroups {
 public:
  ScaleGroups(const GraphIndex& index, const IntegerRegion& region, const Format& format, const TargetTraits& target)
      : index_(&index), region_(&region), format_(format), target_(&target) {
    for (const auto& [node, inputs] : region.members) add_node(*node, inputs);
  }

  std::vector<Quantizer> quantizers() {
    std::vector<Quantizer> result;
    HashMap<std::size_t, std::size_t> positions;
    std::vector<bool> covered(members_.size());
    for (std::size_t at = 0; at < members_.size(); ++at) {
      const Member& member = members_[at];
      const auto [position, is_new] = positions.try_emplace(groups_.find(at), result.size());
      if (is_new) result.push_back({.format = format_, .reason = member.reason});
      Quantizer& quantizer = result[position->second];
      quantizer.sites.insert(quantizer.sites.end(), member.sites.begin(), member.sites.end());

      if (member.fixed) quantizer.encodings = {*member.fixed};
      covered[at] = member.taken_from && covered[*member.taken_from];
      covered[at] = covered[at] || index_->constant(member.name) != nullptr;
      if (!covered[at] && is_computed_with(member)) {
        covered[at] = true;
        quantizer.observed.push_back(member.name);
      }
    }
    // A group of which only the shape is read still needs a range, so its last tensor is observed.
    for (Quantizer& quantizer : result) {
      const std::string& last = quantizer.sites.back().tensor;
      if (quantizer.observed.empty() && !index_->constant(quantizer.sites.front().tensor))
        quantizer.observed.push_back(last);
    }
    return result;
  }

 private:
  [[nodiscard]] std::size_t value_uses(const std::string& name) const {
    const auto reads_values = [](const Use& use) { return role_of(*use.node) != Role::reads_shape; };
    return static_cast<std::size_t>(std::ranges::count_if(index_->uses(name), reads_values)) +
           (index_->is_output(name) ? 1 : 0);
  }

  [[nodiscard]] bool is_computed_with(const Member& member) const {
    return value_uses(member.name) > member.passing_uses;
  }

  std::size_t member(const std::string& name, std::string_view side, const Node& node) {
    const auto [found, is_new] = positions_.try_emplace(name, members_.size());
    if (is_new) {
      members_.push_back({.name = name, .reason = fmt::format("{} of {} '{}'", side, node.op_type, node.name)});
      groups_.add();
    }
    return found->second;
  }

  [[nodiscard]] std::optional<Encoding> dictated(const Node& node) const {
    for (const FixedEncoding& fixed : target_->fixed_encodings) {
      if (node.is(fixed.op_type) && format_.type == fixed.type && (fixed.overrides_symmetry || !format_.symmetric))
        return fixed.encoding;
    }
    return std::nullopt;
  }

  void add_node(const Node& node, std::span<const std::size_t> read) {
    std::vector<std::size_t> inputs;
    for (const std::size_t input : read) {
      const std::string& name = node.input(input);
      // The source model has already quantized this input.
      if (index_->producer(name, "DequantizeLinear")) continue;
      inputs.push_back(member(name, "input", node));
      std::vector<Site>& sites = members_[inputs.back()].sites;
      if (!region_->results.contains(name)) {
        sites.push_back({.tensor = name, .node = node.name, .input = input});
      } else if (sites.empty()) {
        sites.push_back({.tensor = name});  // The tensor is a graph input.
      }
    }
    Role role = inputs.empty() ? Role::other : role_of(node);
    // A clamp cannot be folded into the range if others read the unclamped tensor, or if its limits are computed.
    const bool folds =
        clamp_interval(*index_, node) && region_->results.contains(node.input(0)) && value_uses(node.input(0)) == 1;
    if (role == Role::clamps && !folds) role = Role::other;
    for (const std::string& name : node.outputs) {
      if (!region_->results.contains(name)) continue;
      const std::size_t output = member(name, "output", node);
      members_[output].sites.push_back({.tensor = name});
      members_[output].fixed = dictated(node);
      members_[output].exclusive = !members_[output].fixed;
      if (role == Role::joins) join(node, inputs, output);
      if (role == Role::moves_values || role == Role::interpolates || role == Role::clamps)
        pass_on(node, inputs.at(0), output);
    }
    if (role == Role::moves_values || role == Role::clamps) ++members_[inputs.at(0)].passing_uses;
  }

  void pass_on(const Node& node, std::size_t from, std::size_t to) {
    groups_.unite(from, to);
    const Member& input = members_[from];
    Member& output = members_[to];
    const auto clamp = clamp_interval(*index_, node);
    if (!clamp) output.taken_from = from;
    output.bounds = clamp.value_or(input.bounds);
    output.has_clamp = clamp || input.has_clamp;
    output.exclusive = input.exclusive && !index_->constant(input.name) && value_uses(input.name) == 1 &&
                       node.outputs.size() == 1 && role_of(node) != Role::interpolates;
  }

  void join(const Node& node, std::span<const std::size_t> inputs, std::size_t to) {
    Interval bounds = inputs.size() == node.inputs.size() ? members_[inputs[0]].bounds : Interval{};
    for (const std::size_t from : inputs) {
      bounds = bounds.joined(members_[from].bounds);
    }
    members_[to].bounds = bounds;
    for (const std::size_t from : inputs) {
      Member& input = members_[from];
      // A clamp costs nothing only while the shared range lies within its limits.
      const bool clamp_still_folds = !input.has_clamp || input.bounds.contains(bounds);
      if (!input.exclusive || value_uses(input.name) != 1 || !clamp_still_folds || index_->constant(input.name))
        continue;
      groups_.unite(from, to);
      ++input.passing_uses;
      members_[to].has_clamp |= input.has_clamp;
    }
  }

  const GraphIndex* index_;
  const IntegerRegion* region_;
  Format format_;
  const TargetTraits* target_;
  std::vector<Member> members_;
  DisjointSets groups_;  // Each set holds the members that share a scale.
  HashMap<std::string, std::size_t> positions_;
};

}  // namespace

std::vector<Quantizer> share_scales(const GraphIndex& index, const IntegerRegion& region, const Format& format,
                                    const TargetTraits& target) {
  return ScaleGroups(index, region, format, target).quantizers();
}

}  // namespace onnxquant
