// Writing .npy and .npz files.
#include <sys/resource.h>
#include <sys/stat.h>

#include <complex>
#include <csignal>
#include <map>

#include "tests/interop/io_fixture.h"
#include "tests/interop/zip_fixture.h"
#include "weir/indexing.h"
#include "weir/manipulation.h"

namespace weir::io_test {
namespace {

class Save : public FileTest {
 protected:
  fs::path path() const { return folder() / "out"; }
  auto file_count() const { return std::distance(fs::directory_iterator(folder()), {}); }
};

/// Makes writes fail past a size, as they would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &saved_);
    const rlimit lowered{bytes, saved_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lowered);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &saved_);
    (void)std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit saved_{};
};

void expect_same(const Array& found, const Array& expected) {
  EXPECT_EQ(found.shape(), expected.shape());
  EXPECT_EQ(found.dtype(), expected.dtype() == bf16 ? f32 : expected.dtype());
  EXPECT_EQ(found.to_vector<std::complex<double>>(), expected.to_vector<std::complex<double>>());
}

TEST_F(Save, WritesTheBytesThatNumPyDoes) {
  save(path(), reshape(array(ramp<double>(6)), {2, 3}));
  EXPECT_EQ(contents(path()), contents(fixture("version1.npy")));
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Save, KeepsEveryTypeAndShape) {
  std::map<std::string, Array> arrays{
      {"scalar", 2.5},   {"empty", zeros({0, 3})}, {"θ/deep", ones(std::vector(max_rank, 1))},
      {"scalar.npy", 1}, {"._hidden", true},       {"", 0.5F}};
  for (const DType dtype : {boolean, i8, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64, c128}) {
    arrays[std::string(name_of(dtype))] = array({0.0, 1.5, 100.0}, dtype);
  }
  save_npz(folder() / "all.npz", arrays);
  const std::map<std::string, Array> loaded = load_npz(folder() / "all.npz");
  EXPECT_EQ(loaded.size(), arrays.size());
  for (const auto& [name, x] : arrays) {
    SCOPED_TRACE(name);
    expect_same(loaded.at(name), x);
    save(path(), x);
    expect_same(load(path()), x);
    expect_same(load_mapped(path()), x);
  }
}

TEST_F(Save, WritesLargeViewsUnderAFullBudget) {
  const std::vector<float> values = ramp<float>(420'006);
  const Array x = array(std::span(values), {2, 3, 70'001}, f32, device());
  const std::vector<Array> views{x,
                                 transpose(x),
                                 flip(x),
                                 astype(x, f64),
                                 x[{all, Slice{1}, Slice{none, none, 2}}],
                                 broadcast_to(x[0][0][Slice{5, 8}], {50'000, 3}),
                                 broadcast_to(1.5, {3, 40'000})};
  device().set_memory_budget(device().memory().in_use);
  for (const Array& view : views) {
    save(path(), view);
    expect_same(load(path()), view);
  }
}

TEST_F(Save, CanReplaceTheFileThatItsArrayMaps) {
  save(path(), array(ramp<int>(5000)));
  const Array mapped = load_mapped(path());
  save(path(), flip(mapped));
  EXPECT_EQ(mapped.to_vector<int>(), ramp<int>(5000));
  expect_same(load(path()), flip(mapped));
}

TEST_F(Save, AFailedWriteLeavesTheOldFile) {
  write("out", "old");
  const Array x = zeros({100'000});
  ::testing::AssertionResult npy = ::testing::AssertionFailure();
  ::testing::AssertionResult npz = ::testing::AssertionFailure();
  {
    const FileSizeLimit limit(300'000);
    npy = refuses([&] { save(path(), x); }, {"cannot write", "too large"});
    npz = refuses([&] { save_npz(path(), {{"x", x}}); }, {"cannot write", "too large"});
  }
  EXPECT_TRUE(npy);
  EXPECT_TRUE(npz);
  EXPECT_THROW(save(path(), Array()), ValueError);
  EXPECT_THROW(save_npz(path(), {{"a", x}, {"b", Spec{{0}}}}), ValueError);
  EXPECT_EQ(contents(path()), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Save, KeepsLinksAndPermissions) {
  fs::create_symlink("real", path());
  save(path(), 1);
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(path(), mode);
  save(path(), 2);
  EXPECT_TRUE(fs::is_symlink(path()));
  EXPECT_EQ(fs::status(path()).permissions(), mode);
  EXPECT_EQ(load(folder() / "real").item<int>(), 2);
}

TEST_F(Save, RefusesBadPathsAndNames) {
  ASSERT_EQ(mkfifo((folder() / "pipe").c_str(), 0600), 0);
  EXPECT_TRUE(refuses([&] { save(folder() / "pipe", 1); }, {"not a regular file"}));
  EXPECT_TRUE(refuses([&] { save(folder(), 1); }, {"save_test.cc:", "it is a folder"}));
  EXPECT_TRUE(refuses([&] { save(folder() / "a/b", 1); }, {"a/b", "folder does not exist"}));
  EXPECT_TRUE(refuses([&] { save_npz(path(), {{"\xe9", 1}}); }, {R"(member '\xe9')", "UTF-8"}));
  EXPECT_TRUE(refuses([&] { save_npz(path(), {{std::string(1, '\0'), 1}}); }, {"NUL"}));
  EXPECT_TRUE(refuses([&] { save_npz(path(), {{"\xce\xbc\x1b", 1}}); }, {"control character"}));
  EXPECT_TRUE(refuses([&] { save_npz(path(), {{"../x", 1}}); }, {"out of the archive"}));
  EXPECT_TRUE(refuses([&] { save_npz(path(), {{std::string(1021, 'x'), 1}}); }, {"1024"}));
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Save, WritesAnArchiveWithAFixedDate) {
  save_npz(path(), {{"x", 1}});
  const std::string first = contents(path());
  EXPECT_EQ(first.substr(10, 4), std::string("\0\0\x21\0", 4));  // 1 January 1980, at midnight.
  save_npz(path(), {{"x", 1}});
  EXPECT_EQ(contents(path()), first);
}

TEST_F(Save, WritesAnEmptyArchive) {
  save_npz(path(), {});
  EXPECT_TRUE(load_npz(path()).empty());
}

TEST_F(Save, UsesZip64ForManyMembers) {
  std::map<std::string, Array> arrays;
  for (int i = 0; i < 66'000; ++i) arrays[std::to_string(i)] = i;
  save_npz(path(), arrays);
  const Npz file(path());
  EXPECT_EQ(file.names().size(), arrays.size());
  EXPECT_EQ(file.load("65999").item<int>(), 65'999);
  EXPECT_TRUE(refuses([&] { (void)file.load("x"); }, {"and 65950 more"}));
}

TEST_F(Save, UsesZip64ForLargeSizesAndOffsets) {
  const std::string small = contents(fixture("version1.npy"));
  const std::string large = contents(fixture("fortran.npy"));
  constexpr std::uint64_t padding = std::uint64_t{1} << 32;  // A reader ignores trailing bytes.
  write_sparse_zip(path(), {zip_entry("a.npy", small), zip_entry("b.npy", large, padding),
                            zip_entry("c.npy", small)});

  EXPECT_GT(fs::file_size(path()), padding);
  EXPECT_EQ(Npz(path()).names().size(), 3U);
  for (const auto& [name, x] : load_npz(path())) {
    EXPECT_EQ(x.to_vector<int>(), ramp<int>(name == "b" ? 24 : 6)) << name;
  }
}

}  // namespace
}  // namespace weir::io_test
