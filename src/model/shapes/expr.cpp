#include "model/shapes/expr.h"

#include <fmt/format.h>

#include <algorithm>
#include <compare>
#include <limits>
#include <numeric>
#include <stdexcept>

namespace onnxquant {

struct Expr::Atom {
  Kind kind = Kind::symbol;
  std::string text;  // Two atoms are equal if their texts are.
  Expr left;
  Expr right;
  bool nonnegative = true;
};

namespace {

constexpr std::size_t max_atom_text = 300;
constexpr std::size_t max_terms = 32;
constexpr std::size_t max_factors = 16;

std::int64_t checked_sum(std::int64_t left, std::int64_t right) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) throw std::range_error("a size overflows");
  return sum;
}

std::int64_t checked_product(std::int64_t left, std::int64_t right) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product)) throw std::range_error("a size overflows");
  return product;
}

std::int64_t floor_quotient(std::int64_t left, std::int64_t right) {
  if (right == 0) throw std::range_error("a size is divided by zero");
  if (right == -1) return checked_product(left, -1);
  return (left / right) - (left % right != 0 && (left < 0) != (right < 0) ? 1 : 0);
}

constexpr auto atom_text = [](const auto& atom) -> const std::string& { return atom->text; };

// Orders terms with higher degrees first, so that the constant comes last.
template <typename Factors>
std::strong_ordering compare(const Factors& left, const Factors& right) {
  if (left.size() != right.size()) return right.size() <=> left.size();
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(), right.end(),
                                                [](const auto& a, const auto& b) { return a->text <=> b->text; });
}

std::string parenthesized(const std::string& text) {
  const bool call = text.ends_with(')') && text.find('(') < text.find_first_of(" */");
  return text.find_first_of(" */") == std::string::npos || call ? text : "(" + text + ")";
}

}  // namespace

Expr::Expr(std::int64_t value) {
  if (value != 0) terms_.push_back({.coefficient = value});
}

Expr::Expr(std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return std::is_lt(compare(a.factors, b.factors)); });
  for (Term& term : terms) {
    if (!terms_.empty() && std::is_eq(compare(terms_.back().factors, term.factors))) {
      terms_.back().coefficient = checked_sum(terms_.back().coefficient, term.coefficient);
    } else {
      terms_.push_back(std::move(term));
    }
  }
  std::erase_if(terms_, [](const Term& term) { return term.coefficient == 0; });
  if (terms_.size() > max_terms || (!terms_.empty() && terms_[0].factors.size() > max_factors)) {
    throw std::range_error("a size is too long to follow");
  }
}

Expr Expr::symbol(const std::string& name) {
  return Expr({{.factors = {std::make_shared<const Atom>(Atom{.text = name})}, .coefficient = 1}});
}

Expr Expr::apply(Kind kind, Expr left, Expr right) {
  if (kind != Kind::floor_div && right.text() < left.text()) std::swap(left, right);
  const bool first = left.has_no_negative_term();
  const bool second = right.has_no_negative_term();
  Atom atom{.kind = kind, .nonnegative = first && second};
  if (kind == Kind::floor_div) atom.text = fmt::format("floor({}/{})", left.operand_text(), right.operand_text());
  if (kind == Kind::min) atom.text = fmt::format("min({}, {})", left.text(), right.text());
  if (kind == Kind::max) atom.text = fmt::format("max({}, {})", left.text(), right.text());
  if (kind == Kind::broadcast) atom.text = fmt::format("broadcast({}, {})", left.text(), right.text());
  if (kind == Kind::max) atom.nonnegative = first || second;
  if (kind == Kind::broadcast) atom.nonnegative = true;
  if (atom.text.size() > max_atom_text) throw std::range_error("a size is too long to follow");
  atom.left = std::move(left);
  atom.right = std::move(right);
  return Expr({{.factors = {std::make_shared<const Atom>(std::move(atom))}, .coefficient = 1}});
}

std::optional<std::int64_t> Expr::constant() const {
  if (terms_.empty()) return 0;
  return terms_[0].factors.empty() ? std::optional(terms_[0].coefficient) : std::nullopt;
}

