#include <nd/interop/dlpack.h>
#include <nd/interop/span.h>
#include <nd/ops/arithmetic.h>

#include "support/expect.h"

#if __has_include(<Eigen/Core>)
#include <nd/interop/eigen.h>
#endif

namespace nd::test {
namespace {

TEST(Span, SharesMemoryAndRefusesOtherLayouts) {
  const NDArray a = arange(6).reshape({2, 3});
  as_span<int>(a(1))[2] = 9;
  EXPECT_TRUE(holds(a, {0, 1, 2, 3, 4, 9}));
  EXPECT_EQ(as_span<const int>(a.read_only()).size(), 6U);
  EXPECT_TRUE(refuses<ValueError>([&] { return as_span<int>(a.t()); }, "not contiguous"));
  EXPECT_TRUE(refuses<ValueError>([&] { return as_span<int>(a.read_only()); }, "read-only"));
  EXPECT_TRUE(refuses<DTypeError>([&] { return as_span<float>(a); }, "i32"));
}

TEST(DLPack, EveryDtypeGoesOutAndBackUncopied) {
  for (const DType dtype : all_dtypes) {
    const NDArray a = arange(12).astype(dtype).reshape({3, 4})(range(2, 0, -1)).t();
    const NDArray back = from_dlpack(to_dlpack(a));
    EXPECT_EQ(back.raw_data(), a.raw_data());
    EXPECT_EQ(back.dtype(), dtype);
    EXPECT_TRUE(matches(back, a));
  }
}

TEST(DLPack, AnExportKeepsItsMemory) {
  NDArray a = ones({2, 3});
  DLManagedTensor* const tensor = to_dlpack(a.t());
  EXPECT_TRUE(holds(std::move(a) + 1, {2, 2, 2, 2, 2, 2}));  // would reuse a sole owner's memory
  const DLTensor& view = tensor->dl_tensor;
  EXPECT_EQ(static_cast<const float*>(view.data)[5], 1);
  EXPECT_TRUE(view.dtype.code == kDLFloat && view.dtype.bits == 32 && view.ndim == 2);
  EXPECT_TRUE(view.shape[0] == 3 && view.strides[0] == 1 && view.strides[1] == 3);
  tensor->deleter(tensor);
  EXPECT_TRUE(refuses([] { return to_dlpack(ones({1}).read_only()); }, "read-only"));
}

TEST(DLPack, AnImportIsReleasedOnceEvenIfRefused) {
  std::array<double, 5> values{0, 1, 2, 3, 4};
  std::array<std::int64_t, 2> shape{2, 2};
  int releases = 0;
  DLManagedTensor tensor{
      {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, shape.data(), nullptr, 8},
      &releases,
      [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  {
    const NDArray row = from_dlpack(&tensor)(1);
    EXPECT_TRUE(holds(row, {3, 4}));
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
  tensor.dl_tensor.byte_offset = 1;
  EXPECT_TRUE(refuses([&] { return from_dlpack(&tensor); }, "multiple of 8"));
  tensor.dl_tensor.dtype.code = kDLComplex;
  EXPECT_TRUE(refuses<DTypeError>([&] { return from_dlpack(&tensor); }, "type code 5"));
  tensor.dl_tensor.device.device_type = kDLCUDA;
  EXPECT_TRUE(refuses([&] { return from_dlpack(&tensor); }, "host memory"));
  EXPECT_EQ(releases, 4);
}

#if defined(DLPACK_MAJOR_VERSION)
TEST(DLPack, VersionedTensorsCarryTheReadOnlyFlag) {
  const NDArray a = ones({2});
  EXPECT_FALSE(from_dlpack(to_dlpack_versioned(a)).is_read_only());
  EXPECT_TRUE(from_dlpack(to_dlpack_versioned(a.read_only())).is_read_only());
  DLManagedTensorVersioned* const tensor = to_dlpack_versioned(a);
  tensor->version.major = 99;
  EXPECT_TRUE(refuses([&] { return from_dlpack(tensor); }, "DLPack 99"));
}
#endif

#if __has_include(<Eigen/Core>)
TEST(Eigen, ViewsOfAnArray) {
  const NDArray a = arange(6.0).reshape({2, 3});
  as_eigen<double>(a.t()(range(2, 0, -1)))(0, 1) = 9;
  EXPECT_TRUE(holds(a, {0, 1, 2, 3, 4, 9}));
  EXPECT_EQ(as_eigen<const double>(a(all, 1))(1, 0), 4);
  EXPECT_EQ((as_eigen<const double, Order::f>(a.t())(2, 0)), 2);
  EXPECT_TRUE(refuses([&] { return as_eigen<double, Order::f>(a); }, "not contiguous"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return as_eigen<double>(a(0, 0)); }, "as_eigen"));
}

TEST(Eigen, ViewsOfAMatrix) {
  Eigen::MatrixXf m{{0, 1, 2}, {3, 4, 5}};
  from_eigen(m.row(1)).addi(10);
  EXPECT_TRUE(matches(from_eigen(m), array({{0, 1, 2}, {13, 14, 15}})));
  EXPECT_TRUE(matches(from_eigen(m.rightCols(2).transpose()), array({{1, 14}, {2, 15}})));
  EXPECT_TRUE(from_eigen(std::as_const(m)).is_read_only());
}
#endif

}  // namespace
}  // namespace nd::test
