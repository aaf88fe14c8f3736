// The state of one GPU: its CUDA context, its stream, and the calls that have not been waited for.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/cuda/nvidia/blas.h"
#include "backends/cuda/nvidia/handle.h"
#include "backends/cuda/nvidia/solver.h"
#include "backends/cuda/staging.h"
#include "core/array/device_state.h"
#include "core/base/hash_map.h"

namespace weir::cuda_backend {

class GpuContext final : public backend::Gpu {
 public:
  /// Makes the primary context current for a scope, and then restores the host program's context
  /// and capture mode.
  class Current {
   public:
    explicit Current(const GpuContext& gpu);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

   private:
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  /// Like Current, and also locks the GPU for this thread. Entries may be nested.
  class Entry {
   public:
    explicit Entry(GpuContext& gpu);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

   private:
    GpuContext& gpu_;
    Current current_;
    std::unique_lock<std::recursive_mutex> lock_;
  };

  /// A GPU that has been opened is never closed, so that a static array may outlive everything
  /// else.
  static Device open(int index);

  // The memory tracker calls these while it holds its lock. Host code that holds an Entry may be
  // waiting for that lock, so these must never wait for an Entry.
  std::byte* allocate(std::size_t bytes) override;
  void release(std::byte* data) noexcept override;

  int workers() const override { return 4 * multiprocessors_; }
  std::shared_ptr<backend::Executable> compile(std::shared_ptr<const scheduler::Plan> plan,
                                               const scheduler::Signature& signature) override;
  void upload(std::byte* to, std::size_t bytes, const Piece& fill) override;
  void download(const std::byte* from, std::size_t bytes, const Piece& take) override;
  void wait() override;
  void* stream() override;
  void use_stream(void* stream) override;
  void use_own_stream() override { use_stream(objects_->own_stream.get()); }
  void check_address(const void* address) override;
  std::string describe() override;

  int capability() const { return capability_; }
  core::DeviceState& state() const { return *state_; }

  // The remaining members must be called under an Entry.

  CUcontext context() const { return context_; }

  /// Returns the stream, and records that work is about to be queued on it.
  CUstream queue();

  /// A stream on which nothing else is queued.
  CUstream side_stream() const { return objects_->side_stream.get(); }

  Staging& staging();
  const Blas& blas();
  const Solver& solver();

  /// A word of pinned memory through which kernels report to the host.
  const Pinned& mailbox() const { return objects_->mailbox; }
  CUdeviceptr status() const { return device_address(status_->data()); }

  /// Registers a call as pending: keeps what the call needs alive until it has run, and gives it a
  /// serial number that identifies its failures. The Admission exists while the call is being
  /// queued, during which host code may wait for the GPU and make calls of its own.
  class Admission {
   public:
    Admission(GpuContext& gpu, const backend::Call& call, std::shared_ptr<const void> executable);
    Admission(const Admission&) = delete;
    Admission& operator=(const Admission&) = delete;
    ~Admission();

    std::int64_t serial() const { return serial_; }

   private:
    GpuContext& gpu_;
    std::int64_t serial_;
  };

  /// Blocks until all queued work is done. Any failure is left for wait() to report.
  void drain();

  /// Call this before a driver function that may wait for the device, such as loading a module. It
  /// waits here instead, where a cancellation can be noticed.
  void before_blocking();

  void note_refusal(std::string cause) { refusal_ = std::move(cause); }

  /// Keeps a sentence for describe(), on a library that has behaved unexpectedly.
  void note_library(std::string sentence) { library_note_ = std::move(sentence); }

 private:
  struct Objects {
    // This stream synchronises with stream 0, so that a host program that uses the default stream
    // has no race.
    Stream own_stream = make<Stream>(driver().cuStreamCreate, unsigned{CU_STREAM_DEFAULT});
    Stream side_stream = make_stream();
    Event done = make_event();
    Pinned status_copy{core::alignment};
    Pinned mailbox{core::alignment};
    Pinned cancel_code{core::alignment};
  };

  struct Pending {
    std::function<void(const backend::Failure&)> report;
    std::vector<std::shared_ptr<const void>> owners;
    std::vector<std::weak_ptr<core::Allocation>> results;
    bool has_loop;
    std::uint64_t thread;
    bool is_queued = false;

    void invalidate_results();
  };

  explicit GpuContext(CUdevice device);
  void start(int index);
  void sleep(CUevent event);
  void clear_status();

  CUdevice device_;
  CUcontext context_ = nullptr;
  int capability_, multiprocessors_;
  std::unique_ptr<core::DeviceState> state_;
  std::optional<core::Allocation> status_;

  std::recursive_mutex mutex_;
  int depth_ = 0;  // The number of nested entries.
  std::unique_ptr<Objects> objects_;
  std::optional<Staging> staging_;
  std::optional<Blas> blas_;
  std::optional<Solver> solver_;
  std::atomic<CUstream> stream_ = nullptr;
  bool busy_ = false;  // Work has been queued since the last wait.
  bool cancel_sent_ = false;
  std::string refusal_, library_note_;
  // For each thread, the error that has not been reported to it yet.
  core::HashMap<std::uint64_t, std::exception_ptr> errors_;
  std::int64_t serials_ = 0;
  std::map<std::int64_t, Pending> pending_;
  // Destroyed after the outermost Entry ends, because destroying them may take other locks.
  std::vector<Pending> finished_;
};

}  // namespace weir::cuda_backend
