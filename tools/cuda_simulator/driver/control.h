// What a test may ask of the simulated driver. Every function is thread-safe.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace simulator {

// A field starts from the environment variable WEIR_SIMULATED_<FIELD> if that is set, as in
// WEIR_SIMULATED_MEMORY_BYTES=67108864. The values are decimal integers.
struct Configuration {
  int device_count = 1;
  // Each device's memory. It is backed only where touched, so it may exceed the host's.
  std::size_t memory_bytes = std::size_t{4} << 30;
  // An allocation over half a page is charged in whole pages, and a smaller one in 512-byte units.
  std::size_t page_bytes = std::size_t{2} << 20;
  int multiprocessors = 4;
  // Ten times the major version plus the minor. NVRTC does not know the default, so a client falls
  // back to PTX. Cubins load only if they were compiled through weir_simulated_nvrtc.
  int compute_capability = 990;
  int driver_version = 13000;
  CUresult init_result = CUDA_SUCCESS;
  // Conditional handles and nodes give CUDA_ERROR_NOT_SUPPORTED.
  bool refuse_conditional_graphs = false;
  // A captured triangular solve has allocation nodes, even if cuBLAS has been given a workspace.
  bool solves_allocate = false;
  // cuSOLVER and cuFFT ask for this many times their usual workspace.
  std::uint64_t workspace_factor = 1;
  // Chooses among the legal orders of streams and graph nodes.
  std::uint64_t seed = 1;
  // A WHILE node or a kernel that goes past its limit is taken to be stuck.
  std::uint64_t iteration_limit = 10'000'000;
  std::uint64_t instruction_limit = 20'000'000'000;
  // If not zero, a kernel runs only this many blocks at each end of its grid.
  std::uint64_t edge_blocks = 0;
};

Configuration configuration();

// Applies to later calls. What is already allocated or loaded stays.
void configure(const Configuration& configuration);

// Totals over all devices. Work is counted when it is submitted, except where noted.
struct Counts {
  // Levels, in charged bytes for the device and requested bytes for the host.
  std::uint64_t bytes_in_use = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t pinned_bytes = 0;
  std::uint64_t peak_pinned_bytes = 0;
  // Streams, events, modules, graphs, executable graphs and the handles of libraries not yet
  // destroyed.
  std::uint64_t live_handles = 0;
  // Pushes that have not been popped, over all threads.
  std::int64_t pushed_contexts = 0;

  std::uint64_t device_allocations = 0;
  std::uint64_t pinned_allocations = 0;
  std::uint64_t modules_loaded = 0;
  std::uint64_t instantiations = 0;
  std::uint64_t graph_launches = 0;
  std::uint64_t kernel_launches = 0;  // By cuLaunchKernel, outside a capture.
  std::uint64_t cublas_calls = 0;     // Products and solves, captured or not.
  std::uint64_t tf32_calls = 0;       // Those of them that were allowed to lose f32 precision.

  // A wait sleeps only in cuEventSynchronize, on an event made with CU_EVENT_BLOCKING_SYNC.
  // Synchronising any other way spins, and so may a copy into pageable memory, which counts too.
  std::uint64_t sleeping_waits = 0;
  std::uint64_t spinning_waits = 0;

  // Counted as the work runs, in streams and in graphs, so wait for it first.
  std::uint64_t copies = 0;
  std::uint64_t bytes_uploaded = 0;
  std::uint64_t bytes_downloaded = 0;
  std::uint64_t kernels_executed = 0;  // Without the libraries' kernels.
  // The sums of the interpreter's counts, and the greatest of its widest accesses.
  std::uint64_t instructions = 0;
  std::uint64_t bytes_loaded = 0;
  std::uint64_t bytes_stored = 0;
  std::uint64_t sectors = 0;
  std::uint64_t least_sectors = 0;
  std::uint32_t widest_access = 0;

  // For each number of blocks, how many kernels were launched or put into a graph with it.
  std::map<std::uint64_t, std::uint64_t> grids;

  // By base name, such as "cuMemAlloc" and "cublasGemmEx_64".
  std::map<std::string, std::uint64_t, std::less<>> calls;
  std::uint64_t calls_to(std::string_view name) const {
    const auto found = calls.find(name);
    return found == calls.end() ? 0 : found->second;
  }
};

Counts counts();

// Lowers the peaks to the present levels.
void reset_peak();

// Lowers the peaks, and zeroes every count except the levels.
void reset_counts();

// Makes the nth fallible call from now, counting from 1, return `error` and do nothing. A call is
// fallible if it acquires something: it retains a context, allocates, creates, loads, adds a node,
// instantiates, launches, begins a capture or computes with a library. A library returns the
// nearest of its own statuses, such as ALLOC_FAILED.
void fail_nth_call(std::uint64_t n, CUresult error = CUDA_ERROR_OUT_OF_MEMORY);

// The same for the next call with this base name, fallible or not.
void fail_next_call(std::string_view name, CUresult error = CUDA_ERROR_OUT_OF_MEMORY);

// Whether a failure has been asked for and has not happened yet. A sweep over n ends on true.
bool failure_pending();

// Ruins every context, as a faulting kernel would: pending work is dropped, host functions are not
// called, and each later call that needs a context returns `error`. Calls that free or destroy
// return it too, but still release their object.
void raise_sticky_error(CUresult error = CUDA_ERROR_ILLEGAL_ADDRESS);

// Forgets pending failures and the sticky error, which on hardware takes a new process.
void clear_faults();

// Runs all the work that has been submitted. This is not a wait: the host is still not ordered
// after that work.
void run_pending_work();

// The rules broken since the last call, each as "cuMemFree: what was wrong". Any that are left when
// the process exits are printed, and make its exit status 86.
std::vector<std::string> take_violations();

}  // namespace simulator
