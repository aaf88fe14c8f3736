// Reading .npz files.
#include <absl/strings/str_replace.h>
#include <complex>

#include <cstdint>
#include <map>
#include <thread>
#include <tuple>
#include <utility>

#include "tests/interop/io_fixture.h"
#include "tests/interop/zip_fixture.h"

namespace weir::io_test {
namespace {

using Names = std::vector<std::string>;

class LoadNpz : public FileTest {
 protected:
  fs::path archive(const std::vector<std::pair<std::string, std::string>>& entries) const {
    std::vector<interop::NewZipEntry> made;
    made.reserve(entries.size());
    for (const auto& [name, bytes] : entries) made.push_back(zip_entry(name, bytes));
    write_sparse_zip(folder() / "made.npz", made);
    return folder() / "made.npz";
  }

  /// A fixture with some bytes replaced, `offset` after the first `mark`.
  fs::path patched(std::string_view name, std::string_view mark, std::size_t offset,
                   std::string_view bytes) const {
    std::string content = contents(fixture(name));
    return write("bad.npz", content.replace(content.find(mark) + offset, bytes.size(), bytes));
  }
};

TEST_F(LoadNpz, NamesWithControlCharactersOpenFromEveryRelease) {
  const Npz old(fixture("control_name_4bc9838.npz"));
  EXPECT_EQ(old.load("bell\a").to_vector<double>(), (std::vector<double>{1, 2}));
  EXPECT_EQ(old.load("\xce\xbc\x1b").item<double>(), 3);
  EXPECT_EQ(old.load("plain").item<double>(), 4);
  save_npz(folder() / "new.npz", {{"bell\a", 5.0}});
  EXPECT_EQ(Npz(folder() / "new.npz").load("bell\a").item<double>(), 5);
}

void expect_grid_and_count(const Npz& file) {
  EXPECT_EQ(file.load("grid").shape(), Shape(2, 3));
  EXPECT_EQ(file.load("grid").to_vector<double>(), ramp<double>(6));
  EXPECT_EQ(file.load("count").item<int>(), 7);
}

TEST_F(LoadNpz, ReadsEachKindOfArchive) {
  for (const char* name : {"stored.npz", "deflated.npz", "streamed.npz", "zip64.npz"}) {
    SCOPED_TRACE(name);
    const Npz file(fixture(name));
    EXPECT_EQ(file.names(), (Names{"grid", "count"}));
    EXPECT_TRUE(file.contains("grid"));
    EXPECT_TRUE(file.contains("grid.npy"));
    EXPECT_FALSE(file.contains("gri"));
    expect_grid_and_count(file);
    expect_grid_and_count(Npz(write("padded.npz", contents(fixture(name)) + "\n")));
  }
}

TEST_F(LoadNpz, PassesOverWhatZipToolsAdd) {
  const Npz file(fixture("rezipped.npz"));
  EXPECT_EQ(file.names(), (Names{"run/grid", "run/count"}));
  expect_grid_and_count(file);
  EXPECT_EQ(load_npz(fixture("rezipped.npz")).at("run/count").item<int>(), 7);
}

TEST_F(LoadNpz, ReadsEveryTypeInBothByteOrders) {
  const std::map<std::string, Array> arrays = load_npz(fixture("types.npz"));
  const std::vector<std::tuple<std::string, DType, double>> types{
      {"i1", i8, -2},  {"u1", u8, 254},         {"i2", i32, -2}, {"u2", u32, 65534},
      {"i4", i32, -2}, {"u4", u32, 0x1p32 - 2}, {"i8", i64, -2}, {"u8", u64, 0x1p64},
      {"f2", f16, -2}, {"f4", f32, -2},         {"f8", f64, -2}};
  for (const auto& [code, dtype, last] : types) {
    for (const std::string& name : {"little_" + code, "big_" + code}) {
      EXPECT_EQ(arrays.at(name).dtype(), dtype) << name;
      EXPECT_EQ(arrays.at(name).to_vector<double>(), (std::vector<double>{0, 1, 100, last}))
          << name;
    }
  }
  for (const std::string name : {"little_c8", "big_c8", "little_c16", "big_c16"}) {
    EXPECT_EQ(arrays.at(name).dtype(), name.ends_with("c8") ? c64 : c128);
    EXPECT_EQ(arrays.at(name).to_vector<std::complex<double>>(),
              (std::vector<std::complex<double>>{{1, -2}, {0, 0.5}}))
        << name;
  }
  EXPECT_THROW((void)Npz(fixture("types.npz")).load("big_c8", {.dtype = f64}), TypeError);
  EXPECT_EQ(arrays.at("big_u8").to_vector<std::uint64_t>().back(), ~std::uint64_t{1});
  EXPECT_EQ(arrays.at("little_b1").dtype(), boolean);
  EXPECT_EQ(arrays.at("little_b1").to_vector<int>(), (std::vector{0, 1, 1, 1}));
  EXPECT_EQ(arrays.at("scalar").item<float>(), 2.5F);
  EXPECT_EQ(arrays.at("empty").shape(), Shape(2, 0, 3));
}

TEST_F(LoadNpz, InflatesAcrossChunksOnSeveralThreads) {
  std::vector<int> expected = ramp<int>(300'000);
  for (int& value : expected) value %= 7;
  const Npz file(fixture("long.npz"));
  std::vector<std::jthread> threads;
  for (const DType dtype : {i32, u8, f64}) {
    threads.emplace_back([&, dtype] {
      const Array x = file.load("ramp", {.dtype = dtype, .device = device()});
      EXPECT_EQ(x.dtype(), dtype);
      EXPECT_EQ(x.device(), device());
      EXPECT_EQ(x.to_vector<int>(), expected);
    });
  }
}

TEST_F(LoadNpz, AnUnsupportedMemberHurtsOnlyWhenAskedFor) {
  const Npz file(fixture("unsupported.npz"));
  EXPECT_EQ(file.load("grid").size(), 6);
  for (const std::string name : {"strings", "objects", "records", "dates"}) {
    EXPECT_TRUE(file.contains(name));
    EXPECT_TRUE(refuses([&] { (void)file.load(name); },
                        {"unsupported.npz', member '" + name + "': it holds", " " + name + " "}));
  }
  device().reset_peak();
  EXPECT_TRUE(refuses([&] { (void)load_npz(fixture("unsupported.npz"), {.device = device()}); },
                      {"member 'strings'"}));
  EXPECT_EQ(device().memory().peak, 0U);
}

TEST_F(LoadNpz, AMissingNameListsTheOthers) {
  EXPECT_TRUE(refuses([] { (void)Npz(fixture("stored.npz")).load("mass"); },
                      {"npz_test.cc:", "stored.npz", "member 'mass'", "has 'grid', 'count'."}));
  EXPECT_TRUE(refuses([&] { (void)Npz(archive({{"a\nb.npy", ""}})).load("x"); }, {R"('a\nb')"}));
  EXPECT_TRUE(refuses([&] { (void)Npz(archive({})).load("x"); }, {"has none"}));
}

TEST_F(LoadNpz, TheLaterOfTwoEntriesCounts) {
  // libzip does not write one name twice, so the second entry is renamed afterwards.
  const std::string bytes = contents(archive(
      {{"x.npy", contents(fixture("version1.npy"))}, {"y.npy", contents(fixture("fortran.npy"))}}));
  const Npz file(write("twice.npz", absl::StrReplaceAll(bytes, {{"y.npy", "x.npy"}})));
  EXPECT_EQ(file.names(), Names{"x"});
  EXPECT_EQ(file.load("x").size(), 24);
}

TEST_F(LoadNpz, NamesFilesOfOtherKinds) {
  const auto refused = [](const fs::path& path, std::string_view cause) {
    return refuses([&] { (void)Npz(path); }, {path.native(), cause});
  };
  EXPECT_TRUE(refused(fixture("version1.npy"), "not a .npz file. Read it with load"));
  EXPECT_TRUE(refused(write("x.npz", "\x89HDF\r\n\x1a\n"), "an HDF5 file"));
  EXPECT_TRUE(refused(write("x.npz", ""), "it is empty"));
  EXPECT_TRUE(refused(folder() / "absent.npz", "No such file"));
  EXPECT_TRUE(refused(archive({{"xl/workbook.xml", "<workbook/>"}}), "without .npy files"));
  EXPECT_TRUE(refused(archive({{std::string(2000, 'x'), ""}}), "limit is 1024"));
  EXPECT_TRUE(refused(patched("stored.npz", "PK\5\6", 4, {"\1\0\1", 3}), "split zip archive"));
  EXPECT_TRUE(refused(patched("zip64.npz", "PK\6\6", 36, "\1"), "limit is 100000"));
}

TEST_F(LoadNpz, RefusesFalseClaimsBeforeAllocating) {
  const auto refused = [&](const fs::path& path, std::string_view cause) {
    return refuses([&] { (void)load_npz(path, {.device = device()}); }, {"member 'grid'", cause});
  };
  const std::string_view record = "PK\1\2";
  device().reset_peak();
  EXPECT_TRUE(refused(patched("stored.npz", record, 8, "\1"), "encrypted"));
  EXPECT_TRUE(refused(patched("stored.npz", record, 10, "\x0c"), "bzip2"));
  EXPECT_TRUE(refused(patched("stored.npz", record, 23, "\1"), "past the end"));
  EXPECT_TRUE(refused(patched("stored.npz", record, 27, "\1"), "cannot hold"));
  EXPECT_TRUE(refused(patched("deflated.npz", record, 27, "\1"), "cannot hold"));
  EXPECT_TRUE(refused(patched("stored.npz", record, 42, "\1"), "not at byte 1"));
  EXPECT_TRUE(refused(patched("stored.npz", "grid.npy", 0, "G"), "different names"));
  EXPECT_TRUE(refused(patched("stored.npz", "(2, 3)", 1, "9"), "needs 216 bytes"));
  EXPECT_TRUE(refused(archive({{"grid.npy", ""}}), "it is empty"));
  EXPECT_EQ(device().memory().peak, 0U);
}

TEST_F(LoadNpz, ChecksTheChecksum) {
  const Npz file(patched("stored.npz", "\x93NUMPY", 130, "\1"));
  EXPECT_TRUE(refuses([&] { (void)file.load("grid", {.device = device()}); }, {"checksum"}));
  EXPECT_EQ(device().memory().in_use, 0U);
  EXPECT_EQ(file.load("count").item<int>(), 7);
  // A smaller shape would read well enough, but for the checksum of the whole member.
  EXPECT_TRUE(
      refuses([&] { (void)load_npz(patched("stored.npz", "(2, 3)", 1, "1")); }, {"checksum"}));
}

TEST_F(LoadNpz, CanBeReadAgainAfterAFailedRead) {
  const std::string good = contents(fixture("stored.npz"));
  const fs::path path = write("x.npz", good);
  const Npz file(path);
  fs::resize_file(path, 100);
  EXPECT_TRUE(refuses([&] { (void)file.load("grid"); }, {"truncated after it was opened"}));
  std::ofstream(path, std::ios::binary) << good;
  expect_grid_and_count(file);
}

TEST_F(LoadNpz, RefusesEveryTruncation) {
  const std::string good = contents(fixture("zip64.npz"));
  for (std::size_t size = 1; size < good.size(); ++size) {
    EXPECT_TRUE(refuses([&] { (void)Npz(write("x.npz", good.substr(0, size))); }, {"truncated"}));
  }
  const fs::path path = write("x.npz", good);
  const Npz file(path);
  fs::resize_file(path, 100);
  EXPECT_TRUE(refuses([&] { (void)file.load("grid"); }, {"truncated after it was opened"}));
}

TEST_F(LoadNpz, NoChangedByteIsMisread) {
  for (const char* name : {"stored.npz", "deflated.npz", "zip64.npz"}) {
    const std::string good = contents(fixture(name));
    for (std::size_t at = 0; at < good.size(); ++at) {
      SCOPED_TRACE(::testing::Message() << name << ", byte " << at);
      std::string bad = good;
      bad[at] = static_cast<char>(bad[at] ^ 1 << at % 8);
      try {
        expect_grid_and_count(Npz(write("x.npz", bad)));
      } catch (const FileError&) {
        continue;
      }
    }
  }
}

}  // namespace
}  // namespace weir::io_test
