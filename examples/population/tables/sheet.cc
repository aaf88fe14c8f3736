#include "population/tables/sheet.h"

#include <algorithm>
#include <cmath>

#include "population/inputs/input_limits.h"
#include "weir/weir.h"

namespace population {
namespace {

namespace w = weir;

class NpzSheet : public Sheet {
 public:
  explicit NpzSheet(const std::filesystem::path& path) : Sheet(path), file_(path, w::Site{}) {
    members_ = file_.names();
    std::vector<std::string> names;
    names.reserve(members_.size());
    for (const std::string& member : members_) {
      const std::string last = member.substr(member.rfind('/') + 1);
      names.push_back(file_.contains(last) ? last : member);
    }
    set_names(std::move(names));
  }

 private:
  Array read(std::size_t position) const override {
    return file_.load(members_[position], {.dtype = w::f64}, w::Site{});
  }

  w::Npz file_;
  std::vector<std::string> members_;
};

}  // namespace

void Sheet::Labels::add(std::string_view text) {
  auto found = position_of.find(text);
  if (found == position_of.end()) {
    found = position_of.emplace(text, distinct.size()).first;
    distinct.emplace_back(text);
  }
  rows.push_back(found->second);
}

std::vector<std::string> Sheet::ignore(const std::vector<std::string>& names,
                                       std::string_view flag) {
  ignore_flag_ = flag;
  std::vector<std::string> held = plain_names_, present;
  for (const std::string& attribute : attributes()) held.push_back(plain_name(attribute));
  if (!provenance_.priors.empty()) held.emplace_back("priors");
  for (const std::string& name : names) {
    const std::string plain = plain_name(name);
    if (std::ranges::count(held, plain) == 0) continue;
    present.push_back(name);
    ignored_.insert(plain);
    std::ranges::replace(plain_names_, plain, std::string());
  }
  if (ignored_.contains("priors")) provenance_.priors.clear();
  return present;
}

std::string Sheet::how_to_ignore(std::string_view what) const {
  return join("Leave ", what, " out with ", ignore_flag_);
}

Column Sheet::take(std::size_t position) {
  taken_.insert(position);
  return {names_[position], read(position)};
}

std::optional<double> Sheet::setting(std::string_view plain) {
  if (ignored_.contains(plain)) return std::nullopt;
  std::optional<double> value = read_attribute(plain);
  for (const std::size_t position : positions({&plain, 1})) {
    const Column given = take(position);
    const std::int64_t count = given.values.size();
    if (count == 0 || (count > 1 && format_of(path_) == Format::npz)) {
      fail("'", plain, "' must be one number, but has shape ", given.values.shape());
    }
    if (!value) value = reshape(given.values, {-1})[0].item<double>();
    if (std::isnan(*value)) fail("'", plain, "' is nan, but must be a number");
    require(given, given.values == *value, join(*value, ", as it is above"));
  }
  return value;
}

std::vector<Sheet::Labels> Sheet::labels(Aliases aliases) {
  pass_over(aliases);
  std::vector<Labels> all;
  for (const std::size_t position : positions(aliases)) {
    all.push_back(read_labels(position));
    all.back().name = names_[position];
  }
  return all;
}

void Sheet::pass_over(Aliases aliases) {
  for (const std::size_t position : positions(aliases)) taken_.insert(position);
}

std::vector<std::string> Sheet::unread() const {
  std::vector<std::string> rest = attributes();
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (!taken_.contains(i)) rest.push_back(names_[i]);
  }
  std::erase_if(rest, [&](const std::string& name) { return ignored_.contains(plain_name(name)); });
  return rest;
}

Column Sheet::column(Aliases aliases) {
  std::optional<Column> result;
  for (const std::size_t position : positions(aliases)) {
    const Column next = take(position);
    if (!first_read_) first_read_.emplace(next.name, next.values.shape());
    const auto& [first, shape] = *first_read_;
    if (next.values.shape() != shape) {
      fail("'", next.name, "' has shape ", next.values.shape(), ", but '", first, "' has ", shape);
    }
    if (next.values.size() == 0) fail("holds no samples: '", next.name, "' has shape ", shape);
    if (result) {
      require(next, (next.values == result->values) | (isnan(next.values) & isnan(result->values)),
              join("the same as in the earlier column '", result->name, "'. ",
                   how_to_ignore("one of them")));
    } else {
      result = next;
    }
  }
  if (!result) fail("has no column '", aliases[0], "'. It holds ", listing(names_));
  return *result;
}

void Sheet::require(const Column& column, const Array& ok, std::string_view expected) const {
  if (w::all(ok).item<bool>()) return;
  const auto element = argmin(astype(reshape(ok, {-1}), w::u8)).item<std::int64_t>();
  const auto value = reshape(column.values, {-1})[element].item<double>();
  fail(place(column, element), " is ", std::isnan(value) ? std::abs(value) : value,
       ", but must be ", expected);
}

void Sheet::set_names(std::vector<std::string> names) {
  if (std::ssize(names) > limits::columns) fail("has more than ", limits::columns, " columns");
  names_ = std::move(names);
  for (const std::string& name : names_) plain_names_.push_back(plain_name(name));
}

std::vector<std::size_t> Sheet::positions(Aliases aliases) const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < plain_names_.size(); ++i) {
    if (is_among(plain_names_[i], aliases)) found.push_back(i);
  }
  return found;
}

Sheet::Labels Sheet::read_labels(std::size_t) const { return {}; }

Sheet::Labels Sheet::numbers_as_labels(std::size_t position) const {
  Labels labels;
  for (const double number : read(position).to_vector<double>()) labels.add(join(number));
  return labels;
}

std::optional<double> Sheet::read_attribute(std::string_view) const { return std::nullopt; }

std::string Sheet::place(const Column& column, std::int64_t element) const {
  if (column.values.ndim() != 2) return join(column.name, "[", element, "]");
  const std::int64_t width = column.values.shape()[1];
  return join(column.name, "[", element / width, ", ", element % width, "]");
}

std::optional<Format> format_of(const std::filesystem::path& path) {
  const std::string extension = plain_name(path.extension().string());
  constexpr std::string_view hdf5[] = {".h5", ".hdf5", ".hdf"};
  constexpr std::string_view text[] = {".txt", ".dat", ".csv", ".tsv"};
  if (extension == ".npz") return Format::npz;
  if (extension == ".json") return Format::json;
  if (is_among(extension, hdf5)) return Format::hdf5;
  if (is_among(extension, text)) return Format::text;
  return std::nullopt;
}

bool is_hierarchical(const std::filesystem::path& path) {
  return format_of(path) == Format::hdf5 || format_of(path) == Format::json;
}

std::unique_ptr<Sheet> open_npz(const std::filesystem::path& path) {
  auto sheet = std::make_unique<NpzSheet>(path);
  const double version = sheet->setting("format_version").value_or(format_version);
  if (version != format_version) {
    sheet->fail("has format_version ", version, ", and this program reads version ",
                format_version);
  }
  return sheet;
}

}  // namespace population
