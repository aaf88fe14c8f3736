#include <cufft.h>
#include <gmock/gmock.h>

#include "tools/cuda_simulator/driver/tests/rig.h"

namespace simulator {
namespace {

cufftResult make_plan(cufftHandle plan, cufftType type, long long length = 4) {
  std::size_t bytes = 0;
  return cufftMakePlanMany64(plan, 1, &length, nullptr, 1, 0, nullptr, 1, 0, type, 1, &bytes);
}

cufftHandle empty_plan(int allocates = 0) {
  cufftHandle plan = 0;
  ok(cufftCreate(&plan));
  ok(cufftSetAutoAllocation(plan, allocates));
  return plan;
}

// For one line of four points, whose work area has 32 bytes.
cufftHandle plan_of_four(Rig& rig, cufftType type, CUdeviceptr workspace) {
  const cufftHandle plan = empty_plan();
  ok(make_plan(plan, type));
  ok(cufftSetStream(plan, rig.stream));
  ok(cufftSetWorkArea(plan, std::bit_cast<void*>(workspace)));
  return plan;
}

cufftResult from_real(cufftHandle plan, CUdeviceptr in, CUdeviceptr out) {
  return cufftExecR2C(plan, std::bit_cast<cufftReal*>(in), std::bit_cast<cufftComplex*>(out));
}

cufftResult to_real(cufftHandle plan, CUdeviceptr in, CUdeviceptr out) {
  return cufftExecC2R(plan, std::bit_cast<cufftComplex*>(in), std::bit_cast<cufftReal*>(out));
}

const Mistake kCufftMistakes[] = {
    {"AutomaticWorkArea", CUFFT_NOT_SUPPORTED, "allocates its own work area",
     [](Rig&) -> int { return make_plan(empty_plan(1), CUFFT_C2C); }},
    {"EmptyLine", CUFFT_INVALID_VALUE, "must be positive",
     [](Rig&) -> int { return make_plan(empty_plan(), CUFFT_C2C, 0); }},
    {"PlanMadeTwice", CUFFT_INVALID_VALUE, "made already",
     [](Rig& rig) -> int { return make_plan(plan_of_four(rig, CUFFT_R2C, 0), CUFFT_R2C); }},
    {"LateChoiceOfAllocation", CUFFT_INVALID_VALUE, "made already",
     [](Rig& rig) -> int { return cufftSetAutoAllocation(plan_of_four(rig, CUFFT_R2C, 0), 0); }},
    {"PlanInACapture", CUFFT_EXEC_FAILED, "not safe during a capture",
     [](Rig& rig) -> int {
       const cufftHandle plan = empty_plan();
       rig.begin_capture();
       return make_plan(plan, CUFFT_C2C);
     }},
    {"NoWorkArea", CUFFT_INVALID_VALUE, "has no work area",
     [](Rig& rig) -> int { return from_real(plan_of_four(rig, CUFFT_R2C, 0), rig.x, rig.y); }},
    {"ShortWorkArea", CUFFT_INVALID_VALUE, "run past the end",
     [](Rig& rig) -> int {
       return from_real(plan_of_four(rig, CUFFT_R2C, rig.allocate(31)), rig.x, rig.y);
     }},
    {"InputInTheWorkArea", CUFFT_INVALID_VALUE, "the workspace overlaps an operand",
     [](Rig& rig) -> int {
       return from_real(plan_of_four(rig, CUFFT_R2C, rig.x), rig.x + 8, rig.y);
     }},
    {"WrongType", CUFFT_INVALID_VALUE, "this type of transform",
     [](Rig& rig) -> int {
       return from_real(plan_of_four(rig, CUFFT_D2Z, rig.allocate(64)), rig.x, rig.y);
     }},
    {"WrongDirection", CUFFT_INVALID_VALUE, "no direction 0",
     [](Rig& rig) -> int {
       auto* const line = std::bit_cast<cufftComplex*>(rig.x);
       return cufftExecC2C(plan_of_four(rig, CUFFT_C2C, rig.y), line, line, 0);
     }},
    {"RealLineAlignedAsAReal", CUFFT_INVALID_VALUE, "the input is not aligned to 8",
     [](Rig& rig) -> int {
       return from_real(plan_of_four(rig, CUFFT_R2C, rig.allocate(32)), rig.x + 4, rig.y);
     }},
    {"OverlappingOutput", CUFFT_INVALID_VALUE, "the output overlaps the input",
     [](Rig& rig) -> int {
       return from_real(plan_of_four(rig, CUFFT_R2C, rig.y), rig.x, rig.x + 8);
     }},
    {"SpectrumOfNoRealLine", CUDA_ERROR_LAUNCH_FAILED, "must be real at its first and last",
     [](Rig& rig) -> int {
       ok(to_real(plan_of_four(rig, CUFFT_C2R, rig.y), rig.upload<float>({1, 0, 1, 1, 1, 1}),
                  rig.x));
       return rig.wait();
     }},
    {"PlanDestroyedEarly", CUFFT_SUCCESS, "the plan",
     [](Rig& rig) -> int {
       const cufftHandle plan = plan_of_four(rig, CUFFT_R2C, rig.allocate(32));
       ok(from_real(plan, rig.x, rig.y));
       return cufftDestroy(plan);
     }},
    {"DestroyedPlan", CUFFT_INVALID_PLAN, "unknown or destroyed",
     [](Rig& rig) -> int {
       const cufftHandle plan = plan_of_four(rig, CUFFT_R2C, rig.allocate(32));
       ok(cufftDestroy(plan));
       return from_real(plan, rig.x, rig.y);
     }},
};
INSTANTIATE_TEST_SUITE_P(Cufft, Planted, testing::ValuesIn(kCufftMistakes));

TEST(Cufft, TransformsAreUnscaledAndSpoilTheSpectrumOfARealResult) {
  const auto near = [](const std::vector<float>& expected) {
    return testing::Pointwise(testing::FloatNear(1e-6F), expected);
  };
  Rig rig;
  const CUdeviceptr workspace = rig.upload(std::vector<int>(8));
  ok(from_real(plan_of_four(rig, CUFFT_R2C, workspace), rig.upload<float>({1, 2, 3, 5}), rig.x));
  EXPECT_THAT(rig.download<float>(rig.x, 6), near({11, 0, -2, 3, -3, 0}));
  EXPECT_EQ(rig.read(workspace + 28), -1);
  const CUdeviceptr spectrum = rig.upload<float>({11, 0, -2, 3, -3, 0});
  ok(to_real(plan_of_four(rig, CUFFT_C2R, workspace), spectrum, rig.y));
  EXPECT_THAT(rig.download<float>(rig.y, 4), near({4, 8, 12, 20}));
  EXPECT_EQ(rig.read(spectrum), -1);
}

}  // namespace
}  // namespace simulator
