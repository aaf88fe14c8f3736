#include "backends/cuda/gpu_context.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <thread>
#include <utility>

#include "backends/cuda/executable.h"
#include "backends/cuda/nvidia/compiler.h"
#include "backends/cuda/open.h"
#include "core/base/caller.h"
#include "core/base/hash_map.h"
#include "core/memory/machine.h"

namespace weir::cuda_backend {
namespace {

using backend::Failure;

/// The host waits instead of running more than this many calls ahead of the device.
constexpr std::size_t most_pending = 1024;

/// Must match Status in device/elements.cuh.
struct Status {
  std::int32_t stop, origin;
  std::int64_t index, size, serial;
};

/// A number for this thread that, unlike std::thread::id, is never reused.
std::uint64_t this_thread() {
  static std::atomic<std::uint64_t> count = 0;
  thread_local const std::uint64_t number = ++count;
  return number;
}

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  driver().cuDeviceGetAttribute(&value, which, device);
  return value;
}

}  // namespace

GpuContext::Current::Current(const GpuContext& gpu) {
  if (is_forked()) {
    core::fail<DeviceError>(
        "a forked process cannot use its parent's GPU. Fork first, or use cpu().");
  }
  driver().cuCtxPushCurrent(gpu.context_);
  // A capture that the host program has begun would otherwise forbid allocation.
  (void)driver().cuThreadExchangeStreamCaptureMode.raw(&mode_);
}

GpuContext::Current::~Current() {
  (void)driver().cuThreadExchangeStreamCaptureMode.raw(&mode_);
  CUcontext popped = nullptr;
  (void)driver().cuCtxPopCurrent.raw(&popped);
}

GpuContext::Entry::Entry(GpuContext& gpu) : gpu_(gpu), current_(gpu), lock_(gpu.mutex_) {
  ++gpu.depth_;
}

GpuContext::Entry::~Entry() {
  if (--gpu_.depth_ > 0) return;
  const std::vector<Pending> finished = std::exchange(gpu_.finished_, {});
  lock_.unlock();
}

GpuContext::GpuContext(CUdevice device)
    : device_(device),
      capability_(10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
      multiprocessors_(attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)) {
  check_compiler(capability_);
  driver().cuDevicePrimaryCtxRetain(&context_, device);
}

void GpuContext::start(int index) {
  const Entry entry(*this);
  try {
    objects_ = std::make_unique<Objects>();
    core::write(objects_->cancel_code.data(),
                1 + static_cast<std::int32_t>(Failure::Kind::cancelled));
    stream_ = objects_->own_stream.get();
    std::size_t free = 0, total = 0;
    driver().cuMemGetInfo(&free, &total);
    // Modules, graphs and the rounding of allocations take memory that the tracker does not see.
    const std::size_t usable = free - std::min(free / 16, 512 * MiB);
    state_ = std::make_unique<core::DeviceState>(core::cat("cuda:", index), usable, this);
    status_.emplace(core::handle_of(*state_), sizeof(Status),
                    core::Holder{{u8, {sizeof(Status)}}, {}, "status"});
    clear_status();
    state_->tracker.set_budget(core::budget_from_environment().value_or(usable));
  } catch (...) {
    status_.reset();
    if (state_) state_->tracker.release_cache();
    objects_.reset();
    throw;
  }
}

Device GpuContext::open(int index) {
  static std::mutex mutex;
  static auto& gpus = *new core::HashMap<int, std::unique_ptr<GpuContext>>;
  const std::lock_guard lock(mutex);
  if (const auto known = gpus.find(index); known != gpus.end())
    return core::handle_of(known->second->state());
  if (const int count = cuda_backend::count(); index < 0 || index >= count) {
    core::fail<DeviceError>("there is no cuda(", index, "): the driver sees ", count,
                            count == 1 ? " GPU." : " GPUs.");
  }
  CUdevice device = 0;
  driver().cuDeviceGet(&device, index);
  std::unique_ptr<GpuContext> gpu(new GpuContext(device));
  try {
    gpu->start(index);
  } catch (...) {
    (void)driver().cuDevicePrimaryCtxRelease.raw(device);
    throw;
  }
  core::register_device(gpu->state());
  return core::handle_of(gpus.try_emplace(index, std::move(gpu)).first->second->state());
}

Device open(int index) { return GpuContext::open(index); }

