#include "interop/files/npy_header.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>

#include "interop/files/file_kind.h"

namespace weir::interop {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr char foreign_order = native_order == '<' ? '>' : '<';

struct TypeCode {
  std::string_view code;
  DType dtype;
  std::size_t size;
};

// Where a DType has several rows, the writer uses the first.
constexpr auto type_codes = std::to_array<TypeCode>({{"b1", boolean, 1},
                                                     {"i1", i8, 1},
                                                     {"u1", u8, 1},
                                                     {"i4", i32, 4},
                                                     {"u4", u32, 4},
                                                     {"i8", i64, 8},
                                                     {"u8", u64, 8},
                                                     {"f2", f16, 2},
                                                     {"f4", f32, 4},
                                                     {"f8", f64, 8},
                                                     {"c8", c64, 8},
                                                     {"c16", c128, 16},
                                                     {"i2", i32, 2},
                                                     {"u2", u32, 2},
                                                     {"?", boolean, 1}});

std::string_view describe_unsupported(std::string_view code) {
  if (code == "f12" || code == "f16" || code == "c24" || code == "c32") return "long doubles";
  const bool sized = code.find_first_not_of("0123456789", 1) == std::string_view::npos;
  if (code.starts_with("M8") || code.starts_with("m8")) return "dates or durations";
  switch (code.empty() || !sized ? '\0' : code.front()) {
    case 'O': return "pickled Python objects";
    case 'S':
    case 'U': return "strings";
    case 'V': return "raw bytes";
    default: return "elements of an unknown type";
  }
}

StoredType stored_type(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const TypeCode& row : type_codes) {
    if (row.code == code) return {row.dtype, row.size, row.size > 1 && descr[0] == foreign_order};
  }
  fail("it holds ", describe_unsupported(code), " (dtype ", quote(descr),
       "), and weir reads only booleans, integers and floats of up to 64 bits");
}

/// Parses as much of Python's literal syntax as a header of a plain array can use.
class DictionaryParser {
 public:
  explicit DictionaryParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    expect("{");
    while (!accept("}")) {
      entry();
      if (!next_is("}")) expect(",");
    }
    skip_space();
    if (!rest_.empty()) expected("nothing more");
    if (!stored_) fail("its header has no 'descr'");
    if (!fortran_order_) fail("its header has no 'fortran_order'");
    if (!shape_) fail("its header has no 'shape'");
    return {*stored_, *shape_, *fortran_order_};
  }

 private:
  void entry() {
    const std::string_view key = string();
    expect(":");
    if (key == "descr") {
      stored_ = type();
    } else if (key == "fortran_order") {
      fortran_order_ = truth();
    } else if (key == "shape") {
      shape_ = shape();
    } else {
      fail("its header has the unknown key ", quote(key));
    }
  }

  StoredType type() {
    if (next_is("[") || next_is("(") || next_is("{")) {
      fail("it holds records (a structured dtype). Save each field as an array of its own");
    }
    return stored_type(string());
  }

  bool truth() {
    if (accept("True")) return true;
    if (!accept("False")) expected("True or False");
    return false;
  }

  Shape shape() {
    Shape sizes;
    // Sizes of zero are left out, because the strides of an empty array must not overflow either.
    std::int64_t product = 1;
    expect("(");
    while (!accept(")")) {
      const std::int64_t size = axis_size();
      if (sizes.rank() == max_rank) fail("it has more than ", max_rank, " axes, the limit");
      if (size > max_elements / product) too_large();
      product *= std::max<std::int64_t>(size, 1);
      sizes.push_back(size);
      if (!next_is(")")) expect(",");
    }
    return sizes;
  }

  std::int64_t axis_size() {
    if (next_is("-")) fail("its shape has a negative size");
    std::int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error == std::errc::result_out_of_range) too_large();
    if (error != std::errc{}) expected("the size of an axis");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long.
    return size;
  }

  std::string_view string() {
    accept("u");  // Python 2's unicode.
    if (!next_is("'") && !next_is("\"")) expected("a string");
    const std::size_t close = rest_.find(rest_.front(), 1);
    if (close == std::string_view::npos) expected("a string that ends");
    const std::string_view content = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    return content;
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool next_is(std::string_view token) {
    skip_space();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!next_is(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(quote(token));
  }

  [[noreturn]] void expected(std::string_view what) const {
    fail("its header is damaged: expected ", what, " at ",
         rest_.empty() ? "its end" : quote(rest_, 20));
  }

  [[noreturn]] static void too_large() {
    fail("its shape has more than 2^", std::countr_zero(std::uint64_t{max_elements}),
         " elements, the limit");
  }

  std::string_view rest_;
  std::optional<StoredType> stored_;
  std::optional<bool> fortran_order_;
  std::optional<Shape> shape_;
};

std::string read_header_part(Reader& in, std::size_t count) {
  if (count > in.remaining()) fail("it is truncated, inside its header");
  return in.read_up_to(count);
}

std::string read_dictionary(Reader& in) {
  const std::string magic = in.read_up_to(npy_magic.size());
  if (magic != npy_magic) fail_wrong_kind(magic + in.read_up_to(sniffed_bytes), ".npy");

  const std::uint64_t major = little_endian(read_header_part(in, 1));
  const std::uint64_t minor = little_endian(read_header_part(in, 1));
  if (major < 1 || major > 3 || minor != 0) {
    fail("its format version is ", major, ".", minor, ", and weir reads 1.0, 2.0 and 3.0");
  }
  const std::size_t width = major == 1 ? 2 : 4;
  const std::uint64_t length = little_endian(read_header_part(in, width));
  if (length > max_npy_header_bytes) {
    fail("its header takes ", length, " bytes, and the limit is ", max_npy_header_bytes);
  }
  std::string dictionary = read_header_part(in, length);
  // A text-mode copy turned the final \n into \r\n. The header would still parse, but every
  // element would be read one byte off.
  if (dictionary.ends_with('\r')) {
    fail("it is damaged: its line ends were converted as if it were text. Copy it as binary");
  }
  return dictionary;
}

}  // namespace

NpyHeader read_npy_header(Reader& in) {
  const NpyHeader header = DictionaryParser(read_dictionary(in)).parse();
  const std::uint64_t needed = header.shape.elements() * header.stored.size;
  if (needed > in.remaining()) {
    fail("it is truncated: the shape ", header.shape, " needs ", needed, " bytes of data, and ",
         in.remaining(), " follow the header");
  }
  return header;
}

std::string format_npy_header(DType dtype, const Shape& shape) {
  const TypeCode& row = *std::ranges::find(type_codes, dtype, &TypeCode::dtype);
  std::string dictionary = absl::StrFormat(
      "{'descr': '%c%s', 'fortran_order': False, 'shape': (%s%s), }",
      row.size == 1 ? '|' : native_order, row.code, absl::StrJoin(shape.begin(), shape.end(), ", "),
      shape.rank() == 1 ? "," : "");

  // Padding aligns the elements, so that the file can be mapped.
  constexpr std::size_t alignment = 64;
  constexpr std::size_t preamble = npy_magic.size() + 4;
  dictionary.append(alignment - 1 - (preamble + dictionary.size()) % alignment, ' ');
  dictionary += '\n';

  const std::string version_and_length{1, 0, static_cast<char>(dictionary.size() % 256),
                                       static_cast<char>(dictionary.size() / 256)};
  return std::string(npy_magic) + version_and_length + dictionary;
}

}  // namespace weir::interop
