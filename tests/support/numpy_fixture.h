// What NumPy gave, as tools/make_operation_fixture.py wrote it down.
#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "weir/array.h"

namespace weir::test {

struct Fixture;

/// One line of a fixture, which is read from left to right.
class Record {
 public:
  Record(const Fixture& fixture, const std::string& line) : fixture_(&fixture), words_(line) {}

  template <class T = std::string>
  T next() {
    T value{};
    words_ >> value;
    return value;
  }

  /// An array, and the type that it stands for. Its values are c128, f64 or i64, and so not yet
  /// rounded. It has no value where NumPy raised an exception.
  struct Values {
    Array wide;
    DType dtype = f64;
  };
  Values next_values();
  Array next_array();
  DType next_dtype();

  /// What is left of the line, with its line breaks restored.
  std::string rest();

 private:
  const Fixture* fixture_;
  std::istringstream words_;
};

/// The lines that start with this word, without it.
std::vector<Record> records(std::string_view kind);

}  // namespace weir::test