int count() {
  int seen = 0;
  driver().cuDeviceGetCount(&seen);
  return seen;
}

std::byte* GpuContext::allocate(std::size_t bytes) {
  const Current current(*this);
  CUdeviceptr address = 0;
  const CUresult result = driver().cuMemAlloc.raw(&address, std::max<std::size_t>(bytes, 1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, "cuMemAlloc");
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void GpuContext::release(std::byte* data) noexcept {
  try {
    const Current current(*this);
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
      drain();
    } else {
      const Event done = make_event();
      driver().cuEventRecord(done.get(), stream_.load());
      driver().cuEventSynchronize(done.get());
    }
    driver().cuMemFree(device_address(data));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The GPU is lost or belongs to the parent process, so there is nothing to free.
  }
}

std::shared_ptr<backend::Executable> GpuContext::compile(
    std::shared_ptr<const scheduler::Plan> plan, const scheduler::Signature& signature) {
  return std::make_shared<Executable>(*this, std::move(plan), signature);
}

CUstream GpuContext::queue() {
  busy_ = true;
  return stream_;
}

void GpuContext::before_blocking() {
  if (backend::cancel_flag() != nullptr) drain();
}

Staging& GpuContext::staging() {
  if (!staging_) before_blocking();
  return staging_ ? *staging_ : staging_.emplace([this](CUevent event) { sleep(event); });
}

const Blas& GpuContext::blas() {
  if (!blas_) before_blocking();
  return blas_ ? *blas_ : blas_.emplace();
}

const Solver& GpuContext::solver() {
  if (!solver_) before_blocking();
  return solver_ ? *solver_ : solver_.emplace();
}

void GpuContext::upload(std::byte* to, std::size_t bytes, const Piece& fill) {
  const Entry entry(*this);
  staging().upload(queue(), to, bytes, fill);
  state_->bytes_uploaded += bytes;
}

void GpuContext::download(const std::byte* from, std::size_t bytes, const Piece& take) {
  const Entry entry(*this);
  staging().download(queue(), from, bytes, take, [this] { wait(); });
  state_->bytes_downloaded += bytes;
}

GpuContext::Admission::Admission(GpuContext& gpu, const backend::Call& call,
                                 std::shared_ptr<const void> executable)
    : gpu_(gpu), serial_(++gpu.serials_) {
  if (gpu.pending_.size() >= most_pending) gpu.wait();
  Pending pending{call.completion.report, call.completion.owners, call.completion.results,
                  call.completion.has_loop, this_thread()};
  pending.owners.push_back(std::move(executable));
  gpu.pending_.emplace(serial_, std::move(pending));
}

GpuContext::Admission::~Admission() { gpu_.pending_.find(serial_)->second.is_queued = true; }

void GpuContext::sleep(CUevent event) {
  ++state_->host_syncs;
  const std::atomic<bool>* cancel = backend::cancel_flag();
  // A thread that is blocked in the driver cannot be woken, so a cancellable thread polls instead.
  for (std::chrono::microseconds interval(20); cancel != nullptr;
       interval = std::min(2 * interval, decltype(interval)(2000))) {
    if (driver().cuEventQuery.raw(event) != CUDA_ERROR_NOT_READY) break;
    if (*cancel) {
      cancel_sent_ = true;
      const Event sent = make_event();
      // Use a copy: a memset may be a kernel, which would wait for the loops that it must stop.
      driver().cuMemcpyHtoDAsync(status(), objects_->cancel_code.data(), sizeof(Status::stop),
                                 side_stream());
      driver().cuEventRecord(sent.get(), side_stream());
      driver().cuEventSynchronize(sent.get());
      break;
    }
    std::this_thread::sleep_for(interval);
  }
  driver().cuEventSynchronize(event);
}

// Waits for the memset, which could otherwise erase a cancellation that is sent later.
void GpuContext::clear_status() {
  driver().cuMemsetD32Async(status(), 0U, sizeof(Status) / 4, stream_.load());
  driver().cuEventRecord(objects_->done.get(), stream_.load());
  driver().cuEventSynchronize(objects_->done.get());
}

void GpuContext::drain() {
  if (!busy_) return;
  driver().cuEventRecord(objects_->done.get(), stream_.load());
  sleep(objects_->done.get());
  busy_ = false;
  if (staging_) staging_->reset();
}

void GpuContext::Pending::invalidate_results() {
  for (const std::weak_ptr<core::Allocation>& result : results) {
    const std::shared_ptr<core::Allocation> allocation = result.lock();
    if (allocation == nullptr) continue;
    allocation->invalidate();
    owners.push_back(allocation);  // Freeing takes the tracker's lock, so defer it.
  }
}

void GpuContext::wait() {
  const Entry entry(*this);
  driver().cuMemcpyDtoHAsync(objects_->status_copy.data(), status(), sizeof(Status), queue());
  drain();
  const auto found = core::read<Status>(objects_->status_copy.data());
  if (found.stop != 0 || cancel_sent_) {
    // A cancellation may have arrived after the status was copied.
    const auto kind = std::exchange(cancel_sent_, false)
                          ? Failure::Kind::cancelled
                          : static_cast<Failure::Kind>(found.stop - 1);
    clear_status();
    const std::int64_t failed = kind == Failure::Kind::cancelled ? 0 : found.serial;
    try {
      if (kind == Failure::Kind::cancelled) core::fail<Cancelled>("the call was cancelled.");
      pending_.at(failed).report({kind, found.origin, found.index, found.size});
    } catch (const Error&) {
      // Every later call was cut short too, whichever thread made it.
      errors_.try_emplace(this_thread(), std::current_exception());
      bool is_invalid = kind != Failure::Kind::cancelled;
      for (auto& [serial, call] : pending_) {
        if (serial < failed) continue;
        errors_.try_emplace(call.thread, std::current_exception());
        is_invalid |= call.has_loop;
        if (is_invalid) call.invalidate_results();
      }
    }
  }
  for (auto& [serial, call] : pending_) {
    if (call.is_queued) finished_.push_back(std::move(call));
  }
  std::erase_if(pending_, [](const auto& item) { return item.second.is_queued; });
  if (const auto own = errors_.extract(this_thread())) std::rethrow_exception(own.mapped());
  const std::atomic<bool>* cancel = backend::cancel_flag();
  if (cancel != nullptr && *cancel) core::fail<Cancelled>("the call was cancelled.");
}

void* GpuContext::stream() {
  const Entry entry(*this);
  return stream_.load();
}

void GpuContext::use_stream(void* stream) {
  // Any thread may queue work or wait for it, so the handle must name the same stream on all.
  if (stream == CU_STREAM_PER_THREAD) {
    core::fail<ValueError>(
        "cudaStreamPerThread is a different stream on each thread, and weir needs one for all. "
        "Pass a stream from cudaStreamCreate, or cudaStreamLegacy, which is ordered with every "
        "thread's default stream.");
  }
  const Entry entry(*this);
  auto* const next = stream != nullptr ? static_cast<CUstream>(stream) : CU_STREAM_LEGACY;
  driver().cuEventRecord(objects_->done.get(), stream_.load());
  driver().cuStreamWaitEvent(next, objects_->done.get(), 0U);
  stream_ = next;
}

void GpuContext::check_address(const void* address) {
  const Entry entry(*this);
  std::array which{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0;
  int ordinal = -1;
  std::array<void*, 2> answers{&type, &ordinal};
  driver().cuPointerGetAttributes(2U, which.data(), answers.data(), device_address(address));
  if (type != CU_MEMORYTYPE_DEVICE || ordinal != device_) {
    core::fail<DeviceError>("the address is not in the memory of ", state_->name, ".");
  }
}

std::string GpuContext::describe() {
  const MemoryStats own = state_->tracker.stats();
  const Entry entry(*this);
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), static_cast<int>(name.size()), device_);
  std::size_t free = 0, total = 0;
  driver().cuMemGetInfo(&free, &total);
  const std::size_t taken = total - free, held = own.in_use + own.cached;
  return core::cat(
      name.data(), ", compute capability ", capability_ / 10, '.', capability_ % 10, ", ",
      format_bytes(total), ". Outside the memory tracker, ",
      format_bytes(taken - std::min(taken, held)),
      " are taken by the driver and other programs, and ",
      format_bytes(staging_ ? 2 * Staging::buffer_bytes : 0), " of host memory are pinned.",
      refusal_.empty() ? "" : " A graph was refused, so its kernels are launched one by one: ",
      refusal_, library_note_.empty() ? "" : " ", library_note_);
}

}  // namespace weir::cuda_backend
