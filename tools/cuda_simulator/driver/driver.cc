#include "tools/cuda_simulator/driver/driver.h"

#include <pthread.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <type_traits>

#include "tools/cuda_simulator/driver/capture.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace simulator {
namespace {

constexpr int kViolationStatus = 86;

template <class T>
void read_variable(const char* name, T& field) {
  const char* value = std::getenv(name);
  if (value == nullptr) return;
  const std::string_view digits = value;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) {
    std::fprintf(stderr, "simulated CUDA driver: %s is '%s', not a whole number\n", name, value);
    std::_Exit(kViolationStatus);
  }
  field = static_cast<T>(number);
}

Configuration configuration_from_environment() {
  Configuration result;
  read_variable("WEIR_SIMULATED_DEVICE_COUNT", result.device_count);
  read_variable("WEIR_SIMULATED_MEMORY_BYTES", result.memory_bytes);
  read_variable("WEIR_SIMULATED_PAGE_BYTES", result.page_bytes);
  read_variable("WEIR_SIMULATED_MULTIPROCESSORS", result.multiprocessors);
  read_variable("WEIR_SIMULATED_COMPUTE_CAPABILITY", result.compute_capability);
  read_variable("WEIR_SIMULATED_DRIVER_VERSION", result.driver_version);
  read_variable("WEIR_SIMULATED_INIT_RESULT", result.init_result);
  read_variable("WEIR_SIMULATED_REFUSE_CONDITIONAL_GRAPHS", result.refuse_conditional_graphs);
  read_variable("WEIR_SIMULATED_SOLVES_ALLOCATE", result.solves_allocate);
  read_variable("WEIR_SIMULATED_WORKSPACE_FACTOR", result.workspace_factor);
  read_variable("WEIR_SIMULATED_SEED", result.seed);
  read_variable("WEIR_SIMULATED_ITERATION_LIMIT", result.iteration_limit);
  read_variable("WEIR_SIMULATED_INSTRUCTION_LIMIT", result.instruction_limit);
  read_variable("WEIR_SIMULATED_EDGE_BLOCKS", result.edge_blocks);
  return result;
}

void enter_child() {
  Driver& state = driver();
  // The lock that was taken for the fork belongs to a thread of the parent.
#ifdef __SANITIZE_THREAD__  // It would go on counting the lock as held.
  __tsan_mutex_pre_unlock(&state.mutex, 0);
  __tsan_mutex_post_unlock(&state.mutex, 0);
#endif
  std::construct_at(&state.mutex);
  state.forked = state.initialised;
  state.violations.clear();
}

Driver* start() {
  auto* state = new Driver;
  state->configuration = configuration_from_environment();
  state->random.seed(state->configuration.seed);
  pthread_atfork([] { driver().mutex.lock(); }, [] { driver().mutex.unlock(); }, enter_child);
  return state;
}

void exit_if_violated() {
  if (driver().violations.empty()) return;
  for (const std::string& violation : driver().violations) {
    std::fprintf(stderr, "simulated CUDA driver: %s\n", violation.c_str());
  }
  std::fflush(nullptr);
  std::_Exit(kViolationStatus);
}

// Another library's destructors may run later still, so from here on `report` exits by itself.
[[gnu::destructor]] void finish() {
  const std::lock_guard lock(driver().mutex);
  driver().exiting = true;
  exit_if_violated();
}

void count_call(std::string_view name) {
  auto& calls = driver().counts.calls;
  const auto found = calls.find(name);
  if (found == calls.end()) {
    calls.emplace(name, 1);
  } else {
    ++found->second;
  }
}

void check_caller(Rules rules) {
  require(!driver().forked, CUDA_ERROR_NOT_INITIALIZED,
          "called after a fork, in the child of a process that had initialised CUDA");
  require(!this_thread().in_host_function, CUDA_ERROR_NOT_PERMITTED, "called from a host function");
  if (rules.needs == Needs::nothing) return;
  require(driver().initialised, CUDA_ERROR_NOT_INITIALIZED, "called before cuInit succeeded");
  if (!rules.safe_in_capture) require_no_capture_in_the_way();
  if (rules.needs == Needs::initialisation) return;
  require(this_thread().current() != nullptr, CUDA_ERROR_INVALID_CONTEXT,
          "no context is current on this thread");
  require(current_context().retains > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED,
          "the current context has been released");
}

void inject_failure(std::string_view name, Rules rules) {
  Faults& faults = driver().faults;
  if (const auto found = faults.by_name.find(name); found != faults.by_name.end()) {
    throw Failure(faults.by_name.extract(found).mapped());
  }
  if (!rules.fallible || faults.countdown <= 0) return;
  if (--faults.countdown == 0) throw Failure(faults.countdown_error);
}

}  // namespace

Driver& driver() {
  static Driver* const state = start();
  return *state;
}

Thread& this_thread() {
  static_assert(std::is_trivially_destructible_v<Thread>);
  thread_local Thread thread;
  return thread;
}

Context& find_context(CUcontext handle) {
  for (auto& [device, context] : driver().contexts) {
    if (context.handle() != handle) continue;
    require(context.retains > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been released");
    return context;
  }
  violate(CUDA_ERROR_INVALID_CONTEXT, "the context is null or unknown");
}

void report(std::string_view culprit, std::string_view message) {
  driver().violations.push_back(text(culprit, ": ", message));
  if (driver().exiting) exit_if_violated();
}

CUresult call(std::string_view name, Rules rules, const std::function<void()>& body) {
  const std::lock_guard lock(driver().mutex);
  const auto sticky = [&] {
    return rules.needs == Needs::context ? driver().faults.sticky : CUDA_SUCCESS;
  };
  count_call(name);
  try {
    check_caller(rules);
    if (sticky() != CUDA_SUCCESS && !rules.releases) return sticky();
    inject_failure(name, rules);
    body();
  } catch (const Failure& failure) {
    if (*failure.what() != '\0') {
      report(name, failure.what());
      invalidate_captures_of_this_thread();
    }
    if (sticky() == CUDA_SUCCESS) return failure.code;
  }
  return sticky();
}

}  // namespace simulator
