#include "tests/support/numpy_fixture.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "tests/support/files.h"
#include "weir/creation.h"
#include "weir/io.h"

namespace weir::test {

/// A fixture is kept in plain vectors, so that the memory tracker does not count it.
struct Fixture {
  std::vector<double> floats;
  std::vector<std::int64_t> integers;
  std::string lines;
};

namespace {

const std::vector<Fixture>& fixtures() {
  static const std::vector<Fixture> loaded = [] {
    // The GPU bundle runs the tests far from their sources.
    const char* moved = std::getenv("WEIR_TEST_OPERATIONS");  // NOLINT(concurrency-mt-unsafe)
    std::vector<Fixture> all;
    for (const auto& entry : std::filesystem::directory_iterator(
             moved != nullptr ? moved : test_file("numpy/operations"))) {
      const Npz file(entry.path());
      const auto text = file.load("lines").to_vector<std::uint8_t>();
      all.push_back({file.load("floats").to_vector<double>(),
                     file.load("integers").to_vector<std::int64_t>(),
                     {text.begin(), text.end()}});
    }
    return all;
  }();
  return loaded;
}

}  // namespace

DType Record::next_dtype() {
  const std::string name = next();
  for (const DType dtype : {boolean, i8, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64, c128}) {
    if (name_of(dtype) == name) return dtype;
  }
  throw std::runtime_error("the fixture has no type " + name);
}

Record::Values Record::next_values() {
  const auto rank = next<int>();
  if (rank < 0) return {};
  Shape shape;
  while (shape.rank() < rank) shape.push_back(next<std::int64_t>());
  const DType dtype = next_dtype();
  const auto start = next<std::size_t>();
  const auto taken = [&](const auto& pool) {
    return array(std::span(pool).subspan(start, shape.elements()), shape);
  };
  if (is_complex(dtype))
    return {array(MemoryView{fixture_->floats.data() + start, c128, shape}), dtype};
  return {is_floating(dtype) ? taken(fixture_->floats) : taken(fixture_->integers), dtype};
}

Array Record::next_array() {
  const Values values = next_values();
  return copy(astype(values.wide, values.dtype));
}

std::string Record::rest() {
  std::string text;
  std::getline(words_.ignore(), text);
  std::replace(text.begin(), text.end(), '|', '\n');
  return text;
}

std::vector<Record> records(std::string_view kind) {
  const std::string start = '\n' + std::string(kind) + ' ';
  std::vector<Record> found;
  for (const Fixture& fixture : fixtures()) {
    const std::string& lines = fixture.lines;
    for (std::size_t i = lines.find(start); i != std::string::npos; i = lines.find(start, i)) {
      i += start.size();
      found.emplace_back(fixture, lines.substr(i, lines.find('\n', i) - i));
    }
  }
  return found;
}

}  // namespace weir::test