std::string Expr::text() const {
  if (const auto value = constant()) return std::to_string(*value);
  if (const Atom* atom = lone_atom(Kind::symbol)) return atom->text;
  std::string text;
  for (const Term& term : terms_) {
    const bool negative = term.coefficient < 0;
    if (!text.empty()) text += negative ? " - " : " + ";
    if (text.empty() && negative) text += '-';
    std::string product = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    if (product == "1" && !term.factors.empty()) product.clear();
    for (const auto& atom : term.factors) product += (product.empty() ? "" : "*") + parenthesized(atom->text);
    text += product;
  }
  return text;
}

std::string Expr::operand_text() const { return terms_.size() > 1 ? "(" + text() + ")" : parenthesized(text()); }

std::optional<std::int64_t> Expr::evaluate(const std::map<std::string, std::int64_t>& symbols) const {
  const auto value_of = [&](const Atom& atom) -> std::optional<std::int64_t> {
    if (atom.kind == Kind::symbol) {
      const auto found = symbols.find(atom.text);
      return found == symbols.end() ? std::nullopt : std::optional(found->second);
    }
    const auto left = atom.left.evaluate(symbols);
    const auto right = atom.right.evaluate(symbols);
    if (!left || !right) return std::nullopt;
    if (atom.kind == Kind::floor_div) return floor_quotient(*left, *right);
    if (atom.kind == Kind::broadcast) return *left == 1 ? *right : *left;
    return atom.kind == Kind::min ? std::min(*left, *right) : std::max(*left, *right);
  };
  std::int64_t sum = 0;
  for (const Term& term : terms_) {
    std::int64_t product = term.coefficient;
    for (const auto& atom : term.factors) {
      const auto value = value_of(*atom);
      if (!value) return std::nullopt;
      product = checked_product(product, *value);
    }
    sum = checked_sum(sum, product);
  }
  return sum;
}

const Expr::Atom* Expr::lone_atom(Kind kind) const {
  if (terms_.size() != 1 || terms_[0].coefficient != 1 || terms_[0].factors.size() != 1) return nullptr;
  const Atom* atom = terms_[0].factors[0].get();
  return atom->kind == kind ? atom : nullptr;
}

bool Expr::has_no_negative_term() const {
  return std::ranges::all_of(terms_, [](const Term& term) {
    return term.coefficient > 0 &&
           std::ranges::all_of(term.factors, [](const auto& atom) { return atom->nonnegative; });
  });
}

std::optional<Expr> Expr::divided_exactly(const Term& divisor) const {
  std::vector<Term> quotient;
  for (const Term& term : terms_) {
    const std::int64_t coefficient = floor_quotient(term.coefficient, divisor.coefficient);
    if (checked_product(coefficient, divisor.coefficient) != term.coefficient ||
        !std::ranges::includes(term.factors, divisor.factors, {}, atom_text, atom_text)) {
      return std::nullopt;
    }
    Factors& rest = quotient.emplace_back(Term{.coefficient = coefficient}).factors;
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(rest), {}, atom_text, atom_text);
  }
  return Expr(std::move(quotient));
}

// floor((d * whole + rest) / d) = whole + floor(rest / d), for a positive d.
Expr Expr::floor_divided(std::int64_t divisor) const {
  std::vector<Term> whole;
  std::vector<Term> rest;
  std::int64_t offset = 0;
  std::int64_t common = divisor;
  for (const Term& term : terms_) {
    const std::int64_t remainder = ((term.coefficient % divisor) + divisor) % divisor;
    if (remainder == 0 || term.factors.empty()) {
      whole.push_back({.factors = term.factors, .coefficient = floor_quotient(term.coefficient, divisor)});
      offset += remainder;
    } else {
      rest.push_back(term);
      common = std::gcd(common, remainder);
    }
  }
  if (rest.empty()) return Expr(std::move(whole));
  for (Term& term : rest) term.coefficient /= common;
  const Expr numerator(std::move(rest));
  offset /= common;
  divisor /= common;

  // floor((floor(x / a) + k) / b) = floor((x + k * a) / (a * b)) keeps a chain of strides flat.
  if (const Atom* inner = numerator.lone_atom(Kind::floor_div); inner && inner->right.constant()) {
    return Expr(std::move(whole)) + floor_div(inner->left + inner->right * offset, inner->right * divisor);
  }
  return Expr(std::move(whole)) + apply(Kind::floor_div, numerator + offset, divisor);
}

