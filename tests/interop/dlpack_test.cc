#include "weir/dlpack.h"

#include <array>

#include "core/array/array_state.h"
#include "interop/dlpack/dlpack_abi.h"
#include "tests/support/helpers.h"

namespace weir::test {
namespace {

using Tensor = std::shared_ptr<DLManagedTensorVersioned>;

Tensor held(DLManagedTensorVersioned* tensor) {
  return {tensor, [](DLManagedTensorVersioned* done) { done->deleter(done); }};
}

bool is_read_only(const Tensor& tensor) {
  return (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
}

/// Another library's column-major matrix, which starts one element into its buffer.
struct Producer {
  std::array<double, 7> data{-1, 0, 3, 1, 4, 2, 5};
  std::array<std::int64_t, 2> shape{2, 3}, strides{1, 2};
  int deletions = 0;
  DLManagedTensorVersioned tensor{
      {1, 3},
      this,
      [](DLManagedTensorVersioned* self) {
        ++static_cast<Producer*>(self->manager_ctx)->deletions;
      },
      0,
      {data.data(), {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, shape.data(), strides.data(), 8}};
};

TEST(DlpackImport, BorrowsUntilTheLastViewIsGone) {
  Producer producer;
  Array x = from_dlpack(&producer.tensor);
  EXPECT_THAT(values(x), ElementsAre(0, 1, 2, 3, 4, 5));
  Array row = x[1];
  x = Array();
  producer.data[2] = 9;
  EXPECT_THAT(values(row), ElementsAre(9, 4, 5));
  EXPECT_EQ(producer.deletions, 0);
  row = Array();
  EXPECT_EQ(producer.deletions, 1);
}

TEST(DlpackImport, TakesNullStridesAndANullDeleter) {
  Producer producer;
  DLManagedTensor legacy{producer.tensor.dl_tensor, nullptr, nullptr};
  legacy.dl_tensor.strides = nullptr;
  EXPECT_THAT(values(from_dlpack(&legacy)), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST(DlpackImport, WritesUnlessReadOnly) {
  Producer producer;
  const auto twice = jit([](const Array& x) { return 2 * x; });
  twice.into(from_dlpack(&producer.tensor), counting({2, 3}));
  EXPECT_THAT(producer.data, ElementsAre(-1, 0, 6, 2, 8, 4, 10));
  producer.tensor.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  EXPECT_THROW(twice.into(from_dlpack(&producer.tensor), counting({2, 3})), ValueError);
}

template <class E>
void expect_refused(void (*spoil)(DLManagedTensorVersioned&), const char* words) {
  Producer producer;
  spoil(producer.tensor);
  EXPECT_THAT(message_of<E>([&] { return from_dlpack(&producer.tensor); }),
              AllOf(HasSubstr("dlpack_test.cc"), HasSubstr(words)));
  EXPECT_EQ(producer.deletions, 1);
}

TEST(DlpackImport, DeletesWhatItRefuses) {
  expect_refused<ValueError>([](auto& t) { t.version.major = 2; }, "DLPack 2");
  expect_refused<TypeError>([](auto& t) { t.dl_tensor.dtype.code = kDLOpaqueHandle; }, "code 3");
  expect_refused<TypeError>([](auto& t) { t.dl_tensor.dtype.lanes = 4; }, "4 lanes");
  expect_refused<DeviceError>([](auto& t) { t.dl_tensor.device.device_type = kDLROCM; }, "is 10");
  expect_refused<ShapeError>([](auto& t) { t.dl_tensor.ndim = 17; }, "not 17");
  expect_refused<ShapeError>([](auto& t) { t.dl_tensor.shape[0] = -2; }, "-2");
  expect_refused<ValueError>([](auto& t) { t.dl_tensor.shape = nullptr; }, "shape is null");
  expect_refused<ValueError>([](auto& t) { t.dl_tensor.data = nullptr; }, "address is null");
  expect_refused<ValueError>([](auto& t) { t.dl_tensor.byte_offset = 3; }, "not aligned");
  EXPECT_THROW((void)from_dlpack(static_cast<DLManagedTensor*>(nullptr)), ValueError);
}

TEST(DlpackExport, SharesEachTypeAndView) {
  for (const DType dtype : {boolean, i8, u8, i32, u32, i64, u64, f16, bf16, f32, f64, c64, c128}) {
    const Array x = copy(astype(counting({3, 4}), dtype));
    for (const Array& view : {x, transpose(x), flip(x), x[{1, 2}], broadcast_to(x[0], {2, 4})}) {
      for (const Array& back :
           {from_dlpack(to_dlpack(view)), from_dlpack(to_legacy_dlpack(view))}) {
        EXPECT_EQ(back.dtype(), dtype);
        EXPECT_EQ(back.shape(), view.shape());
        EXPECT_EQ(core::data(back), core::data(view));
        EXPECT_TRUE(all(back == view).item<bool>());
      }
    }
  }
}

TEST(DlpackExport, DescribesTheArray) {
  const Tensor tensor = held(to_dlpack(ones({2, 1, 3}, bf16, cpu(1))));
  const DLTensor& t = tensor->dl_tensor;
  EXPECT_EQ(tensor->version.major, 1);
  EXPECT_EQ(t.device.device_type, kDLCPU);
  EXPECT_EQ(t.device.device_id, 0);
  EXPECT_EQ(t.dtype.code, kDLBfloat);
  EXPECT_EQ(t.dtype.bits, 16);
  EXPECT_THAT(std::vector(t.strides, t.strides + t.ndim), ElementsAre(3, 3, 1));
  EXPECT_EQ(held(to_dlpack(zeros({0, 3})))->dl_tensor.data, nullptr);
  EXPECT_EQ(*static_cast<double*>(held(to_dlpack(2.5))->dl_tensor.data), 2.5);
}

TEST(DlpackExport, IsNeverDonatedOrOverwritten) {
  const std::size_t before = cpu().memory().in_use;
  Array x = ones({100}, f64, cpu());
  Tensor tensor = held(to_dlpack(x));
  x = update(std::move(x), 0, 5.0);
  EXPECT_EQ(*static_cast<double*>(tensor->dl_tensor.data), 1);
  tensor = held(to_dlpack(x));
  jit([](const Array& y) { return y + 1; }).into(x, x);
  x = Array();
  EXPECT_EQ(*static_cast<double*>(tensor->dl_tensor.data), 5);
  EXPECT_GT(cpu().memory().in_use, before);
  tensor.reset();
  EXPECT_EQ(cpu().memory().in_use, before);
}

TEST(DlpackExport, IsWritableOnlyIfNoValueWouldChange) {
  Array x = ones({4});
  EXPECT_TRUE(is_read_only(held(to_dlpack(x))));
  EXPECT_TRUE(is_read_only(held(to_dlpack(x[Slice{1, 3}]))));
  EXPECT_FALSE(is_read_only(held(to_dlpack(std::move(x)))));
  EXPECT_FALSE(x.has_value());
  std::vector<double> host(4);
  EXPECT_FALSE(is_read_only(held(to_dlpack(borrow(std::span(host))))));
  EXPECT_TRUE(is_read_only(held(to_dlpack(borrow(std::span(std::as_const(host)))))));
  EXPECT_TRUE(is_read_only(held(to_dlpack(broadcast_to(borrow(std::span(host)), {2, 4})))));
}

TEST(DlpackExport, CopiesAWideningView) {
  const Array narrow = ones({3}, f32, cpu());
  const Tensor tensor = held(to_dlpack(astype(narrow, f64)));
  EXPECT_EQ(tensor->flags, DLPACK_FLAG_BITMASK_IS_COPIED);
  EXPECT_EQ(static_cast<double*>(tensor->dl_tensor.data)[2], 1);
}

TEST(DlpackExport, RefusesWhatHasNoValues) {
  EXPECT_THROW((void)to_dlpack(Array()), ValueError);
  EXPECT_THROW((void)to_dlpack(Array(Spec{{3}})), ValueError);
  const auto leak = jit([](const Array& x) { return from_dlpack(to_dlpack(x)); });
  EXPECT_THROW((void)leak(ones({3})), TraceError);
}

}  // namespace
}  // namespace weir::test
