// Reads Stan's JSON data.
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>

#include "example.h"

namespace {

using Json = nlohmann::ordered_json;

constexpr std::uintmax_t max_bytes = 64 * w::MiB;
constexpr int max_nesting = 8;

void gather(const Json& item, const w::Shape& shape, int axis, const std::string& place,
            std::vector<double>& numbers) {
  if (axis == shape.rank()) {
    if (!item.is_number()) {
      throw std::runtime_error(place + " is of type " + item.type_name() + ", and not a number");
    }
    numbers.push_back(item.get<double>());
    return;
  }
  if (!item.is_array() || std::ssize(item) != shape[axis]) {
    throw std::runtime_error(place + " is not a list of " + std::to_string(shape[axis]) +
                             ", as the first is");
  }
  for (std::size_t i = 0; i < item.size(); ++i) {
    gather(item[i], shape, axis + 1, place + '[' + std::to_string(i) + ']', numbers);
  }
}

Array array_of(const Json& value, const std::string& name) {
  w::Shape shape;
  for (const Json* item = &value; item->is_array(); item = &item->front()) {
    shape.push_back(std::ssize(*item));
    if (item->empty()) break;
  }
  std::vector<double> numbers;
  gather(value, shape, 0, Json(name).dump(), numbers);
  return w::array(std::span(numbers), shape);
}

Json parse(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  if (error) throw std::runtime_error(error.message());
  if (bytes > max_bytes)
    throw std::runtime_error("it is larger than " + w::format_bytes(max_bytes));
  std::set<std::string> names;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > max_nesting + 1) {
      throw std::runtime_error("it nests more than " + std::to_string(max_nesting) + " lists");
    }
    if (event == Json::parse_event_t::key && !names.insert(parsed.get<std::string>()).second) {
      throw std::runtime_error(parsed.dump() + " is given twice");
    }
    return true;
  };
  return Json::parse(std::ifstream(path), watch, true, /*ignore_comments=*/true);
}

}  // namespace

st::Values read_data(const std::filesystem::path& path) try {
  const Json all = parse(path);
  if (!all.is_object()) throw std::runtime_error("it is not an object of names and values");
  st::Values data;
  for (const auto& [name, value] : all.items()) data.add(name, array_of(value, name), {});
  return data;
} catch (const std::exception& error) {
  throw w::FileError(path.string() + ": " + error.what());
}
