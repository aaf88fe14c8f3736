// The stand-in for cuFFT: its plans and their work areas.
#include <cufft.h>

#include <utility>

#include "tools/cuda_simulator/driver/capture.h"
#include "tools/cuda_simulator/driver/libraries/fourier.h"
#include "tools/cuda_simulator/driver/libraries/workspace.h"

namespace simulator {
namespace {

struct FftPlan : Object {
  static constexpr std::string_view kKind = "cuFFT plan";

  bool allocates = true;
  std::optional<cufftType> type;  // Set when the plan has been made.
  Transform transform;
  std::size_t workspace_bytes = 0;
  const void* workspace = nullptr;
  CUstream stream = nullptr;
  // The plan's tables, which work needs as a kernel needs its module.
  std::shared_ptr<Code> tables = std::make_shared<Code>();
};

// A cuFFT handle is too small for an object's id, so it is a position in this list, plus 1.
struct FftPlans : std::vector<std::uint64_t> {};

FftPlan& find_plan(cufftHandle handle) {
  const FftPlans& ids = immortal<FftPlans>();
  return *find<FftPlan>(handle > 0 && handle <= std::ssize(ids) ? ids[handle - 1] : 0);
}

cufftResult fft_call(std::string_view name, Rules rules, const std::function<void()>& body) {
  switch (call(name, rules, body)) {
    case CUDA_SUCCESS: return CUFFT_SUCCESS;
    case CUDA_ERROR_OUT_OF_MEMORY: return CUFFT_ALLOC_FAILED;
    case CUDA_ERROR_INVALID_VALUE: return CUFFT_INVALID_VALUE;
    case CUDA_ERROR_NOT_SUPPORTED: return CUFFT_NOT_SUPPORTED;
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_INVALID_HANDLE: return CUFFT_INVALID_PLAN;
    default: return CUFFT_EXEC_FAILED;
  }
}

// The manual's least size for lengths that cuFFT is tuned for, and its greatest for the others.
std::size_t work_area_bytes(const Transform& t) {
  std::int64_t rest = t.length;
  for (const int prime : {2, 3, 5, 7}) {
    while (rest % prime == 0) rest /= prime;
  }
  return (rest == 1 ? 1 : 8) * t.lines * t.length * t.complex_bytes() *
         driver().configuration.workspace_factor;
}

cufftResult run_plan(std::string_view name, cufftHandle handle, cufftType type, const void* input,
                     const void* output, int direction) {
  return fft_call(name, kComputes, [&] {
    const FftPlan& plan = find_plan(handle);
    require_valid(plan.type == type, "the plan has not been made for this type of transform");
    require_valid(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE,
                  "there is no direction ", direction);
    require_valid(plan.workspace != nullptr, "the plan has no work area");
    Transform transform = plan.transform;
    transform.sign = direction;
    Work work = transform_work(transform, input, output);
    work.code = {plan.tables};
    use_workspace(work, Range::at(address_of(plan.workspace), plan.workspace_bytes));
    enqueue(scheduler().stream(plan.stream), std::move(work));
  });
}

}  // namespace

extern "C" {

cufftResult cufftCreate(cufftHandle* handle) {
  return fft_call("cufftCreate", {.fallible = true}, [&] {
    cufftHandle& result = pointee(handle);
    immortal<FftPlans>().push_back(create<FftPlan>()->id);
    result = static_cast<cufftHandle>(immortal<FftPlans>().size());
  });
}

cufftResult cufftDestroy(cufftHandle handle) {
  return fft_call("cufftDestroy", {.releases = true}, [&] {
    const FftPlan& plan = find_plan(handle);
    scheduler().check_idle(plan.tables->last_use, "cufftDestroy", "the plan");
    plan.tables->loaded = false;
    objects().remove(plan.id);
  });
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  return fft_call("cufftSetAutoAllocation", kSets, [&] {
    FftPlan& plan = find_plan(handle);
    require_valid(!plan.type, "the plan has been made already");
    plan.allocates = allocates != 0;
  });
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* lengths,
                                long long* input_layout, long long /*input_stride*/,
                                long long /*input_distance*/, long long* output_layout,
                                long long /*output_stride*/, long long /*output_distance*/,
                                cufftType type, long long lines, size_t* workspace_bytes) {
  return fft_call("cufftMakePlanMany64", {.fallible = true}, [&] {
    FftPlan& plan = find_plan(handle);
    require_valid(!plan.type, "the plan has been made already");
    require(rank == 1 && input_layout == nullptr && output_layout == nullptr,
            CUDA_ERROR_NOT_SUPPORTED, "only contiguous lines are simulated");
    require(!plan.allocates, CUDA_ERROR_NOT_SUPPORTED,
            "a plan that allocates its own work area is not simulated");
    require_valid(pointee(lengths) > 0 && lines > 0, "the length and the batch must be positive");
    plan.transform = {.length = *lengths,
                      .lines = lines,
                      .is_double = type == CUFFT_Z2Z || type == CUFFT_D2Z || type == CUFFT_Z2D,
                      .from_real = type == CUFFT_R2C || type == CUFFT_D2Z,
                      .to_real = type == CUFFT_C2R || type == CUFFT_Z2D};
    pointee(workspace_bytes) = plan.workspace_bytes = work_area_bytes(plan.transform);
    plan.type = type;
  });
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* workspace) {
  return fft_call("cufftSetWorkArea", kSets, [&] { find_plan(handle).workspace = workspace; });
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return fft_call("cufftSetStream", kSets, [&] {
    scheduler().stream(stream);
    find_plan(handle).stream = stream;
  });
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int direction) {
  return run_plan("cufftExecC2C", plan, CUFFT_C2C, in, out, direction);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleComplex* out,
                         int direction) {
  return run_plan("cufftExecZ2Z", plan, CUFFT_Z2Z, in, out, direction);
}

cufftResult cufftExecR2C(cufftHandle plan, cufftReal* in, cufftComplex* out) {
  return run_plan("cufftExecR2C", plan, CUFFT_R2C, in, out, CUFFT_FORWARD);
}

cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal* in, cufftDoubleComplex* out) {
  return run_plan("cufftExecD2Z", plan, CUFFT_D2Z, in, out, CUFFT_FORWARD);
}

cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* in, cufftReal* out) {
  return run_plan("cufftExecC2R", plan, CUFFT_C2R, in, out, CUFFT_INVERSE);
}

cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleReal* out) {
  return run_plan("cufftExecZ2D", plan, CUFFT_Z2D, in, out, CUFFT_INVERSE);
}

}  // extern "C"
}  // namespace simulator
