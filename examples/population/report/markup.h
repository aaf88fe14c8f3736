// Text and numbers for HTML and SVG.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace population::markup {

/// Makes any text safe, in an element or in an attribute.
std::string escaped(std::string_view text);

class Attribute {
 public:
  Attribute(std::string_view name, std::string_view value);
  Attribute(std::string_view name, double pixels);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// The `content` is markup, and is not escaped.
std::string element(std::string_view tag, std::initializer_list<Attribute> attributes,
                    std::string_view content = {});

/// Escapes a label for SVG, lowering what is in "_{}" and raising what is in "^{}".
std::string typeset(std::string_view label);

/// A length to a tenth of a pixel.
std::string coordinate(double pixels);

/// Rounds to a multiple of 10^place. Very great and very small numbers get an exponent.
std::string rounded(double value, int place);

/// The place of the second digit of a positive `spread`.
int place_for(double spread);

/// Up to six digits, for a number that has no spread.
std::string plain(double value);

}  // namespace population::markup
