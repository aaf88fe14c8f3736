#include <gmock/gmock.h>

#include <cmath>

#include "tools/cuda_simulator/driver/tests/rig.h"

namespace simulator {
namespace {

using testing::ElementsAre;

constexpr std::size_t kWorkspaceBytes = 64 << 10;

cublasHandle_t new_handle(CUstream stream, CUdeviceptr workspace = 0) {
  cublasHandle_t handle = nullptr;
  ok(cublasCreate(&handle));
  ok(cublasSetStream(handle, stream));
  if (workspace != 0)
    ok(cublasSetWorkspace(handle, std::bit_cast<void*>(workspace), kWorkspaceBytes));
  return handle;
}

// Of square matrices, with a result in f32.
struct Gemm {
  CUdeviceptr a, b, c;
  std::int64_t size = 2, leading = 2;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  cudaDataType a_type = CUDA_R_32F, b_type = a_type;

  cublasStatus_t operator()(cublasHandle_t handle) const {
    const float one = 1, zero = 0;
    return cublasGemmEx_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &one,
                           std::bit_cast<void*>(a), a_type, leading, std::bit_cast<void*>(b),
                           b_type, leading, &zero, std::bit_cast<void*>(c), CUDA_R_32F, leading,
                           compute, CUBLAS_GEMM_DEFAULT);
  }
};

// Two products of a transposed 2x1 matrix and one shared 2x2 matrix, in f64.
cublasStatus_t batched(cublasHandle_t handle, const void* alpha, CUdeviceptr a, CUdeviceptr b,
                       const void* beta, CUdeviceptr c, long long c_stride) {
  return cublasGemmStridedBatchedEx_64(
      handle, CUBLAS_OP_T, CUBLAS_OP_N, 1, 2, 2, alpha, std::bit_cast<void*>(a), CUDA_R_64F, 2, 2,
      std::bit_cast<void*>(b), CUDA_R_64F, 2, 0, beta, std::bit_cast<void*>(c), CUDA_R_64F, 1,
      c_stride, 2, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
}

std::vector<CUgraphNodeType> node_types(CUgraph graph) {
  Nodes nodes(8);
  std::size_t count = nodes.size();
  ok(cuGraphGetNodes(graph, nodes.data(), &count));
  std::vector<CUgraphNodeType> types(count);
  for (std::size_t i = 0; i < count; ++i) ok(cuGraphNodeGetType(nodes[i], &types[i]));
  return types;
}

const Mistake kCublasMistakes[] = {
    {"ShortLeadingDimension", CUBLAS_STATUS_INVALID_VALUE,
     "A has 2 rows and a leading dimension of 1",
     [](Rig& rig) -> int {
       return Gemm{rig.x, rig.x, rig.y, 2, 1}(new_handle(rig.stream));
     }},
    {"MatrixPastTheEnd", CUBLAS_STATUS_INVALID_VALUE, "run past the end",
     [](Rig& rig) -> int {
       return Gemm{rig.x, rig.x, rig.y + 4, 8, 8}(new_handle(rig.stream));
     }},
    {"ProductInPlace", CUBLAS_STATUS_INVALID_VALUE, "C overlaps an input",
     [](Rig& rig) -> int {
       return Gemm{rig.x, rig.y, rig.y}(new_handle(rig.stream));
     }},
    {"OverlappingResults", CUBLAS_STATUS_INVALID_VALUE, "overlap each other",
     [](Rig& rig) -> int {
       const double one = 1;
       return batched(new_handle(rig.stream), &one, rig.x, rig.x, &one, rig.y, 1);
     }},
    {"MixedTypes", CUBLAS_STATUS_NOT_SUPPORTED, "wholly in f32",
     [](Rig& rig) -> int {
       return Gemm{rig.x, rig.x, rig.y, 2, 2, CUBLAS_COMPUTE_64F}(new_handle(rig.stream));
     }},
    {"HostScalarsInDeviceMode", CUBLAS_STATUS_INVALID_VALUE, "never allocated",
     [](Rig& rig) -> int {
       cublasHandle_t handle = new_handle(rig.stream);
       ok(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
       return Gemm{rig.x, rig.x, rig.y}(handle);
     }},
    {"MisalignedWorkspace", CUBLAS_STATUS_INVALID_VALUE, "not aligned to 256",
     [](Rig& rig) -> int {
       return cublasSetWorkspace(new_handle(rig.stream), std::bit_cast<void*>(rig.x + 16), 16);
     }},
    {"MisalignedItemOfABatch", CUDA_ERROR_INVALID_VALUE, "not aligned to an element",
     [](Rig& rig) -> int {
       const float one = 1;
       const auto list = [&](CUdeviceptr first, CUdeviceptr second) {
         return std::bit_cast<float**>(rig.upload<CUdeviceptr>({first, second}));
       };
       ok(cublasStrsmBatched_64(new_handle(rig.stream), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER,
                                CUBLAS_OP_N, CUBLAS_DIAG_UNIT, 4, 4, &one, list(rig.x, rig.x + 66),
                                4, list(rig.y, rig.y + 64), 4, 2));
       return rig.wait();
     }},
    {"FactorsOfTwoTypes", CUBLAS_STATUS_NOT_SUPPORTED, "from one 16-bit type",
     [](Rig& rig) -> int {
       return Gemm{.a = rig.x, .b = rig.x, .c = rig.y, .a_type = CUDA_R_16F, .b_type = CUDA_R_16BF}(
           new_handle(rig.stream));
     }},
    {"UpdateOfAMemsetAsAChild", CUDA_ERROR_INVALID_VALUE, "not a child graph",
     [](Rig& rig) -> int {
       CUgraphNode node = rig.add(rig.graph, rig.fill_node(rig.x, 1));
       ok(rig.instantiate());
       return cuGraphExecChildGraphNodeSetParams(rig.executable, node, rig.new_graph());
     }},
    {"TinyWorkspace", CUBLAS_STATUS_ALLOC_FAILED, "may be too small",
     [](Rig& rig) -> int {
       cublasHandle_t handle = new_handle(rig.stream);
       ok(cublasSetWorkspace(handle, std::bit_cast<void*>(rig.allocate(256)), 256));
       return Gemm{rig.x, rig.x, rig.y}(handle);
     }},
    {"OperandInTheWorkspace", CUBLAS_STATUS_INVALID_VALUE, "the workspace overlaps an operand",
     [](Rig& rig) -> int {
       const CUdeviceptr workspace = rig.allocate(kWorkspaceBytes);
       return Gemm{rig.x, workspace + 512, rig.y}(new_handle(rig.stream, workspace));
     }},
    {"SharedWorkspace", CUDA_SUCCESS, "races with cuBLAS product",
     [](Rig& rig) -> int {
       const CUdeviceptr workspace = rig.allocate(kWorkspaceBytes);
       ok(Gemm{rig.x, rig.x, rig.y}(new_handle(rig.stream, workspace)));
       ok(Gemm{rig.x, rig.x, rig.y + 128}(new_handle(rig.other_stream, workspace)));
       return cuCtxSynchronize();
     }},
    {"WorkspaceLostToSetStream", CUDA_ERROR_NOT_SUPPORTED, "cannot hold an allocation node",
     [](Rig& rig) -> int {
       cublasHandle_t handle = new_handle(rig.stream, rig.allocate(kWorkspaceBytes));
       ok(cublasSetStream(handle, rig.stream));
       rig.begin_capture();
       ok(Gemm{rig.x, rig.x, rig.y}(handle));
       ok(rig.end_capture());
       return rig.try_add(rig.new_graph(), rig.child_node(rig.graph));
     }},
    {"HandleOfAnotherContext", CUBLAS_STATUS_NOT_INITIALIZED, "a context that is not current",
     [](Rig& rig) -> int {
       cublasHandle_t handle = new_handle(rig.stream);
       rig.switch_device();
       return Gemm{rig.x, rig.x, rig.y}(handle);
     }},
};
INSTANTIATE_TEST_SUITE_P(Cublas, Planted, testing::ValuesIn(kCublasMistakes));

TEST(Cublas, AProductIgnoresPoisonedOutputAndSpoilsItsWorkspace) {
  Rig rig;
  const CUdeviceptr workspace = rig.upload(std::vector<int>(kWorkspaceBytes / sizeof(int)));
  const CUdeviceptr a = rig.upload<float>({1, 2, 3, 4}), b = rig.upload<float>({5, 6, 7, 8});
  ok(Gemm{a, b, rig.y}(new_handle(rig.stream, workspace)));
  EXPECT_THAT(rig.download<float>(rig.y, 4), ElementsAre(23, 34, 31, 46));
  EXPECT_EQ(rig.read(workspace + kWorkspaceBytes - 4), -1);
}

TEST(Cublas, ACapturedBatchRunsInABodyAndReadsDeviceScalarsThen) {
  Rig rig;
  cublasHandle_t handle = new_handle(rig.stream, rig.allocate(kWorkspaceBytes));
  ok(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  const CUdeviceptr a = rig.upload<double>({1, 2, 3, 4}), b = rig.upload<double>({5, 6, 7, 8});
  const CUdeviceptr c = rig.upload<double>({1, 1, 1, 1});
  rig.begin_capture();
  ok(batched(handle, std::bit_cast<void*>(rig.x), a, b, std::bit_cast<void*>(rig.x + 8), c, 2));
  CUgraph captured = nullptr;
  ok(cuStreamEndCapture(rig.stream, &captured));
  EXPECT_THAT(node_types(captured), ElementsAre(CU_GRAPH_NODE_TYPE_KERNEL));
  rig.add(rig.new_body(), rig.child_node(captured));
  ok(cuGraphDestroy(captured));
  const double scalars[] = {10, 2};
  ok(cuMemcpyHtoDAsync(rig.x, scalars, sizeof scalars, rig.stream));
  ok(rig.run());
  EXPECT_THAT(rig.download<double>(c, 4), ElementsAre(172, 232, 392, 532));
}

TEST(Cublas, FactorsMayHave16Bits) {
  Rig rig;
  cublasHandle_t handle = new_handle(rig.stream);
  // These hold 1, -2, 0.5 and 3.
  const CUdeviceptr half = rig.upload<std::uint16_t>({0x3C00, 0xC000, 0x3800, 0x4200});
  const CUdeviceptr bfloat = rig.upload<std::uint16_t>({0x3F80, 0xC000, 0x3F00, 0x4040});
  ok(Gemm{.a = half, .b = half, .c = rig.x, .a_type = CUDA_R_16F}(handle));
  ok(Gemm{.a = bfloat, .b = bfloat, .c = rig.y, .a_type = CUDA_R_16BF}(handle));
  EXPECT_THAT(rig.download<float>(rig.x, 4), ElementsAre(0, -8, 2, 8));
  EXPECT_THAT(rig.download<float>(rig.y, 4), ElementsAre(0, -8, 2, 8));
}

TEST(Cublas, AnUpdateOfACapturedCallNeedsItsTopologyAndAffectsLaterLaunches) {
  Rig rig;
  cublasHandle_t handle = new_handle(rig.stream, rig.allocate(kWorkspaceBytes));
  const CUdeviceptr a = rig.upload<float>({1, 2, 3, 4}), b = rig.upload<float>({0, 1, 1, 0});
  const auto capture = [&](const Gemm& product, int times) {
    CUgraph captured = nullptr;
    rig.begin_capture();
    for (int k = 0; k < times; ++k) ok(product(handle));
    ok(cuStreamEndCapture(rig.stream, &captured));
    return captured;
  };
  CUgraphNode node = rig.add(rig.new_body(), rig.child_node(capture({a, a, rig.x}, 1)));
  ok(rig.instantiate());
  ok(cuGraphLaunch(rig.executable, rig.stream));
  EXPECT_EQ(cuGraphExecChildGraphNodeSetParams(rig.executable, node, capture({a, b, rig.y}, 2)),
            CUDA_ERROR_INVALID_VALUE);
  ok(cuGraphExecChildGraphNodeSetParams(rig.executable, node, capture({a, b, rig.y}, 1)));
  ok(cuGraphLaunch(rig.executable, rig.stream));
  EXPECT_THAT(rig.download<float>(rig.x, 4), ElementsAre(7, 10, 15, 22));
  EXPECT_THAT(rig.download<float>(rig.y, 4), ElementsAre(3, 4, 1, 2));
}

TEST(Cublas, ACaptureWithoutAWorkspaceAllocates) {
  Rig rig;
  cublasHandle_t handle = new_handle(rig.stream);
  rig.begin_capture();
  ok(Gemm{rig.x, rig.x, rig.y}(handle));
  ok(rig.end_capture());
  EXPECT_THAT(node_types(rig.graph),
              ElementsAre(CU_GRAPH_NODE_TYPE_MEM_ALLOC, CU_GRAPH_NODE_TYPE_KERNEL,
                          CU_GRAPH_NODE_TYPE_MEM_FREE));
}

TEST(Cublas, BothWaysToAllowTf32AreCounted) {
  Rig rig;
  cublasHandle_t handle = new_handle(rig.stream);
  ok(Gemm{rig.x, rig.x, rig.y}(handle));
  ok(Gemm{rig.x, rig.x, rig.y, 2, 2, CUBLAS_COMPUTE_32F_FAST_TF32}(handle));
  ok(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
  ok(Gemm{rig.x, rig.x, rig.y}(handle));
  EXPECT_EQ(counts().cublas_calls, 3U);
  EXPECT_EQ(counts().tf32_calls, 2U);
}

// B is made from a known X, and what the solve must not read of A is NaN.
template <class T, class Routine>
void check_solve(Routine routine, bool left, bool lower, bool transposed, bool unit) {
  constexpr int m = 3, n = 2, lda = 4;
  const int size = left ? m : n;
  std::vector<T> stored(lda * size, NAN);
  T a[m][m] = {};
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < size; ++j) {
      if (lower ? i < j : i > j) continue;
      const bool implied = unit && i == j;
      const T value = implied ? 1 : static_cast<T>(2 + i + 3 * j);
      if (!implied) stored[i + j * lda] = value;
      (transposed ? a[j][i] : a[i][j]) = value;
    }
  }
  const std::vector<T> x = {1, -2, 3, 4, 5, -6};
  std::vector<T> b(m * n);
  for (int at = 0; at < m * n; ++at) {
    const int i = at % m, j = at / m;
    for (int k = 0; k < size; ++k)
      b[at] += 2 * (left ? a[i][k] * x[k + j * m] : x[i + k * m] * a[k][j]);
  }
  Rig rig;
  const T alpha = 0.5;
  const CUdeviceptr result = rig.upload(b);
  ok(routine(new_handle(rig.stream), left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT,
             lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
             transposed ? CUBLAS_OP_T : CUBLAS_OP_N, unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT,
             m, n, &alpha, std::bit_cast<T*>(rig.upload(stored)), lda, std::bit_cast<T*>(result),
             m));
  EXPECT_EQ(rig.download<T>(result, x.size()), x);
}

TEST(Cublas, EveryFormOfTriangularSolveInvertsAProduct) {
  for (int form = 0; form < 16; ++form) {
    SCOPED_TRACE(form);
    check_solve<float>(cublasStrsm_64, form & 1, form & 2, form & 4, form & 8);
    check_solve<double>(cublasDtrsm_64, form & 1, form & 2, form & 4, form & 8);
  }
}

}  // namespace
}  // namespace simulator