Expr operator+(const Expr& left, const Expr& right) {
  std::vector<Expr::Term> terms = left.terms_;
  terms.insert(terms.end(), right.terms_.begin(), right.terms_.end());
  return Expr(std::move(terms));
}

Expr operator-(const Expr& left, const Expr& right) { return left + right * -1; }

Expr operator*(const Expr& left, const Expr& right) {
  std::vector<Expr::Term> terms;
  for (const Expr::Term& a : left.terms_) {
    for (const Expr::Term& b : right.terms_) {
      terms.push_back({.coefficient = checked_product(a.coefficient, b.coefficient)});
      std::ranges::merge(a.factors, b.factors, std::back_inserter(terms.back().factors), {}, atom_text, atom_text);
    }
  }
  return Expr(std::move(terms));
}

bool operator==(const Expr& left, const Expr& right) {
  return std::ranges::equal(left.terms_, right.terms_, [](const Expr::Term& a, const Expr::Term& b) {
    return a.coefficient == b.coefficient && std::is_eq(compare(a.factors, b.factors));
  });
}

Expr floor_div(const Expr& left, const Expr& right) {
  if (const auto divisor = right.constant()) {
    if (const auto dividend = left.constant()) return floor_quotient(*dividend, *divisor);
    if (*divisor == 0 || *divisor > std::numeric_limits<std::int32_t>::max()) throw std::range_error("odd divisor");
    return *divisor > 0 ? left.floor_divided(*divisor) : floor_div(left * -1, right * -1);
  }
  // If `left` is an exact multiple of `right`, dividing their leading terms may give the quotient.
  if (!left.terms_.empty()) {
    const auto leading = Expr({left.terms_[0]}).divided_exactly(right.terms_[0]);
    if (leading && *leading * right == left) return *leading;
  }
  if (const auto exact = right.terms_.size() == 1 ? left.divided_exactly(right.terms_[0]) : std::nullopt) return *exact;
  return Expr::apply(Expr::Kind::floor_div, left, right);
}

bool always_at_most(const Expr& left, const Expr& right) {
  const auto low = left.constant();
  const auto high = right.constant();
  if (low && high) return *low <= *high;
  if ((right - left).has_no_negative_term()) return true;
  if (const auto* atom = left.lone_atom(Expr::Kind::min)) {
    return always_at_most(atom->left, right) || always_at_most(atom->right, right);
  }
  if (const auto* atom = right.lone_atom(Expr::Kind::max)) {
    return always_at_most(left, atom->left) || always_at_most(left, atom->right);
  }
  if (const auto* atom = left.lone_atom(Expr::Kind::floor_div); atom && atom->nonnegative) {
    return always_at_most(atom->left, right);
  }
  return false;
}

Expr min(const Expr& left, const Expr& right) {
  if (always_at_most(left, right)) return left;
  return always_at_most(right, left) ? right : Expr::apply(Expr::Kind::min, left, right);
}

Expr max(const Expr& left, const Expr& right) {
  if (always_at_most(left, right)) return right;
  return always_at_most(right, left) ? left : Expr::apply(Expr::Kind::max, left, right);
}

Expr broadcast(const Expr& left, const Expr& right) {
  const auto absorbs = [](const Expr& kept, const Expr& other) {
    if (other == 1 || kept == other || (kept.constant() && kept != 1)) return true;
    // min(n, c) with c > 1 is 1 only where n is, so n decides. Position tables are sliced like this.
    if (const auto* atom = other.lone_atom(Expr::Kind::min)) {
      return (atom->left == kept && always_at_most(2, atom->right)) ||
             (atom->right == kept && always_at_most(2, atom->left));
    }
    const auto* atom = kept.lone_atom(Expr::Kind::broadcast);
    return atom && (atom->left == other || atom->right == other);
  };
  if (absorbs(left, right)) return left;
  return absorbs(right, left) ? right : Expr::apply(Expr::Kind::broadcast, left, right);
}

}  // namespace onnxquant
