// A table in JSON is an object with a list for each column, or a list of names and a list of rows.
#include <algorithm>

#include "population/inputs/input_limits.h"
#include "population/tables/python_json.h"
#include "population/tables/tree.h"
#include "weir/weir.h"

namespace population {
namespace {

using Json = nlohmann::json;

class JsonSheet : public Sheet {
 public:
  enum class Order { by_columns, by_rows };

  /// `neighbours` are the names of the values beside the table that may describe it.
  JsonSheet(const std::filesystem::path& path, const Keys& keys, Json table, Order order,
            std::vector<std::string> neighbours)
      : Sheet(path),
        title_(excerpt(slashed(keys))),
        table_(std::move(table)),
        order_(order),
        neighbours_(std::move(neighbours)) {
    set_names(order == Order::by_rows ? parameter_names() : column_keys());
    if (order == Order::by_rows) require_whole_rows();
  }

 private:
  std::vector<std::string> column_keys() const {
    std::vector<std::string> keys;
    for (const auto& column : table_.items()) keys.push_back(column.key());
    return keys;
  }

  std::vector<std::string> parameter_names() const {
    const Json& list = table_.at("parameter_names");
    const auto is_string = [](const Json& name) { return name.is_string(); };
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_string)) {
      fail(title_, "/parameter_names must be a list of strings");
    }
    return list.get<std::vector<std::string>>();
  }

  void require_whole_rows() const {
    const Json& rows = table_.at("samples");
    if (!rows.is_array()) fail(title_, "/samples must be a list of rows");
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (rows[row].is_array() && rows[row].size() == names().size()) continue;
      fail(title_, "/samples[", row, "] must be a list of ", names().size(),
           " values, to match parameter_names");
    }
  }

  std::vector<const Json*> cells(std::size_t position) const {
    const bool by_rows = order_ == Order::by_rows;
    const Json& list = table_.at(by_rows ? "samples" : names()[position]);
    const std::string column = join(title_, "/", excerpt(names()[position]));
    if (!list.is_array()) fail(column, " must be a list");
    if (std::ssize(list) > limits::rows) fail(column, " has more than ", limits::rows, " rows");
    std::vector<const Json*> found;
    found.reserve(list.size());
    for (const Json& entry : list) found.push_back(by_rows ? &entry[position] : &entry);
    return found;
  }

  Array read(std::size_t position) const override {
    std::vector<double> values;
    for (const Json* cell : cells(position)) {
      if (!cell->is_number() && !cell->is_null()) {
        fail(title_, "/", excerpt(names()[position]), "[", values.size(), "] is ",
             excerpt(cell->dump()), ", which is not a number");
      }
      values.push_back(python_number(*cell));
    }
    return weir::array(values);
  }

  Labels read_labels(std::size_t position) const override {
    Labels labels;
    for (const Json* cell : cells(position)) {
      labels.is_text = labels.is_text || cell->is_string();
      labels.add(cell->is_string() ? cell->get<std::string>() : cell->dump());
    }
    return labels;
  }

  std::vector<std::string> attributes() const override { return neighbours_; }

  std::string place(const Column& column, std::int64_t element) const override {
    return join(title_, "/", Sheet::place(column, element));
  }

  std::string title_;
  Json table_;
  Order order_;
  std::vector<std::string> neighbours_;
};

class JsonTree : public Tree {
 public:
  explicit JsonTree(const std::filesystem::path& path)
      : path_(path), root_(read_python_json(path)) {
    if (!root_.is_object()) {
      refuse(path, "must hold one JSON object, as Bilby's and PESummary's files do");
    }
  }

  std::vector<std::string> members(const Keys& keys) const override {
    std::vector<std::string> found;
    if (const Json& node = at(keys); node.is_object()) {
      for (const auto& member : node.items()) found.push_back(member.key());
    }
    return found;
  }

  bool has_records(const Keys&) const override { return false; }

  std::string text(const Keys& keys) const override {
    const Json& node = at(keys);
    const Json& value = node.is_array() && node.size() == 1 ? node[0] : node;
    if (value.is_string()) return value.get<std::string>();
    return value.is_object() ? value.dump() : "";
  }

  std::unique_ptr<Sheet> open_columns(const Keys& keys, Surroundings surroundings) override {
    std::vector<std::string> neighbours;
    if (surroundings == Surroundings::related) neighbours = members({});
    return std::make_unique<JsonSheet>(path_, keys, release(keys), JsonSheet::Order::by_columns,
                                       std::move(neighbours));
  }

  std::unique_ptr<Sheet> open_matrix(const Keys& keys) override {
    std::vector<std::string> neighbours = members(keys);
    return std::make_unique<JsonSheet>(path_, keys, release(keys), JsonSheet::Order::by_rows,
                                       std::move(neighbours));
  }

 private:
  const Json& at(const Keys& keys) const {
    static const Json absent;
    const Json* node = &root_;
    for (const std::string& key : keys) node = node->contains(key) ? &node->at(key) : &absent;
    return *node;
  }

  Json release(const Keys& keys) {
    Json* node = &root_;
    for (const std::string& key : keys) node = &node->at(key);
    return std::move(*node);
  }

  std::filesystem::path path_;
  Json root_;
};

}  // namespace

std::unique_ptr<Sheet> open_json_event(const std::filesystem::path& path,
                                       const std::vector<std::string>& labels) {
  JsonTree tree(path);
  return open_analysis(tree, path, labels);
}

}  // namespace population
