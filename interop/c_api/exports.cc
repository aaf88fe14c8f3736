#include "interop/c_api/exports.h"

#include <map>
#include <mutex>

#include "core/array/array_state.h"
#include "core/base/caller.h"

namespace weir {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const detail::Exported>> functions;
};

/// Never destroyed, so that the host's own static constructors and destructors may use it.
Registry& registry() {
  static auto* const only = new Registry;
  return *only;
}

const Array& number_at(const detail::Leaves& arguments, std::size_t i) {
  if (arguments[i].ndim() != 0) {
    core::fail<ShapeError>("argument ", i + 1, " is ", core::state_of(arguments[i]).type,
                           ", but the function takes a number there.");
  }
  return arguments[i];
}

}  // namespace

void detail::add_export(const std::string& name, Exported function, Site site) {
  const core::CallerScope scope("export_function", site);
  if (name.empty()) core::fail<ValueError>("the name is empty.");
  // Swap, so that a replaced function is destroyed only after the lock is released.
  auto entry = std::make_shared<const Exported>(std::move(function));
  const std::lock_guard lock(registry().mutex);
  registry().functions[name].swap(entry);
}

double detail::real_argument(const Leaves& arguments, std::size_t i) {
  return number_at(arguments, i).item<double>(Site{});
}

std::int64_t detail::integer_argument(const Leaves& arguments, std::size_t i, std::int64_t least,
                                      std::uint64_t most) {
  const Array& number = number_at(arguments, i);
  if (is_inexact(number.dtype())) {
    core::fail<TypeError>("argument ", i + 1, " is ", number.dtype(),
                          ", but the function takes an integer there.");
  }
  const auto value = number.item<std::int64_t>(Site{});
  const bool negative = value < 0 && number.dtype() != u64;
  if (negative ? value < least : static_cast<std::uint64_t>(value) > most) {
    core::fail<ValueError>("argument ", i + 1, " is ", number, ", but the function takes ", least,
                           " to ", most, " there.");
  }
  return value;
}

std::shared_ptr<const detail::Exported> interop::find_export(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  const auto& functions = registry().functions;
  if (const auto found = functions.find(name); found != functions.end()) return found->second;
  std::string names;
  for (const auto& entry : functions) {
    names += (names.empty() ? "" : ", ") + core::in_quotes(entry.first);
  }
  core::fail<ValueError>(
      "no function is exported as ", core::in_quotes(name), ". ",
      names.empty() ? "Call weir::export_function from C++ first" : "The names are " + names, ".");
}

}  // namespace weir
