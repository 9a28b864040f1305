#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace onnxquant {

/// A symbolic integer in one canonical form: a sum of products of atoms. An atom is a symbol, which stands for a
/// size and so is never negative, or a floor division, minimum, maximum or broadcast of two expressions.
/// Arithmetic throws `std::range_error` on overflow, on division by zero, and where a result grows unreadably long.
class Expr {
 public:
  Expr() = default;
  Expr(std::int64_t value);  // NOLINT(google-explicit-constructor): so that `size + 1` reads as arithmetic.
  static Expr symbol(const std::string& name);

  [[nodiscard]] std::optional<std::int64_t> constant() const;
  [[nodiscard]] std::string text() const;

  /// Computes the value for the given symbol values. Returns nullopt if a symbol has no value.
  [[nodiscard]] std::optional<std::int64_t> evaluate(const std::map<std::string, std::int64_t>& symbols) const;

  friend Expr operator+(const Expr& left, const Expr& right);
  friend Expr operator-(const Expr& left, const Expr& right);
  friend Expr operator*(const Expr& left, const Expr& right);
  friend bool operator==(const Expr& left, const Expr& right);
  friend Expr floor_div(const Expr& left, const Expr& right);
  friend Expr min(const Expr& left, const Expr& right);
  friend Expr max(const Expr& left, const Expr& right);

  /// Returns the size that two sizes broadcast to, assuming that they are compatible.
  friend Expr broadcast(const Expr& left, const Expr& right);

  /// Whether `left <= right` for all values of the symbols. Also returns false if that cannot be proved.
  friend bool always_at_most(const Expr& left, const Expr& right);

 private:
  enum class Kind { symbol, floor_div, min, max, broadcast };
  struct Atom;
  using Factors = std::vector<std::shared_ptr<const Atom>>;
  struct Term {
    Factors factors;
    std::int64_t coefficient = 0;
  };

  explicit Expr(std::vector<Term> terms);
  static Expr apply(Kind kind, Expr left, Expr right);
  [[nodiscard]] const Atom* lone_atom(Kind kind) const;
  [[nodiscard]] bool has_no_negative_term() const;
  [[nodiscard]] std::optional<Expr> divided_exactly(const Term& divisor) const;
  [[nodiscard]] Expr floor_divided(std::int64_t divisor) const;
  [[nodiscard]] std::string operand_text() const;

  std::vector<Term> terms_;  // Sorted by their factors, with the constant last; none has a zero coefficient.
};

}  // namespace onnxquant
